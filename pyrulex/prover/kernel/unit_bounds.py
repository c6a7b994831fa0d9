"""Bounds on the sum of every unit over a region, layer by layer, with the allowance for rounding.

Interval arithmetic gives first bounds, and the sizes from which the allowance follows. A unit whose
lines still depend on its bounds is then bounded again by back-substitution (CROWN).
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.activations import enclose, layer_norm
from pyrulex.prover.kernel.activations.kinds import LAYER_NORM, LEAKY, LINEAR
from pyrulex.prover.kernel.compiling import inlined, inner, merged
from pyrulex.prover.kernel.distance_bounds import add_out_of_reach
from pyrulex.prover.kernel.goal_bound import lower_bound
from pyrulex.prover.kernel.problem import Axes, Distance, Net
from pyrulex.prover.kernel.region import column_ends
from pyrulex.prover.kernel.vectors import add_scaled, copy, fill, product, transposed_product
from pyrulex.prover.kernel.workspace import Batch, Form, Lines, SearchNode, SearchRegion


@inner
def bound_units(
    axes: Axes,
    net: Net,
    distance: Distance,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    form: Form,
    batch: Batch,
    spread: Array,
) -> bool:
    """Tighten a search `node`'s bounds on all pre-activations over `region`, layer by layer.

    `node.slack` gets each unit's rounding allowance, `lines` its linear relaxation, and `spread`
    how much each feature widens its range. Return False if the bounds contradict the node's ReLU
    splits, so that it holds no input. `form` is overwritten.
    """
    reach = net.inputs.shape[1]
    copy(node.slack, net.rounding.constant, len(net.bias))
    for column in range(len(region.sizes)):
        add_scaled(node.slack, 0, net.rounding.by_column[column], 0, reach, region.sizes[column])
    for row in range(region.totals.inputs):
        copy(batch.weights[row * reach :], net.inputs[region.inputs[row]], reach)
    # Until a unit is enclosed, its range holds that of what the inputs add to its sum.
    copy(lines.least, region.base, len(net.bias))
    copy(lines.most, region.base, len(net.bias))
    _add_input_ranges(axes, distance, region, batch, reach, lines, spread)
    for layer in range(len(net.layers)):
        start, end = net.layers[layer, 0], net.layers[layer, 1]
        _bound_by_intervals(net, layer, node, lines)
        count = 0
        for k in range(start, end if net.layers[layer, 2] < net.layers[layer, 3] else start):
            if net.kind[k] > LEAKY or (net.kind[k] != LINEAR and node.low[k] < 0 < node.high[k]):
                batch.units[count], count = k, count + 1
        if count:
            _substitute_back(net, layer, count, region, node, lines, batch)
            _bound_forms(axes, distance, count, region, node, batch, spread)
        for k in range(start, end):
            if node.low[k] > node.high[k]:
                return False
        enclose_layer(axes, net, distance, region, node, lines, form, layer)
    return True


@inlined  # since passing its many arrays would slow down the search
def enclose_layer(
    axes: Axes,
    net: Net,
    distance: Distance,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    form: Form,
    layer: int,
) -> None:
    """Compute a line below and above each activation of a `layer`, and write them to `lines`.

    They hold within the search `node`'s pre-activation bounds, and allow for the activation's
    rounding error. The earlier layers must have their lines already. `form` is overwritten.
    """
    start, end, error = net.layers[layer, 0], net.layers[layer, 1], net.rounding.activation
    factor, is_loose = 1.0, False
    if net.kind[start] == LAYER_NORM:
        layer_norm.set_centre(node.low, node.high, lines, start, end)
        projection = (
            _least_projection(axes, net, distance, region, node, lines, form, layer, 1.0),
            -_least_projection(axes, net, distance, region, node, lines, form, layer, -1.0),
        )
        layer_norm.enclose(net.parameter[start], projection, node.low, node.high, lines, start, end)
        factor, is_loose = layer_norm.magnification(error[start, 2], lines, end)
    else:
        enclose(net.kind[start], net.parameter, node.low, node.high, lines, start, end)
    for k in range(start, end):
        sum_size, size = max(-node.low[k], node.high[k]), max(-lines.least[k], lines.most[k])
        plain = error[k, 0] + error[k, 1] * sum_size + error[k, 2] * size
        noise = plain * factor
        lines.noise[k] = plain if is_loose else noise  # branching counts the rest as a loss
        lines.lower_offset[k] -= noise
        lines.upper_offset[k] += noise
        lines.least[k] -= noise
        lines.most[k] += noise


@inner
def _least_projection(
    axes: Axes,
    net: Net,
    distance: Distance,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    form: Form,
    layer: int,
    sign: float,
) -> float:
    """Return a lower bound on the sum of a `layer`'s units, weighted by `sign * lines.centre`."""
    start, end = net.layers[layer, 0], net.layers[layer, 1]
    fill(form.on_sums, len(net.bias), 0.0)
    fill(form.on_units, end, 0.0)
    add_scaled(form.on_units, start, lines.centre, start, end - start, sign)
    return lower_bound(axes, net, distance, region, node, lines, form, False, layer + 1)


