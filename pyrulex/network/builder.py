"""Building a Network from another library's operations, with the linear ones folded together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrulex.errors import InputError
from pyrulex.network.network import Layer, Network
from pyrulex.schema import Array, default_names


class Unsupported(InputError):
    """The model has a part that a Network cannot hold. It can still serve as a black box."""


@dataclass(frozen=True)
class Affine:
    """signals[:, sources] @ weights + bias. Weights of one dimension scale each source alone."""

    sources: Array
    weights: Array
    bias: Array
    bias_size: Array

    @classmethod
    def of(cls, sources: Array) -> Affine:
        zeros = np.zeros(len(sources))
        return cls(sources, zeros + 1, zeros, zeros)

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def matrix(self) -> Array:
        return np.diag(self.weights) if self.weights.ndim == 1 else self.weights

    def scaled(self, scale: Any = 1, shift: Any = 0) -> Affine:
        scale, shift = (np.asarray(part, float).ravel() for part in (scale, shift))
        if not {len(scale), len(shift)} <= {1, len(self)}:
            raise Unsupported("a scale or shift does not act on each column alone")
        size = self.bias_size * abs(scale) + abs(shift)
        return Affine(self.sources, self.weights * scale, self.bias * scale + shift, size)

    def normalised(self, mean: Array, variance: Array, scale: Any = 1, shift: Any = 0) -> Affine:
        return self.scaled(1, -mean).scaled(scale / np.sqrt(np.asarray(variance, float)), shift)

    def plus(self, other: Affine) -> Affine:
        if len(self) != len(other):
            raise Unsupported("it adds tensors of different widths")
        return Affine(
            np.concatenate([self.sources, other.sources]),
            np.vstack([self.matrix, other.matrix]),
            self.bias + other.bias,
            self.bias_size + other.bias_size,
        )


def concatenate(parts: Sequence[Affine]) -> Affine:
    from scipy.linalg import block_diag

    if all(part.weights.ndim == 1 for part in parts):
        weights = np.concatenate([part.weights for part in parts])
    else:
        weights = block_diag(*(part.matrix for part in parts))
    sources, bias, size = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("sources", "bias", "bias_size")
    )
    return Affine(sources, weights, bias, size)


class Builder:
    def __init__(self, widths: Sequence[int]) -> None:
        """`widths` are those of the model's input tensors, which lie side by side."""
        self.width = self.end = sum(widths)
        self.inputs = list(map(Affine.of, np.split(np.arange(self.end), np.cumsum(widths)[:-1])))
        self.layers: list[Layer] = []

    def dense(self, x: Affine, weights: Any, bias: Any = 0) -> Affine:
        weights = np.asarray(weights, float)
        if weights.ndim != 2 or len(weights) != len(x):
            raise Unsupported("a dense layer acts on a tensor that is not flat")
        if x.weights.ndim == 2:  # their product could cancel, and hide its rounding
            x = self.activate(x, "linear")
        product = x.weights[:, None] * weights
        return Affine(x.sources, product, x.bias @ weights, x.bias_size @ abs(weights)).scaled(
            1, bias
        )

    def activate(self, x: Affine, activation: str, parameter: Any = None) -> Affine:
        self.layers.append(Layer(x.matrix, x.bias, activation, x.sources, parameter, x.bias_size))
        self.end += len(x)
        return Affine.of(np.arange(self.end - len(x), self.end))

    def append(self, x: Affine, network: Network) -> Affine:
        """Feed x to a whole network, and return its outputs."""
        if len(x) != len(network.inputs):
            raise InputError(
                f"the encoding has {len(x)} columns, but the network takes {len(network.inputs)}"
            )
        first, *later = network.layers
        chain = np.array_equal(first.sources, np.arange(len(x))) and all(
            layer.sources.min(initial=len(x)) >= len(x) for layer in later
        )
        if chain:  # an encoding's columns hardly overlap, so it folds into the first layer
            size = x.bias_size @ abs(first.weights) + abs(first.bias)
            folded = Affine(x.sources, x.matrix @ first.weights, x.bias @ first.weights, size)
            shift = self.end - len(x)
            self.activate(folded.scaled(1, first.bias), first.activation, first.parameter)
        else:
            shift, later = self.end, [first, *later]
            self.activate(x, "linear")
        for layer in later:
            self.layers.append(replace(layer, sources=layer.sources + shift))
            self.end += len(layer.bias)
        return Affine.of(network.output_signals + shift)

    def finish(self, y: Affine, inputs: Sequence[str] | None = None, **options: Any) -> Network:
        plain = y.weights.ndim == 1 and (y.weights == 1).all() and not y.bias.any()
        if not (plain and self.layers):
            y = self.activate(y, "linear")
        names = tuple(inputs or default_names("x", self.width))
        return Network(tuple(self.layers), names, default_names("y", len(y)), y.sources, **options)
