"""From the terminal's mathematics to LaTeX, so that each formula is written only once."""

import re

_LOW, _HIGH = "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖᵣ₊", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵀ*"
_PLAIN_LOW, _PLAIN_HIGH = "0123456789ijkr+", "0123456789+-()"
_FROM_LOW = str.maketrans(_LOW, _PLAIN_LOW)
_FROM_HIGH = str.maketrans(dict(zip(_HIGH, [*_PLAIN_HIGH, r"\top ", r"\ast "])))

_NAMES = (
    "α:alpha γ:gamma δ:delta ε:varepsilon η:eta μ:mu ν:nu ξ:xi ρ:rho σ:sigma τ:tau φ:varphi ψ:psi Λ:Lambda Σ:sum "
    "∂:partial ∞:infty ≤:le ≥:ge ·:cdot ×:times ⋯:cdots ⋮:vdots ⋱:ddots ⇒:Rightarrow"
)
SYMBOLS = {pair[0]: f"\\{pair[2:]} " for pair in _NAMES.split()} | {"−": "-", "½": r"\tfrac{1}{2}"}
"""The LaTeX of each character that is not ASCII."""

_RULES = [
    (r"\b(exp|tanh|max)\b|([a-z]{3,}(?: [a-z]{2,})*)", lambda m: f"\\{m[1]}" if m[1] else f"\\text{{{m[2]}}}"),
    ("  ", lambda m: r"\quad "),
    (r"(?<!e)[−+][0-9][0-9./]*(?:e−?[0-9]+)?", lambda m: f"{{{m[0]}}}"),  # or MathML spaces a sign as a subtraction
    (r"([0-9]+)/([0-9]+)", lambda m: f"\\tfrac{{{m[1]}}}{{{m[2]}}}"),
    (r"([0-9.]+)e(−?)([0-9]+)", lambda m: f"{m[1]}{{×}}10^{{{m[2]}{m[3]}}}"),
    (r"‖([^‖]*)‖", lambda m: f"\\Vert {m[1]}\\Vert "),
    (f"[{_LOW}]+", lambda m: f"_{{{m[0].translate(_FROM_LOW)}}}"),
    (f"[{_HIGH}]+", lambda m: f"^{{{m[0].translate(_FROM_HIGH).strip()}}}"),
]


def to_latex(formula: str) -> str:
    """LaTeX for one formula. Three or more letters in a row are a word, and two spaces a wide gap."""
    for pattern, replacement in _RULES:
        formula = re.sub(pattern, replacement, formula)
    return re.sub(r" +(?=[ _^])", "", formula.translate(str.maketrans(SYMBOLS))).strip()


def subscript(index: int) -> str:
    return str(index).translate(str.maketrans(_PLAIN_LOW, _LOW))


def superscript(text: object) -> str:
    return str(text).translate(str.maketrans(_PLAIN_HIGH, _HIGH[: len(_PLAIN_HIGH)]))
