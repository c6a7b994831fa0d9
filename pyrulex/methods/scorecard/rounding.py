"""Rounding a card's fitted points to short numbers, with little rise in loss."""

import numpy as np

from pyrulex.data.numbers import magnitude
from pyrulex.data.values import Array
from pyrulex.methods.scorecard.points import PointsFit

_LOSS = 1.01  # what rounding may multiply the loss by


def round_points(
    points: PointsFit, spreads: Array, is_slope: Array, unit: float, shift: float
) -> tuple[Array, float]:
    """Round the fitted points as coarsely as is possible with about 1% more loss.

    Args:
        points: The fit. A classifier's points become small integers.
        spreads: For each slope, the standard deviation of its number; 1 for other terms. Slopes are
            fitted per standard deviation, and printed per raw unit.
        is_slope: A mask of the terms that are slopes.
        unit: The factor that turns a regression's standardised score into its value.
        shift: What is then added to that value.

    Returns:
        The points to print, in the shape (scores, terms), and how many of them make one unit of a
        fitted score.
    """
    if len(points.values) > 1:  # the same added to all classes changes nothing
        middle = np.sort(points.values, axis=0)[len(points.values) // 2]
        points = PointsFit(points.targets, points.columns, points.values - middle)
    if points.targets.is_value:
        levels = [(unit, k - magnitude(unit)) for k in (1, 2, 3)]
    else:
        typical = np.quantile(abs(points.values).max(axis=0), 0.9) or 1
        levels = [(size / typical, 0) for size in (12, 25, 50, 90, 300, 900)]
    for level, (unit, places) in enumerate(levels):
        digits = 2 if 2 * level < len(levels) else 3
        printed, found = _rounded(points, unit / spreads, is_slope, places, digits)
        if found.loss <= _LOSS * points.loss + 1e-5:
            break
    printed[:, 0] = np.round(printed[:, 0] + shift, places)
    return printed + 0.0, unit


def _rounded(
    points: PointsFit, factors: Array, is_slope: Array, places: int, digits: int
) -> tuple[Array, PointsFit]:
    """Round a scorecard's fitted points for printing, after scaling the terms by `factors`.

    Terms marked in `is_slope` keep `digits` significant digits, and others `places` decimals. Terms
    are rounded in batches, and those still unrounded are refitted to make up for each batch.
    Returns the rounded points in the shape (scores, terms), and the fit that they give.
    """
    free, printed = np.ones(len(factors), bool), np.zeros_like(points.values)
    common = [k for k in np.argsort(-points.columns.mean(axis=1)) if k and not is_slope[k]]
    slopes, base = np.flatnonzero(is_slope), np.zeros(1, int)
    batches = [*np.array_split(slopes, 2), *np.array_split(common, 3), base]
    for batch in (batch for batch in batches if len(batch)):
        values = points.values.copy()
        for k in batch:
            own = values[:, k] * factors[k]
            decimals = digits - 1 - magnitude(abs(own).max()) if is_slope[k] else places
            printed[:, k] = [round(x, decimals) for x in own.tolist()]
            values[:, k], free[k] = printed[:, k] / factors[k], False
        points = PointsFit(points.targets, points.columns, values)
        points = points.refit(2, free) if free.any() else points
    return printed, points
