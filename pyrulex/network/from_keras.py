"""Keras models. A .keras file is read directly, which is quick and runs nothing from the file."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import reduce
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.errors import InputError, require
from pyrulex.network.activations import ACTIVATIONS
from pyrulex.network.builder import Affine, Builder, Unsupported, concatenate
from pyrulex.network.network import Network
from pyrulex.schema import Array

Config = dict[str, Any]
Weights = Callable[[tuple[str, ...]], list[Array]]  # by the path of names down to a layer

_IDLE = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization")
_RESHAPING = ("Flatten", "Identity", "Reshape")
_RENAMED = {"swish": "silu", "sign": "threshold"}
_ROUNDING = {"float64": 2.0**-44, "float32": 2.0**-24}


def is_keras(model: Any) -> bool:
    return any(
        c.__name__ == "Model" and c.__module__.startswith("keras") for c in type(model).mro()
    )


def load_keras(path: Path) -> Any:
    """The live model of a file, without any code that the file holds."""
    try:
        return require("keras", "tensorflow").saving.load_model(path, compile=False, safe_mode=True)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Keras cannot load {path} safely: {error!s:.300}") from error


def file_config(path: Path) -> Config:
    try:
        if path.suffix.lower() != ".keras":
            with require("h5py", "tensorflow").File(path) as file:
                training = json.loads(file.attrs.get("training_config", "{}"))
                return json.loads(file.attrs["model_config"]) | {"compile_config": training}
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("config.json"))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole Keras model: {error}") from None


def loss_config(model: Any) -> Any:
    """The loss that a model or file was compiled with, as Keras serialises it; or None."""
    if isinstance(model, Path):
        return (file_config(model).get("compile_config") or {}).get("loss")
    return ((model.get_compile_config() if model.compiled else None) or {}).get("loss")


def read_keras(model: Any) -> Network:
    """`model` is a live model, or the path of a .keras or .h5 file."""
    if not isinstance(model, Path):
        return _convert(_live_config(model), lambda names: _live_weights(model, names), model)
    config = file_config(model)
    if model.suffix.lower() != ".keras":
        live = load_keras(model)
        return _convert(_live_config(live), lambda names: _live_weights(live, names), model)
    try:
        with zipfile.ZipFile(model) as archive:
            stored = io.BytesIO(archive.read("model.weights.h5"))
        with require("h5py", "tensorflow").File(stored) as file:
            return _convert(config, lambda names: _stored_weights(file, config, names), model)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{model} is not a whole Keras model: {error}") from None


def _live_config(model: Any) -> Config:
    if not model.built:
        raise InputError("the Keras model has no weights yet; build or train it first")
    keras = require("keras", "tensorflow")
    try:
        if isinstance(model, keras.Sequential) and type(model).call is keras.Sequential.call:
            return {"class_name": "Sequential", "config": keras.Sequential.get_config(model)}
        if type(model).__name__ != "Functional":
            raise Unsupported(f"the model is a subclass, {type(model).__name__}")
        return keras.saving.serialize_keras_object(model)
    except (NotImplementedError, TypeError) as error:
        raise Unsupported(f"Keras cannot describe one of its layers: {error!s:.200}") from error


def _live_weights(model: Any, names: tuple[str, ...]) -> list[Array]:
    return reduce(lambda part, name: part.get_layer(name), names, model).get_weights()


def _stored_weights(group: Any, config: Config, names: tuple[str, ...]) -> list[Array]:
    """The file numbers a model's layers by their class, whatever their names."""
    for name in names:
        seen: Counter[str] = Counter()
        for layer in config["config"]["layers"]:
            kind = re.sub(
                r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]
            ).lower()
            if layer["config"]["name"] == name:
                group = group["layers"][f"{kind}_{seen[kind]}" if seen[kind] else kind]
                config = layer
                break
            seen[kind] += 1
    stored = [group["vars"][str(i)] for i in range(len(group["vars"]))]
    if any(data.external or data.is_virtual or data.file != group.file for data in stored):
        raise InputError("the Keras file keeps its weights in other files")
    return [np.asarray(data) for data in stored]


def _convert(config: Config, weights: Weights, origin: Any) -> Network:
    if config["class_name"] not in ("Sequential", "Functional"):
        raise Unsupported(f"the model is a subclass, {config['class_name']}")
    layers = {layer["config"]["name"]: layer["config"] for layer in config["config"]["layers"]}
    entries = _ends(config, "input_layers") or list(layers)[:1]
    shapes = [layers[name].get("batch_shape", [None, None])[1:] for name in entries]
    if any(None in shape for shape in shapes):
        raise Unsupported("the model's input has no fixed size")
    builder = Builder([prod(shape) for shape in shapes])
    reader = _Reader(builder, weights)
    y = concatenate(reader.model(config, (), builder.inputs))
    scalars = len(entries) > 1 and builder.width == len(entries)
    return builder.finish(
        y, entries if scalars else None, origin=origin, precision=reader.precision
    )


def _ends(config: Config, key: str) -> list[str]:
    """The names of a functional model's input or output layers, as Keras flattens them."""

    def names(entry: Any) -> list[str]:
        if isinstance(entry, dict):
            entry = [entry[name] for name in sorted(entry)]
        if entry and isinstance(entry[0], str):
            return [entry[0]]
        return [name for part in entry for name in names(part)]

    return names(config["config"].get(key, []))


