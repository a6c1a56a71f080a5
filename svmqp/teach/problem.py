"""The first half of a derivation: the data, the primal, and the way from there to the dual."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..compute.points import in_layout
from ..kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Precomputed, Product, Scaled, Sigmoid, Sum
from ..problem.formulation import Formulation
from .document import Block, Formulas, Heading, Math, Matrix, Text, columns, programme, prose, say, show
from .notation import subscript, superscript
from .numerals import SHOWN, Numerals, decimal, summed
from .symbols import is_squared, symbols_of, with_bounds_on_f

LISTED = 12
"""The rows of a table that are written out."""

_LETTERS = {"C": "C", "nu": "ν", "epsilon": "ε", "quantile": "τ"}


def coordinate(feature: int) -> str:
    return "x" + superscript(f"({feature + 1})")


def numbers(values: Any, write: Any = decimal) -> list[Text]:
    """A table's column of numbers."""
    return [[Math(write(value))] for value in values]


def variable_name(form: Formulation, variable: int) -> str:
    """α or α*, with the caller's row as its index."""
    twin, point = divmod(variable, form.training.n)
    return f"α{subscript(form.training.rows[point])}{'*' * twin}"


def data_steps(form: Formulation, feature_names: Sequence[str] | None) -> Iterator[Block]:
    data, X, weighted = form.training, form.training.gram.X, (form.training.weights != 1).any()
    precomputed = isinstance(data.gram.kernel, Precomputed)
    yield Heading("The data")
    size = "given by their kernel values" if precomputed else f"with {X.shape[1]:,} feature{'s' * (X.shape[1] > 1)}"
    words = f"There are {data.n:,} points {size}. Each is known by its row $i$, counted from 0."
    if data.classes is not None:
        words += " The label “@” is $y = −1$, and “@” is $y = +1$."
    rows, shown = data.rows[:LISTED], 0 if precomputed else min(X.shape[1], 4)
    if data.n > LISTED or 0 < shown < X.shape[1]:
        words += " The table shows how they begin."
    yield say(words, *([] if data.classes is None else data.classes))
    table = [(prose("$i$"), numbers(rows, str))]
    for at, values in enumerate(in_layout(X[rows][:, :shown], sparse=False).T if shown else []):
        name = prose(f"${coordinate(at)}$" + " @" * bool(feature_names), feature_names and feature_names[at])
        table.append((name, numbers(values)))
    table += [(prose("$yᵢ$"), numbers(data.y[:LISTED]))] if data.y is not None else []
    yield columns(table + [(prose("$sᵢ$"), numbers(data.weights[:LISTED]))] * int(weighted))
    if weighted:
        yield say("Point $i$ has the weight $sᵢ$. A point of weight 0 is left out of every sum and constraint.")
    if data.gram.origin is not None:
        yield say(
            "The features lie far from zero, which would cost $x·z$ its digits. This SVM is the same wherever the "
            f"origin is, so below the points are centred: $x$ stands for $x − {Numerals().vector(data.gram.origin)}$."
        )


