"""ONNX graphs, as skl2onnx, Keras and PyTorch write them: running and copying them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import Error, InputError, require
from pyrulex.models.network.builder import Affine, Unsupported, side_by_side
from pyrulex.models.network.network import Network
from pyrulex.models.readers.onnx_nodes import (
    ACTIVATIONS,
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    STRING,
    Label,
    Logs,
    NodeReader,
    Turned,
)
from pyrulex.models.readers.onnx_patterns import Patterns
from pyrulex.models.readers.sizes import builder_for
from pyrulex.models.readers.source import Source, as_input_error, feed

_SCORE_TYPES = (0, FLOAT, 10, DOUBLE, 16)  # 0 is no tensor, as ZipMap's; 10 and 16 are halves
_PROBABILITIES = ("probabilities", "output_probability")  # skl2onnx's names for that output


@dataclass(frozen=True)
class GraphCopy:
    """Our copy of an ONNX graph. If the graph gives a `label`, the copy gives its scores.

    If it `gives_logs` of probabilities, the copy gives the probabilities themselves.
    """

    network: Network
    label: Label | None
    gives_logs: bool


def is_onnx(model: Any) -> bool:
    """Whether the object is an ONNX ModelProto. It does not import onnx."""
    return type(model).__name__ == "ModelProto"


def load_onnx(path: Path) -> Any:
    """Load and validate an ONNX file, raising an InputError if it is damaged."""
    onnx = require("onnx", "onnx")
    with as_input_error(f"{path} is not a whole ONNX model"):
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
        _constants(model)  # the checker lets a tensor pass that is longer than its shape
    if not (_inputs(model) and model.graph.output):
        raise InputError(f"{path} is not a whole ONNX model: it has no input, or no output")
    return model


def onnx_source(model: Any, columns: Sequence[str] = ()) -> Source:
    """Describe an ONNX model as a Source: how to run it, and its layers if they are readable.

    `columns` are the column names of X.
    """
    names, (answers, gives_labels) = _column_names(model, columns), _answers(model)
    session = cache(lambda: _session(model))
    source = Source(lambda table: _run(model, session(), answers, table, names), heads=len(answers))
    source.frame, source.names = names is not None, names
    if gives_labels and len(answers) == 1:
        stored = _constants(model).get("classes")  # skl2onnx's name for them
        source.output, source.classes = "label", None if stored is None else tuple(stored.tolist())
        if model.producer_name == "skl2onnx" and _last_step(model, answers[0]) == "Binarizer":
            source.output, source.classes = "independent", None
    elif model.producer_name == "skl2onnx":
        source.output = "mean"

    def read(model: Any) -> Network:
        graph = read_graph(model, names)
        scored = answers if graph.label is None else [graph.label.name]
        scoring = cache(lambda: _session(model, scored[0]))

        def scores(table: Any) -> Array:
            found = _run(model, scoring(), scored, table, names)
            return np.exp(found, dtype=float) if graph.gives_logs else found

        if graph.label is not None:
            source.classes = graph.label.classes
            source.output = "independent" if graph.label.each else "label"
        if graph.label is not None or graph.gives_logs:
            source.scores = scores
        return graph.network

    source.read(read, model)
    if source.network is None:
        kinds = {_last_step(model, name) for name in answers}
        source.last_activation = ACTIVATIONS.get(kinds.pop()) if len(kinds) == 1 else None
        shares = [value.name for value in model.graph.output if value.name in _PROBABILITIES]
        if source.classes and len(shares) == 1:
            source.probabilities = lambda table: _run(model, session(), shares, table, names)
    try:
        session()
    except Error as error:
        source.frame = False
        source.from_weights(str(error))
    return source


def _column_names(model: Any, columns: Sequence[str] = ()) -> tuple[str, ...] | None:
    """Return the name of the table column that feeds each input of an ONNX model.

    The result is None unless it has several inputs of one value each. skl2onnx writes `age group`
    as `age_group`, so the inputs are matched with `columns`, the column names of X.
    """
    inputs = _inputs(model)
    if len(inputs) < 2 or any(prod(_shape(model, value)) != 1 for value in inputs):
        return None
    spelled = [re.sub(r"^(?=\d)", "_", re.sub(r"[^\w+]", "_", column)) for column in columns]
    return tuple(
        columns[spelled.index(value.name)] if spelled.count(value.name) == 1 else value.name
        for value in inputs
    )


def _last_step(model: Any, name: str) -> str:
    """Return the type of the ONNX operator that computes the tensor `name`, or "" if none.

    Identity nodes are skipped, and so is the cast to integers after a Binarizer.
    """
    for node in reversed(model.graph.node):
        if name in node.output:
            if node.op_type != "Identity" and _attributes(node).get("to") != INT64:
                return str(node.op_type)
            if node.op_type == "Cast" and _last_step(model, node.input[0]) != "Binarizer":
                return "Cast"
            name = node.input[0]
    return ""


def _answers(model: Any) -> tuple[list[str], bool]:
    """Return the names of the outputs that are the model's answer, and whether they are labels.

    Labels are preferred to scores. An output that depends on no input is left out.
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
    """Open an ONNX Runtime session on the CPU, with the tensor `extra_output` as an output too."""
    runtime = require("onnxruntime", "onnx")
    if extra_output and extra_output not in (value.name for value in model.graph.output):
        model = type(model).FromString(model.SerializeToString())
        model.graph.output.add().name = extra_output
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    with as_input_error("ONNX Runtime cannot open the model"):
        # Other providers may multiply in fewer bits than the allowance for rounding assumes.
        return runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )


