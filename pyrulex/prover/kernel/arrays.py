"""The arrays that the compiled loops share, and what each of them holds.

A feature offers a choice between an *axis*, an interval of numbers, and some *members*, such as
categories or a gap. A *box* is one float vector: each feature's lowest and highest place on its
axis, which has none if the lowest is above the highest; then 1 or 0 for each member that it admits.
A *point* has, for each feature, a place on its axis, and then for each a member's number or -1.

The network's inputs are the axes' *columns*, and then the members, each 1 where it is chosen. A
column is the place itself, or is looked up in a table; then the places are whole numbers that each
stand for a short interval, and the column is monotone along the axis.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from pyrulex._util.compiled import compiled
from pyrulex.data.values import Array

# Inner loops allocate nothing, so they need no reference counts. Sums may be reordered, which the
# allowance for rounding covers, but infinities and NaN keep their meaning.
_OPTIONS = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
inner = partial(register_jitable, **_OPTIONS)
entry = partial(compiled, nogil=True, **_OPTIONS)  # for a function that Python calls


class Axes(NamedTuple):
    """Feature f has the columns from `columns[f]`, and the members from `members[f]`, up to f +
    1's.

    Column c is the place itself if `table[c]` is -1. Else its values at the two ends of place t are
    `first` and `last` at `table[c] + t`, and the axis's first column is the raw number.
    """

    columns: Array
    members: Array
    whole: Array
    table: Array
    first: Array
    last: Array


class Net(NamedTuple):
    """Units in layers. Unit k's sum is `bias[k]`, plus the inputs' terms, plus its layer's
    sources'.

    `inputs` has a row for each column and member, and a column for each unit up to the last one
    that reads them. A row of `layers` is (first unit, end, first source, end, place in `weights`),
    where the layer has a matrix (units, sources). `kind` and `parameter` give each activation.

    The library's rounding can move a unit's sum by `slack`, and its activation by `noise`. Every
    bound allows for both, so it holds for the library's own values.
    """

    inputs: Array
    layers: Array
    weights: Array
    bias: Array
    kind: Array
    parameter: Array
    slack: Array
    noise: Array


class Goal(NamedTuple):
    """The inputs to find: those where every *atom*, `weights @ units + bias`, is at most 0.

    A point counts as found once each atom is below minus its `band`, so that rounding is unlikely
    to undo it.

    With `twin`, the network is two copies, whose units pair up in `partner`. They share all
    features but `twin[0]` and `twin[1]`, and the goal is met only where the second copy's score is
    lower than the first's, by `gap` or more. `score` weighs the first copy's units, and `twin[2]`
    says that the second feature is never below the first.
    """

    weights: Array
    bias: Array
    band: Array
    twin: Array
    partner: Array
    score: Array
    gap: float


class Work(NamedTuple):
    """Room for one box's bounds.

    A *row* is a column or member that is still free in the box. `rows` copies its weights, `ends`
    has its lowest and highest value, and `origin` its number among the inputs. A line of `parts` is
    (feature, first row, number of columns, end) for each free feature; `sizes` counts both. `base`
    is what all other features add to the sums.

    `flat_rows` is `rows` as a vector. `lines` has each unit's (lower slope, lower intercept, upper
    slope, upper intercept), and `spread` how much of each unit's range each part causes. After
    `lower_bound`, `on_units` and `on_rows` hold the bound's coefficients, `least` each part's
    lowest term, and `sums` the units' sums at the lowest corner. The others are scratch space.

    `allowance[0]`, unless it is infinite, limits what the parts may cost together, and then bounds
    hold only within it. A row of `homes` has a part's free value, as a place or a row, and the cost
    of each unit of distance or of any other member; that is 0 if the part is not charged.
    """

    rows: Array
    flat_rows: Array
    ends: Array
    origin: Array
    parts: Array
    sizes: Array
    base: Array
    lines: Array
    spread: Array
    on_units: Array
    on_sums: Array
    on_rows: Array
    least: Array
    sums: Array
    values: Array
    corner: Array
    scores: Array
    allowance: Array
    homes: Array
    chosen: Array
    vectors: Array
    blocks: Array


def workspace(axes: Axes, net: Net) -> Work:
    features, (inputs, reach), units = len(axes.whole), net.inputs.shape, len(net.bias)
    widest = 2 * int((net.layers[:, 1] - net.layers[:, 0]).max())
    rows = np.zeros((inputs, reach))
    return Work(
        rows=rows,
        flat_rows=rows.ravel(),
        ends=np.zeros((inputs, 2)),
        origin=np.zeros(inputs, np.int64),
        parts=np.zeros((features, 4), np.int64),
        sizes=np.zeros(2, np.int64),
        base=np.zeros(units),
        lines=np.zeros((4, units)),
        spread=np.zeros((features, units)),
        on_units=np.zeros(units),
        on_sums=np.zeros(units),
        on_rows=np.zeros(inputs),
        least=np.zeros(features),
        sums=np.zeros(units),
        values=np.zeros(units),
        corner=np.zeros(2 * features),
        scores=np.zeros(features),
        allowance=np.full(1, np.inf),
        homes=np.zeros((features, 2)),
        chosen=np.zeros(units, np.int64),
        vectors=np.zeros((9, max(widest, units, inputs, 2 * features))),
        blocks=np.empty((4, max(units, inputs, features) * widest)),
    )
