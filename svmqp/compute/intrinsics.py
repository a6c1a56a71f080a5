"""The compiled meaning of each operation of `simd`: a vector type for numba, and its instructions in LLVM's terms."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.np.arrayobj import _empty_nd_impl, _parse_shape

from . import simd
from .jit import leaf
from .simd import BYTES, Lanes

Kind: TypeAlias = types.Type
Values: TypeAlias = Sequence[ir.Value]
Emitter: TypeAlias = Callable[..., ir.Value]
Definition: TypeAlias = tuple[Signature, Emitter]
"""What an intrinsic returns for its arguments' types: its signature, and the function that writes its instructions."""

_INT = ir.IntType(32)


class Vector(types.Type):
    """The numba type of `BYTES` of float32 or float64."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.count = 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _splat(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _INT(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT, count), None))


def _operands(context: BaseContext, builder: ir.IRBuilder, kinds: Sequence[Kind], values: Values) -> Values:
    """The values as vectors; a scalar fills all lanes."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))
    return [
        value if kind == vector else _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values)
    ]


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _unary(builder: ir.IRBuilder, name: str, value: ir.Value) -> ir.Value:
    return _call(builder, f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}", value.type, value)


def _where_less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _smaller(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return _where_less(builder, a, b, a, b)


def _larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return _where_less(builder, b, a, a, b)


def _define_operator(function: Callable[..., object], instruction: str) -> None:
    class Template(AbstractTemplate):
        def generic(self, kinds: Sequence[Kind], keywords: object) -> Signature | None:
            return next((kind(*kinds) for kind in kinds if isinstance(kind, Vector)), None)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
        a, b = _operands(context, builder, signature.args, values)
        return getattr(builder, instruction)(a, b, flags=("contract",))

    infer_global(function)(Template)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


def _lanewise(emit: Emitter, result: Kind, *kinds: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
        return emit(builder, *_operands(context, builder, signature.args, values))

    return result(*kinds), lower


def _extreme(comparison: Callable[..., bool], typing: Context, kinds: Sequence[Kind]) -> tuple[Kind, Emitter]:
    """The type and the code of Python's `min` or `max` of numbers."""
    kind = typing.unify_types(*map(types.unliteral, kinds))

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Values) -> ir.Value:
        beats = context.get_function(comparison, types.boolean(kind, kind))
        best, *rest = (context.cast(builder, value, given, kind) for given, value in zip(kinds, values))
        for value in rest:
            best = builder.select(beats(builder, (value, best)), value, best)
        return best

    return kind, emit


def _builtin(comparison: Callable[..., bool]) -> Callable[..., object]:
    """`min` or `max`, inline. numba would compile a function for each combination of types."""

    def extreme(typing: Context, *given: Kind) -> Definition:
        kinds = types.StarArgTuple.from_types(given)
        kind, emit = _extreme(comparison, typing, given)
        return kind(kinds), lambda context, builder, _, values: emit(
            context, builder, cgutils.unpack_tuple(builder, values[0])
        )

    return intrinsic(extreme)


def _choice(combine: Emitter, comparison: Callable[..., bool]) -> Callable[..., object]:
    """`minimum` or `maximum`."""

    def choose(typing: Context, a: Kind, b: Kind) -> Definition:
        if isinstance(a, Vector):
            return _lanewise(combine, a, a, b)
        kind, emit = _extreme(comparison, typing, (a, b))
        return kind(a, b), lambda context, builder, _, values: emit(context, builder, values)

    return intrinsic(choose)


def _address(context: BaseContext, builder: ir.IRBuilder, kind: Kind, array: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index], inbounds=True)


@intrinsic
def lanes(typing: Context, array: Kind) -> Definition:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).count)


@intrinsic
def load(typing: Context, array: Kind, index: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, array, *values), pointer), align=4)

    return Vector(array.dtype)(array, types.intp), lower