@inner
def _bound_by_intervals(net: Net, layer: int, node: SearchNode, lines: Lines) -> None:
    """Tighten a search `node`'s bounds on a `layer`'s pre-activations by interval arithmetic.

    `lines` has the output ranges of earlier units, and for this layer the range of what the bias
    and the inputs add. The rounding error of the weighted sums is added to `node.slack`.
    """
    start, first = net.layers[layer, 0], net.layers[layer, 2]
    sources = net.layers[layer, 3] - first
    for k in range(start, net.layers[layer, 1]):
        at, least, most, slack = net.layers[layer, 4] + (k - start) * sources, 0.0, 0.0, 0.0
        for j in range(sources):
            weight = net.weights[np.uint64(at + j)]
            bottom, top = lines.least[np.uint64(first + j)], lines.most[np.uint64(first + j)]
            least += weight * (bottom if weight > 0 else top)
            most += weight * (top if weight > 0 else bottom)
            slack += net.rounding.by_source[np.uint64(at + j)] * (top if top > -bottom else -bottom)
        node.slack[k] += slack
        node.low[k] = max(node.low[k], lines.least[k] + least - node.slack[k])
        node.high[k] = min(node.high[k], lines.most[k] + most + node.slack[k])


@merged
def _add_input_ranges(
    axes: Axes,
    distance: Distance,
    region: SearchRegion,
    batch: Batch,
    reach: int,
    lines: Lines,
    spread: Array,
) -> None:
    """Add to each pre-activation's range in `lines` what the features that vary in `region` add.

    Only the first `reach` units read the inputs. `spread[f, k]` gets how much feature f widens unit
    k's range.
    """
    row = 0
    for f in region.free[: region.totals.features]:
        row = _term_ranges(axes, region, f, batch.weights, reach, row, batch)
        own = spread[f]
        for k in range(reach):
            j = np.uint64(k)
            lines.least[j] += batch.least[j]
            lines.most[j] += batch.most[j]
            own[j] = batch.most[j] - batch.least[j]
    if region.totals.room < np.inf:
        add_out_of_reach(axes, distance, region, batch, batch.weights, reach, 1.0, lines.least)
        add_out_of_reach(axes, distance, region, batch, batch.weights, reach, -1.0, lines.most)


@inner
def _term_ranges(
    axes: Axes, region: SearchRegion, f: int, forms: Array, width: int, row: int, batch: Batch
) -> int:
    """Bound what feature f adds to each of `width` linear functions over `region`.

    `forms` has their coefficients as a flattened matrix (the region's inputs, `width`), in which f
    starts at `row`. The bounds go to `batch.least` and `batch.most`. Return the next feature's row.
    """
    features, least, most = len(axes.whole), batch.least, batch.most
    low, high = region.box[f], region.box[features + f]
    fill(least, width, 0.0 if low <= high else np.inf)
    fill(most, width, 0.0 if low <= high else -np.inf)
    for column in range(axes.columns[f], axes.columns[f + 1] if low <= high else 0):
        start, end = column_ends(axes, column, low, high)
        centre, radius = (start + end) / 2, abs(end - start) / 2
        for r in range(width):
            weight = forms[np.uint64(row * width + r)]
            least[np.uint64(r)] += weight * centre - abs(weight) * radius
            most[np.uint64(r)] += weight * centre + abs(weight) * radius
        row += 1
    for member in range(axes.members[f], axes.members[f + 1]):
        if region.box[2 * features + member]:
            for r in range(width):
                weight, j = forms[np.uint64(row * width + r)], np.uint64(r)
                least[j] = weight if weight < least[j] else least[j]
                most[j] = weight if weight > most[j] else most[j]
            row += 1
    return row


