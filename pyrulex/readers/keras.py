"""Keras models, live or saved: running them, and copying their weights.

The copy is read from the model's configuration, so that a file needs no Keras. A layer, option or
argument that is not listed here makes the model a black box.
"""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial, reduce
from inspect import signature
from math import prod
from typing import Any

import numpy as np

from pyrulex.data.values import Array, gaps
from pyrulex.errors import Error, InputError, listing, require
from pyrulex.network.activations import ACTIVATIONS
from pyrulex.network.builder import (
    Affine,
    Builder,
    Unsupported,
    arithmetic,
    concatenate,
    side_by_side,
)
from pyrulex.network.columns import Column
from pyrulex.network.network import Network
from pyrulex.readers.keras_file import Config, KerasFile, LayerPath
from pyrulex.readers.sizes import builder_for
from pyrulex.readers.source import Source, feed

_MODELS = ("Sequential", "Functional", "Model")  # the last is Keras 2's name for Functional
_IDLE = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization")
_RENAMED = {"swish": "silu", "sign": "threshold"}
_ARITHMETIC = {"Add": "+", "Subtract": "-", "Multiply": "*", "TrueDivide": "/", "Divide": "/"}
_LOOKUPS = ("StringLookup", "IntegerLookup")
_MONOTONE = {"Log": np.log, "Log1p": np.log1p, "Sqrt": np.sqrt}
_ROUNDING = {"float64": 2.0**-44, "float32": 2.0**-24}
_REGRESSION_LOSSES = ("mse", "mae", "mape", "msle", "mean", "huber", "logcosh")
# Options that act only in training, or that the weights and shapes already tell.
_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|units|use_bias|seed|rate|noise_shape|stddev|l1|l2|synchronized|"
    r"batch_input_shape|shared_axes|.*(momentum|initializer|regularizer|constraint)"
)
_MISFITS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_UNNAMED = re.compile(r"(input|input_layer|keras_tensor)(_\d+)?")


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
        inputs = _config_inputs(model.config) if source.network else {}
        keyed = isinstance(_section(model.config).get("input_layers"), dict)
        source.heads = len(_ends(_section(model.config).get("output_layers", []))) or 1
        source.from_weights(str(error))
    else:
        inputs = {name: tensor.shape[1:] for name, tensor in _live_inputs(live).items()}
        keyed = bool(inputs) and isinstance(_structure(live), dict)
        source.heads = len(getattr(live, "outputs", None) or [None])
        source.frame = source.network is None and _column_names(inputs) is not None
        source.last_activation = source.last_activation or _last_activation(live)
    source.names = _column_names(inputs)
    source.keys = tuple(inputs) if keyed and len(inputs) > 1 else ()
    if not saved and _own_predict(model):  # so its layers and its loss say nothing of its answer
        return replace(source, heads=1, last_activation=None)
    compiled = model.config.get("compile_config") if saved else _compile_config(model)
    readings = set(map(_reading, _losses((compiled or {}).get("loss"))))
    source.output = readings.pop() if len(readings) == 1 else None
    return source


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


def _column_names(inputs: dict[str, Any]) -> tuple[str, ...] | None:
    """The inputs' names, if each input is one column that the user named."""
    scalars = len(inputs) > 1 and all(None not in s and prod(s) == 1 for s in inputs.values())
    return tuple(inputs) if scalars and not all(map(_UNNAMED.fullmatch, inputs)) else None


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
        flat = [_typed(keras, fed[name], tensor.dtype) for name, tensor in tensors.items()]
        given = keras.tree.pack_sequence_as(_structure(model), flat)
    else:
        given = np.asarray(table, np.float32)
    if _own_predict(model):
        parameters = signature(model.predict).parameters.values()
        can_be_quiet = any(p.name == "verbose" or p.kind == p.VAR_KEYWORD for p in parameters)
        result = model.predict(given, **({"verbose": 0} if can_be_quiet else {}))
    else:
        result = model(keras.tree.map_structure(keras.ops.convert_to_tensor, given), training=False)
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


