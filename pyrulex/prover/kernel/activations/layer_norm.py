"""Layer normalisation: each sum is divided by the *norm*, sqrt(mean(z^2) + epsilon).

The sums are centred already. The last two units do not count in the norm: their sums are the mean
that was subtracted, and 1. See `layer_norm` in models/network/activations.py.

Each output depends on all sums, through the norm. Around the centre c of the sums' bounds, the norm
depends to first order only on the *projection* c @ z. So an output's bounds are linear in its own
sum and in the projection, and what they lose shrinks with the square of a box's width.
"""

import math

from pyrulex.data.values import Array
from pyrulex.models.network.activations import LARGEST_VARIANCE_ERROR, NORM_EXTRAS
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.epsilons import FEW_FLOATS, UNBOUNDED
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


@inner
def set_centre(low: Array, high: Array, lines: Lines, start: int, end: int) -> None:
    """Set `lines.centre` to the middle of each sum's bounds, and make each line the sum itself.

    A bound on the units weighted by `lines.centre` is then a bound on the projection.
    """
    for k in range(start, end):
        counts = k < end - NORM_EXTRAS and high[k] - low[k] < UNBOUNDED
        lines.centre[k] = (low[k] + high[k]) / 2 if counts else 0.0
        lines.lower_slope[k] = lines.upper_slope[k] = 1.0
        lines.lower_offset[k] = lines.upper_offset[k] = lines.coupling[k] = 0.0


@inner
def enclose(
    epsilon: float,
    projection: tuple[float, float],
    low: Array,
    high: Array,
    lines: Lines,
    start: int,
    end: int,
) -> None:
    """Compute parallel bounds below and above each output of a layer normalisation, into `lines`.

    The units from `start` up to `end` have sums between `low` and `high`, and `epsilon` is added to
    their variance. `projection` bounds that of the sums on `lines.centre`; see `set_centre`.
    A unit gets flat lines where those are closer together.
    """
    count = end - NORM_EXTRAS - start
    least_square = most_square = epsilon  # bounds on the square of the norm
    centre_square = radius_square = 0.0
    for k in range(start, end - NORM_EXTRAS):
        least_square += max(low[k], -high[k], 0.0) ** 2 / count
        most_square += max(-low[k], high[k]) ** 2 / count
        centre_square += lines.centre[k] ** 2 / count
        radius_square += max(high[k] - lines.centre[k], lines.centre[k] - low[k]) ** 2 / count
    # As z^2 = 2 c z - c^2 + (z - c)^2, the norm's square is 2 * projection / count plus a rest.
    rounding = FEW_FLOATS * (count + 8) * (centre_square + most_square)
    least_rest = epsilon - centre_square - rounding
    most_rest = epsilon - centre_square + radius_square + rounding
    lower, upper = 2 * projection[0] / count + least_rest, 2 * projection[1] / count + most_rest
    if lower <= most_square and least_square <= upper and lower <= upper:  # false for NaN
        least_square, most_square = max(least_square, lower), min(most_square, upper)
    # The scale, 1 / norm, is convex in the norm's square. It lies under its chord, which has the
    # slope -fall, and over the tangent of the same slope.
    flat, steep = 1 / math.sqrt(most_square), 1 / math.sqrt(least_square)
    fall, middle = (flat * steep) ** 2 / (flat + steep), (flat + steep) / 2
    under = 1.5 * (2 * fall) ** (1 / 3) - fall * most_rest - middle
    over = steep + fall * (least_square - least_rest) - middle
    # An output is middle * z + c * (scale - middle) + (z - c) * (scale - middle).
    for k in range(start, end):
        least, most = min(low[k] * flat, low[k] * steep), max(high[k] * flat, high[k] * steep)
        if k < end - NORM_EXTRAS:
            least, most = max(least, -math.sqrt(count)), min(most, math.sqrt(count))
        lines.least[k], lines.most[k], lines.is_kinked[k] = least, most, 0.0
        centre, slope, coupling = lines.centre[k], 0.0, 0.0
        product = max(high[k] - centre, centre - low[k]) * (steep - flat) / 2
        if 2 * product + abs(centre) * (over - under) < most - least:
            slope, coupling = middle, -2 * fall * centre / count
            least = min(centre * under, centre * over) - product
            most = max(centre * under, centre * over) + product
        lines.lower_slope[k] = lines.upper_slope[k] = slope
        lines.lower_offset[k], lines.upper_offset[k], lines.coupling[k] = least, most, coupling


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