@intrinsic
def spread(typing: Context, array: Kind, index: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
        return _splat(builder, builder.load(_address(context, builder, array, *values)), signature.return_type.count)

    return Vector(array.dtype)(array, types.intp), lower


@intrinsic
def filled(typing: Context, array: Kind, value: Kind) -> Definition:
    vector = Vector(array.dtype)
    return vector(array, array.dtype), lambda _, builder, __, values: _splat(builder, values[1], vector.count)


@intrinsic
def store(typing: Context, array: Kind, index: Kind, vector: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> None:
        address = _address(context, builder, array, values[0], values[1])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), lower


@intrinsic
def copy(typing: Context, source: Kind, start: Kind, target: Kind, to: Kind, count: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> None:
        begin, end = _address(context, builder, source, *values[:2]), _address(context, builder, target, *values[2:4])
        cgutils.raw_memcpy(builder, end, begin, values[4], source.dtype.bitwidth // 8)

    return types.void(source, types.intp, target, types.intp, types.intp), lower


@intrinsic
def prefetch(typing: Context, array: Kind, index: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> None:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        to_read, into_all_caches, is_data = _INT(0), _INT(3), _INT(1)
        byte = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, to_read, into_all_caches, is_data)

    return types.void(array, types.intp), lower


minimum, maximum = _choice(_smaller, operator.lt), _choice(_larger, operator.gt)


@intrinsic
def where(typing: Context, condition: Kind, then: Kind, otherwise: Kind) -> Definition:
    kind = typing.unify_types(types.unliteral(then), types.unliteral(otherwise))
    return kind(types.boolean, kind, kind), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def where_less(typing: Context, a: Kind, b: Kind, then: Kind, otherwise: Kind) -> Definition:
    return _lanewise(_where_less, a, a, b, then, otherwise)


@intrinsic
def absolute(typing: Context, a: Kind) -> Definition:
    return _lanewise(lambda builder, value: _unary(builder, "fabs", value), a, a)


@intrinsic
def sqrt(typing: Context, a: Kind) -> Definition:
    return _lanewise(lambda builder, value: _unary(builder, "sqrt", value), a, a)


def _riffle(half: int) -> Callable[..., object]:
    def riffle(typing: Context, a: Kind, b: Kind) -> Definition:
        """Half of each vector's lanes, taken in turn."""
        order = [half * a.count // 2 + lane // 2 + lane % 2 * a.count for lane in range(a.count)]
        indices = ir.Constant(ir.VectorType(_INT, a.count), order)
        return _lanewise(lambda builder, left, right: builder.shuffle_vector(left, right, indices), a, a, b)

    return intrinsic(riffle)


riffle_low, riffle_high = _riffle(0), _riffle(1)


def _reduction(combine: Emitter) -> Callable[..., object]:
    """Combines a vector's lanes. A number is its own result."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        while (half := value.type.count // 2) > 0:
            indices = (ir.Constant(ir.VectorType(_INT, half), list(range(at, at + half))) for at in (0, half))
            value = combine(builder, *(builder.shuffle_vector(value, value, part) for part in indices))
        return builder.extract_element(value, _INT(0))

    def reduce(typing: Context, a: Kind) -> Definition:
        return _lanewise(emit, a.dtype, a) if isinstance(a, Vector) else (a(a), lambda _, __, ___, values: values[0])

    return intrinsic(reduce)


total = _reduction(lambda builder, left, right: builder.fadd(left, right))
largest, smallest = _reduction(_larger), _reduction(_smaller)


@intrinsic
def _locate(typing: Context, a: Kind, value: Kind, starts: Kind) -> Definition:
    """The first lane of `a` that equals `value`, plus the same lane of `starts`."""

    def emit(builder: ir.IRBuilder, vector: ir.Value, wanted: ir.Value, offsets: ir.Value) -> ir.Value:
        mask = builder.zext(
            builder.bitcast(builder.fcmp_ordered("==", vector, wanted), ir.IntType(a.count)), ir.IntType(64)
        )
        lane = builder.urem(builder.cttz(mask, ir.IntType(1)(0)), mask.type(a.count))
        return builder.add(lane, builder.fptosi(builder.extract_element(offsets, lane), lane.type))

    return _lanewise(emit, types.int64, a, value, starts)


def _exp2_series(degree: int) -> list[float]:
    """Coefficients of 2^r on [-1/2, 1/2], highest first: Taylor's, economised, exact at r = 0."""
    taylor = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 20)])
    tail = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev)
    tail.coef[:degree] = 0
    return [*(taylor - tail.convert(kind=np.polynomial.Polynomial)).coef[degree - 1 :: -1].tolist(), 1.0]


