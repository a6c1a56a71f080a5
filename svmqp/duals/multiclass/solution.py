"""The solution of many two-class problems."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ...gram import DenseGram
from ...kkt import Certificates
from ...models.multiclass import MulticlassModel
from ...models.solution import Solution
from ...solve import Outcomes
from ...support.display import html_table
from .. import whatif
from .lazy import Lazy

if TYPE_CHECKING:
    from .dual import MulticlassDual

Array = np.ndarray


class _Terms(NamedTuple):
    """Coefficients, each with its problem and its row of the data."""

    problems: Array
    rows: Array
    values: Array


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassSolution:
    """`solution[key]` is one problem's `Solution`, indexed within its own `formulation.training.rows`."""

    dual: "MulticlassDual"
    outcomes: Outcomes

    @cached_property
    def solutions(self) -> Mapping[Hashable, Solution]:
        return Lazy(self.dual.problems.places, partial(_solution, self.dual, self.outcomes))

    def __getitem__(self, key: Hashable) -> Solution:
        return self.solutions[key]

    @cached_property
    def _apart(self) -> dict[int, Solution]:
        return {p: self[self.dual.problems.keys[p]] for p in self.outcomes.apart}

    @cached_property
    def kkt(self) -> Certificates:
        certificates = Lazy(self.dual.problems.places, self.outcomes.certificate)
        return Certificates(certificates, [stack.proof for stack in self.outcomes.stacks])

    @property
    def solver(self) -> str:
        names = (["smo"] if self.outcomes.stacks else []) + [each.solver for each in self._apart.values()]
        return ", ".join(dict.fromkeys(names))

    @property
    def iterations(self) -> Array:
        """Each problem's count."""
        counts = np.zeros(self.outcomes.count, int)
        for stack in self.outcomes.stacks:
            counts[stack.proof.problems] = stack.iterations
        counts[list(self._apart)] = [each.iterations for each in self._apart.values()]
        return counts

    @cached_property
    def _stacked(self) -> tuple[list[_Terms], Array]:
        """The coefficients that the stacks found, and their problems' offsets."""
        form, terms, offsets = self.dual.problems.typical, [], np.zeros(self.outcomes.count)
        for kkt, problems, final in (stack.proof for stack in self.outcomes.stacks):
            assert form is not None
            scale, problem = np.where(final & form.normalised, kkt.unit, 1.0), kkt.stack.problem
            support = np.flatnonzero((kkt.beta != 0) & final[problem])
            problem = problem[support]
            terms.append(_Terms(problems[problem], kkt.stack.qp.owner[support], kkt.beta[support] / scale[problem]))
            offsets[problems] = kkt.multipliers @ form.intercept / scale
        return terms, offsets

    def _matrix(self, apart: list[tuple[Array, Array]]) -> sp.csr_array:
        """The stacks' coefficients, and the given rows and values of the other problems, with a row a problem."""
        stacked, _ = self._stacked
        terms = [_Terms(np.full(len(rows), p), rows, values) for p, (rows, values) in zip(self._apart, apart)]
        problem, rows, values = map(np.concatenate, zip(*stacked, *terms))
        order = problem.argsort(kind="stable")
        indptr = problem[order].searchsorted(np.arange(self.outcomes.count + 1))
        return sp.csr_array((values[order], rows[order], indptr), (self.outcomes.count, self.dual.gram.n))

    @cached_property
    def coef(self) -> sp.csr_array:
        """Each problem's αy in a row, with a column for each of the caller's rows."""
        return self._matrix(
            [(each.formulation.training.rows[each.support], each.coef[each.support]) for each in self._apart.values()]
        )

    @cached_property
    def support(self) -> Array:
        """The rows that are support vectors in any problem."""
        return np.bincount(self.coef.indices).nonzero()[0]

    @cached_property
    def model(self) -> MulticlassModel:
        gram, (_, offsets) = self.dual.gram, self._stacked
        means = gram.means if isinstance(gram, DenseGram) else None
        offsets = offsets - (0.0 if means is None else self.coef @ means)  # `Gram.offset`, for all the stacked at once
        offsets[list(self._apart)] = [each.offset + _gram_offset(each) for each in self._apart.values()]
        terms = self.coef if gram.kernel.psd else self._matrix([_expansion(each) for each in self._apart.values()])
        used = np.bincount(terms.indices) > 0
        coef = sp.csr_array((terms.data, (used.cumsum() - 1)[terms.indices], terms.indptr), (len(offsets), used.sum()))
        centres = gram.centres(used.nonzero()[0])
        return MulticlassModel(gram.kernel, centres, coef, offsets, self.dual.classes, self.dual.strategy, gram.origin)

    def leave_one_out(self) -> "whatif.LeaveOneOut":
        """What n refits would say of each row that they leave out: `errors`, `decision_values`, `predictions`."""
        return whatif.leave_one_out(self)

    def derivative(self, Z: ArrayLike, name: str, side: str = "right") -> Array:
        """∂fₚ(Z)/∂name for each problem p; see `Solution.derivative`."""
        return whatif.derivative(self, Z, name, side)

    def with_rows(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "MulticlassSolution":
        """The certified solution with these rows appended."""
        return whatif.with_rows(self, X, y, sample_weight)

    def without_rows(self, rows: ArrayLike) -> "MulticlassSolution":
        """The certified solution without these rows, given as indices or a mask."""
        return whatif.without_rows(self, rows)

    def __repr__(self) -> str:
        return f"{self.dual}\n  {'solver':<17}{self.solver}\n  support vectors  {len(self.support):,}\n{self.kkt}"

    def _repr_html_(self) -> str:
        facts = {"solver": self.solver, "support vectors": f"{len(self.support):,}"}
        return html_table(self.dual, facts.items()) + self.kkt._repr_html_()


def _solution(dual: "MulticlassDual", outcomes: Outcomes, p: int) -> Solution:
    return Solution(dual.duals[dual.problems.keys[p]], outcomes[p])


def _coefficients(solution: Solution) -> Array:
    """A problem's coefficient for each of the caller's rows."""
    training = solution.formulation.training
    return np.bincount(training.rows, solution.coef, training.gram.n)


def _expansion(solution: Solution) -> tuple[Array, Array]:
    """A problem's terms, which under a projection are not those of its α."""
    return solution.formulation.training.gram.expansion(_coefficients(solution))


def _gram_offset(solution: Solution) -> float:
    gram = solution.formulation.training.gram
    return gram.offset(_coefficients(solution)) if isinstance(gram, DenseGram) else 0.0
