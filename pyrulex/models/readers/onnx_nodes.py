"""What each ONNX operator does to the tensors of a graph.

An operator, attribute or argument that is not listed here makes the model a black box.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import listing
from pyrulex.models.network.builder import Affine, Builder, Unsupported, arithmetic, concatenate
from pyrulex.models.network.columns import Column

ACTIVATIONS = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "Sign": "threshold",
    "Swish": "silu",
    "Mish": "mish",
}
FLOAT, INT32, INT64, STRING, DOUBLE = 1, 6, 7, 8, 11
_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_ELEMENTWISE = (*ACTIVATIONS, "Cast", "Clip", "Elu", "Gelu", "LeakyRelu", "Neg", "Selu")
_ATTRIBUTES = {
    "ArgMax": ("axis", "keepdims", "select_last_index"),
    "BatchNormalization": ("epsilon", "momentum", "training_mode"),
    "Binarizer": ("threshold",),
    "Cast": ("to", "saturate"),
    "Clip": ("min", "max"),
    "Concat": ("axis",),
    "Dropout": ("seed", "ratio"),
    "Elu": ("alpha",),
    "Flatten": ("axis",),
    "Gather": ("axis",),
    "Gelu": ("approximate",),
    "Gemm": ("alpha", "beta", "transA", "transB"),
    "Imputer": ("imputed_value_floats", "replaced_value_float"),
    "LayerNormalization": ("axis", "epsilon", "stash_type"),
    "LeakyRelu": ("alpha",),
    "LogSoftmax": ("axis",),
    "OneHotEncoder": ("cats_int64s", "cats_strings", "zeros"),
    "ReduceMean": ("axes", "keepdims", "noop_with_empty_axes"),
    "ReduceSum": ("axes", "keepdims", "noop_with_empty_axes"),
    "Reshape": ("allowzero",),
    "Scaler": ("offset", "scale"),
    "Selu": ("alpha", "gamma"),
    "Shape": ("start", "end"),
    "Softmax": ("axis",),
    "Split": ("axis", "split", "num_outputs"),
    "Squeeze": ("axes",),
    "Transpose": ("perm",),
    "Unsqueeze": ("axes",),
}
_ROWS = object()  # the size of the batch, in a computed shape; it is no number, so no sum takes it
_UNKNOWN = "it is not a dense, activation or normalisation step"

Options = dict[str, Any]


@dataclass(frozen=True)
class Logs:
    """The logarithms of the outputs of a softmax."""

    probabilities: Affine


@dataclass(frozen=True)
class Label:
    """A tensor of class labels: the class of the largest of `scores`, the graph's tensor `name`.

    With `each`, it is instead a 0 or 1 for each score: whether that is above one half.
    """

    scores: Affine | Logs
    name: str
    classes: tuple[Any, ...]
    each: bool = False


@dataclass(frozen=True)
class Turned:
    """A transposed tensor, with a column for each row of the batch. A `vector` has no batch."""

    rows: Affine
    vector: bool = False


@dataclass(frozen=True)
class Stacked:
    """Tensors that are stacked along a new axis in front of the batch, as an ensemble's are."""

    parts: tuple[Affine, ...]


