"""Renders a derivation as a LaTeX document."""

import re
from collections.abc import Sequence

from .document import Block, Formulas, Heading, Math, Matrix, Paragraph, Table, Text
from .notation import SYMBOLS, to_latex, with_names

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{amsmath,booktabs,graphicx}
%s
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\renewcommand{\arraystretch}{1.2}
\sloppy
\newcommand{\fitted}[1]{\par\sbox0{#1}\nopagebreak{\centering
  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par}}
\begin{document}"""

_LATIN = r"\usepackage{iftex}\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\fi"

# Latin Modern lacks most scripts, so other text takes the first of these fonts that is installed.
_FONTS = ("Noto Serif CJK SC", "Noto Sans CJK SC", "Songti SC", "SimSun", "Arial Unicode MS", "DejaVu Sans")
_UNICODE = "\n".join(
    [
        r"\usepackage{iftex}\RequireXeTeX\usepackage{fontspec}",
        *(
            rf"\ifdefined\labelfont\else\IfFontExistsTF{{{f}}}{{\newfontfamily\labelfont{{{f}}}}}{{}}\fi"
            for f in _FONTS
        ),
        r"\providecommand{\labelfont}{}",
    ]
)

_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_NAMED |= {'"': "quotedbl", "`": "asciigrave"}
_ESCAPES = str.maketrans(
    {char: f"\\ensuremath{{{latex}}}" for char, latex in (SYMBOLS | {"Σ": r"\Sigma"}).items()}
    | {char: f"\\text{name}{{}}" for char, name in _NAMED.items()}
    | {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # which a preceding \\ would take for its argument
)
_FOREIGN = re.compile("[^ -ÿ“”]+")


def as_latex(title: str, blocks: Sequence[Block]) -> str:
    """For pdflatex or, as its first line then says, for xelatex if a label goes beyond Latin-1."""
    body = "\n\n".join([f"\\section*{{{_inline([title])}}}", *map(_block, blocks), "\\end{document}\n"])
    body = with_names(body, _as_typed)
    program, fonts = ("xelatex", _UNICODE) if "{\\labelfont " in body else ("pdflatex", _LATIN)
    return f"% !TeX program = {program}\n{_PREAMBLE % fonts}\n\n{body}"


def displayed(block: Formulas | Matrix) -> str:
    """The block as one piece of LaTeX mathematics."""
    if isinstance(block, Matrix):
        rows = r" \\ ".join(" & ".join(map(to_latex, row)) for row in block.cells)
        return f"{to_latex(block.name)} = \\begin{{pmatrix}} {rows} \\end{{pmatrix}}"
    lines = " \\\\\n".join(f"&{to_latex(lead)} &&{to_latex(formula)}" for lead, formula in block.lines)
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _block(block: Block) -> str:
    match block:
        case Heading(title):
            return f"\\subsection*{{{_inline([title])}}}"
        case Paragraph(text):
            return _inline(text)
        case Table(headings, rows):
            head, *body = (" & ".join(map(_inline, row)) + r" \\" for row in [headings, *rows])
            start = rf"\fitted{{\begin{{tabular}}{{{'l' * len(headings)}}}"
            return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"])
    return f"\\fitted{{$\\displaystyle {displayed(block)}$}}"


def _inline(text: Text) -> str:
    return "".join(f"${to_latex(span)}$" if isinstance(span, Math) else _as_typed(span) for span in text)


def _as_typed(text: str) -> str:
    apart = re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(_ESCAPES))  # or -- would be set as a dash
    return _FOREIGN.sub(r"{\\labelfont \g<0>}", apart)
