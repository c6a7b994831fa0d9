"""Making a box smaller: cutting away what cannot meet the goal, and splitting the rest."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Net, Work, inner
from pyrulex.prover.kernel.bounds import column_ends
from pyrulex.prover.kernel.epsilons import (
    OUTWARD,
    TINY,
)
from pyrulex.prover.kernel.relax import LINEAR, THRESHOLD

# How much a part's own range counts for splitting it: with several atoms, and else only in a tie.
_RANGE_SHARE, _TIE_BREAK = 0.1, 1e-6


@inner()
def axis_term(axes: Axes, work: Work, part: int, low: float, high: float) -> float:
    """The lowest that a part's columns add to the last `lower_bound`, between two places."""
    total = 0.0
    for row in range(work.parts[part, 1], work.parts[part, 1] + work.parts[part, 2]):
        start, end = column_ends(axes, work.origin[row], low, high)
        total += min(work.on_rows[row] * start, work.on_rows[row] * end)
    return total


@inner()
def is_empty(axes: Axes, box: Array, f: int) -> bool:
    features = len(axes.whole)
    for member in range(axes.members[f], axes.members[f + 1]):
        if box[2 * features + member]:
            return False
    return not box[f] <= box[features + f]


@inner()
def clip(axes: Axes, work: Work, box: Array, bound: float) -> float:
    """Cut off the values that alone lift the last `lower_bound`, which was `bound`, above 0.

    It returns about the share of the box that is left, and -1 if that is nothing.
    """
    features, left = len(axes.whole), 1.0
    for part in range(work.sizes[0]):
        f, first, columns = work.parts[part, 0], work.parts[part, 1], work.parts[part, 2]
        limit, before, after = work.least[part] - bound, 0, 0
        for row in range(first + columns, work.parts[part, 3]):
            place = 2 * features + work.origin[row] - axes.columns[features]
            before += box[place] > 0
            if work.on_rows[row] > limit:
                box[place] = 0.0
            after += box[place] > 0
        low, high = box[f], box[features + f]
        if columns and low <= high:
            if axis_term(axes, work, part, low, high) > limit:
                box[f], box[features + f] = 1.0, 0.0
            elif axes.table[work.origin[first]] >= 0:
                box[f] = _first_within(axes, work, part, low, high, limit)
                box[features + f] = _first_within(axes, work, part, high, box[f], limit)
            elif work.on_rows[first]:
                edge = limit / work.on_rows[first]
                reach = OUTWARD * (abs(edge) + abs(low) + abs(high))  # for the division's rounding
                if work.on_rows[first] > 0:
                    edge = np.floor(edge + reach) if axes.whole[f] else edge + reach
                    box[features + f] = min(high, edge)
                else:
                    box[f] = max(low, np.ceil(edge - reach) if axes.whole[f] else edge - reach)
            if high > low:
                left *= (max(0.0, box[features + f] - box[f]) + axes.whole[f]) / (
                    high - low + axes.whole[f]
                )
        elif before:
            left *= after / before
        if is_empty(axes, box, f):
            return -1.0
    return left


