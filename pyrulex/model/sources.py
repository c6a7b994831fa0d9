"""How to call each kind of model, and what it says about itself."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.errors import InputError, require
from pyrulex.network import Network, from_keras, from_onnx, from_sklearn
from pyrulex.network.builder import Unsupported
from pyrulex.schema import Array, as_table, plain

_REGRESSION_LOSSES = ("mse", "mae", "mape", "msle", "mean", "huber", "logcosh")


@dataclass
class Source:
    """`call` gives the model's own output for a table: an array, or a DataFrame if `frame`.

    `steps` are transformers that come before it. `output` says how to read the output, where the
    model says. Without a `network`, `obstacle` says why.
    """

    call: Callable[[Any], Any]
    network: Network | None = None
    obstacle: str = "the model is a plain function"
    output: str | None = None
    classes: tuple[Any, ...] | None = None
    names: tuple[str, ...] | None = None
    frame: bool | None = None  # None: as X came
    steps: list[Any] = field(default_factory=list)
    probabilities: Callable[[Any], Any] | None = None
    last_activation: str | None = None
    follows_dtype: bool = False

    def read(self, reader: Callable[[Any], Network], model: Any) -> "Source":
        try:
            self.network = reader(model)
        except Unsupported as error:
            self.obstacle = str(error)
        return self


def as_source(model: Any) -> Source:
    if isinstance(model, Network):
        return _network(model) if model.origin is None else as_source(model.origin)
    if isinstance(model, Path) or from_keras.is_keras(model):
        return _keras(model)
    if from_onnx.is_onnx(model):
        return _onnx(model)
    if from_sklearn.is_sklearn(model):
        return _sklearn(model)
    if callable(model) or hasattr(model, "predict"):
        return Source(getattr(model, "predict", model))
    raise InputError(
        "the model must be a Network, a Keras, scikit-learn or ONNX model, a file or a function; "
        f"found a {type(model).__name__}"
    )


def _network(network: Network) -> Source:
    named = network.outputs != tuple(f"y{i}" for i in range(len(network.outputs)))
    source = Source(network.forward, network, frame=False)
    source.names = network.inputs if network.named else None
    last = network.last_layer
    if network.is_threshold or (last and last.activation == "threshold"):
        source.output, source.classes = "independent", network.outputs
    elif named and len(network.outputs) > 1:
        source.classes = network.outputs
    return source


def _sklearn(model: Any) -> Source:
    steps, estimator = from_sklearn.split_pipeline(model)
    names = getattr(estimator, "feature_names_in_", None)

    def quietly(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def call(table: Any) -> Any:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
                return method(table)

        return call

    source = Source(
        quietly(estimator.predict), steps=steps, frame=names is not None, follows_dtype=True
    )
    source.names = None if names is None else tuple(names)
    if not hasattr(estimator, "classes_"):
        source.output = "value"
    else:
        source.classes = tuple(map(plain, estimator.classes_))
        several = (
            getattr(estimator, "out_activation_", "") == "logistic" and estimator.n_outputs_ > 1
        )
        source.output = "independent" if several else "label"
        if hasattr(estimator, "predict_proba"):
            source.probabilities = quietly(estimator.predict_proba)
    return source.read(from_sklearn.read_mlp, estimator)


def _feed(table: Any, shapes: dict[str, list[int]]) -> dict[str, Array]:
    """A table as a model's input tensors: by name if it has their names, else side by side."""
    columns = as_table(table)
    if isinstance(columns, dict):
        if shapes.keys() <= columns.keys():
            return {name: columns[name].reshape(-1, *shape) for name, shape in shapes.items()}
        columns = np.column_stack(list(columns.values()))
    ends = np.cumsum([prod(shape) for shape in shapes.values()])
    if ends[-1] != columns.shape[1]:
        raise InputError(f"the rows have {columns.shape[1]} columns; the model takes {ends[-1]}")
    parts = np.split(columns, ends[:-1], axis=1)
    return {n: part.reshape(-1, *shapes[n]) for n, part in zip(shapes, parts, strict=True)}


