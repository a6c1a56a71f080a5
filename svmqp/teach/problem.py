"""The first half of a derivation: the data, the primal, and the way from there to the dual."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..compute.points import in_layout
from ..gram import Gram
from ..kernels import (
    RBF,
    ChiSquared,
    Intersection,
    Kernel,
    Laplacian,
    Linear,
    Polynomial,
    Product,
    Scaled,
    Sigmoid,
    Sum,
    Tanimoto,
)
from ..problem.formulation import Formulation
from ..support.checks import as_matrix
from .document import Block, Formulas, Heading, Math, Matrix, Text, columns, programme, prose, say, show, when
from .notation import coordinate, subscript, superscript
from .numerals import SHOWN, Numerals, decimal, summed
from .source import Naming
from .subjects import has_features
from .symbols import is_squared, symbols_of, with_bounds_on_f

LISTED = 12
"""The rows of a table that are written out."""

_COLUMNS = 4  # of X that are written out
_LETTERS = {"C": "C", "nu": "ν", "epsilon": "ε", "quantile": "τ"}


def numbers(values: Iterable[float], write: Callable[[float], str] = decimal) -> list[Text]:
    """A table's column of numbers."""
    return [[Math(write(value))] for value in values]


def variable_name(form: Formulation, variable: int, naming: Naming) -> str:
    """α or α*, with the reader's number of its row as the index."""
    twin, point = divmod(variable, form.training.n)
    return f"α{subscript(naming.rows(form.training.rows)[point])}{when(twin, '*')}"


def feature_heading(column: int, naming: Naming) -> Text:
    """A feature's symbol, and its name if it has one."""
    name = naming.feature(column)
    return prose(f"${coordinate(column)}$" + when(name is not None, " @"), name)


def data_steps(form: Formulation, naming: Naming) -> Iterator[Block]:
    data, X, weighted = form.training, form.training.gram.X, (form.training.weights != 1).any()
    width = X.shape[1] if has_features(data.gram) else 0
    rows, shown = data.rows[:LISTED], min(width, _COLUMNS)
    size = f"with {width:,} feature{when(width > 1, 's')}" if shown else "known by their kernel values"
    index = "its row $i$, counted from 0" if naming.source.lines is None else "its line $i$ in the file"
    labels = [] if data.classes is None else [naming.label(label) for label in data.classes.tolist()]
    yield Heading("The data")
    yield say(
        f"There are {data.n:,} points {size}. Each is known by {index}."
        + when(labels, " The label “@” is $y = −1$, and “@” is $y = +1$.")
        + when(naming.is_scaled, " The features were scaled for training, and $x$ below means the scaled values.")
        + when(data.n > LISTED or 0 < shown < width, " The table shows how they begin."),
        *labels,
    )
    table = [(prose("$i$"), numbers(naming.rows(rows), str))]
    corner = in_layout(as_matrix(X[rows])[:, :shown], sparse=False) if shown else np.zeros((0, 0))
    for column, values in enumerate(corner.T):
        scaled = when(naming.scaling(column) != (0, 1), ", scaled")
        table.append(([*feature_heading(column, naming), *prose(scaled)], numbers(values)))
    if data.y is not None:
        table.append((prose("$yᵢ$"), numbers(data.y[:LISTED])))
    if weighted:
        table.append((prose("$sᵢ$"), numbers(data.weights[:LISTED])))
    yield columns(table)
    if weighted:
        yield say("Point $i$ has the weight $sᵢ$. A point of weight 0 is left out of every sum and constraint.")
    yield from centring_steps(data.gram)


def centring_steps(gram: Gram) -> Iterator[Block]:
    if gram.origin is not None:
        yield say(
            "The features lie far from zero, which would cost $x·z$ its digits. This SVM is the same wherever the "
            f"origin is, so the points are centred: $x$ stands for $x − {Numerals().vector(gram.origin)}$."
        )


