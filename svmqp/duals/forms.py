"""Each formulation fills in the standard form. Scalings are LIBSVM's, with Σ weights in place of n."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

import numpy as np

from ..problem.formulation import Formulation, Training
from ..problem.qp import QP, Unit
from ..problem.units import representatives, scale_of, typical_diagonal, typical_squared_distance
from ..support.checks import as_flag, as_number
from ..support.errors import InfeasibleError, InputError, PrecisionError, Remedy

Array = np.ndarray

_TWINS = np.array([1.0, -1.0])
"""The signs of α and α* in a regression."""

_WEIGHTLESS = 1e-150
"""The C × weight below which the squared hinge leaves a row out, since its ridge's square would overflow."""


def _qp(data: Training, signs: Array, cap: Array, linear: Array, totals: list[float], **rest: Any) -> QP:
    """0 ≤ α ≤ cap with β = signs ∘ α. Two totals are those of the positive and the negative variables."""
    positive = signs > 0
    group = (~positive).astype(np.int64) if len(totals) == 2 else np.zeros(len(signs), np.int64)
    owner = data.rows if len(signs) == data.n else np.concatenate([data.rows, data.rows])
    lower, upper = np.where(positive, 0.0, -cap), np.where(positive, cap, 0.0)
    return QP(data.gram, owner, linear, lower, upper, group, np.array(totals, dtype=float), **rest)


def _caps(data: Training, C: float) -> Array:
    """C × weight. A row without weight has a cap of zero even if C is infinite."""
    return C * data.weights if math.inf > C else np.where(data.weights > 0, np.inf, 0.0)


def _balance(intercept: bool) -> list[float]:
    """The totals: b is the multiplier of Σβ = 0, so without b there is no equality."""
    return [0.0] * as_flag(intercept, "intercept")


def _form(
    name: str, title: str, task: str, parameters: dict, data: Training, qp: QP, signs: Array, **rest: Any
) -> Formulation:
    if not len(qp.totals):
        rest |= {"equalities": (), "offsets": {}, "intercept": ()}
    return Formulation(name, title, task, parameters, data, qp, signs, qp.size, **rest)


def c_svc(data: Training, C: float = 1.0, loss: str = "hinge", intercept: bool = True) -> Formulation:
    """The squared hinge C Σξ² moves the cap on α to the diagonal, as 1 / 2C."""
    C = as_number(C, "C", above=0, at_most=math.inf)
    if loss not in ("hinge", "squared_hinge"):
        raise InputError(f"loss must be 'hinge' or 'squared_hinge', but got {loss!r}.")
    soft, squared = math.inf > C, loss == "squared_hinge" and math.inf > C
    cap, ridge = _caps(data, C), None
    if squared:
        counts = cap >= _WEIGHTLESS
        if cap.max() < 1e20 * _WEIGHTLESS:
            raise PrecisionError(f"C × weight is at most {cap.max():g}, too small to compute with; raise C.")
        cap, ridge = np.where(counts, np.inf, 0.0), 0.5 / np.where(counts, cap, np.inf)
    qp = _qp(data, data.targets, cap, -data.targets, _balance(intercept), ridge=ridge)
    title = "Squared-hinge SVC" if squared else "C-SVC" if soft else "Hard-margin SVC"
    parameters = {"C": C, "loss": loss, "intercept": intercept}
    return _form("c_svc" if soft else "hard_margin", title, "classification", parameters, data, qp, data.targets)


def largest_nu(data: Training) -> float:
    """Each class supplies half of Σα = νn, so the smaller one limits ν."""
    return float(
        2 * min(data.weights[data.targets > 0].sum(), data.weights[data.targets < 0].sum()) / data.weights.sum()
    )


