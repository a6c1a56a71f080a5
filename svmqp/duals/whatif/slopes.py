"""The derivative of f in a parameter of the dual or of its kernel, or in each row's weight."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...compute.points import in_layout, shifted
from ...gram import DenseGram
from ...kernels import Precomputed
from ...kernels.rkhs import as_points
from ...kkt import Certificate
from ...models.reading import Reading
from ...models.solution import Solution
from ...problem.formulation import Formulation
from ...solve.homotopy import Derailed, Motion, State, Walk
from ...support.checks import as_number
from ...support.errors import InputError
from ...support.memory import require_memory
from ..forms import FORMS, is_built_in
from ..training import gram_of
from .optimum import Optimum, require_no_cones, reweighted

if TYPE_CHECKING:
    import pandas as pd

    from ..multiclass import MulticlassSolution

Array = np.ndarray

_STEP = 2.0**-11
_STENCIL = np.array([48, -36, 16, -3]) / 12
"""A smooth function's slope is this combination of its rises over one to four steps, up to the step's fifth power.

Only formulas are differenced, at a fixed β, so rounding and truncation each leave an error of about 1e-12.
"""
_INSTANT = 1e-7
"""A breakpoint that is nearer than this share of the parameter is taken to be at the parameter."""


class BreakpointWarning(UserWarning):
    """f has a kink or a jump here, so its derivative is one-sided."""


class _Slope(NamedTuple):
    rates: State
    is_kink: bool
    """Whether places had to change sides first, or a multiplier is not unique."""


def derivative(solution: "Solution | MulticlassSolution", Z: ArrayLike, name: str, side: str = "right") -> Array:
    """∂f(Z)/∂`name`. With several problems or functions, each has a column, which comes before the rows' axis."""
    if side not in ("left", "right"):
        raise InputError(f"side must be 'left' or 'right', but got {side!r}.")
    sign = 1.0 if side == "right" else -1.0
    parts = [solution] if isinstance(solution, Solution) else list(solution.solutions.values())
    slopes, has_kink = [], False
    for part in parts:
        require_no_cones(part.formulation, "A derivative")
        optimum = Optimum(part.formulation, part.outcome.kkt)
        found, is_kink = _in_weights(optimum, Z, sign) if name == "sample_weight" else _in(part, optimum, Z, name, sign)
        if name == "sample_weight" and part is not solution:  # a pair of classes has only its own rows
            training, own = part.formulation.training, found
            require_memory(16 * len(own) * len(parts) * training.gram.n, "This derivative", "Pass fewer points Z.")
            found = np.zeros((len(own), 1, training.gram.n))
            found[:, :, training.rows] = own
        slopes.append(found)
        has_kink |= is_kink
    if has_kink:
        message = f"f has a breakpoint in {name} here, so this is its derivative on one side; side= chooses which."
        warnings.warn(message, BreakpointWarning, stacklevel=3)
    together = np.concatenate(slopes, axis=1)
    return together[:, 0] if together.shape[1] == 1 else together


def influential_rows(solution: Solution, x: ArrayLike, count: int = 10) -> "pd.DataFrame":
    """The rows behind f at one point, strongest first, as a pandas DataFrame.

    A row's `influence` is its weight times the derivative of f(x) in that weight: to first order, what the row adds.
    """
    import pandas as pd

    training, count = solution.formulation.training, int(as_number(count, "count", at_least=0))
    slopes = derivative(
        solution, np.atleast_2d(x) if np.ndim(x) == 1 and _is_numeric(x) else x, "sample_weight", "left"
    )
    if len(slopes) != 1:
        raise InputError(f"x holds {len(slopes):,} points; pass one, or use derivative(Z, 'sample_weight').")
    influence = slopes[0] * training.weights
    rows = np.argsort(-np.abs(influence), kind="stable")[: min(count, np.count_nonzero(influence))]
    columns = {"row": training.rows[rows], "influence": influence[rows]}
    if training.y is not None:
        y = training.y[rows]
        columns["y"] = y if training.classes is None else training.classes[(y > 0).astype(int)]
    return pd.DataFrame(columns, None if training.index is None else training.index[training.rows[rows]])


