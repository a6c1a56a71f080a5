"""An independent judge of SVM answers: its own kernels and KKT conditions, in extended precision.

It imports nothing from svmqp. Of a kernel object it reads the class name and the fields, and no method.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

WIDE = np.longdouble
EPS = np.finfo(float).eps


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def _pairwise(X, Z, measure):
    values = np.zeros((len(X), len(Z)), WIDE)
    for x, z in zip(X.T, Z.T):
        values += measure(np.subtract.outer(x, z))
    return values


def _squared_distances(X, Z):
    if X.shape[1] <= 32:
        return _pairwise(X, Z, np.square)
    X, Z = X - X[0], Z - X[0]  # differences one feature at a time would take seconds
    return np.maximum((X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1) - 2 * np.inner(X, Z), 0)


def kernel_matrix(kernel, X, Z=None):
    X = dense(X).astype(WIDE)
    Z = X if Z is None else dense(Z).astype(WIDE)
    match type(kernel).__name__:
        case "Linear":
            return np.inner(X, Z)
        case "Polynomial":
            return (kernel.gamma * np.inner(X, Z) + kernel.coef0) ** kernel.degree
        case "Sigmoid":
            return np.tanh(kernel.gamma * np.inner(X, Z) + kernel.coef0)
        case "RBF":
            return np.exp(-kernel.gamma * _squared_distances(X, Z))
        case "Laplacian":
            distance = _pairwise(X, Z, np.abs) if kernel.norm == 1 else np.sqrt(_pairwise(X, Z, np.square))
            return np.exp(-distance / kernel.sigma)
        case "ChiSquared":
            sums = [np.add.outer(x, z) for x, z in zip(X.T, Z.T)]
            terms = [np.subtract.outer(x, z) ** 2 / np.where(s, s, 1) for x, z, s in zip(X.T, Z.T, sums)]
            return np.exp(-kernel.gamma * sum(terms))
        case "Intersection":
            return sum(np.minimum.outer(x, z) for x, z in zip(X.T, Z.T))
        case "Scaled":
            return kernel.scale * kernel_matrix(kernel.kernel, X, Z)
        case "Sum":
            return kernel_matrix(kernel.left, X, Z) + kernel_matrix(kernel.right, X, Z)
        case "Product":
            return kernel_matrix(kernel.left, X, Z) * kernel_matrix(kernel.right, X, Z)
        case "Custom":
            return kernel.function(X.astype(float), Z.astype(float)).astype(WIDE)
    raise TypeError(f"The judge does not know {kernel!r}")


def clipped(K):
    """The nearest PSD matrix, and the projector onto the eigenvectors that it keeps."""
    values, vectors = np.linalg.eigh(K.astype(float))
    kept = vectors[:, values > 1e-14 * np.abs(values).max()]
    return ((vectors * np.maximum(values, 0)) @ vectors.T).astype(WIDE), kept @ kept.T


class Terms(NamedTuple):
    """min ½ cᵀKc + ½ ridge·α² + linear·α with 0 ≤ α ≤ cap, and Σ sign·α = total over each of `sums`' masks."""

    sign: np.ndarray
    cap: np.ndarray
    linear: np.ndarray
    sums: list
    ridge: np.ndarray | float = 0.0


def terms(name, K, y, weights, C=1.0, nu=0.5, epsilon=None, quantile=0.5, loss="hinge", intercept=True):
    """A formulation as textbooks state it, with LIBSVM's scaling."""
    n, mass, ones = len(weights), weights.sum(), np.ones(len(weights))
    cap = np.where(weights > 0, np.inf if name == "hard_margin" else C, 0) * np.where(weights > 0, weights, 1)
    if name in ("one_class", "svdd"):
        if name == "svdd":
            return Terms(ones, cap, -K.diagonal() / 2, [(ones > 0, 1.0)])
        return Terms(ones, weights, 0 * ones, [(ones > 0, nu * mass)])
    if name.endswith("svr"):
        sign = np.r_[ones, -ones]
        if name == "nu_svr":
            half = C * nu * mass / 2
            return Terms(sign, np.r_[cap, cap], np.r_[-y, y], [(sign > 0, half), (sign < 0, -half)])
        above, below, default = (quantile, 1 - quantile, 0.0) if name == "quantile_svr" else (1, 1, 0.1)
        linear = (default if epsilon is None else epsilon) + np.r_[-y, y].astype(WIDE)
        return Terms(sign, np.r_[above * cap, below * cap], linear, [(np.ones(2 * n, bool), 0.0)] * intercept)
    sign = np.where(y == np.unique(y)[-1], 1.0, -1.0)
    if name == "nu_svc":
        return Terms(sign, weights, 0 * ones, [(sign > 0, nu * mass / 2), (sign < 0, -nu * mass / 2)])
    sums = [(ones > 0, 0.0)] * intercept
    if loss == "squared_hinge":
        return Terms(sign, np.where(cap > 0, np.inf, 0), -ones, sums, 0.5 / np.where(cap > 0, cap, np.inf))
    return Terms(sign, cap, -ones, sums)