def nu_svc(data: Training, nu: float = 0.5) -> Formulation:
    nu, limit = as_number(nu, "nu", above=0), largest_nu(data)
    if nu > limit * (1 + 1e-14):
        shown = math.floor(limit * (1 + 1e-14) * 10 ** (digits := 3 - math.floor(math.log10(limit)))) / 10**digits
        raise InfeasibleError(
            f"nu={nu:g} is infeasible for these classes; the usable range is within (0, {shown:g}], "
            "up to twice the smaller class's share.",
            Remedy.LOWER_NU,
        )
    half = min(nu, limit) * data.weights.sum() / 2
    qp = _qp(
        data,
        data.targets,
        data.weights,
        np.zeros(data.n),
        [half, -half],
        unit=Unit(math.inf, np.array([[0, -0.5, 0.5]])),
    )
    reading = {"equalities": ("positive", "negative"), "offsets": {"b": (1.0, 1.0), "rho": (-1.0, 1.0)}}
    return _form(
        "nu_svc",
        "ν-SVC",
        "classification",
        {"nu": nu},
        data,
        qp,
        data.targets,
        intercept=(0.5, 0.5),
        normalised=True,
        **reading,
    )


def _regression(
    name: str,
    title: str,
    parameters: dict,
    data: Training,
    costs: tuple[float, float],
    totals: list[float],
    **rest: Any,
) -> Formulation:
    """α for targets above the tube, then α* for those below it, with `costs` as their caps."""
    signs, epsilon = _TWINS.repeat(data.n), parameters.get("epsilon", 0.0)

    def reach() -> float:
        own = typical_diagonal(data.gram, data.rows, data.weights)
        return max(costs) * min(1.0, float(data.weights.max())) * own if own else 0.0

    unit, level = scale_of(data.targets, data.weights, reach, bool(totals), epsilon)
    cap = np.concatenate([_caps(data, cost) for cost in costs])
    qp = _qp(data, signs, cap, tube(data.targets - level, epsilon), totals, unit=Unit(unit))
    levels = np.full(len(totals), level) if level else None
    return _form(name, title, "regression", parameters, data, qp, signs, levels=levels, **rest)


def tube(targets: Array, epsilon: float) -> Array:
    """A regression's linear term."""
    return np.concatenate([epsilon - targets, -epsilon - targets])


def epsilon_svr(data: Training, C: float = 1.0, epsilon: float = 0.1, intercept: bool = True) -> Formulation:
    C, epsilon = as_number(C, "C", above=0, at_most=math.inf), as_number(epsilon, "epsilon", at_least=0)
    parameters = {"C": C, "epsilon": epsilon, "intercept": intercept}
    return _regression("epsilon_svr", "ε-SVR", parameters, data, (C, C), _balance(intercept))


def quantile_svr(
    data: Training, C: float = 1.0, quantile: float = 0.5, epsilon: float = 0.0, intercept: bool = True
) -> Formulation:
    C, epsilon = as_number(C, "C", above=0), as_number(epsilon, "epsilon", at_least=0)
    if not 0 < (tau := as_number(quantile, "quantile")) < 1:
        raise InputError(f"quantile must lie strictly between 0 and 1, but got quantile={quantile!r}.")
    parameters = {"C": C, "quantile": tau, "epsilon": epsilon, "intercept": intercept}
    return _regression("quantile_svr", "Quantile SVR", parameters, data, (C * tau, C * (1 - tau)), _balance(intercept))


def nu_svr(data: Training, C: float = 1.0, nu: float = 0.5) -> Formulation:
    C, nu = as_number(C, "C", above=0), as_number(nu, "nu", above=0, at_most=1)
    half = C * nu * data.weights.sum() / 2
    reading = {"equalities": ("above", "below"), "offsets": {"b": (1.0, 1.0), "epsilon": (1.0, -1.0)}}
    return _regression(
        "nu_svr", "ν-SVR", {"C": C, "nu": nu}, data, (C, C), [half, -half], intercept=(0.5, 0.5), **reading
    )


def one_class(data: Training, nu: float = 0.5) -> Formulation:
    nu, signs, total = as_number(nu, "nu", above=0, at_most=1), np.ones(data.n), data.weights.sum()
    rho = Unit(math.inf, np.array([[0.0, -1.0]]))
    qp = _qp(data, signs, data.weights, np.zeros(data.n), [nu * total], unit=rho)
    # ρ for the narrowest kernel, which is the least for one without negative values
    steady = Unit(nu * float((data.gram.diagonal[data.rows] * data.weights).sum()) / total or 1.0)
    reading = {"equalities": ("total",), "offsets": {"rho": (-1.0,)}, "steady_unit": steady}
    return _form("one_class", "One-class SVM", "novelty", {"nu": nu}, data, qp, signs, **reading)


