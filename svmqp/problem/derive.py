"""Derives the dual of a primal that is written in cvxpy.

With the primal as rows ℓ = Gz + h, the dual has one variable u for each row. Stationarity in each w gives that
function's coefficients, and stationarity in each other variable gives an equality. `reduce` then removes the
equalities that substitution solves, which leaves the textbook's dual.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..support.errors import InfeasibleError, InputError, NoOptimum
from ..support.items import Data
from . import sparse
from .cones import Cones
from .formulation import Explicitly, Formulation, Lowering, Output, Training
from .function import Function, Norm, Values
from .parse import Part, Source, Statement, Unknown
from .program import Program, Quadratic
from .reduce import Reduction, reduce
from .rows import Extraction, Extractor, Rows
from .slacks import Slacks
from .space import Space, Spaces, features, points_of
from .units import derived_unit
from .wording import shown

Array = np.ndarray

CONIC_POINTS = 3000
"""The most points of a primal that is not piecewise linear-quadratic. Its dual is dense, and is solved whole."""


class Note(NamedTuple):
    """A `rule` of `slacks` or `reduce` was applied to `count` entries of a `block` of the primal's variables."""

    rule: str
    block: Unknown
    count: int  # type: ignore[assignment]


class Origins(NamedTuple):
    """For each entry of α, its term or constraint in words, and its entry there."""

    terms: list[str]
    entries: Array


class Use(NamedTuple):
    """A function in the rows: its values are in the `columns`, and belong to these `places` among its `points`."""

    function: Function
    points: Data
    columns: Array
    places: Array