class Verdict(NamedTuple):
    """`violation` and `floor` are in units of `unit`; `f` is the decision function on the training points."""

    feasible: bool
    violation: float
    floor: float
    objective: float
    f: np.ndarray
    unit: float

    def optimal(self, tol=1e-8):
        return self.feasible and self.floor < 0.1 and self.violation <= max(tol, self.floor) + self.floor


def _midpoint(low, high):
    return np.mean([end for end in (low, high) if np.isfinite(end)])


def verdict(name, K, y, alpha, weights=None, **parameters):
    """The maximal violating pair of α. Bounds count only where α sits on them exactly."""
    n = len(K)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    sign, cap, linear, sums, ridge = terms(name, K, y, weights, **parameters)
    alpha = np.asarray(alpha).astype(WIDE)
    point = np.arange(len(alpha)) % n
    c = (sign * alpha).reshape(-1, n).sum(axis=0)
    used = np.flatnonzero(c)
    Kc = K[:, used] @ c[used]
    pull = -(Kc[point] + sign * (linear + ridge * alpha))
    below = alpha < cap * (1 - 4 * EPS)  # a cap is a product, whose last bit depends on the order of its factors
    can_rise, can_fall = np.where(sign > 0, below, alpha > 0), np.where(sign > 0, alpha > 0, below)
    feasible = bool((alpha >= 0).all() and (alpha <= cap * (1 + 4 * EPS)).all())
    violation, offsets = 0.0, []
    for members, total in sums:
        feasible &= bool(abs((sign * alpha)[members].sum() - total) <= 1e-13 * alpha.sum())
        low, high = pull[members & can_rise].max(initial=-np.inf), pull[members & can_fall].min(initial=np.inf)
        violation = max(violation, low - high)
        offsets.append(_midpoint(low, high))
    if not sums:
        violation = pull[can_rise].max(initial=0) - pull[can_fall].min(initial=0)
    f, unit = Kc + (np.mean(offsets) if sums else 0), 1.0
    if name == "nu_svc":
        unit = (offsets[1] - offsets[0]) / 2
        f = f / unit
    elif name == "one_class":
        unit = -offsets[0]
    elif name == "svdd":
        live = K[np.ix_(weights > 0, weights > 0)]
        f, unit = f - K.diagonal() / 2, live.diagonal().mean() - live.mean() or K.diagonal().max() or 1.0
    elif name.endswith("svr"):
        spread = np.sqrt(np.cov(y, aweights=weights, ddof=0))
        unit = spread if spread > 1e-12 * np.abs(y).max() else np.abs(y).max() or 1.0
    size = np.abs(alpha).reshape(-1, n).sum(axis=0)
    floor = 4 * EPS * ((np.abs(K[:, size > 0]) @ size[size > 0])[point] + np.abs(linear))[cap > 0].max()
    objective = c @ Kc / 2 + (linear + ridge * alpha / 2) @ alpha
    feasible &= bool(unit > 0)
    return Verdict(
        feasible, float(violation / unit), float(floor / unit), float(objective), f.astype(float), float(unit)
    )


def rough_error(K, y, C, alpha):
    """How far a C-SVC's α is from optimal, for tools whose α only comes near its bounds.

    It is the larger of the projected-gradient residual at the best b, with α in units of its largest entry,
    and the relative duality gap of α clipped to the box.
    """
    alpha = np.asarray(alpha).astype(WIDE)
    size = np.abs(alpha).max() or 1.0
    pull = y - K @ (alpha * y)

    def moves(b):
        return y * (np.clip(alpha / size + y * (pull - b), 0, C / size) - alpha / size)

    low, high = pull.min(), pull.max()
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if moves(middle).max() > -moves(middle).min() else (low, middle)
    residual = max(np.abs(moves(low)).max(), abs(alpha @ y) / size)
    if np.isinf(C):
        return float(residual)
    c = np.clip(alpha, 0, C) * y
    Kc = K @ c
    primal = c @ Kc / 2 + C * np.maximum(y * (y - Kc - (y - Kc)[:, None]), 0).sum(axis=1).min()
    return float(max(residual, abs(primal - (c @ y - c @ Kc / 2)) / primal))


def shows_overlap(K, y, ray):
    """Whether a ray proves that the classes' convex hulls meet in feature space, to float64 precision."""
    c = np.asarray(ray).astype(WIDE) * y
    return bool((ray >= 0).all() and abs(ray.sum() - 1) < 1e-9 and abs(c.sum()) < 1e-5 and c @ K @ c < 1e-10 * K.max())
