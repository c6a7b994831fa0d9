"""Running a Keras model, live or saved, and finding out what its inputs and outputs mean."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from pyrulex.data.values import Array, gaps
from pyrulex.errors import Error, InputError, require
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.bounds import with_short_operands
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.network import Network
from pyrulex.models.readers.devices import keras_operand_precision
from pyrulex.models.readers.keras_config import (
    column_names,
    config_inputs,
    has_custom_predict,
    is_library_code,
    model_section,
    tensor_ends,
)
from pyrulex.models.readers.keras_file import KerasFile
from pyrulex.models.readers.keras_layers import read_keras
from pyrulex.models.readers.source import Source, feed

_REGRESSION_LOSSES = ("mse", "mae", "mape", "msle", "mean", "huber", "logcosh")
_SINGLE = ("leaky_relu", "gelu")  # TensorFlow holds their constants as float32 in any model


def is_keras(model: Any) -> bool:
    """Whether the object is a live Keras model or a KerasFile. It does not import Keras."""
    return isinstance(model, KerasFile) or any(
        c.__name__ == "Model" and c.__module__.startswith("keras") for c in type(model).mro()
    )


def keras_source(model: Any) -> Source:
    """Describe a live or saved Keras model: how to run it, and its layers if they are readable."""
    with model.reading() if isinstance(model, KerasFile) else nullcontext():
        return _source(model)


def _source(model: Any) -> Source:
    """Describe a Keras model as a Source: how to run it, its layers, inputs and kind of output.

    If Keras cannot load a saved model, the network read from its weights runs in its place.
    """
    source = Source(lambda table: _run(live, table), frame=False).read(read_keras, model)
    saved = isinstance(model, KerasFile)
    try:
        live = model.live if saved else model
    except Error as error:
        inputs = config_inputs(model.config) if source.network else {}
        keyed = isinstance(model_section(model.config).get("input_layers"), dict)
        source.heads = len(tensor_ends(model_section(model.config).get("output_layers", []))) or 1
        source.from_weights(str(error))
    else:
        inputs = {name: tensor.shape[1:] for name, tensor in _live_inputs(live).items()}
        keyed = bool(inputs) and isinstance(_structure(live), dict)
        source.heads = len(getattr(live, "outputs", None) or [None])
        if (network := source.network) is not None:
            source.network = None
            source.read(_as_it_runs, network)
        source.frame = source.network is None and column_names(inputs) is not None
        source.last_activation = source.last_activation or _last_activation(live)
    source.names = column_names(inputs)
    source.keys = tuple(inputs) if keyed and len(inputs) > 1 else ()
    if not saved and has_custom_predict(
        model
    ):  # so its layers and its loss say nothing of its answer
        return replace(source, heads=1, last_activation=None)
    compiled = model.config.get("compile_config") if saved else model.get_compile_config()
    readings = set(map(_reading, _losses((compiled or {}).get("loss"))))
    source.output = readings.pop() if len(readings) == 1 else None
    return source


def _as_it_runs(network: Network) -> Network:
    """Return the network with its rounding allowance widened for Keras's float type and device."""
    floatx = require("keras", "tensorflow").config.floatx()  # `predict` casts its input to this
    if floatx not in ("float32", "float64"):
        raise Unsupported(f"Keras is set to compute in {floatx}")
    if floatx == "float32" or any(layer.activation in _SINGLE for layer in network.layers):
        network = replace(network, precision=max(network.precision, 2.0**-24))
    return with_short_operands(network, keras_operand_precision())


def _losses(entry: Any) -> list[Any]:
    """Flatten the "loss" entry of a compile configuration to a list of serialised losses."""
    if isinstance(entry, dict) and entry.get("class_name") == "__tuple__":
        return list(entry["config"])
    if isinstance(entry, dict) and "class_name" not in entry:
        return list(entry.values())
    return entry if isinstance(entry, list) else [entry]


def _reading(loss: Any) -> str | None:
    """Return the kind of output that a serialised loss implies, such as "binary logit", or None."""
    options = loss.get("config") if isinstance(loss, dict) else loss
    name = str(options.get("name") if isinstance(options, dict) else options)
    name = name.lower().replace("_", "")
    if name.startswith("binary"):
        logits = isinstance(options, dict) and options.get("from_logits")
        return "binary logit" if logits else "binary probability"
    return "mean" if name.startswith(_REGRESSION_LOSSES) else None


