"""Linear bounds on a network over a box, carried back through the layers (CROWN)."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Net, Work, inner
from pyrulex.prover.kernel.epsilons import (
    TINY,
)
from pyrulex.prover.kernel.relax import (
    LEAKY,
    LINEAR,
    SOFTMAX,
    enclose,
    enclose_softmax,
    is_kinked,
)

_STEPS = 2  # a box starts from its parent's slopes, so few steps add up


@inner(forceinline=True)
def add_scaled(target: Array, start: int, source: Array, at: int, count: int, scale: float) -> None:
    """target[start:] += scale * source[at:], for so many. Unsigned places let the loop
    vectorise."""
    for j in range(count):
        target[np.uint64(start + j)] += scale * source[np.uint64(at + j)]


@inner(forceinline=True)
def dot(left: Array, start: int, right: Array, at: int, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += left[np.uint64(start + j)] * right[np.uint64(at + j)]
    return total


@inner(forceinline=True)
def copy(target: Array, source: Array, count: int) -> None:
    for j in range(count):
        target[np.uint64(j)] = source[np.uint64(j)]


@inner(forceinline=True)
def column_ends(axes: Axes, column: int, low: float, high: float) -> tuple[float, float]:
    """A column's values at the start of the place `low` and at the end of the place `high`."""
    at = axes.table[column]
    return (low, high) if at < 0 else (axes.first[at + int(low)], axes.last[at + int(high)])


@inner()
def gather(axes: Axes, net: Net, box: Array, work: Work) -> None:
    """Sort the box's features into the free ones, which get rows, and the rest, which `base`
    sums."""
    features, reach, rows, parts = len(axes.whole), net.inputs.shape[1], 0, 0
    copy(work.base, net.bias, len(net.bias))
    for f in range(features):
        first, varies = rows, False
        if box[f] <= box[features + f]:
            for column in range(axes.columns[f], axes.columns[f + 1]):
                start, end = column_ends(axes, column, box[f], box[features + f])
                work.origin[rows], work.ends[rows, 0], work.ends[rows, 1] = column, start, end
                rows, varies = rows + 1, varies or start != end
        columns = rows - first
        for member in range(axes.members[f], axes.members[f + 1]):
            if box[2 * features + member]:
                work.origin[rows] = axes.columns[features] + member
                work.ends[rows, 0] = work.ends[rows, 1] = 1.0
                rows += 1
        if varies or rows - first - columns + (columns > 0) > 1:
            for row in range(first, rows):
                copy(work.rows[row], net.inputs[work.origin[row]], reach)
            work.parts[parts, 0], work.parts[parts, 1] = f, first
            work.parts[parts, 2], work.parts[parts, 3] = columns, rows
            parts += 1
        else:
            for row in range(first, rows):
                add_scaled(work.base, 0, net.inputs[work.origin[row]], 0, reach, work.ends[row, 0])
            rows = first
    work.sizes[0], work.sizes[1] = parts, rows


@inner(forceinline=True)
def part_range(work: Work, part: int, terms: Array, width: int, start: int, count: int) -> None:
    """One part's lowest and highest term in each of some linear forms, in `vectors` 0 and 1.

    `terms` is a flat matrix with `width` coefficients for each row, of which those from `start`
    count.
    """
    first, columns, end = work.parts[part, 1], work.parts[part, 2], work.parts[part, 3]
    least, most = work.vectors[0], work.vectors[1]
    for r in range(count):
        least[r], most[r] = (0.0, 0.0) if columns else (np.inf, -np.inf)
    for row in range(first, first + columns):
        at, centre = row * width + start, (work.ends[row, 0] + work.ends[row, 1]) / 2
        radius = abs(work.ends[row, 1] - work.ends[row, 0]) / 2
        for r in range(count):
            term = terms[np.uint64(at + r)]
            least[np.uint64(r)] += term * centre - abs(term) * radius
            most[np.uint64(r)] += term * centre + abs(term) * radius
    for row in range(first + columns, end):
        at = row * width + start
        for r in range(count):
            term, j = terms[np.uint64(at + r)], np.uint64(r)
            least[j] = term if term < least[j] else least[j]
            most[j] = term if term > most[j] else most[j]


