"""ONNX graphs, as skl2onnx, Keras and PyTorch write them."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.errors import InputError, require
from pyrulex.network.builder import Affine, Builder, Unsupported, concatenate
from pyrulex.network.network import Network

_ACTIVATIONS = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softmax": "softmax",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "Sign": "threshold",
}
_PASSING = ("Identity", "Dropout", "Flatten", "Reshape", "Squeeze", "ZipMap")
_FLOAT, _DOUBLE = 1, 11


def is_onnx(model: Any) -> bool:
    return type(model).__name__ == "ModelProto"


def load_onnx(path: Path) -> Any:
    onnx = require("onnx", "onnx")
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf and onnx have no common base for theirs
        raise InputError(f"{path} is not a whole ONNX model: {error!s:.200}") from error
    return model


def graph_inputs(model: Any) -> list[Any]:
    stored = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in stored]


def input_shape(value: Any) -> list[int]:
    """Without the batch dimension; 0 stands for an unknown size."""
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim[1:]]


def attributes(node: Any) -> dict[str, Any]:
    helper = require("onnx", "onnx").helper
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def constants(model: Any) -> dict[str, Any]:
    onnx = require("onnx", "onnx")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and "value" in (options := attributes(node)):
            tensors[node.output[0]] = options["value"]
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def read_onnx(model: Any) -> Network:
    inputs = graph_inputs(model)
    kinds = {value.type.tensor_type.elem_type for value in inputs}
    if not all(prod(input_shape(value)) for value in inputs) or not kinds <= {_FLOAT, _DOUBLE}:
        raise Unsupported("the graph's inputs are not floats of a fixed size")
    builder = Builder([prod(input_shape(value)) for value in inputs])
    values = constants(model) | {v.name: x for v, x in zip(inputs, builder.inputs, strict=True)}
    # skl2onnx writes the label first and the probabilities last; the label follows from them.
    has_label = any(node.op_type == "ArgMax" for node in model.graph.node)
    outputs = [value.name for value in model.graph.output][-1 if has_label else 0 :]
    needed = set(outputs)
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input[:1] if node.op_type in _PASSING else node.input)
    for node in model.graph.node:
        if node.output[0] in needed and node.output[0] not in values:
            try:
                arguments = [values.get(name) for name in node.input]
                values[node.output[0]] = _apply(builder, node.op_type, attributes(node), arguments)
            except Unsupported as error:
                raise Unsupported(f"cannot read the ONNX node {node.op_type}: {error}") from None
    y = concatenate([values[name] for name in outputs])
    scalars = len(inputs) > 1 and builder.width == len(inputs)
    names = [value.name for value in inputs] if scalars else None
    return builder.finish(y, names, origin=model, precision=2.0**-24)


def _apply(builder: Builder, kind: str, options: dict[str, Any], arguments: list[Any]) -> Any:
    if options.get("axis", -1) not in (1, -1):
        raise Unsupported("it does not work along the features")
    match kind, arguments:
        case "Dropout", [_, _, np.ndarray() as training] if training:
            raise Unsupported("it is in training mode")
        case "Identity", [x]:
            return x
        case _, [Affine() as x, *_] if kind in _PASSING:
            return x
        case "Cast", [x] if options["to"] in (_FLOAT, _DOUBLE):
            return x
        case "Transpose", [np.ndarray() as matrix]:
            return matrix.transpose(options.get("perm"))
        case "MatMul", [Affine() as x, np.ndarray() as weights]:
            return builder.dense(x, weights)
        case "Gemm", [Affine() as x, np.ndarray() as weights, *bias] if not options.get("transA"):
            product = builder.dense(x, weights.T if options.get("transB") else weights)
            product = product.scaled(options.get("alpha", 1))
            if not bias or bias[0] is None:
                return product
            return _apply(builder, "Add", {}, [product, options.get("beta", 1) * bias[0]])
        case "Add" | "Sub", [Affine() as x, Affine() as y]:
            return x.plus(y.scaled(1 if kind == "Add" else -1))
        case "Add" | "Sub", [Affine() as x, np.ndarray() as shift]:
            return x.scaled(1, shift if kind == "Add" else -shift)
        case "Add" | "Sub", [np.ndarray() as shift, Affine() as x]:
            return x.scaled(1 if kind == "Add" else -1, shift)
        case "Mul", [Affine() as x, np.ndarray() as scale] | [np.ndarray() as scale, Affine() as x]:
            return x.scaled(scale)
        case "Div", [Affine() as x, np.ndarray() as scale]:
            return x.scaled(1 / scale.astype(float))
        case "Scaler", [Affine() as x]:
            return x.scaled(1, -np.array(options["offset"])).scaled(options["scale"])
        case "BatchNormalization", [Affine() as x, scale, shift, mean, variance]:
            return x.normalised(mean, variance + options.get("epsilon", 1e-5), scale, shift)
        case "Concat", parts if all(isinstance(part, Affine) for part in parts):
            return concatenate(parts)
        case "LeakyRelu", [Affine() as x]:
            return builder.activate(x, "leaky_relu", options.get("alpha", 0.01))
        case "Elu", [Affine() as x]:
            return builder.activate(x, "elu", options.get("alpha", 1.0))
        case _, [Affine() as x] if kind in _ACTIVATIONS:
            return builder.activate(x, _ACTIVATIONS[kind])
    raise Unsupported("it is not a dense, activation or normalisation step")