class Deriver:
    """A convex objective and DCP constraints in some functions. `at` gives the dual at any values of the Parameters."""

    title = "Derived"
    live: Array | None = None
    """The points that count in a PSD projection, if not all do."""

    def __init__(self, objective: cp.Expression, constraints: Sequence[cp.Constraint]) -> None:
        self.objective, self.constraints = objective, list(constraints)
        self.statement = Statement(objective, self.constraints)
        sources = [each.source for each in self.statement.unknowns.values()]
        self.values = sorted((each for each in sources if isinstance(each, Values)), key=lambda each: each.id)
        self.functions = sorted({each.function for each in self.values}, key=lambda each: each.length.id)
        if not self.functions:
            raise InputError(
                "The primal evaluates no function, so it has no kernel dual; "
                "make one with f = sq.Function(kernel), and use f(X) in a term or constraint."
            )
        taken = {each.name for each in self.functions}
        spare = (name for name in chain("fgh", (f"f{at}" for at in count(4))) if name not in taken)
        self.names = {each: each.name or next(spare) for each in self.functions}
        for function in self.functions:
            if function.length.id not in self.statement.unknowns:
                raise self._unrestrained(function)
        self._spaces = Spaces(self.live)

    def _unrestrained(self, function: Function) -> InputError:
        name = self.names[function]
        return InputError(
            f"No norm restrains {name} = {function}, so it could take any values at all; "
            f"add {name}.norm_squared() / 2 to the objective with a positive weight, or bound it in a constraint."
        )

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self.statement, dualised=True)

    @cached_property
    def _points(self) -> list[tuple[Data, Array]]:
        return [
            points_of(f.kernel, [each.points for each in self.values if each.function is f]) for f in self.functions
        ]

    def training(self, space: Space) -> Training:
        """The first function's points."""
        return Training(space.gram, np.arange(space.gram.n), np.ones(space.gram.n))

    def at(self, values: Mapping[int, Array]) -> Formulation:
        """The dual at these values of the Parameters, by their ids."""
        extraction = self._extractor.at(values)
        rows, uses = extraction.rows, self._uses(extraction.rows)
        rows, penalties = self._without_norms(_one_column_a_point(rows, uses))
        is_plain = np.bincount(np.concatenate([use.columns for use in uses]), minlength=len(rows.cost)) == 0
        is_intercept = np.zeros(len(rows.cost), bool)
        is_intercept[np.concatenate([rows.columns(f.intercept) for f in self.functions])] = True
        is_norm = np.array([isinstance(each.source, Norm) for each in rows.blocks])[rows.block]
        self._require_size(rows, uses, penalties)
        spaces = [
            self._spaces.of(use.function.kernel, use.points, penalty < np.inf and _sums_to_zero(rows, use))
            for use, penalty in zip(uses, penalties)
        ]
        slacks = Slacks(rows, is_plain & ~is_intercept & ~is_norm)
        rows, written = slacks.rows, dict[Function, Explicitly]()
        for use, space, penalty in zip(uses, spaces, penalties):
            if penalty == np.inf:
                rows, written[use.function] = _with_w(rows, use, space)

        is_plain, permanent = _padded(is_plain, len(rows.cost), True), _padded(is_intercept, len(rows.cost), False)
        for each in written.values():
            permanent[each.equalities] = True
        columns = np.flatnonzero(is_plain)
        quadratics = tuple(_quadratic(rows, *each) for each in zip(uses, spaces, penalties))
        equalities = sp.csr_array(-rows.G[:, columns].T)
        box = rows.lower, rows.upper
        stated = Program(
            quadratics, rows.ridge, -rows.h, *box, equalities, rows.cost[columns], -rows.constant, rows.cones
        )
        try:
            reduction = reduce(stated, 0, permanent[columns])
        except NoOptimum as error:
            raise unbounded(rows, columns, error.weights) from None

        kept, outputs = columns[reduction.equalities], []
        for use, space in zip(uses, spaces):
            if (w := written.get(use.function)) is not None:
                w = w._replace(equalities=kept.searchsorted(w.equalities))
            outputs.append(Output(space, 1.0 * np.isin(kept, rows.columns(use.function.intercept)), use.function, w))
        derivation = Derivation(self, extraction, slacks, rows, uses, columns, reduction, tuple(outputs))
        try:
            return self._formulation(derivation, values)
        except NoOptimum as error:
            raise derivation.unbounded(error.weights) from None

    def _uses(self, rows: Rows) -> list[Use]:
        uses = []
        for function, (points, places) in zip(self.functions, self._points):
            columns = np.concatenate([rows.columns(each) for each in self.values if each.function is function])
            uses.append(Use(function, points, columns, places))
        return uses

    def _without_norms(self, rows: Rows) -> tuple[Rows, list[float]]:
        """The rows without the terms λ‖w‖²/2, and each function's λ. That is infinite if ‖w‖ stands anywhere else."""
        column, entry = sparse.first_entries(rows.G)
        is_square = (np.diff(rows.G.indptr) == 1) & (rows.ridge > 0) & (rows.upper == np.inf) & (rows.h == 0)
        is_void = rows.lower == rows.upper  # a square of no weight
        elsewhere = (~is_square & ~is_void) @ abs(rows.G) + np.abs(rows.cost) > 0
        removed, penalties = np.zeros(len(rows.h), bool), []
        for function in self.functions:
            (length,) = rows.columns(function.length)
            if elsewhere[length]:
                penalties.append(np.inf)
                continue
            own = (column == length) & (entry != 0)
            penalties.append(float((entry[own & is_square] ** 2 / rows.ridge[own & is_square]).sum()))
            if not penalties[-1]:
                raise self._unrestrained(function)
            removed |= own
        return rows.voided(removed), penalties

    def _require_size(self, rows: Rows, uses: list[Use], penalties: list[float]) -> None:
        points = sum(use.points.shape[0] for use in uses)
        if points > CONIC_POINTS and (rows.cones or np.inf in penalties):
            curved = np.bincount(rows.cones.variables, minlength=len(rows.h))
            culprit = shown(rows.named_rows(curved)[0][0]) if rows.cones else "a norm that is not squared in the cost"
            raise InputError(
                f"With {culprit} this primal is not piecewise linear-quadratic, so its dual is solved whole, up to "
                f"{CONIC_POINTS:,} points, and it has {points:,}. Use fewer points, or a loss such as the hinge."
            )

    def _formulation(self, derivation: "Derivation", values: Mapping[int, Array]) -> Formulation:
        program, outputs = derivation.reduction.program, derivation.outputs
        if not program.size:  # the primal's optimum has a closed form, but a QP needs a variable
            program = program.with_variables(np.zeros(1), np.zeros(1), np.zeros(1))
        unit, levels = derived_unit(program, sum((each.intercept for each in outputs), np.zeros(len(program.totals))))
        lowering = Lowering.of(program.levelled(levels), outputs, unit)
        training = self.training(outputs[0].space)
        return Formulation(
            name="derived",
            title=self.title,
            task="regression" if training.classes is None else "classification",
            parameters={each.name(): values[each.id][()] for each in self.statement.parameters},
            training=training,
            qp=lowering.scaling.qp,
            signs=np.sign(lowering.scaling.scales),
            n_alpha=program.size,
            equalities=derivation.equality_names(),
            offsets={},
            intercept=(),
            levels=levels,
            lowering=lowering,
            derivation=derivation,
            parameter_values=values,
        )


def _padded(mask: Array, length: int, value: bool) -> Array:
    return np.pad(mask, (0, length - len(mask)), constant_values=value)


