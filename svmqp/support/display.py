"""Tables as text, and as escaped HTML for results that show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

NO_MATHJAX = "tex2jax_ignore mathjax_ignore"
"""The classes that stop a notebook from reading a label's dollar signs as mathematics."""


def html_table(caption: object, rows: Iterable[Sequence[object]], headings: Sequence[object] = ()) -> str:
    """A table in which every cell shows as typed, and floats to seven digits."""
    head = f"<thead>{_row('th', headings)}</thead>" if len(headings) else ""
    body = "".join(_row("td", row) for row in rows)
    title = f'<caption style="caption-side: top; text-align: left">{escape(str(caption))}</caption>'
    return f'<table class="{NO_MATHJAX}">{title}{head}<tbody>{body}</tbody></table>'


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = (f"{cell:.7g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"


def text_table(rows: Iterable[Sequence[str]], headings: Sequence[str] = (), labels: int = 1) -> str:
    """Cells of text in columns, of which the first `labels` are aligned left and the others right."""
    from tabulate import tabulate

    cells = [list(headings), *map(list, rows)] if len(headings) else [list(row) for row in rows]
    alignment = ["left" if column < labels else "right" for column in range(len(cells[0]))]
    return str(tabulate(cells, tablefmt="plain", colalign=alignment, disable_numparse=True))
