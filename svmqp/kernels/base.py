"""What a kernel is, and the ways to make one from others."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Formula, matrix
from ..compute.pair import Pair, own_measure
from ..compute.points import Points
from ..compute.program import DOT, Alone, quotient
from ..support.checks import EPS, Matrix, as_floats, as_matrix, as_number
from ..support.errors import InputError
from ..support.items import Data, as_given, columns_at, given, in_form_of
from ..support.memory import require_memory
from .rounding import precision_of

Array = np.ndarray

Entries: TypeAlias = Callable[[Array, Array], Array]
"""From rows of one set of points and rows of another to the block of their kernel values, which is a fresh array."""

_BAND_ENTRIES = 1 << 22  # in one call of a function, whose temporary arrays may be many times its result
_DIAGONAL_BLOCK = 32  # points; a function gives k(x, x) only as part of a block


class Kernel:
    """k(x, z). A subclass is a frozen dataclass with a `formula`, and `psd = True` if it always is."""

    __array_ufunc__ = None  # so that a numpy scalar times a kernel is a kernel

    def formula(self, pair: Pair) -> Array:
        """The kernel's values, from the pair's measures, such as `pair.dot` or `pair.sqdist`, by numpy arithmetic."""
        raise NotImplementedError

    @property
    def psd(self) -> bool:
        """Whether every Gram matrix is positive semidefinite by construction."""
        return False

    def parts(self) -> tuple["Kernel", ...]:
        """The kernels that this one is directly made of."""
        return ()

    @property
    def psd_on_trust(self) -> bool:
        """Whether `psd` rests on a user's word: `psd=True`, or a subclass of their own."""
        built_in = type(self).__module__.startswith(f"{__package__}.")
        return bool(self.psd) and (not built_in or any(part.psd_on_trust for part in self.parts()))

    @property
    def takes_any_data(self) -> bool:
        """Whether points reach this kernel as the user gave them, and not as a matrix of finite numbers."""
        return bool(parts := self.parts()) and any(part.takes_any_data for part in parts)

    def checked(self, X: Any, name: str = "X", copy: bool = False) -> Data:
        """X as points of this kernel's domain. With `copy` they share no memory with X."""
        data = as_given(X, name, copy) if self.takes_any_data else as_matrix(X, name, copy)
        self.require_domain(data, name)
        return data

    def require_domain(self, X: Data, name: str) -> None:
        """Refuse points at which this kernel is not defined."""
        for part in self.parts():
            part.require_domain(self.for_part(part, X, name), name)

    def for_part(self, part: "Kernel", X: Data, name: str = "X") -> Data:
        """This kernel's points in the form that one of its parts reads.

        A part that may read only some columns gets them all as they are, since the others need not be numbers.
        """
        if self.compiled.program is not None or part.takes_any_data:
            return X
        return X if part.parts() and part.compiled.program is None else as_matrix(X, name)

    @property
    def linear_part(self) -> float | None:
        """The a for which k(x, z) − a x·z depends on x − z alone, or None if there is none.

        Such a kernel gives the same SVM wherever the origin lies, so features may be centred.
        """
        return None

    def feature_count(self, d: int) -> int | None:
        """The length of φ(x) for d inputs, or None if there is no explicit map."""
        return None

    def _features(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def features(self, X: Any) -> Matrix:
        """φ(x) for each row, with φ(x)·φ(z) = k(x, z)."""
        X = as_matrix(X)
        count = self.feature_count(X.shape[1])
        if count is None:
            raise InputError(f"{self} has no explicit feature map; linear and PSD polynomial kernels have one.")
        if count > X.shape[1] + 10**6:
            raise InputError(f"φ would have {count:,} features, past the limit of a million; use the kernel itself.")
        if isinstance(X, np.ndarray) and count > X.shape[1]:
            require_memory(3 * 8 * len(X) * count, f"φ with {count:,} features", "Use the kernel itself.")
        return self._features(X)

    @cached_property
    def compiled(self) -> Formula:
        """The formula, ready for evaluation in tiles."""
        for part in self.parts():
            _ = part.compiled  # from now on they must not change either
        return Formula(self.formula)

    def __setattr__(self, name: str, value: object) -> None:
        """Guards a subclass that is not frozen, since a program holds the values that the fields had."""
        if "compiled" in vars(self) and self.compiled.program is not None:
            raise InputError(f"This {type(self).__name__} is in use, so its {name} cannot change; make a new kernel.")
        super().__setattr__(name, value)

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """The matrix k(xᵢ, zⱼ); Z defaults to X."""
        X = self.checked(X)
        Z = X if Z is None else self.checked(Z, "Z")
        if not self.takes_any_data:
            _require_same_width(X, Z)
        n, m = X.shape[0], Z.shape[0]
        require_memory(8 * n * m, f"A {n:,} × {m:,} kernel matrix", "Compute it for fewer points at a time.")
        if self.compiled.program is not None:
            return np.ascontiguousarray(matrix(self.compiled, X, Z))
        K = np.empty((n, m))
        for band, block in in_bands(self.entries(X, Z), np.arange(n), np.arange(m)):
            K[band] = block
        return K

    def entries(self, X: Data, Z: Data) -> Entries:
        """Blocks of k(X, Z) for checked points, where the tiles cannot evaluate the whole formula at once."""
        _require_same_width(X, Z)
        return lambda rows, columns: matrix(self.compiled, X[rows], Z[columns])

    def entries_of(self, part: "Kernel", X: Data, Z: Data) -> Entries:
        """The `entries` of one of this kernel's parts."""
        rows = self.for_part(part, X)
        return part.entries(rows, rows if Z is X else self.for_part(part, Z))

    def diag(self, X: Any) -> Array:
        """The vector k(xᵢ, xᵢ)."""
        return self.diagonal_of(Points(self.checked(X)))

    def diagonal_of(self, points: Points) -> Array:
        """`diag` for points that are already checked."""
        if self.compiled.program is None:
            entries, every = self.entries(points.X, points.X), np.arange(points.n)
            blocks = (every[top : top + _DIAGONAL_BLOCK] for top in range(0, points.n, _DIAGONAL_BLOCK))
            return np.concatenate([np.zeros(0), *(entries(block, block).diagonal() for block in blocks)])
        alone = Alone(lambda measure: points.norms if measure == DOT else own_measure(measure, points.X))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.zeros(points.n) + self.compiled.function(alone)

    def precision(self, X: Data) -> float:
        """The machine epsilon of the coarsest type in which a function among the parts returns its values on X."""
        return max((part.precision(X) for part in self.parts() if part.takes_any_data), default=EPS)

    def normalized(self) -> "Kernel":
        """k(x, z) / √(k(x, x) k(z, z)), the cosine of the angle between φ(x) and φ(z)."""
        return Normalized(self)

    def on(self, columns: Any) -> "Kernel":
        """This kernel on some columns of X: their places, a mask or, for a DataFrame, their names."""
        return OnColumns(self, columns)

    def parameters(self) -> dict[str, Any]:
        """The fields by name, with those of nested kernels as `left__gamma`."""
        named: dict[str, Any] = (
            {field.name: getattr(self, field.name) for field in fields(self)} if is_dataclass(self) else {}
        )
        for name, value in list(named.items()):
            if isinstance(value, Kernel):
                named |= {f"{name}__{inner}": item for inner, item in value.parameters().items()}
        return named

    def with_parameters(self, **changes: Any) -> "Kernel":
        """A copy with some of `parameters()` changed."""
        kernel: Any = self
        for key in sorted(changes, key=len):
            if key not in kernel.parameters():
                raise InputError(
                    f"{kernel} has no parameter {key!r}; it has {', '.join(kernel.parameters()) or 'none'}."
                )
            name, _, inner = key.partition("__")
            value = getattr(kernel, name).with_parameters(**{inner: changes[key]}) if inner else changes[key]
            kernel = replace(kernel, **{name: value})
        return kernel

    def _check(self, name: str, **limits: float) -> None:
        """Replace a field by its value as a float, if that lies within the limits."""
        object.__setattr__(self, name, as_number(getattr(self, name), name, **limits))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, as_kernel(other))

    def __radd__(self, other: Any) -> "Kernel":
        return self if isinstance(other, int) and other == 0 else as_kernel(other) + self  # sum() starts from 0

    def __mul__(self, other: Any) -> "Kernel":
        return Scaled(float(other), self) if isinstance(other, Real) else Product(self, as_kernel(other))

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> "Kernel":
        if not as_number(number, "divisor"):
            raise InputError("A kernel cannot be divided by zero.")
        return self * (1 / number)

    def __neg__(self) -> "Kernel":
        return self * -1.0

    def __sub__(self, other: Any) -> "Kernel":
        return self + -as_kernel(other)

    def _as_part(self) -> "Kernel":
        """This kernel, if it can be part of a sum, product or multiple."""
        return self


