"""Tightening many linear bounds at once, given that the distance from the row is limited.

Moving a feature from its nearest value to its lowest one gains something in a form, and costs some
distance. That is a fractional knapsack, and any price on the distance bounds its value (the dual).
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inner, merged
from pyrulex.prover.kernel.epsilons import TINY
from pyrulex.prover.kernel.problem import Axes, Distance
from pyrulex.prover.kernel.region import axis_distance
from pyrulex.prover.kernel.vectors import add_scaled, fill
from pyrulex.prover.kernel.workspace import Batch, SearchRegion

_PRICES = 5  # that are tried for each form


@inner
def add_out_of_reach(
    axes: Axes,
    distance: Distance,
    region: SearchRegion,
    batch: Batch,
    forms: Array,
    width: int,
    sign: float,
    bounds: Array,
) -> None:
    """Tighten the `bounds` of several linear functions over a box, using the limit on distance.

    A function's extreme over the box may lie too far from the original row, so each bound is moved
    inward, in place, by an amount that no input within the limit can reach.

    `forms` holds the functions' coefficients, as a flattened matrix (the region's inputs, `width`
    functions). `sign` is 1 if `bounds` are lower bounds, and -1 if they are upper ones.
    """
    offers, room = _list_offers(axes, distance, region, batch, forms, width, sign)
    gains, costs = batch.gains, batch.costs
    price, step, value, demand, best = (
        batch.prices[0],
        batch.prices[1],
        batch.prices[2],
        batch.prices[3],
        batch.prices[4],
    )
    fill(price, width, 0.0)
    fill(best, width, 0.0)
    for offer in range(offers):  # the first price is the highest at which some offer is taken
        for r in range(width):
            j, own = np.uint64(offer * width + r), np.uint64(r)
            rate = gains[j] / (costs[j] + TINY)
            price[own] = step[own] = rate if rate > price[own] else price[own]
    for _ in range(_PRICES if offers else 0):
        for r in range(width):
            value[np.uint64(r)], demand[np.uint64(r)] = -price[np.uint64(r)] * room, 0.0
        for offer in range(offers):
            for r in range(width):
                j, own = np.uint64(offer * width + r), np.uint64(r)
                paid = price[own] * costs[j]
                value[own] += paid if paid < gains[j] else gains[j]
                demand[own] += costs[j] if paid < gains[j] else 0.0
        for r in range(width):
            own = np.uint64(r)
            best[own] = value[own] if value[own] > best[own] else best[own]
            step[own] /= 2
            price[own] += step[own] if demand[own] > room else -step[own]
    add_scaled(bounds, 0, best, 0, width, sign)


@merged
def _list_offers(
    axes: Axes,
    distance: Distance,
    region: SearchRegion,
    batch: Batch,
    forms: Array,
    width: int,
    sign: float,
) -> tuple[int, float]:
    """List the knapsack items with which `add_out_of_reach` tightens linear bounds.

    An item is the move of one number or category away from its value nearest to the original row.
    `batch.gains` gets how far it can move each linear function in `forms`, and `batch.costs` the
    distance that it takes, both as matrices (items, functions). Return (the number of items, the
    distance that is left to spend on them).
    """
    features, box, gains, costs = len(axes.whole), region.box, batch.gains, batch.costs
    offers, room, row = 0, region.totals.room, 0
    for f in region.free[: region.totals.features]:
        first, at, low, high = row, offers * width, box[f], box[features + f]
        nearest, second, nearest_row = np.inf, np.inf, -1
        if low <= high:
            nearest = axis_distance(axes, distance, f, low, high)
            row += axes.columns[f + 1] - axes.columns[f]
        for member in range(axes.members[f], axes.members[f + 1]):
            if box[2 * features + member]:
                own = distance.members[member]
                nearest_row = row if own < nearest else nearest_row
                nearest, second, row = min(nearest, own), min(second, max(nearest, own)), row + 1
        room -= nearest
        if low > high and second > nearest:
            offers += 1
            fill(gains[at:], width, 0.0)
            fill(costs[at:], width, second - nearest)
            for other in range(first, row):
                for r in range(width):
                    j, own = np.uint64(at + r), forms[np.uint64(nearest_row * width + r)]
                    gain = sign * (own - forms[np.uint64(other * width + r)])
                    gains[j] = gain if gain > gains[j] else gains[j]
        elif (
            low < high
            and row == first + 1
            and axes.table[axes.columns[f]] < 0
            and distance.scale[f]
        ):
            offers += 1
            home, scale = min(high, max(low, distance.centre[f])), distance.scale[f]
            for r in range(width):
                weight = sign * forms[np.uint64(first * width + r)]
                way = home - low if weight > 0 else high - home
                gains[np.uint64(at + r)], costs[np.uint64(at + r)] = abs(weight) * way, scale * way
    return offers, room