def _run(
    model: Any, session: Any, wanted: list[str], table: Any, names: Sequence[str] | None
) -> Array:
    """Run an ONNX model in its runtime `session`, and return the outputs `wanted` as one matrix.

    `table` has the input rows, and `names`, if given, its column name for each input of the model.
    """
    inputs, as_dtype = _inputs(model), require("onnx", "onnx").helper.tensor_dtype_to_np_dtype
    keyed = dict(zip(names or [value.name for value in inputs], inputs, strict=True))
    fed, count = feed(table, {key: _shape(model, v) for key, v in keyed.items()}), len(table)
    fed = {
        v.name: fed[key].astype(as_dtype(v.type.tensor_type.elem_type)) for key, v in keyed.items()
    }
    single = _single_row(model)
    batch = 1 if single else _sizes(inputs[0])[0] or count
    parts = []
    for start in range(0, count, batch):
        rows = np.arange(start, start + batch) % count
        given = {name: x[rows].reshape(single) if single else x[rows] for name, x in fed.items()}
        with as_input_error("ONNX Runtime cannot run the model", length=300):
            results = session.run(wanted, given)
        parts.append(np.hstack([_by_row(result, batch) for result in results]))
    return np.vstack(parts)[:count]


def _by_row(result: Any, rows: int) -> Array:
    """Convert one output of ONNX Runtime to a matrix with so many `rows`."""
    if isinstance(result, list):  # ZipMap gives a dict for each row
        result = np.array([list(row.values()) for row in result])
    if result.shape[:1] != (rows,) and result.shape != (1, rows) and rows > 1:
        raise InputError(f"the model gave the shape {result.shape} for {rows} rows")
    return result.reshape(rows, -1)


def _inputs(model: Any) -> list[Any]:
    """Return the graph's real inputs, without the stored weights that it may list among them."""
    stored = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in stored]


def _sizes(value: Any) -> list[int]:
    """Return a tensor's declared shape, with 0 for each unknown size."""
    return [max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim] or [0]


def _shape(model: Any, value: Any) -> list[int]:
    """Return the shape of an input for one row, without the batch axis."""
    return _single_row(model)[:1] or _sizes(value)[1:]


def _single_row(model: Any) -> list[int]:
    """Return the input shape of an ONNX model that takes one vector and no batch; else []."""
    match list(map(_sizes, _inputs(model))):
        case [[size] | [size, 1] as sizes] if size > 1:
            kinds = [node.op_type for node in model.graph.node]
            products = [node for node in model.graph.node if node.op_type in ("MatMul", "Gemm")]
            if products and not {"Transpose", "Reshape", "Unsqueeze"}.intersection(kinds):
                return sizes if len(sizes) == 1 or products[0].input[0] in _stored(model) else []
    return []


