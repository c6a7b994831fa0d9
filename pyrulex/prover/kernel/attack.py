"""Looking for an input that meets the goal: the network on single points, and descent from them."""

import math

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Goal, Net, Work, inner
from pyrulex.prover.kernel.bounds import add_scaled, column_ends, copy, dot
from pyrulex.prover.kernel.relax import RELU, SOFTMAX, value


@inner(forceinline=True)
def add_feature(
    axes: Axes, net: Net, f: int, place: float, member: int, sums: Array, sign: float
) -> None:
    """Add one feature's terms to the units' sums, or with sign -1 take them away."""
    reach = net.inputs.shape[1]
    if member >= 0:
        add_scaled(sums, 0, net.inputs[axes.columns[len(axes.whole)] + member], 0, reach, sign)
        return
    for column in range(axes.columns[f], axes.columns[f + 1]):
        number = column_ends(axes, column, place, place)[0]
        add_scaled(sums, 0, net.inputs[column], 0, reach, sign * number)


@inner()
def point_sums(axes: Axes, net: Net, point: Array, sums: Array) -> None:
    """What the bias and a point's inputs add to each unit's sum."""
    features = len(axes.whole)
    copy(sums, net.bias, len(net.bias))
    for f in range(features):
        add_feature(axes, net, f, point[f], int(point[features + f]), sums, 1.0)


@inner()
def miss(net: Net, goal: Goal, sums: Array, units: Array) -> float:
    """How far an input with these `point_sums` is from surely meeting the goal; it does below 0."""
    for layer in range(len(net.layers)):
        start, end, first = net.layers[layer, 0], net.layers[layer, 1], net.layers[layer, 2]
        sources, at, kind = net.layers[layer, 3] - first, net.layers[layer, 4], net.kind[start]
        copy(units[start:], sums[start:], end - start)
        for k in range(start, end if sources else start):
            units[k] += dot(net.weights, at + (k - start) * sources, units, first, sources)
        if kind == RELU:
            for k in range(start, end):
                units[np.uint64(k)] = units[np.uint64(k)] if units[np.uint64(k)] > 0 else 0.0
        elif kind == SOFTMAX:
            top, total = -np.inf, 0.0
            for k in range(start, end):
                top = max(top, units[k])
            for k in range(start, end):
                total += math.exp(units[k] - top)
            for k in range(start, end):
                units[k] = math.exp(units[k] - top) / total
        else:
            for k in range(start, end):
                units[k] = value(kind, net.parameter[k], units[k])
    worst = -np.inf
    for atom in range(len(goal.bias)):
        own = dot(goal.weights[atom], 0, units, 0, len(net.bias))
        worst = max(worst, own + goal.bias[atom] + goal.band[atom])
    return worst


@inner()
def lowest_corner(axes: Axes, work: Work, box: Array) -> None:
    """Set `corner` to the box's point where the last `lower_bound` is about lowest."""
    features, corner = len(axes.whole), work.corner
    for f in range(features):
        corner[f], corner[features + f] = box[f], -1.0
        if not box[f] <= box[features + f]:
            for member in range(axes.members[f], axes.members[f + 1]):
                if box[2 * features + member]:
                    corner[features + f] = member
    for part in range(work.sizes[0]):
        f, first, columns = work.parts[part, 0], work.parts[part, 1], work.parts[part, 2]
        least = np.inf
        if box[f] <= box[features + f]:
            start = end = 0.0
            for row in range(first, first + columns):
                start += work.on_rows[row] * work.ends[row, 0]
                end += work.on_rows[row] * work.ends[row, 1]
            corner[f], least = (box[f], start) if start <= end else (box[features + f], end)
        for row in range(first + columns, work.parts[part, 3]):
            member = work.origin[row] - axes.columns[features]
            if box[2 * features + member] and work.on_rows[row] < least:
                corner[features + f], least = member, work.on_rows[row]


@inner()
def descend(axes: Axes, net: Net, goal: Goal, work: Work, box: Array, point: Array) -> float:
    """Move the point within the box, one feature at a time, while its `miss` falls. It returns
    that.

    An axis is tried at its ends and at ever smaller steps from the current place.
    """
    features, sums, trial, units = (
        len(axes.whole),
        work.vectors[0],
        work.vectors[1],
        work.vectors[2],
    )
    point_sums(axes, net, point, sums)
    best, count = miss(net, goal, sums, units), len(net.bias)
    for sweep in range(6):
        before = best
        for f in range(features):
            low, high, members = box[f], box[features + f], axes.members[f + 1] - axes.members[f]
            if best < 0:
                return best
            add_feature(axes, net, f, point[f], int(point[features + f]), sums, -1.0)
            for k in range(members + (10 if low < high else int(low == high))):
                member, place = axes.members[f] + k, point[f]
                if k >= members:
                    member, turn = -1, k - members
                    step = (high - low) * (
                        1.0 if turn < 2 else 0.3 ** (turn // 2) / (1 + sweep % 3)
                    )
                    step = np.ceil(step) if axes.whole[f] else step
                    place = min(high, max(low, place + step if turn % 2 else place - step))
                if member == point[features + f] and (member >= 0 or place == point[f]):
                    continue
                if member >= 0 and not box[2 * features + member]:
                    continue
                copy(trial, sums, count)
                add_feature(axes, net, f, place, member, trial, 1.0)
                found = miss(net, goal, trial, units)
                if found < best:
                    best, point[f], point[features + f] = found, place, member
            add_feature(axes, net, f, point[f], int(point[features + f]), sums, 1.0)
        if best > before - 0.01 * abs(before):
            break
    return best