@dataclass(frozen=True)
class NodeReader:
    """Reads the nodes of one graph, in order.

    Attributes:
        batch: the number of rows, or 0 if the graph leaves it open.
        whole: the signals that are whole numbers by their type.
        narrowest: for each tensor by name, the narrowest float that its values have passed
            through. It has several if the tensor joins values that differ in this.
    """

    builder: Builder
    batch: int
    whole: set[int] = field(default_factory=set)
    narrowest: dict[str, set[type]] = field(default_factory=dict)

    def node(self, node: Any, options: Options, arguments: list[Any]) -> list[Any]:
        """Add an ONNX node to the network being built, and return its output tensors.

        `options` are its attributes, and `arguments` its input tensors. An unknown attribute raises
        Unsupported.
        """
        if node.domain not in ("", "ai.onnx", "ai.onnx.ml"):
            raise Unsupported(f"it is of the domain {node.domain!r}")
        if unknown := options.keys() - set(_ATTRIBUTES.get(node.op_type, ())):
            raise Unsupported(f"it has the attribute {listing(sorted(unknown))}")
        while arguments and arguments[-1] is None:  # optional inputs that are left out
            arguments.pop()
        if node.op_type == "BatchNormalization" and any(node.output[1:]):
            raise Unsupported("it is in training mode, so it works across the rows of a batch")
        floats: set[type] = set()
        for name, argument in zip(node.input, arguments, strict=False):
            if isinstance(argument, Affine | Turned | Stacked):
                floats |= self.narrowest[name]
        if options.get("to") == FLOAT or node.op_type == "Scaler":
            floats = {np.float32}
        self.narrowest.update(dict.fromkeys(node.output, floats))
        if node.op_type == "Split" and isinstance(arguments[0], Affine):
            return _split(options, len(node.output), *arguments)
        return [self.value(node.op_type, options, arguments, node.input[0])]

    def value(self, kind: str, options: Options, arguments: list[Any], name: str = "") -> Any:
        """Apply the ONNX operator `kind` to `arguments`, and return its one output tensor.

        `options` are the node's attributes, and `name` is the graph's name for the first argument.
        """
        match kind, arguments:
            case "Identity", [x]:
                return x
            case _, [Label() as label, *_] | [_, Label() as label]:
                return _relabelled(kind, options, label, arguments[0])
            case _ if all(isinstance(part, np.ndarray) for part in arguments):
                return np.asarray(_constant(kind, options, arguments))
            case "MatMul" | "Gemm", [np.ndarray() as weights, x, *bias]:
                return self.weights_first(kind, options, weights, x, bias)
            case _ if any(isinstance(part, Turned) for part in arguments):
                return self.turned(kind, options, arguments, name)
            case "Unsqueeze", [Affine() as x, *axes] if _axes(options, axes) == [0]:
                return Stacked((x,))
            case "Concat", parts if all(isinstance(part, Stacked) for part in parts):
                if options["axis"] == 0:
                    return Stacked(tuple(x for stack in parts for x in stack.parts))
            case "ReduceMean" | "ReduceSum", [Stacked(members), *axes]:
                if _axes(options, axes) == [0]:
                    y = _total(kind, members)
                    return Stacked((y,)) if options.get("keepdims", 1) else y
            case "Squeeze", [Stacked([x]), *axes] if _axes(options, axes) == [0]:
                return x
            case "Sum" | "Mean", parts if all(isinstance(part, Affine) for part in parts):
                return _total(kind, parts)
            case "Gather", [np.ndarray(ndim=2) as table, Affine() as x] if not options.get("axis"):
                return self.builder.embedding(x, table)
            case "ArgMax", [Affine() as x] | [Logs(x)]:
                classes = tuple(range(len(x.along(options.get("axis", 0)))))
                return Label(arguments[0], name, classes)
            case "Binarizer", [Affine(shape=[size]) as x] if options.get("threshold") == 0.5:
                return Label(x, name, tuple(range(size)), each=True)
            case "Exp", [Logs(x)]:
                return x
            case "Div", [_, np.ndarray() as divisor] if divisor.dtype.kind != "f":
                raise Unsupported("it divides whole numbers")
            case _, [Affine() | np.ndarray(), Affine() | np.ndarray()] if kind in _ARITHMETIC:
                return arithmetic(_ARITHMETIC[kind], *arguments)
            case "Concat", parts if all(isinstance(part, Affine) for part in parts):
                return concatenate(parts, options["axis"])
            case _, [Affine() as x, *constants]:
                if all(c is None or isinstance(c, np.ndarray) for c in constants):
                    encoded = partial(self.encoded, name=name)
                    for read in (self.linear, self.activation, self.rearranged, encoded):
                        if (result := read(kind, options, x, constants)) is not None:
                            return result
        raise Unsupported(_UNKNOWN)

    def weights_first(
        self, kind: str, options: Options, weights: Array, x: Any, bias: list[Array]
    ) -> Affine | Turned:
        """Apply an ONNX MatMul or Gemm (`kind`) of the form `weights @ x + bias`.

        It is read as (x.T @ weights.T).T, an ordinary dense layer. `options` are the attributes.
        """
        if options.get("transB"):
            x = self.value("Transpose", {}, [x])
        if isinstance(x, Turned):
            swapped = options | {"transA": 0, "transB": not options.get("transA")}
            arguments = [x.rows, weights, *(np.atleast_2d(part).T for part in bias)]
            return replace(x, rows=self.value("Gemm", swapped, arguments))
        if kind == "MatMul" and isinstance(x, Affine) and x.shape[1:] == (1,):
            return self.builder.dense(x.reshaped([-1]), weights.T).reshaped([-1, 1])
        raise Unsupported("it works across the rows of a batch")

    def turned(self, kind: str, options: Options, arguments: list[Any], name: str) -> Any:
        """Apply the ONNX operator `kind` where an argument lacks a leading batch axis.

        That argument is transposed, or a single vector. `name` is the name of the first argument.
        """
        x = next(part for part in arguments if isinstance(part, Turned))

        def upright(part: Any) -> Any:
            if isinstance(part, Turned) and part.vector == x.vector:
                return part.rows
            if isinstance(part, np.ndarray) and part.ndim <= 2 - x.vector:
                return part if x.vector else np.atleast_2d(part).T
            raise Unsupported("it works across the rows of a batch")

        if kind == "Transpose" and not x.vector and options.get("perm", [1, 0]) == [1, 0]:
            return x.rows
        if kind in ("Softmax", "LogSoftmax", "ArgMax") and options.get("axis", -x.vector or 1) in (
            (0, -1) if x.vector else (0, -2)
        ):
            result = self.value(kind, options | {"axis": 1}, [x.rows], name)
            if self.batch == 1:  # so the scores lie alike either way
                return replace(x, rows=result) if kind == "Softmax" else result
        elif kind in _ELEMENTWISE or (kind == "MatMul" and x.vector and arguments[0] is x):
            return replace(x, rows=self.value(kind, options, [x.rows, *arguments[1:]], name))
        elif kind in _ARITHMETIC:
            return replace(x, rows=self.value(kind, options, list(map(upright, arguments))))
        raise Unsupported(_UNKNOWN)

    def linear(self, kind: str, options: Options, x: Affine, constants: list[Any]) -> Any:
        """Apply the ONNX operator `kind` to the tensor x if it is linear; else return None.

        `options` are the node's attributes, and `constants` its further arguments, such as weights.
        """
        match kind, constants:
            case "Dropout", [] | [_]:
                return x
            case "Dropout", [_, training] if not training:
                return x
            case "Cast", [] if options["to"] in (FLOAT, DOUBLE):
                return x
            case "MatMul", [weights]:
                return self.builder.dense(x, weights)
            case "Gemm", [weights, *bias] if not options.get("transA"):
                product = self.builder.dense(x, weights.T if options.get("transB") else weights)
                shift = options.get("beta", 1) * bias[0].astype(float) if bias else 0
                return product.scaled(options.get("alpha", 1), shift)
            case "Neg", []:
                return x.scaled(-1)
            case "ReduceMean" | "ReduceSum", _ if len(axes := _axes(options, constants)) == 1:
                axis = x.axis(axes)
                slices = np.split(x.places, x.shape[axis], axis)
                is_kept = options.get("keepdims", 1)
                return _total(kind, [x.take(s if is_kept else s.squeeze(axis)) for s in slices])
            case "Scaler", []:
                return x.scaled(1, -np.array(options["offset"])).scaled(options["scale"])
            case "BatchNormalization", [_, _, _, _] if not options.get("training_mode"):
                scale, shift, mean, variance = (part.astype(float) for part in constants)
                variance += options.get("epsilon", 1e-5)
                y = x.along(1).reshaped([-1]).normalised(mean, variance, scale, shift)
                return y.reshaped(x.shape)
        return None

    def activation(self, kind: str, options: Options, x: Affine, constants: list[Any]) -> Any:
        """Apply the ONNX operator `kind` to the tensor x if it is an activation; else return None.

        `options` are the node's attributes, and `constants` its further arguments.
        """
        activate = self.builder.activate
        match kind, constants:
            case "Softmax" | "LogSoftmax", [] if "axis" in options or len(x.shape) == 1:
                y = activate(x.along(options.get("axis", 1)), "softmax")
                return y if kind == "Softmax" else Logs(y) if len(y) > 1 else None
            case "LeakyRelu", []:
                return activate(x, "leaky_relu", options.get("alpha", 0.01))
            case "PRelu", [slopes]:
                return activate(x, "leaky_relu", x.spread(slopes))
            case "Elu", []:
                return activate(x, "elu", options.get("alpha", 1.0))
            case "Selu", []:
                y = activate(x, "elu", options.get("alpha", 1.67326319217681884765625))
                return y.scaled(options.get("gamma", 1.05070102214813232421875))
            case "Gelu", [] if options.get("approximate", b"none") in (b"none", b"tanh"):
                return activate(x, "gelu_tanh" if options.get("approximate") == b"tanh" else "gelu")
            case "LayerNormalization", _ if options.get("stash_type", FLOAT) in (FLOAT, DOUBLE):
                y = self.builder.layer_norm(
                    x.along(options.get("axis", -1)), options.get("epsilon", 1e-5)
                )
                return y.scaled(*constants)
            case "Clip", _:
                low, high = (*constants, None, None)[:2]
                low = options.get("min", -np.inf) if low is None else low.item()
                high = options.get("max", np.inf) if high is None else high.item()
                return self.clipped(x, low, high)
            case _, [] if kind in ACTIVATIONS:
                return activate(x, ACTIVATIONS[kind])
        return None

    def clipped(self, x: Affine, low: float, high: float) -> Affine:
        """Clip x to [low, high], as a shifted ReLU or ReLU6. A limit of 3.4e38 means none."""
        if not low < high:
            raise Unsupported("its limits leave no room")
        if low < -3e38 and high > 3e38:
            return x
        if low < -3e38:
            return self.clipped(x.scaled(-1), -high, np.inf).scaled(-1)
        activation, unit = ("relu", 1.0) if high > 3e38 else ("relu6", (high - low) / 6)
        return self.builder.activate(x.scaled(1, -low).scaled(1 / unit), activation).scaled(
            unit, low
        )

    def rearranged(self, kind: str, options: Options, x: Affine, constants: list[Any]) -> Any:
        """Apply the ONNX operator `kind` to x if it reshapes or selects values; else return None.

        `options` are the node's attributes, and `constants` its further arguments, such as indices.
        """
        match kind, constants:
            case "Shape", []:
                sizes = np.array([self.batch or _ROWS, *x.shape], object)
                return sizes[options.get("start") : options.get("end")]
            case "Flatten", [] if x.axis(options.get("axis", 1)) == 0:
                return x.reshaped([-1])
            case "Reshape", [shape] if shape[0] in (-1, 0, self.batch, _ROWS):
                return x.reshaped([size or x.shape[i] for i, size in enumerate(shape[1:])])
            case "Squeeze" | "Unsqueeze", [] | [_] if constants or "axes" in options:
                rows, *shape = _constant(kind, options, [np.empty((0, *x.shape)), *constants]).shape
                return None if rows else x.reshaped(shape)
            case "Squeeze", [] if self.batch != 1:
                return x.reshaped([size for size in x.shape if size != 1])
            case "Transpose", []:
                first, *rest = options.get("perm", range(len(x.shape), -1, -1))
                if first == 0:
                    return x.take(x.places.transpose([axis - 1 for axis in rest]))
                return Turned(x) if len(x.shape) == 1 else None
            case "Gather", [indices]:
                return x.take(np.take(x.places, indices, x.axis(options.get("axis", 0))))
            case "ArrayFeatureExtractor", [indices] if x.shape:
                return x.take(np.take(x.places, indices.ravel(), -1))
            case "Slice", [_, _, *_]:
                rows, *rest = _slices(len(x.shape) + 1, *constants)
                count = self.batch or 2**31 - 1
                if rows.indices(count) == (0, count, 1) and x.places[tuple(rest)].size:
                    return x.take(x.places[tuple(rest)])
        return None

    def encoded(
        self, kind: str, options: Options, x: Affine, constants: list[Any], name: str
    ) -> Any:
        """Apply an ONNX Imputer, OneHotEncoder or Cast to int64 to x, whose tensor name is `name`.

        Return None if the operator `kind` is another one, or has options that are not supported.
        """
        derive = self.builder.derive
        match kind, options:
            case "Cast", {"to": to} if to == INT64:
                return self.truncated(x, name)
            case "Imputer", {"imputed_value_floats": values, "replaced_value_float": marker}:
                if np.isnan(marker) and len(x.shape) == 1:
                    fills = iter(x.spread(values).tolist())
                    return derive(x, lambda column: [column.imputed(next(fills))]).reshaped(x.shape)
            case "OneHotEncoder", {"cats_strings": names}:
                return derive(x, partial(_one_hot, [name.decode() for name in names], options))
            case "OneHotEncoder", {"cats_int64s": numbers}:
                return derive(self.truncated(x, name), partial(_one_hot, numbers, options))
        return None

    def truncated(self, x: Affine, name: str) -> Affine:
        """Cast x, whose tensor name is `name`, to int64 by rounding toward zero.

        Values are first rounded to the tensor's float type: 2.99999999 gives 3 as a float32.
        """
        if len(self.narrowest[name]) != 1:
            raise Unsupported("it makes whole numbers of values that differ in their precision")
        (dtype,) = self.narrowest[name]
        if dtype is np.float64 and x.is_plain and self.whole.issuperset(x.sources.tolist()):
            return x
        y = self.builder.derive(x, lambda column: [column.monotone(partial(_truncate, dtype))])
        self.whole.update(y.sources.tolist())
        return y.reshaped(x.shape)


