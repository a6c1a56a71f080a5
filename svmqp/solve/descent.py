"""From a start to a certificate: float32 to search, float64 to prove."""

from dataclasses import replace

import numpy as np

from ..compute import costs
from ..gram import Operator
from ..kkt import MEANINGLESS, Certificate, balance, certify
from ..kkt.balance import fitted_multipliers
from ..kkt.certificate import FLOOR
from ..kkt.survey import ALLOWANCE, survey
from .driver import Driver, Inner
from .feasible import feasible, nearest_feasible, tidy
from .inner.native import from_zero_on_demand, supply_worth_trying
from .linear import linear_start, may_have_a_linear_start
from .outcome import Iterate
from .plan import Request
from .presolve import Presolved
from .relaxation import Prices, RelaxingDriver
from .run import Run
from .select import in_play

Array = np.ndarray

ROUGH_TOL = 5e-4
"""The tightest tolerance that the float32 search is asked for."""

NEAR = 5  # times the rough answer's error: how close to the margin a variable that may still move is
_FAR_FROM_OPTIMAL = 1.0  # a violation
_RETRIES = 4  # proofs in a row that may fail to improve on the best


class Descent:
    """One problem's `beta` on its way to the optimum. It is always in its box and has its groups' sums."""

    def __init__(self, problem: Presolved, start: Iterate | None, run: Run) -> None:
        self.problem, self.run = problem, run
        self.restart(Iterate(np.zeros(problem.qp.size)) if start is None else problem.fold(start))

    def restart(self, start: Iterate) -> None:
        """Go to a point of the presolved problem, or to the nearest one that is allowed."""
        qp = self.problem.qp
        self.beta, multipliers = feasible(qp, start.beta), start.multipliers
        if qp.rows is not None and multipliers is None and start.beta.any():
            multipliers = fitted_multipliers(qp, self.beta, qp.curvature(self.beta) + qp.linear)
        self.prices = None if qp.rows is None else Prices(qp, multipliers)
        self._curvature = start.curvature if start.curvature is None or np.array_equal(self.beta, start.beta) else None

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.beta.copy(), self._multipliers, self._curvature)

    @property
    def _multipliers(self) -> Array | None:
        return None if self.prices is None else np.r_[np.zeros(self.problem.qp.groups), self.prices.values]

    @property
    def is_feasible(self) -> bool:
        found = survey(self.problem.qp, self.beta)
        return found.miss <= ALLOWANCE * found.total

    def _driver(self, inner: Inner, tol: float, objective: float, least_block: int = 0) -> Driver:
        if self.prices is None:
            return Driver(inner, tol, self.run, objective, least_block)
        return RelaxingDriver(inner, tol, self.run, objective, least_block, self.prices)

    def by_blocks(self, inner: Inner, tol: float) -> Iterate:
        """Descend in float64, with no step of svmqp's own."""
        qp, self._curvature = self.problem.qp, None
        gradient = qp.curvature(self.beta) + qp.linear
        self._driver(inner, tol, qp.objective(self.beta, gradient)).descend(
            qp, self.beta, gradient, self.problem.unfold
        )
        return self.iterate

    def finish(self, inner: Inner, request: Request) -> Certificate:
        qp = self.problem.qp
        is_plain = qp.rows is None and qp.unit.forms is None and not np.count_nonzero(self.beta) and qp.is_bounded
        if not (is_plain and self._solves_as_one_block(inner, request.aim)):
            self.search(inner, request.aim)
        return self.prove(inner, request.tol)

    def _solves_as_one_block(self, inner: Inner, aim: float) -> bool:
        """Go from zero with no driver, if the block is small or its rows can be had singly. False if more is to do."""
        qp, run = self.problem.qp, self.run
        is_small = qp.size <= costs.SINGLE_PRECISION_FROM and qp.size**2 * qp.gram.cost <= costs.ONE_BLOCK_WORK
        supply = None if inner.sizes.holds_all_free else supply_worth_trying(qp)
        if not is_small and supply is None:
            return False
        run.report(inner.name, qp.constant, balance(qp, self.beta, qp.linear).violation / qp.unit.fixed, qp.size)
        if supply is None:
            step = inner.step(qp, 0.9 * aim * qp.unit.fixed, run)
            self.beta = self.beta if step is None else step
            return True
        reached = from_zero_on_demand(qp, supply, 0.9 * max(aim, ROUGH_TOL) * qp.unit.fixed, run)
        self.beta, self._curvature = reached.beta, reached.curvature
        return reached.curvature is None and aim >= ROUGH_TOL

    def search(self, inner: Inner, tol: float, carried: bool = False) -> Iterate:
        """Bring β close to the optimum, in float32 where that pays, and return the original problem's iterate.

        If that is to be `carried` to the next problem of a chain, its curvature is kept up to date, though it is only
        as good as float32. Otherwise it has none.
        """
        is_started = not inner.sizes.holds_all_free and self._takes_a_linear_start(max(tol, ROUGH_TOL))
        if is_started and tol >= ROUGH_TOL and not carried:  # the proof's own gradient serves to go on from
            return Iterate(self.beta)
        qp, beta, cold, unfold = self.problem.qp, self.beta, not np.count_nonzero(self.beta), self.problem.unfold
        fits = qp.ridge is None or qp.ridge.max() < 1e20
        pays = qp.size > costs.SINGLE_PRECISION_FROM and not inner.sizes.holds_all_free
        rough = replace(qp, gram=qp.gram.rough(qp.distinct.points)) if fits and pays else qp
        single, known, self._curvature = rough.gram is not qp.gram, self._curvature, None
        gradient = qp.linear + (0.0 if cold else rough.curvature(beta) if known is None else known)
        aim = max(tol, ROUGH_TOL) if single else tol
        has_dear_entries = qp.gram.cost >= costs.PATH_BLOCK_COST and qp.gram.factor is None
        shares_a_block = carried and has_dear_entries and qp.size <= inner.sizes.largest
        least_block = qp.size if shares_a_block else qp.gram.least_block
        driver = self._driver(inner, 0.95 * aim, qp.objective(beta, gradient), least_block)
        if not cold and (known is None or carried):
            driver.add_noise(rough, beta)
        state = driver.descend(rough, beta, gradient, unfold)
        error, unit = max(state.violation, 0) + driver.doubt, qp.unit.at(state.multipliers)
        swamped = driver.stalled and FLOOR * np.abs(beta).sum() * qp.typical_curvature > unit  # for the proof to judge
        if single and error > tol * unit and not swamped and not self.run.limit_reached:
            before = beta.copy()
            near = in_play(qp, beta, qp.reduced(gradient, state.multipliers), NEAR * error)
            self._refine(near, rough.gram, driver, 0.95 * tol)
            if carried:
                gradient += rough.response(qp.owner, beta - before)
        if not carried:
            return Iterate(beta)
        return Iterate(unfold(beta), state.multipliers, self.problem.repeated(gradient - qp.linear))

    def _takes_a_linear_start(self, tol: float) -> bool:
        """Go there, unless there is none, β is near the optimum already, or the start's numbers overflow."""
        if not may_have_a_linear_start(qp := self.problem.qp):
            return False
        gradient = qp.curvature(self.beta) + qp.linear
        prices = None if self.prices is None else self.prices.values
        violation = balance(qp, self.beta, gradient, prices).violation / qp.unit.fixed
        if not violation > _FAR_FROM_OPTIMAL:
            return False
        self.run.report("smo", qp.objective(self.beta, gradient), violation, qp.size)
        with np.errstate(all="ignore"):
            beta = linear_start(qp, tol, self.run)
        if beta is None or not np.isfinite(beta).all():
            return False
        self.restart(Iterate(beta))
        return True

    def _refine(self, near: Array, rough: Operator, driver: Driver, tol: float) -> None:
        """Go on from a float64 gradient of the variables near the margin; only they can still move.

        The error of a float32 search is in proportion to its step, so each fresh gradient buys it more digits.
        """
        qp, beta = self.problem.qp, self.beta
        nearby, moved = qp.subset(near), beta
        gradient, running = nearby.linear, np.empty(qp.size)
        grams = [rough, rough, qp.gram] if len(near) > costs.SINGLE_PRECISION_FROM else [qp.gram]
        for gram in grams if len(near) else ():
            gradient = gradient + nearby.response(qp.owner, moved)
            if nearby.ridge is not None:
                gradient += nearby.ridge * moved[near]
            before, driver = beta.copy(), self._driver(driver.inner, tol, driver.objective, driver.selector.size)
            running[near] = gradient
            state = driver.among(replace(qp, gram=gram), beta, running, self.problem.unfold, near).state
            moved = beta - before
            if state.violation + driver.doubt <= 1.05 * tol * qp.unit.at(state.multipliers) or self.run.limit_reached:
                return

    def tidied(self, tol: float) -> Array:
        """The original problem's β, as it is to be proved."""
        qp = self.problem.qp
        self.beta = tidy(qp, self.beta, tol)
        if qp.rows is not None and self.run.limit_reached and not self.is_feasible:
            self.beta = nearest_feasible(qp, self.beta)
        return self.problem.unfold(self.beta)

    def prove(self, inner: Inner, tol: float, curvature: Array | None = None) -> Certificate:
        """Certify β, carrying on from the certificate's own gradient for as long as it fails and that helps.

        `curvature` is that of `tidied`, if the caller has made the pass over the kernel.
        """
        problem, run, retries, best = self.problem, self.run, 0, np.inf
        while True:
            beta = self.tidied(tol) if curvature is None else problem.unfold(self.beta)
            kkt, curvature = certify(problem.original, beta, tol, False, curvature, self._multipliers), None
            run.report("certificate", kkt.objective, kkt.violation, problem.original.size)
            retries, best = 0 if kkt.violation < 0.9 * best else retries + 1, min(best, kkt.violation)
            # Within the floor, one more descent usually gains a digit; but at a high floor nothing is gained.
            settled = kkt.ok and (kkt.violation <= max(tol, kkt.floor / 4) or retries)
            hopeless = kkt.floor > max(MEANINGLESS, kkt.violation / 4) or _ran_away(kkt)
            if settled or hopeless or retries > _RETRIES or run.limit_reached:
                return kkt
            driver = self._driver(inner, max(0.9 * tol, kkt.floor / 8), kkt.objective, problem.qp.gram.least_block)
            driver.descend(problem.qp, self.beta, kkt.gradient[problem.first], problem.unfold)

    def finish_cones(self, start: Iterate, tol: float) -> Certificate:
        """`finish` for a problem with cones, which presolve leaves as it is."""
        from .conic import polish

        qp = self.problem.qp
        multipliers = np.zeros(len(qp.totals)) if start.multipliers is None else start.multipliers
        beta, multipliers = polish(qp, start.beta, multipliers, tol, self.run)
        kkt = certify(qp, beta, tol, multipliers=multipliers)
        self.run.report("certificate", kkt.objective, kkt.violation, qp.size)
        return kkt


def _ran_away(kkt: Certificate) -> bool:
    """Whether β is far too large for float64 and yet, to rounding, no worse than zero; then the optimum is as large."""
    if kkt.floor < 1 or kkt.qp.totals.any():
        return False
    return bool(kkt.objective - kkt.qp.constant < kkt.floor * kkt.unit * np.abs(kkt.beta).sum())
