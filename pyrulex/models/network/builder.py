"""Building a Network from another library's operations, with the linear ones folded together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema, default_names
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.network.columns import Column
from pyrulex.models.network.columns import Unsupported as Unsupported
from pyrulex.models.network.network import Folded, Layer, Network


@dataclass(frozen=True)
class Affine:
    """A tensor whose flattened value is signals[:, sources] @ weights + bias.

    Weights of one dimension scale each source alone; `Builder.append` also takes a sparse matrix.
    `shape` leaves out the batch, so axis 1 is its first. `bias_size`, `steps` and `peak` are as in
    `Folded`.
    """

    sources: Array
    weights: Array
    bias: Array
    bias_size: Array
    shape: tuple[int, ...]
    steps: int = 0
    peak: float = 1

    @classmethod
    def of(cls, sources: Array, shape: Sequence[int] | None = None) -> Affine:
        """Make a tensor of the network's inputs or units with the indices `sources`, unweighted.

        It has the given `shape`, and is flat by default.
        """
        zeros = np.zeros(len(sources))
        return cls(sources, zeros + 1, zeros, zeros, tuple(zeros.shape if shape is None else shape))

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def matrix(self) -> Array:
        """The weights as a (sources, values) matrix, even where they are stored as a diagonal."""
        return np.diag(self.weights) if self.weights.ndim == 1 else self.weights

    @property
    def peak_so_far(self) -> float:
        """An upper bound on this tensor's magnitude, and on the steps that computed it.

        It serves to rule out overflow, and is relative to the largest of the network inputs and
        units that the tensor is computed from.
        """
        gains = abs(self.weights) if self.weights.ndim == 1 else abs(self.weights).sum(axis=0)
        return max(self.peak, float((gains + self.bias_size).max(initial=0)))

    @property
    def is_plain(self) -> bool:
        """Whether each entry is just one input or unit of the network, with no weight or bias."""
        return self.weights.ndim == 1 and bool(
            (self.weights == 1).all() and not self.bias_size.any()
        )

    def axis(self, axis: Any) -> int:
        """Convert an axis number that counts the batch as 0 to an index in `shape`, which omits it.

        The batch axis itself raises Unsupported.
        """
        (axis,) = np.ravel(axis).tolist()
        if not 0 < abs(axis) <= len(self.shape):
            raise Unsupported("it works across the rows of a batch")
        return axis - 1 if axis > 0 else axis + len(self.shape)

    def along(self, axis: Any) -> Affine:
        """Return this tensor, or raise Unsupported unless all axes but `axis` have length 1."""
        if self.shape[self.axis(axis)] != len(self):
            raise Unsupported("it acts on a tensor that is not flat")
        return self

    def spread(self, constant: Any) -> Array:
        """Broadcast a constant to the tensor's shape, and flatten it."""
        try:
            return np.broadcast_to(np.asarray(constant, float), (1, *self.shape)).ravel()
        except ValueError:
            raise Unsupported("a constant does not have the shape of one row") from None

    def reshaped(self, shape: Sequence[int]) -> Affine:
        """Return the tensor in another shape, in which -1 stands for the remaining size."""
        known = prod(size for size in shape if size != -1) or 1
        full = tuple(len(self) // known if size == -1 else int(size) for size in shape)
        if prod(full) != len(self):
            raise Unsupported("it moves values between the rows of a batch")
        return replace(self, shape=full)

    @property
    def places(self) -> Array:
        """An array in the tensor's shape that holds each value's flat index.

        Slice or transpose it, and pass it to `take`, to do the same to the tensor.
        """
        return np.arange(len(self)).reshape(self.shape)

    def take(self, places: Array) -> Affine:
        """Return the values at the flat indices `places`, as a tensor shaped like `places`."""
        chosen = np.ravel(places)
        if self.weights.ndim == 1:
            sources, weights = self.sources[chosen], self.weights[chosen]
        else:
            sources, weights = self.sources, self.weights[:, chosen]
        bias, size = self.bias[chosen], self.bias_size[chosen]
        return Affine(sources, weights, bias, size, np.shape(places), self.steps, self.peak)

    def scaled(self, scale: Any = 1, shift: Any = 0) -> Affine:
        """Return the tensor times `scale` plus `shift`, which are broadcast to its shape."""
        scale, shift = self.spread(scale), self.spread(shift)
        if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
            raise Unsupported("a scale or shift is NaN or infinite")
        return replace(
            self,
            weights=self.weights * scale,
            bias=self.bias * scale + shift,
            bias_size=self.bias_size * abs(scale) + abs(shift),
            steps=self.steps + 2,
            peak=self.peak_so_far,
        )

    def normalised(self, mean: Array, variance: Array, scale: Any = 1, shift: Any = 0) -> Affine:
        """Return (tensor - mean) / sqrt(variance) * scale + shift, as batch normalisation does."""
        factor = scale / np.sqrt(np.asarray(variance, float))
        return replace(self, steps=self.steps + 2).scaled(1, -mean).scaled(factor, shift)

    def plus(self, other: Affine) -> Affine:
        """Return the element-wise sum of two tensors of the same shape."""
        if self.shape != other.shape:
            raise Unsupported("it adds tensors of different shapes")
        return Affine(
            np.concatenate([self.sources, other.sources]),
            np.vstack([self.matrix, other.matrix]),
            self.bias + other.bias,
            self.bias_size + other.bias_size,
            self.shape,
            max(self.steps, other.steps) + 1,
            max(self.peak, other.peak),
        )


def arithmetic(operation: str, left: Any, right: Any) -> Affine:
    """Apply + - * or / to tensors or constants. Raises Unsupported if that is not linear."""
    match operation, isinstance(left, Affine), isinstance(right, Affine):
        case "+" | "-", True, True:
            return left.plus(right if operation == "+" else right.scaled(-1))
        case "+" | "*", False, True:
            return arithmetic(operation, right, left)
        case "-", False, True:
            return right.scaled(-1, left)
        case "+" | "-", True, False:
            return left.scaled(1, left.spread(right) * (1 if operation == "+" else -1))
        case "*", True, False:
            return left.scaled(right)
        case "/", True, False if left.spread(right).all():
            return left.scaled(1 / np.asarray(right, float))
    raise Unsupported("it is not linear in its inputs")


def side_by_side(parts: Sequence[Affine]) -> Affine:
    """Flatten the tensors, and join them into one flat tensor."""
    if all(part.weights.ndim == 1 for part in parts):
        weights = np.concatenate([part.weights for part in parts])
    else:
        from scipy.linalg import block_diag

        weights = block_diag(*(part.matrix for part in parts))
    sources, bias, size = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("sources", "bias", "bias_size")
    )
    steps, peak = max(part.steps for part in parts), max(part.peak for part in parts)
    return Affine(sources, weights, bias, size, bias.shape, steps, peak)


