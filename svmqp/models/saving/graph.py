"""Records numpy arithmetic as an ONNX graph, so that a kernel's own formula is what gets exported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ValueInfoProto, helper, numpy_helper

Array = np.ndarray

_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.tanh: "Tanh",
    np.maximum: "Max",
    np.minimum: "Min",
    np.matmul: "MatMul",
    np.equal: "Equal",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
}


class Inexpressible(Exception):
    """The arithmetic uses something that has no ONNX operator here; the message names it."""


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


@dataclass(eq=False)
class Graph:
    """Its values' names begin with `prefix`. It needs operator set 13 or later."""

    prefix: str
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)

    def _new_name(self) -> str:
        return f"{self.prefix}_{len(self.nodes) + len(self.constants)}"

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = np.float64) -> "Tensor":
        name = self._new_name()
        self.constants[name] = np.asarray(values, dtype)
        return Tensor(self, name)

    def apply(self, operator: str, *inputs: "Tensor | ArrayLike", name: str = "", **attributes: Any) -> "Tensor":
        """An operator's result. Inputs that are no tensors become float64 constants."""
        names = [(each if isinstance(each, Tensor) else self.constant(each)).name for each in inputs]
        self.nodes.append(Node(operator, names, name or self._new_name(), attributes))
        return Tensor(self, self.nodes[-1].output)

    def proto(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        nodes = [helper.make_node(node.operator, node.inputs, [node.output], **node.attributes) for node in self.nodes]
        constants = [numpy_helper.from_array(values, name) for name, values in self.constants.items()]
        return helper.make_graph(nodes, self.prefix, inputs, outputs, constants)


def declared(name: str, dtype: DTypeLike, shape: list[int | str | None]) -> ValueInfoProto:
    """The declaration of a graph's input or output."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


class Tensor(NDArrayOperatorsMixin):
    """A value in a graph. Operators and numpy's elementwise functions add nodes to that graph."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Tensor":
        if ufunc not in _OPERATORS or method != "__call__":
            raise Inexpressible(f"numpy.{ufunc.__name__}")
        return self.graph.apply(_OPERATORS[ufunc], *inputs)

    def __array_function__(self, function: Callable[..., Any], types: Any, inputs: Any, options: Any) -> "Tensor":
        if function is not np.where:
            raise Inexpressible(f"numpy.{function.__name__}")
        return self.graph.apply("Where", *inputs)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise Inexpressible("a special function")

    def __quotient__(self, a: "Tensor | ArrayLike", b: "Tensor | ArrayLike") -> "Tensor":
        """a / b, but 0 where b is 0."""
        return self.graph.apply("Where", self.graph.apply("Equal", b, 0.0), 0.0, self.graph.apply("Div", a, b))

    def astype(self, dtype: DTypeLike, name: str = "") -> "Tensor":
        return self.graph.apply("Cast", self, name=name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, indices: "Tensor | ArrayLike", axis: int) -> "Tensor":
        indices = indices if isinstance(indices, Tensor) else self.graph.constant(indices, np.int64)
        return self.graph.apply("Gather", self, indices, axis=axis)

    def sum(self, axis: int, keepdims: bool = True) -> "Tensor":
        return self.graph.apply("ReduceSum", self, self.graph.constant([axis], np.int64), keepdims=int(keepdims))

    def argmax(self, axis: int, keepdims: bool = True) -> "Tensor":
        return self.graph.apply("ArgMax", self, axis=axis, keepdims=int(keepdims))

    def max(self, axis: int) -> "Tensor":
        """Not by ReduceMax, whose signature changes with the operator set."""
        return self.graph.apply("GatherElements", self, self.argmax(axis), axis=axis)


def sum_over_features(X: Tensor, Z: Array, term: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Σₖ term(xₖ, zₖ) for each row x of X and z of Z. A loop over k needs no more memory than the result."""
    graph, body = X.graph, Graph(f"{X.graph._new_name()}_loop")
    total, x, z = (Tensor(body, f"{body.prefix}_{name}") for name in ("total", "x", "z"))
    result = total + term(body.apply("Unsqueeze", x, body.constant([1], np.int64)), z)
    inputs = [declared(each.name, float, [None] * rank) for each, rank in ((total, 2), (x, 1), (z, 1))]
    loop = body.proto(inputs, [declared(result.name, float, [None, None])])
    zeros = X.take([0], axis=1) * np.zeros((1, len(Z)))
    return graph.apply("Scan", zeros, graph.apply("Transpose", X), Z.T, body=loop, num_scan_inputs=2)