def _is_numeric(x: ArrayLike) -> bool:
    return np.asarray(x).dtype.kind in "biuf"


def _slope(optimum: Optimum, motion: Motion) -> _Slope:
    """The rates along the first straight piece of a motion."""
    walk, qp, kkt = Walk(optimum.system, motion), optimum.qp, optimum.kkt
    while walk.advance(_INSTANT):
        pass
    rates = walk.rates
    if (is_open := kkt.intervals[:, 0] < kkt.intervals[:, 1]).any():
        # The multiplier is the middle of an interval, whose ends move with the variables that set them.
        moved = replace(qp, lower=qp.lower + _INSTANT * motion.lower, upper=qp.upper + _INSTANT * motion.upper)
        state, intervals = walk.settled(moved)
        is_open &= intervals[:, 0] < intervals[:, 1]
        rates.multipliers[is_open] = (state.multipliers - kkt.multipliers)[is_open] / _INSTANT
    return _Slope(rates, walk.events > 0)


def _differ(one: Array, other: Array, scale: float) -> bool:
    return bool(np.abs(one - other).max(initial=0) > 1e-6 * max(np.abs(one).max(initial=0), 1e-3 * scale))


def _in(solution: Solution, optimum: Optimum, Z: ArrayLike, name: str, sign: float) -> tuple[Array, bool]:
    """The derivative in a parameter, with a column for each function, and whether the other side's differs."""
    value, form_at = _family(solution, name)
    reach = abs(value) or (optimum.kkt.unit if name == "epsilon" else 1.0)
    qp, kkt, values = optimum.qp, optimum.kkt, _values(optimum.form, optimum.kkt, Z)
    try:
        step, forms = _STEP * reach, [form_at(value + _STEP * reach * count) for count in range(1, 5)]
    except InputError:  # the parameter is at the upper end of its range, so only the left side exists
        sign, step, forms = -1.0, -_STEP * reach, [form_at(value - _STEP * reach * count) for count in range(1, 5)]
    if any(form.qp.equalities.shape != qp.equalities.shape for form in forms):
        raise InputError(f"The dual has other variables near {name}={value:g}; take the derivative at another value.")

    def rate(now: Array, later: list[Array]) -> Array:
        """Per `reach` of the parameter. Infinite bounds do not move."""
        rises = np.subtract(later, now, out=np.zeros((len(later), *now.shape)), where=np.isfinite(now))
        return np.tensordot(_STENCIL, rises, 1) * (reach / step)

    def gradient(other: Formulation) -> Array:
        curvature = kkt.curvature
        if not other.qp.shares_kernel_part(qp):
            curvature = other.qp.curvature(kkt.beta)
        elif qp.ridge is not None and other.qp.ridge is not None:
            curvature = curvature + (other.qp.ridge - qp.ridge) * kkt.beta
        return other.qp.reduced(curvature + other.qp.linear, kkt.multipliers)

    motion = Motion.of(
        optimum.system,
        rate(qp.lower, [form.qp.lower for form in forms]),
        rate(qp.upper, [form.qp.upper for form in forms]),
        rate(kkt.reduced_gradient, [gradient(form) for form in forms]),
        rate(qp.totals - qp.equalities @ kkt.beta, [each.qp.totals - each.qp.equalities @ kkt.beta for each in forms]),
    )

    def towards(sign: float) -> tuple[Array, bool]:
        (beta, multipliers, _), is_kink = _slope(
            optimum, Motion(sign * motion.lower, sign * motion.upper, sign * motion.pushed)
        )
        later = []
        for count, form in enumerate(forms, 1):
            time = sign * count * step / reach
            moved = replace(kkt, beta=kkt.beta + time * beta, multipliers=kkt.multipliers + time * multipliers)
            later.append(_values(form, moved, Z))
        return rate(values, later) / reach, is_kink

    try:
        slopes, _ = towards(sign)
    except Derailed:
        raise InputError(f"The dual has no optimum on that side of {name}={value:g}; pass the other side=.") from None
    try:
        return slopes, _is_degenerate(optimum) and _differ(slopes, towards(-sign)[0], np.abs(values).max() / reach)
    except Derailed:
        return slopes, False