def _stored(model: Any) -> set[str]:
    """Return the names of the graph's constant tensors."""
    constants = (node.output[0] for node in model.graph.node if node.op_type == "Constant")
    return {*constants, *(tensor.name for tensor in model.graph.initializer)}


def _attributes(node: Any) -> dict[str, Any]:
    """Return a node's attributes as Python values, by name."""
    helper = require("onnx", "onnx").helper
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def _constants(model: Any) -> dict[str, Any]:
    """Return the graph's initializers and Constant nodes as arrays, by name."""
    onnx = require("onnx", "onnx")
    as_array = onnx.numpy_helper.to_array
    constants = {tensor.name: as_array(tensor) for tensor in model.graph.initializer}
    for node in model.graph.node:
        for form, value in _attributes(node).items() if node.op_type == "Constant" else ():
            if form.startswith(("value_int", "value_float")):
                constants[node.output[0]] = np.array(value)
            elif form == "value":
                constants[node.output[0]] = as_array(value)
    return constants


def _needed_nodes(model: Any, answers: list[str]) -> list[Any]:
    """List in order the graph's nodes on which the outputs named in `answers` depend.

    A subgraph that spells out a known function, such as GELU, is replaced by one node.
    """
    patterns = Patterns(model.graph.node, _constants(model))
    needed, nodes = set(answers), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            node = patterns.fused(node)
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def read_onnx(model: Any) -> Network:
    """Convert an ONNX model to a Network, which gives class scores where the model gives labels."""
    return read_graph(model).network


def read_graph(model: Any, names: Sequence[str] | None = None) -> GraphCopy:
    """Convert an ONNX model to a Network, or raise Unsupported.

    The result also says how the model's label, if any, follows from the network's scores, and
    whether the model gives their logarithms. `names`, if given, replace the graph's input names.
    """
    (answers, gives_labels), single = _answers(model), _single_row(model)
    reader, values = _start(model)
    for node in _needed_nodes(model, answers):
        if node.output[0] not in values:
            try:
                arguments = [values[name] if name else None for name in node.input]
                results = reader.node(node, _attributes(node), arguments)
            except (ValueError, TypeError, LookupError) as error:
                raise Unsupported(f"cannot read the ONNX node {node.op_type}: {error}") from None
            values.update(zip(node.output, results, strict=False))
    parts: list[Any] = [values.get(name) for name in answers]
    label = parts[0] if gives_labels and len(parts) == 1 else None
    if isinstance(label, Label):
        parts = [label.scores]
    if gives_logs := len(parts) == 1 and isinstance(parts[0], Logs):
        parts = [parts[0].probabilities]
    parts = [p.rows if isinstance(p, Turned) and (single or len(p.rows) == 1) else p for p in parts]
    if gives_labels != isinstance(label, Label) or not all(isinstance(p, Affine) for p in parts):
        raise Unsupported("its outputs are neither scores nor one label")
    y, names = side_by_side(parts), names or _column_names(model)
    network = reader.builder.finish(y, names, origin=model, precision=2.0**-24)
    return GraphCopy(network, label, gives_logs)


def _start(model: Any) -> tuple[NodeReader, dict[str, Any]]:
    """Prepare to convert an ONNX graph: return (a reader for its nodes, its starting tensors).

    The second is a dict of the graph's inputs and constants, by name.
    """
    inputs, single = _inputs(model), _single_row(model)
    kinds = [value.type.tensor_type.elem_type for value in inputs]
    shapes = [_shape(model, value) for value in inputs]
    if not (
        shapes and all(map(prod, shapes)) and {*kinds} <= {FLOAT, DOUBLE, INT32, INT64, STRING}
    ):
        raise Unsupported("the graph's inputs are not numbers or text of a fixed size")
    reader = NodeReader(builder_for(shapes), 1 if single else _sizes(inputs[0])[0])
    values = _constants(model)
    for value, kind, x in zip(inputs, kinds, reader.builder.inputs, strict=True):
        values[value.name] = Turned(x, vector=len(single) == 1) if single else x
        reader.narrowest[value.name] = {np.float32 if kind == FLOAT else np.float64}
        if kind in (INT32, INT64):
            reader.whole.update(x.sources.tolist())
    return reader, values
