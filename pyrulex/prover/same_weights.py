"""Deciding whether two networks are one and the same, but for the rounding of their weights.

No bound on each network by itself can prove that they agree, since both are near the boundary at
the same inputs. But if each unit's weights differ by less than the allowance for rounding in that
unit's sum, then one network is the other with a rounding error that the allowance covers.
"""

from collections.abc import Mapping

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations.kinds import KINDS
from pyrulex.prover.layers import Block, Condition, Weights
from pyrulex.prover.scores import Layout
from pyrulex.prover.space import Space


def have_same_layers(first: Layout, second: Layout, space: Space) -> bool:
    """Tell whether two networks on the same inputs have the same layers, up to rounding.

    A threshold unit jumps, so that rounding can change an answer far from the boundary. Networks
    with such units never count as the same.
    """
    if len(first.layers.blocks) != len(second.layers.blocks):
        return False
    partner = dict(zip(first.layers.blocks, second.layers.blocks, strict=True))
    return all(_is_same_layer(block, partner, space) for block in partner)


def is_same_condition(first: Layout, second: Layout, one: Condition, other: Condition) -> bool:
    """Tell whether two conditions on networks with the same layers differ only by their margins."""
    partner = dict(zip(first.layers.blocks, second.layers.blocks, strict=True))
    moved = one.moved(partner).weights
    return (
        moved.keys() == other.weights.keys()
        and all(np.array_equal(own, other.weights[block]) for block, own in moved.items())
        and abs(one.bias - other.bias) <= one.clearance + other.clearance
    )


def _is_same_layer(block: Block, partner: Mapping[Block, Block], space: Space) -> bool:
    other = partner[block]
    if (
        (block.kind, block.bias.shape) != (other.kind, other.bias.shape)
        or KINDS[block.kind] == "threshold"
        or not np.allclose(block.parameter, other.parameter, 2.0**-23, 0)
        or {partner[source] for source in block.sources} != other.sources.keys()
        or (block.inputs is None) != (other.inputs is None)
    ):
        return False
    if any(_excess(own, other.sources[partner[s]]).any() for s, own in block.sources.items()):
        return False
    # The errors of the discrete values' weights are part of the constant error.
    shift = abs(block.bias - other.bias)
    if block.inputs and other.inputs:
        excess = _excess(block.inputs, other.inputs)
        columns, members = np.split(excess, [len(excess) - space.offsets[-1]])
        if columns.any():
            return False
        for part in np.split(members, space.offsets[1:-1]):
            shift = shift + part.max(axis=0, initial=0)
    return bool((shift <= block.constant_error + other.constant_error).all())


def _excess(one: Weights, other: Weights) -> Array:
    """Return by how much each weight's difference exceeds what the rounding errors cover."""
    return np.maximum(abs(one.values - other.values) - one.errors - other.errors, 0)
