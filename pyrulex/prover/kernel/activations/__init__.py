"""The activations, layer by layer: their values, their slopes, and two lines that enclose each.

Each family has a file of its own. This one only chooses among them.
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations import layer_norm, relu, smooth, softmax, threshold
from pyrulex.prover.kernel.activations.kinds import LAYER_NORM, LEAKY, SOFTMAX, THRESHOLD
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.epsilons import UNBOUNDED
from pyrulex.prover.kernel.workspace import Lines


@inner
def activate(kind: int, parameter: Array, sums: Array, values: Array, start: int, end: int) -> None:
    """Apply the activation `kind` to the pre-activations `sums`, and write to `values`.

    It covers the units from `start` up to `end`. `parameter` has each unit's activation parameter,
    such as a leaky ReLU's slope.
    """
    if kind <= LEAKY:
        for k in range(start, end):
            j = np.uint64(k)
            values[j] = relu.value(parameter[j], sums[j])
    elif kind == SOFTMAX:
        softmax.activate(sums, values, start, end)
    elif kind == LAYER_NORM:
        layer_norm.activate(parameter[start], sums, values, start, end)
    else:
        for k in range(start, end):
            z = sums[k]
            values[k] = (
                threshold.value(z) if kind == THRESHOLD else smooth.value(kind, parameter[k], z)
            )


@inner
def slope(kind: int, parameter: float, z: float, value: float) -> float:
    """Return the derivative of the activation `kind` at pre-activation `z`, with output `value`.

    It only guides the gradient attack, so it may be a surrogate, as it is for a step function.
    """
    if kind <= LEAKY:
        return relu.slope(parameter, z)
    if kind == THRESHOLD:
        return threshold.smoothed_slope(z)
    return softmax.slope(value) if kind == SOFTMAX else smooth.slope(kind, parameter, z)


@inner
def slope_range(kind: int, parameter: float, low: float, high: float) -> tuple[float, float]:
    """Return (lower, upper) bounds on the slopes of the chords of an activation in [low, high]."""
    if kind <= LEAKY:
        return relu.slope_range(parameter, low, high)
    if kind == THRESHOLD and (low > 0 or high < 0):
        return 0.0, 0.0
    if kind >= THRESHOLD:  # a jump, or a unit that depends on the sums of others
        return -UNBOUNDED, UNBOUNDED
    return smooth.slope_range(kind, parameter, low, high)


@inner
def enclose(
    kind: int, parameter: Array, low: Array, high: Array, lines: Lines, start: int, end: int
) -> None:
    """Compute a line below and a line above the activation of each unit from `start` up to `end`.

    `low` and `high` bound the units' pre-activations. The lines, and the range of each unit's
    output, are written to `lines`. A layer normalisation needs more; see `layer_norm.enclose`.
    """
    for k in range(start, end):
        lines.is_kinked[k] = 0.0
        if kind <= LEAKY:
            relu.enclose(parameter[k], low[k], high[k], lines, k)
        elif kind < THRESHOLD:
            smooth.enclose(kind, parameter[k], low[k], high[k], lines, k)
        else:
            if kind == THRESHOLD:
                least, most = threshold.value_range(low[k], high[k])
            else:
                least, most = softmax.value_range(low, high, start, end, k)
            lines.lower_slope[k] = lines.upper_slope[k] = 0.0
            lines.lower_offset[k] = lines.least[k] = least
            lines.upper_offset[k] = lines.most[k] = most
