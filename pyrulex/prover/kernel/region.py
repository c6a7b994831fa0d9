"""The least value of a linear function of the inputs over a box, within a limit on the distance.

Both the function and the distance are sums over the features. With a price on the distance, which
is a Lagrange multiplier, each feature can be minimised by itself, and any price gives a lower
bound.
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inlined, inner
from pyrulex.prover.kernel.epsilons import NEGLIGIBLE, OUTWARD, UNBOUNDED
from pyrulex.prover.kernel.problem import Axes, Distance, Net
from pyrulex.prover.kernel.vectors import add_scaled, copy, fill
from pyrulex.prover.kernel.workspace import Form, SearchRegion

_PIECES = 8  # into which an axis with a table is cut, to relate its distance to its columns
_MOST_PRICES = 12  # that are tried for one bound


@inlined
def column_ends(axes: Axes, column: int, low: float, high: float) -> tuple[float, float]:
    """Return the values of the network input `column` at the two ends of a feature's interval.

    They are `low` and `high` themselves, unless the input has a lookup table. Then those are
    indices of table entries, and the result is (the start of entry `low`, the end of entry `high`).
    """
    at = axes.table[column]
    return (low, high) if at < 0 else (axes.first[at + int(low)], axes.last[at + int(high)])


@inlined
def add_feature(
    axes: Axes, net: Net, f: int, place: float, member: int, sums: Array, scale: float
) -> None:
    """Add to the pre-activations `sums` what one value of feature f contributes, times `scale`.

    The value is the category with the index `member` or, if that is -1, the number at the
    coordinate `place`.
    """
    reach = net.inputs.shape[1]
    if member >= 0:
        add_scaled(sums, 0, net.inputs[axes.columns[-1] + member], 0, reach, scale)
        return
    for column in range(axes.columns[f], axes.columns[f + 1]):
        number = column_ends(axes, column, place, place)[0]
        if number:
            add_scaled(sums, 0, net.inputs[column], 0, reach, scale * number)


@inner
def add_free_features(
    axes: Axes, net: Net, region: SearchRegion, point: Array, sums: Array, scale: float
) -> None:
    """Add to the pre-activations `sums` what `point` contributes, times `scale`.

    Only the free features count, which are those that have more than one value in `region`.
    """
    for f in region.free[: region.totals.features]:
        add_feature(axes, net, f, point[f], int(point[len(axes.whole) + f]), sums, scale)


@inlined
def axis_distance(axes: Axes, distance: Distance, f: int, low: float, high: float) -> float:
    """Return the least that feature f adds to the distance from the original row, in [low,
    high]."""
    start, end = column_ends(axes, axes.columns[f], low, high)
    way = max(0.0, start - distance.centre[f], distance.centre[f] - end)
    return distance.flat[f] + distance.scale[f] * way


@inner
def unpack(axes: Axes, distance: Distance, box: Array, limit: float, region: SearchRegion) -> None:
    """Prepare `region` to describe the inputs in `box` within distance `limit` of the original row.

    It gets the box, the features that still have several values, their network inputs, and the
    distance that the other features leave to spend.
    """
    features, free, inputs = len(axes.whole), 0, 0
    copy(region.box, box, len(box))
    room = limit * (1 + OUTWARD)
    for f in range(features):
        first, low, high = inputs, box[f], box[features + f]
        choices, own_distance = 0, 0.0
        for column in range(axes.columns[f], axes.columns[f + 1]):
            region.sizes[column] = 0.0
            if low <= high:
                start, end = column_ends(axes, column, low, high)
                region.sizes[column] = max(abs(start), abs(end))
                region.inputs[inputs], inputs = column, inputs + 1
                choices = max(choices, 1 if start == end else 2)
        if choices:
            own_distance = axis_distance(axes, distance, f, low, high)
        for member in range(axes.members[f], axes.members[f + 1]):
            if box[2 * features + member]:
                region.inputs[inputs], inputs = axes.columns[features] + member, inputs + 1
                choices, own_distance = choices + 1, distance.members[member]
        if choices > 1:
            region.free[free], free = f, free + 1
        else:
            inputs, room = first, room - own_distance
    region.totals.features, region.totals.inputs, region.totals.room = free, inputs, room


@inner
def add_up_fixed(axes: Axes, net: Net, region: SearchRegion, corner: Array) -> None:
    """Precompute the effect of the fixed features, which have only one value in `region`.

    `region.base` gets each unit's bias plus their contribution, and the point `corner` gets their
    values.
    """
    features, box, next_free = len(axes.whole), region.box, 0
    copy(region.base, net.bias, len(net.bias))
    for f in range(features):
        if next_free < region.totals.features and region.free[next_free] == f:
            next_free += 1
            continue
        chosen = -1
        for member in range(axes.members[f], axes.members[f + 1]):
            chosen = member if box[2 * features + member] else chosen
        corner[f], corner[features + f] = box[f], chosen
        add_feature(axes, net, f, box[f], chosen, region.base, 1.0)


@inlined
def _lowest_on_axis(
    axes: Axes, distance: Distance, on_inputs: Array, f: int, low: float, high: float, price: float
) -> tuple[float, float, float]:
    """Minimise numeric feature f's linear term plus `price` times its distance, over [low, high].

    `on_inputs` has the linear coefficients, and the distance is from the original row. Return (the
    term, the distance, the coordinate) at the minimum.
    """
    column = axes.columns[f]
    if axes.table[column] >= 0:
        return _lowest_in_table(axes, distance, on_inputs, f, low, high, price)
    slope, centre = on_inputs[column], distance.centre[f]
    place = low if slope > 0 else high
    if abs(slope) <= price * distance.scale[f]:
        place = min(high, max(low, centre))
    return slope * place, distance.flat[f] + distance.scale[f] * abs(place - centre), place


@inner
def _lowest_in_table(
    axes: Axes, distance: Distance, on_inputs: Array, f: int, low: float, high: float, price: float
) -> tuple[float, float, float]:
    """Bound from below a linear term plus `price` times the distance, for a feature with a lookup
    table.

    The entries from `low` to `high` are cut into a few pieces, on each of which every network input
    and the distance are minimised separately. Return (the term, the distance, an end's index) for
    the lowest piece.
    """
    pieces = int(min(_PIECES, high + 1 - low)) if distance.scale[f] else 1
    best, step = (np.inf, 0.0, low), (high + 1 - low) / pieces
    for piece in range(pieces):
        start = low + np.floor(piece * step)
        end = high if piece == pieces - 1 else low + np.floor((piece + 1) * step) - 1
        term = rise = 0.0
        for column in range(axes.columns[f], axes.columns[f + 1]):
            first, last = column_ends(axes, column, start, end)
            term += min(on_inputs[column] * first, on_inputs[column] * last)
            rise += on_inputs[column] * (last - first)
        way = axis_distance(axes, distance, f, start, end)
        if term + price * way < best[0] + price * best[1]:
            best = term, way, start if rise >= 0 else end
    return best


@inner
def _lowest_at_price(
    axes: Axes, distance: Distance, region: SearchRegion, form: Form, price: float, corner: Array
) -> tuple[float, float]:
    """Minimise the linear function `form.on_inputs` plus `price` times the distance, over a box.

    Each feature that is not fixed in `region` is minimised separately: its minimum goes to
    `form.least`, and its minimiser to the point `corner`. Return (the linear function, the
    distance) there, summed over those features.
    """
    features, box, terms, ways = len(axes.whole), region.box, 0.0, 0.0
    for f in region.free[: region.totals.features]:
        term, way, place, chosen = np.inf, 0.0, box[f], -1
        if box[f] <= box[features + f]:
            term, way, place = _lowest_on_axis(
                axes, distance, form.on_inputs, f, box[f], box[features + f], price
            )
        for member in range(axes.members[f], axes.members[f + 1]):
            own_term, own_way = form.on_inputs[axes.columns[-1] + member], distance.members[member]
            if box[2 * features + member] and own_term + price * own_way < term + price * way:
                term, way, chosen = own_term, own_way, member
        form.least[f], corner[f], corner[features + f] = term + price * way, place, chosen
        terms, ways = terms + term, ways + way
    return terms, ways


@inner
def lowest_value(axes: Axes, distance: Distance, region: SearchRegion, form: Form) -> float:
    """Return a lower bound on the linear function `form.on_inputs` over a box, within a distance.

    Only the features that are not fixed in `region` count. The result is infinite if no input is
    near enough. The limit on the distance enters through a Lagrange multiplier, in which the bound
    is concave and piecewise linear, and which is tuned by intersecting tangents. `form` gets the
    multiplier and the minimiser.
    """
    room, size = region.totals.room, len(form.corner)
    far_term, far_way = _lowest_at_price(axes, distance, region, form, 0.0, form.corner)
    form.totals.price, form.totals.mix = 0.0, 1.0
    if far_way <= room:
        return far_term
    near_term, near_way = _lowest_at_price(
        axes, distance, region, form, UNBOUNDED, form.near_corner
    )
    if near_way > room:  # the region is empty
        return np.inf
    bound = price = 0.0
    copy(form.trial_corner, form.corner, size)
    for _ in range(_MOST_PRICES):
        price = max(0.0, (near_term - far_term) / (far_way - near_way))
        term, way = _lowest_at_price(axes, distance, region, form, price, form.trial_corner)
        bound, crossing = term + price * (way - room), far_term + price * (far_way - room)
        if bound >= crossing - NEGLIGIBLE * (near_term - far_term):
            break
        if way > room:
            far_term, far_way = term, way
            copy(form.corner, form.trial_corner, size)
        else:
            near_term, near_way = term, way
            copy(form.near_corner, form.trial_corner, size)
    form.totals.price, form.totals.mix = price, (room - near_way) / (far_way - near_way)
    return bound


@inner
def clip_to_distance(
    axes: Axes, distance: Distance, region: SearchRegion, form: Form, box: Array
) -> float:
    """Remove from `box` the feature values that put an input too far from the original row.

    `region` holds the limit on that distance. Return about the fraction of the box that is left.
    `form` is overwritten: `form.least` gets the least distance that each feature adds.
    """
    fill(form.on_inputs, len(form.on_inputs), 0.0)
    form.totals.price = 1.0
    least = _lowest_at_price(axes, distance, region, form, 1.0, form.corner)[1]
    return clip(axes, distance, region, form, least - region.totals.room, box)


@inner
def clip(
    axes: Axes, distance: Distance, region: SearchRegion, form: Form, bound: float, box: Array
) -> float:
    """Shrink `box` in place, dropping feature values with which no input can be a solution.

    `form` is a linear lower bound on a function that is at most 0 for a solution, and `bound` is
    its minimum over `region`, which contains the box. `distance` measures how far an input is from
    the original row, which the search may limit. Return about the fraction of the box that is left,
    which is 0 only if nothing is.
    """
    features, price, left = len(axes.whole), form.totals.price, 1.0
    if bound > 0:
        return 0.0
    for f in region.free[: region.totals.features]:
        ceiling, before, after = form.least[f] - bound, 0, 0
        for member in range(axes.members[f], axes.members[f + 1]):
            if box[2 * features + member]:
                term = form.on_inputs[axes.columns[-1] + member] + price * distance.members[member]
                box[2 * features + member] = 0.0 if term > ceiling else 1.0
                before, after = before + 1, after + int(not term > ceiling)
        low, high, whole = box[f], box[features + f], axes.whole[f]
        if low <= high:
            start, end = _clip_axis(axes, distance, form.on_inputs, f, low, high, price, ceiling)
            box[f], box[features + f] = (start, end) if start <= end else (1.0, 0.0)
            before, after = before + 1, after + int(start <= end)
            if start <= end and low < high:
                left *= (end - start + whole) / (high - low + whole)
        if not after:
            return 0.0
        left *= after / before
    return max(left, 1 / UNBOUNDED)


@inlined
def _clip_axis(
    axes: Axes,
    distance: Distance,
    on_inputs: Array,
    f: int,
    low: float,
    high: float,
    price: float,
    ceiling: float,
) -> tuple[float, float]:
    """Narrow numeric feature f's interval [low, high], and return the new (low, high).

    It keeps every value at which the feature's linear term in `on_inputs`, plus `price` times its
    distance from the original row, may be at most `ceiling`. If there is none, low is above high.
    """
    if axes.table[axes.columns[f]] >= 0:
        return _clip_table(axes, distance, on_inputs, f, low, high, price, ceiling)
    slope, centre, steepness = (
        on_inputs[axes.columns[f]],
        distance.centre[f],
        price * distance.scale[f],
    )
    spare, size = (
        ceiling - slope * centre - price * distance.flat[f],
        abs(low) + abs(high) + abs(centre),
    )
    # The sum is the larger of two lines through the centre, and each of them cuts off one end.
    for own in (slope + steepness, slope - steepness):
        if own:
            edge = centre + spare / own
            doubt = OUTWARD * (abs(edge) + size * (abs(slope) + steepness) / abs(own))
            low, high = (
                (low, min(high, edge + doubt)) if own > 0 else (max(low, edge - doubt), high)
            )
    return (np.ceil(low), np.floor(high)) if axes.whole[f] else (low, high)


@inner
def _clip_table(
    axes: Axes,
    distance: Distance,
    on_inputs: Array,
    f: int,
    low: float,
    high: float,
    price: float,
    ceiling: float,
) -> tuple[float, float]:
    """Narrow the range of lookup table entries of feature f, and return the new (low, high).

    Bisection drops the entries at each end where the feature's linear term in `on_inputs`, plus
    `price` times its distance from the original row, is surely above `ceiling`.
    """
    for step in (1.0, -1.0):
        end = kept = low if step > 0 else high
        beyond = high + 1 if step > 0 else low - 1
        while kept != beyond and low <= high:
            middle = kept + step * (abs(beyond - kept) // 2)
            start, stop = min(end, middle), max(end, middle)
            term, way, _ = _lowest_in_table(axes, distance, on_inputs, f, start, stop, price)
            kept, beyond = (
                (middle + step, beyond) if term + price * way > ceiling else (kept, middle)
            )
        low, high = (kept, high) if step > 0 else (low, kept)
    return low, high


@inner
def term_range(axes: Axes, region: SearchRegion, on_inputs: Array, f: int) -> tuple[float, float]:
    """Return (lower, upper) bounds on what feature f adds to a linear function over `region.box`.

    `on_inputs` has the function's coefficient for each input of the network.
    """
    features, box, least, most = len(axes.whole), region.box, np.inf, -np.inf
    if box[f] <= box[features + f]:
        least = most = 0.0
        for column in range(axes.columns[f], axes.columns[f + 1]):
            start, end = column_ends(axes, column, box[f], box[features + f])
            least += min(on_inputs[column] * start, on_inputs[column] * end)
            most += max(on_inputs[column] * start, on_inputs[column] * end)
    for member in range(axes.members[f], axes.members[f + 1]):
        if box[2 * features + member]:
            term = on_inputs[axes.columns[-1] + member]
            least, most = min(least, term), max(most, term)
    return least, most


@inner
def move_into(axes: Axes, box: Array, point: Array) -> None:
    """Move `point` into `box` in place, changing only the features whose values the box excludes.

    Such a feature gets the nearest allowed number or, if there is none, an allowed category.
    """
    features = len(axes.whole)
    for f in range(features):
        chosen, low, high = int(point[features + f]), box[f], box[features + f]
        if chosen >= 0 and box[2 * features + chosen]:
            continue
        point[f], point[features + f] = min(high, max(low, point[f])), -1.0
        for member in range(axes.members[f], axes.members[f + 1] if low > high else 0):
            if box[2 * features + member]:
                point[features + f] = member


@inner
def count_inputs(axes: Axes, box: Array) -> float:
    """Count the distinct inputs in a box; infinite if a feature still spans a continuous range."""
    features, count = len(axes.whole), 1.0
    for f in range(features):
        low, high, choices = box[f], box[features + f], 0.0
        if low <= high:
            start, end = column_ends(axes, axes.columns[f], low, high)
            if axes.whole[f] and column_ends(axes, axes.columns[f], low, low)[1] == start:
                choices = high - low + 1
            else:
                choices = 1.0 if start == end else np.inf
        for member in range(axes.members[f], axes.members[f + 1]):
            choices += box[2 * features + member]
        count *= choices
    return count
