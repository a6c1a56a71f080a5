"""Follows an optimum while the bounds, the totals and the linear term move in a straight line.

The optimum then moves in a straight line too, until a free variable meets a bound or a held one's gradient reaches
zero. That place changes sides, and the walk goes on. The `KKTSystem` is never updated: the few places that have
changed sides make a small system of their own, so many walks can start from one factorisation.

A singular K and an empty margin need no case of their own. There the small system is singular but for a tiny shift
of its diagonal, so the values race along the flat direction, in next to no time, until another place stops them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from ..kkt.balance import balance
from ..problem.qp import QP
from .kkt_system import KKTSystem

Array = np.ndarray

_SLACK = 1e-11
"""By how much a value may pass its limit, as a share of its scale. Rounding then cannot make a place change sides."""
_SHIFT = 1e-14
_FEW = 16
"""Up to this many moving variables are followed through their columns, and more by a pass over the kernel."""
_SIDES = np.array([[-1.0], [1.0]])


class Derailed(ArithmeticError):
    """The walk found no optimum to follow: there is none, or rounding hides it."""


class Motion(NamedTuple):
    """How a problem changes from time 0 to time 1: its `lower` and `upper` bounds, and its q.

    `pushed` is the system's `response` to the change in q.
    """

    lower: Array
    upper: Array
    pushed: Array | float = 0.0

    @classmethod
    def of(cls, system: KKTSystem, lower: Array, upper: Array, linear: Array, totals: Array) -> "Motion":
        push = np.concatenate([linear, totals]) / system.scales
        return cls(lower, upper, system.response(push) if push.any() else 0.0)


class State(NamedTuple):
    """The variables, the multipliers and the reduced gradient, or the rates at which they change."""

    beta: Array
    multipliers: Array
    reduced_gradient: Array


class Walk:
    """Starts at the system's optimum, at `time` 0. All its arrays are in the system's scaled units.

    Arrays with two rows hold the lower side and then the upper side of each place. `bounds` replaces the problem's own.
    """

    def __init__(self, system: KKTSystem, motion: Motion, bounds: tuple[Array, Array] | None = None) -> None:
        qp, n, scales, z = system.qp, system.qp.size, system.scales, system.z
        self.system, self.time, self.events = system, 0.0, 0
        self._bounds, self._bound_rates = np.tile(_SIDES * np.inf, system.size), np.zeros((2, system.size))
        self._bounds[:, :n], self._bound_rates[:, :n] = bounds or (qp.lower, qp.upper), motion[:2]
        self._bounds *= scales
        self._bound_rates *= scales

        self.is_free, self._values = system.is_free.copy(), np.where(system.is_free, z, system.w)
        is_on = (z == self._bounds) & ~self.is_free
        opening = np.flatnonzero(is_on[0] & is_on[1] & (self._bound_rates[0] != self._bound_rates[1]))
        is_on[(system.w[opening] > 0).astype(int), opening] = False  # it goes with the bound that it is pressed against
        # A held variable follows its bound or, if it is on none, moves just enough to stay inside them.
        self._held_rates = np.clip(z, *(self._bounds + self._bound_rates)) - z
        for side in 0, 1:
            np.copyto(self._held_rates, self._bound_rates[side], where=is_on[side])
        self._held_rates[system.free] = 0.0
        self._held = z.copy()  # at time 0, or where a place would have been then at its present rate

        # On its lower bound a variable's r may rise without limit, and on its upper bound it may fall.
        limits = np.where(self.is_free, self._bounds, np.where(is_on[::-1], _SIDES * np.inf, 0.0))
        self._limit_rates = self._bound_rates * self.is_free
        self._gaps = _SIDES * (limits - self._values)
        size, unit = np.abs(z[:n]).max(), system.kkt.unit
        self._z_slack = _SLACK * (size or unit / scales[:n].max())
        self._w_slacks = _SLACK * (unit / scales + 1e-3 * np.abs(z[:n]).sum())
        self._w_slacks[n:] = self._z_slack
        self._slacks = np.where(self.is_free, self._z_slack, self._w_slacks)

        moving = np.flatnonzero(self._held_rates)
        self._first_rates = np.zeros(system.size) + motion.pushed  # of the dependent values, with no place changed
        if len(moving) > _FEW:
            self._first_rates += system.response(system.times(self._held_rates))
        else:
            for place in moving.tolist():
                self._first_rates += self._held_rates[place] * system.column(place)
        self._given_rates = self._held_rates.copy()  # those that `_first_rates` answers to
        self.changed: list[int] = []
        self._columns = np.empty((_FEW, system.size))
        self._rates, self._pace = self._first_rates, 1.0

    def advance(self, until: float = 1.0) -> bool:
        """Go to the next change of sides and make it, or else to the time `until`. Returns whether there was one."""
        closing = self._rates - self._limit_rates if self._pace > 0 else self._limit_rates - self._rates
        closing[0] *= -1
        gaps = np.maximum(self._gaps, 0.0)
        urgency = closing / (gaps + self._slacks)
        side, place = divmod(int(urgency.argmax()), self.system.size)
        is_stopped = urgency[side, place] * (until - self.time) > 1
        if not np.isfinite(urgency[side, place]) or (self._pace < 0 and not is_stopped):
            raise Derailed
        step = gaps[side, place] / closing[side, place] if is_stopped else until - self.time
        closing *= step
        self._gaps -= closing
        self._values += (self._pace * step) * self._rates
        self.time = self.time + self._pace * step if is_stopped else until
        if is_stopped:
            self._change_sides(place, side)
        elif self.changed and _SHIFT * np.abs(self._values[self.changed]).max() > 100 * self._slacks.max():
            raise Derailed  # nothing stopped a race
        return bool(is_stopped)

    def _change_sides(self, place: int, side: int) -> None:
        system, self.events = self.system, self.events + 1
        if self.events > 1000 + 10 * system.size:
            raise Derailed
        bounds = self._bounds[:, place] + self.time * self._bound_rates[:, place]
        if self.is_free[place]:  # its r may now move away from zero, on the side that presses it against the bound
            self._held[place], self._held_rates[place] = self._bounds[side, place], self._bound_rates[side, place]
            self._values[place], self._gaps[side, place], self._gaps[1 - side, place] = 0.0, 0.0, np.inf
            self._limit_rates[:, place], self._slacks[place], onward = 0.0, self._w_slacks[place], 1 - 2 * side
        else:
            self._values[place] = value = self._held[place] + self.time * self._held_rates[place]
            self._gaps[:, place] = value - bounds[0], bounds[1] - value
            self._limit_rates[:, place], self._slacks[place] = self._bound_rates[:, place], self._z_slack
            onward = 1 - 2 * side
        self.is_free[place] ^= True

        if self.is_free[place] != system.is_free[place]:
            if len(self.changed) == len(self._columns):
                self._columns = np.concatenate([self._columns, np.empty_like(self._columns)])
            self._columns[len(self.changed)] = system.column(place)
            self.changed.append(place)
        else:
            at, last = self.changed.index(place), len(self.changed) - 1
            if not self.is_free[place]:  # it may be on another bound than at first
                extra = self._held_rates[place] - self._given_rates[place]
                self._first_rates = self._first_rates + extra * self._columns[at]
                self._given_rates[place] = self._held_rates[place]
            self._columns[at], self.changed[at] = self._columns[last], self.changed[last]
            self.changed.pop()
        self._find_rates()
        # In a race, rounding decides whether time creeps forwards or backwards. The values must go onward regardless.
        rate = self._rates[place] - (self._held_rates[place] if self.is_free[place] else 0.0)
        self._pace = -1.0 if onward * rate < -self._slacks[place] else 1.0

    def _find_rates(self) -> None:
        """What used to depend on the others at each changed place is now given, and the reverse."""
        self._rates = self._first_rates
        if self.changed:
            changed = np.array(self.changed)
            columns = self._columns[: len(changed)]
            small = columns[:, changed].T
            small.flat[:: len(changed) + 1] += _SHIFT
            wanted = np.where(self.is_free[changed], 0.0, self._held_rates[changed]) - self._first_rates[changed]
            *_, extra, is_singular = dgesv(small, wanted, overwrite_a=True)
            if is_singular:
                raise Derailed
            self._rates = self._first_rates + extra @ columns
            self._rates[changed] = self._given_rates[changed] + extra

    def _unscaled(self, z: Array, w: Array) -> State:
        n, z = self.system.qp.size, z / self.system.scales
        return State(z[:n], z[n:], w[:n] * self.system.scales[:n])

    @property
    def rates(self) -> State:
        return self._unscaled(np.where(self.is_free, self._rates, self._held_rates), self._rates * ~self.is_free)

    @property
    def state(self) -> State:
        z = np.where(self.is_free, self._values, self._held + self.time * self._held_rates)
        return self._unscaled(z, self._values * ~self.is_free)

    def reduced_gradient(self, variable: int) -> float:
        return 0.0 if self.is_free[variable] else float(self._values[variable] * self.system.scales[variable])

    @property
    def is_on_bound(self) -> Array:
        """For each variable, whether it is on its lower bound, and whether on its upper bound."""
        z = np.where(self.is_free, self._values, self._held + self.time * self._held_rates)
        gaps = _SIDES * (self._bounds + self.time * self._bound_rates - z)
        return gaps[:, : self.system.qp.size] <= 8 * self._z_slack

    def settled(self, qp: QP) -> tuple[State, Array]:
        """The state as a solver would report it for `qp`, the problem at this time, and each multiplier's interval.

        Its variables are on their bounds exactly, and a multiplier that is not unique is mid-way in its interval.
        """
        (beta, multipliers, r), (is_low, is_high) = self.state, self.is_on_bound
        beta = np.where(is_low, qp.lower, np.where(is_high, qp.upper, beta))
        # With r in place of the gradient, `balance` gives what to add to the multipliers.
        found = balance(qp, beta, r, np.zeros(len(multipliers) - qp.groups))
        state = State(beta, multipliers + found.multipliers, qp.reduced(r, found.multipliers))
        return state, found.intervals + multipliers[:, None]
