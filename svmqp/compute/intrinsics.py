"""The compiled meaning of each operation of `simd`: a vector type for numba, and its instructions in LLVM's terms."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from . import simd
from .jit import leaf
from .simd import BYTES

_INT = ir.IntType(32)


class Vector(types.Type):
    """The numba type of `BYTES` of float32 or float64."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _INT(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT, count), None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors; a scalar fills all lanes."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))
    return [
        value if kind == vector else _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values)
    ]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _unary(builder: Any, name: str, value: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}", value.type, value)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, a, b, a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, b, a, a, b)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            return next((kind(*kinds) for kind in kinds if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _operands(context, builder, signature.args, values)
        return getattr(builder, instruction)(a, b, flags=("contract",))

    infer_global(function)(Template)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


def _lanewise(emit: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    return result(*kinds), lower


def _builtin(typing: Any, function: Callable[..., Any], *kinds: Any) -> Any:
    """One of Python's own functions, for numbers."""
    signature = typing.resolve_function_type(function, tuple(map(types.unliteral, kinds)), {})
    return signature, lambda context, builder, _, values: context.get_function(function, signature)(builder, values)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index], inbounds=True)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).count)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, array, *values), pointer), align=4)

    return Vector(array.dtype)(array, types.intp), lower


@intrinsic
def spread(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _splat(builder, builder.load(_address(context, builder, array, *values)), signature.return_type.count)

    return Vector(array.dtype)(array, types.intp), lower


@intrinsic
def filled(typing: Any, array: Any, value: Any) -> Any:
    vector = Vector(array.dtype)
    return vector(array, array.dtype), lambda _, builder, __, values: _splat(builder, values[1], vector.count)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), lower


@intrinsic
def copy(typing: Any, source: Any, start: Any, target: Any, to: Any, count: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        begin, end = _address(context, builder, source, *values[:2]), _address(context, builder, target, *values[2:4])
        cgutils.raw_memcpy(builder, end, begin, values[4], source.dtype.bitwidth // 8)

    return types.void(source, types.intp, target, types.intp, types.intp), lower


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_smaller, a, a, b) if isinstance(a, Vector) else _builtin(typing, min, a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_larger, a, a, b) if isinstance(a, Vector) else _builtin(typing, max, a, b)


@intrinsic
def where(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    kind = typing.unify_types(types.unliteral(then), types.unliteral(otherwise))
    return kind(types.boolean, kind, kind), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(_where_less, a, a, b, then, otherwise)


@intrinsic
def absolute(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, value: _unary(builder, "fabs", value), a, a)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, value: _unary(builder, "sqrt", value), a, a)


def _riffle(half: int) -> Any:
    def riffle(typing: Any, a: Any, b: Any) -> Any:
        """Half of each vector's lanes, taken in turn."""
        order = [half * a.count // 2 + lane // 2 + lane % 2 * a.count for lane in range(a.count)]
        indices = ir.Constant(ir.VectorType(_INT, a.count), order)
        return _lanewise(lambda builder, left, right: builder.shuffle_vector(left, right, indices), a, a, b)

    return intrinsic(riffle)


riffle_low, riffle_high = _riffle(0), _riffle(1)


def _reduction(combine: Callable[..., Any]) -> Any:
    """Combines a vector's lanes. A number is its own result."""

    def emit(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            indices = (ir.Constant(ir.VectorType(_INT, half), list(range(at, at + half))) for at in (0, half))
            value = combine(builder, *(builder.shuffle_vector(value, value, part) for part in indices))
        return builder.extract_element(value, _INT(0))

    def reduce(typing: Any, a: Any) -> Any:
        return _lanewise(emit, a.dtype, a) if isinstance(a, Vector) else (a(a), lambda _, __, ___, values: values[0])

    return intrinsic(reduce)


total = _reduction(lambda builder, left, right: builder.fadd(left, right))
largest, smallest = _reduction(_larger), _reduction(_smaller)


@intrinsic
def locate(typing: Any, a: Any, value: Any, starts: Any) -> Any:
    def emit(builder: Any, vector: Any, wanted: Any, offsets: Any) -> Any:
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
def exp2(typing: Any, a: Any) -> Any:
    mantissa, bias, degree = (23, 127, 5) if a.dtype.bitwidth == 32 else (52, 1023, 11)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float) -> Any:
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


@intrinsic
def next_ticket(typing: Any, counter: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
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


each, aligned = range, leaf(simd.aligned, allocates=True)

MEANINGS = {getattr(simd, name): meaning for name, meaning in list(globals().items()) if name in simd.OPERATIONS}
"""For each operation of `simd`, what compiled code calls in its place."""