@inner()
def _out_of_reach(
    work: Work, terms: Array, width: int, start: int, count: int, sign: float
) -> None:
    """How much of the box's lowest value of each form, times `sign`, the allowance cannot buy.

    Each part offers a gain at a cost, which is a knapsack; any price on the cost bounds its value.
    The forms are as in `part_range`, and the result is left in `vectors` 0.
    """
    gains, costs, offers = work.blocks[2], work.blocks[3], 0
    lost, price, value = work.vectors[0], work.vectors[1], work.vectors[5]
    for part in range(work.sizes[0]):
        first, home, unit = work.parts[part, 1], work.homes[part, 0], work.homes[part, 1]
        if not unit:
            continue
        at = offers * count
        offers += 1
        down, up = home - work.ends[first, 0], work.ends[first, 1] - home
        for r in range(count if work.parts[part, 2] else 0):
            term = sign * terms[np.uint64(first * width + start + r)]
            way = down if term > 0 else up
            gains[np.uint64(at + r)], costs[np.uint64(at + r)] = abs(term) * way, unit * way
        for row in range(first, first if work.parts[part, 2] else work.parts[part, 3]):
            for r in range(count):
                j, own = np.uint64(at + r), terms[np.uint64(int(home) * width + start + r)]
                gain = sign * (own - terms[np.uint64(row * width + start + r)])
                gains[j], costs[j] = gain if row == first or gain > gains[j] else gains[j], unit
    for r in range(count):
        lost[np.uint64(r)] = 0.0
    for offer in range(offers):
        for r in range(count):
            j = np.uint64(offer * count + r)
            price[np.uint64(r)] = gains[j] / (costs[j] + TINY)
            value[np.uint64(r)] = -price[np.uint64(r)] * work.allowance[0]
        for other in range(offers):
            for r in range(count):
                j = np.uint64(other * count + r)
                paid = price[np.uint64(r)] * costs[j]
                value[np.uint64(r)] += paid if paid < gains[j] else gains[j]
        for r in range(count):
            j = np.uint64(r)
            lost[j] = value[j] if value[j] > lost[j] else lost[j]


@inner(_nrt=True)
def _product(left: Array, right: Array, out: Array, n: int, m: int, r: int, flip: bool) -> None:
    """On flat matrices: out (n, r) = left (n, m) @ right (m, r). With `flip`, left is (m, n)."""
    second, target = right[: m * r].reshape((m, r)), out[: n * r].reshape((n, r))
    if flip:
        np.dot(left[: n * m].reshape((m, n)).T, second, target)
    else:
        np.dot(left[: n * m].reshape((n, m)), second, target)


@inner()
def bound_units(net: Net, work: Work, low: Array, high: Array) -> None:
    """Tighten the bounds on each unit's sum to the gathered box, and enclose each activation.

    The bounds that come in must hold on the box.
    """
    reach = net.inputs.shape[1]
    for layer in range(len(net.layers)):
        start, end = net.layers[layer, 0], net.layers[layer, 1]
        if net.kind[start] == LINEAR:
            pass  # its lines need no bounds
        elif net.layers[layer, 2] < net.layers[layer, 3]:
            _bound_deep(net, work, layer, low, high)
        else:
            least, most, count = work.vectors[2], work.vectors[3], max(0, min(end, reach) - start)
            copy(least, work.base[start:], end - start)
            copy(most, work.base[start:], end - start)
            for part in range(work.sizes[0]):
                part_range(work, part, work.flat_rows, reach, start, count)
                lows, highs, spread = work.vectors[0], work.vectors[1], work.spread[part]
                for r in range(count):
                    j = np.uint64(r)
                    least[j] += lows[j]
                    most[j] += highs[j]
                    spread[np.uint64(start + r)] = highs[j] - lows[j]
            for side in range(2 if work.allowance[0] < np.inf else 0):
                sign = 1.0 - 2 * side
                _out_of_reach(work, work.flat_rows, reach, start, count, sign)
                add_scaled(most if side else least, 0, work.vectors[0], 0, count, sign)
            for k in range(start, end):
                low[k] = max(low[k], least[k - start] - net.slack[k])
                high[k] = min(high[k], most[k - start] + net.slack[k])
        lines = work.lines
        if net.kind[start] == SOFTMAX:
            enclose_softmax(low, high, start, end, lines)
        for k in range(start, end):
            if net.kind[k] != SOFTMAX:
                enclose(net.kind[k], net.parameter[k], low[k], high[k], lines, k)
            kinked = is_kinked(net.kind[k], net.parameter[k], low[k], high[k])
            steepest = max(1.0, -net.parameter[k]) if kinked else abs(lines[0, k])
            lines[1, k] -= steepest * net.slack[k] + net.noise[k]
            lines[3, k] += abs(lines[2, k]) * net.slack[k] + net.noise[k]


