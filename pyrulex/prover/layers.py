"""Networks in the form that the compiled search takes, and ways to put several together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.models.network import Layer, Network
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.bounds import error_coefficients, rounding_rates
from pyrulex.prover.kernel.activations.kinds import KINDS, LINEAR
from pyrulex.prover.kernel.problem import Goal, Net, Rounding, Twins
from pyrulex.prover.space import Slot

OWN_ROUNDING = 2.0**-46  # the least precision that we assume: far above that of our own doubles
NO_TWINS = Twins(np.zeros((0, 2), np.int64), False, np.zeros(0, np.int64), np.zeros(0), 0.0)


class Weights(NamedTuple):
    """A matrix (signals, units), and how much each signal's size adds to the error of each sum."""

    values: Array
    errors: Array


@dataclass(frozen=True, eq=False)
class Block:
    """One layer of units. The fields are as in the kernel's `Net` and `Rounding`.

    `inputs` has a row for each input of the space, or is None if the layer reads none.
    """

    kind: int
    parameter: Array
    bias: Array
    constant_error: Array
    activation_error: Array
    inputs: Weights | None = None
    sources: Mapping[Block, Weights] = field(default_factory=dict)

    @classmethod
    def linear(cls, inputs: Array) -> Block:
        """Make a layer of linear units from a weight matrix `inputs`, shaped (inputs, units)."""
        units, errors = inputs.shape[1], abs(inputs) * OWN_ROUNDING * (inputs != 0).sum(axis=0)
        return cls(
            LINEAR,
            np.ones(units),
            np.zeros(units),
            errors.sum(axis=0),
            np.zeros((units, 3)),
            Weights(inputs, errors),
        )

    @cached_property
    def depth(self) -> int:
        return max((source.depth + 1 for source in self.sources), default=0)


class Condition(NamedTuple):
    """That the weighted units of some blocks, plus `bias`, are at most 0. See the kernel's
    `Goal`."""

    weights: Mapping[Block, Array]
    bias: float = 0
    clearance: float = 0

    def moved(self, blocks: Mapping[Block, Block]) -> Condition:
        """Return this condition on a copy of the network; `blocks` maps each layer to its copy."""
        return self._replace(weights={blocks[block]: own for block, own in self.weights.items()})


def weighted(parts: Iterable[tuple[float, Condition]]) -> Condition:
    """Combine (factor, linear condition) pairs into one condition, their weighted sum."""
    weights: dict[Block, Array] = {}
    bias = clearance = 0.0
    for scale, part in parts:
        for block, own in part.weights.items():
            weights[block] = weights.get(block, 0) + scale * own
        bias, clearance = bias + scale * part.bias, clearance + abs(scale) * part.clearance
    return Condition(weights, bias, clearance)


def with_sources(blocks: Iterable[Block]) -> list[Block]:
    """List these blocks (layers of units) and all that feed into them, each once, breadth first."""
    found = list(dict.fromkeys(blocks))
    for block in found:
        found += [source for source in block.sources if source not in found]
    return found


def copied(blocks: Sequence[Block], places: Array, inputs: int) -> dict[Block, Block]:
    """Copy network layers onto a larger input vector, and map each original block to its copy.

    The new vector has the length `inputs`, and old input i is at `places[i]` in it.
    """

    def moved(matrix: Array) -> Array:
        wide = np.zeros((inputs, matrix.shape[1]))
        wide[places] = matrix
        return wide

    copies: dict[Block, Block] = {}
    for block in blocks:
        own = block.inputs and Weights(*map(moved, block.inputs))
        sources = {copies[source]: weights for source, weights in block.sources.items()}
        copies[block] = replace(block, inputs=own, sources=sources)
    return copies


