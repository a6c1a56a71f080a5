"""Plain SMO, as a student does it by hand, with the arithmetic of each step.

The library's own solver picks its pairs by second-order information, shrinks and polishes. This one does none of that.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from ..duals import Dual
from ..gram import DenseGram
from ..problem.formulation import Formulation
from ..support.checks import as_number, as_vector
from ..support.errors import InputError, NotCertifiedWarning
from .document import Block, Formulas, Heading, Table, prose, say, show, when
from .explanation import Explanation
from .notation import subscript
from .numerals import Numerals, decimal, has_rational_data
from .small import SmallDual
from .subjects import Subject, one_dual

Array = np.ndarray

_VARIABLES = 1000  # past which keeping α after every step costs too much memory
_LISTED = 30  # steps that the summary shows


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One step on the `pair` (i, j): αⱼ goes to its best value within `limits`, and αᵢ keeps Σ αᵢyᵢ = 0."""

    number: int
    """Counted from 1."""
    pair: tuple[int, int]
    y: tuple[float, float]
    errors: tuple[float, float]
    """Eᵢ and Eⱼ before the step, where E = f(x) − y."""
    kernel_values: tuple[float, float, float]
    """Kᵢᵢ, Kⱼⱼ and Kᵢⱼ."""
    eta: float
    """The objective's curvature along the pair's line."""
    before: tuple[float, float]
    """αᵢ and αⱼ before the step."""
    unclipped: float
    """The best αⱼ on the whole line. It is infinite if η = 0."""
    limits: tuple[float, float]
    """L and H, between which αⱼ keeps both variables within their bounds."""
    alpha: Array
    """All of α after the step."""
    b: float
    b_from: int | None
    """The free variable that gave b. With none, b lies midway between the bounds that the variables put on it."""
    b_before: float
    objective: float
    violation: float
    """The largest Eⱼ − Eᵢ of any pair that can still move."""
    write: Numerals = field(default_factory=Numerals)

    @property
    def clipped(self) -> bool:
        """Whether a bound stopped the step short of the line's minimum."""
        return not self.limits[0] <= self.unclipped <= self.limits[1]

    def explain(self) -> Explanation:
        """The step's arithmetic."""
        return Explanation(f"Step {self.number}: points {self.pair[0]} and {self.pair[1]}", list(self._blocks()))

    def _blocks(self) -> Iterator[Block]:
        write, factor, (i, j) = self.write.of_size(1.0), self.write.factor, map(subscript, self.pair)
        (y_i, y_j), (E_i, E_j), (K_ii, K_jj, K_ij) = self.y, self.errors, self.kernel_values
        (old_i, old_j), (new_i, new_j), (low, high) = self.before, self.alpha[list(self.pair)], self.limits
        curvature = f"η = K{_both(i, i)} + K{_both(j, j)} − 2K{_both(i, j)}"
        curvature += f" = {write(K_ii)} + {write(K_jj)} − 2 × {factor(K_ij)} = {write(self.eta)}"
        best = f"α{j} + y{j}(E{i} − E{j})/η = {write(old_j)} + {factor(y_j)} × ({write(E_i)} − {factor(E_j)})"
        best += f" / {_divisor(self.write(self.eta))} = {write(self.unclipped)}"
        if self.eta == 0:
            best = f"{write(self.unclipped)},  since the objective is linear along this line"
        partner = f"α{i} + y{i}y{j}(α{j} − α{j}′) = {write(old_i)} + {factor(y_i * y_j)} × "
        partner += f"({write(old_j)} − {factor(new_j)}) = {self.write(new_i)}"
        outcome = "clipped to" if self.clipped else "not clipped"
        yield Formulas(
            [
                ("errors", f"E{i} = {write(E_i)},  E{j} = {write(E_j)}"),
                ("curvature", curvature),
                ("best value", best),
                ("limits", f"L = {self.write(low)},  H = {self.write(high)}"),
                (outcome, f"α{j}′ = {self.write(new_j)}"),
                ("partner", f"α{i}′ = {partner}"),
            ]
        )
        reason = "No point is free, so $b$ is put midway between the bounds that the points set on it"
        if self.b_from is not None:
            reason = f"Point {self.b_from} is free, so $b$ moves until its error is zero"
        yield say(f"{reason}: from ${write(self.b_before)}$ to ${write(self.b)}$.")
        yield show(
            f"α = {self.write.vector(self.alpha)}",
            f"objective = {self.write(self.objective)},  violation = {write(self.violation)}",
        )

    def __repr__(self) -> str:
        return repr(self.explain())

    def _repr_html_(self) -> str:
        return self.explain().html()


def _both(i: str, j: str) -> str:
    """Two subscripts, bracketed if they would otherwise run together."""
    return i + j if len(i + j) == 2 else f"₍{i}₎₍{j}₎"


