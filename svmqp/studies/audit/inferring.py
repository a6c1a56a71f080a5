"""The parameters that a model's file does not record, read off its coefficients."""

from collections.abc import Iterator, Mapping

import numpy as np
import scipy.sparse as sp

from ...duals.training import class_factors
from ...models.saving.saved import Parameter, Statement
from ...support.checks import as_number
from ...support.errors import InputError
from .subject import Subject

Array = np.ndarray
Parameters = dict[str, Parameter]

_CLASSIFIER, _REGRESSOR = ("class_weight", "C", "loss", "intercept"), ("C", "epsilon", "intercept")
PARAMETERS = {
    "c_svc": _CLASSIFIER,
    "nu_svc": ("class_weight", "nu"),
    "crammer_singer": ("class_weight", "C", "intercept"),
    "epsilon_svr": _REGRESSOR,
    "quantile_svr": (*_REGRESSOR, "quantile"),
    "nu_svr": ("C", "nu"),
    "one_class": ("nu",),
    "svdd": ("C", "nu"),
}


def candidates(subject: Subject, given: Mapping[str, Parameter]) -> Iterator[tuple[Statement, tuple[str, ...]]]:
    """The problems that the model may be the optimum of, likeliest first, each with the names that were inferred."""
    name = _formulation(subject, given)
    if name not in PARAMETERS:
        raise InputError(f"The model's problem ({name}) cannot be rebuilt from data alone; use its dual's certify.")
    if unknown := given.keys() - set(PARAMETERS[name]):
        raise InputError(f"{name} has no {', '.join(sorted(unknown))}; it takes {', '.join(PARAMETERS[name])}.")
    recorded = subject.statement.parameters if subject.statement else {}
    known = {key: value for key, value in {**recorded, **given}.items() if key in PARAMETERS[name]}
    if name == "svdd" and "nu" in known:
        known.setdefault("C", 1 / (as_number(known["nu"], "nu", above=0) * subject.weights.sum()))
        del known["nu"]
    for formulation, guess in _guesses(subject, name, known):
        inferred = {key: value for key, value in guess.items() if key not in known}
        yield Statement(formulation, known | inferred), tuple(inferred)


def _formulation(subject: Subject, given: Mapping[str, Parameter]) -> str:
    model, stated = subject.model, subject.statement and subject.statement.formulation.replace("hard_margin", "c_svc")
    if stated and (stated not in PARAMETERS or given.keys() <= set(PARAMETERS[stated])):
        return stated
    if model.task == "novelty":
        return "svdd" if model.self_weight or "C" in given else "one_class"
    if model.task == "classification":
        return "nu_svc" if "nu" in given else "c_svc"
    return "nu_svr" if "nu" in given else "quantile_svr" if "quantile" in given else "epsilon_svr"


def _guesses(subject: Subject, name: str, known: Parameters) -> Iterator[tuple[str, Parameters]]:
    """C is the largest α for each unit of weight: it is either the cap or, if none is reached, as good as the cap."""
    model, weights = subject.model, weights_with_classes(subject, known)
    entries = sp.coo_array(model.coef if model.strategy else model.coef[None])
    rows, alpha = subject.rows[entries.col], np.abs(entries.data)
    loads = alpha / np.where(weights[rows] > 0, weights[rows], np.inf)
    C = as_number(known.get("C", loads.max(initial=0.0) or 1.0), "C", above=0, at_most=np.inf)
    if name == "c_svc":
        yield name, {"C": C}
        if not known.keys() & {"C", "class_weight"}:
            caps = np.zeros(subject.y.max() + 1)
            np.maximum.at(caps, subject.y[rows], loads)
            if caps.all():
                yield name, {"C": C, "class_weight": (caps / C).tolist()}
        if not known and model.strategy and subject.statement is None:
            yield from _guesses(subject, "nu_svc", known)
    elif name == "nu_svc":
        caps, totals = np.zeros(len(model.offsets)), np.bincount(subject.y, weights)
        np.maximum.at(caps, entries.row, loads)
        first, second = np.triu_indices(len(totals), 1)
        sizes = totals[first] + totals[second] if model.strategy == "ovo" else totals.sum()
        # A problem with no α at its cap overstates ν, and is also the optimum for any smaller one.
        shares = np.bincount(entries.row, alpha, len(caps)) / (np.where(caps > 0, caps, 1.0) * sizes)
        yield name, {"nu": float(shares.min())}
    elif name == "one_class":
        yield name, {"nu": min(float(alpha.sum() / weights.sum()), 1.0)}
    elif name == "nu_svr":
        yield name, {"C": C, "nu": min(float(alpha.sum() / (C * weights.sum())), 1.0)}
    elif name == "epsilon_svr" and "epsilon" not in known:
        yield name, {"C": C, "epsilon": _tube_width(subject, rows[loads >= C * (1 - 1e-7)])}
    else:
        yield name, {"C": C}


def weights_with_classes(subject: Subject, parameters: Mapping[str, Parameter]) -> Array:
    """Each row's weight, with its class's."""
    factors, classes = parameters.get("class_weight"), subject.model.classes
    if factors is None or classes is None:
        return subject.weights
    by_label = dict(zip(classes.tolist(), factors)) if isinstance(factors, list) else factors
    return subject.weights * class_factors(by_label, classes, subject.y, subject.weights)[subject.y]


def _tube_width(subject: Subject, capped: Array) -> float:
    """Midway between the largest miss that must lie in the tube, and the least that must reach its edge."""
    misses, inside = np.abs(subject.y - subject.model.decision_function(subject.X)), subject.weights > 0
    inside[capped] = False
    low = misses[inside].max(initial=0.0)
    return float(low + (misses[subject.rows].min() if len(subject.rows) else low)) / 2
