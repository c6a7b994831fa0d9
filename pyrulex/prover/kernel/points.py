"""The network at a single point: how far it is from the goal, its gradient, and its rounding."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations import activate, layer_norm, slope
from pyrulex.prover.kernel.activations.kinds import LAYER_NORM
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.problem import Axes, Goal, Net
from pyrulex.prover.kernel.region import add_free_features, column_ends
from pyrulex.prover.kernel.vectors import add_scaled, copy, dot
from pyrulex.prover.kernel.workspace import Form, Pass, SearchRegion


@inner
def miss(net: Net, goal: Goal, direct: Array, forward: Pass) -> tuple[float, int]:
    """Run the network on one input, and measure how far it is from meeting the conditions `goal`.

    `direct` has what the bias and the inputs add to each unit's pre-activation, and `forward` gets
    the results. Return (the largest violation of a condition, with its safety margin; that
    condition's index). The violation is negative if all are met.
    """
    sums, values = forward.sums, forward.values
    copy(sums, direct, len(sums))
    for layer in range(len(net.layers)):
        start, end, first = net.layers[layer, 0], net.layers[layer, 1], net.layers[layer, 2]
        sources, at = net.layers[layer, 3] - first, net.layers[layer, 4]
        for k in range(start, end if sources else start):
            sums[k] += dot(net.weights, at + (k - start) * sources, values, first, sources)
        activate(net.kind[start], net.parameter, sums, values, start, end)
    highest, worst = -np.inf, 0
    for j in range(len(goal.bias)):
        own = dot(goal.weights[j], 0, values, 0, len(values)) + goal.bias[j] + goal.clearance[j]
        if own > highest:
            highest, worst = own, j
    return highest, worst


@inner
def miss_at(
    axes: Axes, net: Net, goal: Goal, region: SearchRegion, point: Array, forward: Pass
) -> tuple[float, int]:
    """Run the network on a `point` of `region`, and measure how far it is from meeting `goal`.

    Return (the largest violation of one of the goal's conditions, that condition's index). The
    violation is negative if all are met. `forward` gets the units' values.
    """
    copy(forward.direct, region.base, len(net.bias))
    add_free_features(axes, net, region, point, forward.direct, 1.0)
    return miss(net, goal, forward.direct, forward)


@inner
def differentiate(net: Net, weights: Array, forward: Pass, form: Form) -> None:
    """Backpropagate the gradient of `weights @ units` through the recorded forward pass `forward`.

    `form.on_units` gets the gradient in the units' outputs, and `form.on_sums` that in their
    pre-activations.
    """
    copy(form.on_units, weights, len(weights))
    for layer in range(len(net.layers) - 1, -1, -1):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        end, is_norm = net.layers[layer, 1], net.kind[start] == LAYER_NORM
        if is_norm:
            layer_norm.differentiate(forward.values, form.on_units, form.on_sums, start, end)
        for k in range(start, end):
            on_sum = form.on_sums[k] if is_norm else form.on_units[k]
            if on_sum and not is_norm:
                on_sum *= slope(net.kind[k], net.parameter[k], forward.sums[k], forward.values[k])
            form.on_sums[k] = on_sum
            if sources and on_sum:
                add_scaled(
                    form.on_units, first, net.weights, at + (k - start) * sources, sources, on_sum
                )


@inner
def rounding_at(axes: Axes, net: Net, point: Array, forward: Pass, form: Form) -> float:
    """Estimate the most that rounding can change a function of the network's units at `point`.

    The estimate is to first order. `forward` must hold the forward pass at `point`, and `form` the
    function's gradient there.
    """
    features, rounding, total = len(axes.whole), net.rounding, 0.0
    for f in range(features):
        for column in range(axes.columns[f], axes.columns[f + 1] if point[features + f] < 0 else 0):
            size = abs(column_ends(axes, column, point[f], point[f])[0])
            for k in range(net.inputs.shape[1]):
                total += size * rounding.by_column[column, k] * abs(form.on_sums[k])
    for layer in range(len(net.layers)):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        for k in range(start, net.layers[layer, 1]):
            slack, error = rounding.constant[k], rounding.activation[k]
            for j in range(sources if form.on_sums[k] else 0):
                slack += rounding.by_source[at + (k - start) * sources + j] * abs(
                    forward.values[first + j]
                )
            noise = error[0] + error[1] * abs(forward.sums[k]) + error[2] * abs(forward.values[k])
            total += slack * abs(form.on_sums[k]) + noise * abs(form.on_units[k])
    return total