def _divisor(number: str) -> str:
    return f"({number})" if "/" in number else number


@dataclass(frozen=True, eq=False, repr=False)
class Steps(Sequence[Step]):
    """The steps from `start`, where b is 0. `converged` says whether they end at the optimum."""

    title: str
    start: Array
    steps: list[Step]
    converged: bool

    @overload
    def __getitem__(self, place: int) -> Step: ...
    @overload
    def __getitem__(self, place: slice) -> list[Step]: ...
    def __getitem__(self, place: int | slice) -> Step | list[Step]:
        return self.steps[place]

    def __len__(self) -> int:
        return len(self.steps)

    def explain(self, worked: int = 3) -> Explanation:
        """A table of the steps, and the arithmetic of the first `worked`."""
        listed = self.steps if len(self) <= _LISTED else [*self.steps[: _LISTED - 1], self.steps[-1]]
        ending = "reach the optimum" if self.converged else "stop short of the optimum"
        blocks: list[Block] = [
            say(
                "A step moves two variables along the line that keeps $Σᵢ αᵢyᵢ = 0$. The error $Eᵢ$ is the objective's "
                "slope in $αᵢyᵢ$ plus $b$, which for a C-SVC is $f(xᵢ) − yᵢ$. A prime marks a new value. "
                + (f"The steps {ending} after {len(self):,}." if self.steps else "There are no steps.")
                + when(len(self) > _LISTED, " The table shows the first few and the last.")
            )
        ]
        if listed:
            headings = ["step", "pair", "$η$", "clipped", "$b$", "objective", "violation"]
            blocks.append(Table([prose(name) for name in headings], [_summary(step) for step in listed]))
        for step in self.steps[:worked]:
            arithmetic = step.explain()
            blocks += [Heading(arithmetic.title), *arithmetic.blocks]
        return Explanation(self.title, blocks)

    def __repr__(self) -> str:
        return repr(self.explain())

    def _repr_html_(self) -> str:
        return self.explain().html()


def _summary(step: Step) -> list[Sequence[str]]:
    write = step.write.of_size(1.0)
    cells = [str(step.number), "{}, {}".format(*step.pair), f"${write(step.eta)}$", "yes" if step.clipped else "no"]
    return list(map(prose, [*cells, *(f"${write(value)}$" for value in (step.b, step.objective, step.violation))]))


def smo_steps(
    dual: Subject,
    *,
    pairs: Iterable[tuple[int, int]] | None = None,
    start: ArrayLike | None = None,
    tol: float = 1e-8,
    max_steps: int = 20_000,
) -> Steps:
    """Plain SMO from α = 0, or from a feasible `start`, until the violation is within `tol`.

    Each step takes the maximal violating pair, with ties going to the lowest index. `pairs` dictates the steps
    instead, as an exercise would.
    """
    dual, tol = one_dual(dual, "Plain SMO"), as_number(tol, "tol", above=0)
    walk = _Walk(dual, start)
    if pairs is not None:
        steps = [walk.step(*_checked(pair, len(walk.y))) for pair in pairs]
    else:
        if np.isinf(walk.upper - walk.lower).any():
            dual.solve("smo")  # raises if the classes are not separable, where the steps would never end
        steps = list(islice(walk.descend(tol), int(as_number(max_steps, "max_steps", at_least=0))))
        if walk.violation > tol:
            warnings.warn(
                f"Plain SMO stopped at max_steps={max_steps} with the violation {decimal(walk.violation, 2)}, short of "
                "the optimum. Raise max_steps or tol.",
                NotCertifiedWarning,
                stacklevel=2,
            )
    return Steps(f"SMO on the {dual}", walk.start, steps, walk.violation <= tol)


def _checked(pair: tuple[int, int], size: int) -> tuple[int, int]:
    if np.shape(pair) != (2,) or pair[0] == pair[1] or not all(each in range(size) for each in pair):
        raise InputError(f"Each of pairs must be two different points from 0 to {size - 1}, but one is {pair!r}.")
    return int(pair[0]), int(pair[1])


def _centring(form: Formulation) -> Array:
    """For each variable, what a unit of it adds to b when the features or the kernel are taken as they were given.

    The Gram matrix may be centred, which keeps its digits and changes f's kernel sums only by a constant.
    """
    gram, term = form.training.gram, form.levelled.functions[0]
    first, everything = np.arange(1), np.arange(gram.n)
    if gram.origin is not None:
        given = gram.kernel(gram.X[first], gram.X)
    elif isinstance(gram, DenseGram) and gram.projection is not None and gram.projection.conditional:
        given = gram.raw[first]
    else:
        return np.zeros(form.n_alpha)
    return term.weights[:, everything] @ (gram.block(first, everything) - given)[0] / term.penalty


