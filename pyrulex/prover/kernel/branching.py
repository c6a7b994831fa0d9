"""Splitting a node in two: on the feature or the ReLU unit that costs its bound most."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations.kinds import THRESHOLD
from pyrulex.prover.kernel.compiling import inlined, inner, merged
from pyrulex.prover.kernel.epsilons import NEGLIGIBLE, TINY
from pyrulex.prover.kernel.problem import Axes, Net, Query
from pyrulex.prover.kernel.region import column_ends, term_range
from pyrulex.prover.kernel.vectors import add_scaled, copy, dot, fill
from pyrulex.prover.kernel.workspace import (
    Form,
    Lines,
    SearchNode,
    SearchRegion,
    SplitScores,
    Workspace,
    as_node,
)

_TUNABLE = (
    0.5  # how much of a ReLU's loss counts where the bound took its lower line, which is tuned
)


@merged
def branch(problem: Query, work: Workspace, stack: Array, depth: int, may_split_unit: bool) -> bool:
    """Split the top branch-and-bound node of `stack` in two, and return whether that was possible.

    `depth` is the number of nodes on the stack. The split is on a feature or, if `may_split_unit`,
    on a ReLU's sign, whichever should tighten the bound more. Splitting a ReLU removes its own
    relaxation error, while splitting a feature reduces that of every unit that depends on it.
    """
    axes, net, _, _ = problem
    region, lines, form, _, _, _, scores, _ = work
    if depth == len(stack):
        return False
    size, units = len(region.box), len(net.bias)
    node, other = as_node(stack[depth - 1], size, units), as_node(stack[depth], size, units)
    blame_features(net, region, lines, scores)
    feature, gain = best_feature(axes, region, node.box, scores)
    if feature < 0:
        return False
    unit = -1
    for k in range(units if may_split_unit else 0):
        # A split helps surely only where the bound took the unit's upper line.
        if lines.is_kinked[k] and form.on_units[k] < 0 and scores.loss[k] > gain:
            unit, gain = k, scores.loss[k]
    copy(stack[depth], stack[depth - 1], stack.shape[1])
    if unit >= 0:
        _split_unit(node, other, unit)
    else:
        split_feature(axes, net, form, scores, feature, node.box, other.box)
        node.shrinkage[0] = other.shrinkage[0] = 0.0
    return True


@inner
def score_losses(
    axes: Axes,
    region: SearchRegion,
    lines: Lines,
    form: Form,
    scores: SplitScores,
    range_weight: float,
) -> tuple[float, float]:
    """Estimate why the linear lower bound in `form` is loose, to guide the next split.

    `scores.loss` gets what the bound loses by relaxing each unit's activation. `scores.features`
    gets how much each feature's term in the bound varies over the box, times `range_weight`.

    Return (the total loss of the units, the total variation of the terms). Splitting can remove
    both, unlike the allowance for rounding.
    """
    losses = ranges = 0.0
    for k in range(len(scores.loss)):
        gap = lines.upper_offset[k] - lines.lower_offset[k] - 2 * lines.noise[k]
        loss = max(gap, 0.0) * abs(form.on_units[k])
        scores.loss[k] = loss * (_TUNABLE if lines.is_kinked[k] and form.on_units[k] > 0 else 1.0)
        losses += loss
    for f in region.free[: region.totals.features]:
        least, most = term_range(axes, region, form.on_inputs, f)
        scores.features[f] = range_weight * (most - least)
        ranges += most - least
    return losses, ranges


@inner
def blame_features(net: Net, region: SearchRegion, lines: Lines, scores: SplitScores) -> None:
    """Raise each feature's branching score by the looseness of the bound that it causes.

    Each unit's relaxation error, `scores.loss`, is shared among the features in proportion to how
    much they widen the unit's range, and is added to `scores.features`.
    """
    units, blame, free = len(scores.loss), scores.blame, region.free[: region.totals.features]
    fill(blame, units, 0.0)
    for f in free:
        add_scaled(blame, 0, scores.spread[f], 0, units, 1.0)
    # Behind flat lines no feature shows as a cause, so all units that are not settled share that
    # loss.
    unexplained = 0.0
    for k in range(units):
        unexplained += scores.loss[k] if blame[k] <= TINY or net.kind[k] >= THRESHOLD else 0.0
    for k in range(units):
        is_open = lines.upper_offset[k] - lines.lower_offset[k] > (2 + NEGLIGIBLE) * lines.noise[k]
        loss = scores.loss[k] + (unexplained if is_open else 0.0)
        blame[k] = loss / blame[k] if blame[k] > TINY else 0.0
    for f in free:
        scores.features[f] += dot(scores.spread[f], 0, blame, 0, units)


@inlined
def _split_unit(node: SearchNode, other: SearchNode, k: int) -> None:
    """Branch on the sign of ReLU unit k's pre-activation.

    `other`, a copy of the search node `node`, gets the sign with the wider range, and `node` the
    opposite sign.
    """
    above, below = (other, node) if node.high[k] > -node.low[k] else (node, other)
    above.side[k], below.side[k] = 1.0, -1.0
    above.low[k] = below.high[k] = 0.0


@inner
def best_feature(
    axes: Axes, region: SearchRegion, box: Array, scores: SplitScores
) -> tuple[int, float]:
    """Choose the feature on which to split `box`: the splittable one that `scores` rates highest.

    A feature with only two values left counts double. Return (its index, its score), with the index
    -1 if no feature can be split.
    """
    features, best, highest = len(axes.whole), -1, -1.0
    for f in region.free[: region.totals.features]:
        low, high, choices = box[f], box[features + f], 0.0
        if low <= high:
            choices = (
                high - low + 1
                if axes.whole[f]
                else np.inf
                if low < (low + high) / 2 < high
                else 1.0
            )
        for member in range(axes.members[f], axes.members[f + 1]):
            choices += box[2 * features + member]
        # Halving a choice of two ends all of the feature's loss, and else about half.
        score = scores.features[f] * (2 if choices == 2 else 1)
        if choices > 1 and not score <= highest:
            best, highest = f, score
    return best, highest


@inner
def split_feature(
    axes: Axes, net: Net, form: Form, scores: SplitScores, f: int, box: Array, other: Array
) -> None:
    """Split a box of inputs in two on feature f, in place.

    `other` must start as a copy of `box`, and each ends with one part. Numbers are first separated
    from discrete values, such as "missing". Otherwise `other` gets the part in which the linear
    bound `form` is lowest.
    """
    features, members = len(axes.whole), 0
    for member in range(axes.members[f], axes.members[f + 1]):
        members += int(box[2 * features + member])
    low, high = box[f], box[features + f]
    if members and low <= high:  # the numbers part from the gap
        other[f], other[features + f] = 1.0, 0.0
        for member in range(axes.members[f], axes.members[f + 1]):
            box[2 * features + member] = 0.0
    elif members:
        _split_members(axes, net, form, scores, f, box[2 * features :], other[2 * features :])
    else:
        middle = _middle(axes, net, f, low, high)
        below, above = (other, box) if form.corner[f] <= middle else (box, other)
        below[features + f], above[f] = middle, middle + axes.whole[f]


@inner
def _middle(axes: Axes, net: Net, f: int, low: float, high: float) -> float:
    """Choose where to split feature f's interval [low, high], and return the lower half's end.

    That is the midpoint, unless the feature reaches the network through lookup tables. Then the
    split halves the range of the tabulated input that affects the network most.
    """
    chosen, most = -1, 0.0
    for column in range(axes.columns[f] + 1, axes.columns[f + 1]):
        start, end = column_ends(axes, column, low, high)
        size = 0.0
        for weight in net.inputs[column]:
            size += abs(weight * (end - start))
        if size > most:
            chosen, most = column, size
    if chosen < 0:
        return np.floor((low + high) / 2) if axes.whole[f] else (low + high) / 2
    start, end = column_ends(axes, chosen, low, high)
    high -= 1
    while low < high:
        middle = np.ceil((low + high) / 2)
        reached = abs(column_ends(axes, chosen, middle, middle)[1] - start)
        low, high = (middle, high) if 2 * reached <= abs(end - start) else (low, middle - 1)
    return low


@inner
def _split_members(
    axes: Axes, net: Net, form: Form, scores: SplitScores, f: int, admitted: Array, other: Array
) -> None:
    """Split feature f's categories into two groups that affect the network similarly.

    `admitted` and `other` flag the categories of two boxes, and are changed in place. The groups
    form around the category with the lowest term in the bound `form`, which `other` keeps, and the
    category whose weights differ most from it.
    """
    first, end, offset = axes.members[f], axes.members[f + 1], axes.columns[-1]
    lowest = farthest = -1
    for member in range(first, end):
        is_lower = lowest < 0 or form.on_inputs[offset + member] < form.on_inputs[offset + lowest]
        lowest = member if admitted[member] and is_lower else lowest
    for member in range(first, end):
        if admitted[member] and member != lowest:
            scores.distances[member] = _unlikeness(net, scores, offset + member, offset + lowest)
            if farthest < 0 or scores.distances[member] > scores.distances[farthest]:
                farthest = member
    for member in range(first, end):
        if admitted[member]:
            goes_far = member == farthest or (
                member != lowest
                and _unlikeness(net, scores, offset + member, offset + farthest)
                < scores.distances[member]
            )
            (other if goes_far else admitted)[member] = 0.0


@inner
def _unlikeness(net: Net, scores: SplitScores, one: int, other: int) -> float:
    """Return a weighted L1 distance between the outgoing weights of two network inputs.

    `one` and `other` are the inputs' indices. The units that loosen the bound most count most.
    """
    total = 0.0
    for k in range(net.inputs.shape[1]):
        j = np.uint64(k)
        total += (scores.blame[j] + NEGLIGIBLE**2) * abs(net.inputs[one, j] - net.inputs[other, j])
    return total