def _require_same_width(X: Data, Z: Data) -> None:
    if X.shape[1] != Z.shape[1]:
        raise InputError(f"X has {X.shape[1]} features and Z has {Z.shape[1]}; a kernel needs the same number.")


def in_bands(entries: Entries, rows: Array, columns: Array) -> Iterator[tuple[slice, Array]]:
    """A block as bands of bounded size, each with its places among the rows."""
    if len(columns):
        height = _BAND_ENTRIES // len(columns) + 1
        for top in range(0, len(rows), height):
            yield slice(top, top + height), entries(rows[top : top + height], columns)


@dataclass(frozen=True)
class Custom(Kernel):
    """A function `k(X, Z)` that returns the matrix of values. Say `psd=True` if you know that it is.

    The function gets the points in the form in which they were given, whatever they are.
    """

    function: Callable[[Any, Any], Any]
    psd: bool = False
    takes_any_data = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"{self.function!r} is not a kernel function; pass a function k(X, Z).")
        if hasattr(self.function, "get_params"):  # its `set_params` works in place, and would change a trained model
            object.__setattr__(self, "function", deepcopy(self.function))

    @property
    def psd_on_trust(self) -> bool:
        return bool(self.psd)

    def formula(self, pair: Pair) -> Array:
        return self._values(pair.X, pair.Z)

    def entries(self, X: Data, Z: Data) -> Entries:
        X = X if X is Z else in_form_of(X, Z)
        return lambda rows, columns: self._values(X[rows], Z[columns])

    def _values(self, X: Data, Z: Data) -> Array:
        try:
            K = self.function(given(X), given(Z))
        except ValueError:
            _require_same_width(X, Z)  # the likely cause, though a function is free to take different widths
            raise
        if np.shape(K) != (X.shape[0], Z.shape[0]):
            raise InputError(
                f"The kernel function returned shape {np.shape(K)} for {X.shape[0]} and {Z.shape[0]} points; "
                "k(X, Z) must return a matrix with a row for each row of X and a column for each row of Z."
            )
        K = as_floats(K.toarray() if sp.issparse(K) else K, "The kernel function's result", copy=True)
        if not np.isfinite(K).all():
            raise InputError(
                f"The kernel function returned {'NaN' if np.isnan(K).any() else 'infinity'} for some points. "
                "It gets X as it was given, so fill any gaps in X first, or handle them in the function."
            )
        return K

    def precision(self, X: Data) -> float:
        sample = X[np.arange(0, X.shape[0], X.shape[0] // _DIAGONAL_BLOCK + 1)]
        return precision_of(self._values(sample, sample))

    def parameters(self) -> dict[str, Any]:
        """The fields and, if the function is one of scikit-learn's kernel objects, its own parameters."""
        return getattr(self.function, "get_params", dict)() | super().parameters()

    def with_parameters(self, **changes: Any) -> Kernel:
        inner = self.parameters().keys() - super().parameters().keys()
        function: Any = self.function
        if tuned := {name: changes.pop(name) for name in inner & changes.keys()}:
            function = deepcopy(function)
            function.set_params(**tuned)
        return Kernel.with_parameters(replace(self, function=function), **changes)


@dataclass(frozen=True, repr=False)
class Scaled(Kernel):
    """a k(x, z). A negative a loses positive semidefiniteness, so the Gram matrix is then projected."""

    scale: float
    kernel: Kernel

    def __post_init__(self) -> None:
        self._check("scale")
        self.kernel._as_part()

    def formula(self, pair: Pair) -> Array:
        return self.scale * self.kernel.formula(pair)

    def entries(self, X: Data, Z: Data) -> Entries:
        inner = self.entries_of(self.kernel, X, Z)
        return lambda rows, columns: self.scale * inner(rows, columns)

    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    @property
    def psd(self) -> bool:
        return self.scale >= 0 and self.kernel.psd

    @property
    def linear_part(self) -> float | None:
        return None if self.kernel.linear_part is None else self.scale * self.kernel.linear_part

    def feature_count(self, d: int) -> int | None:
        return self.kernel.feature_count(d) if self.scale >= 0 else None

    def _features(self, X: Matrix) -> Matrix:
        return self.scale**0.5 * self.kernel._features(X)

    def __neg__(self) -> Kernel:
        return Scaled(-self.scale, self.kernel)

    def __repr__(self) -> str:
        return f"{self.scale!r} * {_factor(self.kernel)}"


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        self.left._as_part()
        self.right._as_part()

    @property
    def psd(self) -> bool:
        return self.left.psd and self.right.psd

    def parts(self) -> tuple[Kernel, ...]:
        return self.left, self.right

    def combine(self, left: Array, right: Array) -> Array:
        """This kernel's values, from those of its parts."""
        raise NotImplementedError

    def formula(self, pair: Pair) -> Array:
        return self.combine(self.left.formula(pair), self.right.formula(pair))

    def entries(self, X: Data, Z: Data) -> Entries:
        if self.compiled.program is not None:
            return super().entries(X, Z)
        left, right = (self.entries_of(part, X, Z) for part in self.parts())
        return lambda rows, columns: self.combine(left(rows, columns), right(rows, columns))


class Sum(_Combination):
    """k₁(x, z) + k₂(x, z)."""

    def combine(self, left: Array, right: Array) -> Array:
        return left + right

    @property
    def linear_part(self) -> float | None:
        left, right = self.left.linear_part, self.right.linear_part
        return None if left is None or right is None else left + right

    def feature_count(self, d: int) -> int | None:
        left, right = self.left.feature_count(d), self.right.feature_count(d)
        return None if left is None or right is None else left + right

    def _features(self, X: Matrix) -> Matrix:
        return side_by_side(self.left._features(X), self.right._features(X))

    def __repr__(self) -> str:
        right = self.right
        if isinstance(right, Scaled) and right.scale < 0:
            return f"{self.left!r} - {_factor(right.kernel if right.scale == -1 else -right)}"
        return f"{self.left!r} + {right!r}"


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """The features of a sum, from those of its parts; sparse if either is."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return np.hstack([left, right])
    return sp.hstack([sp.csr_array(left), sp.csr_array(right)], format="csr")


class Product(_Combination):
    """k₁(x, z) k₂(x, z), which is PSD if both are (Schur's product theorem)."""

    def combine(self, left: Array, right: Array) -> Array:
        return left * right

    @property
    def linear_part(self) -> float | None:
        return 0.0 if self.left.linear_part == self.right.linear_part == 0 else None

    def __repr__(self) -> str:
        return f"{_factor(self.left)} * {_factor(self.right)}"


@dataclass(frozen=True, repr=False)
class _Derived(Kernel):
    """A kernel made from one other, and PSD if that one is."""

    kernel: Kernel

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel)._as_part())

    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    @property
    def psd(self) -> bool:
        return self.kernel.psd

    @property
    def linear_part(self) -> float | None:
        return 0.0 if self.kernel.linear_part == 0 else None

    @property
    def _subject(self) -> str:
        """The inner kernel, as it is written before a method call."""
        return f"({self.kernel!r})" if isinstance(self.kernel, (Scaled, _Combination)) else repr(self.kernel)


class Normalized(_Derived):
    """k(x, z) / √(k(x, x) k(z, z)), and 0 where k(x, x) or k(z, z) is."""

    def formula(self, pair: Pair) -> Array:
        if self.kernel.compiled.program is None:
            return self(pair.X, pair.Z)
        formula = self.kernel.compiled.function
        return quotient(formula(pair), np.sqrt(formula(pair.left)) * np.sqrt(formula(pair.right)))

    def entries(self, X: Data, Z: Data) -> Entries:
        inner, left = self.entries_of(self.kernel, X, Z), self.scales(X)
        right = left if Z is X else self.scales(Z)
        return lambda rows, columns: inner(rows, columns) * np.outer(left[rows], right[columns])

    def scales(self, X: Data, name: str = "X") -> Array:
        """1 / √k(x, x) for each point."""
        squares = self.kernel.diagonal_of(Points(self.for_part(self.kernel, X)))
        if not (usable := (squares >= 0) & (squares < np.inf)).all():
            row = usable.argmin()
            raise InputError(
                f"{self.kernel} has k(x, x) = {squares[row]:.3g} at row {row} of {name}, so it cannot be normalized; "
                "that needs a finite value that is not negative."
            )
        return quotient(np.ones(len(squares)), np.sqrt(squares))

    def require_domain(self, X: Data, name: str) -> None:
        super().require_domain(X, name)
        if self.compiled.program is not None:  # otherwise `entries` finds out, without a second evaluation
            self.scales(X, name)

    def __repr__(self) -> str:
        return f"{self._subject}.normalized()"


@dataclass(frozen=True, repr=False)
class OnColumns(_Derived):
    """k(x[columns], z[columns])."""

    columns: tuple[int, ...] | tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "columns", _as_columns(self.columns))

    @property
    def takes_any_data(self) -> bool:
        return isinstance(self.columns[0], str) or self.kernel.takes_any_data

    def select(self, X: Data, name: str = "X") -> Data:
        """The chosen columns, as points of the inner kernel."""
        return self.kernel.checked(columns_at(X, self.columns, name), f"{name}[:, {list(self.columns)}]")

    def require_domain(self, X: Data, name: str) -> None:
        self.select(X, name)

    def formula(self, pair: Pair) -> Array:
        return self(pair.X, pair.Z)

    def entries(self, X: Data, Z: Data) -> Entries:
        chosen = self.select(X)
        return self.kernel.entries(chosen, chosen if Z is X else self.select(Z))

    def diagonal_of(self, points: Points) -> Array:
        return self.kernel.diagonal_of(Points(self.select(points.X)))

    def precision(self, X: Data) -> float:
        return self.kernel.precision(self.select(X))

    def __repr__(self) -> str:
        return f"{self._subject}.on({list(self.columns)})"


def _as_columns(columns: Any) -> tuple[int, ...] | tuple[str, ...]:
    if isinstance(columns, slice) and columns.stop is not None and columns.stop >= 0 and (columns.start or 0) >= 0:
        columns = range(columns.stop)[columns]
    listed = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    if all(isinstance(column, (bool, np.bool_)) for column in listed):
        listed = np.flatnonzero(listed).tolist()
    if listed and all(isinstance(column, Integral) for column in listed):
        return tuple(map(int, listed))
    if listed and all(isinstance(column, str) for column in listed):
        return tuple(map(str, listed))
    raise InputError(
        f"columns must be one or more places, names or a mask, or a slice with an end, but got columns={columns!r}."
    )


def _factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)


def as_kernel(kernel: Any) -> Kernel:
    """A kernel as it is, or a callable `k(X, Z)` as a `Custom` one."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    raise InputError(f"{kernel!r} is not a kernel; pass one such as RBF(gamma=0.5) or Linear(), or a function k(X, Z).")
