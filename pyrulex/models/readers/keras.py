"""Keras models, live or saved: running them, and handing their layers over to be copied."""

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
from pyrulex.models.readers.keras_file import Config, KerasFile, LayerPath
from pyrulex.models.readers.keras_layers import (
    column_names,
    config_inputs,
    convert,
    live_layer,
    model_section,
    tensor_ends,
)
from pyrulex.models.readers.source import Source, feed

_REGRESSION_LOSSES = ("mse", "mae", "mape", "msle", "mean", "huber", "logcosh")
_SINGLE = ("leaky_relu", "gelu")  # TensorFlow holds their constants as float32 in any model


def is_keras(model: Any) -> bool:
    return isinstance(model, KerasFile) or any(
        c.__name__ == "Model" and c.__module__.startswith("keras") for c in type(model).mro()
    )


def keras_source(model: Any) -> Source:
    """How to run a live model or a KerasFile, with our copy of it where one can be read."""
    with model.reading() if isinstance(model, KerasFile) else nullcontext():
        return _source(model)


def _source(model: Any) -> Source:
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
    if not saved and _own_predict(model):  # so its layers and its loss say nothing of its answer
        return replace(source, heads=1, last_activation=None)
    compiled = model.config.get("compile_config") if saved else _compile_config(model)
    readings = set(map(_reading, _losses((compiled or {}).get("loss"))))
    source.output = readings.pop() if len(readings) == 1 else None
    return source


def _as_it_runs(network: Network) -> Network:
    """Our copy, with the rounding of `predict` on this machine and with Keras's settings."""
    floatx = require("keras", "tensorflow").config.floatx()  # `predict` casts its input to this
    if floatx not in ("float32", "float64"):
        raise Unsupported(f"Keras is set to compute in {floatx}")
    if floatx == "float32" or any(layer.activation in _SINGLE for layer in network.layers):
        network = replace(network, precision=max(network.precision, 2.0**-24))
    return with_short_operands(network, keras_operand_precision())


def _compile_config(model: Any) -> Config | None:
    return model.get_compile_config() if model.compiled else None


def _losses(entry: Any) -> list[Any]:
    """One serialised loss for each output that has one."""
    if isinstance(entry, dict) and entry.get("class_name") == "__tuple__":
        return list(entry["config"])
    if isinstance(entry, dict) and "class_name" not in entry:
        return list(entry.values())
    return entry if isinstance(entry, list) else [entry]


def _reading(loss: Any) -> str | None:
    """What a loss says about the output that it was applied to."""
    options = loss.get("config") if isinstance(loss, dict) else loss
    name = str(options.get("name") if isinstance(options, dict) else options)
    name = name.lower().replace("_", "")
    if name.startswith("binary"):
        logits = isinstance(options, dict) and options.get("from_logits")
        return "binary logit" if logits else "binary probability"
    return "mean" if name.startswith(_REGRESSION_LOSSES) else None


def _structure(model: Any) -> Any:
    """The input tensors as the model takes them: alone, in a list or in a dict."""
    return (getattr(model, "_functional", None) or model).input  # a Sequential wraps one


def _live_inputs(model: Any) -> dict[str, Any]:
    """The input tensors by name, in the order in which Keras flattens them."""
    tensors = getattr(model, "inputs", None) or []
    if tensors and isinstance(keyed := _structure(model), dict) and len(keyed) == len(tensors):
        return dict(sorted(keyed.items()))
    return {tensor.name: tensor for tensor in tensors}


def _is_own(function: Any) -> bool:
    """Whether a class, function or method is Keras's or TensorFlow's, and not the user's."""
    return str(getattr(function, "__module__", "")).split(".")[0] in ("keras", "tensorflow")


def _own_predict(model: Any) -> bool:
    """Whether the user has changed what `predict` does."""
    return not (_is_own(model.predict) and _is_own(model.predict_step))