def _one_column_a_point(rows: Rows, uses: list[Use]) -> Rows:
    """The rows with all the values of a function at one point in one column, so that the rules can see them cancel."""
    width = len(rows.cost)
    column = np.arange(width)
    for use in uses:
        _, first, place = np.unique(use.places, return_index=True, return_inverse=True)
        column[use.columns] = use.columns[first][place]
    if (column == np.arange(width)).all():
        return rows
    merging = sparse.matrix(1.0, np.arange(width), column, (width, width))
    return replace(rows, G=sparse.product(rows.G, merging), cost=sparse.affine(merging.T, rows.cost, np.zeros(width)))


def _sums_to_zero(rows: Rows, use: Use) -> bool:
    """Whether b stands only beside the function's values, so that stationarity in b is Σc = 0."""
    if not len(intercept := rows.columns(use.function.intercept)):
        return False
    direction = np.zeros(len(rows.cost))
    direction[use.columns], direction[intercept] = 1, -1
    with_cost = sp.vstack([rows.G, sp.csr_array(rows.cost[None])], format="csr")
    return not sparse.affine(with_cost, direction, np.zeros(len(rows.h) + 1)).any()


def _at_points(rows: Rows, use: Use, space: Space) -> sp.csr_array:
    """The matrix that takes a function's values at its points to the columns."""
    return sparse.matrix(1.0, use.columns, use.places, (len(rows.cost), space.operator.n))


def _quadratic(rows: Rows, use: Use, space: Space, penalty: float) -> Quadratic:
    """Stationarity in w gives λw = −Σ (Gᵀu + cost)ⱼ φ(xⱼ), over the function's values j."""
    placing = _at_points(rows, use, space)
    offset = sparse.affine(placing.T, -rows.cost, np.zeros(placing.shape[1]))
    return Quadratic(space.operator, sparse.product(-rows.G, placing), offset, penalty)


def _with_w(rows: Rows, use: Use, space: Space) -> tuple[Rows, Explicitly]:
    """The rows with w written out in features, and with a cone that makes the norm's variable at least ‖w‖."""
    (Phi, to_coefficients), placing = (
        features(space.operator, np.arange(space.operator.n)),
        _at_points(rows, use, space),
    )
    (height, width), rank, length = rows.G.shape, Phi.shape[1], use.function.length
    columns, entries = width + np.arange(rank), np.arange(rank + 1)
    cone = sparse.matrix(-1.0, entries, np.concatenate([rows.columns(length), columns]), (rank + 1, width + rank))
    G = sp.hstack([rows.G, sp.csr_array((rows.G @ placing) @ Phi)], format="csr")
    w, dims = cp.Variable(rank, name="w"), SimpleNamespace(soc=[rank + 1], psd=[], exp=0, p3d=[], pnd=[])
    return replace(
        rows,
        G=sparse.stack([G, cone], width + rank),
        h=np.pad(rows.h, (0, rank + 1)),
        lower=np.pad(rows.lower, (0, rank + 1), constant_values=-np.inf),
        upper=np.pad(rows.upper, (0, rank + 1), constant_values=np.inf),
        ridge=np.pad(rows.ridge, (0, rank + 1)),
        family=np.pad(rows.family, (0, rank + 1), constant_values=len(rows.parts)),
        entry=np.concatenate([rows.entry, entries]),
        parts=[*rows.parts, Part("cone", cp.SOC(length, w), length)],
        cost=np.concatenate([rows.cost, (rows.cost @ placing) @ Phi]),
        block=np.pad(rows.block, (0, rank), constant_values=len(rows.blocks)),
        place=np.concatenate([rows.place, entries[:-1]]),
        blocks=[*rows.blocks, Unknown(w, w)],
        cones=rows.cones + Cones.from_dims(dims, height + entries, dual=True),
    ), Explicitly(columns, to_coefficients)


def _listed(carriers: list[tuple[Source, Array]], numbers: Mapping[int, int]) -> str:
    """Some terms, constraints or variables and their entries, in words."""
    words = []
    for source, entries in carriers[:4]:
        text = f"constraint {numbers[id(source)]} ({shown(source)})" if id(source) in numbers else shown(source)
        first, more = ", ".join(map(str, np.sort(entries[:6]))), f" and {len(entries) - 6} more" * (len(entries) > 6)
        words.append(
            text if source.size == 1 else f"{text} at {'entries' if len(entries) > 1 else 'entry'} {first}{more}"
        )
    return "; ".join(words)


def unbounded(rows: Rows, columns: Array, weights: Array | None) -> InfeasibleError:
    """The error for a dual that nothing meets. The `weights` on the equalities of these columns show why."""
    carriers = [] if weights is None else rows.named_columns(np.bincount(columns, weights, len(rows.cost)))
    own = [each for each in carriers if isinstance(each[0], cp.Variable)] or carriers
    where = f" along {_listed(own, {})}" if own else ""
    return InfeasibleError(
        f"The primal is unbounded: its objective falls without end{where}, so no alpha meets the dual's equalities. "
        "Bound that variable or charge more for it; a slack needs xi >= 0, and a reward such as nu must be smaller."
    )