def _axes(options: Options, constants: list[Any]) -> list[int]:
    """Return an operator's axes, which are an attribute in older opsets and later an argument."""
    return list(np.ravel(constants[0] if constants else options.get("axes", [])).tolist())


def _total(kind: str, parts: Sequence[Affine]) -> Affine:
    """Add tensors up, and divide by their number if the operator `kind` is a mean."""
    total = reduce(Affine.plus, parts)
    return total.scaled(1 / len(parts)) if kind.endswith("Mean") else total


def _truncate(dtype: type, values: Array) -> Array:
    """Round values to `dtype`, then toward zero. Beyond int64, undefined in ONNX, gives NaN."""
    values = values.astype(dtype)
    return np.where(abs(values) < 2.0**63, np.trunc(values), np.nan)


def _one_hot(values: list[Any], options: Options, column: Column) -> list[Column]:
    """Return the indicator columns that ONNX's OneHotEncoder makes for the categories `values`.

    A missing value in `column` is rejected.
    """
    return column.one_hot(values, 0 if options.get("zeros", 1) else np.nan)


def _constant(kind: str, options: Options, arguments: list[Any]) -> Any:
    """Evaluate the ONNX operator `kind`, with the attributes `options`, on constant arrays."""
    match kind, arguments:
        case "Transpose", [matrix]:
            return matrix.transpose(options.get("perm"))
        case "Cast", [constant] if options["to"] in (FLOAT, DOUBLE):
            return constant.astype(float)
        case "Cast", [sizes] if options["to"] in (INT32, INT64) and sizes.dtype.kind in "iO":
            return sizes
        case "Concat", _:
            return np.concatenate(arguments, options["axis"])
        case "Gather", [table, indices]:
            return np.take(table, indices, options.get("axis", 0))
        case "Reshape", [table, shape] if shape.all():
            return table.reshape(shape)
        case "Slice", [table, *limits]:
            return table[_slices(table.ndim, *limits)]
        case "Squeeze" | "Unsqueeze", [table, *given]:
            axes = tuple(np.ravel(given or options.get("axes", [])).tolist()) or None
            return (
                np.squeeze(table, axes) if kind == "Squeeze" else np.expand_dims(table, axes or ())
            )
    raise Unsupported(_UNKNOWN)


