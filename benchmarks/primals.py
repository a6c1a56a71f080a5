"""Times derived and edited duals against the built-in C-SVC, and derived ones against cvxpy on explicit features.

    python benchmarks/primals.py                  # 20,000 points at tol = 1e-3, derivation included
    python benchmarks/primals.py --edits          # a few constraints and a diagonal penalty
    python benchmarks/primals.py --explicit       # 2,000 points; cvxpy is stopped once it is 100 times slower
    python benchmarks/primals.py --ranking FILE   # NDCG@10 on an .npz of X, y and query, such as MQ2008

Each case runs in a process of its own, after a warm-up, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import os
import resource
import time

import cvxpy as cp
import numpy as np
from sklearn.metrics import ndcg_score

import svmqp as sq

KERNEL = sq.RBF(0.5)


class Task:
    """A noisy smooth score of four features, with labels, grades and ranked pairs made from it."""

    def __init__(self, n):
        rng = np.random.default_rng(0)
        self.n, self.X = n, rng.normal(size=(n, 4))
        self.t = np.sin(2 * self.X[:, 0]) + self.X[:, 1] * self.X[:, 2] + 0.3 * rng.normal(size=n)
        self.y, self.rank = np.where(self.t > 0, 1.0, -1.0), self.t.argsort().argsort() / n
        pairs = rng.integers(n, size=(3 * n, 2))
        self.worse, self.better = np.take_along_axis(pairs, self.t[pairs].argsort(axis=1), axis=1).T


def of_loss(loss, C, intercept=True):
    def primal(F, d):
        f = F(KERNEL, intercept)
        return f.norm_squared() / 2 + C * cp.sum(loss(f(d.X), d)), []

    return primal


def slacks(F, d):
    f, xi = F(KERNEL), cp.Variable(d.n, nonneg=True)
    return f.norm_squared() / 2 + 5 * cp.sum(xi), [cp.multiply(d.y, f(d.X)) + xi >= 1]


def nu_loss(values, d):
    rho = cp.Variable()
    return cp.pos(rho - cp.multiply(d.y, values)) - 0.4 * rho


def universum(F, d):
    f, between = F(KERNEL), (d.X[::4] + d.X[1::4]) / 2
    losses = 5 * cp.sum(cp.pos(1 - cp.multiply(d.y, f(d.X)))) + cp.sum(cp.pos(cp.abs(f(between)) - 0.2))
    return f.norm_squared() / 2 + losses, []


def ordinal(F, d):
    f, cuts, grade = F(KERNEL, False), cp.Variable(4), (5 * d.rank).astype(int)
    values, has_floor, has_ceiling = f(d.X), grade > 0, grade < 4
    gaps = cp.hstack([values[has_floor] - cuts[grade[has_floor] - 1], cuts[grade[has_ceiling]] - values[has_ceiling]])
    return f.norm_squared() / 2 + 2 * cp.sum(cp.pos(1 - gaps)), [cuts[:-1] <= cuts[1:]]


def privileged(F, d):
    f, g = F(KERNEL), F(sq.RBF(1.0))
    slack = g(np.column_stack([d.t, d.X[:, 0]]))
    cost = (f.norm_squared() + 0.1 * g.norm_squared()) / 2 + 5 * cp.sum(slack)
    return cost, [cp.multiply(d.y, f(d.X)) + slack >= 1, slack >= 0]


def crammer_singer(F, d):
    fs, truth = [F(KERNEL, False) for _ in range(4)], np.eye(4)[(4 * d.rank).astype(int)].T
    scores = cp.vstack([f(d.X) for f in fs])
    losses = cp.max(scores + 1 - truth, axis=0) - cp.sum(cp.multiply(truth, scores), axis=0)
    return sum(f.norm_squared() for f in fs) / 2 + 2 * cp.sum(losses), []


def non_crossing(F, d):
    fs = {tau: F(KERNEL) for tau in (0.3, 0.5, 0.7)}
    low, middle, high = curves = [f(d.X) for f in fs.values()]
    losses = [cp.sum(cp.maximum(tau * (d.t - v), (1 - tau) * (v - d.t))) for tau, v in zip(fs, curves)]
    return sum(f.norm_squared() for f in fs.values()) / 2 + 2 * sum(losses), [low <= middle, middle <= high]


PRIMALS = {
    "hinge": of_loss(lambda v, d: cp.pos(1 - cp.multiply(d.y, v)), 5),
    "slacks": slacks,
    "tube": of_loss(lambda v, d: cp.pos(cp.abs(d.t - v) - 0.1), 2),
    "nu": of_loss(nu_loss, 1),
    "pinball": of_loss(lambda v, d: cp.maximum(1 - cp.multiply(d.y, v), 0.3 * (cp.multiply(d.y, v) - 1)), 5),
    "least squares": of_loss(lambda v, d: cp.square(d.y - v), 2),
    "Huber hinge": of_loss(lambda v, d: cp.huber(cp.pos(1 - cp.multiply(d.y, v)), 0.5), 3),
    "universum": universum,
    "ranking": of_loss(lambda v, d: cp.pos(1 - v[d.better] + v[d.worse]), 1, intercept=False),
    "ordinal": ordinal,
    "semiparametric": of_loss(lambda v, d: cp.abs(d.t + 3 * d.X[:, 3] - v - d.X @ cp.Variable(4)), 2),
    "SVM+": privileged,
    "Crammer-Singer": crammer_singer,
    "non-crossing": non_crossing,
}
BUILT_IN = {
    "hinge": lambda d: sq.c_svc(d.X, d.y, KERNEL, 5),
    "slacks": lambda d: sq.c_svc(d.X, d.y, KERNEL, 5),
    "tube": lambda d: sq.epsilon_svr(d.X, d.t, KERNEL, 2, 0.1),
    "nu": lambda d: sq.nu_svc(d.X, d.y, KERNEL, 0.4),
}


def edited(d):
    dual = BUILT_IN["hinge"](d)
    alpha, n = dual.alpha, d.n
    budgets = [cp.sum(alpha[: n // 4]) <= n / 8, (d.X[:, 0] > 0) @ alpha <= n / 4, d.X[:, 1] @ alpha == 0]
    return dual.subject_to(budgets).penalized(0.05 * cp.sum_squares(alpha))


class OnFeatures:
    """A function written out on a square root of its Gram matrix, which is made once all its points are known."""

    def __init__(self, kernel, intercept=True):
        self.kernel, self.b, self.calls, self.norm = kernel, cp.Variable() if intercept else 0, [], cp.Variable()

    def __call__(self, X):
        self.calls.append((X, cp.Variable(len(X))))
        return self.calls[-1][1] + self.b

    def norm_squared(self):
        return cp.square(self.norm)

    def cost_and_link(self, objective):
        eigenvalues, vectors = np.linalg.eigh(self.kernel(np.vstack([X for X, _ in self.calls])))
        kept = eigenvalues > 1e-13 * eigenvalues[-1]
        w = cp.Variable(kept.sum())
        link = cp.hstack([values for _, values in self.calls]) == vectors[:, kept] * eigenvalues[kept] ** 0.5 @ w
        return objective.tree_copy({id(self.norm): cp.norm(w)}), link


def solve_explicitly(name, d):
    functions = []
    objective, constraints = PRIMALS[name](lambda *given: functions.append(OnFeatures(*given)) or functions[-1], d)
    for f in functions:
        objective, link = f.cost_and_link(objective)
        constraints.append(link)
    cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL", canon_backend="SCIPY")


ROUTES = {
    "derived": lambda name, d, tol: sq.Primal(*PRIMALS[name](sq.Function, d)).solve(tol=tol),
    "built-in": lambda name, d, tol: BUILT_IN[name](d).solve(tol=tol),
    "edited": lambda name, d, tol: edited(d).solve(tol=tol),
    "explicit": lambda name, d, tol: solve_explicitly(name, d),
}


def _measure(route, name, n, tol, pipe):
    task = Task(n)
    if route != "explicit":  # so that the machine code is loaded
        ROUTES[route](name, task, tol)
    pipe.send("ready")
    began = time.perf_counter()
    ROUTES[route](name, task, tol)
    pipe.send((time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3))


def measure(route, name, n, tol, limit=None):
    """Seconds and peak megabytes, or None if the limit came first."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_measure, args=(route, name, n, tol, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit) else None
    finally:
        process.kill()
        process.join()


