"""Leaves out variables that cannot move, and merges those of repeated rows."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.jit import jit
from ..problem.qp import QP, Box
from .outcome import Iterate

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Presolved:
    """A smaller `qp` with the same optimum as `original`.

    Its variable k stands for the variables `members[place == k]`, of which `first[k]` is one.
    """

    original: QP
    qp: QP
    first: Array | slice
    members: Array | None = None
    place: Array | None = None

    def fold(self, start: Iterate) -> Iterate:
        """The smaller problem's iterate."""
        beta = start.beta[self.first] if self.place is None else np.bincount(self.place, start.beta[self.members])
        curvature = None if start.curvature is None else start.curvature[self.first]
        return Iterate(np.clip(beta, self.qp.lower, self.qp.upper), start.multipliers, curvature)

    def repeated(self, values: Array) -> Array:
        """Each variable's value for all that it stands for; zero for those that cannot move."""
        whole = np.zeros(self.original.size)
        whole[self.first if self.place is None else self.members] = values if self.place is None else values[self.place]
        return whole

    def unfold(self, small: Array) -> Array:
        """The original problem's β. Copies are filled one after another, so at most one of them is free."""
        beta = np.zeros(self.original.size)
        if self.place is None or self.members is None:
            beta[self.first] = small
            return beta
        _fill(beta, self.original.box, self.members, self.place, small, self.qp.box)
        return beta


def presolve(qp: QP) -> Presolved:
    """Variables merge if they share a point, a group and a linear term: repeated rows, and twins at ε = 0."""
    members, (points, point) = (qp.lower < qp.upper).nonzero()[0], qp.distinct
    if qp.cones is not None or not len(members):
        return Presolved(qp, qp, slice(None))
    # `_fill` shares out a merged variable from zero, so every box must hold that.
    if point is None or qp.ridge is not None or qp.rows is not None or not qp.lower.max() <= 0 <= qp.upper.min():
        whole = len(members) == qp.size
        return Presolved(qp, qp, slice(None)) if whole else Presolved(qp, qp.subset(members), members)
    first, place = _merge(members, point, len(points), qp.group, min(qp.groups + 1, 8), qp.linear)
    if len(first) == qp.size:
        return Presolved(qp, qp, slice(None))
    lower, upper = np.bincount(place, qp.lower[members]), np.bincount(place, qp.upper[members])
    return Presolved(qp, replace(qp.subset(first), lower=lower, upper=upper), first, members, place)


@jit
def _merge(members: Array, point: Array, points: int, group: Array, groups: int, linear: Array) -> tuple[Array, Array]:
    """The first variable of each kind, and each member's kind. A point keeps a short chain of its latest kinds."""
    latest, count = np.full(points, -1), 0
    first, earlier, place = np.empty_like(members), np.empty_like(members), np.empty_like(members)
    for a, j in enumerate(members):
        kind, tries = latest[point[j]], 4 * groups
        while kind >= 0 and not (group[first[kind]] == group[j] and linear[first[kind]] == linear[j]):
            kind, tries = earlier[kind] if tries else -1, tries - 1
        if kind < 0:
            kind, count = count, count + 1
            first[kind], earlier[kind], latest[point[j]] = j, latest[point[j]], kind
        place[a] = kind
    return first[:count], place


@jit
def _fill(beta: Array, box: Box, members: Array, place: Array, sums: Array, merged: Box) -> None:
    lower, upper, least, most, left = box.lower, box.upper, merged.lower, merged.upper, sums.copy()
    for j, kind in zip(members, place):
        if sums[kind] == most[kind] or sums[kind] == least[kind]:  # exactly, whatever the sum's rounding
            beta[j] = upper[j] if sums[kind] == most[kind] else lower[j]
        else:
            beta[j] = min(max(left[kind], lower[j]), upper[j])
            left[kind] -= beta[j]
