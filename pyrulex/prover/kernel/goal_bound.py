"""A lower bound on a weighted sum of the goal's conditions over a node.

Wherever the goal is met, each condition is at most 0, and so is each split of a ReLU unit, written
as -side * sum. So is any sum of them with weights that are not negative. If the lower bound of one
such sum is above 0, the node holds no wanted input. The weights are Lagrange multipliers, and are
tuned together with the slopes of the lines below the ReLU units.
"""

import numpy as np

from pyrulex.prover.kernel.activations.kinds import LAYER_NORM
from pyrulex.prover.kernel.compiling import inner, merged
from pyrulex.prover.kernel.epsilons import FEW_FLOATS, NEGLIGIBLE, TINY
from pyrulex.prover.kernel.problem import Axes, Distance, Goal, Net, Query
from pyrulex.prover.kernel.region import add_free_features, lowest_value
from pyrulex.prover.kernel.vectors import add_scaled, copy, dot, fill
from pyrulex.prover.kernel.workspace import (
    Form,
    Lines,
    Pass,
    SearchNode,
    SearchRegion,
    Tuning,
    Workspace,
)

_OVERSHOOT = 0.1  # a step aims so far above 0, relative to how far the best bound is below it
_INHERITED = 0.7  # how much of the change to its parent's slopes a node keeps


@inner
def condition_range(goal: Goal, lines: Lines, condition: int) -> tuple[float, float]:
    """Return (lower, upper) bounds on the goal's linear condition number `condition`.

    They come from interval arithmetic on the ranges of the units' values.
    """
    least = most = 0.0
    for k in range(len(lines.least)):
        weight = goal.weights[condition, k]
        if weight:
            least += weight * (lines.least[k] if weight > 0 else lines.most[k])
            most += weight * (lines.most[k] if weight > 0 else lines.least[k])
    return least + goal.bias[condition], most + goal.bias[condition]


@inner
def lower_bound(
    axes: Axes,
    net: Net,
    distance: Distance,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    form: Form,
    is_tuned: bool,
    depth: int,
) -> float:
    """Return a lower bound on `form.on_units @ units` over a region, by CROWN back-substitution.

    Only the first `depth` layers count, and `form.on_sums` must be 0 for the units after them.
    The other fields of `form` are filled with the bound's coefficients and its minimiser. With
    `is_tuned`, it uses the node's optimised ReLU slopes (alpha) and split multipliers (beta).
    """
    slopes = node.slopes if is_tuned else lines.lower_slope
    on_units, constant, rounding = form.on_units, 0.0, 0.0
    for layer in range(depth - 1, -1, -1):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        end, sources = net.layers[layer, 1], net.layers[layer, 3] - first
        is_norm = net.kind[start] == LAYER_NORM
        on_projection = dot(on_units, start, lines.coupling, start, end - start) if is_norm else 0.0
        for k in range(start, end):
            weight = on_units[k]
            on_sum = weight * (slopes[k] if weight > 0 else lines.upper_slope[k])
            on_sum += on_projection * lines.centre[k] if is_norm else 0.0
            on_sum -= node.side[k] * node.split_weights[k] if is_tuned else 0.0
            form.on_sums[k] = on_sum
            constant += weight * (lines.lower_offset[k] if weight > 0 else lines.upper_offset[k])
            constant += on_sum * region.base[k] - abs(on_sum) * node.slack[k]
            rounding += abs(on_sum) * node.slack[k] + abs(weight) * lines.noise[k]
            if sources and on_sum:
                add_scaled(
                    on_units, first, net.weights, at + (k - start) * sources, sources, on_sum
                )
    for own in region.inputs[: region.totals.inputs]:
        form.on_inputs[own] = dot(net.inputs[own], 0, form.on_sums, 0, net.inputs.shape[1])
    form.totals.rounding = rounding
    return constant + lowest_value(axes, distance, region, form)