@inner()
def _bound_deep(net: Net, work: Work, layer: int, low: Array, high: Array) -> None:
    """Bound the layer's unsettled units all at once: each sum, and its negation, from below."""
    start, end, count = net.layers[layer, 0], net.layers[layer, 1], 0
    for k in range(start, end):
        if net.kind[k] > LEAKY or low[k] < 0 < high[k]:
            work.chosen[count] = k
            count += 1
    if not count:
        return
    width, reach, lines = 2 * count, net.inputs.shape[1], work.lines
    forms, step, bounds = work.blocks[0], work.blocks[1], work.vectors[2]
    for j in range(max(start, reach) * width):  # a matrix (units, forms)
        forms[np.uint64(j)] = 0.0
    first, sources = net.layers[layer, 2], net.layers[layer, 3] - net.layers[layer, 2]
    for r in range(count):
        k = work.chosen[r]
        at = net.layers[layer, 4] + (k - start) * sources
        for j in range(sources):
            forms[(first + j) * width + r] = net.weights[at + j]
            forms[(first + j) * width + count + r] = -net.weights[at + j]
        bounds[r], bounds[count + r] = work.base[k], -work.base[k]
        if k < reach:
            forms[k * width + r], forms[k * width + count + r] = 1.0, -1.0
    for earlier in range(layer - 1, -1, -1):
        begin, stop = net.layers[earlier, 0], net.layers[earlier, 1]
        if begin >= net.layers[layer, 3]:
            continue
        for k in range(begin, stop):
            under, over, base = lines[0, k], lines[2, k], work.base[k]
            below, above = lines[1, k] + under * base, lines[3, k] + over * base
            for r in range(width):
                weight = forms[np.uint64(k * width + r)]
                bounds[np.uint64(r)] += weight * (below if weight > 0 else above)
                forms[np.uint64(k * width + r)] = weight * (under if weight > 0 else over)
        first, sources = net.layers[earlier, 2], net.layers[earlier, 3] - net.layers[earlier, 2]
        if sources:
            matrix = net.weights[net.layers[earlier, 4] :]
            _product(
                matrix, forms[begin * width :], step, sources, stop - begin, width, np.bool_(True)
            )
            add_scaled(forms, first * width, step, 0, sources * width, 1.0)
    if work.sizes[1]:
        _product(work.flat_rows, forms, step, work.sizes[1], reach, width, np.bool_(False))
    for part in range(work.sizes[0]):
        part_range(work, part, step, width, 0, width)
        lows, highs = work.vectors[0], work.vectors[1]
        add_scaled(bounds, 0, lows, 0, width, 1.0)
        for r in range(count):
            both = highs[r] - lows[r] + highs[count + r] - lows[count + r]
            work.spread[part, work.chosen[r]] = both / 2
    if work.allowance[0] < np.inf:
        _out_of_reach(work, step, width, np.int64(0), width, np.float64(1))
        add_scaled(bounds, 0, work.vectors[0], 0, width, 1.0)
    for r in range(count):
        k = work.chosen[r]
        low[k] = max(low[k], bounds[r] - net.slack[k])
        high[k] = min(high[k], net.slack[k] - bounds[count + r])


