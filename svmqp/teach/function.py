"""The decision function of a derivation: as a kernel sum and, if the kernel's map is short, as a polynomial."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, groupby

import numpy as np
import scipy.sparse as sp

from ..kernels import Linear, Polynomial
from ..models.model import Model
from ..models.solution import Solution
from .document import Block, Heading, columns, prose, say, show, when
from .notation import coordinate, named, subscript, superscript
from .numerals import SHOWN, Numerals, decimal, summed
from .problem import LISTED, feature_heading, numbers
from .source import Naming
from .symbols import symbols_of

_LONGEST_MAP = 100_000  # coordinates of φ, past which w is not formed


def function_steps(solution: Solution, write: Numerals, naming: Naming) -> Iterator[Block]:
    form, model, symbols = solution.formulation, solution.reading.models[0], symbols_of(solution.formulation)
    bounded, rows = form.bounds_on_f is not None, naming.rows(form.training.rows)
    offset = model.offset if write.of_size(solution.kkt.unit)(model.offset) != "0" else 0.0
    constant = write.terms([(offset, "")]) + (["− ½ k(x, x)"] if form.self_weight else [])
    yield Heading("The decision function")
    projected = getattr(form.training.gram.projection, "basis", None) is not None
    if projected or form.outputs[0].space.span is not None:
        raw = symbols.coefficient + when(form.normalised, "/ρ")
        yield say(
            "This kernel defines $f$ only through the training points. A new point's kernel values are projected "
            "onto the eigenvectors $V₊$ of $K$ with positive eigenvalues, which spreads the coefficients over "
            "all the points." + when(not bounded, f" They are $c = V₊V₊ᵀd$, with $dᵢ = {raw}$.")
        )
        yield show(*summed(["+ Σᵢ cᵢk(x, xᵢ)", *constant], "f(x) = "), f"c = {write.vector(model.w.coef)}")
    else:
        formula = f"Σᵢ {symbols.coefficient}k(x, xᵢ)" + when(bounded, " + Σᵣ pᵣψᵣ·φ(x)") + symbols.offset
        shown = solution.support[:SHOWN]
        terms = write.terms((solution.coef[at], f"k(x, x{subscript(rows[at])})") for at in shown)
        terms += ["+ ⋯"] if len(model.w.coef) > len(shown) else []
        yield show(f"f(x) = {f'({formula})/ρ' if form.normalised else formula}", *summed(terms + constant, "  = "))
    yield from explicit_steps(model, write, naming, "w" + when(form.normalised, "/ρ"))
    if model.classes is not None:
        width = f"{'ρ' if form.normalised else 1}/‖w‖ = {decimal(solution.margin)}"
        yield say(
            f"A point gets the label “@” where $f(x) > 0$, and “@” elsewhere. The margin is ${width}$ on each side.",
            *map(naming.label, model.classes[::-1].tolist()),
        )
    elif form.task == "regression":
        yield say("The prediction for a point is $f(x)$.")
    else:
        yield say("A point is inside the region where $f(x) ≥ 0$, and novel elsewhere.")


def explicit_steps(
    model: Model, write: Numerals, naming: Naming, w_name: str = "w", name: str = "f"
) -> Iterator[Block]:
    """w as a vector and f as a polynomial in the features, as far as the kernel's map allows."""
    kernel = model.kernel
    if not isinstance(kernel, Linear | Polynomial) or model.self_weight:
        return
    d = model.n_features
    count = kernel.feature_count(d)
    if count is not None and count <= _LONGEST_MAP:
        w = model.centred.weights
        lines = [f"{w_name} = {write.vector(w)}"]
        if count <= LISTED:
            # φ lists the monomials in this order, and its value at (1, ..., 1) is their constant factors.
            inputs = range(-1 if getattr(kernel, "coef0", 0) > 0 else 0, d)
            monomials = combinations_with_replacement(inputs, getattr(kernel, "degree", 1))
            found = dict(zip(map(_monomial, monomials), w * kernel.features(np.ones((1, d)))[0]))
            found[""] = found.pop("", 0.0) + model.intercept
            lines += summed(write.terms((value, term) for term, value in found.items()), f"{name}(x) = ")
        yield say(
            f"This kernel has an explicit map $φ$, so $w$ is a vector of length {count:,}."
            + when(naming.is_scaled, " It weighs the scaled features.")
        )
        yield show(*lines)
    if isinstance(kernel, Linear) and (naming.is_scaled or d > LISTED):
        yield from _in_own_units(model, naming, name)


def _in_own_units(model: Model, naming: Naming, name: str) -> Iterator[Block]:
    """A linear f on the file's own values: whole if it is short, and otherwise its weightiest features."""
    used, w = _linear_weights(model)
    origin, spread = np.array([naming.scaling(column) for column in used.tolist()]).reshape(-1, 2).T
    slope = np.divide(w, spread, out=np.zeros_like(w), where=spread != 0)
    intercept, units = model.intercept - slope @ origin, "the file's own units" if naming.is_scaled else "its own units"
    if len(used) <= LISTED:
        symbols = [named(naming.feature(column) or f"feature {column + 1}") for column in used.tolist()]
        yield say(f"With each feature in {units}:")
        yield show(*summed(Numerals().terms([*zip(slope, symbols), (intercept, "")]), f"{name}(x) = "))
        return
    top = np.argsort(-np.abs(w), kind="stable")[:LISTED]
    yield say(
        f"With each feature in {units}, ${name}(x)$ is ${decimal(intercept)}$ plus a weighted sum of {len(used):,} "
        "features. These have the largest entries of $w$."
    )
    features = [feature_heading(column, naming) for column in used[top].tolist()]
    yield columns([(prose("feature"), features), (prose("weight for each unit"), numbers(slope[top]))])


def _linear_weights(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The columns in which w is not zero, and its entries there. Sparse points cost nothing by their width."""
    points, coef = model.centred.points, model.centred.coef
    if sp.issparse(points):
        entries = sp.coo_array(points)
        used, place = np.unique(entries.col, return_inverse=True)
        w = np.bincount(place, coef[entries.row] * entries.data, len(used)).astype(float)
    else:
        used, w = np.arange(points.shape[1]), coef @ points
    return used[w != 0], w[w != 0]


def _monomial(features: tuple[int, ...]) -> str:
    """A product of coordinates. Feature −1 is the constant."""
    powers = [(coordinate(at), len(list(copies))) for at, copies in groupby(features) if at >= 0]
    return "".join(name if power == 1 else f"({name}){superscript(power)}" for name, power in powers)
