"""Where a solution's points go on the page, and what its model says at each place there."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ...compute.points import in_layout
from ...duals.multiclass import MulticlassSolution
from ...gram.lazy import without_empty_columns
from ...models.multiclass import MulticlassModel
from ...support.checks import Matrix, as_matrix
from ...support.errors import InputError
from ..document import when
from ..notation import coordinate
from ..source import Naming
from ..subjects import AnySolution, labels_of, problems
from .sampling import sample, states
from .style import share_units

Array = np.ndarray

CLASS_AXIS = "class, in sorted order"

_WORK = 2e10  # multiplications for one grid of decision values, about a second
_HELD = 1e7  # coordinates in one grid of dense points
_WIDEST = 1000  # features, past which that grid is too coarse


@dataclass(frozen=True, eq=False)
class Cloud:
    """The training `rows` to draw, each with its place in `names`, its state and the size of its α."""

    rows: Array
    group: Array
    state: Array
    alpha: Array
    names: list[str]
    note: str


@dataclass(frozen=True, eq=False)
class View:
    """`field(u, v)` has a row for each v: f, y − f for a regression, or the predicted class's place.

    It is None if it cannot be had. `side` is how many values of u and of v to ask for.
    """

    points: Array
    labels: tuple[str, str]
    field: Callable[[Array, Array], Array] | None
    note: str = ""
    side: int = 300
    curve: Callable[[Array], Array] | None = None
    """f along the horizontal axis, where that is the only feature."""
    shares_units: bool = False
    """Whether both axes seem to measure in one unit."""


def cloud_of(solution: AnySolution, naming: Naming) -> Cloud:
    """A point in several problems takes its largest α, and is free if it is free in any."""
    n = solution.dual.gram.n
    group, alpha, live, free = np.zeros(n, int), np.zeros(n), np.zeros(n, bool), np.zeros(n, bool)
    many, classes = isinstance(solution, MulticlassSolution), solution.model.classes
    keys = list(solution.solutions) if isinstance(solution, MulticlassSolution) else [None]
    for key, part in zip(keys, problems(solution)):
        training = part.formulation.training
        rows = training.rows
        live[rows] |= training.weights > 0
        free[rows] |= states(part) == 1
        alpha[rows] = np.maximum(alpha[rows], np.abs(np.atleast_2d(part.coef)).max(axis=0) * part.scale)
        if many and classes is not None and not isinstance(key, tuple):  # one class against the rest
            group[rows[training.targets > 0]] = classes.tolist().index(key)
        elif classes is not None:
            group[rows] = classes.searchsorted(labels_of(training))
    chosen, note = sample(int(live.sum()))
    rows = live.nonzero()[0][chosen]
    names = [] if classes is None else [naming.label(label) for label in classes.tolist()]
    return Cloud(rows, group[rows], np.where(free, 1, 2 * (alpha > 0))[rows], alpha[rows], names, note)


def view_of(solution: AnySolution, cloud: Cloud, naming: Naming) -> View:
    """The features themselves, in the file's units, if they fit on the page; otherwise a view that says what it is."""
    view, d = _as_trained(solution, cloud, naming), solution.dual.gram.X.shape[1]
    if d > 2 or (d == 2 and solution.model.task == "regression"):
        return view
    (origin, spread), (second_origin, second_spread) = naming.scaling(0), naming.scaling(1) if d == 2 else (0.0, 1.0)
    origins, spreads = np.array([origin, second_origin]), np.array([spread or 1.0, second_spread or 1.0])
    field, curve, points = view.field, view.curve, origins + spreads * view.points
    return replace(
        view,
        points=points,
        field=field and (lambda u, v: field((u - origins[0]) / spreads[0], (v - origins[1]) / spreads[1])),
        curve=curve and (lambda u: curve((u - origins[0]) / spreads[0])),
        shares_units=d == 2 and share_units(points),
    )


