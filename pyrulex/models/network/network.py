"""A feed-forward network as plain arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise, starmap
from typing import Any, ClassVar, Self

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema, default_names
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.columns import Column
from pyrulex.models.network.exact import reaches_zero


@dataclass(frozen=True, eq=False)
class Folded:
    """What bounds a layer's rounding, if we folded several of the library's operations into it.

    Terms may cancel in our weights and bias, but the origin's rounding grows with their sizes:
    `bias_size` and `weight_size` are those sums of absolute values. `steps` counts the operations
    that the origin does beyond one addition for each source that is not 0. No value
    between those steps is larger than `peak` times the largest source, or than `peak` itself.
    """

    bias_size: Array
    steps: int = 0
    weight_size: Array | None = None
    peak: float = 1


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer of a network, which computes activation(signals[:, sources] @ weights + bias).

    A network's signals are its inputs and then the units of each layer in turn. `parameter` is
    the slope of a leaky ReLU, the alpha of an ELU, or the epsilon of a layer normalisation.
    """

    weights: Array
    bias: Array
    activation: str
    sources: Array
    parameter: Any = None
    folded: Folded | None = None

    @cached_property
    def rounding(self) -> Folded:
        """The magnitudes and operation counts from which the layer's rounding error is bounded.

        If several linear operations of the model were merged into this layer, they cover all of
        them.
        """
        return self.folded or Folded(abs(self.bias))

    @cached_property
    def weight_sizes(self) -> Array:
        """The absolute weights with which the layer's rounding error is bounded.

        If several linear operations were merged into one weight, their magnitudes are added.
        """
        own = self.rounding.weight_size
        return abs(self.weights) if own is None else own

    @cached_property
    def reads(self) -> Array | slice:
        """An index that selects this layer's inputs among all the network's inputs and units.

        It is a slice if they are adjacent, to spare NumPy a copy.
        """
        if len(self.sources) and (np.diff(self.sources) == 1).all():
            return slice(self.sources[0], self.sources[-1] + 1)
        return self.sources

    def activate(self, z: Array) -> Array:
        """Apply the layer's activation to its weighted sums z. Not for threshold layers."""
        activation = ACTIVATIONS[self.activation]
        return activation.function(
            z, activation.default if self.parameter is None else self.parameter
        )


