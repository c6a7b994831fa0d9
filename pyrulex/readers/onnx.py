"""ONNX graphs, as skl2onnx, Keras and PyTorch write them: running them, and copying their weights.

An operator, attribute or argument that is not listed here makes the model a black box.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import Error, InputError, listing, require
from pyrulex.network.builder import (
    Affine,
    Builder,
    Unsupported,
    arithmetic,
    concatenate,
    side_by_side,
)
from pyrulex.network.network import Network
from pyrulex.readers.source import Source, feed

_ACTIVATIONS = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "Sign": "threshold",
}
_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_ATTRIBUTES = {
    "ArgMax": ("axis", "keepdims", "select_last_index"),
    "BatchNormalization": ("epsilon", "momentum", "training_mode"),
    "Cast": ("to", "saturate"),
    "Concat": ("axis",),
    "Dropout": ("seed", "ratio"),
    "Elu": ("alpha",),
    "Flatten": ("axis",),
    "Gemm": ("alpha", "beta", "transA", "transB"),
    "LeakyRelu": ("alpha",),
    "Reshape": ("allowzero",),
    "Scaler": ("offset", "scale"),
    "Softmax": ("axis",),
    "Squeeze": ("axes",),
    "Transpose": ("perm",),
    "Unsqueeze": ("axes",),
}
_FLOAT, _INT32, _INT64, _DOUBLE = 1, 6, 7, 11
_SCORE_TYPES = (0, _FLOAT, 10, _DOUBLE, 16)  # 0 is no tensor, as ZipMap's; 10 and 16 are halves


@dataclass(frozen=True)
class _Label:
    """The class of the largest of `scores`, which is the tensor `name` of the graph."""

    scores: Affine
    name: str
    classes: tuple[Any, ...]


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


def onnx_source(model: Any) -> Source:
    """How to run a graph, with our copy of it where one can be read."""
    shapes = {value.name: _shape(value) for value in _inputs(model)}
    answers, gives_labels = _answers(model)
    scalars = len(shapes) > 1 and all(prod(shape) == 1 for shape in shapes.values())
    source = Source(lambda table: _run(model, session(), answers, table), heads=len(answers))
    source.frame, source.names = scalars, tuple(shapes) if scalars else None
    if gives_labels and len(answers) == 1:
        stored = _constants(model).get("classes")  # skl2onnx's name for them
        source.output, source.classes = "label", None if stored is None else tuple(stored.tolist())
    elif model.producer_name == "skl2onnx":
        source.output = "mean"

    def read(model: Any) -> Network:
        network, label = _read(model)
        if label is not None:
            scoring = cache(lambda: _session(model, label.name))
            source.classes = label.classes
            source.scores = lambda table: _run(model, scoring(), [label.name], table)
        return network

    source.read(read, model)
    if source.network is None:
        kinds = {node.op_type for node in model.graph.node if set(node.output) & set(answers)}
        source.last_activation = _ACTIVATIONS.get(kinds.pop()) if len(kinds) == 1 else None
    session = cache(lambda: _session(model))
    try:
        session()
    except Error as error:
        source.frame = False
        source.from_weights(str(error))
    return source


def _answers(model: Any) -> tuple[list[str], bool]:
    """The outputs that are the model's answer, and whether they are labels.

    A label is the answer wherever there is one. An output that reads no input is none.
    """
    reached = {value.name for value in _inputs(model)}
    for node in model.graph.node:
        has_body = any(item.HasField("g") for item in node.attribute)
        if has_body or reached.intersection(node.input):
            reached.update(node.output)
    outputs = [value for value in model.graph.output if value.name in reached] or model.graph.output
    labels = [v.name for v in outputs if v.type.tensor_type.elem_type not in _SCORE_TYPES]
    return labels or [value.name for value in outputs], bool(labels)


def _session(model: Any, extra_output: str | None = None) -> Any:
    runtime = require("onnxruntime", "onnx")
    if extra_output and extra_output not in (value.name for value in model.graph.output):
        model = type(model).FromString(model.SerializeToString())
        model.graph.output.add().name = extra_output
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    try:
        return runtime.InferenceSession(model.SerializeToString(), options)
    except Exception as error:  # its errors have no common base
        raise InputError(f"ONNX Runtime cannot open the model: {error!s:.200}") from error


def _run(model: Any, session: Any, wanted: list[str], table: Any) -> Array:
    """The outputs `wanted`, side by side."""
    inputs, as_dtype = _inputs(model), require("onnx", "onnx").helper.tensor_dtype_to_np_dtype
    fed, count = feed(table, {value.name: _shape(value) for value in inputs}), len(table)
    fed = {v.name: fed[v.name].astype(as_dtype(v.type.tensor_type.elem_type)) for v in inputs}
    batch = inputs[0].type.tensor_type.shape.dim[0].dim_value or count
    parts = []
    for start in range(0, count, batch):
        rows = np.arange(start, start + batch) % count
        results = session.run(wanted, {name: x[rows] for name, x in fed.items()})
        parts.append(np.hstack([_by_row(result, batch) for result in results]))
    return np.vstack(parts)[:count]


def _by_row(result: Any, rows: int) -> Array:
    if isinstance(result, list):  # ZipMap gives a dict for each row
        result = np.array([list(row.values()) for row in result])
    if result.shape[:1] != (rows,) and result.shape != (1, rows) and rows > 1:
        raise InputError(f"the model gave the shape {result.shape} for {rows} rows")
    return result.reshape(rows, -1)


def _inputs(model: Any) -> list[Any]:
    stored = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in stored]


def _shape(value: Any) -> list[int]:
    """Without the batch dimension; 0 stands for an unknown size."""
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim[1:]]


def _attributes(node: Any) -> dict[str, Any]:
    helper = require("onnx", "onnx").helper
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def _constants(model: Any) -> dict[str, Any]:
    onnx = require("onnx", "onnx")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and "value" in (options := _attributes(node)):
            tensors[node.output[0]] = options["value"]
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def read_onnx(model: Any) -> Network:
    """Our copy of a graph. If the graph gives a label, its outputs are the scores behind that."""
    return _read(model)[0]


def _read(model: Any) -> tuple[Network, _Label | None]:
    inputs, (answers, gives_labels) = _inputs(model), _answers(model)
    kinds = {value.type.tensor_type.elem_type for value in inputs}
    shapes = list(map(_shape, inputs))
    if not (shapes and all(map(prod, shapes)) and kinds <= {_FLOAT, _DOUBLE}):
        raise Unsupported("the graph's inputs are not floats of a fixed size")
    reader = _Reader(Builder(shapes), inputs[0].type.tensor_type.shape.dim[0].dim_value)
    values = _constants(model)
    values |= {value.name: x for value, x in zip(inputs, reader.builder.inputs, strict=True)}
    needed = set(answers)
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
    for node in model.graph.node:
        if needed.intersection(node.output) and node.output[0] not in values:
            try:
                if needed.intersection(filter(None, node.output[1:])):
                    raise Unsupported("its second output is used")
                values[node.output[0]] = reader.node(node, [values.get(n) for n in node.input])
            except (ValueError, TypeError, LookupError) as error:
                raise Unsupported(f"cannot read the ONNX node {node.op_type}: {error}") from None
    parts: list[Any] = [values.get(name) for name in answers]
    label = parts[0] if gives_labels and len(parts) == 1 else None
    if not (isinstance(label, _Label) or all(isinstance(part, Affine) for part in parts)):
        raise Unsupported("its outputs are neither scores nor one label")
    y = side_by_side(parts if label is None else [label.scores])
    scalars = len(inputs) > 1 and reader.builder.width == len(inputs)
    names = [value.name for value in inputs] if scalars else None
    return reader.builder.finish(y, names, origin=model, precision=2.0**-24), label


@dataclass(frozen=True)
class _Reader:
    builder: Builder
    batch: int  # 0 if the graph leaves it open

    def node(self, node: Any, arguments: list[Any]) -> Any:
        kind, options = node.op_type, _attributes(node)
        if node.domain not in ("", "ai.onnx", "ai.onnx.ml"):
            raise Unsupported(f"it is of the domain {node.domain!r}")
        if unknown := options.keys() - set(_ATTRIBUTES.get(kind, ())):
            raise Unsupported(f"it has the attribute {listing(sorted(unknown))}")
        while arguments and arguments[-1] is None:  # optional inputs that are left out
            arguments.pop()
        match kind, arguments:
            case "Identity", [x]:
                return x
            case "Transpose", [np.ndarray() as matrix]:
                return matrix.transpose(options.get("perm"))
            case "Cast", [np.ndarray() as constant] if options["to"] in (_FLOAT, _DOUBLE):
                return constant.astype(float)
            case "ArgMax", [Affine() as x]:
                scores = x.along(options.get("axis", 0))
                return _Label(scores, node.input[0], tuple(range(len(x))))
            case "ArrayFeatureExtractor", [np.ndarray(ndim=1) as table, _Label() as label]:
                return _renamed(label, table)
            case "Reshape" | "Squeeze" | "Flatten", [_Label() as label, *_]:
                return label
            case "Cast", [_Label() as label] if options["to"] in (_INT32, _INT64):
                return replace(label, classes=tuple(map(int, label.classes)))
            case _, [left, right] if kind in _ARITHMETIC:
                return arithmetic(_ARITHMETIC[kind], left, right)
            case "Concat", parts if all(isinstance(part, Affine) for part in parts):
                return concatenate(parts, options["axis"])
            case _, [Affine() as x, *constants]:
                if all(c is None or isinstance(c, np.ndarray) for c in constants):
                    return self.step(kind, options, x, constants)
        raise Unsupported("it is not a dense, activation or normalisation step")

    def step(self, kind: str, options: dict[str, Any], x: Affine, constants: list[Any]) -> Affine:
        """An operator on one tensor, whose other arguments are constants."""
        builder = self.builder
        match kind, constants:
            case "Dropout", [] | [_]:
                return x
            case "Dropout", [_, training] if not training:
                return x
            case "Cast", [] if options["to"] in (_FLOAT, _DOUBLE):
                return x
            case "Flatten", [] if x.axis(options.get("axis", 1)) == 0:
                return x.reshaped([-1])
            case "Reshape", [shape] if shape[0] in (-1, 0, self.batch):
                return x.reshaped([size or x.shape[i] for i, size in enumerate(shape[1:])])
            case "Squeeze" | "Unsqueeze", [] | [_] if constants or "axes" in options:
                axes = tuple(np.ravel(constants or options["axes"]).tolist())
                change = np.squeeze if kind == "Squeeze" else np.expand_dims
                batch, *shape = change(np.empty((0, *x.shape)), axes).shape
                if not batch:
                    return x.reshaped(shape)
            case "MatMul", [weights]:
                return builder.dense(x, weights)
            case "Gemm", [weights, *bias] if not options.get("transA"):
                product = builder.dense(x, weights.T if options.get("transB") else weights)
                shift = options.get("beta", 1) * bias[0].astype(float) if bias else 0
                return product.scaled(options.get("alpha", 1), shift)
            case "Neg", []:
                return x.scaled(-1)
            case "Scaler", []:
                return x.scaled(1, -np.array(options["offset"])).scaled(options["scale"])
            case "BatchNormalization", [_, _, _, _] if not options.get("training_mode"):
                scale, shift, mean, variance = (part.astype(float) for part in constants)
                variance += options.get("epsilon", 1e-5)
                y = x.along(1).reshaped([-1]).normalised(mean, variance, scale, shift)
                return y.reshaped(x.shape)
            case "Softmax", [] if "axis" in options or len(x.shape) == 1:
                return builder.activate(x.along(options.get("axis", 1)), "softmax")
            case "LeakyRelu", []:
                return builder.activate(x, "leaky_relu", options.get("alpha", 0.01))
            case "Elu", []:
                return builder.activate(x, "elu", options.get("alpha", 1.0))
            case _, [] if kind in _ACTIVATIONS:
                return builder.activate(x, _ACTIVATIONS[kind])
        raise Unsupported("it is not a dense, activation or normalisation step")


def _renamed(label: _Label, table: Array) -> _Label:
    classes = tuple(table[list(label.classes)].tolist())
    if len(set(classes)) < len(classes):
        raise Unsupported("it gives several scores one label")
    return replace(label, classes=classes)