class Assembly:
    """Some blocks as one `net`. `units[block]` is where a block's units are in it."""

    def __init__(self, blocks: Iterable[Block], slots: Sequence[Slot]) -> None:
        self.blocks = sorted(blocks, key=lambda block: block.depth)
        ends = np.cumsum([0, *(len(block.bias) for block in self.blocks)]).tolist()
        self.units = {b: slice(*span) for b, span in zip(self.blocks, pairwise(ends), strict=True)}
        reach = max((self.units[b].stop for b in self.blocks if b.inputs), default=1)
        columns = sum(slot.column_count for slot in slots)
        inputs = np.zeros((2, columns + sum(len(slot.members) for slot in slots), reach))
        layers, matrices, offset = [], [], 0
        for block, own in self.units.items():
            if block.inputs:
                inputs[:, :, own] = block.inputs
            first = min((self.units[source].start for source in block.sources), default=0)
            end = max((self.units[source].stop for source in block.sources), default=0)
            matrix = np.zeros((2, len(block.bias), end - first))
            for source, weights in block.sources.items():
                span = self.units[source]
                matrix[:, :, span.start - first : span.stop - first] = [part.T for part in weights]
            layers.append((own.start, own.stop, first, end, offset))
            matrices.append(matrix.reshape(2, -1))
            offset += matrix[0].size
        flat = np.hstack([*matrices, np.zeros((2, 1))])

        def joined(name: str) -> Array:
            return np.concatenate([getattr(block, name) for block in self.blocks], dtype=float)

        self.net = Net(
            np.array(layers, np.int64),
            inputs[0],
            flat[0],
            joined("bias"),
            np.repeat([block.kind for block in self.blocks], np.diff(ends)),
            joined("parameter"),
            Rounding(
                joined("constant_error"),
                inputs[1, :columns],
                flat[1],
                joined("activation_error"),
            ),
        )

    def vector(self, weights: Mapping[Block, Array]) -> Array:
        """Flatten weights that are given per block (layer) into one vector over all the network's
        units.
        """
        vector = np.zeros(len(self.net.bias))
        for block, own in weights.items():
            vector[self.units[block]] = own
        return vector

    def goal(self, conditions: Sequence[Condition], twins: Twins = NO_TWINS) -> Goal:
        return Goal(
            np.array([self.vector(condition.weights) for condition in conditions]),
            np.array([condition.bias for condition in conditions], float),
            np.array([condition.clearance for condition in conditions], float),
            twins,
        )