def _values(form: Formulation, kkt: Certificate, Z: ArrayLike) -> Array:
    """Each function at Z, for a β and multipliers that need not be optimal."""
    unproved = replace(kkt, qp=form.qp, unit=form.qp.unit.at(kkt.multipliers), feasible=False)
    return np.column_stack([model.decision_function(Z) for model in Reading(form, unproved).models])


def _family(solution: Solution, name: str) -> tuple[float, Callable[[float], Formulation]]:
    """The parameter's value, and the formulation at any other."""
    form, dual = solution.formulation, solution.dual
    training, kernel = form.training, form.training.gram.kernel
    then = replace(dual, fixed={**dual.fixed, **form.parameter_values})  # Parameters may have changed since the solve
    own, of_kernel = _numbers(dict(then.parameters)), _numbers(kernel.parameters())
    if name in own:
        return own[name], lambda value: then.with_parameters(**{name: value}).formulation
    if (inner := name.removeprefix("kernel__")) not in of_kernel:
        known = ", ".join([*own, *of_kernel, "sample_weight"])
        raise InputError(f"This dual has no finite, continuous parameter {name!r}; it has {known}.")
    _require_built_in(form, "its kernel's parameters")

    def form_at(value: float) -> Formulation:
        weights = np.bincount(training.rows, training.weights, training.gram.n)
        centre = form.name != "one_class" and form.parameters.get("intercept", True)
        other = kernel.with_parameters(**{inner: value})
        gram = gram_of(training.gram.X, other, weights, centre and training.y is not None, any_origin=centre)
        return FORMS[form.name](replace(training, gram=gram), **form.parameters)

    return of_kernel[inner], form_at


def _numbers(parameters: dict[str, object]) -> dict[str, float]:
    """The parameters that can vary continuously."""
    values = {name: each[()] if isinstance(each, np.ndarray) else each for name, each in parameters.items()}
    reals = {name: each for name, each in values.items() if isinstance(each, Real) and not isinstance(each, int)}
    return {name: float(each) for name, each in reals.items() if np.isfinite(float(each))}


def _require_built_in(form: Formulation, what: str) -> None:
    if not is_built_in(form):
        raise InputError(
            f"Only a built-in dual without edits or constraints has a derivative in {what}. "
            "A primal has one in each scalar cp.Parameter, by its name."
        )


def _is_degenerate(optimum: Optimum) -> bool:
    """Whether a variable is both on its bound and on the margin, or a multiplier is not unique."""
    qp, kkt = optimum.qp, optimum.kkt
    is_level = np.abs(kkt.reduced_gradient) <= 1e-6 * kkt.unit
    is_near_bound = (qp.room(kkt.beta) <= 1e-6 * np.abs(kkt.beta).max()) & (qp.lower < qp.upper)
    return bool((is_level & is_near_bound).any() or (kkt.intervals[:, 0] < kkt.intervals[:, 1]).any())


