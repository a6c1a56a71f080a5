"""General equalities Dβ = t, by the method of multipliers.

The driver sees only groups. The rows enter its objective as pricesᵀ(Dβ − t) + ½ Σ stiffness (Dβ − t)², which adds a
term of low rank to K. After each descent the prices rise by stiffness × miss, which costs no kernel value. Once the
misses are too small to matter, the free variables make them up.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..compute.blocks import empty_block
from ..gram import Operator
from ..kkt import Balance, balance
from ..kkt.survey import ALLOWANCE, survey
from ..problem.functionals import Squares
from ..problem.qp import QP, Unit
from ..support.checks import EPS
from .driver import Driver, Inner, Lift
from .feasible import nearest_feasible, onto_rows
from .run import Run

Array = np.ndarray

STIFFNESS = 0.3  # at first, as a share of K's typical diagonal
GAIN = 0.1  # a descent at fixed prices cuts the violation to this share
CONTRACTION = 0.15  # the stiffness rises if two descents leave more than this share of the misses
_SUSPICIOUS = 4  # rises, after which the equalities may well contradict each other
_BLAMELESS = 3  # times a descent's aim: a harder pull of the misses is not due to that descent's roughness
_MOST_RISES, _MOST_DESCENTS = 14, 300


class Prices:
    """The rows' multipliers and stiffness, which last from one driver to the next."""

    def __init__(self, qp: QP, multipliers: Array | None) -> None:
        assert qp.rows is not None
        self.problem, self.rises = qp, 0
        self.values = np.zeros(qp.rows.shape[0]) if multipliers is None else multipliers[qp.groups :].copy()
        mean_square = (qp.rows * qp.rows).sum(axis=1) / np.maximum(np.diff(qp.rows.indptr), 1)
        self.stiffness = STIFFNESS * qp.typical_curvature / np.where(mean_square > 0, mean_square, 1.0)

    def stiffen(self) -> bool:
        """Make the rows ten times as stiff, unless that would drown K."""
        if self.rises == _MOST_RISES:
            return False
        self.stiffness, self.rises = 10 * self.stiffness, self.rises + 1
        if self.rises == _SUSPICIOUS:
            nearest_feasible(self.problem, np.zeros(self.problem.size))  # raises if there is no such point
        return True


class _Stiffened(Operator):
    """A problem's Hessian without its ridge, plus Dᵀ diag(stiffness) D. Its points are the problem's variables."""

    ties_neighbours = False

    def __init__(self, qp: QP, squares: Squares) -> None:
        self.qp, self.squares, self.points = qp, squares, qp.points
        self.diagonal = qp.gram.diagonal[qp.owner] + squares.diagonal
        self.dtype, self.cost, self.recomputes = qp.gram.dtype, qp.gram.cost, qp.gram.recomputes

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        points, out = self.points[rows], empty_block(len(rows), len(columns), self.dtype) if out is None else out
        H = self.qp.gram.block(points, points if rows is columns else self.points[columns], out)
        self.squares.add_block(rows, columns, out)
        return H

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        part = self.qp if len(rows) == self.qp.size else self.qp.subset(rows)
        return part.response(self.points[columns], coef) + self.squares.product(rows, columns, coef)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        own = self.qp.gram.magnitude(self.points[rows], self.points[columns], coef)
        return own + self.squares.product(rows, columns, np.abs(coef), absolute=True)

    @property
    def exact(self) -> Operator:
        exact = self.qp.gram.exact
        return self if exact is self.qp.gram else _Stiffened(replace(self.qp, gram=exact), self.squares)


class RelaxingDriver(Driver):
    """A driver for problems with general rows."""

    def __init__(self, inner: Inner, tol: float, run: Run, objective: float, least_block: int, prices: Prices) -> None:
        super().__init__(inner, tol, run, objective, least_block)
        self.prices = prices

    def descend(self, qp: QP, beta: Array, gradient: Array, whole: Lift, goal: float | None = None) -> Balance:
        if (rows := qp.rows) is None:
            return super().descend(qp, beta, gradient, whole, goal)
        if beta.any():  # the stiffness magnifies β's rounding, but a step has little
            return self.among(qp, beta, gradient, whole, np.arange(qp.size)).state
        prices, offset = self.prices, self.objective - qp.objective(beta, gradient)
        relaxed, share, aim, earlier_misses = self._relaxed(qp), 0.5, np.inf, [np.inf, np.inf]
        for _ in range(_MOST_DESCENTS):
            state, miss = balance(qp, beta, gradient, prices.values), qp.misses(beta)
            unit, push = qp.unit.at(state.multipliers), float(np.abs((prices.stiffness * miss) @ rows).max())
            target, worst_miss = self.target(unit), float(np.abs(miss).max())
            negligible = push <= _BLAMELESS * share * target or worst_miss <= 4 * EPS * np.abs(beta).sum()
            if self.run.limit_reached:  # the proof's start makes β feasible
                break
            ending = self.stalled or share * target < self.resolution / 10
            if ending or (state.violation <= target and negligible):
                if self._meet_rows(qp, beta, gradient, whole):
                    state = balance(qp, beta, gradient, prices.values)
                    ending = ending or state.violation <= target
                if ending:
                    break
                share, miss = share / 4, qp.misses(beta)
            # Misses that do not shrink call for more stiffness, unless a rough descent may be to blame.
            if worst_miss > CONTRACTION * earlier_misses[-2] > 0:
                if push > _BLAMELESS * aim and not negligible and prices.stiffen():
                    relaxed = self._relaxed(qp)
                else:
                    aim *= CONTRACTION
            earlier_misses.append(worst_miss)
            aim = max(min(aim, GAIN * max(state.violation, push)), share * target)
            pulled = gradient + (prices.values + prices.stiffness * miss) @ rows
            super().descend(replace(relaxed, unit=Unit(unit)), beta, pulled, whole, aim)
            prices.values += prices.stiffness * qp.misses(beta)
            gradient[:] = pulled - prices.values @ rows
            self.objective = offset + qp.objective(beta, gradient)
        return state

    def _relaxed(self, qp: QP) -> QP:
        """The problem with the rows' squares in its Hessian. The driver reads its gradient, never its linear term."""
        assert qp.rows is not None
        squares = Squares((sp.diags_array(self.prices.stiffness**0.5) @ qp.rows).T)
        plain = replace(qp, rows=None, totals=qp.totals[: qp.groups])
        return replace(plain, gram=_Stiffened(plain, squares), owner=np.arange(qp.size))

    def _meet_rows(self, qp: QP, beta: Array, gradient: Array, whole: Lift) -> bool:
        """Let the free variables make up the misses, in place, if they can."""
        moved = onto_rows(qp, beta)
        found = survey(qp, moved)
        # A restricted problem's β is a step, but rounding goes by the size of the variables themselves.
        if found.miss > ALLOWANCE / 4 * np.abs(whole(moved)).sum():
            return False
        step = moved - beta
        gradient += qp.response(qp.owner, step) + (0.0 if qp.ridge is None else qp.ridge * step)
        beta[:] = moved
        return True