@inner()
def lower_bound(net: Net, work: Work, weights: Array, slopes: Array) -> float:
    """A lower bound on `weights @ units` over the box, with these slopes for the lower lines."""
    units, reach, lines = len(weights), net.inputs.shape[1], work.lines
    on_units, on_sums, sums = work.on_units, work.on_sums, work.sums
    copy(on_units, weights, units)
    bound = 0.0
    for layer in range(len(net.layers) - 1, -1, -1):
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        for k in range(start, net.layers[layer, 1]):
            weight = on_units[k]
            on_sums[k] = own = weight * (slopes[k] if weight > 0 else lines[2, k])
            bound += weight * (lines[1, k] if weight > 0 else lines[3, k]) + own * work.base[k]
            if sources and own:
                add_scaled(on_units, first, net.weights, at + (k - start) * sources, sources, own)
    copy(sums, work.base, units)
    for part in range(work.sizes[0]):
        first, columns, end = work.parts[part, 1], work.parts[part, 2], work.parts[part, 3]
        least, best = 0.0 if columns else np.inf, -1
        for row in range(first, end):
            work.on_rows[row] = term = dot(work.rows[row], 0, on_sums, 0, reach)
            if row < first + columns:
                least += min(term * work.ends[row, 0], term * work.ends[row, 1])
            elif term < least:
                least, best = term, row
        work.least[part] = least
        bound += least
        for row in range(first if best < 0 else best, first + columns if best < 0 else best + 1):
            side = int(work.on_rows[row] * (work.ends[row, 1] - work.ends[row, 0]) < 0)
            add_scaled(sums, 0, work.rows[row], 0, reach, work.ends[row, side])
    for layer in range(len(net.layers)):  # the sums of the relaxed network, at that corner
        start, first, at = net.layers[layer, 0], net.layers[layer, 2], net.layers[layer, 4]
        sources = net.layers[layer, 3] - first
        for k in range(start, net.layers[layer, 1]):
            if sources:
                sums[k] += dot(net.weights, at + (k - start) * sources, work.values, first, sources)
            if on_units[k] > 0:
                work.values[k] = slopes[k] * sums[k] + lines[1, k]
            else:
                work.values[k] = lines[2, k] * sums[k] + lines[3, k]
    return bound


@inner()
def tuned_bound(
    net: Net, work: Work, weights: Array, bias: float, low: Array, high: Array, slopes: Array
) -> float:
    """`lower_bound` plus `bias`, with the slopes under kinks tuned until it is above 0.

    `slopes` come in as a first guess, or NaN. Each step is Polyak's, towards a bound of 0.
    """
    units, kinked, count = len(weights), work.chosen, 0
    for k in range(units):
        free = is_kinked(net.kind[k], net.parameter[k], low[k], high[k])
        if free:
            kinked[count] = k
            count += 1
        if not free or slopes[k] != slopes[k]:
            slopes[k] = work.lines[0, k]
    kept, best, is_best = work.vectors[4], -np.inf, True
    for step in range(_STEPS + 1):
        bound = bias + lower_bound(net, work, weights, slopes)
        is_best = bound > best
        if is_best:
            best = bound
            copy(kept, slopes, units)
        if bound > 0 or step == _STEPS:
            break
        length = room = 0.0
        for k in kinked[:count]:
            pull = max(work.on_units[k], 0.0) * work.sums[k]
            free_way = 1 - slopes[k] if pull > 0 else slopes[k] - net.parameter[k]
            if free_way > 0:
                length, room = length + pull * pull, room + abs(pull) * free_way
        if length == 0:
            break
        for k in kinked[:count]:
            pull = max(work.on_units[k], 0.0) * work.sums[k]
            moved = slopes[k] + min(-bound, room) * pull / length
            slopes[k] = min(1.0, max(net.parameter[k], moved))
    if not is_best:
        copy(slopes, kept, units)
        return bias + lower_bound(net, work, weights, slopes)
    return best
