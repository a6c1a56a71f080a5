"""What `compare` and `trace` share: how a solver gets to work alone, and the figures of its answer."""

from ..duals import Dual
from ..kkt import Certificate
from ..kkt.certificate import RESIDUALS
from ..support.errors import InputError

FIGURES = ("objective", "violation", *RESIDUALS, "gap")

WHOLE = 2000
"""Variables up to which a general solver is shown a problem whole. Past that, it would take minutes and gigabytes."""


def one_dual(subject: object, caller: str) -> Dual:
    """A dual as it is, or a primal's."""
    dual = subject.dual() if callable(getattr(subject, "dual", None)) else subject  # type: ignore[attr-defined]
    if not isinstance(dual, Dual):
        raise InputError(f"{caller} takes one dual or primal; of a multiclass problem, pass one of its `duals`.")
    return dual


def needs_blocks(dual: Dual) -> bool:
    qp = dual.formulation.qp
    return qp.size > WHOLE and qp.cones is None


def figures(kkt: Certificate | None) -> dict[str, float | None]:
    if kkt is None:
        return dict.fromkeys(FIGURES)
    return {"objective": kkt.objective, "violation": kkt.violation, **kkt.worst(), "gap": kkt.gap}
