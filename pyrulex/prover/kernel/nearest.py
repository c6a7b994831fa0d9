"""Branch and bound for the input that meets the goal at the least cost.

The cost has one term a feature, and so has the linear bound on an atom. The least cost at which
that bound can reach 0 is then a knapsack's, whose relaxation a price on the bound solves.
"""

from typing import NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Goal, Net, Work, entry, inner
from pyrulex.prover.kernel.attack import add_feature, lowest_corner, miss, point_sums
from pyrulex.prover.kernel.bounds import column_ends, copy, gather
from pyrulex.prover.kernel.boxes import axis_term, blame, clip, is_empty
from pyrulex.prover.kernel.epsilons import (
    FEW_FLOATS,
    OUTWARD,
)
from pyrulex.prover.kernel.search import (
    COST,
    DEPTH,
    EXHAUSTED,
    FLOOR,
    FOUND,
    LIMIT,
    NODES,
    PAUSED,
    POINT,
    QUIET,
    begin,
    bound_atom,
    branch,
    is_finite,
)

PIECES = 8  # into which an axis with a table is cut, to relate its cost to its columns
_LOWEST_PRICE, _HIGHEST_PRICE = 1e-9, 1e15  # any price gives a sound bound; we search between these
_WORTH_REPORTING = 1e-4  # the share by which a new point must be cheaper than the best


class Costs(NamedTuple):
    """A place on an axis costs `flat + scale * |raw number - centre|`; each member has its own
    cost.

    `home` is the point that costs nothing. A row of `options` is (cost, term of the bound, place,
    member), and part p has those from `starts[p]`; both are scratch space.
    """

    centre: Array
    scale: Array
    flat: Array
    members: Array
    home: Array
    options: Array
    starts: Array


@inner()
def _axis_cost(axes: Axes, costs: Costs, f: int, low: float, high: float) -> float:
    """The least cost between two places."""
    start, end = column_ends(axes, axes.columns[f], low, high)
    return costs.flat[f] + costs.scale[f] * max(0.0, start - costs.centre[f], costs.centre[f] - end)


@inner()
def _point_cost(axes: Axes, costs: Costs, point: Array, f: int) -> float:
    member = int(point[len(axes.whole) + f])
    if member >= 0:
        return costs.members[member]
    number = column_ends(axes, axes.columns[f], point[f], point[f])[0]
    return costs.flat[f] + costs.scale[f] * abs(number - costs.centre[f])


@inner()
def _least_cost(axes: Axes, costs: Costs, box: Array, f: int) -> float:
    features, least = len(axes.whole), np.inf
    if box[f] <= box[features + f]:
        least = _axis_cost(axes, costs, f, box[f], box[features + f])
    for member in range(axes.members[f], axes.members[f + 1]):
        if box[2 * features + member]:
            least = min(least, costs.members[member])
    return least


