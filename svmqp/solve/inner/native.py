"""The native inner solvers: SMO that turns to Newton steps where it would crawl, and those steps alone."""

import threading
from dataclasses import replace

import numpy as np

from ...compute import costs
from ...compute.blocks import empty_block
from ...compute.demand import Rows, Supply
from ...gram.rows import add_rows
from ...kkt import balance
from ...problem.qp import QP, Box
from ..outcome import Iterate
from ..run import Run
from ..select import BlockSizes, in_play
from .momentum import Point
from .newton import newton
from .smo import smo

Array = np.ndarray

PATIENCE = 0.5  # SMO gives way when it has cost this share of what Newton steps are expected to
_TRIAL = 96  # iterations, after which rows are computed on demand only if two variables in three rest
_SLICE_SECONDS = 0.1  # of SMO, between two looks at the clock

_scratch = threading.local()  # each thread's block memory, kept because fresh pages cost more than kernel values


class Polish:
    """Active-set descent on a block that holds every free variable."""

    name, native = "polish", True
    hessian: Array | None = None
    sizes = BlockSizes(least=512, usual=512, largest=6000, holds_all_free=True)

    def step(self, block: QP, tol: float, run: Run) -> Array:
        step = np.zeros(block.size)
        newton(block, block.padded_hessian(), step, tol, run)
        return step


class Smo:
    """SMO, for as long as it has cost less than Newton steps would."""

    name, native = "smo", True
    sizes = BlockSizes(least=192, usual=costs.USUAL_BLOCK, largest=4096)
    hessian: Array | None = None
    _last: QP | None = None

    def step(self, block: QP, tol: float, run: Run) -> Array:
        n, gradient, box = block.size, block.linear.copy(), block.box
        loose = bool(block.group.max() == block.groups)
        if loose:  # an unbounded slack with no cost makes the variables in no group one more group
            gradient = np.append(gradient, 0.0)
            box = Box(np.append(box.lower, -np.inf), np.append(box.upper, np.inf), np.append(box.group, block.groups))
        H, step = self._hessian_of(block, loose), np.zeros(len(gradient))
        cached = H.nbytes <= costs.LAST_CACHE_BYTES
        per_byte = costs.SMO_SECONDS_PER_BYTE if cached else costs.SMO_SECONDS_PER_UNCACHED_BYTE
        seconds_each = costs.SMO_SECONDS + per_byte * H.itemsize * n
        rows, point, last, streak = Rows.of(H), Point(step, gradient), Point(step.copy(), gradient.copy()), 0
        spent, budget, done = 0, 4 * n + 100, False
        while not done and budget > 0 and not run.limit_reached:
            budget = run.allowed(min(budget, _SLICE_SECONDS / seconds_each))
            iterations, done, streak = smo(rows, None, point, box, block.groups + loose, tol, budget, last, streak)
            spent, run.iterations = spent + iterations, run.iterations + iterations
            if not done:
                budget = min(spent, int(PATIENCE * _newton_seconds(block, step[:n]) / seconds_each) - spent)
        step = step[:n]
        if not done and not run.limit_reached:
            exact = block if block.gram.exact is block.gram else replace(block, gram=block.gram.exact)
            newton(exact, H if exact is block else exact.padded_hessian(), step, tol, run)
        return step

    def _hessian_of(self, block: QP, loose: bool) -> Array:
        """The problems of a path bring the same block again. Any other block takes over the thread's memory."""
        last, self._last, memory = self._last, block, vars(_scratch).setdefault("memory", [])
        if self.hessian is None or last is None or _scratch.user != id(self) or not _is_same(last, block):
            self.hessian, _scratch.user = None, id(self)  # so that too small a memory is freed first
            self.hessian = block.padded_hessian(loose, memory)
            if memory[0].nbytes > costs.LAST_CACHE_BYTES:
                memory.clear()
        return self.hessian


def supply_worth_trying(qp: QP) -> Supply | None:
    """The source of single rows for `from_zero_on_demand`, if the problem suits that.

    All its variables must be in one group: then no iteration asks for more than two rows, which bounds their memory.
    """
    is_middling = costs.SINGLE_PRECISION_FROM < qp.size <= costs.ON_DEMAND_VARIABLES
    suits = is_middling and qp.ridge is None and qp.groups == 1 and not qp.group.any()
    return qp.gram.supply(qp.points) if suits else None


def from_zero_on_demand(qp: QP, supply: Supply, tol: float, run: Run) -> Iterate:
    """SMO on a whole bounded problem, with each row of the Hessian computed when its variable first moves.

    Where support vectors are few, that ends sooner than one block would be computed. Otherwise it soon gives up,
    and the iterate has its curvature, for the driver to go on from.
    """
    n, budgets = qp.size, (_TRIAL, min(qp.size, int(costs.ON_DEMAND_WORK / qp.size)))
    memory, _scratch.user = vars(_scratch).setdefault("memory", []), None
    H = empty_block(min(n, 2 * sum(budgets)) + 1, n, np.float32, memory)
    rows, beta, gradient = Rows.missing(H, qp.diagonal), np.zeros(n), qp.linear.copy()
    for budget in budgets:
        point, last = Point(beta, gradient), Point(beta.copy(), gradient.copy())
        iterations, done, _ = smo(rows, supply, point, qp.box, 1, tol, run.allowed(budget), last, 0)
        run.iterations += iterations
        if done:
            return Iterate(beta)
        r = qp.reduced(gradient, balance(qp, beta, gradient).multipliers)
        if 3 * len(in_play(qp, beta, r, 0.0)) > n:
            break
    moved = beta.nonzero()[0]
    return Iterate(beta, None, add_rows(H, n, rows.slot[moved], beta[moved]))


def _is_same(last: QP, block: QP) -> bool:
    """Whether two blocks have one padded Hessian."""
    is_plain = last.ridge is None and block.ridge is None and np.array_equal(last.group, block.group)
    has_same_kernel = last.gram.exact is block.gram.exact and last.gram.dtype is block.gram.dtype
    return is_plain and has_same_kernel and np.array_equal(last.owner, block.owner)


def _newton_seconds(block: QP, step: Array) -> float:
    """A guess at the active-set method's time: one factorisation, and an update for each change of set."""
    free = np.count_nonzero(block.room(step))
    updates = (8 + free / 8) * free**2 * costs.UPDATE_SECONDS_PER_SQUARE
    factorisation = free**3 * costs.CHOLESKY_SECONDS_PER_CUBE
    return costs.NEWTON_SECONDS + factorisation + updates + block.size**2 * costs.ENTRY_SECONDS