def _run(model: Any, table: Any) -> Array:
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
    if _own_predict(model):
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
    """What `model.predict` gives, without the time that it takes to set up its loop.

    `predict_on_batch` runs the same compiled function. `model(x)` does not, and rounds otherwise.
    """
    replicas = getattr(getattr(model, "distribute_strategy", None), "num_replicas_in_sync", 1)
    if replicas > 1 or not _is_own(model.predict_on_batch):
        return model.predict(keras.tree.map_structure(partial(_tensor, keras), given), verbose=0)
    # XLA compiles anew for each size of batch, so rows are repeated up to a power of two.
    size = max(32, 1 << (rows - 1).bit_length()) if model.jit_compile else rows
    batch = keras.tree.map_structure(lambda x: _tensor(keras, x[np.arange(size) % rows]), given)
    return keras.tree.map_structure(
        lambda y: y[:rows] if size > rows else y, model.predict_on_batch(batch)
    )


def _tensor(keras: Any, array: Array) -> Any:
    """An input as `predict` passes it on, which casts all floats to Keras's default type."""
    if array.dtype.kind == "f":
        array = array.astype(keras.config.floatx())
    return keras.ops.convert_to_tensor(array.tolist() if array.dtype.kind == "U" else array)


def _texts(array: Array) -> Array:
    """Keras has no gap among strings but the empty one."""
    return np.where(gaps(array.ravel()).reshape(array.shape), "", array.astype(str))


def _last_activation(model: Any) -> str | None:
    """The activation that all outputs of a black box end in, as far as its layers show."""
    outputs = getattr(model, "outputs", None)
    ends = [t._keras_history.operation for t in outputs] if outputs else model.layers[-1:]
    names = set()
    for end in ends:
        function = getattr(end, "activation", type(end))
        if is_keras(end):
            names.add(_last_activation(end))
        else:
            names.add(getattr(function, "__name__", "").lower() if _is_own(function) else None)
    name = names.pop() if len(names) == 1 else None
    return name if name in ACTIVATIONS else None


def read_keras(model: Any) -> Network:
    """Our copy of a live model or a KerasFile."""
    if isinstance(model, KerasFile):
        config = model.config
        with model.weight_file() as file:
            return convert(config, partial(model.weights, file), model)
    if not model.built:
        raise InputError("the Keras model has no weights yet; build or train it first")
    if _own_predict(model):
        raise Unsupported("the model has a predict of its own")
    try:
        config = _live_config(model)
    except (NotImplementedError, TypeError) as error:
        raise Unsupported(f"Keras cannot describe one of its layers: {error!s:.200}") from error
    return convert(config, partial(_live_weights, model), model)


def _live_config(layer: Any) -> Config:
    """A live layer's configuration, put right where Keras leaves out what the layer does."""
    keras = require("keras", "tensorflow")
    if not (_is_own(layer.call) and _is_own(layer.__call__)) or "call" in vars(layer):
        raise Unsupported(f"{layer.name!r} ({type(layer).__name__}) is not Keras's own code")
    if isinstance(layer, keras.Sequential):  # its own configuration lists a reused layer once
        layers = [_live_config(inner) for inner in layer._layers]
        return {"class_name": "Sequential", "config": {"name": layer.name, "layers": layers}}
    config = keras.saving.serialize_keras_object(layer)
    if is_keras(layer):
        inner = {part.name: part for part in layer.layers}
        for entry in config["config"].get("layers", []):
            if entry["name"] in inner:
                entry |= _live_config(inner[entry["name"]])
    elif hasattr(layer, "activation"):  # a name in the configuration may be a user's function
        function = layer.activation
        if isinstance(function, keras.Layer):
            config["config"]["activation"] = _live_config(function)
        else:
            known = _is_own(function) and hasattr(function, "__name__")
            config["config"]["activation"] = function.__name__ if known else repr(function)
    return config


def _live_weights(model: Any, names: LayerPath) -> list[Array]:
    layer = live_layer(model, names)
    if type(layer).__name__ == "Normalization":  # it computes with these, which can lag its weights
        to_numpy = require("keras", "tensorflow").ops.convert_to_numpy
        return [to_numpy(layer.mean), to_numpy(layer.variance)]
    return layer.get_weights()