class _Walk:
    """The state of SMO, in the signed variables β = y ∘ α, in which every pair's line is βᵢ + βⱼ = constant."""

    def __init__(self, dual: Dual, start: ArrayLike | None) -> None:
        small = SmallDual.of(dual.formulation, _VARIABLES, "Plain SMO", "For this one, use dual.solve('smo').")
        balanced = small.totals.tolist() == [0] and (np.abs(small.equalities) == 1).all()
        if not balanced or (small.lower > 0).any() or (small.upper < 0).any():
            raise InputError(
                "Plain SMO needs a dual whose only constraints are Σ αᵢyᵢ = 0 and bounds around zero, as those of "
                "c_svc, hard_margin and epsilon_svr are. For this one, use dual.solve('smo')."
            )
        (self.y,), self.constant = small.equalities, small.constant
        self.hessian, self.linear = small.Q * np.outer(self.y, self.y), self.y * small.q
        self.lower, self.upper = np.sort(self.y * [small.lower, small.upper], axis=0) + 0.0
        self.centring = self.y * _centring(dual.formulation)
        self.start = np.zeros(small.size) if start is None else as_vector(start, small.size, "start").copy()
        self.beta, self.b, self.count = self.y * self.start, 0.0, 0
        outside = (self.beta < self.lower) | (self.beta > self.upper)
        if outside.any() or abs(self.beta.sum()) > 1e-9 * np.abs(self.beta).sum():
            raise InputError("start must be feasible: within its bounds, and with Σ αᵢyᵢ = 0.")
        self.gradient, self.write = (
            self.hessian @ self.beta + self.linear,
            Numerals(has_rational_data(dual.formulation)),
        )

    def _worst_pair(self) -> tuple[int, int, float, float]:
        """The variable that most wants to rise, the one that most wants to fall, and their slopes."""
        rising = np.where(self.beta < self.upper, self.gradient, np.inf)
        falling = np.where(self.beta > self.lower, self.gradient, -np.inf)
        return int(rising.argmin()), int(falling.argmax()), float(rising.min()), float(falling.max())

    @property
    def violation(self) -> float:
        _, _, lowest, highest = self._worst_pair()
        return max(highest - lowest, 0.0)

    def descend(self, tol: float) -> Iterator[Step]:
        while self.violation > tol:
            yield self.step(*self._worst_pair()[:2])

    def step(self, i: int, j: int) -> Step:
        beta, H, y, pair = self.beta, self.hessian, self.y, [i, j]
        old, total, errors = beta[pair], beta[i] + beta[j], self.gradient[pair] + self.b - self.centring @ beta
        eta, slope = H[i, i] + H[j, j] - 2 * H[i, j], self.gradient[i] - self.gradient[j]
        eta = eta if eta > 1e-14 * (H[i, i] + H[j, j]) else 0.0
        best = beta[j] + (slope / eta if eta else np.copysign(np.inf, slope) if slope else 0.0)
        low, high = max(self.lower[j], total - self.upper[i]), min(self.upper[j], total - self.lower[i])
        if np.isinf(new := min(max(best, low), high)):
            raise InputError(f"Points {i} and {j} coincide but have opposite labels, so no hard margin exists.")
        beta[pair] = total - new, new
        for bound in self.lower[pair], self.upper[pair]:  # a variable that reaches a bound must not miss it by rounding
            beta[pair] = np.where(np.abs(beta[pair] - bound) <= 1e-14 * np.abs([*old, new]).max(), bound, beta[pair])
        self.gradient = self.gradient + (beta[pair] - old) @ H[pair]
        b_before, (self.b, b_from), self.count = self.b, self._intercept(i, j), self.count + 1
        return Step(
            number=self.count,
            pair=(i, j),
            y=(float(y[i]), float(y[j])),
            errors=(float(errors[0]), float(errors[1])),
            kernel_values=(float(H[i, i]), float(H[j, j]), float(H[i, j])),
            eta=float(eta),
            before=(float(y[i] * old[0]), float(y[j] * old[1])),
            unclipped=float(y[j] * best),
            limits=(float(low), float(high)) if y[j] > 0 else (float(0 - high), float(0 - low)),
            alpha=y * beta + 0.0,
            b=self.b,
            b_from=b_from,
            b_before=b_before,
            objective=float(beta @ (self.gradient + self.linear) / 2) + self.constant,
            violation=self.violation,
            write=self.write,
        )

    def _intercept(self, i: int, j: int) -> tuple[float, int | None]:
        """b from a free variable, the pair's own if it has one. Returns that variable too."""
        is_free = (self.beta > self.lower) & (self.beta < self.upper)
        if is_free.any():
            free = i if is_free[i] else j if is_free[j] else int(is_free.argmax())
            return float(self.centring @ self.beta - self.gradient[free]), free
        ends = np.array(self._worst_pair()[2:])
        return float(self.centring @ self.beta - ends[np.isfinite(ends)].mean()), None
