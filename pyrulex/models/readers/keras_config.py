"""A Keras model's configuration: taking it from a live model, and reading its inputs and calls."""

import re
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from pyrulex.errors import require
from pyrulex.models.network.builder import Affine
from pyrulex.models.network.columns import Unsupported
from pyrulex.models.readers.keras_file import Config

_INPUT_TYPES = ("float64", "float32", "int32", "int64", "string")
_UNNAMED = re.compile(r"(input|input_layer|keras_tensor)(_\d+)?")


def is_library_code(function: Any) -> bool:
    """Whether a class, function or method is Keras's or TensorFlow's, and not the user's."""
    return str(getattr(function, "__module__", "")).split(".")[0] in ("keras", "tensorflow")


def has_custom_predict(model: Any) -> bool:
    """Whether the user has overridden the model's `predict` or `predict_step`."""
    return not (is_library_code(model.predict) and is_library_code(model.predict_step))


def live_config(layer: Any) -> Config:
    """Serialise a live layer or model, adding what Keras leaves out about its behaviour.

    Raises Unsupported for a layer that runs the user's own code.
    """
    keras = require("keras", "tensorflow")
    if not (is_library_code(layer.call) and is_library_code(layer.__call__)) or "call" in vars(
        layer
    ):
        raise Unsupported(f"{layer.name!r} ({type(layer).__name__}) is not Keras's own code")
    if isinstance(layer, keras.Sequential):  # its own configuration lists a reused layer once
        layers = [live_config(inner) for inner in layer.layers]
        for tensor in getattr(layer, "inputs", ()):  # `layers` leaves out the input layer
            start = {"name": tensor.name, "batch_shape": tensor.shape, "dtype": tensor.dtype}
            layers.insert(0, {"class_name": "InputLayer", "config": start})
        return {"class_name": "Sequential", "config": {"name": layer.name, "layers": layers}}
    config = keras.saving.serialize_keras_object(layer)
    if isinstance(layer, keras.Model):
        inner = {part.name: part for part in layer.layers}
        for entry in config["config"].get("layers", []):
            if entry["name"] in inner:
                entry |= live_config(inner[entry["name"]])
    elif hasattr(layer, "activation"):  # a name in the configuration may be a user's function
        function = layer.activation
        if isinstance(function, keras.Layer):
            config["config"]["activation"] = live_config(function)
        else:
            known = is_library_code(function) and hasattr(function, "__name__")
            config["config"]["activation"] = function.__name__ if known else repr(function)
    return config


def column_names(inputs: dict[str, Any]) -> tuple[str, ...] | None:
    """Return the names of a Keras model's inputs, if each stands for one column of a table.

    `inputs` maps names to shapes. The result is None unless there are several inputs, each of a
    single value, and not all have Keras's default names.
    """
    scalars = len(inputs) > 1 and all(None not in s and prod(s) == 1 for s in inputs.values())
    return tuple(inputs) if scalars and not all(map(_UNNAMED.fullmatch, inputs)) else None


def model_section(config: Config) -> Config:
    """Return the part of a model's configuration that has its layers, inputs and outputs.

    Before Keras 2.2.3, that part of a Sequential was just the list of its layers.
    """
    own = config.get("config", {})
    return own if isinstance(own, dict) else {"layers": own}


def tensor_ends(entry: Any) -> list[list[Any]]:
    """List the tensors in the "input_layers" or "output_layers" entry of a Keras configuration.

    Each is given as [layer name, index of the layer's call, index of that call's output].
    """
    if isinstance(entry, dict):
        entry = [entry[name] for name in sorted(entry)]
    if entry and isinstance(entry[0], str):
        return [entry]
    return [end for part in entry for end in tensor_ends(part)]


def config_inputs(config: Config) -> dict[str, list[Any]]:
    """Return the shape of each input of a model, without the batch, by its key or its name."""
    section = model_section(config)
    layers = {layer["config"]["name"]: layer["config"] for layer in section["layers"]}
    entry = section.get("input_layers", [])
    names = [name for name, *_ in tensor_ends(entry)] or list(layers)[:1]
    keys = sorted(entry) if isinstance(entry, dict) and len(entry) == len(names) else names
    shapes = {}
    for key, options in zip(keys, map(layers.__getitem__, names), strict=True):
        shape = options.get("batch_shape") or options.get("batch_input_shape")
        shape = deserialised(shape or section.get("build_input_shape") or [None, None])[1:]
        if None in shape:
            raise Unsupported("the model's input has no fixed size")
        if layer_dtype(options) not in _INPUT_TYPES:
            raise Unsupported(f"the input {key!r} is of the type {layer_dtype(options)}")
        shapes[key] = shape
    return shapes


def layer_dtype(options: Config) -> str:
    """Return the name of the dtype or dtype policy in a layer's options; by default float32."""
    dtype = options.get("dtype") or "float32"
    return dtype["config"].get("name") if isinstance(dtype, dict) else dtype


def deserialised(value: Any, tensor: Callable[..., Affine] | None = None) -> Any:
    """Convert a serialised Keras argument to its value.

    `tensor(layer, call, output)` looks up a reference to a tensor.
    """
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": history}} if tensor:
            return tensor(*history)
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": cells, "dtype": dtype}}:
            return np.array(cells, dtype).astype(float)
        case {"class_name": "__slice__", "config": {"start": start, "stop": stop, "step": step}}:
            return slice(start, stop, step)
        case {"class_name": "__tuple__"}:
            return deserialised(list(value.get("config", value.get("items"))), tensor)
        case list() | tuple():
            return [deserialised(part, tensor) for part in value]
    return value


def call_arguments(call: Any, tensor: Callable[..., Affine]) -> list[Any]:
    """Return the positional arguments of one serialised call of a layer, in Keras 2 or 3 form.

    `tensor(layer, call, output)` looks up a tensor. A keyword with an effect raises Unsupported.
    """
    if isinstance(call, dict):
        arguments, keywords = deserialised(call["args"], tensor), call["kwargs"]
    else:
        arguments = [tensor(*entry[:3]) for entry in call]
        arguments = arguments if len(arguments) == 1 else [arguments]
        keywords = {key: value for entry in call for key, value in dict(*entry[3:]).items()}
    for key, value in keywords.items():
        if not (value is None or value is False or value == [None] * len(flattened(arguments))):
            raise Unsupported(f"it is called with the argument {key!r}")
    return arguments


def flattened(value: Any) -> list[Any]:
    """Return the items of arbitrarily nested lists as one flat list."""
    return [x for part in value for x in flattened(part)] if isinstance(value, list) else [value]
