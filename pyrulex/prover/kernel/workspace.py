"""What the search computes about one box. All arrays are allocated here, once for each search."""

from typing import Any, NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inlined
from pyrulex.prover.kernel.problem import Axes, Net


def record(**fields: type) -> Any:
    """Make a zeroed NumPy record with these field names and types, which compiled code can
    change."""
    return np.zeros(1, np.dtype((np.record, list(fields.items())), align=True))[0]


def new_progress() -> Any:
    """Make the record that holds the state of a search, besides its stack.

    Fields:
        depth: the number of nodes on the stack.
        nodes: how many have been bounded.
        attacks: whether it looks for inputs that meet the goal, or only tries to rule nodes out.
        descents: how often the attack has descended along the gradient.
        next_descent: the number of nodes at which it does so again.
        least_miss: how far the attack's closest point is from the goal.
        seed: the state of the attack's random numbers.
        seeks_nearest: whether a point that is found retreats, and must be nearer than `best`.
        limit: the greatest distance of the inputs that are searched.
        floor: the least distance in the node that was bounded last.
    """
    counts = dict.fromkeys(("depth", "nodes", "descents", "next_descent", "seed"), np.int64)
    numbers = dict.fromkeys(("least_miss", "best", "limit", "floor"), float)
    return record(**counts, **numbers, attacks=np.bool_, seeks_nearest=np.bool_)


def _first_progress() -> Array:
    progress = new_progress()
    progress.least_miss = progress.best = progress.limit = np.inf
    progress.attacks, progress.seed = True, 20240229
    return progress.base


FIRST_PROGRESS = _first_progress()  # to copy into `progress.base` when a search starts


class SearchNode(NamedTuple):
    """One open part of the search. Its two halves start as copies of it.

    Attributes:
        box: the inputs that it holds.
        low, high: bounds on each unit's sum.
        slack: how far the library's rounding can move each unit's sum.
        side: 1 or -1 for a ReLU unit that was split, whose sum is at least or at most 0; else 0.
        multipliers: what is tuned, as one vector: `slopes`, `split_weights`, `condition_weights`.
        slopes: the slope of the line below each unit (alpha in CROWN); NaN before the first bound.
        split_weights: the Lagrange multiplier of each split (beta in CROWN).
        condition_weights: the Lagrange multiplier of each condition of the goal.
        shrinkage: one number, the share of the box that is left since the units were last bounded.
        origin: one number, which tells the caller which of its boxes the node came from.
    """

    box: Array
    low: Array
    high: Array
    slack: Array
    side: Array
    multipliers: Array
    slopes: Array
    split_weights: Array
    condition_weights: Array
    shrinkage: Array
    origin: Array


def node_size(box_size: int, units: int, conditions: int) -> int:
    """Return how many numbers a SearchNode takes on the stack."""
    return box_size + 6 * units + conditions + 2


@inlined
def as_node(row: Array, box_size: int, units: int) -> SearchNode:
    """View one row of the branch-and-bound stack as a node that shares the row's memory."""
    rest, end = row[box_size:], len(row) - box_size - 2
    return SearchNode(
        row[:box_size],
        rest[:units],
        rest[units : 2 * units],
        rest[2 * units : 3 * units],
        rest[3 * units : 4 * units],
        rest[4 * units : end],
        rest[4 * units : 5 * units],
        rest[5 * units : 6 * units],
        rest[6 * units : end],
        rest[end : end + 1],
        rest[end + 1 :],
    )


class SearchRegion(NamedTuple):
    """A box, sorted into the features that are still *free* in it and those that are fixed.

    Attributes:
        box: a copy of the box.
        free: the free features. There are `totals.features` of them.
        inputs: the columns and admitted members of those. There are `totals.inputs` of them.
        sizes: the largest absolute value of each column.
        base: each unit's bias plus what the fixed features add to its sum.
        totals: also has `room`, the distance that the free features may add up to.
    """

    box: Array
    free: Array
    inputs: Array
    sizes: Array
    base: Array
    totals: Any


class Lines(NamedTuple):
    """For each unit, a line below and a line above its activation, and the range of its value.

    `is_kinked` marks a ReLU whose sum may have either sign, so that the lower slope can be chosen.
    `noise` is how much the lines were moved apart for the rounding of the activation.

    In a layer normalisation, both lines of unit k have the further term `coupling[k] * (centre @
    sums)`, over the sums of its layer. In any other layer those two are 0.
    """

    lower_slope: Array
    lower_offset: Array
    upper_slope: Array
    upper_offset: Array
    least: Array
    most: Array
    noise: Array
    is_kinked: Array
    centre: Array
    coupling: Array


