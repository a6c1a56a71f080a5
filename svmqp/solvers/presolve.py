"""Leaves out variables that cannot move, and merges those of repeated rows."""

from dataclasses import dataclass, replace

import numpy as np

from ..qp import QP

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

    def fold(self, beta: Array) -> Array:
        """The smaller problem's β."""
        if self.place is None:
            return beta[self.first].copy()
        return np.clip(np.bincount(self.place, beta[self.members]), self.qp.lower, self.qp.upper)

    def unfold(self, small: Array) -> Array:
        """The original problem's β. Copies are filled one after another, so at most one of them is free."""
        beta = np.zeros(self.original.size)
        if self.place is None or self.members is None:
            beta[self.first] = small
            return beta
        positive = small[self.place] > 0
        bound = np.where(positive, self.original.upper[self.members], self.original.lower[self.members])
        full = ((small == self.qp.upper) | (small == self.qp.lower)) & (small != 0)
        beta[self.members] = np.where(full[self.place], bound, 0.0)
        partial = np.flatnonzero(((small != 0) & ~full)[self.place])
        left = dict(zip(self.place[partial].tolist(), small[self.place[partial]].tolist()))
        for j, k, cap in zip(self.members[partial].tolist(), self.place[partial].tolist(), bound[partial].tolist()):
            beta[j] = cap if abs(left[k]) >= abs(cap) else left[k]
            left[k] -= beta[j]
        return beta


def presolve(qp: QP) -> Presolved:
    """Variables merge if they share a point, a group and a linear term: repeated rows, and twins at ε = 0."""
    movable = qp.lower < qp.upper
    points, point = qp.distinct
    if point is None or qp.ridge is not None or qp.coupling is not None:
        if movable.all():
            return Presolved(qp, qp, slice(None))
        members = movable.nonzero()[0]
        return Presolved(qp, qp.subset(members), members)
    members = movable.nonzero()[0]
    # One candidate for each point, group and sign; a variable merges with it if their linear terms agree.
    key = (point[members] * (len(qp.totals) + 1) + qp.group[members]) * 2 + (qp.upper[members] > 0)
    candidate = np.full(2 * (len(qp.totals) + 1) * len(points), -1)
    candidate[key[::-1]] = members[::-1]
    leader = members
    for match in candidate[key], candidate[key | 1]:
        leader = np.where((match >= 0) & (qp.linear[match] == qp.linear[members]), match, leader)
    first = members[leader == members]
    if len(first) == qp.size:
        return Presolved(qp, qp, slice(None))
    number = np.empty(qp.size, np.int64)
    number[first] = np.arange(len(first))
    place = number[leader]
    lower, upper = np.bincount(place, qp.lower[members]), np.bincount(place, qp.upper[members])
    return Presolved(qp, replace(qp.subset(first), lower=lower, upper=upper), first, members, place)
