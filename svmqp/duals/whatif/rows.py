"""The certified solution after rows are added or removed, found from the one at hand."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ...gram import DenseGram, Gram
from ...kernels import Precomputed
from ...kkt import Certificate, Certificates
from ...models.solution import Solution
from ...problem.formulation import Formulation
from ...solve import Iterate, Request
from ...solve.feasible import feasible
from ...support.checks import as_array, as_labels, as_matrix, as_vector, as_weights
from ...support.errors import InputError
from ...support.items import Data, is_pandas, joined
from ..forms import FORMS, is_built_in
from ..solving import solve_form
from ..training import gram_of, weigh_classes, weighted

if TYPE_CHECKING:
    import pandas as pd

    from ..dual import Dual
    from ..multiclass import MulticlassDual, MulticlassSolution

Array = np.ndarray
Solved = TypeVar("Solved", Solution, "MulticlassSolution")


class _Rows(NamedTuple):
    """Training data. `y` holds targets, or places among the `classes`."""

    X: Data
    y: Array | None
    weights: Array
    classes: Array | None
    labels: "pd.Index | None" = None
    """A DataFrame's index."""


def with_rows(
    solution: Solved, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> Solved:
    """The new rows come last. Under a precomputed kernel, X holds their values against the old rows and the new."""
    old, kernel = _rows_of(solution), _gram_of(solution).kernel
    points: Data
    if isinstance(kernel, Precomputed):
        count, points = _bordered(old.X, X)
    else:
        new = kernel.checked(X)
        if not kernel.takes_any_data and new.shape[1] != old.X.shape[1]:
            raise InputError(f"X has {new.shape[1]} features, but the rows so far have {old.X.shape[1]}.")
        count, points = new.shape[0], joined(old.X, new)
    if (y is None) != (old.y is None):
        raise InputError("Pass y for the new rows." if y is None else "This problem has no y; pass X alone.")
    classes, targets = old.classes, None
    if old.y is not None and old.classes is not None:
        found, codes = as_labels(y, count)
        if unknown := [label for label in found.tolist() if label not in old.classes.tolist()]:
            raise InputError(f"y has the new label {unknown[0]!r}, which makes another problem; build a new dual.")
        targets = np.array([old.classes.tolist().index(label) for label in found.tolist()], int)[codes]
    elif old.y is not None:
        targets = as_vector(y, count, "y")
    if sample_weight is None:
        weights = _usual_weights(old, targets if classes is not None else None, count)
    else:  # `as_weights` refuses weights that are all zero, which these may be
        weights = as_weights(np.append(as_vector(sample_weight, count, "sample_weight"), 1.0), count + 1)[:-1]
    all_y = None if old.y is None or targets is None else np.concatenate([old.y, targets])
    index = None if old.labels is None or not is_pandas(X) else old.labels.append(cast("pd.DataFrame", X).index)
    rows = _Rows(points, all_y, np.concatenate([old.weights, weights]), classes, index)
    return _solved_again(solution, rows, np.arange(len(old.weights)))


def without_rows(solution: Solved, rows: ArrayLike) -> Solved:
    """`rows` are indices or a mask. The rows that remain are numbered anew, in the same order."""
    old, given = _rows_of(solution), as_array(rows, "rows")
    stays = np.ones(len(old.weights), bool)
    try:
        stays[given if given.size else []] = False
    except IndexError as error:
        raise InputError(f"rows must be indices of the {len(stays):,} training rows, or a mask: {error}.") from None
    if not old.weights[stays].any():
        raise InputError("No row with a positive weight would be left to train on.")
    kept = np.flatnonzero(stays)
    X = as_matrix(old.X)[np.ix_(kept, kept)] if isinstance(_gram_of(solution).kernel, Precomputed) else old.X[kept]
    y, index = (None if each is None else each[kept] for each in (old.y, old.labels))
    return _solved_again(solution, _Rows(X, y, old.weights[kept], old.classes, index), kept)


def appended_start(earlier: object, dual: "Dual | MulticlassDual") -> Array | dict[Hashable, Array | None] | None:
    """An α for `start=`, from the certificate of a fit on the dual's first rows; None if that does not fit."""
    if not hasattr(dual, "formulation"):
        if not isinstance(earlier, Certificates):
            return None
        return {key: cast(Array | None, appended_start(earlier.get(key), each)) for key, each in dual.duals.items()}
    form = dual.formulation
    if not isinstance(earlier, Certificate) or form.lowering is not None:
        return None
    twins, count = form.n_alpha // form.training.n, earlier.qp.size
    if count % twins or count > form.n_alpha:
        return None
    beta = np.pad(earlier.beta.reshape(twins, -1), ((0, 0), (0, form.training.n - count // twins))).ravel()
    return form.variables(feasible(form.qp, beta))


def _gram_of(solution: "Solution | MulticlassSolution") -> Gram:
    return solution.formulation.training.gram if isinstance(solution, Solution) else solution.dual.gram


def _rows_of(solution: "Solution | MulticlassSolution") -> _Rows:
    if not (gram := _gram_of(solution)).is_local:
        raise InputError("The rows of a distributed dual are a Dask array; change that, and pass start= to solve.")
    if not isinstance(solution, Solution):
        problems = solution.dual.problems
        return _Rows(gram.X, problems.codes, problems.weights, problems.classes)
    form, training = solution.formulation, solution.formulation.training
    if not is_built_in(form):
        raise InputError(
            "Only a built-in dual says what a row adds to it; a primal, an edit or a constraint on f is written for "
            "the rows that it has. State it for the new rows, and pass an alpha as start= to solve."
        )
    if training.n != gram.n:
        raise InputError("This is one problem of several classes; change the rows of the whole solution.")
    y = training.y if training.classes is None else (training.targets > 0).astype(int)
    return _Rows(gram.X, y, training.weights, training.classes, training.index)


def _bordered(K: Data, values: ArrayLike) -> tuple[int, Array]:
    """The number of new rows, and the Gram matrix with them."""
    new, old = (each.toarray() if sp.issparse(each) else each for each in (as_matrix(values), as_matrix(K)))
    if new.shape[1] != len(old) + len(new):
        raise InputError(
            f"With a precomputed kernel, X needs a column for each of the {len(old):,} old and {len(new):,} new rows, "
            f"but it has {new.shape[1]:,}."
        )
    return len(new), np.vstack([np.hstack([old, new[:, : len(old)].T]), new])


def _usual_weights(old: _Rows, codes: Array | None, count: int) -> Array:
    """The one weight that the rows so far have, in each new row's class."""
    weights = np.empty(count)
    for code in [None] if codes is None else np.unique(codes).tolist():
        usual = np.unique(old.weights[(old.weights > 0) & (code is None or old.y == code)])
        if len(usual) > 1:
            raise InputError("The rows so far differ in weight; pass sample_weight, with any class weight included.")
        weights[slice(None) if codes is None else codes == code] = usual[0]
    return weights


def _solved_again(solution: Solved, rows: _Rows, kept: Array) -> Solved:
    """The solution on `rows`, the first of which are the old ones numbered `kept`."""
    kernel, classes, y, weights = _gram_of(solution).kernel, rows.classes, rows.y, rows.weights
    if classes is not None and y is not None:
        classes, codes, _ = weigh_classes(classes[: y.max() + 1], np.maximum(y, 0), weights)
        y = np.where(y < 0, -1, codes)
    if isinstance(solution, Solution):
        old, kkt = solution.formulation, solution.outcome.kkt
        y = y if classes is None else np.where(y == 1, 1.0, -1.0)
        centre = old.name != "one_class" and old.parameters.get("intercept", True)
        training = replace(weighted(rows.X, kernel, weights, y, centre, classes), index=rows.labels)
        form = FORMS[old.name](training, **old.parameters)
        outcome = solve_form(form, Request("smo", kkt.tol), _carried(old, kkt, form, kept), None)
        return Solution(type(solution.dual)(form), outcome, form)
    assert classes is not None and y is not None
    first = next(iter(solution.solutions.values()))
    gram = gram_of(rows.X, kernel, weights, first.formulation.parameters.get("intercept", True))
    problems = replace(solution.dual.problems, gram=gram, classes=classes, codes=y, weights=weights)
    dual, starts = replace(solution.dual, problems=problems), {}
    for key in dual.duals if dual.gains_from_a_start else ():
        alpha = np.zeros(solution.dual.gram.n)
        alpha[solution[key].formulation.training.rows] = solution[key].alpha
        starts[key] = np.pad(alpha[kept], (0, gram.n - len(kept)))[dual.duals[key].formulation.training.rows]
    return dual.solve("smo", first.outcome.kkt.tol, start=starts or None)


def _carried(old: Formulation, kkt: Certificate, form: Formulation, kept: Array) -> Iterate:
    """The old β on the new rows, made feasible. Its curvature is updated where that spares a pass over the kernel."""
    qp, before, after, added = form.qp, old.training.gram, form.training.gram, form.training.n - len(kept)

    def carried(values: Array) -> Array:
        return np.pad(old.per_row(values)[:, kept], ((0, 0), (0, added))).ravel()

    beta = np.clip(carried(kkt.beta), qp.lower, qp.upper)
    if isinstance(before, DenseGram) or not np.array_equal(before.origin, after.origin):  # type: ignore[arg-type]
        return Iterate(beta)
    c, sums = old.per_row(kkt.beta).sum(axis=0), np.zeros(after.n)
    sums[: len(kept)] = old.per_row(kkt.curvature - (0.0 if old.qp.ridge is None else old.qp.ridge * kkt.beta))[0, kept]
    support = np.flatnonzero(c)
    if len(gone := np.setdiff1d(support, kept)):
        sums[: len(kept)] -= before.product(kept, gone, c[gone])
    if added and len(support):
        sums[len(kept) :] = after.product(np.arange(len(kept), after.n), support, c[support])
    curvature = sums[qp.owner] + (0.0 if qp.ridge is None else qp.ridge * beta)
    levels = [0.0 if each.levels is None else each.levels for each in (old, form)]
    multipliers = kkt.multipliers + levels[0] - levels[1]
    start = feasible(qp, beta, qp.reduced(curvature + qp.linear, multipliers))
    return Iterate(start, multipliers, curvature + qp.curvature(start - beta))