def _keras(model: Any) -> Source:
    live = cache(lambda: from_keras.load_keras(model) if isinstance(model, Path) else model)

    def call(table: Any) -> Array:
        keras = require("keras", "tensorflow")
        tensors = getattr(live(), "inputs", None)
        if tensors:
            fed = _feed(table, {t.name: list(t.shape[1:]) for t in tensors})
            flat = [keras.ops.convert_to_tensor(_typed(fed[t.name], t.dtype)) for t in tensors]
            given = keras.tree.pack_sequence_as(live().input, flat) if len(flat) > 1 else flat[0]
        else:
            given = np.asarray(table, np.float32)
        outputs = map(keras.ops.convert_to_numpy, keras.tree.flatten(live()(given, training=False)))
        return np.hstack([output.reshape(len(table), -1) for output in outputs])

    source = Source(call).read(from_keras.read_keras, model)
    if source.network is not None:
        source.frame, source.names = False, source.network.inputs if source.network.named else None
    elif len(tensors := getattr(live(), "inputs", None) or []) > 1:
        scalars = all(prod(tensor.shape[1:]) == 1 for tensor in tensors)
        source.frame, source.names = scalars, tuple(t.name for t in tensors) if scalars else None
    if source.network is None and live().layers:
        activation = getattr(live().layers[-1], "activation", None)
        source.last_activation = getattr(activation, "__name__", None)
    loss = from_keras.loss_config(model)
    options = loss["config"] if isinstance(loss, dict) and "class_name" in loss else loss
    name = str(options.get("name") if isinstance(options, dict) else options)
    name = name.lower().replace("_", "")
    if name.startswith(_REGRESSION_LOSSES):
        source.output = "mean"
    elif name.startswith("binary"):
        logits = isinstance(options, dict) and options.get("from_logits")
        source.output = "binary logit" if logits else "binary probability"
    return source


def _typed(array: Array, dtype: str) -> Any:
    return array.astype(str).tolist() if dtype == "string" else array.astype(dtype)


def _onnx(model: Any) -> Source:
    onnx, inputs = require("onnx", "onnx"), from_onnx.graph_inputs(model)
    shapes = {value.name: from_onnx.input_shape(value) for value in inputs}
    dtypes = {
        value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        for value in inputs
    }
    batch = inputs[0].type.tensor_type.shape.dim[0].dim_value  # 0 if it is free

    @cache
    def session() -> Any:
        runtime = require("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        return runtime.InferenceSession(model.SerializeToString(), options)

    def run(fed: dict[str, Array]) -> Array:
        results = session().run(wanted, {name: fed[name].astype(dtypes[name]) for name in fed})
        return np.hstack([np.reshape(result, (len(result), -1)) for result in results])

    def call(table: Any) -> Array:
        fed, count = _feed(table, shapes), len(table)
        if not batch:
            return run(fed)
        blocks = (np.arange(start, start + batch) % count for start in range(0, count, batch))
        return np.vstack([run({n: x[rows] for n, x in fed.items()}) for rows in blocks])[:count]

    scalars = len(inputs) > 1 and all(prod(shape) == 1 for shape in shapes.values())
    source = Source(call, frame=scalars, names=tuple(shapes) if scalars else None)
    wanted = [value.name for value in model.graph.output]
    stored = from_onnx.constants(model)
    if "classes" in stored:  # skl2onnx's name for them
        source.output, source.classes, wanted = (
            "label",
            tuple(stored["classes"].tolist()),
            wanted[:1],
        )
    elif model.producer_name == "skl2onnx":
        source.output, wanted = "value" if wanted == ["variable"] else "label", wanted[:1]
    return source.read(from_onnx.read_onnx, model)
