"""The two-class problems behind many classes: one by one as duals, or the small ones together as stacks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...compute import costs
from ...gram import Gram
from ...kkt.stack import Layout, Stack
from ...problem.formulation import Formulation, Training
from ...support.errors import InputError
from .. import Dual
from ..forms import FORMS
from ..solving import named

Array = np.ndarray
Form = Callable[[Training], Formulation]

_ROWS, _CLASSES = 512, 32  # of a run of classes; a stack holds the pairs of two runs, and their Gram matrix


@dataclass(frozen=True, eq=False)
class Problems:
    """`codes` is each row's place in `classes`."""

    gram: Gram
    classes: Array
    codes: Array
    weights: Array
    strategy: str
    form: Form

    @cached_property
    def keys(self) -> list[Hashable]:
        """Each problem's pair of labels, or its one label."""
        negative, positive = (self.classes[side].tolist() for side in self.sides)
        return list(zip(negative, positive)) if self.strategy == "ovo" else positive

    @cached_property
    def places(self) -> dict[Hashable, int]:
        return dict(zip(self.keys, range(len(self.keys))))

    @cached_property
    def sides(self) -> tuple[Array, Array]:
        """Each problem's negative class, which is −1 for the rest, and its positive one."""
        each = np.arange(len(self.classes))
        if self.strategy == "ovr":
            return 0 * each - 1, each
        return np.divmod(np.flatnonzero(each[:, None] < each), len(each))

    @cached_property
    def _members(self) -> list[Array]:
        """The rows of each class that have weight."""
        live = self.weights.nonzero()[0]
        ends = np.bincount(self.codes[live]).cumsum().tolist()
        rows = live[self.codes[live].argsort(kind="stable")]
        return [rows[start:end] for start, end in zip([0, *ends], ends)]

    def _rows(self, classes: Sequence[int] | Array) -> Array:
        if self.strategy == "ovr":
            return np.arange(len(self.codes))
        return np.sort(np.concatenate([self._members[each] for each in classes]))

    def _training(self, gram: Gram, rows: Array, positive: int | Array, classes: Array | None = None) -> Training:
        return Training(gram, rows, self.weights[rows], np.where(self.codes[rows] == positive, 1.0, -1.0), classes)

    def _data(self, p: int, project: bool = True) -> Training:
        sides = [self.sides[0][p], self.sides[1][p]]
        rows = self._rows(sides)
        if self.strategy == "ovo":
            return self._training(self.gram.on(rows) if project else self.gram, rows, sides[1], self.classes[sides])
        return self._training(self.gram, rows, sides[1], np.array([False, True]))

    def name(self, p: int) -> str:
        key = self.keys[p]
        return "Classes {!r} and {!r}".format(*key) if isinstance(key, tuple) else f"Class {key!r} against the rest"

    def dual(self, p: int) -> Dual:
        try:
            return Dual(self.form(self._data(p)))
        except InputError as error:
            raise named(self.name(p), error) from None

    @cached_property
    def typical(self) -> Formulation | None:
        """The most uneven problem, or None if the form refuses it. Whatever suits that one suits them all."""
        live, (negative, positive) = self.weights > 0, self.sides
        totals = np.bincount(self.codes[live], self.weights[live])
        shares = totals[positive] / (totals[positive] + totals[negative] if self.strategy == "ovo" else totals.sum())
        try:
            return self.form(self._data(int(np.minimum(shares, 1 - shares).argmin()), project=False))
        except InputError:
            return None

    def with_parameters(self, **changes: float) -> "Problems":
        form = Dual(self.typical or self.dual(0).formulation).with_parameters(**changes).formulation
        return replace(self, form=partial(FORMS[form.name], **form.parameters))

    @cached_property
    def stackable(self) -> list[Array]:
        """The problems that may be solved as stacks, in groups that have few rows between them."""
        gram, qp = self.gram, self.typical and self.typical.qp
        projected = gram.projection is not None and gram.projection.basis is not None
        if not qp or projected or not gram.is_local or not qp.groups or not qp.is_bounded:
            return []
        if self.strategy == "ovr":
            return [np.arange(len(self.keys))] if len(self.codes) <= costs.STACKED_VARIABLES else []
        sizes, (first, second) = np.array([len(rows) for rows in self._members]), self.sides
        run = np.cumsum(sizes * (sizes < costs.STACKED_VARIABLES)) // _ROWS + np.arange(len(sizes)) // _CLASSES
        small = np.flatnonzero(sizes[first] + sizes[second] <= costs.STACKED_VARIABLES)
        if not run[-1] or not len(small):
            return [small] if len(small) else []
        batch = run[first[small]] * (run[-1] + 1) + run[second[small]]
        order = batch.argsort(kind="stable")
        return np.split(small[order], np.flatnonzero(np.diff(batch[order])) + 1)

    def stack(self, batch: Array) -> Stack:
        """The form works row by row, so it fills in all of a batch at once; but for the totals, which go by weight."""
        negative, positive = (side[batch] for side in self.sides)
        points = self._rows(np.union1d(negative, positive))
        codes = self.codes[points]
        inside = (codes == negative[:, None]) | (codes == positive[:, None]) | (self.strategy == "ovr")
        problem, place = np.divmod(inside.ravel().nonzero()[0], len(points))
        data = self._training(self.gram, points[place], positive[problem])
        qp, starts = self.form(data).qp, problem.searchsorted(np.arange(len(batch) + 1))
        weights = np.add.reduceat(data.weights, starts[:-1])
        totals = np.outer(weights, qp.totals) / weights.sum()
        return Stack(qp, points, Layout(starts, totals, place, qp.linear, qp.box))