def ranking_quality(X, grade, query, C=0.01):
    """Mean NDCG@10 of a linear RankSVM and of random scores, by five folds of queries that have a relevant row."""
    queries, scores = np.unique(query), np.zeros(len(X))
    for fold in range(5):
        held = np.isin(query, queries[fold::5])
        better, worse = np.nonzero((query[:, None] == query) & (grade[:, None] > grade) & ~held)
        f = sq.Function(sq.Linear(), intercept=False)
        values = f(X)
        primal = sq.Primal(f.norm_squared() / 2 + C * cp.sum(cp.pos(1 - values[better] + values[worse])))
        scores[held] = primal.solve(tol=1e-3).model.decision_function(X[held])
    judged = [query == each for each in queries if grade[query == each].any()]
    return [np.mean([ndcg_score([2.0 ** grade[q] - 1], [s[q]], k=10) for q in judged]) for s in (scores, 0 * scores)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(PRIMALS))
    parser.add_argument("--points", type=int)
    parser.add_argument("--edits", action="store_true")
    parser.add_argument("--explicit", action="store_true")
    parser.add_argument("--ranking")
    args = parser.parse_args()
    os.environ["SVMQP_COMPILE"] = "always"  # read by each case's process
    if args.ranking:
        data = np.load(args.ranking)
        print("NDCG@10 {:.3f}; in random order {:.3f}".format(*ranking_quality(data["X"], data["y"], data["query"])))
    elif args.edits:
        for n in [args.points] if args.points else [5000, 20_000]:
            for tol in 1e-3, 1e-8:
                plain, changed = (measure(route, "hinge", n, tol)[0] for route in ("built-in", "edited"))
                print(f"{n:,} points, tol {tol:g}: {changed:.3f} s, {changed / plain:.1f} × the unedited {plain:.3f} s")
    elif args.explicit:
        for name in args.cases:
            seconds, _ = measure("derived", name, args.points or 2000, 1e-3)
            peer = measure("explicit", name, args.points or 2000, None, 100 * seconds)
            print(f"{name:15}{seconds:7.3f} s, {'over 100' if peer is None else round(peer[0] / seconds)} × faster")
    else:
        n = args.points or 20_000
        c_svc, _ = measure("built-in", "hinge", n, 1e-3)
        for name in args.cases:
            seconds, megabytes = measure("derived", name, n, 1e-3)
            own = f"; built in {measure('built-in', name, n, 1e-3)[0]:.2f} s" if name in BUILT_IN else ""
            print(f"{name:15}{seconds:7.2f} s{seconds / c_svc:6.1f} × the C-SVC{megabytes:6.0f} MB{own}", flush=True)


if __name__ == "__main__":
    main()
