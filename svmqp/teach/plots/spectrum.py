"""The eigenvalues of the Gram matrix, before and after the PSD projection."""

import numpy as np
from matplotlib.axes import Axes

from ..subjects import Subject, as_dual
from . import style
from .boundary import short_name
from .sampling import sample

_LARGEST = 1000  # rows of the block whose eigenvalues are computed


def plot_spectrum(dual: Subject, ax: Axes | None = None) -> Axes:
    """The Gram matrix's eigenvalues from the largest down, and what the projection did to the negative ones."""
    dual, ax = as_dual(dual), style.axes(ax)
    gram = dual.gram
    projection = gram.projection
    if projection is not None and projection.kept is not None:
        zeros = np.zeros(len(projection.matrix) - len(projection.kept) - len(projection.removed))
        values, notes = np.r_[projection.removed, zeros, projection.kept][::-1], [str(projection)]
    else:
        training = getattr(getattr(dual, "formulation", None), "training", None)
        rows = np.arange(gram.n) if training is None else training.rows[training.weights > 0]
        chosen, note = sample(len(rows), _LARGEST)
        values = np.linalg.eigvalsh(gram.block(rows[chosen], rows[chosen]))[::-1]
        notes = [note, "The kernel is PSD by construction, so K₊ = K." if projection is None else str(projection)]
    rank = np.arange(1, len(values) + 1)
    key: style.Key = {"K, before the projection": style.marks(ax, rank, values, 1, "before", 6)}
    key["K₊, after it"] = ax.plot(
        rank, np.maximum(values, 0), ".-", color=style.BLUE, ms=3, lw=1, zorder=4, gid="after"
    )[0]
    ax.axhline(0, color=style.GREY, lw=0.6)
    # Eigenvalues span many decades and both signs, so the scale is logarithmic except near zero.
    top = 10 ** np.ceil(np.log10(1.3 * np.abs(values).max() or 1.0))
    near = top * 1e-6
    ax.set_yscale("symlog", linthresh=near)
    ax.set_ylim(min(3 * values[-1], -0.6 * near), top)
    decades = top / 100.0 ** np.arange(4)
    ax.set_yticks([tick for tick in (*-decades, 0, *decades) if tick >= ax.get_ylim()[0]])
    ax.minorticks_off()
    ax.locator_params("x", integer=True)
    title = f"Gram spectrum of {short_name(gram.kernel)}"
    return style.finish(ax, title, ("rank", "eigenvalue (log, linear near 0)"), notes, key)