@inner()
def _afford(axes: Axes, costs: Costs, box: Array, limit: float) -> float:
    """Cut off the values that alone pass the limit. It returns the box's least cost, or inf."""
    features, total = len(axes.whole), 0.0
    for f in range(features):
        total += _least_cost(axes, costs, box, f)
    if not total <= limit:
        return np.inf
    for f in range(features):
        room = (limit - total + _least_cost(axes, costs, box, f)) * (1 + OUTWARD)
        for member in range(axes.members[f], axes.members[f + 1]):
            if costs.members[member] > room:
                box[2 * features + member] = 0.0
        low, high = box[f], box[features + f]
        if low > high:
            continue
        if _axis_cost(axes, costs, f, low, high) > room:
            box[f], box[features + f] = 1.0, 0.0
        elif axes.table[axes.columns[f]] >= 0:
            for side in range(2):
                near, far, step = (low, high, 1.0) if side == 0 else (high, box[f], -1.0)
                while near != far:
                    middle = near + step * (abs(far - near) // 2)
                    ends = (low, middle) if side == 0 else (middle, high)
                    too_far = _axis_cost(axes, costs, f, ends[0], ends[1]) > room
                    near, far = (middle + step, far) if too_far else (near, middle)
                box[side * features + f] = near
        elif costs.scale[f]:
            reach = (room - costs.flat[f]) / costs.scale[f] + FEW_FLOATS * abs(costs.centre[f])
            low, high = max(low, costs.centre[f] - reach), min(high, costs.centre[f] + reach)
            box[f], box[features + f] = (
                (np.ceil(low), np.floor(high)) if axes.whole[f] else (low, high)
            )
        if is_empty(axes, box, f):
            return np.inf
    return total


@inner()
def _charge(axes: Axes, costs: Costs, work: Work, box: Array, allowance: float) -> None:
    """Let the bounds know what each part costs beyond its least, where that has a simple form."""
    features = len(axes.whole)
    work.allowance[0] = allowance * (1 + OUTWARD)
    for part in range(work.sizes[0]):
        f, first, columns = work.parts[part, 0], work.parts[part, 1], work.parts[part, 2]
        home = unit = 0.0
        if not columns:
            least = second = np.inf
            for row in range(first, work.parts[part, 3]):
                own = costs.members[work.origin[row] - axes.columns[features]]
                home = row if own < least else home
                least, second = min(least, own), min(second, max(least, own))
            unit = second - least
        elif work.parts[part, 3] == first + 1 and axes.table[axes.columns[f]] < 0:
            home, unit = min(box[features + f], max(box[f], costs.centre[f])), costs.scale[f]
        work.homes[part, 0], work.homes[part, 1] = home, unit


@inner()
def _list_options(axes: Axes, costs: Costs, work: Work, box: Array) -> None:
    """For each part, some (cost, term) whose convex hull lies below those of all its values."""
    features, count, options = len(axes.whole), 0, costs.options
    for part in range(work.sizes[0]):
        f, first, columns = work.parts[part, 0], work.parts[part, 1], work.parts[part, 2]
        costs.starts[part], low, high, home = count, box[f], box[features + f], costs.home[f]
        tabled = columns > 0 and axes.table[axes.columns[f]] >= 0
        for k in range(0 if low > high else PIECES + 1 if tabled else 3):
            start = end = low if k == 1 else high if k == 2 else min(high, max(low, home))
            if tabled and k:
                step = (high + 1 - low) / PIECES
                start = low + np.floor((k - 1) * step)
                end = max(start, low + np.floor(k * step) - 1)
            options[count, 0] = _axis_cost(axes, costs, f, start, end)
            options[count, 1] = axis_term(axes, work, part, start, end)
            options[count, 2], options[count, 3] = start if end < home else end, -1.0
            count += 1
        for row in range(first + columns, work.parts[part, 3]):
            member = work.origin[row] - axes.columns[features]
            if box[2 * features + member]:
                options[count, 0], options[count, 1] = costs.members[member], work.on_rows[row]
                options[count, 2], options[count, 3] = low, member
                count += 1
    costs.starts[work.sizes[0]] = count


@inner()
def _choice(costs: Costs, part: int, price: float) -> int:
    """The part's option with the least cost plus price times term."""
    best, least = costs.starts[part], np.inf
    for k in range(costs.starts[part], costs.starts[part + 1]):
        own = costs.options[k, 0] + price * costs.options[k, 1]
        if own < least:
            best, least = k, own
    return best


@inner()
def _relax(axes: Axes, costs: Costs, work: Work, box: Array, bound: float, spent: float) -> float:
    """A lower bound on the cost at which the last `lower_bound`, which was `bound`, reaches 0.

    `corner` becomes a cheap point at which it does. A part that is taken only in part scores.
    """
    features, parts, options = len(axes.whole), work.sizes[0], costs.options
    _list_options(axes, costs, work, box)
    for part in range(parts):  # so that both are without the parts
        bound -= work.least[part]
        spent -= _least_cost(axes, costs, box, work.parts[part, 0])
    cheap, dear, best = _LOWEST_PRICE, _HIGHEST_PRICE, 0.0
    for _ in range(16):
        price, cost, term = np.sqrt(cheap * dear), spent, bound
        for part in range(parts):
            k = _choice(costs, part, price)
            cost, term = cost + options[k, 0], term + options[k, 1]
        best = max(best, cost + price * term)
        cheap, dear = (price, dear) if term > 0 else (cheap, price)
    for part in range(parts):
        f, k, other = work.parts[part, 0], _choice(costs, part, dear), _choice(costs, part, cheap)
        work.corner[f], work.corner[features + f] = options[k, 2], options[k, 3]
        jump = abs(options[k, 1] - options[other, 1])
        if options[k, 3] == options[other, 3] and axes.table[axes.columns[f]] < 0 and jump:
            jump *= axes.whole[f] / abs(options[k, 2] - options[other, 2])
        work.scores[part] += jump / 2
    return best


@inner()
def _retreat(axes: Axes, net: Net, goal: Goal, costs: Costs, work: Work, root: Array) -> float:
    """Move `corner` towards home, a feature at a time, while it meets the goal; then give its
    cost."""
    features, point, total = len(axes.whole), work.corner, 0.0
    sums, trial, units = work.vectors[0], work.vectors[1], work.vectors[2]
    point_sums(axes, net, point, sums)
    if not miss(net, goal, sums, units) < 0:
        return np.inf
    for turn in range(2 * features):  # first each all the way, and then as far as it goes
        f, whole_way = turn % features, turn < features
        member, home = int(costs.home[features + f]), costs.home[f]
        if member < 0:
            home = min(root[features + f], max(root[f], home))
        allowed = root[2 * features + member] > 0 if member >= 0 else root[f] <= root[features + f]
        on_axis = member < 0 and point[features + f] < 0
        if not allowed or (member == point[features + f] and (member >= 0 or home == point[f])):
            continue
        add_feature(axes, net, f, point[f], int(point[features + f]), sums, -1.0)
        place = home
        for _ in range(1 if whole_way else 14 if on_axis else 0):
            copy(trial, sums, len(net.bias))
            add_feature(axes, net, f, place, member, trial, 1.0)
            if miss(net, goal, trial, units) < 0:
                point[f], point[features + f] = place, member
            else:
                home = place
            place = (home + point[f]) / 2
            place = np.floor(place) if axes.whole[f] else place
        add_feature(axes, net, f, point[f], int(point[features + f]), sums, 1.0)
    for f in range(features):
        total += _point_cost(axes, costs, point, f)
    return total


@entry()
def nearest(
    axes: Axes,
    net: Net,
    goal: Goal,
    costs: Costs,
    work: Work,
    root: Array,
    stack: Array,
    state: Array,
    nodes: int,
) -> int:
    """As `search`, among the inputs that cost at most the state's LIMIT.

    It reports each point that it finds below the state's COST, and sets that to the point's. For a
    box that it leaves open, FLOOR is the least that an input in it can cost.
    """
    atoms, size = len(goal.bias), len(root)
    for _ in range(nodes):
        if not state[DEPTH]:
            return EXHAUSTED
        state[NODES] += 1
        box = stack[int(state[DEPTH]) - 1]
        spent = _afford(axes, costs, box, state[LIMIT])
        is_open, is_sliver, least = spent < np.inf, True, -1.0
        if is_open:
            gather(axes, net, box, work)
            _charge(axes, costs, work, box, state[LIMIT] - spent)
            begin(net, work, box, size)
        for atom in range(atoms):
            bound = bound_atom(net, goal, work, box, size, atom) if is_open else np.inf
            is_open = bound <= 0 and clip(axes, work, box, bound) >= 0
            spent = _afford(axes, costs, box, state[LIMIT]) if is_open else np.inf
            is_open = spent < np.inf
            if is_open:
                is_sliver = blame(net, work, atoms > 1) <= goal.band[atom] and is_sliver
                lowest_corner(axes, work, box)
                cost = _relax(axes, costs, work, box, bound, spent)
                if cost > least:  # the hardest atom chooses the point
                    least = cost
                    copy(work.vectors[8], work.corner, len(work.corner))
                is_open = cost <= state[LIMIT]
        if not is_open:
            state[DEPTH] -= 1
            continue
        copy(work.corner, work.vectors[8], len(work.corner))
        cost = np.inf if state[QUIET] else _retreat(axes, net, goal, costs, work, root)
        if cost < state[COST] * (1 - _WORTH_REPORTING):
            state[COST] = cost
            return FOUND
        copy(work.corner, work.vectors[8], len(work.corner))
        state[FLOOR] = least
        status = branch(axes, work, stack, state, is_sliver and not is_finite(axes, work, box))
        if status == POINT:  # the chosen corner may have been cut off by a later atom
            lowest_corner(axes, work, box)
        if status != PAUSED:
            return status
    return PAUSED if state[DEPTH] else EXHAUSTED