@inner()
def _first_within(
    axes: Axes, work: Work, part: int, start: float, end: float, limit: float
) -> float:
    """The first place from `start` towards `end` such that all before it are above the limit."""
    near, far, step = start, end, 1.0 if start < end else -1.0
    while near != far:
        middle = near + step * (abs(far - near) // 2)
        if axis_term(axes, work, part, min(start, middle), max(start, middle)) > limit:
            near = middle + step
        else:
            far = middle
    return near


@inner()
def blame(net: Net, work: Work, with_range: bool) -> float:
    """Add to each part's score its share of what the last `lower_bound` lost to the lines.

    A unit's loss goes to the parts by how much of its range they cause, and is noted in `vectors`
    7. `with_range` also counts the part's own range in the bound, for goals with several atoms. It
    returns the sum of the ranges and of the losses that splitting could end.
    """
    lines, parts, total, unowned = work.lines, work.sizes[0], 0.0, 0.0
    for turn in range(2):
        for k in range(len(net.bias) if turn == 0 or unowned else 0):
            steepest = max(1.0, abs(lines[2, k]), -net.parameter[k])
            gap = lines[3, k] - lines[1, k] - 2 * (net.noise[k] + net.slack[k] * steepest)
            # Behind flat lines no part shows as a cause, so all unsettled units share the loss.
            loss = gap * abs(work.on_units[k]) if turn == 0 else unowned * (gap > OUTWARD)
            if net.kind[k] == LINEAR or not loss > 0:
                continue
            caused = TINY
            for part in range(parts):
                caused += work.spread[part, k]
            if turn == 0:
                total += loss
                unowned += loss * (caused <= TINY or net.kind[k] >= THRESHOLD)
            work.vectors[7, k] += loss / caused if caused > TINY else 0.0
            for part in range(parts):
                work.scores[part] += loss * (work.spread[part, k] / caused)
    for part in range(parts):
        own = term_range(work, part)
        work.scores[part] += own * (_RANGE_SHARE if with_range else _TIE_BREAK)
        total += own
    return total


@inner()
def term_range(work: Work, part: int) -> float:
    """How far a part's term in the last `lower_bound` ranges."""
    first, columns = work.parts[part, 1], work.parts[part, 2]
    most = 0.0 if columns else -np.inf
    for row in range(first, work.parts[part, 3]):
        if row < first + columns:
            most += max(
                work.on_rows[row] * work.ends[row, 0], work.on_rows[row] * work.ends[row, 1]
            )
        else:
            most = max(most, work.on_rows[row])
    return most - work.least[part]


@inner()
def split(axes: Axes, work: Work, box: Array, other: Array) -> bool:
    """Halve the best-scoring part that can be; `other` comes as a copy of the box, for one half.

    The half with the `corner` is left in `other`. It returns False if the box cannot be split.
    """
    features = len(axes.whole)
    for part in range(work.sizes[0]):  # halving a choice of two ends all of its share
        f, first, columns = work.parts[part, 0], work.parts[part, 1], work.parts[part, 2]
        steps = box[features + f] - box[f] if axes.whole[f] else np.inf
        work.scores[part] *= (
            2 if (steps == 1 if columns else work.parts[part, 3] - first == 2) else 1
        )
    for _ in range(work.sizes[0]):
        part = 0
        for rival in range(work.sizes[0]):
            part = rival if work.scores[rival] > work.scores[part] else part
        work.scores[part] = -1.0
        f, members = work.parts[part, 0], 0
        for member in range(axes.members[f], axes.members[f + 1]):
            members += box[2 * features + member] > 0
        low, high = box[f], box[features + f]
        if members and low <= high:  # the numbers part from the gap
            other[f], other[features + f] = 1.0, 0.0
            for member in range(axes.members[f], axes.members[f + 1]):
                box[2 * features + member] = 0.0
        elif members > 1:
            _split_members(axes, work, part, box, other)
        elif low < high and (axes.whole[f] or low < (low + high) / 2 < high):
            middle = _middle(axes, work, part, low, high)
            below, above = (other, box) if work.corner[f] <= middle else (box, other)
            below[features + f], above[f] = middle, middle + axes.whole[f]
        else:
            continue
        return True
    return False


@inner()
def _middle(axes: Axes, work: Work, part: int, low: float, high: float) -> float:
    """The last place of an axis's lower half. On a table, that halves its weightiest column."""
    first, f = work.parts[part, 1], work.parts[part, 0]
    column, most = -1, 0.0
    for row in range(first + 1, first + work.parts[part, 2]):
        size = 0.0
        start, end = column_ends(axes, work.origin[row], low, high)
        for weight in work.rows[row]:
            size += abs(weight * (end - start))
        if size > most:
            column, most = work.origin[row], size
    if column < 0:
        return np.floor((low + high) / 2) if axes.whole[f] else (low + high) / 2
    start, end = column_ends(axes, column, low, high)
    high -= 1
    while low < high:
        middle = np.ceil((low + high) / 2)
        reached = abs(column_ends(axes, column, middle, middle)[1] - start)
        low, high = (middle, high) if 2 * reached <= abs(end - start) else (low, middle - 1)
    return low


@inner()
def _split_members(axes: Axes, work: Work, part: int, box: Array, other: Array) -> None:
    """Part the members into two groups of like weights, as the blamed units see them."""
    offset = 2 * len(axes.whole) - axes.columns[len(axes.whole)]
    first, end, reach = (
        work.parts[part, 1] + work.parts[part, 2],
        work.parts[part, 3],
        work.rows.shape[1],
    )
    seed = near = -1
    for row in range(first, end):
        if box[offset + work.origin[row]] and (near < 0 or work.on_rows[row] < work.on_rows[near]):
            near = row
    # The member with the lowest term, and the one least like it, each take the ones nearer to it.
    distances, farthest = work.vectors[0], -1.0
    for turn in range(2):
        centre = near if turn == 0 else seed
        for row in range(first, end):
            place = offset + work.origin[row]
            if not box[place]:
                continue
            distance = 0.0
            for k in range(reach):
                j = np.uint64(k)
                distance += work.vectors[7, j] * abs(work.rows[row, j] - work.rows[centre, j])
            if turn == 0:
                distances[row] = distance
                if row != near and distance > farthest:
                    seed, farthest = row, distance
            elif row == seed or (row != near and distance < distances[row]):
                other[place] = 0.0
            else:
                box[place] = 0.0