@inner
def _substitute_back(
    net: Net,
    layer: int,
    count: int,
    region: SearchRegion,
    node: SearchNode,
    lines: Lines,
    batch: Batch,
) -> None:
    """Derive linear bounds on pre-activations in terms of the inputs, by CROWN back-substitution.

    The first `count` of `batch.units`, all in `layer`, each get a lower bound on the pre-activation
    and one on its negation. The coefficients go to `batch.step`, and the constants to
    `batch.bounds`.
    """
    start, width, reach = net.layers[layer, 0], 2 * count, net.inputs.shape[1]
    first, sources = net.layers[layer, 2], net.layers[layer, 3] - net.layers[layer, 2]
    forms, bounds = batch.forms, batch.bounds
    fill(forms, max(start, reach) * width, 0.0)
    for r in range(count):
        k = batch.units[r]
        at = net.layers[layer, 4] + (k - start) * sources
        for j in range(sources):
            forms[np.uint64((first + j) * width + r)] = net.weights[np.uint64(at + j)]
            forms[np.uint64((first + j) * width + count + r)] = -net.weights[np.uint64(at + j)]
        bounds[r] = region.base[k] - node.slack[k]
        bounds[count + r] = -region.base[k] - node.slack[k]
        if k < reach:
            forms[k * width + r], forms[k * width + count + r] = 1.0, -1.0
    for earlier in range(layer - 1, -1, -1):
        begin, stop, size = net.layers[earlier, 0], net.layers[earlier, 1], 0.0
        end = stop if begin < net.layers[layer, 3] else begin
        is_norm, on_projection = net.kind[begin] == LAYER_NORM, batch.least
        if is_norm:
            fill(on_projection, width, 0.0)
            for k in range(begin, end):
                add_scaled(on_projection, 0, forms, k * width, width, lines.coupling[k])
        for k in range(begin, end):
            under, over = lines.lower_slope[k], lines.upper_slope[k]
            below = lines.lower_offset[k] + under * region.base[k] - abs(under) * node.slack[k]
            above = lines.upper_offset[k] + over * region.base[k] + abs(over) * node.slack[k]
            for r in range(width):
                weight = forms[np.uint64(k * width + r)]
                bounds[np.uint64(r)] += weight * (below if weight > 0 else above)
                forms[np.uint64(k * width + r)] = weight * (under if weight > 0 else over)
                size += abs(weight)
        if is_norm:
            for k in range(begin, end):
                for r in range(width):
                    on_sum = on_projection[np.uint64(r)] * lines.centre[k]
                    bounds[np.uint64(r)] += on_sum * region.base[k] - abs(on_sum) * node.slack[k]
                    forms[np.uint64(k * width + r)] += on_sum
        first, sources = net.layers[earlier, 2], net.layers[earlier, 3] - net.layers[earlier, 2]
        if sources and size:
            matrix = net.weights[net.layers[earlier, 4] :]
            transposed_product(
                matrix, forms[begin * width :], batch.step, sources, stop - begin, width
            )
            add_scaled(forms, first * width, batch.step, 0, sources * width, 1.0)
    if region.totals.inputs:
        product(batch.weights, forms, batch.step, region.totals.inputs, reach, width)


@merged
def _bound_forms(
    axes: Axes,
    distance: Distance,
    count: int,
    region: SearchRegion,
    node: SearchNode,
    batch: Batch,
    spread: Array,
) -> None:
    """Tighten a search `node`'s pre-activation bounds by minimising linear bounds over `region`.

    For the first `count` of `batch.units`, `batch.step` (coefficients) and `batch.bounds`
    (constants) give lower bounds on the pre-activation and on its negation. `spread[f, k]` gets how
    much feature f widens unit k's range.
    """
    width, row, least, most = 2 * count, 0, batch.least, batch.most
    for f in region.free[: region.totals.features]:
        row = _term_ranges(axes, region, f, batch.step, width, row, batch)
        add_scaled(batch.bounds, 0, least, 0, width, 1.0)
        for r in range(count):
            spread[f, batch.units[r]] = (
                most[r] - least[r] + most[count + r] - least[count + r]
            ) / 2
    if region.totals.room < np.inf:
        add_out_of_reach(axes, distance, region, batch, batch.step, width, 1.0, batch.bounds)
    for r in range(count):
        k = batch.units[r]
        node.low[k] = max(node.low[k], batch.bounds[r])
        node.high[k] = min(node.high[k], -batch.bounds[count + r])