def _structure(model: Any) -> Any:
    """Return the model's input tensors as it takes them: alone, in a list or in a dict."""
    is_sequential = isinstance(model, require("keras", "tensorflow").Sequential)
    return model.inputs[0] if is_sequential else model.input


def _live_inputs(model: Any) -> dict[str, Any]:
    """Return the model's input tensors by name, in the order in which Keras flattens them."""
    tensors = getattr(model, "inputs", None) or []
    if tensors and isinstance(keyed := _structure(model), dict) and len(keyed) == len(tensors):
        return dict(sorted(keyed.items()))
    return {tensor.name: tensor for tensor in tensors}


def _run(model: Any, table: Any) -> Array:
    """Run a live model on a table, and return all its outputs side by side in one matrix."""
    keras = require("keras", "tensorflow")
    given: Any = table
    if tensors := _live_inputs(model):
        fed = feed(table, {name: tensor.shape[1:] for name, tensor in tensors.items()})
        flat = [
            _texts(fed[name]) if tensor.dtype == "string" else fed[name].astype(tensor.dtype)
            for name, tensor in tensors.items()
        ]
        given = keras.tree.pack_sequence_as(_structure(model), flat)
    else:
        given = np.asarray(table, keras.config.floatx())
    if has_custom_predict(model):
        parameters = signature(model.predict).parameters.values()
        can_be_quiet = any(p.name == "verbose" or p.kind == p.VAR_KEYWORD for p in parameters)
        given = keras.tree.map_structure(
            lambda x: _tensor(keras, x) if x.dtype.kind == "U" else x, given
        )
        result = model.predict(given, **({"verbose": 0} if can_be_quiet else {}))
    else:
        result = _predict(keras, model, given, len(table))
    outputs = [
        part if isinstance(part, np.ndarray) else keras.ops.convert_to_numpy(part)
        for part in keras.tree.flatten(result)
    ]
    if len(outputs) > 1 and not tensors:
        raise InputError(
            f"the model has {len(outputs)} outputs; pass a function that gives the one you mean"
        )
    outputs = [o.astype(np.float32) if "bfloat" in o.dtype.name else o for o in outputs]
    return np.hstack([output.reshape(len(table), -1) for output in outputs])


def _predict(keras: Any, model: Any, given: Any, rows: int) -> Any:
    """Compute what `model.predict` gives, without the time that it takes to set up its loop.

    `predict_on_batch` runs the same compiled function. `model(x)` does not, and rounds otherwise.
    """
    replicas = getattr(getattr(model, "distribute_strategy", None), "num_replicas_in_sync", 1)
    if replicas > 1 or not is_library_code(model.predict_on_batch):
        return model.predict(keras.tree.map_structure(partial(_tensor, keras), given), verbose=0)
    # XLA compiles anew for each size of batch, so rows are repeated up to a power of two.
    size = max(32, 1 << (rows - 1).bit_length()) if model.jit_compile else rows
    batch = keras.tree.map_structure(lambda x: _tensor(keras, x[np.arange(size) % rows]), given)
    return keras.tree.map_structure(
        lambda y: y[:rows] if size > rows else y, model.predict_on_batch(batch)
    )


def _tensor(keras: Any, array: Array) -> Any:
    """Convert an array to a tensor as `predict` does, casting floats to Keras's default type."""
    if array.dtype.kind == "f":
        array = array.astype(keras.config.floatx())
    return keras.ops.convert_to_tensor(array.tolist() if array.dtype.kind == "U" else array)


def _texts(array: Array) -> Array:
    """Convert an array to strings, writing each missing value as "", as Keras expects."""
    return np.where(gaps(array.ravel()).reshape(array.shape), "", array.astype(str))


def _last_activation(model: Any) -> str | None:
    """Return the name of the activation that all the model's outputs end in, or None."""
    outputs = getattr(model, "outputs", None)
    # No public attribute says which layer made a tensor. Without this one, we do not know.
    histories = [getattr(tensor, "_keras_history", None) for tensor in outputs or ()]
    ends = [getattr(history, "operation", None) for history in histories] or model.layers[-1:]
    names = set()
    for end in ends:
        function = getattr(end, "activation", type(end))
        if is_keras(end):
            names.add(_last_activation(end))
        else:
            names.add(
                getattr(function, "__name__", "").lower() if is_library_code(function) else None
            )
    name = names.pop() if len(names) == 1 else None
    return name if name in ACTIVATIONS else None