def svdd(data: Training, C: float = 1.0) -> Formulation:
    C, signs = as_number(C, "C", above=0, at_most=math.inf), np.ones(data.n)
    if C * data.weights.sum() < 1 - 1e-14:
        raise InfeasibleError(
            f"C={C:g} is too small: α sums to 1 and none exceeds C; use C >= {1 / data.weights.sum():.6g}."
        )
    # The model takes k(x, x) from the kernel, so a projection must not have moved it by anything that matters.
    unit, projection = _ball_unit(data), data.gram.projection
    if projection is not None and -projection.removed.sum() > 1e-5 * unit.fixed * np.count_nonzero(data.weights):
        raise InputError(
            f"SVDD needs each point's distance from the centre, which {data.gram.kernel} does not define, "
            "since it is not PSD on these points.",
            Remedy.ONE_CLASS_OR_PSD,
        )
    diagonal = data.gram.diagonal[data.rows]
    qp = _qp(data, signs, _caps(data, C), -diagonal / 2, [1.0], unit=unit)
    reading = {"equalities": ("total",), "self_weight": -0.5, "steady_unit": Unit(unit.fixed)}
    return _form("svdd", "SVDD", "novelty", {"C": C}, data, qp, signs, **reading)


def _ball_unit(data: Training) -> Unit:
    """The range of an SVDD's f: half the variance in feature space, which is a quarter of a squared distance.

    With a constant diagonal k, f falls only to −ρ = m − k/2, which is far less for a narrow kernel.
    """
    live = data.rows[data.weights > 0]
    sample = representatives(data.gram, live, data.weights[data.weights > 0])
    K, diagonal = data.gram.block(sample, sample), data.gram.diagonal[live]
    spread = typical_squared_distance(K) / 4 or float(K.diagonal().min()) or 1.0
    narrow = diagonal.min() == diagonal.max() and K.min() >= 0 and diagonal[0] > 0
    return Unit(spread, np.array([[diagonal[0] / 2, -1.0]]) if narrow else None)


FORMS: dict[str, Callable[..., Formulation]] = {
    "c_svc": c_svc,
    "hard_margin": c_svc,
    "nu_svc": nu_svc,
    "epsilon_svr": epsilon_svr,
    "quantile_svr": quantile_svr,
    "nu_svr": nu_svr,
    "one_class": one_class,
    "svdd": svdd,
}


_CONFIRMED: WeakSet[Formulation] = WeakSet()
"""Formulations that `rebuilt` has found unaltered, so that a path tests its own only once."""


def is_built_in(form: Formulation) -> bool:
    """Whether a formulation is exactly what its name and parameters say, and has not been altered by hand."""
    if form.name not in FORMS or form.lowering is not None:
        return False
    try:
        built = FORMS[form.name](form.training, **form.parameters)
    except (TypeError, InputError):
        return False
    ours, theirs = form.qp, built.qp
    if ours.gram is not theirs.gram or ours.rows is not None or ours.cones is not None or ours.constant:
        return False
    arrays = "owner", "linear", "lower", "upper", "group", "totals", "ridge"
    reading = "task", "n_alpha", "equalities", "offsets", "intercept", "normalised", "self_weight"
    return (
        all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in arrays)
        and all(getattr(form, name) == getattr(built, name) for name in reading)
        and np.array_equal(form.signs, built.signs)
    )


def rebuilt(form: Formulation, changes: Mapping[str, object]) -> Formulation:
    """A built-in formulation with other values of some parameters."""
    if changes.get("intercept") not in (None, form.parameters.get("intercept")):
        raise InputError("The intercept decides how the features are centred; build a new dual to change it.")
    if form not in _CONFIRMED and not is_built_in(form):
        raise InputError(
            f"This {form.title} formulation was altered by hand, and another {', '.join(changes)} would undo that; "
            "state the problem as a Primal, with a cp.Parameter for what is to vary."
        )
    _CONFIRMED.add(form)
    return FORMS[form.name](form.training, **{**form.parameters, **changes})
