"""The share of a box on which linear forms are above 0, rounded to the safe side.

A *form* is a vector with a coefficient for each of the network's inputs, and then the fields below.
"""

from typing import NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.problem import Axes
from pyrulex.prover.kernel.region import column_ends, term_range
from pyrulex.prover.kernel.vectors import add_scaled
from pyrulex.prover.kernel.workspace import SearchRegion

# From a form's end: its constant; about how far it lies under the score that it bounds, and how
# much of that is rounding; its range; and at most the share of the box where it is not above 0.
CONSTANT, LOSS, ROUNDING, RANGE, FAILS = range(-5, 0)
FIELDS = 5
BINS = 1024  # the most that a form's range is cut into
_FEWEST_BINS = 48
_BLUR = 0.1  # how much the bins may add to what a form has lost already
_WIDER = 1e-9  # the bins reach this much past the level, so that rounding counts a value as failing
_RUNS = 64  # of a table's places, each of which counts with its lowest term


class Measure(NamedTuple):
    """How likely each value is. On feature f, the numbers from a to b weigh `(b - a + step[f]) *
    density[f]`, and each member weighs `member[f]`. `bins` is room for three histograms, and
    `terms` for the coefficients of the form that is being measured."""

    step: Array
    density: Array
    member: Array
    bins: Array
    terms: Array


@inner
def axis_weight(axes: Axes, measure: Measure, f: int, low: float, high: float) -> float:
    """Return the probability that numeric feature f lies between the coordinates `low` and
    `high`."""
    if low > high:
        return 0.0
    start, end = column_ends(axes, axes.columns[f], low, high)
    return (end - start + measure.step[f]) * measure.density[f]


@inner
def feature_weight(axes: Axes, measure: Measure, box: Array, f: int) -> float:
    features = len(axes.whole)
    weight = axis_weight(axes, measure, f, box[f], box[features + f])
    for member in range(axes.members[f], axes.members[f + 1]):
        weight += box[2 * features + member] * measure.member[f]
    return weight


@inner
def load(
    axes: Axes, measure: Measure, region: SearchRegion, form: Array, other: Array, scale: float
) -> tuple[float, float]:
    """Return (the minimum, the maximum less the minimum) of `form + scale * other` over `region`.

    Both are linear functions of the network's inputs. The coefficients of the sum are left in
    `measure.terms`.
    """
    bound, spread = form[CONSTANT] + scale * other[CONSTANT], 0.0
    for own in region.inputs[: region.totals.inputs]:
        measure.terms[own] = form[own] + scale * other[own]
    for f in region.free[: region.totals.features]:
        least, most = term_range(axes, region, measure.terms, f)
        bound, spread = bound + least, spread + most - least
    return bound, spread


@inner
def _histogram(
    axes: Axes, measure: Measure, box: Array, f: int, least: float, width: float, size: int
) -> None:
    """Build in `measure.bins[2]` a histogram of what feature f adds to a linear function over
    `box`.

    The function is `measure.terms`. There are `size` bins of this `width`, starting at `least`, and
    each gets the probability of its values. Values beyond them do not count.
    """
    features, bins, first = len(axes.whole), measure.bins[2], axes.columns[f]
    low, high = box[f], box[features + f]
    for j in range(size + 1):
        bins[j] = 0.0
    for member in range(axes.members[f], axes.members[f + 1]):
        if box[2 * features + member]:
            above = measure.terms[axes.columns[features] + member] - least
            bins[int(min(above / width, size))] += measure.member[f]
    if low <= high and axes.table[first] >= 0:
        run = np.ceil((high - low + 1) / _RUNS)
        while low <= high:
            end, term = min(high, low + run - 1), 0.0
            for column in range(first, axes.columns[f + 1]):
                start, stop = column_ends(axes, column, low, end)
                term += min(measure.terms[column] * start, measure.terms[column] * stop)
            bins[int(min(max(0.0, term - least) / width, size))] += axis_weight(
                axes, measure, f, low, end
            )
            low = end + 1
    elif low <= high:
        start = max(0.0, min(measure.terms[first] * low, measure.terms[first] * high) - least)
        slope, length, done = abs(measure.terms[first]), high - low + measure.step[f], 0.0
        for j in range(int(min(start / width, size)), size):
            reached = max(0.0, (j + 1) * width - start) / slope if slope else length
            reached = min(length, np.ceil(reached) if measure.step[f] else reached)
            bins[j], done = bins[j] + (reached - done) * measure.density[f], reached


@inner
def failing(axes: Axes, measure: Measure, region: SearchRegion, form: Array, level: float) -> float:
    """Return an upper bound on the fraction of a box where the linear function `form` is <=
    `level`.

    It convolves histograms of the features' terms. `form[RANGE]` is set to the function's maximum
    less its minimum.
    """
    bound, spread = load(axes, measure, region, form, form, 0.0)
    form[RANGE], room = spread, level - bound
    if room < 0:
        return 0.0
    if not room < spread < np.inf:
        return 1.0
    coarse = min(
        spread / _FEWEST_BINS, max(spread / BINS, _BLUR * form[LOSS] / region.totals.features)
    )
    last = int(room / coarse)
    width = max(room / (last + 1) * (1 + _WIDER), _WIDER * coarse)  # the level ends the last bin
    sums, later, own, size = measure.bins[0], measure.bins[1], measure.bins[2], 1
    sums[0] = 1.0
    for f in region.free[: region.totals.features]:
        least, most = term_range(axes, region, measure.terms, f)
        reach = (most - least) / width
        if reach < 1:
            continue
        count = int(min(reach + 1, last)) + 1  # with a bin to spare, for the division's rounding
        _histogram(axes, measure, region.box, f, least, width, count)
        whole, grown = feature_weight(axes, measure, region.box, f), size + count - 1
        if not whole > 0:
            return 1.0
        for j in range(min(grown, last + 1)):
            later[np.uint64(j)] = 0.0
        for j in range(count):
            if own[j]:
                add_scaled(later, j, sums, 0, min(size, last + 1 - j), own[j] / whole)
        sums, later, size = later, sums, min(grown, last + 1)
    total = 0.0
    for j in range(size):
        total += sums[np.uint64(j)]
    return min(1.0, total)


@inner
def all_above(
    axes: Axes, measure: Measure, region: SearchRegion, forms: Array, chosen: Array
) -> float:
    """Bound from below the fraction of a box where all linear functions `forms[chosen]` are > 0.

    Each function's FAILS entry must bound from above the fraction where it does not. The result is
    a union bound, tightened by measuring nearly proportional functions together.
    """
    worst, total = forms[chosen[0]], 0.0
    for i in chosen:
        total += forms[i, FAILS]
        if forms[i, FAILS] > worst[FAILS]:
            worst = forms[i]
    if worst[FAILS] >= 1 or total == worst[FAILS]:
        return 1 - worst[FAILS]
    share = worst[FAILS] * (1 - worst[FAILS])
    density, level, apart = 7 * share**0.75 / worst[RANGE], 0.0, 0.0  # roughly, as of a bell curve
    for i in chosen:
        if forms[i, FAILS]:
            scale = forms[i, RANGE] / worst[RANGE]
            needed = -load(axes, measure, region, forms[i], worst, -scale)[0] / scale
            if needed * density < forms[i, FAILS] or needed <= 0:
                level = max(level, needed)
            else:
                apart += forms[i, FAILS]
    fails = failing(axes, measure, region, worst, level) if level else worst[FAILS]
    return max(0.0, 1 - min(total, fails + apart))