def concatenate(parts: Sequence[Affine], axis: int) -> Affine:
    """Join tensors along an axis, which is counted with the batch as axis 0."""
    starts = np.cumsum([0, *map(len, parts)])
    places = [part.places + start for part, start in zip(parts, starts, strict=False)]
    return side_by_side(parts).take(np.concatenate(places, parts[0].axis(axis)))


class Builder:
    """Collects the layers of a Network, as a reader applies operations to its `inputs`."""

    def __init__(self, shapes: Sequence[Sequence[int]]) -> None:
        """Start a network whose input tensors have these `shapes`, without a batch axis."""
        ends = np.cumsum([prod(shape) for shape in shapes])
        self.width = self.end = int(ends[-1])
        self.inputs = list(map(Affine.of, np.split(np.arange(self.end), ends[:-1]), shapes))
        self.layers: list[Layer] = []
        self.derived: dict[int, Column] = {}  # by signal

    def derive(self, x: Affine, make: Callable[[Column], Sequence[Column]]) -> Affine:
        """Apply a preprocessing step, such as a look-up or binning, to a tensor x of raw inputs.

        `make` takes the Column that describes one input, and returns Columns for what the step
        makes of it. These become inputs of the network, and are returned along a new last axis.
        """
        known = all(signal < self.width or signal in self.derived for signal in x.sources.tolist())
        if not (known and x.is_plain):
            raise Unsupported("it looks up or bins something else than the raw inputs")
        made = [column for signal in x.sources.tolist() for column in make(self._column(signal))]
        self.derived |= dict(enumerate(made, self.end))
        self.end += len(made)
        return Affine.of(np.arange(self.end - len(made), self.end), (*x.shape, len(made) // len(x)))

    def _column(self, signal: int) -> Column:
        """Return the Column that says how the network input `signal` comes from a raw feature."""
        return self.derived.get(signal) or Column(signal)

    def dense(self, x: Affine, weights: Any, bias: Any = 0) -> Affine:
        """Return the tensor x @ weights + bias, along the last axis of x.

        It becomes a layer of the network only when it is passed to `activate`.
        """
        weights = np.asarray(weights, float)
        if weights.ndim != 2 or len(weights) != len(x.along(-1)):
            raise Unsupported("its weights do not fit its input")
        if x.weights.ndim == 2:  # their product could cancel, and hide its rounding
            x = self.activate(x, "linear")
        product = Affine(
            x.sources,
            x.weights[:, None] * weights,
            x.bias @ weights,
            x.bias_size @ abs(weights),
            (*x.shape[:-1], weights.shape[1]),
            x.steps + int(np.count_nonzero(x.bias_size)),
            x.peak_so_far,
        )
        return product.scaled(1, bias)

    def activate(self, x: Affine, activation: str, parameter: Any = None) -> Affine:
        """Add a layer that applies an activation to x, and return its units as a tensor.

        A softmax is over all of x.
        """
        folded = Folded(x.bias_size, x.steps, peak=x.peak)
        self.layers.append(Layer(x.matrix, x.bias, activation, x.sources, parameter, folded))
        self.end += len(x)
        return Affine.of(np.arange(self.end - len(x), self.end), x.shape)

    def layer_norm(self, x: Affine, epsilon: float) -> Affine:
        """Add a layer that gives (x - mean) / sqrt(variance + epsilon), over all of x."""
        if not 1e-30 <= epsilon <= 1:  # below that, squares that underflow would matter
            raise Unsupported("its epsilon is not between 1e-30 and 1")
        count = len(x)
        # The sums are the centred values, their mean, and 1; see `activations.layer_norm`.
        centring = np.c_[np.eye(count) - 1 / count, np.full(count, 1 / count), np.zeros(count)]
        one = np.r_[np.zeros(count + 1), 1]
        folded = Folded(
            x.bias_size @ abs(centring) + one,
            x.steps + 1 + count // 64,  # for our own rounding of the products here
            abs(x.matrix) @ abs(centring),
            x.peak_so_far,
        )
        weights, bias = x.matrix @ centring, x.bias @ centring + one
        self.layers.append(Layer(weights, bias, "layer_norm", x.sources, epsilon, folded))
        units = self.end + np.arange(count)
        self.end += len(bias)
        return Affine.of(units, x.shape)

    def embedding(self, x: Affine, table: Array) -> Affine:
        """Replace each value of x, a raw input, by that row of `table`, along a new last axis."""
        indices = tuple(range(len(table)))

        def looked_up(column: Column) -> list[Column]:
            made = column.coded(indices, table.astype(float), np.nan, np.nan)
            if column.shape != "curve":  # the index is that of a bin or of an encoder's category
                return made
            return [replace(own, categories=indices) for own in made]

        return self.derive(x, looked_up)

    def append(self, x: Affine, network: Network) -> Affine:
        """Add all layers of `network`, with the tensor x as their input; return their output."""
        if len(x) != len(network.inputs):
            raise InputError(
                f"the encoding has {len(x)} columns, but the network takes {len(network.inputs)}"
            )
        first, *later = network.layers
        chain = np.array_equal(first.sources, np.arange(len(x))) and all(
            layer.sources.min(initial=len(x)) >= len(x) for layer in later
        )
        if chain:
            own, sizes = first.rounding, first.weight_sizes
            folded = Folded(
                x.bias_size @ sizes + own.bias_size,
                x.steps + own.steps + _extra_terms(x),
                abs(x.matrix) @ sizes,
                x.peak_so_far * own.peak,
            )
            weights, bias = x.matrix @ first.weights, x.bias @ first.weights + first.bias
            shift = self.end - len(x)
            self.layers.append(
                Layer(weights, bias, first.activation, x.sources, first.parameter, folded)
            )
            self.end += len(bias)
        else:
            shift, later = self.end, [first, *later]
            if hasattr(x.weights, "toarray"):
                x = replace(x, weights=x.weights.toarray())
            self.activate(x, "linear")
        for layer in later:
            self.layers.append(replace(layer, sources=layer.sources + shift))
            self.end += len(layer.bias)
        return Affine.of(network.output_signals + shift)

    def finish(self, y: Affine, inputs: Sequence[str] | None = None, **options: Any) -> Network:
        """Return the finished Network, whose outputs are the tensor y.

        `inputs` names its raw inputs, and `options` are further attributes of the Network.
        """
        has_inputs = (y.sources < self.width).any() or self.derived.keys() & set(y.sources)
        if has_inputs or not y.is_plain:
            y = self.activate(y, "linear")
        names, outputs = tuple(inputs or default_names("x", self.width)), default_names("y", len(y))
        if not self.derived:
            return Network(tuple(self.layers), names, outputs, y.sources, **options)
        # Derived inputs were numbered as they came. Those that a layer reads move to the front.
        is_input = np.arange(self.end) < self.width
        is_input[list(self.derived)] = True
        read = np.unique(np.concatenate([layer.sources for layer in self.layers]))
        order = np.r_[read[is_input[read]], np.flatnonzero(~is_input)]
        number = np.zeros(self.end, int)
        number[order] = np.arange(len(order))
        layers = tuple(replace(layer, sources=number[layer.sources]) for layer in self.layers)
        columns = tuple(map(self._column, read[is_input[read]].tolist()))
        known = {column.raw: column.categories for column in columns if column.categories}
        raw_schema = Schema.of_numbers(names, inputs is not None, known)
        options |= {"columns": columns, "raw_schema": raw_schema}
        return Network(
            layers, default_names("x", len(columns)), outputs, number[y.sources], **options
        )


def _extra_terms(x: Affine) -> int:
    """Bound how many rounding steps are added by folding the affine tensor x into a layer.

    Only non-zero terms of a sum cause rounding. Each bias of x, and each repeated use of one of the
    values that x is computed from, can add one such term.
    """
    fanned_out = ((x.matrix != 0).sum(axis=1) - 1).clip(0).sum()
    return int(min(len(x), np.count_nonzero(x.bias_size) + fanned_out))