def _typed(keras: Any, array: Array, dtype: str) -> Any:
    if dtype == "string":
        return keras.ops.convert_to_tensor(_texts(array).tolist())
    return array.astype(dtype)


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
            return _convert(config, partial(model.weights, file), model)
    if not model.built:
        raise InputError("the Keras model has no weights yet; build or train it first")
    if _own_predict(model):
        raise Unsupported("the model has a predict of its own")
    try:
        config = _live_config(model)
    except (NotImplementedError, TypeError) as error:
        raise Unsupported(f"Keras cannot describe one of its layers: {error!s:.200}") from error
    return _convert(config, partial(_live_weights, model), model)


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


def _live_layer(model: Any, names: LayerPath) -> Any:
    try:
        model = model.live if isinstance(model, KerasFile) else model
    except Error as error:
        raise Unsupported(f"it needs Keras to read it: {error}") from None
    return reduce(lambda part, name: part.get_layer(name), names, model)


def _live_weights(model: Any, names: LayerPath) -> list[Array]:
    layer = _live_layer(model, names)
    if type(layer).__name__ == "Normalization":  # it computes with these, which can lag its weights
        convert = require("keras", "tensorflow").ops.convert_to_numpy
        return [convert(layer.mean), convert(layer.variance)]
    return layer.get_weights()


def _section(config: Config) -> Config:
    """A model's own options. Before Keras 2.2.3, a Sequential had just the list of its layers."""
    own = config.get("config", {})
    return own if isinstance(own, dict) else {"layers": own}


def _ends(entry: Any) -> list[list[Any]]:
    """A functional model's inputs or outputs as [layer, call, output], as Keras flattens them."""
    if isinstance(entry, dict):
        entry = [entry[name] for name in sorted(entry)]
    if entry and isinstance(entry[0], str):
        return [entry]
    return [end for part in entry for end in _ends(part)]


def _config_inputs(config: Config) -> dict[str, list[Any]]:
    """The shape of each input, without the batch, by its key or else its name."""
    section = _section(config)
    layers = {layer["config"]["name"]: layer["config"] for layer in section["layers"]}
    entry = section.get("input_layers", [])
    names = [name for name, *_ in _ends(entry)] or list(layers)[:1]
    keys = sorted(entry) if isinstance(entry, dict) and len(entry) == len(names) else names
    shapes = {}
    for key, options in zip(keys, map(layers.__getitem__, names), strict=True):
        shape = options.get("batch_shape") or options.get("batch_input_shape")
        shape = _plain(shape or section.get("build_input_shape") or [None, None])[1:]
        if None in shape:
            raise Unsupported("the model's input has no fixed size")
        if _dtype(options) not in (*_ROUNDING, "int32", "int64", "string"):
            raise Unsupported(f"the input {key!r} is of the type {_dtype(options)}")
        shapes[key] = shape
    return shapes


def _convert(config: Config, weights: Callable[[LayerPath], list[Array]], origin: Any) -> Network:
    if config["class_name"] not in _MODELS:
        raise Unsupported(f"the model is a subclass, {config['class_name']}")
    try:
        inputs = _config_inputs(config)
        builder = builder_for(list(inputs.values()))
        reader = _Reader(builder, weights, origin)
        y = side_by_side(reader.model(config, (), builder.inputs))
    except InputError:
        raise
    except _MISFITS as error:
        raise Unsupported(f"its configuration is not understood: {error!r:.200}") from error
    return builder.finish(y, _column_names(inputs), origin=origin, precision=reader.precision)


def _dtype(options: Config) -> str:
    dtype = options.get("dtype") or "float32"
    return dtype["config"].get("name") if isinstance(dtype, dict) else dtype


def _plain(value: Any, tensor: Callable[..., Affine] | None = None) -> Any:
    """A serialised argument as a value. `tensor(layer, call, output)` looks up a tensor."""
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": history}} if tensor:
            return tensor(*history)
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": cells, "dtype": dtype}}:
            return np.array(cells, dtype).astype(float)
        case {"class_name": "__slice__", "config": {"start": start, "stop": stop, "step": step}}:
            return slice(start, stop, step)
        case {"class_name": "__tuple__"}:
            return _plain(list(value.get("config", value.get("items"))), tensor)
        case list() | tuple():
            return [_plain(part, tensor) for part in value]
    return value


