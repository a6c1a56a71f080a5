"""The native inner solvers: SMO that turns to Newton steps where it would crawl, and those steps alone."""

import threading
from dataclasses import replace

import numpy as np

from ...problem.qp import QP
from ..run import Run
from .newton import newton
from .smo import smo

Array = np.ndarray

PATIENCE = 0.5  # SMO gives way when it has cost this share of what Newton steps are expected to

_KEPT_BYTES = 1 << 25
_scratch = threading.local()  # each thread's block memory, kept because fresh pages cost more than kernel values


class Polish:
    """Active-set descent on a block that holds every free variable."""

    name = "polish"
    size, usual, largest, holds_all_free = 512, 512, 6000, True
    native, hessian = True, None

    def step(self, block: QP, tol: float, run: Run) -> Array:
        step = np.zeros(block.size)
        newton(block, block.padded_hessian(), step, tol, run)
        return step


class Smo:
    """SMO, for as long as it has cost less than Newton steps would."""

    name = "smo"
    size, usual, largest, holds_all_free = 192, 1086, 4096, False
    native = True
    hessian: Array | None = None

    def step(self, block: QP, tol: float, run: Run) -> Array:
        n, groups, self.hessian = block.size, len(block.totals), None
        gradient, lower, upper, group = block.linear.copy(), block.lower, block.upper, block.group
        loose = block.coupling is None and bool((group == groups).any())
        if loose:  # an unbounded slack with no cost makes the loose variables one more group
            gradient, group = np.append(gradient, 0.0), np.append(group, groups)
            lower, upper = np.append(lower, -np.inf), np.append(upper, np.inf)
        memory = vars(_scratch).pop("memory", [])
        H, step = block.padded_hessian(loose, memory), np.zeros(len(lower))
        seconds_each = 6e-8 + (4e-11 if H.nbytes <= _KEPT_BYTES else 1e-10) * H.itemsize * n  # in the cache, or not
        last, streak = (step.copy(), gradient.copy()), 0
        spent, budget, done = 0, 4 * n + 100, False
        while not done and budget > 0 and not run.limit_reached:
            budget = run.allowed(min(budget, 0.1 / seconds_each))
            iterations, done, streak = smo(
                H, gradient, step, lower, upper, group, groups + loose, tol, budget, last, streak
            )
            spent, run.iterations = spent + iterations, run.iterations + iterations
            if not done:
                budget = min(
                    spent, int(PATIENCE * _newton_seconds(gradient, step, lower, upper) / seconds_each) - spent
                )
        step, self.hessian = step[:n], H
        if not done or block.coupling is not None:
            exact = block if block.gram.exact is block.gram else replace(block, gram=block.gram.exact)
            newton(exact, H if exact is block else exact.padded_hessian(), step, tol, run)
        if memory[0].nbytes <= _KEPT_BYTES:
            _scratch.memory = memory
        return step


def _newton_seconds(gradient: Array, step: Array, lower: Array, upper: Array) -> float:
    """A guess at the active-set method's time: one factorisation, and an update for each change of set."""
    free = np.count_nonzero((step > lower) & (step < upper))
    return 1e-4 + free**3 * 1e-11 + (8 + free / 8) * free**2 * 4e-10 + len(step) ** 2 * 5e-10
