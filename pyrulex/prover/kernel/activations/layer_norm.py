"""Layer normalisation: each sum is divided by the *norm*, sqrt(mean(z^2) + epsilon).

The sums are centred already. The last two units do not count in the norm: their sums are the mean
that was subtracted, and 1. See `layer_norm` in models/network/activations.py.
"""

import math

from pyrulex.data.values import Array
from pyrulex.models.network.activations import LARGEST_VARIANCE_ERROR, NORM_EXTRAS
from pyrulex.prover.kernel.compiling import inlined, inner
from pyrulex.prover.kernel.epsilons import UNBOUNDED
from pyrulex.prover.kernel.workspace import Lines

# A relative error above this comes from loose bounds on the norm, so splitting will reduce it.
_LOOSE = 1e-3


@inner
def activate(epsilon: float, sums: Array, values: Array, start: int, end: int) -> None:
    squares = 0.0
    for k in range(start, end - NORM_EXTRAS):
        squares += sums[k] * sums[k]
    norm = math.sqrt(squares / (end - NORM_EXTRAS - start) + epsilon)
    for k in range(start, end):
        values[k] = sums[k] / norm


@inner
def differentiate(values: Array, on_units: Array, on_sums: Array, start: int, end: int) -> None:
    """Backpropagate a gradient through a layer normalisation, the units from `start` up to `end`.

    `values` are its outputs, and `on_units` is the gradient in them. `on_sums` gets the gradient in
    its pre-activations.
    """
    along = 0.0
    for k in range(start, end - NORM_EXTRAS):
        along += on_units[k] * values[k] / (end - NORM_EXTRAS - start)
    for k in range(start, end - NORM_EXTRAS):
        on_sums[k] = (on_units[k] - along * values[k]) * values[end - 1]
    for k in range(end - NORM_EXTRAS, end):
        on_sums[k] = 0.0


@inlined
def _square_range(low: float, high: float) -> tuple[float, float]:
    return max(low, -high, 0.0) ** 2, max(-low, high) ** 2


@inner
def enclose(epsilon: float, low: Array, high: Array, lines: Lines, start: int, end: int) -> None:
    """Compute parallel lines below and above each output of a layer normalisation, into `lines`.

    The units from `start` up to `end` have centred pre-activations between `low` and `high`, and
    `epsilon` is added to their variance. A unit gets flat lines where those are closer together.
    """
    count, least_squares, most_squares = end - NORM_EXTRAS - start, 0.0, 0.0
    for k in range(start, end - NORM_EXTRAS):
        small, large = _square_range(low[k], high[k])
        least_squares, most_squares = least_squares + small, most_squares + large
    flat = 1 / math.sqrt(most_squares / count + epsilon)
    steep = 1 / math.sqrt(least_squares / count + epsilon)
    for k in range(start, end):
        least, most = min(low[k] * flat, low[k] * steep), max(high[k] * flat, high[k] * steep)
        if k < end - NORM_EXTRAS:
            least, most = max(least, -math.sqrt(count)), min(most, math.sqrt(count))
        lines.least[k], lines.most[k], lines.is_kinked[k] = least, most, 0.0
        slope, reach = (flat + steep) / 2, (steep - flat) / 2 * max(-low[k], high[k])
        if 2 * reach < most - least:
            least, most = -reach, reach
        else:
            slope = 0.0
        lines.lower_slope[k] = lines.upper_slope[k] = slope
        lines.lower_offset[k], lines.upper_offset[k] = least, most


@inner
def magnification(rate: float, lines: Lines, end: int) -> tuple[float, bool]:
    """Estimate how much a large mean magnifies the rounding error of a layer normalisation.

    `rate` is the relative error of the model's library, and `lines` has the output ranges of the
    layer, whose units stop at `end`. Return (the factor, whether splitting the box of inputs is
    likely to reduce it).
    """
    mean = end - NORM_EXTRAS
    factor = 1 + max(-lines.least[mean], lines.most[mean]) ** 2
    if not rate * factor < LARGEST_VARIANCE_ERROR:
        return UNBOUNDED, True
    return factor, rate * (factor - 1) > _LOOSE
