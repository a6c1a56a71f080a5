"""Each formulation's primal, written from the textbook in cvxpy with no help from svmqp."""

import cvxpy as cp
import judge
import numpy as np


def solve_primal(problem, Z, constraints=lambda f, scale: []):
    """The optimal value and f on the rows of Z. `constraints` gets f there as a numerator and a scale."""
    n, given = problem.X.shape[0], problem.parameters
    K = judge.kernel_matrix(problem.kernel, np.vstack([problem.X, Z])).astype(float)
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-14 * values[-1]
    phi = vectors[:, kept] * np.sqrt(values[kept])
    weights = np.ones(n) if problem.weights is None else problem.weights
    w, xi, rho = cp.Variable(phi.shape[1]), cp.Variable(n), cp.Variable()
    f = phi @ w + (cp.Variable(name="b") if given.get("intercept", True) else 0)
    y, C, share, scale = problem.y, given.get("C"), given.get("nu", 0) * weights.sum(), 1.0
    match problem.name:
        case "hard_margin":
            loss, rules = cp.sum(xi), [cp.multiply(y, f[:n])[weights > 0] >= 1]
        case "c_svc":
            loss = C * weights @ (cp.square(xi) if given.get("loss") == "squared_hinge" else xi)
            rules = [cp.multiply(y, f[:n]) >= 1 - xi]
        case "nu_svc":
            loss, rules, scale = weights @ xi - share * rho, [cp.multiply(y, f[:n]) >= rho - xi], rho
        case "epsilon_svr":
            loss, rules = C * weights @ xi, [cp.abs(y - f[:n]) <= given["epsilon"] + xi]
        case "quantile_svr":
            tau = given["quantile"]
            loss, rules = C * weights @ xi, [tau * (y - f[:n]) <= xi, (1 - tau) * (f[:n] - y) <= xi]
        case "nu_svr":
            loss, rules = C * (weights @ xi + share * rho), [cp.abs(y - f[:n]) <= rho + xi]
        case "one_class":
            f = phi @ w - rho
            loss, rules = weights @ xi - share * rho, [f[:n] >= -xi]
        case "svdd":  # half of R² + C Σ(distance² − R²)₊, with rho = (R² − ‖w‖²) / 2
            f = phi @ w + rho - K.diagonal() / 2
            loss, rules = rho + C * weights @ xi, [f[:n] >= -xi]
    extra = constraints(f[n:], scale)
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [*rules, xi >= 0, *extra])
    primal.solve(cp.SCS, eps=1e-11)
    assert primal.status == cp.OPTIMAL
    return primal.value, (f[n:] / scale).value
