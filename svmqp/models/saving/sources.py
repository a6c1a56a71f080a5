"""What is worth keeping of a model, a solution, a fitted estimator or a pipeline.

Solutions of several classes and estimators lie in higher layers, and the latter load scikit-learn, so both are known
by their attributes.
"""

from collections.abc import Iterator
from typing import Any

from ...support.errors import InputError
from ..base import KernelModel
from .saved import Parameter, SavedModel, Statement
from .steps import steps_of

_CHANGED = "edited"


def as_saved(source: Any) -> SavedModel:
    if isinstance(source, SavedModel):
        return source
    if isinstance(source, KernelModel):
        return SavedModel(source)
    if hasattr(source, "kkt") and hasattr(source, "model"):
        return SavedModel(source.model, certified=bool(source.kkt.ok), statement=_statement_of_dual(source.dual))
    *scalers, estimator = stages = list(_stages(source))
    if not any(kind.__module__.startswith("svmqp.estimators") for kind in type(estimator).__mro__):
        raise InputError(
            f"A {type(estimator).__name__} cannot be saved; pass an svmqp model, solution or fitted estimator, alone "
            "or after scalers in a Pipeline, as in save(model, path). For anything else use joblib."
        )
    if not hasattr(estimator, "model_"):
        raise InputError(f"This {type(estimator).__name__} is not fitted yet; call fit before saving it.")
    pairwise = getattr(estimator, "decision_function_shape", None) == "ovo"
    return SavedModel(
        estimator.model_,
        columns=tuple(getattr(source, "feature_names_in_", getattr(stages[0], "feature_names_in_", ()))),
        pairwise=pairwise,
        certified=bool(estimator.kkt_.ok),
        pair_sign=-1 if pairwise and estimator.model_.strategy == "ovo" else 1,
        steps=tuple(step for scaler in scalers for step in steps_of(scaler)),
        sigmoids=getattr(estimator, "sigmoids_", None),
        statement=statement_of_estimator(estimator),
    )


def _stages(source: Any) -> Iterator[Any]:
    """The transformers and the last estimator within any pipelines and searches."""
    if hasattr(source, "best_estimator_"):
        inner = [getattr(source, "preprocessor_", None), source.best_estimator_]
    elif hasattr(source, "named_steps"):
        inner = [stage for _, stage in source.steps]
    else:
        yield source
        return
    for stage in inner:
        if stage not in (None, "passthrough"):
            yield from _stages(stage)


def statement_of_estimator(estimator: Any) -> Statement:
    """The problem that a fitted estimator's parameters state, whether it is svmqp's or scikit-learn's."""
    given = estimator.get_params(deep=False)
    parameters: dict[str, Parameter] = {
        name: float(given[name]) for name in ("C", "nu", "epsilon") if given.get(name) is not None
    }
    if hasattr(estimator, "classes_"):
        name = "nu_svc" if "nu" in given else "c_svc"
        name = "crammer_singer" if given.get("multiclass") == "crammer_singer" else name
        return Statement(name, parameters | {"class_weight": [float(weight) for weight in estimator.class_weight_]})
    if hasattr(estimator, "offset_"):
        return Statement("svdd" if "C" in given else "one_class", parameters)
    return Statement("nu_svr" if "nu" in given else "epsilon_svr", parameters)


def _statement_of_dual(dual: Any) -> Statement:
    if hasattr(dual, "duals"):
        dual = next(iter(dual.duals.values()))
    form = dual.formulation
    if dual.is_edited or form.bounds_on_f is not None:
        return Statement(_CHANGED)
    if form.title == "Crammer–Singer":
        intercept = form.outputs[0].function.has_intercept
        return Statement("crammer_singer", {"C": float(form.parameters["C"]), "intercept": intercept})
    return Statement(form.name, {name: v for name, v in form.parameters.items() if isinstance(v, int | float | str)})