class Form(NamedTuple):
    """A linear function of the units, and the linear lower bound on it in terms of the inputs.

    Attributes:
        on_units, on_sums, on_inputs: the coefficients, as they are carried back through the layers.
        least: each free feature's lowest term in the bound, with the price of its distance.
        corner: the point where the bound is lowest. Under a limit on the distance, the lowest point
            lies between `corner`, which is too far, and `near_corner`.
        totals: `price` is the multiplier of the distance, `mix` the share of `corner` in the lowest
            point, and `rounding` how much lower the bound is for the library's rounding.
    """

    on_units: Array
    on_sums: Array
    on_inputs: Array
    least: Array
    corner: Array
    near_corner: Array
    trial_corner: Array
    totals: Any


class Pass(NamedTuple):
    """The network at one point: what the inputs add to each unit, each sum, and each value."""

    direct: Array
    sums: Array
    values: Array


class Batch(NamedTuple):
    """Room to bound many units of one layer at once. The matrices are stored as vectors.

    Attributes:
        units: the units that are being bounded.
        forms, step: the coefficients (units or inputs, forms) before and after a layer.
        weights: the rows of `Net.inputs` for the region's inputs.
        bounds: the lower bound of each form.
        least, most: one feature's lowest and highest term in each form.
        gains, costs, prices: see `distance_bounds.py`.
    """

    units: Array
    forms: Array
    step: Array
    weights: Array
    bounds: Array
    least: Array
    most: Array
    gains: Array
    costs: Array
    prices: Array


class Tuning(NamedTuple):
    """For each multiplier: its gradient, its natural size, and its best value."""

    gradient: Array
    scale: Array
    best: Array


class SplitScores(NamedTuple):
    """What a split is expected to gain.

    Attributes:
        spread: a matrix (features, units): how much of each unit's range each feature causes.
        loss: how much the bound lost to each unit's lines.
        blame: each unit's loss for each unit of its range.
        features: the part of all losses that each feature causes.
        distances: room to compare the members of a feature.
    """

    spread: Array
    loss: Array
    blame: Array
    features: Array
    distances: Array


class Attack(NamedTuple):
    """The attack's own arrays.

    Attributes:
        region: the whole box of the search, which the attack roams.
        form: the gradient, as a linear function.
        point: where the attack is.
        closest: the point that has come closest to the goal so far.
        starts: some points to start from, such as rows of X.
    """

    region: SearchRegion
    form: Form
    point: Array
    closest: Array
    starts: Array


class Workspace(NamedTuple):
    """All arrays of a search, but for its stack."""

    region: SearchRegion
    lines: Lines
    form: Form
    forward: Pass
    batch: Batch
    tuning: Tuning
    scores: SplitScores
    attack: Attack


def workspace(axes: Axes, net: Net, conditions: int) -> Workspace:
    """Allocate the scratch arrays of a search on `net`, for goals of up to `conditions`
    conditions."""
    features, (inputs, reach), units = len(axes.whole), net.inputs.shape, len(net.bias)
    width = 2 * max(reach, int((net.layers[:, 1] - net.layers[:, 0]).max()))

    def region() -> SearchRegion:
        return SearchRegion(
            np.zeros(2 * features + axes.members[-1]),
            np.zeros(features, np.int64),
            np.zeros(inputs, np.int64),
            np.zeros(axes.columns[-1]),
            np.zeros(units),
            record(features=np.int64, inputs=np.int64, room=float),
        )

    def form() -> Form:
        return Form(
            on_units=np.zeros(units),
            on_sums=np.zeros(units),
            on_inputs=np.zeros(inputs),
            least=np.zeros(features),
            corner=np.zeros(2 * features),
            near_corner=np.zeros(2 * features),
            trial_corner=np.zeros(2 * features),
            totals=record(price=float, mix=float, rounding=float),
        )

    batch = Batch(
        units=np.zeros(units, np.int64),
        forms=np.empty(units * width),
        step=np.empty(max(units, inputs) * width),
        weights=np.empty(inputs * reach),
        bounds=np.zeros(width),
        least=np.zeros(width),
        most=np.zeros(width),
        gains=np.empty(features * width),
        costs=np.empty(features * width),
        prices=np.zeros((5, width)),
    )
    scores = SplitScores(
        spread=np.zeros((features, units)),
        loss=np.zeros(units),
        blame=np.zeros(units),
        features=np.zeros(features),
        distances=np.zeros(inputs),
    )
    point, no_points = np.zeros(2 * features), np.zeros((0, 2 * features))
    return Workspace(
        region(),
        Lines(*np.zeros((len(Lines._fields), units))),
        form(),
        Pass(*np.zeros((3, units))),
        batch,
        Tuning(*np.zeros((3, 2 * units + conditions))),
        scores,
        Attack(region(), form(), point, point.copy(), no_points),
    )