def primal_steps(form: Formulation) -> Iterator[Block]:
    """The primal, its Lagrangian, and what stationarity makes of each primal variable."""
    symbols, bounded = symbols_of(form), form.bounds_on_f is not None
    sides, squared, cost = symbols.sides, is_squared(form), f"½‖w‖²{symbols.cost}"
    constraints = [side.constraint + when(side.cap, f",  ξᵢ{side.star} ≥ 0") for side in sides]
    lagrangian, multipliers, w = [f"L = {cost}"], [], f"w = Σᵢ {symbols.coefficient}φ(xᵢ)"
    for side in sides:
        alpha, xi, eta = f"αᵢ{side.star}", f"ξᵢ{side.star}", f"ηᵢ{side.star}"
        slack = when(side.cap or squared, f" + {xi}")
        lagrangian.append(f"  − Σᵢ {alpha}({side.excess}{slack})" + when(side.cap, f" − Σᵢ {eta}{xi}"))
        multipliers += [alpha, eta] if side.cap else [alpha]
    if bounded:
        symbols, low, value, high = with_bounds_on_f(form, symbols)
        constraints.append(f"{low} ≤ {value} ≤ {high}")
        lagrangian += [f"  − Σᵣ μᵣ⁻({value} − {low})", f"  + Σᵣ μᵣ⁺({value} − {high})"]
        multipliers, w = [*multipliers, "μᵣ⁻", "μᵣ⁺"], f"{w} + Σᵣ pᵣψᵣ,  pᵣ = μᵣ⁻ − μᵣ⁺"
    yield Heading("The primal")
    yield say(symbols.aim + when(not form.equalities, " There is no intercept."))
    yield programme([cost], constraints)
    yield say(_parameters(form) + "The map $φ$ takes a point to feature space.")
    if bounded:
        yield say(
            "The last line holds the constraints on $f$, each of the form $lᵣ ≤ Σₖ aᵣₖf(zₖ) ≤ uᵣ$. It uses "
            + when(form.self_weight, "$hᵣ = Σₖ aᵣₖk(zₖ, zₖ)$, ")
            + "$ψᵣ = Σₖ aᵣₖφ(zₖ)$ and $tᵣ = Σₖ aᵣₖ$. A bound that is absent has no multiplier."
            + when("nu" in form.parameters, " These constraints can override the shares that $ν$ promises.")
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
    """k(x, z) with its numbers, or None if it has no short formula."""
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
        case Tanimoto():
            return "x·z / (‖x‖² + ‖z‖² − x·z)"
        case ChiSquared():
            return f"exp({summed(Numerals().terms([(-kernel.gamma, 'Σₖ (xₖ − zₖ)² / (xₖ + zₖ)')]))[0]})"
        case Intersection():
            return "Σₖ min(xₖ, zₖ)"
        case Scaled() if scaled := kernel_formula(kernel.kernel):
            return f"{Numerals().factor(kernel.scale)} ({scaled})"
        case Sum() | Product() if (left := kernel_formula(kernel.left)) and (right := kernel_formula(kernel.right)):
            return f"{left} + {right}" if isinstance(kernel, Sum) else f"({left})({right})"
    return None


def kernel_steps(form: Formulation, write: Numerals) -> Iterator[Block]:
    c = symbols_of(form).coefficient
    yield Heading("The kernel trick")
    yield say(
        "Put $w$ back into $L$, and $φ$ is left only in inner products. A kernel gives those directly, as "
        "$k(x, z) = φ(x)·φ(z)$, so $φ$ is never needed. The Gram matrix holds them all: $Kᵢⱼ = k(xᵢ, xⱼ)$."
    )
    yield show(f"‖Σᵢ {c}φ(xᵢ)‖² = Σᵢ Σⱼ {c}{c.replace('ᵢ', 'ⱼ')}Kᵢⱼ")
    yield from gram_steps(form.training.gram, form.training.rows, write)


def gram_steps(gram: Gram, points: np.ndarray, write: Numerals) -> Iterator[Block]:
    """The kernel's formula, a corner of its matrix on the given points, and whether that had to be projected."""
    formula, rows = kernel_formula(gram.kernel), points[:SHOWN]
    yield show(f"k(x, z) = {formula}") if formula else say("The kernel is @.", gram.kernel)
    projection, used = gram.projection, write.matrix(gram.block(rows, rows), len(points))
    if projection is None or projection.basis is None:
        yield Matrix("K", used)
        reason = "on these points, as a check showed"
        if projection is None:
            reason = "by your word, which is taken on trust" if gram.psd_on_trust else "by construction"
        elif projection.conditional:
            reason = "once it is shifted as shown, which changes nothing for coefficients that sum to zero"
        yield say(f"$K$ is positive semidefinite {reason}, so the dual is convex and no projection is needed.")
        return
    yield Matrix("K", write.matrix(gram.raw[np.ix_(rows, rows)], len(points)))  # type: ignore[attr-defined]
    yield say(
        "$K = VΛVᵀ$ is not positive semidefinite, so no $φ$ has these inner products and the dual would not be "
        "convex. @ The result, $K₊ = V max(Λ, 0) Vᵀ$, is the nearest PSD matrix, at a Frobenius distance of "
        f"${decimal(projection.distance, 4)}$. From here on $K$ means $K₊$.",
        projection,
    )
    yield Matrix("K₊", used)


def dual_programme(form: Formulation) -> Formulas:
    """The dual in symbols."""
    symbols = symbols_of(form)
    box = [f"0 ≤ αᵢ{side.star} ≤ {side.cap}" if side.cap else "αᵢ ≥ 0" for side in symbols.sides]
    if form.bounds_on_f is not None:
        symbols, box = with_bounds_on_f(form, symbols)[0], [*box, "μᵣ⁻ ≥ 0,  μᵣ⁺ ≥ 0"]
    return programme(summed(symbols.dual), [*map(" = ".join, symbols.conditions.values()), *box])


def dual_steps(form: Formulation, write: Numerals, naming: Naming) -> Iterator[Block]:
    yield Heading("The dual")
    yield say(
        "What remains of $L$ is to be maximised over the multipliers, so svmqp minimises its negative."
        + when(symbols_of(form).sides[0].cap, " Since $ηᵢ ≥ 0$, all that is left of $ηᵢ$ is a cap on $αᵢ$.")
    )
    yield dual_programme(form)
    if form.bounds_on_f is not None:
        yield say("Expanding the norm leaves only kernel values, among the points $xᵢ$ and $zₖ$.")
        return
    first_few, qp = np.arange(min(form.n_alpha, SHOWN)), form.plain.stated
    signs = form.plain.signs[first_few]
    Q, q = qp.subset(first_few).hessian() * np.outer(signs, signs), form.plain.signs * qp.linear
    if form.n_alpha > 4:
        yield say(f"With this problem's numbers the objective is $½ αᵀQα + qᵀα$, in {form.n_alpha:,} variables.")
        yield Matrix("Q", write.matrix(Q, form.n_alpha))
        yield show(f"q = {write.vector(q)}")
        return
    names = [variable_name(form, variable, naming) for variable in range(form.n_alpha)]
    squares = [(Q[i, i] / 2, f"{name}²") for i, name in enumerate(names)]
    products = [(Q[i, j], names[i] + names[j]) for i, j in zip(*np.triu_indices(len(names), 1))]
    equalities = [
        f"{' '.join(summed(write.terms(zip(signs * row, names))))} = {write(total)}"
        for row, total in zip(qp.A, qp.totals)
    ]
    caps = np.maximum(qp.upper, -qp.lower)
    box = [f"0 ≤ {name} ≤ {write(cap)}" if cap < np.inf else f"{name} ≥ 0" for name, cap in zip(names, caps)]
    yield say("With this problem's numbers:")
    yield programme(summed(write.terms([*squares, *products, *zip(q, names)])), [*equalities, ",  ".join(box)])