@dataclass(frozen=True, eq=False)
class Network:
    """A feed-forward network as plain arrays, with its layers wired as any acyclic graph.

    Make one with `from_layers`, `from_units` or `load_network`. Its *signals* are its inputs, and
    then the units of each layer in turn. A threshold unit is active iff its sum is >= 0.

    Attributes:
        layers: the layers, each after those that it reads.
        inputs: the names of the inputs.
        outputs: the names of the outputs.
        output_signals: which signals are the outputs.
        input_values: what a boolean input sends when off and when on.
        unit_values: what a threshold unit sends when off and when on.
        constraint: which inputs are valid, if the network's file says so.
        origin: the model or file of another library that it was read from, which decides ties.
        precision: the relative rounding of the origin's arithmetic.
        columns: if the origin preprocesses its rows, how it makes each input from a raw feature.
        raw_schema: those raw features.

    Example:
        majority = Network.from_layers([[[1], [1], [1]]], [[0]], inputs="abc")
        majority.predict([[1, 1, -1]])
    """

    layers: tuple[Layer, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    output_signals: Array
    input_values: tuple[float, float] = (-1, 1)
    unit_values: tuple[float, float] = (-1, 1)
    constraint: Constraint | None = None
    origin: Any = None
    precision: float = 2.0**-44
    columns: tuple[Column, ...] = ()
    raw_schema: Schema | None = None
    # `as_model` is built on this class, so `pyrulex.models` supplies it when it is imported.
    as_model: ClassVar[Callable[..., Any]]

    def __post_init__(self) -> None:
        if not self.inputs or not self.outputs:
            raise InputError("a network needs at least one input and one output")
        for names in (self.inputs, self.outputs):
            Schema.of_numbers(names)  # no name twice
        for name in ("input_values", "unit_values"):
            values = _numbers(getattr(self, name), 1, name)
            if len(values) != 2 or values[0] >= values[1]:
                raise InputError(f"{name} must be two numbers, the smaller for off")
            object.__setattr__(self, name, tuple(values.tolist()))
        for number, layer in enumerate(self.layers, 1):
            if layer.activation not in (known := ("threshold", *ACTIVATIONS)):
                raise InputError(
                    f"layer {number}: unknown activation {layer.activation!r}; "
                    f"the choices are {listing(known, 30)}"
                )
            if not (np.isfinite(layer.weights).all() and np.isfinite(layer.bias).all()):
                raise InputError(f"layer {number} has a weight or bias that is NaN or infinite")

    @classmethod
    def from_layers(
        cls,
        weights: Sequence[Any],
        biases: Sequence[Any],
        activations: Sequence[str] | str = "threshold",
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
        **options: Any,
    ) -> Self:
        """Build a chain of layers, each `activation(x @ weights[k] + biases[k])`.

        Args:
            weights: for each layer, an (inputs, units) matrix.
            biases: for each layer, one number for each unit.
            activations: the Keras name of each layer's activation, or "threshold"; or one for all.
            inputs: the names of the inputs; by default x0, x1, and so on.
            outputs: the names of the outputs; by default y0, y1, and so on.
            **options: further attributes of the network, such as `input_values`.

        Returns:
            The network.
        """
        if isinstance(activations, str):
            activations = [activations] * len(weights)
        if not len(weights) == len(biases) == len(activations) > 0:
            raise InputError(
                f"each layer needs weights, biases and an activation; found {len(weights)}, "
                f"{len(biases)} and {len(activations)}"
            )
        layers: list[Layer] = []
        for number, (matrix, bias, name) in enumerate(
            zip(weights, biases, map(str, activations), strict=True), 1
        ):
            if name == "layer_norm":
                raise InputError(f"layer {number}: a layer normalisation needs a library's model")
            matrix = _numbers(matrix, 2, f"the weights of layer {number}", name == "threshold")
            bias = _numbers(bias, 1, f"the biases of layer {number}", name == "threshold")
            if not layers:
                sources = np.arange(len(matrix))
            if matrix.shape != (len(sources), len(bias)) or not matrix.size:
                raise InputError(
                    f"layer {number} has {len(sources)} inputs and {len(bias)} biases, "
                    f"but its weights have the shape {matrix.shape}"
                )
            layers.append(Layer(matrix, bias, name, sources))
            sources = sources[-1] + 1 + np.arange(len(bias))
        return cls(
            tuple(layers),
            _names(inputs, "x", len(layers[0].sources), "inputs"),
            _names(outputs, "y", len(sources), "outputs"),
            sources,
            **options,
        )

    @classmethod
    def from_units(
        cls,
        inputs: Iterable[str],
        units: Mapping[Any, tuple[Mapping[Any, float], float]],
        outputs: Iterable[str] | None = None,
        **options: Any,
    ) -> Self:
        """Build any acyclic graph of threshold units.

        Args:
            inputs: the names of the inputs.
            units: each unit, as `name: ({source: weight}, threshold)`.
            outputs: the names of the output units; by default those that feed no other.
            **options: further attributes of the network, such as `input_values`.

        Returns:
            The network.
        """
        inputs = tuple(inputs)
        signals = {name: i for i, name in enumerate(inputs)}
        feeding = {source for weights, _ in units.values() for source in weights}
        outputs = (
            tuple(name for name in units if name not in feeding) if outputs is None else outputs
        )
        if unknown := (feeding - signals.keys()).union(outputs) - units.keys():
            raise InputError(f"unknown input or unit {listing(sorted(unknown, key=str))}")
        if both := signals.keys() & units.keys():
            raise InputError(f"the name {listing(sorted(both))} is given twice")
        try:
            order = list(TopologicalSorter({u: w for u, (w, _) in units.items()}).static_order())
        except CycleError as error:
            raise InputError(f"the network has a cycle: {listing(error.args[1])}") from None
        layers = []
        for name in filter(units.__contains__, order):
            weights, threshold = units[name]
            numbers = _numbers([threshold, *weights.values()], 1, f"unit {name!r}", decimal=True)
            sources = np.array([signals[source] for source in weights], np.intp)
            layers.append(Layer(numbers[1:, None], -numbers[:1], "threshold", sources))
            signals[name] = len(inputs) + len(layers) - 1
        chosen = np.array([signals[name] for name in outputs], np.intp)
        return cls(tuple(layers), inputs, tuple(outputs), chosen, **options)

    def __repr__(self) -> str:
        units = sum(len(layer.bias) for layer in self.layers)
        return f"<Network: {len(self.inputs)} inputs, {units} units, {len(self.outputs)} outputs>"

    @property
    def is_threshold(self) -> bool:
        """Whether every layer consists of threshold units."""
        return all(layer.activation == "threshold" for layer in self.layers)

    @property
    def named(self) -> bool:
        """Whether the inputs have names other than the default x0, x1, and so on."""
        return self.inputs != default_names("x", len(self.inputs))

    @property
    def boolean_schema(self) -> Schema:
        """A schema with one boolean feature for each input."""
        features = (Feature.boolean(name, self.input_values, lenient=True) for name in self.inputs)
        return Schema(tuple(features), self.named)

    def signals(self, X: Any) -> Array:
        """Run the network on rows of input numbers, and return every input's and unit's value."""
        X = np.asarray(X, float)
        if X.ndim != 2 or X.shape[1] != len(self.inputs):
            raise InputError(f"expected rows of {len(self.inputs)} numbers, found {X.shape}")
        signals = self.blank_signals(X)
        for layer, units in self.spans():
            x = signals[:, layer.reads]
            if layer.activation == "threshold":
                off, on = self.unit_values
                signals[:, units] = np.where(reaches_zero(x, layer.weights, layer.bias), on, off)
            else:
                signals[:, units] = layer.activate((layer.weights.T @ x.T).T + layer.bias)
        return signals

    def blank_signals(self, X: Array) -> Array:
        """Return a matrix for the values of all inputs and units, with X as inputs and 0 after."""
        signals = np.zeros((len(X), self.signal_count), order="F")
        signals[:, : len(self.inputs)] = X
        return signals

    def spans(self) -> list[tuple[Layer, slice]]:
        """Pair each layer with the slice of its units, in the list of all inputs and units."""
        ends = accumulate((len(layer.bias) for layer in self.layers), initial=len(self.inputs))
        return list(zip(self.layers, starmap(slice, pairwise(ends)), strict=True))

    @property
    def signal_count(self) -> int:
        """The number of inputs plus the number of units."""
        return len(self.inputs) + sum(len(layer.bias) for layer in self.layers)

    @property
    def last_layer(self) -> Layer | None:
        """The layer whose units are the outputs, if there is one."""
        layer, units = self.spans()[-1]
        return layer if np.array_equal(self.output_signals, np.r_[units]) else None

    @property
    def output_activation(self) -> str | None:
        """The activation that all outputs end in, if they have one in common."""
        wanted = self.output_signals
        names = {
            layer.activation
            for layer, units in self.spans()
            if ((units.start <= wanted) & (wanted < units.stop)).any()
        }
        return names.pop() if len(names) == 1 else None

    def forward(self, X: Any) -> Array:
        """Run the network on rows of input numbers, and return the (rows, outputs) values."""
        X = np.asarray(X, float)
        parts = np.array_split(X, len(X) // 8192 + 1) if X.ndim == 2 else [X]
        return np.concatenate([self.signals(part)[:, self.output_signals] for part in parts])

    def predict(self, X: Any, **options: Any) -> Array:
        """Return the network's answer for each raw row of X. `options` are those of `extract`."""
        model = Network.as_model(self, X, **options)
        return np.asarray(model.answers(model.decide(model.schema.encode(X))))

    def evaluate(self, X: Any) -> Array:
        """Run a threshold network, and return a boolean matrix of the outputs that are on.

        The rows of X may hold -1/+1, 0/1 or booleans.
        """
        if not self.is_threshold:
            raise InputError("evaluate() is for threshold networks; use forward()")
        schema = self.boolean_schema
        return self.forward(schema.expand(schema.encode(X))) > self.unit_values[0]


def _numbers(values: Any, dimensions: int, what: str, decimal: bool = False) -> Array:
    """Convert values to a float array of so many `dimensions`, naming `what` in any error.

    With `decimal`, a float32 is read as it prints (0.1, not 0.100000001), and an integer that a
    float would round is refused.
    """
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} have rows of different lengths") from None
    if array.dtype.kind not in "iuf" or array.ndim != dimensions:
        shape = "a matrix" if dimensions == 2 else "a list"
        raise InputError(
            f"{what} must be {shape} of numbers, found {listing(array.ravel().tolist(), 4)}"
        )
    if decimal and array.dtype.kind == "f" and array.itemsize < 8:
        return array.astype(str).astype(float)
    if decimal and array.dtype.kind != "f" and np.abs(array).max(initial=0) > 2**53:
        raise InputError(f"{what} hold an integer beyond 2**53, which a float would round")
    return array.astype(float)


def _names(given: Iterable[str] | None, prefix: str, count: int, what: str) -> tuple[str, ...]:
    """Return the `given` names, checking that there are `count`, or else number the `prefix`.

    `what` says what they name, such as "inputs", for the error message.
    """
    names = default_names(prefix, count) if given is None else tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"the network has {count} {what}, but {len(names)} names for them")
    return names
