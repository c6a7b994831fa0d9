"""How far some features can move the score, which settles a pair even across the boundary.

The bound on the goal treats the two copies of the network apart, so it cannot settle a box in which
both are near the boundary. Bounds on the score's gradient can, as they hold for both copies at
once.
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations import slope_range
from pyrulex.prover.kernel.activations.kinds import SOFTMAX
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.epsilons import UNBOUNDED
from pyrulex.prover.kernel.problem import Axes, Net, Twins
from pyrulex.prover.kernel.region import column_ends
from pyrulex.prover.kernel.vectors import copy
from pyrulex.prover.kernel.workspace import SearchNode


@inner
def least_change(
    axes: Axes, net: Net, twins: Twins, node: SearchNode, lower: Array, upper: Array
) -> float:
    """Bound from below how much a network's score rises from one input of a pair to the other.

    `twins` describes the two copies of the network that run the pair, and the search `node` bounds
    their inputs and units. Rounding is not allowed for. `lower` and `upper` are scratch arrays with
    an entry for each unit.
    """
    _bound_gradient(net, twins, node, lower, upper)
    total = 0.0
    for k in range(len(twins.features)):
        first, second = twins.features[k, 0], twins.features[k, 1]
        total += _feature_change(axes, net, node.box, first, second, twins.rising, lower, upper)
    return total


@inner
def _bound_gradient(net: Net, twins: Twins, node: SearchNode, lower: Array, upper: Array) -> None:
    """Bound the gradient of a network's score anywhere between the two inputs of a pair.

    `twins` describes the network's two copies, and the search `node` bounds their units. `lower`
    and `upper` get the bounds on the derivative in each pre-activation. Each is a sum of products,
    so rounding cannot flip its sign where the products agree in sign.
    """
    copy(lower, twins.score, len(twins.score))
    copy(upper, twins.score, len(twins.score))
    for layer in range(len(net.layers) - 1, -1, -1):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        for k in range(start, net.layers[layer, 1]):
            partner = twins.partner[k]
            if partner <= k:
                continue
            low, high = min(node.low[k], node.low[partner]), max(node.high[k], node.high[partner])
            flat, steep = slope_range(net.kind[k], net.parameter[k], low, high)
            # Each sum of a softmax or a layer normalisation moves all of its units.
            down, up = (-1.0, 1.0) if net.kind[k] >= SOFTMAX else (lower[k], upper[k])
            least = max(-UNBOUNDED, min(down * flat, down * steep, up * flat, up * steep))
            most = min(UNBOUNDED, max(down * flat, down * steep, up * flat, up * steep))
            lower[k], upper[k] = least, most
            for j in range(sources if least or most else 0):
                weight = net.weights[np.uint64(at + (k - start) * sources + j)]
                lower[np.uint64(first + j)] += weight * (least if weight > 0 else most)
                upper[np.uint64(first + j)] += weight * (most if weight > 0 else least)


@inner
def _input_slope(
    net: Net, lower: Array, upper: Array, rises: int, falls: int
) -> tuple[float, float]:
    """Bound the change in a network's score when input `rises` goes up and `falls` goes down by 1.

    Both are indices, and `falls` is -1 for none. `lower` and `upper` bound the score's derivative
    in each pre-activation. Return (the least change, the greatest).
    """
    least = most = 0.0
    for k in range(net.inputs.shape[1]):
        weight = net.inputs[rises, k] - (net.inputs[falls, k] if falls >= 0 else 0.0)
        least += weight * (lower[k] if weight > 0 else upper[k])
        most += weight * (upper[k] if weight > 0 else lower[k])
    return least, most


@inner
def _feature_change(
    axes: Axes, net: Net, box: Array, a: int, b: int, rising: bool, lower: Array, upper: Array
) -> float:
    """Bound from below the change in a network's score when one feature takes another value.

    `box` has the old values as feature `a`, and the new ones as its copy `b`. With `rising`, the
    value may not fall. `lower` and `upper` bound the score's derivative in each pre-activation.
    """
    features, offset, least, none = len(axes.whole), axes.columns[-1], np.inf, -1
    admitted, shift = box[2 * features :], axes.members[b] - axes.members[a]
    for i in range(axes.members[a], axes.members[a + 1]):
        for j in range(axes.members[a], axes.members[a + 1] if admitted[i] else 0):
            if admitted[j + shift] and not (rising and j < i):
                least = min(least, _input_slope(net, lower, upper, offset + j, offset + i)[0])
    # A number's only member is the gap, whose columns are all 0.
    gap = axes.members[a] if axes.members[a] < axes.members[a + 1] else none
    for from_gap, to_gap in ((False, False), (True, False), (False, True)):
        has_start = gap >= 0 and admitted[gap] > 0 if from_gap else box[a] <= box[features + a]
        has_end = gap >= 0 and admitted[gap + shift] > 0 if to_gap else box[b] <= box[features + b]
        if not (has_start and has_end):
            continue
        total = 0.0
        if from_gap or to_gap:
            down, up = _input_slope(net, lower, upper, offset + gap, none)
            total = -up if from_gap else down
        for column in range(axes.columns[a], axes.columns[a + 1]):
            start, end = (
                (0.0, 0.0) if from_gap else column_ends(axes, column, box[a], box[features + a])
            )
            near, far = (
                (0.0, 0.0) if to_gap else column_ends(axes, column, box[b], box[features + b])
            )
            small, large = min(near, far) - max(start, end), max(near, far) - min(start, end)
            if rising:  # then the column moves the way that it goes along the axis
                first, last = column_ends(axes, column, box[a], box[features + b])
                small, large = (
                    (max(small, 0.0), large) if first <= last else (small, min(large, 0.0))
                )
            down, up = _input_slope(net, lower, upper, column, none)
            total += min(down * small, down * large, up * small, up * large)
        least = min(least, total)
    return least