def _arguments(call: Any, tensor: Callable[..., Affine]) -> list[Any]:
    """What one call of a layer is given. Keras 2 lists [layer, call, output, keywords] instead."""
    if isinstance(call, dict):
        arguments, keywords = _plain(call["args"], tensor), call["kwargs"]
    else:
        arguments = [tensor(*entry[:3]) for entry in call]
        arguments = arguments if len(arguments) == 1 else [arguments]
        keywords = {key: value for entry in call for key, value in dict(*entry[3:]).items()}
    for key, value in keywords.items():
        if not (value is None or value is False or value == [None] * len(_flat(arguments))):
            raise Unsupported(f"it is called with the argument {key!r}")
    return arguments


def _flat(value: Any) -> list[Any]:
    return [x for part in value for x in _flat(part)] if isinstance(value, list) else [value]


class _Options:
    """A layer's options, which notes the ones that were looked at."""

    def __init__(self, options: Config) -> None:
        self.options, self.used = options, set[str]()

    def __call__(self, *names: str, default: Any = None) -> Any:
        """An option's value under the first of its names that the layer has."""
        self.used.update(names)
        return _plain(next((self.options[n] for n in names if n in self.options), default))

    def refuse_unused(self) -> None:
        unused = [
            name
            for name, value in self.options.items()
            if value is not None and value is not False
            if name not in self.used and not _WITHOUT_EFFECT.fullmatch(name)
        ]
        if unused:
            raise Unsupported(f"it has the option {listing(unused)}")


