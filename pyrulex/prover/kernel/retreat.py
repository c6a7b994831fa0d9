"""Moving a point that meets the goal towards the row, in a search for the nearest input."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.points import miss
from pyrulex.prover.kernel.problem import Axes, Distance, Goal, Net
from pyrulex.prover.kernel.region import add_feature, column_ends, move_into
from pyrulex.prover.kernel.vectors import copy, dot
from pyrulex.prover.kernel.workspace import Attack, Form, Pass

_HALVINGS = 16  # of the way from a number to its home


@inner
def retreat(
    axes: Axes,
    net: Net,
    goal: Goal,
    distance: Distance,
    attack: Attack,
    forward: Pass,
    rounding: float,
) -> float:
    """Move `attack.point` towards the original row while it still meets the goal; return its
    distance.

    The goal must stay met by the margin `rounding`. Each feature first tries the row's own value,
    and then goes as near as bisection can. The features that help the goal least per unit of
    distance, judged by the gradient, go first.
    """
    features, point, home, rates = (
        len(axes.whole),
        attack.point,
        attack.form.trial_corner,
        attack.form.least,
    )
    copy(home, distance.home, len(home))
    move_into(axes, attack.region.box, home)
    for halvings in (0, _HALVINGS):
        for f in range(features):
            rates[f] = np.inf
            way = _feature_distance(axes, distance, point, f) - _feature_distance(
                axes, distance, home, f
            )
            if way > 0:
                rise = _term(axes, net, attack.form, home, f) - _term(
                    axes, net, attack.form, point, f
                )
                rates[f] = rise / way
        while True:
            f = 0
            for other in range(features):
                f = other if rates[other] < rates[f] else f
            if not rates[f] < np.inf:
                break
            rates[f] = np.inf
            place, failed, member = home[f], home[f], int(home[features + f])
            is_on_axis = member < 0 and point[features + f] < 0
            for _ in range(1 if not halvings else halvings if is_on_axis else 0):
                if halvings:
                    place = (failed + point[f]) / 2
                    place = np.floor(place) if axes.whole[f] else place
                    if place in (failed, point[f]):
                        break
                _exchange(
                    axes, net, f, point[f], int(point[features + f]), place, member, forward.direct
                )
                if miss(net, goal, forward.direct, forward)[0] < -rounding:
                    point[f], point[features + f] = place, member
                else:
                    failed = place
                    _exchange(
                        axes,
                        net,
                        f,
                        place,
                        member,
                        point[f],
                        int(point[features + f]),
                        forward.direct,
                    )
    total = 0.0
    for f in range(features):
        total += _feature_distance(axes, distance, point, f)
    return total


@inner
def _exchange(
    axes: Axes,
    net: Net,
    f: int,
    place: float,
    member: int,
    new_place: float,
    new_member: int,
    direct: Array,
) -> None:
    """Update `direct`, the inputs' contribution to the pre-activations, for a new value of feature
    f.

    The old value is the category `member` or, if that is -1, the number at the coordinate `place`.
    `new_member` and `new_place` give the new value likewise.
    """
    add_feature(axes, net, f, place, member, direct, -1.0)
    add_feature(axes, net, f, new_place, new_member, direct, 1.0)


@inner
def _term(axes: Axes, net: Net, form: Form, point: Array, f: int) -> float:
    """Return what feature f of `point` adds to `form.on_sums`, a linear function of the
    pre-activations.
    """
    member, reach, total = int(point[len(axes.whole) + f]), net.inputs.shape[1], 0.0
    if member >= 0:
        return dot(net.inputs[axes.columns[-1] + member], 0, form.on_sums, 0, reach)
    for column in range(axes.columns[f], axes.columns[f + 1]):
        number = column_ends(axes, column, point[f], point[f])[0]
        total += number * dot(net.inputs[column], 0, form.on_sums, 0, reach)
    return total


@inner
def _feature_distance(axes: Axes, distance: Distance, point: Array, f: int) -> float:
    """Return what feature f of `point` adds to its distance from the original row.

    An entry of a lookup table, which stands for a short interval, counts as that interval's start.
    """
    member = int(point[len(axes.whole) + f])
    if member >= 0:
        return distance.members[member]
    number = column_ends(axes, axes.columns[f], point[f], point[f])[0]
    return distance.flat[f] + distance.scale[f] * abs(number - distance.centre[f])
