"""Branch and bound: an input in a box that meets the goal, or a proof that there is none.

A row of the `stack` is a box, then the lower and upper bounds of the units' sums, and then each
atom's slopes; a half starts from those of its parent. All progress is in the stack and the `state`,
so a search can pause, and go on after it has reported a point.
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Goal, Net, Work, entry, inner
from pyrulex.prover.kernel.attack import descend, lowest_corner, miss, point_sums
from pyrulex.prover.kernel.bounds import bound_units, copy, gather, tuned_bound
from pyrulex.prover.kernel.boxes import blame, clip, split
from pyrulex.prover.kernel.epsilons import (
    UNBOUNDED,
)
from pyrulex.prover.kernel.twin import least_change

# How a search stops. After the last three, the point is `work.corner`.
EXHAUSTED, PAUSED = 0, 1
FOUND = 2  # the point meets the goal by a margin; its box stays on the stack
POINT = 3  # the box was this one point, which rounding leaves open; it has left the stack
SLIVER = 4  # the box is within rounding of the goal, or cannot be split; it has left the stack

# The fields of `state`, and their number. A QUIET search reports nothing as FOUND.
DEPTH, NODES, LEAST_MISS, NEXT_DESCENT, QUIET, LIMIT, COST, FLOOR, STATE = range(9)

_DESCENT_EVERY = 64  # boxes


@inner()
def begin(net: Net, work: Work, row: Array, size: int) -> None:
    """Bound the units on the gathered box of this row of the stack, and clear the scores."""
    units = len(net.bias)
    bound_units(net, work, row[size:], row[size + units :])
    for part in range(work.sizes[0]):
        work.scores[part] = 0.0
    for k in range(units):
        work.vectors[7, k] = 1 / UNBOUNDED  # so that members differ even where no unit is to blame


@inner()
def bound_atom(net: Net, goal: Goal, work: Work, row: Array, size: int, atom: int) -> float:
    units = len(net.bias)
    low, high, slopes = row[size:], row[size + units :], row[size + (2 + atom) * units :]
    return tuned_bound(net, work, goal.weights[atom], goal.bias[atom], low, high, slopes)


@inner()
def branch(axes: Axes, work: Work, stack: Array, state: Array, is_sliver: bool) -> int:
    """Put the top box's halves in its place, or else drop it and say why."""
    depth, features = int(state[DEPTH]), len(axes.whole)
    if not is_sliver and depth < len(stack):
        copy(stack[depth], stack[depth - 1], stack.shape[1])
        if split(axes, work, stack[depth - 1], stack[depth]):
            state[DEPTH] += 1
            return PAUSED
    state[DEPTH] -= 1
    box, is_point = stack[depth - 1], True
    for f in range(features):
        choices = 0
        for member in range(axes.members[f], axes.members[f + 1]):
            choices += box[2 * features + member] > 0
        if box[f] <= box[features + f]:
            at = axes.table[axes.columns[f]]
            wide = at >= 0 and axes.first[at + int(box[f])] < axes.last[at + int(box[f])]
            choices += 2 if wide or box[f] < box[features + f] else 1
        is_point = is_point and choices == 1
    return POINT if is_point else SLIVER


@inner()
def is_finite(axes: Axes, work: Work, box: Array) -> bool:
    """Whether the box's free features have so few inputs that the model can be asked about each."""
    features, count = len(axes.whole), 1.0
    for part in range(work.sizes[0]):
        f, columns = work.parts[part, 0], work.parts[part, 2]
        places = max(0.0, box[features + f] - box[f] + 1) if axes.whole[f] else np.inf
        count *= work.parts[part, 3] - work.parts[part, 1] - columns + (places if columns else 0)
    return count <= 4096


@entry()
def search(
    axes: Axes,
    net: Net,
    goal: Goal,
    work: Work,
    root: Array,
    stack: Array,
    state: Array,
    nodes: int,
) -> int:
    """Work on at most so many boxes of the stack, which all lie in `root`."""
    features, units, atoms, size = len(axes.whole), len(net.bias), len(goal.bias), len(root)
    work.allowance[0] = np.inf
    for _ in range(nodes):
        if not state[DEPTH]:
            return EXHAUSTED
        state[NODES] += 1
        box = stack[int(state[DEPTH]) - 1]
        gather(axes, net, box, work)
        begin(net, work, box, size)
        left, is_sliver = 1.0, True
        if len(goal.twin):
            change = least_change(axes, net, goal, work, box, box[size:], box[size + units :])
            left = -1.0 if change > -goal.gap else 1.0
        for atom in range(atoms):
            bound = bound_atom(net, goal, work, box, size, atom) if left >= 0 else np.inf
            share = -1.0 if bound > 0 else clip(axes, work, box, bound)
            left = -1.0 if share < 0 else left * share
            if left >= 0:
                is_sliver = blame(net, work, atoms > 1) <= goal.band[atom] and is_sliver
        if left < 0:
            state[DEPTH] -= 1
            continue
        lowest_corner(axes, work, box)
        point_sums(axes, net, work.corner, work.vectors[0])
        missed = np.inf if state[QUIET] else miss(net, goal, work.vectors[0], work.vectors[2])
        if missed < 0:
            return FOUND
        if missed < (np.inf if state[NODES] >= state[NEXT_DESCENT] else state[LEAST_MISS]):
            state[LEAST_MISS] = min(missed, state[LEAST_MISS])
            state[NEXT_DESCENT] = state[NODES] + _DESCENT_EVERY
            copy(work.vectors[8], work.corner, 2 * features)
            if descend(axes, net, goal, work, root, work.vectors[8]) < 0:
                copy(work.corner, work.vectors[8], 2 * features)
                return FOUND
        if left >= 0.5:  # a box that was clipped to less is bounded again first
            status = branch(axes, work, stack, state, is_sliver and not is_finite(axes, work, box))
            if status != PAUSED:
                return status
    return PAUSED if state[DEPTH] else EXHAUSTED