@dataclass(frozen=True, eq=False)
class Derivation:
    """How a primal became its dual. The dual of `rows` has an equality for each of `columns`, and is then reduced."""

    primal: Deriver
    extraction: Extraction
    slacks: Slacks
    rows: Rows
    uses: list[Use]
    columns: Array
    reduction: Reduction
    outputs: tuple[Output, ...]

    @property
    def alpha_rows(self) -> Array:
        """For each entry of α, the row whose multiplier it is."""
        return self.reduction.variables

    @property
    def equality_columns(self) -> Array:
        """For each of the dual's equalities, the column whose stationarity it is."""
        return self.columns[self.reduction.equalities]

    @property
    def notes(self) -> list[Note]:
        """What the rules did to the primal's variables, in order."""
        applied = [("split", self.slacks.shared.column), ("implied", self.slacks.implied)]
        columns = self.columns
        for step in self.reduction.steps:
            applied.append((step.rule, columns[np.unique(step.deciders.equality)]))
            columns = columns[step.remaining]
        return [note for rule, columns in applied for note in self._notes(rule, columns)]

    def _notes(self, rule: str, columns: Array) -> Iterator[Note]:
        for block, entries in zip(*np.unique(self.rows.block[columns], return_counts=True)):
            yield Note(rule, self.rows.blocks[block], int(entries))

    def origins(self) -> Origins:
        families = self.rows.family[self.alpha_rows].tolist()
        words = {family: shown(self.rows.parts[family].source) for family in set(families)}
        return Origins([words[family] for family in families], self.rows.entry[self.alpha_rows])

    def equality_names(self) -> tuple[str, ...]:
        """An intercept's equality is a "balance". Any other goes by its variable's name, or its atom's."""
        primal, blocks = self.primal, self.rows.block[self.equality_columns]
        balances = {id(f.intercept): f"balance_{primal.names[f]}" for f in primal.functions}
        names = {}
        for block in np.unique(blocks).tolist():
            source = self.rows.blocks[block].source
            name = source.name() if isinstance(source, cp.Variable) else type(source).__name__
            name = f"{name}_equality" if name in ("lower", "upper") else name
            names[block] = (
                name if id(source) not in balances else "balance" if len(balances) == 1 else balances[id(source)]
            )
        return tuple(names[block] for block in blocks.tolist())

    def unbounded(self, weights: Array | None) -> InfeasibleError:
        """The error for weights that show the dual's equalities infeasible."""
        return unbounded(self.rows, self.columns, None if weights is None else self.reduction.weights(weights))

    def is_constraint(self) -> Array:
        """For each entry of α, whether it is the multiplier of a constraint that no slack softens."""
        program = self.reduction.program
        stated = np.array([isinstance(part.source, cp.Constraint) for part in self.rows.parts])
        return (
            stated[self.rows.family[self.alpha_rows]] & (program.upper - program.lower == np.inf) & (program.ridge == 0)
        )

    def infeasible(self, ray: Array | None) -> InfeasibleError:
        """The error for a direction of α along which the dual is unbounded."""
        weights = np.ones(len(self.rows.h)) if ray is None else self.reduction.direction(ray[: len(self.alpha_rows)])
        carriers = [each for each in self.rows.named_rows(weights) if isinstance(each[0], cp.Constraint)]
        numbers = {id(constraint): at for at, constraint in enumerate(self.primal.constraints)}
        return InfeasibleError(
            f"The primal is infeasible, to float64 precision: these contradict each other or cannot be met: "
            f"{_listed(carriers, numbers) or 'the domains of its terms'}. Loosen them, or give them slack variables."
        )

    def recover(self, alpha: Array, multipliers: Array, sums: list[Array], norms: list[float]) -> dict[int, Array]:
        """The primal's variables and its constraints' multipliers, by their cvxpy ids.

        `sums` holds each function's values less b, and `norms` its ‖w‖.
        """
        reduction, stated = self.reduction, self.slacks.stated
        sums = [each[: len(term.offset)] for each, term in zip(sums, reduction.stated.quadratics)]
        stages, z = reduction.restore(alpha[: reduction.program.size]), np.zeros(len(self.rows.cost))
        z[self.columns] = reduction.multipliers(stages, reduction.stated.gradient(stages[0], sums), multipliers)
        for use, values, norm in zip(self.uses, sums, norms):
            z[use.columns], z[stated.columns(use.function.length)] = values[use.places], norm
        height, width = self.slacks.rows.G.shape
        return self.extraction.answers(*self.slacks.restore(z[:width], stages[0][:height]))