def primal_steps(form: Formulation) -> Iterator[Block]:
    """The primal, its Lagrangian, and what stationarity makes of each primal variable."""
    symbols, bounded = symbols_of(form), form.bounds_on_f is not None
    sides, squared, cost = symbols.sides, is_squared(form), f"½‖w‖²{symbols.cost}"
    constraints = [side.constraint + f",  ξᵢ{side.star} ≥ 0" * bool(side.cap) for side in sides]
    lagrangian, multipliers, w = [f"L = {cost}"], [], f"w = Σᵢ {symbols.coefficient}φ(xᵢ)"
    for side in sides:
        xi, eta = f"ξᵢ{side.star}", f"ηᵢ{side.star}"
        slack = f" + {xi}" * bool(side.cap or squared)
        lagrangian.append(f"  − Σᵢ αᵢ{side.star}({side.excess}{slack})" + f" − Σᵢ {eta}{xi}" * bool(side.cap))
        multipliers += [f"αᵢ{side.star}", *[eta] * bool(side.cap)]
    if bounded:
        symbols, low, value, high = with_bounds_on_f(form, symbols)
        constraints.append(f"{low} ≤ {value} ≤ {high}")
        lagrangian += [f"  − Σᵣ μᵣ⁻({value} − {low})", f"  + Σᵣ μᵣ⁺({value} − {high})"]
        multipliers, w = [*multipliers, "μᵣ⁻", "μᵣ⁺"], f"{w} + Σᵣ pᵣψᵣ,  pᵣ = μᵣ⁻ − μᵣ⁺"
    yield Heading("The primal")
    yield say(symbols.aim + " There is no intercept." * (not form.equalities))
    yield programme([cost], constraints)
    yield say(_parameters(form) + "The map $φ$ takes a point to feature space.")
    if bounded:
        yield say(
            "The last line holds the constraints on $f$, each of the form $lᵣ ≤ Σₖ aᵣₖf(zₖ) ≤ uᵣ$. It uses "
            + "$hᵣ = Σₖ aᵣₖk(zₖ, zₖ)$, " * bool(form.self_weight)
            + "$ψᵣ = Σₖ aᵣₖφ(zₖ)$ and $tᵣ = Σₖ aᵣₖ$. A bound that is absent has no multiplier."
            + " These constraints can override the shares that $ν$ promises." * ("nu" in form.parameters)
        )
    yield Heading("The Lagrangian")
    yield say(f"Each constraint gets a multiplier, ${', '.join(multipliers)} ≥ 0$.")
    yield show(*lagrangian)
    yield Heading("Stationarity")
    yield say("At the optimum, $L$ has no slope in any variable of the primal.")
    results = {"w": w} | {name: " = ".join(both) for name, both in symbols.conditions.items()}
    results |= {f"ξᵢ{side.star}": f"αᵢ{side.star} + ηᵢ{side.star} = {side.cap}" for side in sides if side.cap}
    if squared:
        results["ξᵢ"] = "ξᵢ = " + sides[0].in_f[1].removeprefix("1 − ")
    yield Formulas([(f"∂L/∂{name} = 0", f"⇒  {result}") for name, result in results.items()])


def _parameters(form: Formulation) -> str:
    known = {_LETTERS[name]: value for name, value in form.parameters.items() if name in _LETTERS and value < np.inf}
    if "ν" in known:
        known["n" if (form.training.weights == 1).all() else "n = Σᵢ sᵢ"] = form.training.weights.sum()
    return "Here " + ", ".join(f"${name} = {decimal(value)}$" for name, value in known.items()) + ". " if known else ""


def kernel_formula(kernel: Kernel) -> str | None:
    """k(x, z) with its numbers, or None if it is the user's own."""
    match kernel:
        case Linear():
            return "x·z"
        case Polynomial() | Sigmoid():
            inner = " ".join(summed(Numerals().terms([(kernel.gamma, "x·z"), (kernel.coef0, "")])))
            return f"tanh({inner})" if isinstance(kernel, Sigmoid) else f"({inner}){superscript(kernel.degree)}"
        case RBF():
            return f"exp({summed(Numerals().terms([(-kernel.gamma, '‖x − z‖²')]))[0]})"
        case Laplacian():
            return f"exp(−‖x − z‖{subscript(kernel.norm)} / {decimal(kernel.sigma)})"
        case Scaled() if scaled := kernel_formula(kernel.kernel):
            return f"{Numerals().factor(kernel.scale)} ({scaled})"
        case Sum() | Product() if (left := kernel_formula(kernel.left)) and (right := kernel_formula(kernel.right)):
            return f"{left} + {right}" if isinstance(kernel, Sum) else f"({left})({right})"
    return None


