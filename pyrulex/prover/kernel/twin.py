"""How far one feature can move the score, which settles a pair even across the boundary."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Goal, Net, Work, inner
from pyrulex.prover.kernel.bounds import column_ends
from pyrulex.prover.kernel.epsilons import UNBOUNDED
from pyrulex.prover.kernel.relax import SOFTMAX, slope_range


@inner()
def _gradient_range(net: Net, goal: Goal, work: Work, low: Array, high: Array) -> None:
    """Bounds on how the score changes with each unit's sum, anywhere between the two copies.

    The lower bounds are left in `vectors` 5, and the upper ones in `vectors` 6. Each is a sum of
    products, so rounding cannot give it the wrong sign where all of those have the same one.
    """
    lower, upper = work.vectors[5], work.vectors[6]
    for k in range(len(goal.score)):
        lower[k] = upper[k] = goal.score[k]
    for layer in range(len(net.layers) - 1, -1, -1):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        for k in range(start, net.layers[layer, 1]):
            if goal.partner[k] < k:
                continue
            ends = min(low[k], low[goal.partner[k]]), max(high[k], high[goal.partner[k]])
            flat, steep = slope_range(net.kind[k], net.parameter[k], ends[0], ends[1])
            # Each sum of a softmax moves all of its units.
            down, up = (-1.0, 1.0) if net.kind[k] == SOFTMAX else (lower[k], upper[k])
            least = max(-UNBOUNDED, min(down * flat, down * steep, up * flat, up * steep))
            most = min(UNBOUNDED, max(down * flat, down * steep, up * flat, up * steep))
            lower[k], upper[k] = least, most
            if least or most:
                for j in range(sources):
                    weight = net.weights[np.uint64(at + (k - start) * sources + j)]
                    lower[np.uint64(first + j)] += min(least * weight, most * weight)
                    upper[np.uint64(first + j)] += max(least * weight, most * weight)


@inner()
def _input_slope(net: Net, work: Work, row: int, less: int) -> tuple[float, float]:
    """Bounds on the score's change as input `row` rises by 1, and input `less`, if any, falls."""
    least = most = 0.0
    for k in range(net.inputs.shape[1]):
        weight = net.inputs[row, k] - (net.inputs[less, k] if less >= 0 else 0.0)
        least += min(weight * work.vectors[5, k], weight * work.vectors[6, k])
        most += max(weight * work.vectors[5, k], weight * work.vectors[6, k])
    return least, most


@inner()
def least_change(
    axes: Axes, net: Net, goal: Goal, work: Work, box: Array, low: Array, high: Array
) -> float:
    """A lower bound on the second copy's score less the first's, without rounding."""
    features, a, b, rising = len(axes.whole), goal.twin[0], goal.twin[1], goal.twin[2]
    _gradient_range(net, goal, work, low, high)
    least, none = np.inf, np.int64(-1)
    for i in range(axes.members[a], axes.members[a + 1]):
        for j in range(axes.members[a], axes.members[a + 1]):
            second = j - axes.members[a] + axes.members[b]
            if box[2 * features + i] and box[2 * features + second] and not (rising and j < i):
                rows = axes.columns[features] + j, axes.columns[features] + i
                least = min(least, _input_slope(net, work, rows[0], rows[1])[0])
    # The numbers: from one to another, from a gap to a number, and from a number to a gap.
    gap = axes.members[a] if axes.members[a] < axes.members[a + 1] else none
    for case in range(1 if gap < 0 else 3):
        from_number = box[a] <= box[features + a] if case != 1 else box[2 * features + gap] > 0
        to_number = (
            box[b] <= box[features + b] if case != 2 else box[2 * features + axes.members[b]] > 0
        )
        if not (from_number and to_number):
            continue
        total = 0.0
        if case:
            down, up = _input_slope(net, work, axes.columns[features] + gap, none)
            total = -up if case == 1 else down
        for column in range(axes.columns[a], axes.columns[a + 1]):
            start, end = (
                (0.0, 0.0) if case == 1 else column_ends(axes, column, box[a], box[features + a])
            )
            near, far = (
                (0.0, 0.0) if case == 2 else column_ends(axes, column, box[b], box[features + b])
            )
            small, large = min(near, far) - max(start, end), max(near, far) - min(start, end)
            if rising:  # then the column moves the way that it goes along the axis
                ends = column_ends(axes, column, box[a], box[features + b])
                small, large = (
                    (max(small, 0.0), large) if ends[0] <= ends[1] else (small, min(large, 0.0))
                )
            down, up = _input_slope(net, work, column, none)
            total += min(down * small, down * large, up * small, up * large)
        least = min(least, total)
    return least