def _as_trained(solution: AnySolution, cloud: Cloud, naming: Naming) -> View:
    X, model = as_matrix(solution.dual.gram.X[cloud.rows]), solution.model
    d, many = X.shape[1], isinstance(model, MulticlassModel)
    own = [naming.feature(column) or (coordinate(column) if d > 1 else "x") for column in range(min(d, 2))]

    def value(Z: Array) -> Array:
        scores = model.decision_function(Z)
        return scores.argmax(axis=1) if many else scores

    def curve(u: Array) -> Array:
        return value(u[:, None])

    side = int(min(300, (_WORK / ((len(solution.support) + 1) * (d + 40))) ** 0.5))
    if d == 2 and model.task != "regression":
        return View(in_layout(X, sparse=False), (own[0], own[1]), lambda u, v: _on_grid(value, u, v), side=side)
    x = in_layout(X[:, :1], sparse=False)[:, 0]
    if many and d == 1:
        return View(np.c_[x, cloud.group], (own[0], CLASS_AXIS), lambda u, v: curve(u) + 0 * v[:, None])
    if many or isinstance(solution, MulticlassSolution):
        return _slice(X, value, naming, min(side, int((_HELD / d) ** 0.5)))
    training = solution.formulation.training
    at = training.rows.searchsorted(cloud.rows)
    f = solution.decision_values[at]
    if model.task == "regression" and d == 1:
        return View(np.c_[x, training.targets[at]], (own[0], "y"), lambda u, v: v[:, None] - curve(u))
    if d == 1:
        return View(np.c_[x, f], (own[0], "f(x)"), lambda u, v: v[:, None] + 0 * u, curve=curve)
    note = f"{d:,} features, seen along f(x), so each point lies on its true side of every line."
    if model.task == "regression":
        return View(np.c_[f, training.targets[at]], ("prediction f(x)", "target y"), lambda u, v: v[:, None] - u, note)
    scores, labels, _ = _components(X, naming)
    other = int(np.argmin(np.abs((f - f.mean()) @ scores) / (np.linalg.norm(scores, axis=0) + 1e-300)))
    return View(np.c_[f, scores[:, other]], ("f(x)", labels[other]), lambda u, v: u + 0 * v[:, None], note)


def _on_grid(value: Callable[[Array], Array], u: Array, v: Array) -> Array:
    return value(np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)).reshape(len(v), len(u))


def _slice(X: Matrix, value: Callable[[Array], Array], naming: Naming, side: int) -> View:
    """No single f orders many classes, so this is the model on the plane of two principal components."""
    scores, labels, directions = _components(X, naming)
    note = f"{X.shape[1]:,} features, projected onto a plane."
    if X.shape[1] > _WIDEST or directions.shape[1] != X.shape[1]:
        return View(scores, labels, None, f"{note} That is too many to draw regions for.")
    mean = X.mean(axis=0)

    def on_plane(Z: Array) -> Array:
        return value(mean + Z @ directions)

    agree = np.mean(on_plane(scores) == value(X))
    note += f" Regions hold on the plane itself; {agree:.0%} of the points fall in that of their predicted class."
    return View(scores, labels, lambda u, v: _on_grid(on_plane, u, v), note, side)


def _components(X: Matrix, naming: Naming) -> tuple[Array, tuple[str, str], Array]:
    """The first two principal components: scores, axis labels and directions. Sparse X stays sparse."""
    from sklearn.decomposition import PCA

    packed = without_empty_columns(X)
    if sp.issparse(packed) and min(packed.shape) <= 50:
        packed = packed.toarray()
    if min(packed.shape) < 2:
        raise InputError("A view of many features needs at least two points, and two features that are not all zero.")
    pca = PCA(2, svd_solver="arpack" if sp.issparse(packed) else "randomized", random_state=0)
    with np.errstate(invalid="ignore"):  # identical points have no variance to share out
        scores = pca.fit_transform(packed)
    used = np.arange(X.shape[1]) if packed.shape[1] == X.shape[1] else np.unique(sp.csr_array(X).indices)

    def label(place: int) -> str:
        share = np.nan_to_num(pca.explained_variance_ratio_[place])
        leader = naming.feature(int(used[np.abs(pca.components_[place]).argmax()]))
        return (
            f"principal component {place + 1}{when(naming.is_scaled, ' of the scaled features')} "
            f"({share:.0%} of variance{when(leader, f'; led by {leader}')})"
        )

    return scores, (label(0), label(1)), pca.components_