def _in_weights(optimum: Optimum, Z: ArrayLike, sign: float) -> tuple[Array, bool]:
    """The derivative in each row's weight, and whether any is one-sided. A weight of zero can only rise."""
    form, qp, kkt, system = optimum.form, optimum.qp, optimum.kkt, optimum.system
    _require_built_in(form, "its rows' weights")
    weights, unit_qp = (
        form.training.weights,
        reweighted(form, np.ones(form.training.n) * form.training.weights.max()).qp,
    )
    rows, r, own = np.arange(qp.size) % len(weights), kkt.reduced_gradient, _slopes_of_f(optimum, Z)
    # For each unit of a variable's weight: the rates of its bounds, of its gradient, and of itself if it is held.
    lower, upper = (np.where(np.isfinite(end), end, 0.0) / weights.max() for end in (unit_qp.lower, unit_qp.upper))
    linear, is_shut = np.zeros(qp.size), qp.lower == qp.upper
    held = np.where(np.where(is_shut, r > 0, kkt.beta == qp.lower), lower, upper) * (qp.room(kkt.beta) <= 0)
    if qp.ridge is not None and unit_qp.ridge is not None:  # the ridge is inversely proportional to the weight
        linear = -qp.ridge * kkt.beta / np.where(is_shut, 1.0, weights[rows])
        held = is_shut * np.clip(-r / (unit_qp.ridge * weights.max()), unit_qp.lower, unit_qp.upper)

    # One solve for each point of Z gives the slopes of f in q, whatever changes that.
    scaled, adjoint = own / system.scales, np.zeros_like(own)
    adjoint[:, system.free] = -system.solve(scaled[:, system.free].T, transposed=True).T
    moving = np.flatnonzero(held)
    through_free = system.free_rows_times(adjoint[:, system.free], moving) * system.scales[moving]
    in_q = adjoint / system.scales
    by_variable = in_q[:, : qp.size] * linear
    by_variable[:, moving] += (own[:, moving] + through_free) * held[moving]
    slopes = by_variable.reshape(len(own), -1, len(weights)).sum(axis=1)
    slopes += (in_q[:, qp.size :] @ optimum.totals_per_weight)[:, None]

    has_kink = False
    if _is_degenerate(optimum):  # each row may make other places change sides
        is_involved = (kkt.beta != 0) | (held != 0) | optimum.totals_per_weight.any()
        for row in np.unique(rows[is_involved]).tolist():
            reach, is_own = weights[row] or weights.max(), rows == row
            rates = [lower * is_own, upper * is_own, linear * is_own, optimum.totals_per_weight]
            if qp.ridge is not None and not weights[row]:
                rates[:2] = np.minimum(held, 0) * is_own, np.maximum(held, 0) * is_own
            sides = []
            for each in (sign, -sign) if weights[row] else (1.0,):
                with suppress(Derailed):
                    motion = Motion.of(system, *(each * reach * rate for rate in rates))
                    sides.append(each / reach * own @ np.concatenate(_slope(optimum, motion).rates[:2]))
            slopes[:, row] = sides[0] if sides else np.nan
            has_kink |= len(sides) < 1 + (weights[row] > 0) or _differ(sides[0], sides[-1], kkt.unit / reach)
    return slopes[:, None], has_kink


def _slopes_of_f(optimum: Optimum, Z: ArrayLike) -> Array:
    """A row for each point of Z: the derivative of f there in each variable, and then in each multiplier."""
    form, qp, model = optimum.form, optimum.qp, optimum.reading.models[0]
    gram, Z = form.training.gram, as_points(Z, model.kernel, model.n_features)
    require_memory(64 * Z.shape[0] * max(qp.size, gram.n), "This derivative", "Pass fewer points Z at a time.")
    if isinstance(gram.kernel, Precomputed):
        K = np.array(in_layout(Z, sparse=False), float)
    else:
        K = gram.kernel(shifted(Z, gram.origin), shifted(gram.X, gram.origin))
    if isinstance(gram, DenseGram) and gram.projection is not None and (basis := gram.projection.basis) is not None:
        K[:, gram.live] = K[:, gram.live] @ basis @ basis.T
    if isinstance(gram, DenseGram) and gram.means is not None:
        K -= gram.means
    in_multipliers = np.tile(optimum.intercepts[0], (len(K), 1))
    if form.normalised and qp.unit.forms is not None:  # f is divided by ρ, which is a combination of the multipliers
        in_multipliers -= np.outer(model.decision_function(Z), qp.unit.forms[0, 1:])
    return np.hstack([K[:, qp.owner], in_multipliers]) / optimum.reading.scale
