"""Copying a Keras model's layers into a Network.

The copy is read from the model's configuration, so that a file needs no Keras. A layer, option or
argument that is not listed here makes the model a black box.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import Error, InputError, listing, require
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.builder import (
    Affine,
    Builder,
    Unsupported,
    arithmetic,
    concatenate,
    side_by_side,
)
from pyrulex.models.network.columns import Column
from pyrulex.models.network.network import Network
from pyrulex.models.readers.keras_config import (
    call_arguments,
    column_names,
    config_inputs,
    deserialised,
    flattened,
    has_custom_predict,
    layer_dtype,
    live_config,
    model_section,
    tensor_ends,
)
from pyrulex.models.readers.keras_file import Config, KerasFile, LayerPath
from pyrulex.models.readers.sizes import builder_for

_MODELS = ("Sequential", "Functional", "Model")  # the last is Keras 2's name for Functional
_IDLE = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization")
_RENAMED = {"swish": "silu", "sign": "threshold"}
_NOT_IN_KERAS = ("gelu_tanh", "layer_norm")  # an activation of such a name is the user's own
_ARITHMETIC = {"Add": "+", "Subtract": "-", "Multiply": "*", "TrueDivide": "/", "Divide": "/"}
_LOOKUPS = ("StringLookup", "IntegerLookup")
_MONOTONE = {"Log": np.log, "Log1p": np.log1p, "Sqrt": np.sqrt}
_ROUNDING = {"float64": 2.0**-44, "float32": 2.0**-24}
# A library's logarithm or root is within this relative error of NumPy's. Its result may even depend
# on the size of the batch, since vector instructions compute it in another way.
_CURVE_ERROR = 16 * _ROUNDING["float32"]
# Options that act only in training, or that the weights and shapes already tell.
_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|units|use_bias|seed|rate|noise_shape|stddev|l1|l2|synchronized|"
    r"batch_input_shape|shared_axes|.*(momentum|initializer|regularizer|constraint)"
)
# Options of a lookup layer whose whole effect shows in its vocabulary.
_VOCABULARY_OPTIONS = (
    *("vocabulary", "vocabulary_size", "vocabulary_dtype"),
    *("max_tokens", "encoding", "oov_method"),
)
_MISFITS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def read_keras(model: Any) -> Network:
    """Copy a live Keras model or a KerasFile into a Network, or raise Unsupported."""
    if isinstance(model, KerasFile):
        config = model.config
        with model.weight_file() as file:
            return _convert(config, partial(model.weights, file), model)
    if not model.built:
        raise InputError("the Keras model has no weights yet; build or train it first")
    if has_custom_predict(model):
        raise Unsupported("the model has a predict of its own")
    try:
        config = live_config(model)
    except (NotImplementedError, TypeError) as error:
        raise Unsupported(f"Keras cannot describe one of its layers: {error!s:.200}") from error
    return _convert(config, partial(_live_weights, model), model)


def _live_weights(model: Any, names: LayerPath) -> list[Array]:
    """Return the weight arrays of the layer at the path `names` in a live model."""
    layer = _live_layer(model, names)
    if type(layer).__name__ == "Normalization":  # it computes with these, which can lag its weights
        to_numpy = require("keras", "tensorflow").ops.convert_to_numpy
        return [to_numpy(layer.mean), to_numpy(layer.variance)]
    return layer.get_weights()


def _live_layer(model: Any, names: LayerPath) -> Any:
    """Return the live layer at the path `names`, loading the model if it is a KerasFile."""
    try:
        model = model.live if isinstance(model, KerasFile) else model
    except Error as error:
        raise Unsupported(f"it needs Keras to read it: {error}") from None
    return reduce(lambda part, name: part.get_layer(name), names, model)


def _convert(config: Config, weights: Callable[[LayerPath], list[Array]], origin: Any) -> Network:
    """Build a Network from a Keras model's configuration, or raise Unsupported.

    `weights` returns the arrays of a layer, given its path of names. `origin` is the model or file.
    """
    if config["class_name"] not in _MODELS:
        raise Unsupported(f"the model is a subclass, {config['class_name']}")
    try:
        inputs = config_inputs(config)
        builder = builder_for(list(inputs.values()))
        reader = _Reader(builder, weights, origin)
        y = side_by_side(reader.model(config, (), builder.inputs))
    except InputError:
        raise
    except _MISFITS as error:
        raise Unsupported(f"its configuration is not understood: {error!r:.200}") from error
    return builder.finish(y, column_names(inputs), origin=origin, precision=reader.precision)


class _Options:
    """A layer's options, with a record of which ones the reader has looked at."""

    def __init__(self, options: Config) -> None:
        self.options, self.used = options, set[str]()

    def __call__(self, *names: str, default: Any = None) -> Any:
        """Return the value of the first of these options that the layer has, or else `default`.

        All the `names` are marked as read, so that they are not refused as unknown later.
        """
        self.used.update(names)
        return deserialised(next((self.options[n] for n in names if n in self.options), default))

    def refuse_unused(self) -> None:
        """Raise Unsupported if the layer sets an option that was not read and may matter."""
        unused = [
            name
            for name, value in self.options.items()
            if value is not None and value is not False
            if name not in self.used and not _WITHOUT_EFFECT.fullmatch(name)
        ]
        if unused:
            raise Unsupported(f"it has the option {listing(unused)}")


