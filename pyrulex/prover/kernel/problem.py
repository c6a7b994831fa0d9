"""What the search is asked: is there an input in this box, within this distance, that meets the
goal?

A feature offers a choice between an *axis*, an interval of numbers, and some *members*, such as
categories or a gap. A *box* is one float vector: each feature's lowest and highest place on its
axis, which has none if the lowest is above the highest; then 1 or 0 for each member that it admits.
A *point* has, for each feature, a place on its axis, and then for each a member's number or -1.

The network's *inputs* are the axes' *columns*, and then the members, each 1 where it is chosen. A
column is the place itself, or is looked up in a table; then the places are whole numbers that each
stand for a short interval, and the column is monotone along the axis.
"""

from typing import NamedTuple

from pyrulex.data.values import Array


class Axes(NamedTuple):
    """The features, as inputs of the network.

    Attributes:
        columns: feature f has the columns from `columns[f]` up to `columns[f + 1]`.
        members: likewise for its members. Member m is the input `columns[-1] + m`.
        whole: 1 for a feature whose places are whole numbers, and else 0.
        table: -1 for a column that is the place itself. Otherwise the column's values at the two
            ends of place t are `first` and `last` at `table[column] + t`, and the axis's first
            column is the raw number.
    """

    columns: Array
    members: Array
    whole: Array
    table: Array
    first: Array
    last: Array


class Rounding(NamedTuple):
    """How far the model's library can be from exact arithmetic, given the sizes of the signals.

    The error of a unit's sum is at most `constant`, plus the sizes of the columns and the sources
    weighted by `by_column` and `by_source`, which are laid out like the network's weights. The
    error of unit k's activation is at most a + b |sum| + c |value|, where (a, b, c) is
    `activation[k]`.
    """

    constant: Array
    by_column: Array
    by_source: Array
    activation: Array


class Net(NamedTuple):
    """Units in layers. A unit's sum is its bias, plus the weighted inputs and earlier units.

    Attributes:
        layers: a row (first unit, end, first source, end, offset) for each layer. The layer's
            matrix (units, sources) starts at that offset in `weights`.
        inputs: a matrix (inputs, units), up to the last unit that reads an input.
        kind, parameter: each unit's activation; see `activations`.
    """

    layers: Array
    inputs: Array
    weights: Array
    bias: Array
    kind: Array
    parameter: Array
    rounding: Rounding


class Twins(NamedTuple):
    """For a question about pairs of inputs, on a network that is two copies of one.

    The goal is met only where the second copy's score is below the first's by at least `drop`.

    Attributes:
        features: a row (first copy's, second copy's) for each feature in which the two inputs may
            differ. It is empty for any other question.
        rising: whether the second input's feature is never below the first's.
        partner: for each unit, the same unit of the other copy.
        score: the weights of the first copy's units in the score.
    """

    features: Array
    rising: bool
    partner: Array
    score: Array
    drop: float


class Goal(NamedTuple):
    """The inputs to find: those where every *condition*, `weights @ units + bias`, is at most 0.

    The attack reports a point only if each condition is below 0 by its `clearance` and by the
    rounding, so that the model will confirm it.
    """

    weights: Array
    bias: Array
    clearance: Array
    twins: Twins


class Distance(NamedTuple):
    """The distance from the point `home`, which is a sum over the features.

    A number on feature f's axis adds `flat[f] + scale[f] * |number - centre[f]|`, and member m adds
    `members[m]`. A search that does not limit the distance has zeros here.
    """

    centre: Array
    scale: Array
    flat: Array
    members: Array
    home: Array


class Query(NamedTuple):
    """All that a search is asked, but for the box and the limit on the distance."""

    axes: Axes
    net: Net
    goal: Goal
    distance: Distance
