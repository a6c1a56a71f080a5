"""The solution of many two-class problems."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...kkt import Certificate
from ...kkt.stack import StackCertificate
from ...models.multiclass import Certificates, MulticlassModel
from ...models.solution import Solution
from ...solve import Outcome, Progress
from ...support.display import html_table
from .lazy import Lazy

Array = np.ndarray


class Solved(NamedTuple):
    """A stack of the `problems` with these numbers, of which it has finished those that are `done`."""

    problems: Array
    kkt: StackCertificate
    iterations: Array
    done: Array
    began: Array
    seconds: float

    def outcome(self, p: int) -> Outcome:
        """Its problem p, which is charged an equal share of the time."""
        kkt, iterations, seconds = self.kkt[p], int(self.iterations[p]), self.seconds / len(self.problems)
        (objective, violation), size = self.began[p].tolist(), kkt.qp.size
        end = Progress("certificate", seconds, iterations, kkt.objective, kkt.violation, size)
        return Outcome.native(kkt, [Progress("smo", 0.0, 0, objective, violation, size), end])

    def unfinished(self) -> Iterator[tuple[int, Array]]:
        """The number of each problem that is not done, and the α that it got to."""
        for p in np.flatnonzero(~self.done).tolist():
            yield self.problems[p], np.abs(self.kkt.beta[self.kkt.stack.span(p)])


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How each problem ended: in one of the `stacks` or, by its number, `apart`. It holds no training data."""

    count: int
    stacks: list[Solved]
    apart: dict[int, Outcome]

    @cached_property
    def _where(self) -> Array:
        where = np.empty((self.count, 2), int)
        for number, stack in enumerate(self.stacks):
            where[stack.problems, 0], where[stack.problems, 1] = number, np.arange(len(stack.problems))
        return where

    def of(self, p: int) -> Outcome:
        return self.apart.get(p) or self.stacks[self._where[p, 0]].outcome(self._where[p, 1])

    def certificate(self, p: int) -> Certificate:
        return self.of(p).kkt


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassSolution:
    """`solution[key]` is one problem's `Solution`, indexed within its own `formulation.training.rows`."""

    dual: Any
    outcomes: Outcomes

    @cached_property
    def solutions(self) -> Mapping[Any, Solution]:
        return Lazy(self.dual.problems.places, partial(_solution, self.dual, self.outcomes))

    def __getitem__(self, key: Any) -> Solution:
        return self.solutions[key]

    @cached_property
    def _apart(self) -> dict[int, Solution]:
        return {p: self[self.dual.problems.keys[p]] for p in self.outcomes.apart}

    @cached_property
    def kkt(self) -> Certificates:
        problems = self.dual.problems
        doubtful = [problems.keys[p] for p in self.outcomes.apart]
        return Certificates(Lazy(problems.places, self.outcomes.certificate), doubtful)

    @property
    def solver(self) -> str:
        names = ["smo"] * bool(self.outcomes.stacks) + [each.solver for each in self._apart.values()]
        return ", ".join(dict.fromkeys(names))

    @property
    def iterations(self) -> Array:
        """Each problem's count."""
        counts = np.zeros(self.outcomes.count, int)
        for stack in self.outcomes.stacks:
            counts[stack.problems] = stack.iterations
        counts[list(self._apart)] += np.array([each.iterations for each in self._apart.values()], int)
        return counts

    @cached_property
    def _stacked(self) -> tuple[list[tuple[Array, Array, Array]], Array]:
        """The problem, row and value of each coefficient that the stacks found, and their problems' offsets."""
        form, terms, offsets = self.dual.problems.typical, [], np.zeros(self.outcomes.count)
        for problems, kkt, _, done, *_ in self.outcomes.stacks:
            scale = np.where(done & form.normalised, kkt.unit, 1.0)
            part = np.repeat(np.arange(len(problems)), np.diff(kkt.stack.starts))
            support = np.flatnonzero((kkt.beta != 0) & done[part])
            part = part[support]
            terms.append((problems[part], kkt.stack.qp.owner[support], kkt.beta[support] / scale[part]))
            offsets[problems] = kkt.multipliers @ form.intercept / scale
        return terms, offsets

    def _matrix(self, apart: list[tuple[Array, Array]]) -> Any:
        """The CSR array of the stacks' coefficients, and of the given rows and values of the other problems."""
        terms = [(np.full(len(rows), p), rows, values) for p, (rows, values) in zip(self._apart, apart)]
        problem, rows, values = map(np.concatenate, zip(*self._stacked[0], *terms))
        order = problem.argsort(kind="stable")
        indptr = problem[order].searchsorted(np.arange(self.outcomes.count + 1))
        return sp.csr_array((values[order], rows[order], indptr), (self.outcomes.count, self.dual.gram.n))

    @cached_property
    def coef(self) -> Any:
        """A CSR array with each problem's αy in a row, and a column for each of the caller's rows."""
        return self._matrix(
            [(each.formulation.training.rows[each.support], each.coef[each.support]) for each in self._apart.values()]
        )

    @cached_property
    def support(self) -> Array:
        """The rows that are support vectors in any problem."""
        return np.bincount(self.coef.indices).nonzero()[0]

    @cached_property
    def model(self) -> MulticlassModel:
        gram, offsets = self.dual.gram, self._stacked[1].copy()
        offsets[list(self._apart)] = [each.offset for each in self._apart.values()]
        terms = self.coef if gram.kernel.psd else self._matrix([_expansion(each) for each in self._apart.values()])
        used = np.bincount(terms.indices) > 0
        coef = sp.csr_array((terms.data, (used.cumsum() - 1)[terms.indices], terms.indptr), (len(offsets), used.sum()))
        centres = gram.centres(used.nonzero()[0])
        return MulticlassModel(gram.kernel, centres, coef, offsets, self.dual.classes, self.dual.strategy, gram.origin)

    def __repr__(self) -> str:
        return f"{self.dual}\n  {'solver':<17}{self.solver}\n  support vectors  {len(self.support):,}\n{self.kkt}"

    def _repr_html_(self) -> str:
        facts = {"solver": self.solver, "support vectors": f"{len(self.support):,}"}
        return html_table(self.dual, facts.items()) + self.kkt._repr_html_()


def _solution(dual: Any, outcomes: Outcomes, p: int) -> Solution:
    return Solution(dual.duals[dual.problems.keys[p]], outcomes.of(p))


def _expansion(solution: Solution) -> tuple[Array, Array]:
    """A problem's terms, which under a projection are not those of its α."""
    training = solution.formulation.training
    return training.gram.expansion(np.bincount(training.rows, solution.coef, training.gram.n))