@dataclass(eq=False)
class _Reader:
    """Adds the layers of the Keras model `origin` to `builder`.

    `weights` gives the arrays of one layer. `precision` is that of the coarsest layer so far.
    """

    builder: Builder
    weights: Callable[[LayerPath], list[Array]]
    origin: Any
    precision: float = _ROUNDING["float64"]

    def model(self, config: Config, path: LayerPath, inputs: list[Affine]) -> list[Affine]:
        """Add all layers of a Keras model to the network being built; return its output tensors.

        `config` describes the model, `inputs` are its input tensors, and `path` has its name and
        those of the models around it, if it is nested.
        """
        section = model_section(config)
        if config["class_name"] == "Sequential":
            for layer in section["layers"]:
                if layer["class_name"] != "InputLayer":
                    inputs = self.call(layer, path, lambda given=inputs: given)
            return inputs
        layers = {layer["config"]["name"]: layer for layer in section["layers"]}
        names = (name for name, *_ in tensor_ends(section["input_layers"]))
        given = dict(zip(names, inputs, strict=True))

        @cache
        def outputs(name: str, call: int) -> list[Affine]:
            inbound = layers[name]["inbound_nodes"][call]
            return self.call(layers[name], path, lambda: call_arguments(inbound, tensor))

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
        return [tensor(*end) for end in tensor_ends(section["output_layers"])]

    def call(self, layer: Config, path: LayerPath, arguments: Callable[..., Any]) -> list[Affine]:
        """Add one Keras layer, operation or nested model to the network; return its outputs.

        `layer` is its configuration, `path` names the models around it, and `arguments()` returns
        the tensors that it is called on.
        """
        kind, name = layer["class_name"], layer["config"]["name"]
        try:
            if not str(layer.get("module", "keras")).startswith(("keras", "tf_keras.")):
                raise Unsupported("it is not one of Keras's own")
            if kind in _MODELS:
                return self.model(layer, (*path, name), flattened(arguments()))
            return [self.step(layer, (*path, name), arguments())]
        except Unsupported as error:
            if str(error).startswith("cannot read"):
                raise
            raise Unsupported(f"cannot read the layer {name!r} ({kind}): {error}") from None

    def step(self, layer: Config, path: LayerPath, arguments: list[Any]) -> Affine:
        """Apply one Keras layer or operation to its `arguments`, and return the output tensor.

        `layer` is its configuration, and `path` its name after those of the models around it. An
        unknown dtype or option raises Unsupported.
        """
        kind, option = layer["class_name"], _Options(layer["config"])
        dtype = layer_dtype(layer["config"])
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
        """Apply the keras.ops function `kind`, such as "Add", to `arguments`; return the tensor.

        `option(name)` reads the operation's configuration.
        """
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
                curved = self.builder.derive(x, partial(_curved, _MONOTONE[kind]))
                return curved.reshaped(x.shape)
            case "Softmax", [Affine() as x]:
                return self.builder.activate(x.along(option("axis")), "softmax")
            case "Gelu", [Affine() as x]:
                self.precision = _ROUNDING["float32"]  # TensorFlow holds its constants as float32
                return self.builder.activate(x, "gelu_tanh" if option("approximate") else "gelu")
            case "Relu" | "Sigmoid" | "Tanh" | "Silu" | "Softplus" | "Sign", [Affine() as x]:
                return self.activate(x, kind.lower())
        raise Unsupported("it is not a linear operation or an activation")

    def layer(self, kind: str, option: _Options, x: Affine, path: LayerPath) -> Affine:
        """Apply a Keras layer of the class `kind` to the tensor x, and return its output.

        `option(name)` reads the layer's configuration, and `path` locates its weights.
        """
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
            case "LayerNormalization":
                learnt = [w.astype(float).ravel() for w in self.weights(path)]
                if len(learnt) != option("scale") + option("center"):
                    raise Unsupported("it has weights besides its scale and shift")
                flat = x.along(option("axis")).reshaped([-1])
                y = self.builder.layer_norm(flat, float(option("epsilon")))
                scale = learnt[0] if option("scale") else 1
                return y.scaled(scale, learnt[-1] if option("center") else 0).reshaped(x.shape)
            case "Normalization":
                if any(
                    x.axis(axis) != len(x.shape) - 1 for axis in flattened(option("axis") or [])
                ):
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
                return self.builder.embedding(x, table)
            case "CategoryEncoding":
                return self.coded(x, option, lambda column: column, option("num_tokens"))
            case "Discretization":
                option("num_bins", "epsilon")
                # TensorFlow keeps the edges in float32, whatever the type of the input.
                edges = _flushed(np.array(option("bin_boundaries")))
                return self.coded(x, option, lambda c: _single(c).binned(edges), len(edges) + 1)
            case _ if kind in _LOOKUPS:
                return self.looked_up(x, option, _live_layer(self.origin, path).get_vocabulary())
        raise Unsupported("it is not a dense, activation, normalisation or merging layer")

    def looked_up(self, x: Affine, option: _Options, vocabulary: list[Any]) -> Affine:
        """Apply a StringLookup or IntegerLookup layer to x.

        `vocabulary` has the value of each index, including the tokens for masked and unknown
        values.
        """
        option(*_VOCABULARY_OPTIONS)
        index = {value: k for k, value in enumerate(np.array(vocabulary).tolist())}
        if option("num_oov_indices") > 1 or option("mask_token") not in (None, *index):
            raise Unsupported("it hashes unknown values, or drops masked ones")
        unknown = index.pop(option("oov_token"), np.nan)
        gap = index.pop("", unknown) if isinstance(vocabulary[0], str) else np.nan
        return self.coded(x, option, lambda c: c.looked_up(index, unknown, gap), len(vocabulary))

    def coded(
        self, x: Affine, option: _Options, index: Callable[[Column], Column], count: int
    ) -> Affine:
        """Apply a Keras layer that maps each value of x to an integer below `count`.

        `index` turns a preprocessing column into the column of those integers. The layer's
        "output_mode", read through `option`, says whether they are returned as they are or one-hot.
        """
        if (mode := option("output_mode")) == "int":
            return self.builder.derive(x, lambda column: [index(column)]).reshaped(x.shape)
        if mode != "one_hot" and not (mode in ("multi_hot", "count") and x.shape == (1,)):
            raise Unsupported(f"its output mode is {mode}")
        y = self.builder.derive(x, lambda column: index(column).one_hot(range(count)))
        return y.reshaped([*x.shape[:-1], count]) if x.shape[-1:] == (1,) else y

    def activate(self, x: Affine, activation: Any) -> Affine:
        """Apply an activation to x: a name, a serialised function, or a layer without weights."""
        name = activation
        if isinstance(activation, dict):
            module = str(activation.get("module", "keras")).split(".")[0]
            if module == "keras" and activation["class_name"] in ("ReLU", "LeakyReLU", "ELU"):
                return self.step(activation, (), [x])
            name = activation["config"] if module in ("keras", "tensorflow") else None
        name = _RENAMED.get(str(name), str(name))
        if name not in (*ACTIVATIONS, "threshold") or name in _NOT_IN_KERAS:
            raise Unsupported(f"its activation is {activation!r:.80}")
        if name == "linear":
            return x
        return self.builder.activate(x.along(-1) if name == "softmax" else x, name)


def _single(column: Column) -> Column:
    """Return a preprocessing column followed by the cast to float32 that Keras's `predict` does.

    It does so even for a model of doubles. If Keras is set to use doubles, the cast may or may not
    happen, and the column's error bound allows for both.
    """
    if column.error:  # a curve of Keras's has been applied to it already
        return column
    keras = sys.modules.get("keras")
    is_rounded = keras is None or keras.backend.floatx() != "float64"
    return replace(column.monotone(_flushed), error=0 if is_rounded else 2 * _ROUNDING["float32"])


def _flushed(values: Array) -> Array:
    """Cast numbers to float32, and flush subnormal ones to 0, as TensorFlow does."""
    single = values.astype(np.float32)
    return np.where(abs(single) < np.finfo(np.float32).tiny, np.float32(0), single)


def _curved(function: Callable[[Array], Array], column: Column) -> list[Column]:
    """Apply a monotone `function` of Keras, such as log, to a preprocessing column in float32.

    Return a list of the one resulting column.
    """
    return [_single(column).monotone(function, error=_CURVE_ERROR)]


def _merge(kind: str, option: _Options, parts: list[Affine]) -> Affine:
    """Apply a merging layer (Add, Subtract, Average or Concatenate) to its input tensors."""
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