@merged
def tuned_bound(problem: Query, work: Workspace, node: SearchNode, steps: int) -> float:
    """Return a lower bound on a weighted sum of the goal's conditions; above 0, it rules out
    `node`.

    Up to `steps` steps of gradient ascent tune the multipliers: the ReLU slopes, and the weights of
    the splits and conditions. `node` keeps the best ones, and `work.form` the linear bound that
    they give.
    """
    axes, net, goal, distance = problem
    region, lines, form, forward, _, tuning, _, _ = work
    units, count, best, bound = len(net.bias), len(node.multipliers), -np.inf, -np.inf
    _start_multipliers(goal, node, lines, tuning)
    for step in range(steps + 2):
        if step > steps:  # the last step may have made it worse
            if bound >= best:
                break
            copy(node.multipliers, tuning.best, count)
        fill(form.on_units, units, 0.0)
        for j in range(len(goal.bias)):
            add_scaled(form.on_units, 0, goal.weights[j], 0, units, node.condition_weights[j])
        bound = dot(goal.bias, 0, node.condition_weights, 0, len(goal.bias))
        bound -= _summing_error(goal, node, lines)
        bound += lower_bound(axes, net, distance, region, node, lines, form, True, len(net.layers))
        if bound > 0 or step > steps:
            break
        if bound > best:
            best = bound
            copy(tuning.best, node.multipliers, count)
        if step < steps:
            _relaxed_pass(axes, net, region, node, lines, form, forward)
            _set_gradient(goal, node, lines, form, forward, tuning)
            if not _ascend(net, node, tuning, -_OVERSHOOT * best - bound):
                break
    return bound


@inner
def _summing_error(goal: Goal, node: SearchNode, lines: Lines) -> float:
    """Bound the rounding error of adding up the goal's conditions with the node's weights.

    Opposite conditions, as of an equation, cancel each other and with that the units' allowance for
    rounding. This error is then all that is left of their sum.
    """
    conditions, size = len(goal.bias), 0.0
    for j in range(conditions if conditions > 1 else 0):
        if node.condition_weights[j]:
            own = abs(goal.bias[j])
            for k in range(len(lines.least)):
                if goal.weights[j, k]:
                    own += abs(goal.weights[j, k]) * max(-lines.least[k], lines.most[k])
            size += node.condition_weights[j] * own
    return FEW_FLOATS * conditions * size


@inner
def _relaxed_pass(
    axes: Axes,
    net: Net,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    form: Form,
    forward: Pass,
) -> None:
    """Evaluate the linearly relaxed network at the input that minimises the bound in `form`.

    Each activation is replaced by the lower or upper line that the bound used. The pre-activations
    and values go to `forward`, and give the bound's gradient in its multipliers.
    """
    sums, values, mix = forward.sums, forward.values, form.totals.mix
    copy(sums, region.base, len(sums))
    add_free_features(axes, net, region, form.corner, sums, mix)
    if mix < 1:
        add_free_features(axes, net, region, form.near_corner, sums, 1 - mix)
    for layer in range(len(net.layers)):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        end, sources = net.layers[layer, 1], net.layers[layer, 3] - first
        is_norm = net.kind[start] == LAYER_NORM
        for k in range(start, end):
            if is_norm or lines.upper_slope[k] or node.slopes[k] or node.side[k]:
                sums[k] += dot(net.weights, at + (k - start) * sources, values, first, sources)
            if form.on_units[k] > 0:
                values[k] = node.slopes[k] * sums[k] + lines.lower_offset[k]
            else:
                values[k] = lines.upper_slope[k] * sums[k] + lines.upper_offset[k]
        if is_norm:
            projection = dot(lines.centre, start, sums, start, end - start)
            add_scaled(values, start, lines.coupling, start, end - start, projection)