class _Reader:
    def __init__(
        self, builder: Builder, weights: Callable[[LayerPath], list[Array]], origin: Any
    ) -> None:
        self.builder = builder
        self.weights = weights
        self.origin = origin
        self.precision = _ROUNDING["float64"]

    def model(self, config: Config, path: LayerPath, inputs: list[Affine]) -> list[Affine]:
        section = _section(config)
        if config["class_name"] == "Sequential":
            for layer in section["layers"]:
                if layer["class_name"] != "InputLayer":
                    inputs = self.call(layer, path, lambda given=inputs: given)
            return inputs
        layers = {layer["config"]["name"]: layer for layer in section["layers"]}
        names = (name for name, *_ in _ends(section["input_layers"]))
        given = dict(zip(names, inputs, strict=True))

        @cache
        def outputs(name: str, call: int) -> list[Affine]:
            inbound = layers[name]["inbound_nodes"][call]
            return self.call(layers[name], path, lambda: _arguments(inbound, tensor))

        def tensor(name: str, call: int, output: int) -> Affine:
            if name in given:
                return given[name]
            calls = len(layers[name]["inbound_nodes"])
            if calls > 1 and (path or layers[name]["class_name"] in _MODELS):
                raise Unsupported(f"{name!r} is used more than once, in or as a nested model")
            return outputs(name, call if calls > 1 else 0)[output]

        for layer in layers.values():  # from the inputs on, which keeps the recursion shallow
            if len(layer["inbound_nodes"]) == 1:
                outputs(layer["config"]["name"], 0)
        return [tensor(*end) for end in _ends(section["output_layers"])]

    def call(self, layer: Config, path: LayerPath, arguments: Callable[..., Any]) -> list[Affine]:
        """The outputs of one call of a layer, an operation or a nested model."""
        kind, name = layer["class_name"], layer["config"]["name"]
        try:
            if not str(layer.get("module", "keras")).startswith(("keras", "tf_keras.")):
                raise Unsupported("it is not one of Keras's own")
            if kind in _MODELS:
                return self.model(layer, (*path, name), _flat(arguments()))
            return [self.step(layer, (*path, name), arguments())]
        except Unsupported as error:
            if str(error).startswith("cannot read"):
                raise
            raise Unsupported(f"cannot read the layer {name!r} ({kind}): {error}") from None

    def step(self, layer: Config, path: LayerPath, arguments: list[Any]) -> Affine:
        kind, option, dtype = (
            layer["class_name"],
            _Options(layer["config"]),
            _dtype(layer["config"]),
        )
        if dtype not in _ROUNDING and kind not in (*_LOOKUPS, "Discretization"):
            raise Unsupported(f"it computes in {dtype}")
        self.precision = max(self.precision, _ROUNDING.get(dtype, 0))
        # Only a layer can be trainable, which tells the layer Add from keras.ops.add.
        if "trainable" not in layer["config"] and kind != "Discretization":
            result = self.operation(kind, option, arguments)
        elif len(arguments) == 1 and isinstance(arguments[0], list):
            result = _merge(kind, option, arguments[0])
        elif len(arguments) == 1 and isinstance(arguments[0], Affine):
            result = self.layer(kind, option, arguments[0], path)
        else:
            raise Unsupported("it is called with more than its input")
        option.refuse_unused()
        return result

    def operation(self, kind: str, option: _Options, arguments: list[Any]) -> Affine:
        """A function of keras.ops, or an operator on tensors."""
        match kind, arguments:
            case _, [left, right] if kind in _ARITHMETIC:
                return arithmetic(_ARITHMETIC[kind], left, right)
            case "Negative", [Affine() as x]:
                return x.scaled(-1)
            case "Concatenate", [list() as parts]:
                return concatenate(parts, option("axis"))
            case "Cast", [Affine() as x]:
                return x
            case "GetItem", [Affine() as x, [slice() as rows, *rest]] if rows == slice(None):
                if all(isinstance(index, int | slice) for index in rest):
                    return x.take(x.places[tuple(rest)])
            case _, [Affine() as x] if kind in _MONOTONE:
                curved = self.builder.derive(x, lambda c: [_single(c).monotone(_MONOTONE[kind])])
                return curved.reshaped(x.shape)
            case "Softmax", [Affine() as x]:
                return self.builder.activate(x.along(option("axis")), "softmax")
            case "Relu" | "Sigmoid" | "Tanh" | "Silu" | "Softplus" | "Sign", [Affine() as x]:
                return self.activate(x, kind.lower())
        raise Unsupported("it is not a linear operation or an activation")

    def layer(self, kind: str, option: _Options, x: Affine, path: LayerPath) -> Affine:
        activate = self.builder.activate
        match kind:
            case "Dense":
                kernel, *bias = self.weights(path)
                if len(bias) != bool(option("use_bias")):
                    raise Unsupported("it has weights besides its kernel and bias")
                return self.activate(self.builder.dense(x, kernel, *bias), option("activation"))
            case "Activation":
                return self.activate(x, option("activation"))
            case "ReLU":
                match option("threshold") or 0, option("negative_slope") or 0, option("max_value"):
                    case 0, slope, None:
                        return activate(x, "leaky_relu" if slope else "relu", slope or None)
                    case 0, 0, 6:
                        return activate(x, "relu6")
                raise Unsupported("it has a threshold, or a maximum other than 6")
            case "LeakyReLU":
                return activate(x, "leaky_relu", float(option("negative_slope", "alpha")))
            case "PReLU":
                (slopes,) = self.weights(path)
                return activate(x, "leaky_relu", x.spread(slopes))
            case "ELU":
                return activate(x, "elu", float(option("alpha", default=1)))
            case "Softmax":
                return activate(x.along(option("axis")), "softmax")
            case "BatchNormalization":
                *learnt, mean, variance = (w.astype(float) for w in self.weights(path))
                if len(learnt) != option("scale") + option("center"):
                    raise Unsupported("it has weights besides its scale, shift and moments")
                scale = learnt[0] if option("scale") else 1
                shift = learnt[-1] if option("center") else 0
                flat = x.along(option("axis")).reshaped([-1])
                y = flat.normalised(mean, variance + option("epsilon"), scale, shift)
                return y.reshaped(x.shape)
            case "Normalization":
                if any(x.axis(axis) != len(x.shape) - 1 for axis in _flat(option("axis") or [])):
                    raise Unsupported("it does not work along the last axis")
                given = option("mean"), option("variance")
                moments = self.weights(path)[:2] if given[0] is None else given
                mean, variance = (np.asarray(part, float) for part in moments)
                variance = np.maximum(variance, 1e-14)
                if option("invert"):
                    return x.scaled(np.sqrt(variance), mean)
                return x.normalised(mean, variance)
            case "Rescaling":
                return x.scaled(option("scale"), option("offset"))
            case "Flatten" if option("data_format") != "channels_first":
                return x.reshaped([-1])
            case "Reshape":
                return x.reshaped(option("target_shape"))
            case _ if kind in (*_IDLE, "Identity"):
                return x
            case "Embedding":
                option("input_dim", "output_dim", "input_length")
                (table,) = self.weights(path)
                return self.builder.derive(x, lambda column: column.embedded(table))
            case "CategoryEncoding":
                return self.coded(x, option, lambda column: column, option("num_tokens"))
            case "Discretization":
                option("num_bins", "epsilon")
                edges = np.array(option("bin_boundaries"), np.float32)
                return self.coded(x, option, lambda c: _single(c).binned(edges), len(edges) + 1)
            case _ if kind in _LOOKUPS:
                return self.looked_up(x, option, _live_layer(self.origin, path).get_vocabulary())
        raise Unsupported("it is not a dense, activation, normalisation or merging layer")

    def looked_up(self, x: Affine, option: _Options, vocabulary: list[Any]) -> Affine:
        """`vocabulary` has the value of each index, the tokens for masked and unknown ones too."""
        option(
            "vocabulary",
            "vocabulary_size",
            "vocabulary_dtype",
            "max_tokens",
            "encoding",
            "oov_method",
        )
        index = {value: k for k, value in enumerate(np.array(vocabulary).tolist())}
        if option("num_oov_indices") > 1 or option("mask_token") not in (None, *index):
            raise Unsupported("it hashes unknown values, or drops masked ones")
        unknown = index.pop(option("oov_token"), np.nan)
        gap = index.pop("", unknown) if isinstance(vocabulary[0], str) else np.nan
        return self.coded(x, option, lambda c: c.looked_up(index, unknown, gap), len(vocabulary))

    def coded(
        self, x: Affine, option: _Options, index: Callable[[Column], Column], count: int
    ) -> Affine:
        """Each value's `index` below `count`, in the layer's output mode."""
        if (mode := option("output_mode")) == "int":
            return self.builder.derive(x, lambda column: [index(column)]).reshaped(x.shape)
        if mode != "one_hot" and not (mode in ("multi_hot", "count") and x.shape == (1,)):
            raise Unsupported(f"its output mode is {mode}")
        y = self.builder.derive(x, lambda column: index(column).indicators(count))
        return y.reshaped([*x.shape[:-1], count]) if x.shape[-1:] == (1,) else y

    def activate(self, x: Affine, activation: Any) -> Affine:
        """`activation` is a name, a serialised function, or a layer without weights."""
        name = activation
        if isinstance(activation, dict):
            module = str(activation.get("module", "keras")).split(".")[0]
            if module == "keras" and activation["class_name"] in ("ReLU", "LeakyReLU", "ELU"):
                return self.step(activation, (), [x])
            name = activation["config"] if module in ("keras", "tensorflow") else None
        name = _RENAMED.get(str(name), str(name))
        if name not in (*ACTIVATIONS, "threshold"):
            raise Unsupported(f"its activation is {activation!r:.80}")
        if name == "linear":
            return x
        return self.builder.activate(x.along(-1) if name == "softmax" else x, name)


def _single(column: Column) -> Column:
    """The column in the single precision in which Keras gets it."""
    return column.monotone(lambda values: values.astype(np.float32))


def _merge(kind: str, option: _Options, parts: list[Affine]) -> Affine:
    match kind, parts:
        case "Add", _:
            return reduce(Affine.plus, parts)
        case "Subtract", [left, right]:
            return arithmetic("-", left, right)
        case "Average", _:
            return reduce(Affine.plus, parts).scaled(1 / len(parts))
        case "Concatenate", _:
            return concatenate(parts, option("axis"))
    raise Unsupported("it is not a dense, activation, normalisation or merging layer")
