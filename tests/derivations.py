"""A problem of each formulation, and a reader that evaluates printed formulas at its solution."""

import re

import numpy as np

import svmqp as sq

random = np.random.default_rng(0)
X = random.normal(size=(14, 2)) + 1
LABELS, TARGETS = np.sign(X[:, 0] - 1 + 0.7 * random.normal(size=14)), X[:, 0] + 0.5 * random.normal(size=14)
WEIGHTS, Z = random.uniform(0.5, 2, 14), random.normal(size=(3, 2)) + 1
POLY = sq.Polynomial(2, gamma=0.5, coef0=1)
BUILD = {
    "c_svc": lambda k=POLY, **w: sq.c_svc(X, LABELS, k, 0.7, **w),
    "hard": lambda k=POLY, **w: sq.hard_margin(X, X[:, 0] > 1, k, **w),
    "squared": lambda k=POLY, **w: sq.c_svc(X, LABELS, k, 0.7, loss="squared_hinge", **w),
    "no intercept": lambda k=POLY, **w: sq.c_svc(X, LABELS, k, 0.7, intercept=False, **w),
    "nu_svc": lambda k=POLY, **w: sq.nu_svc(X, LABELS, k, 0.6, **w),
    "svr": lambda k=POLY, **w: sq.epsilon_svr(X, TARGETS, k, 0.7, 0.2, **w),
    "svr, no intercept": lambda k=POLY, **w: sq.epsilon_svr(X, TARGETS, k, 0.7, 0.2, intercept=False, **w),
    "nu_svr": lambda k=POLY, **w: sq.nu_svr(X, TARGETS, k, 0.7, 0.4, **w),
    "quantile": lambda k=POLY, **w: sq.quantile_svr(X, TARGETS, k, 0.7, 0.8, 0.1, **w),
    "one_class": lambda k=POLY, **w: sq.one_class(X, k, 0.3, **w),
    "svdd": lambda k=POLY, **w: sq.svdd(X, k, 0.22, **w),
    "hard svdd": lambda k=POLY, **w: sq.svdd(X, k, np.inf, **w),
}


class Reader:
    """Evaluates a printed formula. A value's axes are the indices i, j and r, then feature space."""

    def __init__(self, values):
        self.values = values
        names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        self.token = re.compile(rf"{names}|Σ[ᵢⱼᵣ]|‖²|[0-9.]+(?:e−?[0-9]+)?|\S")

    def __call__(self, formula):
        self.left = self.token.findall(formula)
        value = self.sum()
        assert not self.left, f"unread in {formula}"
        return value

    def take(self, *wanted):
        return self.left.pop(0) if self.left and self.left[0] in wanted else None

    def sum(self):
        value = 0.0 if self.left[0] in "+−" else self.product()
        while sign := self.take("+", "−"):
            value = value + (1 if sign == "+" else -1) * self.product()
        return value

    def product(self):
        value = self.power()
        while self.left and self.left[0] not in ("+", "−", ")", "‖²"):
            operator, other = self.take("/", "·", "×"), self.power()
            value = value / other if operator == "/" else value * other
            value = value.sum(axis=3, keepdims=True) if operator == "·" else value
        return value

    def power(self):
        token = self.left.pop(0)
        if token[0] == "Σ":
            return self.product().sum(axis="ᵢⱼᵣ".index(token[1]), keepdims=True)
        if token in "(‖":
            value = self.sum()
            value = value if self.take(")", "‖²") == ")" else (value**2).sum(axis=3, keepdims=True)
        elif token[0].isdigit():
            value = float(token.replace("−", "-"))
        else:
            value = self.values[token]
        return value**2 if self.take("²") else value

    def holds(self, relations, where=True):
        """Whether each of a line's comma-separated chains of =, ≤ and ≥ holds, to the printed digits."""
        for chain in relations.split(",  "):
            parts = re.split(" ([=≤≥]) ", chain)
            for left, relation, right in zip(parts[::2], parts[1::2], parts[2::2]):
                excess = self(left) - self(right)
                miss = {"=": np.abs(excess), "≤": excess, "≥": -excess}[relation]
                if not np.all((miss <= 1e-4 * np.maximum(np.abs(self(left)), 1)) | ~np.asarray(where)):
                    return False
        return True


def along(axis, values):
    """Numbers, or vectors of feature space, laid along one index."""
    values = np.asarray(values, dtype=float)
    return values.reshape([len(values) if at == axis else 1 for at in range(3)] + [-1])


def symbols(solution, weights):
    """Every symbol's value. All but the solution's α, offsets and prices are worked out here from the data."""
    form, parameters = solution.formulation, solution.formulation.parameters
    phi, K, scalars = POLY.features(X), POLY(X), solution.offsets
    y = np.ones(14) if form.task == "novelty" else form.training.y
    alpha, twin = np.resize(solution.alpha, (2, 14))
    w = (alpha - twin if form.task == "regression" else alpha * y) @ phi
    C, tau, rho = parameters.get("C", 1.0), parameters.get("quantile"), scalars.get("rho", 1.0)
    epsilon, f = scalars.get("epsilon", parameters.get("epsilon")), solution.model.decision_function(X)
    values = {"½": 0.5, "C": C, "τ": tau, "ρ": rho, "ε": epsilon, "ν": parameters.get("nu"), "n": weights.sum()}
    values |= {"b": scalars.get("b"), "b*": scalars.get("b"), "Kᵢⱼ": K[:, :, None, None]}
    if (bounds := form.bounds_on_f) is not None:
        a, p = bounds.weights.toarray(), solution.prices / solution.scale
        each = {"ψᵣ": a @ POLY.features(Z), "tᵣ": a.sum(axis=1), "hᵣ": a @ POLY.diag(Z), "pᵣ": p, "lᵣ": bounds.lower}
        each |= {"uᵣ": bounds.upper, "μᵣ⁻": np.maximum(p, 0), "μᵣ⁺": np.maximum(-p, 0)}
        values |= {name: along(2, value) for name, value in each.items()}
        w = w + p @ each["ψᵣ"]
    short = {"classification": rho * (1 - y * f), "regression": y - f - (epsilon or 0), "novelty": -f}[form.task]
    cap = C * weights
    each = {"αᵢ": alpha, "αᵢ*": twin, "yᵢ": y, "sᵢ": weights, "φ(xᵢ)": phi, "f(xᵢ)": f, "ξᵢ": np.maximum(short, 0)}
    each |= {"ξᵢ*": np.maximum(f - y - (epsilon or 0), 0), "Kᵢᵢ": K.diagonal(), "k(xᵢ, xᵢ)": K.diagonal()}
    each |= {"ηᵢ": cap * (tau or 1) - alpha, "ηᵢ*": cap * (1 - (tau or 0)) - twin}
    each["δᵢ"], each["δᵢ*"] = np.resize(form.plain.signs * solution.reading.pull[: form.n_alpha], (2, 14))
    each["δᵢ"] = each["δᵢ"] / solution.scale
    for name, value in each.items():
        values[name], values[name.replace("ᵢ", "ⱼ")] = along(0, value), along(1, value)
    return values | {"w": w[None, None, None]}