@inner
def _start_multipliers(goal: Goal, node: SearchNode, lines: Lines, tuning: Tuning) -> None:
    """Initialise a search node's ReLU slopes and condition weights, before they are tuned.

    They start from the parent node's where there are any. `tuning.scale` gets the step scale of
    each condition's weight, which is inverse to the condition's range.
    """
    for k in range(len(node.slopes)):
        own = lines.lower_slope[k]
        is_inherited = lines.is_kinked[k] and not np.isnan(node.slopes[k])
        node.slopes[k] = own + _INHERITED * (node.slopes[k] - own) if is_inherited else own
    conditions, weights, total = len(goal.bias), node.condition_weights, 0.0
    scale = tuning.scale[2 * len(node.slopes) :]
    if conditions == 1:
        weights[0], scale[0] = 1.0, 0.0
        return
    for j in range(conditions):
        least, most = condition_range(goal, lines, j)
        scale[j] = 1 / (max(most - least, abs(least)) + NEGLIGIBLE)
        weights[j] = scale[j] if np.isnan(weights[j]) else weights[j]
        total += weights[j] / scale[j]
    for j in range(conditions):
        scale[j] *= total


@inner
def _set_gradient(
    goal: Goal, node: SearchNode, lines: Lines, form: Form, forward: Pass, tuning: Tuning
) -> None:
    """Compute the lower bound's gradient in the ReLU slopes and the split and condition weights.

    It needs `forward` from `_relaxed_pass`, and writes `tuning.gradient`. It also sets the step
    scales in `tuning.scale`: 1 for a tunable slope, and about the size of the units' coefficients
    for a split's weight.
    """
    units, gradient, scale = len(node.slopes), tuning.gradient, tuning.scale
    mean = count = 0.0
    for k in range(units):
        is_open = lines.is_kinked[k] + abs(node.side[k])
        mean, count = mean + is_open * abs(form.on_units[k]), count + is_open
    for k in range(units):
        gradient[k], scale[k] = max(form.on_units[k], 0.0) * forward.sums[k], lines.is_kinked[k]
        gradient[units + k] = -node.side[k] * forward.sums[k]
        scale[units + k] = abs(node.side[k]) * (abs(form.on_units[k]) + mean / (3 * count + TINY))
    # The bound is proportional to all weights together, so only their ratios are tuned.
    first, mean, count = 2 * units, 0.0, 0.0
    for j in range(len(goal.bias)):
        gradient[first + j] = goal.bias[j] + dot(goal.weights[j], 0, forward.values, 0, units)
        if node.condition_weights[j] > 0:
            mean, count = mean + gradient[first + j] * scale[first + j], count + 1
    for j in range(len(goal.bias) if len(goal.bias) > 1 else 0):
        gradient[first + j] -= mean / count / scale[first + j]


@inner
def _ascend(net: Net, node: SearchNode, tuning: Tuning, rise: float) -> bool:
    """Take one projected gradient step on a node's multipliers, to raise its lower bound.

    The step is sized to raise the bound by about `rise` (Polyak's step). Return whether any
    multiplier could move.
    """
    units, x, direction = len(node.slopes), node.multipliers, tuning.gradient
    length = reachable = weights = 0.0
    for i in range(len(x)):
        direction[i] *= tuning.scale[i]
        way = x[i] - (net.parameter[i] if i < units else 0.0)
        if direction[i] > 0:
            way = 1 - x[i] if i < units else 1.0
        direction[i] *= way > 0
        length += direction[i] ** 2
        reachable += abs(direction[i]) * (way if i < units else 1.0)
    if not 0 < length < np.inf:
        return False
    size = min(rise, reachable) / length
    for i in range(len(x)):
        if direction[i]:
            moved = x[i] + size * direction[i] * tuning.scale[i]
            x[i] = min(1.0, max(net.parameter[i], moved)) if i < units else max(0.0, moved)
        weights += x[i] if i >= 2 * units else 0.0
    if not 0 < weights < np.inf:
        copy(x, tuning.best, len(x))
    return True
