"""Primals in many spellings. Each takes a maker of functions, and returns an objective and constraints."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from explicit import N, X, Z, t, weights, y

import svmqp as sq

RBF = sq.RBF(0.5)
RANK = np.argsort(np.argsort(t)) * 3 // N
TRUTH = np.eye(3)[RANK]
BETTER, WORSE = np.nonzero((t[:, None] > t + 1.5) & (np.arange(N) % 3 == 0))


def hinge(f):
    return cp.pos(1 - cp.multiply(y, f(X)))


def with_slacks(f, margin, bound=lambda xi: [xi >= 0], **attributes):
    xi = cp.Variable(N, **attributes)
    return f.norm_squared() / 2 + 2 * cp.sum(xi), [margin(cp.multiply(y, f(X)), xi), *bound(xi)]


def tube_with_slacks(f, shared, epsilon=0.2):
    xi, other = cp.Variable(N, nonneg=True), cp.Variable(N, nonneg=True)
    if shared:
        return f.norm_squared() / 2 + 2 * cp.sum(xi), [cp.abs(t - f(X)) <= epsilon + xi]
    return f.norm_squared() / 2 + 2 * cp.sum(xi + other), [t - f(X) <= epsilon + xi, f(X) - t <= epsilon + other]


def squared_slacks(f, bounded):
    xi = cp.Variable(N, nonneg=bounded)
    return f.norm_squared() / 2 + 2 * cp.sum_squares(xi), [cp.multiply(y, f(X)) >= 1 - xi]


def nu_svc(f, **attributes):
    rho = cp.Variable(name="rho", **attributes)
    return f.norm_squared() / 2 - 0.5 * N * rho + cp.sum(cp.pos(rho - cp.multiply(y, f(X)))), []


def nu_svr(f, nu=0.4, **attributes):
    epsilon = cp.Variable(**attributes)
    return f.norm_squared() / 2 + 2 * (nu * N * epsilon + cp.sum(cp.pos(cp.abs(t - f(X)) - epsilon))), []


def one_class(f):
    rho = cp.Variable()
    return f.norm_squared() / 2 - 0.3 * N * rho + cp.sum(cp.pos(rho - f(X))), []


def plus(loss, weight=2.0):
    """½‖w‖² plus a weight times the sum of a loss."""
    return lambda f: (f.norm_squared() / 2 + weight * cp.sum(loss(f)), [])


C_SVC = sq.c_svc(X, y, RBF, C=2)
SVR = sq.epsilon_svr(X, t, RBF, C=2, epsilon=0.2)
SQUARED = sq.c_svc(X, y, RBF, C=2, loss="squared_hinge")
BUILT_IN = {
    "hinge": (plus(hinge), C_SVC),
    "maximum": (plus(lambda f: cp.maximum(0, 1 - cp.multiply(f(X), y))), C_SVC),
    "neg": (plus(lambda f: cp.neg(cp.multiply(y, f(X)) - 1)), C_SVC),
    "minimum": (plus(lambda f: -cp.minimum(cp.multiply(y, f(X)) - 1, 0)), C_SVC),
    "mean": (lambda f: (0.5 * f.norm() ** 2 + 2 * N * cp.mean(hinge(f)), []), C_SVC),
    "norm1": (lambda f: (f.norm_squared() / 2 + 2 * cp.norm(hinge(f), 1), []), C_SVC),
    "diagonal": (plus(lambda f: cp.pos(1 - sp.diags_array(y) @ f(X))), C_SVC),
    "slacks": (lambda f: with_slacks(f, lambda m, xi: m >= 1 - xi), C_SVC),
    "nonneg": (lambda f: with_slacks(f, lambda m, xi: m + xi - 1 >= 0, lambda xi: [], nonneg=True), C_SVC),
    "bounded twice": (lambda f: with_slacks(f, lambda m, xi: xi >= 1 - m, nonneg=True), C_SVC),
    "bounds=": (lambda f: with_slacks(f, lambda m, xi: 1 - xi <= m, lambda xi: [], bounds=[0, np.inf]), C_SVC),
    "epigraph": (lambda f: with_slacks(f, lambda m, xi: cp.pos(1 - m) <= xi, lambda xi: []), C_SVC),
    "weights": (lambda f: (f.norm_squared() / 2 + weights @ hinge(f), []), sq.c_svc(X, y, RBF, sample_weight=weights)),
    "hard margin": (lambda f: (f.norm_squared() / 2, [cp.multiply(y, f(X)) >= 1]), sq.hard_margin(X, y, RBF)),
    "square": (plus(lambda f: cp.square(hinge(f))), SQUARED),
    "sum_squares": (lambda f: (f.norm_squared() / 2 + 2 * cp.norm(hinge(f)) ** 2, []), SQUARED),
    "squared slacks": (lambda f: squared_slacks(f, False), SQUARED),
    "squared nonneg slacks": (lambda f: squared_slacks(f, True), SQUARED),
    "tube": (plus(lambda f: cp.pos(cp.abs(t - f(X)) - 0.2)), SVR),
    "tube in pieces": (plus(lambda f: cp.maximum(t - f(X) - 0.2, f(X) - t - 0.2, 0)), SVR),
    "tube with one slack": (lambda f: tube_with_slacks(f, True), SVR),
    "tube with two slacks": (lambda f: tube_with_slacks(f, False), SVR),
}
"""Spellings of built-in duals, with those duals."""


def ordinal(F):
    f, theta = F(RBF, intercept=False), cp.Variable(2)
    side = np.where(RANK[:, None] > np.arange(2), 1.0, -1.0)
    margins = cp.multiply(side, cp.reshape(f(X), (N, 1), order="F") - cp.reshape(theta, (1, 2), order="F"))
    return f.norm_squared() / 2 + cp.sum(cp.pos(1 - margins)), [theta[0] <= theta[1]]


def privileged(F):
    f, g = F(RBF), F(sq.Polynomial(2, 0.5, 1))
    cost = f.norm_squared() / 2 + 0.3 * g.norm_squared() + 2 * cp.sum(g(X))
    return cost, [cp.multiply(y, f(X)) >= 1 - g(X), g(X) >= 0]


def multiclass(F, joint, intercept=False):
    fs = [F(RBF, intercept) for _ in range(3)]
    scores = cp.vstack([f(X) for f in fs]).T
    missed = scores + 1 - TRUTH - cp.sum(cp.multiply(TRUTH, scores), axis=1, keepdims=True)
    xi = cp.Variable((N, 1) if joint else (N, 3), nonneg=True)
    return sum(f.norm_squared() for f in fs) / 2 + 2 * cp.sum(xi), [missed <= xi]


def quantiles(F):
    low, high = F(RBF), F(RBF)
    losses = cp.scalene(t - low(X), 0.45, 0.55) + cp.scalene(t - high(X), 0.55, 0.45)
    return (low.norm_squared() + 3 * high.norm_squared()) / 2 + 4 * cp.sum(losses), [low(Z) + 0.2 <= high(Z)]


def several_kernels(F):
    f, g = F(RBF), F(sq.Linear(), intercept=False)
    return f.norm_squared() + g.norm_squared() / 8 + cp.sum(cp.huber(t - f(X) - g(X), 0.3)), []


def trend(F, penalty):
    f, slope = F(RBF), cp.Variable(3)
    return f.norm_squared() / 2 + penalty(slope) + cp.norm1(t + 2 * X[:, 0] - f(X) - X @ slope), []


def least_squares(F):
    f, e = F(RBF), cp.Variable(N)
    return f.norm_squared() / 2 + cp.sum(cp.multiply(weights, e**2)), [cp.multiply(y, f(X)) == 1 - e]


def one_at_a_time(F):
    f, xi = F(RBF), cp.Variable(12)
    return f.norm_squared() + cp.sum(xi), [y[i] * f(X[i : i + 1])[0] >= 1 - xi[i] for i in range(12)] + [xi >= 0]


def semidefinite(F):
    f, M = F(RBF), cp.Variable((2, 2), PSD=True)
    return f.norm_squared() / 2 + cp.sum(hinge(f)) + cp.trace(M), [M[0, 1] == f(Z)[0] - 1, M[0, 0] >= 0.5]


def single(primal, kernel=RBF, intercept=True):
    return lambda F: primal(F(kernel, intercept))


def constrained(constraints):
    return single(lambda f: (f.norm_squared() / 2 + 2 * cp.sum(hinge(f)), constraints(f)))


LAPLACIAN = np.diff(np.eye(N), axis=0).T @ np.diff(np.eye(N), axis=0)
QUADRATIC = {
    "scaled norm": single(lambda f: (0.01 * f.norm_squared() + cp.mean(hinge(f)) + 7, [])),
    "nu": single(nu_svc),
    "nu with rho >= 0": single(lambda f: nu_svc(f, nonneg=True)),
    "nu with w = 0": single(nu_svc, sq.Linear()),
    "nu regression": single(nu_svr),
    "nu regression with epsilon >= 0": single(lambda f: nu_svr(f, nonneg=True)),
    "nu regression of no width": single(lambda f: nu_svr(f, 1.0, nonneg=True)),
    "one class": single(one_class, intercept=False),
    "tube of no width": single(lambda f: tube_with_slacks(f, True, 0.0)),
    "tube of negative width": single(lambda f: tube_with_slacks(f, True, -0.1)),
    "uneven tube": single(plus(lambda f: cp.maximum(0.8 * (t - f(X) - 0.1), 0.2 * (f(X) - t - 0.3), 0))),
    "floored loss": single(plus(lambda f: cp.maximum(cp.abs(t - f(X)), 0.2))),
    "squared tube": single(plus(lambda f: cp.pos(cp.abs(t - f(X)) - 0.2) ** 2)),
    "huber tube": single(plus(lambda f: cp.huber(cp.pos(cp.abs(t - f(X)) - 0.1), 0.2))),
    "pinball": single(plus(lambda f: cp.maximum(1 - cp.multiply(y, f(X)), 0.3 * (cp.multiply(y, f(X)) - 1)))),
    "double hinge": single(plus(lambda f: cp.maximum(0, 1 - cp.multiply(y, f(X)), 1 - 3 * cp.multiply(y, f(X))))),
    "elastic hinge": single(plus(lambda f: hinge(f) + cp.square(hinge(f)))),
    "worst residual": single(lambda f: (f.norm_squared() / 2 + 9 * cp.norm(t - f(X), "inf"), [])),
    "worst losses": single(lambda f: (f.norm_squared() / 2 + 3 * cp.sum_largest(hinge(f), 9), [])),
    "hard tube": single(lambda f: (f.norm_squared(), [cp.norm_inf(t - f(X)) <= 0.5])),
    "interpolation": single(lambda f: (f.norm_squared(), [f(X[:9]) == t[:9]]), intercept=False),
    "unhinged": single(lambda f: (f.norm_squared() / 2 - y @ f(X), []), intercept=False),
    "mean matching": single(lambda f: (f.norm_squared() / 2 + cp.mean(f(Z)) + cp.sum(cp.neg(f(X))) / 9, [])),
    "ranking": single(plus(lambda f: cp.pos(1 - f(X[BETTER]) + f(X[WORSE])))),
    "overlapping points": single(plus(lambda f: cp.hstack([cp.abs(f(X[:24]) - t[:24]), cp.pos(f(X[12:]) - t[12:])]))),
    "sparse points": single(plus(lambda f: cp.pos(1 - cp.multiply(y, f(sp.csr_array(X)))))),
    "penalised intercept": single(lambda f: ((f.norm_squared() + f.intercept**2) / 2 + cp.sum(hinge(f)), [])),
    "margin variance": single(lambda f: (f.norm_squared() + cp.var(cp.multiply(y, f(X))) + cp.sum(hinge(f)), [])),
    "manifold": single(lambda f: (f.norm_squared() + cp.quad_form(f(X), LAPLACIAN) / 9 + cp.sum(hinge(f)), [])),
    "bounded intercept": constrained(lambda f: [f.intercept >= 0.7]),
    "fixed intercept": constrained(lambda f: [f.intercept == -1]),
    "fair": constrained(lambda f: [cp.abs(X[:, 0] @ f(X)) <= 0.5]),
    "monotone": constrained(lambda f: [cp.diff(f(Z)) >= 0]),
    "pinned from both sides": constrained(lambda f: [f(Z[:3]) >= t[:3], f(Z[:3]) <= t[:3], cp.abs(f(Z[5:6])) <= 0]),
    "cumulative": constrained(lambda f: [cp.cumsum(f(Z)) >= 0.5]),
    "loose bounds": constrained(lambda f: [f(Z) <= np.r_[-1, 1e9, np.full(8, np.inf)], cp.min(f(Z)) >= -1.1]),
    "loss budget": constrained(lambda f: [cp.sum(hinge(f)[y > 0]) <= 1]),
    "ordinal": ordinal,
    "privileged": privileged,
    "crammer-singer": lambda F: multiclass(F, joint=True),
    "weston-watkins": lambda F: multiclass(F, joint=False, intercept=True),
    "quantiles": quantiles,
    "several kernels": several_kernels,
    "free trend": lambda F: trend(F, lambda slope: 0),
    "lasso trend": lambda F: trend(F, lambda slope: 3 * cp.norm1(slope)),
    "ridge trend": lambda F: trend(F, lambda slope: cp.quad_form(slope, np.diag([1.0, 0, 3]))),
    "least squares": least_squares,
    "one at a time": one_at_a_time,
}
CONIC = {
    "logistic": single(plus(lambda f: cp.logistic(-cp.multiply(y, f(X))))),
    "exponential": single(plus(lambda f: cp.exp(-cp.multiply(y, f(X))))),
    "norm ball": single(lambda f: (cp.sum(hinge(f)), [f.norm_squared() <= 9])),
    "slack norm ball": single(lambda f: (cp.sum(hinge(f)), [f.norm() <= 50]), sq.Linear()),
    "norm ball on repeats": single(
        lambda f: (cp.sum(cp.pos(1 - cp.multiply(np.r_[y, -y[:5]], f(np.r_[X, X[:5]])))), [f.norm_squared() <= 25000])
    ),
    "plain norms": single(lambda f: (f.norm() + 3 * cp.norm(t - f(X)), [])),
    "power": single(plus(lambda f: cp.power(hinge(f), 1.5))),
    "distance-weighted": lambda F: distance_weighted(F(RBF)),
    "explicit cone": constrained(lambda f: [cp.SOC(cp.Constant(0.5), f(Z))]),
    "semidefinite": semidefinite,
}


def distance_weighted(f):
    xi = cp.Variable(N, nonneg=True)
    return cp.sum(cp.inv_pos(cp.multiply(y, f(X)) + xi)) + 9 * cp.sum(xi), [f.norm_squared() <= 1]