@intrinsic
def exp2(typing: Context, a: Kind) -> Definition:
    mantissa, bias, degree = (23, 127, 5) if a.dtype.bitwidth == 32 else (52, 1023, 11)

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        def constant(value: float) -> ir.Value:
            return _splat(builder, x.type.element(value), a.count)

        x = _smaller(builder, constant(bias + 1.0), _larger(builder, constant(-float(bias)), x))
        # Adding 1.5 * 2^mantissa rounds x to an integer, and leaves its biased exponent in the low bits.
        magic = constant(1.5 * 2.0**mantissa + bias)
        rounded = builder.fadd(x, magic)
        r = builder.fsub(x, builder.fsub(rounded, magic))
        series, *rest = map(constant, _exp2_series(degree))
        for coefficient in rest:
            series = builder.fadd(builder.fmul(series, r, flags=("contract",)), coefficient, flags=("contract",))
        integers = ir.VectorType(ir.IntType(a.dtype.bitwidth), a.count)
        power = builder.shl(builder.bitcast(rounded, integers), ir.Constant(integers, [mantissa] * a.count))
        return builder.fmul(series, builder.bitcast(power, x.type))

    return _lanewise(emit, a, a)


def _allocation(is_cleared: bool) -> Callable[..., object]:
    """`np.zeros` or `np.empty`, inline. numba would compile several functions for each combination of types."""

    def allocate(typing: Context, *given: Kind) -> Definition:
        shape, dtype = given[0], given[1].dtype if len(given) > 1 else types.float64
        kind = types.Array(dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")

        def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
            sizes = _parse_shape(context, builder, shape, builder.extract_value(values[0], 0))
            array = _empty_nd_impl(context, builder, kind, sizes)
            if is_cleared:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        return kind(types.StarArgTuple.from_types(given)), lower

    return intrinsic(allocate)


@intrinsic
def next_ticket(typing: Context, counter: Kind) -> Definition:
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), lower


@partial(leaf, fastmath={"reassoc", "contract"})
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int, count: int) -> float:
    """Unsigned indices, which cannot count from the end, let the loop vectorise."""
    value = 0.0
    for k in range(count):
        value += a[np.uintp(i + k)] * b[np.uintp(j + k)]
    return value


@partial(leaf, fastmath={"contract"})
def add_scaled(a: np.ndarray, i: int, scale: float, b: np.ndarray, j: int, count: int) -> None:
    for k in range(count):
        a[np.uintp(i + k)] += scale * b[np.uintp(j + k)]


@partial(leaf, forceinline=True)
def add_at(array: np.ndarray, index: int, value: float) -> None:
    array[np.uintp(index)] += value


@partial(leaf, forceinline=True)
def lower_at(array: np.ndarray, index: int, value: float) -> None:
    array[np.uintp(index)] = min(array[np.uintp(index)], value)


@partial(leaf, forceinline=True)
def raise_at(array: np.ndarray, index: int, value: float) -> None:
    array[np.uintp(index)] = max(array[np.uintp(index)], value)


@partial(leaf, forceinline=True)
def contest(array: np.ndarray) -> tuple[Lanes, Lanes, Lanes, int]:
    """Each lane's best score and the start of the vector that had it, the next vector's start, and the lanes."""
    return simd.filled(array, -np.inf), simd.filled(array, 0), simd.filled(array, 0), simd.lanes(array)


@partial(leaf, forceinline=True)
def enter(contest: tuple[Lanes, Lanes, Lanes, int], scores: Lanes) -> tuple[Lanes, Lanes, Lanes, int]:
    best, starts, start, width = contest
    return simd.maximum(best, scores), simd.where_less(best, scores, start, starts), start + width, width


@partial(leaf, forceinline=True)
def winner(contest: tuple[Lanes, Lanes, Lanes, int]) -> tuple[int, Lanes]:
    best, starts, _, _ = contest
    top = simd.largest(best)
    return _locate(best, top, starts), top


@intrinsic
def first_largest(typing: Context, a: Kind, index: Kind) -> Definition:
    return types.intp(a, types.intp), lambda _, __, ___, values: values[1]


each, aligned, clip = range, leaf(simd.aligned, allocates=True), leaf(simd.clip, forceinline=True)

_numpy = ModuleType("numpy")
vars(_numpy).update(vars(np), empty=_allocation(is_cleared=False), zeros=_allocation(is_cleared=True))

MEANINGS: dict[object, object] = {getattr(simd, name): globals()[name] for name in simd.OPERATIONS}
"""What compiled code calls in place of each operation of `simd`, and of a few of Python's and numpy's functions."""
MEANINGS |= {min: _builtin(operator.lt), max: _builtin(operator.gt), np: _numpy}
