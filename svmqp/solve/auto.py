"""The one rule behind solver="auto"."""

from typing import NamedTuple

from ..problem.qp import QP

SMALL = 1000
"""Points up to which a dual counts as one that people read and edit."""

TIGHT = 1e-6


class Choice(NamedTuple):
    """A solver's name, and why it suits the problem."""

    solver: str
    reason: str


def choose(qp: QP, tol: float) -> Choice:
    """OSQP through cvxpy for a small dual at a tight tolerance, and otherwise the native solver."""
    if not qp.gram.is_local:
        return Choice("smo", "the rows are on Dask workers")
    if qp.size > SMALL and len(set(qp.owner[: 2 * SMALL + 1].tolist())) > SMALL:  # twins count once
        return Choice("smo", f"past {SMALL:,} points the native solver is far faster than a general one")
    if tol > TIGHT:
        return Choice("smo", f"a tolerance looser than {TIGHT:g} asks for speed")
    return Choice("osqp", "the dual is small and the tolerance tight, so it is solved as declared in cvxpy")
