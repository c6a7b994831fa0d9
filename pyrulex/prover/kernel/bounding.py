"""Bounding one node: its units, then each condition of the goal, then their weighted sum."""

from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.branching import score_losses
from pyrulex.prover.kernel.compiling import merged
from pyrulex.prover.kernel.goal_bound import condition_range, lower_bound, tuned_bound
from pyrulex.prover.kernel.problem import Query
from pyrulex.prover.kernel.region import add_up_fixed, clip, clip_to_distance, unpack
from pyrulex.prover.kernel.twin_bound import least_change
from pyrulex.prover.kernel.unit_bounds import bound_units, enclose_layer
from pyrulex.prover.kernel.vectors import copy, dot
from pyrulex.prover.kernel.workspace import SearchNode, Workspace

RULED_OUT, OPEN, WITHIN_ROUNDING = range(3)  # what bounding shows of a node
STALE = 0.5  # the share of a box below which its units are worth bounding again
# Steps of tuning. A node starts from its parent's multipliers, so a few add up along a path.
_STEPS, _STEPS_WITH_SPLITS = 1, 4
# How much a feature's own range counts for splitting it: for one condition, and for several.
_RANGE_WEIGHT, _JOINT_RANGE_WEIGHT = 0.03, 0.1


@merged
def bound_node(
    problem: Query, work: Workspace, node: SearchNode, doubt: Array, progress: Any
) -> int:
    """Try to prove that no input of a branch-and-bound node meets the goal.

    It also shrinks the node's box by the values that the bounds rule out, and scores the possible
    splits. `doubt` is filled with how far rounding can move each condition of the goal.

    Return RULED_OUT if the proof succeeds, WITHIN_ROUNDING if only rounding leaves the node
    unsettled, so that tighter bounds cannot help, and otherwise OPEN.
    """
    axes, net, goal, distance = problem
    region, lines, form, _, _, _, scores, _ = work
    if not _enclose_units(problem, work, node, progress):
        return RULED_OUT
    twins, conditions, units = goal.twins, len(goal.bias), len(net.bias)
    if (
        len(twins.features)
        and least_change(axes, net, twins, node, form.on_units, form.on_sums) > -twins.drop
    ):
        return RULED_OUT
    for j in range(conditions):
        if condition_range(goal, lines, j)[0] > 0:
            return RULED_OUT
    is_joint, result = conditions > 1 or progress.limit < np.inf, WITHIN_ROUNDING
    range_weight = _JOINT_RANGE_WEIGHT if is_joint else _RANGE_WEIGHT
    # Each condition by itself cuts the box in its own direction. Their tuned sum comes last, and
    # with one condition the two are the same.
    for j in range(0 if conditions > 1 else 1, conditions + 1):
        if j < conditions:
            copy(form.on_units, goal.weights[j], units)
            bound = lower_bound(
                axes, net, distance, region, node, lines, form, False, len(net.layers)
            )
            bound += goal.bias[j]
        else:
            has_splits = dot(node.side, 0, node.side, 0, units) > 0
            bound = tuned_bound(problem, work, node, _STEPS_WITH_SPLITS if has_splits else _STEPS)
        left = clip(axes, distance, region, form, bound, node.box)
        if not left:
            return RULED_OUT
        node.shrinkage[0] *= left
        loss, spread = score_losses(axes, region, lines, form, scores, range_weight)
        if j < conditions or conditions == 1:
            own = min(j, conditions - 1)
            doubt[own] = 2 * form.totals.rounding + goal.clearance[own]
            is_surely_met = bound + loss + spread + doubt[own] < 0
            result = result if is_surely_met or loss + spread <= doubt[own] else OPEN
    return result


@merged
def _enclose_units(problem: Query, work: Workspace, node: SearchNode, progress: Any) -> bool:
    """Compute the linear relaxation of every unit's activation over a branch-and-bound node.

    The relaxation goes to `work.lines`, and the node's set of inputs to `work.region`. Return False
    if the node turns out to hold no input.
    """
    axes, net, _, distance = problem
    region, lines, form, _, batch, _, scores, _ = work
    unpack(axes, distance, node.box, progress.limit, region)
    if progress.limit < np.inf:
        left = clip_to_distance(axes, distance, region, form, node.box)
        if not left:
            return False
        node.shrinkage[0] *= left
        progress.floor = progress.limit - region.totals.room
        for f in region.free[: region.totals.features]:
            progress.floor += form.least[f]
        unpack(axes, distance, node.box, progress.limit, region)
    add_up_fixed(axes, net, region, form.corner)
    if node.shrinkage[0] < STALE:
        node.shrinkage[0] = 1.0
        return bound_units(axes, net, distance, region, node, lines, form, batch, scores.spread)
    for layer in range(len(net.layers)):  # after the split of a unit, the parent's bounds serve
        enclose_layer(axes, net, distance, region, node, lines, form, layer)
    return True