class Layers:
    """A network as `blocks` on the inputs of some slots."""

    def __init__(self, network: Network, slots: Sequence[Slot], offsets: Array) -> None:
        """Convert `network` to the search's blocks (layers of units).

        Each of the `slots` is one feature or one-hot group. Feature i feeds the network's inputs
        from `offsets[i]` up to `offsets[i + 1]`.
        """
        self.network = network = replace(network, precision=max(network.precision, OWN_ROUNDING))
        self._slots, self._width = slots, len(network.inputs)
        self._places = [
            np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in slot.features])
            for slot in slots
        ]
        self.blocks: list[Block] = []
        self._spans: list[tuple[Layer, slice]] = []
        for layer, span in network.spans():
            self.blocks.append(self._block(layer))
            self._spans.append((layer, span))

    def output(self, weights: Array) -> tuple[dict[Block, Array], float]:
        """Express the sum of the network's outputs, times `weights`, in the search's units.

        Return (a vector of weights on the units of each block, or layer; a constant to add).
        """
        on_signals = np.zeros((self.network.signal_count, 1))
        np.add.at(on_signals[:, 0], self.network.output_signals, weights)
        sources, shift, _ = self._sources(on_signals, on_signals * 0)
        return {block: own.values[:, 0] for block, own in sources.items()}, float(shift[0])

    def _block(self, layer: Layer) -> Block:
        units, network = len(layer.bias), self.network
        weights, sizes = np.zeros((2, network.signal_count, units))
        np.add.at(weights, layer.sources, layer.weights)
        np.add.at(sizes, layer.sources, layer.weight_sizes)
        reads = np.bincount(layer.sources, minlength=network.signal_count)
        terms = reads[self._width :].sum()
        if reads_inputs := reads[: self._width].any():
            terms += sum(
                s.most_inputs(reads[own]) for s, own in zip(self._slots, self._places, strict=True)
            )
        constant_error, relative, absolute = rounding_rates(network, layer, terms)
        errors = relative * sizes + absolute * reads[:, None]
        sources, shift, shift_error = self._sources(weights, errors)
        inputs = None
        if reads_inputs:
            inputs, always, always_error = self._inputs(weights, errors)
            shift, shift_error = shift + always, shift_error + always_error
        if layer.activation in ("linear", "relu", "threshold"):
            parameter = float(layer.activation == "linear")
        else:
            parameter = (
                ACTIVATIONS[layer.activation].default
                if layer.parameter is None
                else layer.parameter
            )
        return Block(
            KINDS.index(layer.activation),
            np.broadcast_to(parameter, units),
            layer.bias + shift,
            constant_error + shift_error,
            np.column_stack(
                [np.broadcast_to(own, units) for own in error_coefficients(network, layer)]
            ),
            inputs,
            sources,
        )

    def _sources(self, weights: Array, errors: Array) -> tuple[dict[Block, Weights], Array, Array]:
        """Split a layer's incoming weights and rounding error rates by the earlier layer that they
        read.

        Both are matrices (all inputs and units, this layer's units). Return (the Weights for each
        earlier block, an addition to each bias, an addition to each constant error). The additions
        arise because a threshold unit gives 0 or 1 in the search, so the weights on it are scaled
        and shifted.
        """
        sources, (shift, shift_error) = {}, np.zeros((2, weights.shape[1]))
        off, on = self.network.unit_values
        for block, (layer, span) in zip(self.blocks, self._spans, strict=True):
            own = Weights(weights[span], errors[span])
            if layer.activation == "threshold":
                shift += off * own.values.sum(axis=0)
                shift_error += max(abs(off), abs(on)) * own.errors.sum(axis=0)
                own = Weights((on - off) * own.values, 0 * own.errors)
            if own.values.any() or own.errors.any():
                sources[block] = own
        return sources, shift, shift_error

    def _inputs(self, weights: Array, errors: Array) -> tuple[Weights, Array, Array]:
        """Rewrite a layer's weights and rounding error rates on the model's inputs for the search's
        inputs.

        Both are matrices (all inputs and units, this layer's units). Return (the new Weights, an
        addition to each bias, an addition to each constant error). A feature's categories or bins
        count with the largest error among them.
        """
        columns, column_errors, members = [], [], []
        always, always_error = np.zeros((2, weights.shape[1]))
        nothing = np.zeros((1, weights.shape[1]))
        for slot, places in zip(self._slots, self._places, strict=True):
            own, own_errors, lowest = weights[places], errors[places], nothing[0]
            if slot.range is not None:
                channel = slot.channels[0]
                curves, bins = (
                    slice(len(channel.curves)),
                    np.arange(channel.bins) + len(channel.curves),
                )
                if slot.is_tabled or not channel.curves:  # the raw number comes first
                    columns.append(nothing)
                    column_errors.append(nothing)
                columns.append(own[curves])
                column_errors.append(own_errors[curves])
                if len(bins):  # a column says whether the number is past an edge
                    columns.append(np.diff(own[bins], axis=0))
                    column_errors.append(0 * columns[-1])
                    always += (lowest := own[bins[0]])
                    always_error += own_errors[bins].max(axis=0) + OWN_ROUNDING * abs(
                        columns[-1]
                    ).sum(axis=0)
            if len(slot.members):
                chosen = slot.inputs(slot.members)
                members.append(chosen @ own - lowest)
                always_error += (abs(chosen) @ own_errors).max(axis=0)
        matrices = (
            np.vstack([*columns, *members]),
            np.vstack([*column_errors, *(0 * m for m in members)]),
        )
        return Weights(*matrices), always, always_error
