"""Lets skl2onnx convert the estimators. It finds these methods by their names, so users register nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from ..support.errors import InputError

if TYPE_CHECKING:
    from ..models.saving.graph import Graph
    from ..models.saving.onnx import Output

_LEAST_OPSET = 13
_ALIAS = "SvmqpEstimator"
_OPTIONS = {"zipmap": [True, False], "nocl": [False], "output_class_labels": [False], "raw_scores": [False]}


class Convertible:
    def onnx_parser(self) -> None:
        """skl2onnx calls this at a class's first conversion. It accepts options only for a registered class."""
        from skl2onnx import update_registered_converter

        update_registered_converter(type(self), _ALIAS, _declare_outputs, _convert, parser=_parse, options=_OPTIONS)

    def onnx_shape_calculator(self) -> Callable[[Any], None]:
        return _declare_outputs

    def onnx_converter(self) -> Callable[[Any, Any, Any], None]:
        return _convert


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: object = None) -> list[Any]:
    """The outputs have the names that skl2onnx gives to those of scikit-learn's SVMs."""
    operator = scope.declare_local_operator(_ALIAS, model)
    operator.inputs = inputs
    names = ["variable"] if is_regressor(model) else ["label", "probabilities" if is_classifier(model) else "scores"]
    for name in names:
        operator.outputs.append(scope.declare_local_variable(name, type(inputs[0].type)()))
    return operator.outputs


def _traced(operator: Any, prefix: str) -> tuple["Graph", list["Output"]]:
    """skl2onnx's outputs: a classifier's labels and a matrix of probabilities or scores, and otherwise columns."""
    from skl2onnx.common.data_types import guess_numpy_type

    from ..models.saving.graph import Graph, Tensor
    from ..models.saving.onnx import outputs_of
    from ..models.saving.sources import as_saved

    saved, graph = as_saved(operator.raw_operator), Graph(prefix)
    dtype = np.dtype(float if guess_numpy_type(operator.inputs[0].type) == np.float64 else np.float32)
    X = graph.apply("Concat", *(Tensor(graph, each.full_name).astype(float) for each in operator.inputs), axis=1)
    first, *others = outputs_of(saved, X, dtype)

    def as_columns(output: "Output", signs: list[int]) -> "Output":
        column = graph.apply("Unsqueeze", output.tensor, graph.constant([1], np.int64))
        return output._replace(tensor=column * graph.constant(signs, output.dtype), columns=len(signs))

    if saved.classes is None:
        return graph, [as_columns(output, [1]) for output in (first, *others)]
    return graph, [first, others[-1] if others[-1].columns else as_columns(others[-1], [-1, 1])]


def _declare_outputs(operator: Any) -> None:
    from skl2onnx.common.data_types import guess_data_type

    for variable, output in zip(operator.outputs, _traced(operator, "draft")[1]):
        example = np.zeros((1, 1), str if output.dtype.hasobject else output.dtype)
        kind = type(guess_data_type(example)[0][1])
        variable.type = kind([None] if output.columns is None else [None, output.columns])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from onnx import numpy_helper

    if container.target_opset < _LEAST_OPSET:
        raise InputError(f"svmqp's estimators need target_opset={_LEAST_OPSET} or later, not {container.target_opset}.")
    graph, outputs = _traced(operator, scope.get_unique_variable_name("svmqp"))
    for variable, output in zip(operator.outputs, outputs):
        graph.apply("Identity", output.tensor, name=variable.full_name)
    for name, values in graph.constants.items():
        tensor = numpy_helper.from_array(values, name)
        # Of a tensor skl2onnx copies only the raw bytes, which hold no text; older onnx would encode a str as ASCII.
        content = np.array(tensor.string_data, object) if values.dtype.hasobject else tensor
        container.add_initializer(name, tensor.data_type, list(values.shape), content)
    for node in graph.nodes:
        name = scope.get_unique_operator_name(node.operator)
        container.add_node(node.operator, node.inputs, [node.output], name=name, **node.attributes)