def _slices(
    rank: int, starts: Array, ends: Array, axes: Any = None, steps: Any = None
) -> tuple[slice, ...]:
    """Convert the arguments of ONNX's Slice to one Python slice for each of `rank` axes."""
    axes = range(len(starts)) if axes is None else axes
    steps = [1] * len(starts) if steps is None else steps
    slices = [slice(None)] * rank
    for axis, *limits in zip(axes, starts, ends, steps, strict=True):
        slices[axis] = slice(*map(int, limits))
    return tuple(slices)


def _split(options: Options, count: int, x: Affine, sizes: Any = None) -> list[Affine]:
    """Apply ONNX's Split to the tensor x, giving `count` parts of equal or the given `sizes`."""
    axis = x.axis(options.get("axis", 0))
    if sizes is None:
        sizes = options.get("split", [-(-x.shape[axis] // count)] * count)
    return [x.take(places) for places in np.split(x.places, np.cumsum(sizes)[:-1], axis)]


def _relabelled(kind: str, options: Options, label: Label, first: Any) -> Label:
    """Apply the ONNX operator `kind` to a tensor of predicted classes, and return the new one.

    It may be a cast, a reshape, or a look-up of class names in `first`, the operator's first
    argument. Any other operator raises Unsupported.
    """
    if kind == "Cast" and options["to"] in (INT32, INT64):
        return replace(label, classes=tuple(map(int, label.classes)))
    if kind in ("Reshape", "Squeeze", "Flatten") and first is label:
        return label
    is_table = isinstance(first, np.ndarray) and first.ndim == 1
    if kind not in ("ArrayFeatureExtractor", "Gather") or label.each or not is_table:
        raise Unsupported(_UNKNOWN)
    classes = tuple(first[list(label.classes)].tolist())
    if len(set(classes)) < len(classes):
        raise Unsupported("it gives several scores one label")
    return replace(label, classes=classes)
