"""From the terminal's mathematics to LaTeX and to ASCII, so that each formula is written only once."""

import re
from collections.abc import Callable

_LOW, _HIGH = "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖᵣ₊₍₎", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵀ*"
_PLAIN_LOW, _PLAIN_HIGH = "0123456789ijkr+()", "0123456789+-()"
_FROM_LOW = str.maketrans(_LOW, _PLAIN_LOW)
_FROM_HIGH = str.maketrans(dict(zip(_HIGH, [*_PLAIN_HIGH, r"\top ", r"\ast "])))

_GREEK = {
    "α": "alpha", "β": "beta", "ζ": "zeta", "θ": "theta", "κ": "kappa", "π": "pi", "χ": "chi", "ω": "omega",
    "γ": "gamma", "δ": "delta", "ε": "epsilon", "η": "eta", "λ": "lambda", "μ": "mu", "ν": "nu",
    "ξ": "xi", "ρ": "rho", "σ": "sigma", "τ": "tau", "φ": "phi", "ψ": "psi", "Λ": "Lambda", "Σ": "sum",
}  # fmt: skip
_SIGNS = {
    "∂": (r"\partial ", "d"), "∞": (r"\infty ", "inf"), "≤": (r"\le ", "<="), "≥": (r"\ge ", ">="),
    "≠": (r"\ne ", "!="), "·": (r"\cdot ", "."), "×": (r"\times ", "*"), "⋯": (r"\cdots ", "..."),
    "⋮": (r"\vdots ", ":"), "⋱": (r"\ddots ", "..."), "⇒": (r"\Rightarrow ", "=>"), "−": ("-", "-"),
    "½": (r"\tfrac{1}{2}", "(1/2)"), "‖": (r"\Vert ", "||"), "∘": (r"\circ ", "*"), "′": ("'", "'"),
    "|": (r"\vert ", "|"),
}  # fmt: skip

SYMBOLS = {letter: f"\\{name} " for letter, name in (_GREEK | {"ε": "varepsilon", "φ": "varphi"}).items()}
"""The LaTeX of each character that is not ASCII."""
SYMBOLS |= {sign: latex for sign, (latex, _) in _SIGNS.items()}

_ASCII = str.maketrans({sign: spelled for sign, (_, spelled) in _SIGNS.items()} | {"“": '"', "”": '"'})

# Inside a formula, a user's name is held as hexadecimal digits from Unicode's private area, which no rule matches.
_DIGITS, _PRIVATE = "0123456789abcdef", "".join(map(chr, range(0xE000, 0xE010)))
_NAME = re.compile(f"[{_PRIVATE}]+")

_RULES: list[tuple[str, Callable[[re.Match[str]], str]]] = [
    (r"\b(exp|tanh|max|min)\b|([a-z]{3,}(?: [a-z]{2,})*)", lambda m: f"\\{m[1]}" if m[1] else f"\\text{{{m[2]}}}"),
    (_NAME.pattern, lambda m: f"\\text{{{m[0]}}}"),
    ("  ", lambda m: r"\quad "),
    (r"(?<=[}0-9]) (?=\\text)|(?<=}) (?=[\w(])", lambda m: r"\,"),  # or a word would run into its neighbour
    (r"(?<!e)[−+][0-9][0-9./]*(?:e−?[0-9]+)?", lambda m: f"{{{m[0]}}}"),  # or MathML spaces a sign as a subtraction
    (r"([0-9]+)/([0-9]+)", lambda m: f"\\tfrac{{{m[1]}}}{{{m[2]}}}"),
    (r"([0-9.]+)e(−?)([0-9]+)", lambda m: f"{m[1]}{{×}}10^{{{m[2]}{m[3]}}}"),
    (f"[{_LOW}]+", lambda m: f"_{{{m[0].translate(_FROM_LOW)}}}"),
    (f"[{_HIGH}]+", lambda m: f"^{{{m[0].translate(_FROM_HIGH).strip()}}}"),
]


def one_line(value: object) -> str:
    """The value's text, with a space for each control character."""
    return "".join(char if char.isprintable() or char in "\xa0\u3000" else " " for char in str(value))


def named(name: str) -> str:
    """A user's name, for use inside a formula. Every format shows it as typed."""
    return one_line(name).encode().hex().translate(str.maketrans(_DIGITS, _PRIVATE))


def with_names(text: str, escape: Callable[[str], str] = str) -> str:
    """The text with each `named` name put back, through the format's `escape`."""
    return _NAME.sub(lambda m: escape(bytes.fromhex(m[0].translate(str.maketrans(_PRIVATE, _DIGITS))).decode()), text)


def to_latex(formula: str) -> str:
    """LaTeX for one formula, still without its names. Three letters in a row are a word, and two spaces a gap."""
    for pattern, replacement in _RULES:
        formula = re.sub(pattern, replacement, formula)
    return re.sub(r" +(?=[ _^])", "", formula.translate(str.maketrans(SYMBOLS))).strip()


def to_ascii(text: str) -> str:
    """The text with its mathematics spelled out: "αᵢyᵢ ≥ 0" becomes "alpha_i y_i >= 0"."""
    greek, scripts = "".join(_GREEK), _LOW + _HIGH[:-1]
    text = re.sub(f"(?<=[{scripts}{greek}])(?=[A-Za-z{greek}‖])(?!‖(?:²|\\W|$))|(?<=[A-Za-z])(?=[{greek}])", " ", text)
    text = re.sub(f"[{_LOW}]+", lambda m: "_" + m[0].translate(_FROM_LOW), text)
    text = re.sub(f"[{_HIGH[:-2]}]+", lambda m: "^" + m[0].translate(_FROM_HIGH), text).replace("ᵀ", "'")
    return text.translate(str.maketrans(_GREEK)).translate(_ASCII)


def subscript(index: int | str) -> str:
    return str(index).translate(str.maketrans(_PLAIN_LOW, _LOW))


def superscript(text: object) -> str:
    return str(text).translate(str.maketrans(_PLAIN_HIGH, _HIGH[: len(_PLAIN_HIGH)]))


def coordinate(feature: int) -> str:
    """A feature's symbol. Its index is raised, since xᵢ is the point i."""
    return "x" + superscript(f"({feature + 1})")