def _feeders(argument: Any) -> list[str]:
    if isinstance(argument, dict) and argument.get("class_name") == "__keras_tensor__":
        name, _, tensor = argument["config"]["keras_history"]
        if tensor:
            raise Unsupported(f"the layer {name!r} has several outputs")
        return [name]
    if isinstance(argument, dict):
        if argument.get("training"):
            raise Unsupported("a layer is called with training=True")
        argument = list(argument.values())
    if isinstance(argument, list | tuple):
        return [name for part in argument for name in _feeders(part)]
    return []


class _Reader:
    def __init__(self, builder: Builder, weights: Weights) -> None:
        self.builder = builder
        self.weights = weights
        self.precision = _ROUNDING["float64"]

    def model(self, config: Config, path: tuple[str, ...], inputs: list[Affine]) -> list[Affine]:
        values = dict(zip(_ends(config, "input_layers"), inputs, strict=False))
        for layer in config["config"]["layers"]:
            name = layer["config"]["name"]
            if layer["class_name"] == "InputLayer":
                continue
            if config["class_name"] == "Functional":
                if len(layer["inbound_nodes"]) != 1:
                    raise Unsupported(f"the layer {name!r} is used more than once")
                inputs = [values[feeder] for feeder in _feeders(layer["inbound_nodes"])]
            try:
                inputs = [self.layer(layer, (*path, name), inputs)]
            except Unsupported as error:
                kind = layer["class_name"]
                raise Unsupported(f"cannot read the layer {name!r} ({kind}): {error}") from None
            values[name] = inputs[0]
        return [values[name] for name in _ends(config, "output_layers")] or inputs

    def layer(self, layer: Config, path: tuple[str, ...], inputs: list[Affine]) -> Affine:
        kind, options, x = layer["class_name"], layer["config"], inputs[0]
        if not (layer.get("module") or "").startswith("keras"):
            raise Unsupported("it is not one of Keras's own")
        if kind in ("Sequential", "Functional"):
            return concatenate(self.model(layer, path, inputs))
        self.check_plain(layer)
        match kind:
            case "Dense":
                dense = self.builder.dense(x, *self.weights(path))
                return self.activate(dense, options["activation"])
            case "Activation":
                return self.activate(x, options["activation"])
            case "ReLU" if not options["threshold"] and options["max_value"] is None:
                slope = options["negative_slope"]
                return self.builder.activate(x, "leaky_relu" if slope else "relu", slope or None)
            case "ReLU" if (
                options["threshold"],
                options["negative_slope"],
                options["max_value"],
            ) == (0, 0, 6):
                return self.builder.activate(x, "relu6")
            case "LeakyReLU":
                return self.builder.activate(x, "leaky_relu", options["negative_slope"])
            case "PReLU":
                return self.builder.activate(x, "leaky_relu", self.weights(path)[0].astype(float))
            case "ELU":
                return self.builder.activate(x, "elu", options.get("alpha", 1.0))
            case "Softmax":
                return self.builder.activate(x, "softmax")
            case "BatchNormalization":
                *learnt, mean, variance = self.weights(path)
                scale = learnt[0] if options["scale"] else 1
                shift = learnt[-1] if options["center"] else 0
                return x.normalised(mean, variance.astype(float) + options["epsilon"], scale, shift)
            case "Normalization":
                given = options["mean"], options["variance"]
                adapted = self.weights(path)[:2] if given[0] is None else map(_constant, given)
                mean, variance = (np.asarray(part, np.float32).astype(float) for part in adapted)
                variance = np.maximum(variance, 1e-14)
                if options["invert"]:
                    return x.scaled(np.sqrt(variance), mean)
                return x.normalised(mean, variance)
            case "Rescaling":
                return x.scaled(_constant(options["scale"]), _constant(options["offset"]))
            case "Add":
                return reduce(Affine.plus, inputs)
            case "Subtract":
                return x.plus(inputs[1].scaled(-1))
            case "Average":
                return reduce(Affine.plus, inputs).scaled(1 / len(inputs))
            case "Concatenate":
                return concatenate(inputs)
            case _ if kind in _IDLE + _RESHAPING and options.get("data_format") != "channels_first":
                return x
        raise Unsupported("it is not a dense, activation, normalisation or merging layer")

    def check_plain(self, layer: Config) -> None:
        """The layer must see flat tensors, in full precision."""
        options = layer["config"]
        dtype = options.get("dtype", "float32")
        name = dtype["config"].get("name") if isinstance(dtype, dict) else dtype
        if name not in _ROUNDING or options.get("lora_rank"):
            raise Unsupported(f"it computes in {name}, or with adapters")
        self.precision = max(self.precision, _ROUNDING[name])
        shape = layer.get("build_config", {}).get("input_shape") or [None]
        shape = shape[0] if isinstance(shape[0], list | tuple) else shape
        if len(shape) > 2 and layer["class_name"] not in (*_IDLE, *_RESHAPING, "Rescaling"):
            raise Unsupported("its input is not flat")

    def activate(self, x: Affine, activation: Any) -> Affine:
        name = activation
        if isinstance(
            activation, dict
        ):  # a function: only the sign of Keras or TensorFlow is known
            trusted = str(activation.get("module")).startswith(("keras", "tensorflow", "builtins"))
            name = activation["config"] if trusted and activation["config"] == "sign" else None
        name = _RENAMED.get(name, name)
        if name not in (*ACTIVATIONS, "threshold"):
            raise Unsupported(f"its activation is {activation!r:.80}")
        return x if name == "linear" else self.builder.activate(x, name)


def _constant(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return value["config"]["value"]
