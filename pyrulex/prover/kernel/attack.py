"""Looking for an input that meets the goal: at the corner where a node's bound is lowest, and along
the gradient from there, from rows of X and from random points."""

from typing import Any

import numpy as np

from pyrulex.prover.kernel.compiling import inlined, inner, merged
from pyrulex.prover.kernel.epsilons import TINY
from pyrulex.prover.kernel.points import differentiate, miss_at, rounding_at
from pyrulex.prover.kernel.problem import Axes, Distance, Goal, Net, Query
from pyrulex.prover.kernel.region import (
    lowest_value,
    move_into,
)
from pyrulex.prover.kernel.retreat import retreat
from pyrulex.prover.kernel.vectors import copy, dot, fill
from pyrulex.prover.kernel.workspace import Attack, Pass, SearchNode, Workspace

_MOMENTUM = 0.5  # the share of the earlier gradients that a step keeps
_MOST_STEPS = 30  # of one descent
_FIRST_PART, _SHRINKING = (
    0.5,
    0.05,
)  # of the way that its first step goes, and its last step of that
# Nodes between two descents, times the layers. The deeper a network, the more a node costs compared
# with a step, so this keeps the attack to about a sixth of the work.
_PAUSE = 100
# A library's true error is far below its worst case. A point must meet the goal by the first share
# of that to be reported, and keeps the second when it retreats. The model has the last word.
_TO_REPORT, _TO_KEEP = 1 / 64, 1 / 8
_WORTH_REPORTING = 1e-4  # the share by which a new point must be nearer than the best so far


@merged
def attack_node(problem: Query, work: Workspace, node: SearchNode, progress: Any) -> bool:
    """Look for an input that meets the goal, after a branch-and-bound node has been bounded.

    It tries the point where the node's linear bound is lowest, and at times runs gradient descent.
    Return whether it found such an input, which is then in `work.attack.point`.
    """
    axes, net, goal, distance = problem
    region, _, form, forward, _, _, _, attack = work
    size, part, steps = len(attack.point), _FIRST_PART, 0
    copy(attack.point, form.corner, size)
    move_into(axes, node.box, attack.point)
    if progress.nodes < progress.next_descent:
        missed = miss_at(axes, net, goal, region, attack.point, forward)[0]
        if not missed < max(0.0, progress.least_miss):
            return False
        if missed >= 0:  # closer than ever, so it is worth a look around
            part, steps = part * _SHRINKING, 8
    else:
        progress.descents += 1
        progress.next_descent = progress.nodes + min(
            _PAUSE // len(net.layers) + 1, 2 * progress.descents
        )
        steps = min(_MOST_STEPS, 4 + 2 * progress.descents)
        if progress.descents % 2 == 0:
            _choose_start(axes, net, goal, attack, forward, progress, 2 * steps)
        elif progress.descents % 4 == 3 and progress.least_miss < np.inf:
            copy(attack.point, attack.closest, size)
            part *= 0.001 ** _uniform(progress)
    fill(attack.form.on_inputs, len(attack.form.on_inputs), 0.0)
    for step in range(steps + 1):
        if _is_found(axes, net, goal, distance, attack, forward, progress):
            return True
        if not dot(attack.form.on_sums, 0, attack.form.on_sums, 0, net.inputs.shape[1]):
            break  # on a plateau
        if step < steps:
            _step(axes, net, distance, attack, progress, part * _SHRINKING ** (step / steps))
    return False