def kernel_steps(form: Formulation, write: Numerals) -> Iterator[Block]:
    data, gram, c = form.training, form.training.gram, symbols_of(form).coefficient
    formula, rows = kernel_formula(gram.kernel), data.rows[:SHOWN]
    yield Heading("The kernel trick")
    yield say(
        "Put $w$ back into $L$, and $φ$ is left only in inner products. A kernel gives those directly, as "
        "$k(x, z) = φ(x)·φ(z)$, so $φ$ is never needed. The Gram matrix holds them all: $Kᵢⱼ = k(xᵢ, xⱼ)$."
    )
    own = [f"k(x, z) = {formula}"] if formula else []
    yield show(f"‖Σᵢ {c}φ(xᵢ)‖² = Σᵢ Σⱼ {c}{c.replace('ᵢ', 'ⱼ')}Kᵢⱼ", *own)
    if not formula:
        yield say("The kernel is @.", gram.kernel)
    projection, used = gram.projection, write.matrix(gram.block(rows, rows), data.n)
    if projection is None or projection.basis is None:
        yield Matrix("K", used)
        reason = "by construction" if projection is None else "on these points, as a check showed"
        yield say(f"$K$ is positive semidefinite {reason}, so the dual is convex and no projection is needed.")
        return
    yield Matrix("K", write.matrix(gram.raw[np.ix_(rows, rows)], data.n))  # type: ignore[attr-defined]
    yield say(
        "$K = VΛVᵀ$ is not positive semidefinite, so no $φ$ has these inner products and the dual would not be "
        "convex. @ The result, $K₊ = V max(Λ, 0) Vᵀ$, is the nearest PSD matrix, at a Frobenius distance of "
        f"${decimal(projection.distance, 4)}$. From here on $K$ means $K₊$.",
        projection,
    )
    yield Matrix("K₊", used)


def dual_steps(form: Formulation, write: Numerals) -> Iterator[Block]:
    symbols = symbols_of(form)
    box = [f"0 ≤ αᵢ{side.star} ≤ {side.cap}" if side.cap else "αᵢ ≥ 0" for side in symbols.sides]
    if form.bounds_on_f is not None:
        symbols, box = with_bounds_on_f(form, symbols)[0], [*box, "μᵣ⁻ ≥ 0,  μᵣ⁺ ≥ 0"]
    yield Heading("The dual")
    yield say(
        "What remains of $L$ is to be maximised over the multipliers, so svmqp minimises its negative."
        + " Since $ηᵢ ≥ 0$, all that is left of $ηᵢ$ is a cap on $αᵢ$." * bool(symbols.sides[0].cap)
    )
    yield programme(summed(symbols.dual), [*map(" = ".join, symbols.conditions.values()), *box])
    if form.bounds_on_f is not None:
        yield say("Expanding the norm leaves only kernel values, among the points $xᵢ$ and $zₖ$.")
        return
    first_few = np.arange(min(form.n_alpha, SHOWN))
    signs = form.signs[first_few]
    Q, q = form.qp.subset(first_few).hessian() * np.outer(signs, signs), form.signs * form.qp.linear
    if form.n_alpha > 4:
        yield say(f"With this problem's numbers the objective is $½ αᵀQα + qᵀα$, in {form.n_alpha:,} variables.")
        yield Matrix("Q", write.matrix(Q, form.n_alpha))
        yield show(f"q = {write.vector(q)}")
        return
    names = [variable_name(form, variable) for variable in range(form.n_alpha)]
    squares = [(Q[i, i] / 2, f"{name}²") for i, name in enumerate(names)]
    products = [(Q[i, j], names[i] + names[j]) for i, j in zip(*np.triu_indices(len(names), 1))]
    equalities = [
        f"{' '.join(summed(write.terms(zip(signs * row, names))))} = {write(total)}"
        for row, total in zip(form.qp.A, form.qp.totals)
    ]
    caps = np.maximum(form.qp.upper, -form.qp.lower)
    box = [f"0 ≤ {name} ≤ {write(cap)}" if cap < np.inf else f"{name} ≥ 0" for name, cap in zip(names, caps)]
    yield say("With this problem's numbers:")
    yield programme(summed(write.terms([*squares, *products, *zip(q, names)])), [*equalities, ",  ".join(box)])