@merged
def _is_found(
    axes: Axes,
    net: Net,
    goal: Goal,
    distance: Distance,
    attack: Attack,
    forward: Pass,
    progress: Any,
) -> bool:
    """Return whether `attack.point` meets the goal, with a margin for rounding errors.

    The gradient of the goal's most violated condition is left in `attack.form`. In a search for the
    nearest input, the point is also moved towards the original row, and counts only if it ends
    nearer than `progress.best`, which is then updated.
    """
    missed, worst = miss_at(axes, net, goal, attack.region, attack.point, forward)
    differentiate(net, goal.weights[worst], forward, attack.form)
    if not missed < 0:
        if missed < progress.least_miss:
            progress.least_miss = missed
            copy(attack.closest, attack.point, len(attack.point))
        return False
    rounding = rounding_at(axes, net, attack.point, forward, attack.form)
    if not progress.seeks_nearest or missed >= -_TO_REPORT * rounding:
        return missed < -_TO_REPORT * rounding
    own = retreat(axes, net, goal, distance, attack, forward, _TO_KEEP * rounding)
    if not own < progress.best * (1 - _WORTH_REPORTING):
        return False
    progress.best, progress.least_miss = own, np.inf
    return True


@inner
def _step(
    axes: Axes, net: Net, distance: Distance, attack: Attack, progress: Any, part: float
) -> None:
    """Take one Frank-Wolfe step with momentum, to bring `attack.point` closer to the goal.

    Each number moves the fraction `part` of the way to the point of the search region that
    minimises the linearised objective. A category switches to that point's with probability 2 *
    `part`.
    """
    features, region, form, point = len(axes.whole), attack.region, attack.form, attack.point
    reach = net.inputs.shape[1]
    size = TINY + np.sqrt(dot(form.on_sums, 0, form.on_sums, 0, reach))
    for own in region.inputs[: region.totals.inputs]:
        gradient = dot(net.inputs[own], 0, form.on_sums, 0, reach)
        form.on_inputs[own] = _MOMENTUM * form.on_inputs[own] + gradient / size
    lowest_value(axes, distance, region, form)
    corner, mix = form.corner, form.totals.mix
    for f in region.free[: region.totals.features]:
        if point[features + f] < 0 and corner[features + f] < 0:
            target = corner[f] if mix == 1 else mix * corner[f] + (1 - mix) * form.near_corner[f]
            point[f] += part * (target - point[f])
            point[f] = np.floor(point[f] + _uniform(progress)) if axes.whole[f] else point[f]
        elif _uniform(progress) < 2 * part:
            point[f], point[features + f] = corner[f], corner[features + f]
    move_into(axes, region.box, point)


@merged
def _choose_start(
    axes: Axes, net: Net, goal: Goal, attack: Attack, forward: Pass, progress: Any, count: int
) -> None:
    """Start the gradient attack from whichever of `count` candidates is closest to the goal.

    The candidates are either random points of the search's box, or drawn from `attack.starts` (such
    as rows of X). The choice is written to `attack.point`.
    """
    features, box, trial, least = (
        len(axes.whole),
        attack.region.box,
        attack.form.trial_corner,
        np.inf,
    )
    is_random = not len(attack.starts) or _uniform(progress) < 0.5
    stretch = 1 + 2 * _uniform(progress)  # so that many numbers are at an end of their range
    for _ in range(count):
        if is_random:
            for f in range(features):
                share = min(1.0, max(0.0, 0.5 + stretch * (_uniform(progress) - 0.5)))
                trial[f] = box[f] + share * (box[features + f] - box[f])
                trial[f] = np.rint(trial[f]) if axes.whole[f] else trial[f]
                trial[features + f], choices = -1.0, int(box[f] <= box[features + f])
                for member in range(axes.members[f], axes.members[f + 1]):
                    if box[2 * features + member]:
                        choices += 1
                        if _uniform(progress) * choices < 1:
                            trial[features + f] = member
        else:
            copy(trial, attack.starts[int(_uniform(progress) * len(attack.starts))], len(trial))
        move_into(axes, box, trial)
        own = miss_at(axes, net, goal, attack.region, trial, forward)[0]
        if own < least:
            least = own
            copy(attack.point, trial, len(trial))


@inlined
def _uniform(progress: Any) -> float:
    """Draw a number between 0 and 1 from the search's own seed (Lehmer's generator)."""
    progress.seed = progress.seed * 48271 % 2147483647
    return progress.seed / 2147483647
