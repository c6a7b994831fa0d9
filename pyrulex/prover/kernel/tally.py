"""Counting the inputs whose answer one feature can change, and those whose answer it cannot.

The boxes here leave that feature empty. Its values come in *pieces*, and the network is bounded on
the box with each piece in turn. The box that leaves most undecided is split first.
"""

from typing import NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.branching import (
    best_feature,
    blame_features,
    score_losses,
    split_feature,
)
from pyrulex.prover.kernel.compiling import entry, inner
from pyrulex.prover.kernel.epsilons import OUTWARD
from pyrulex.prover.kernel.goal_bound import lower_bound
from pyrulex.prover.kernel.problem import Axes, Distance, Net
from pyrulex.prover.kernel.region import add_up_fixed, term_range, unpack
from pyrulex.prover.kernel.unit_bounds import bound_units
from pyrulex.prover.kernel.vectors import add_scaled, copy, fill
from pyrulex.prover.kernel.volumes import (
    CONSTANT,
    FAILS,
    LOSS,
    ROUNDING,
    Measure,
    all_above,
    failing,
    feature_weight,
    load,
)
from pyrulex.prover.kernel.workspace import SearchNode, SearchRegion, Workspace

# A leaf is two boxes, of which the first CHILDREN take its place with its PLAN, and these fields.
# AFFECTED and CLEAR are the weights that it has added to the totals, and OPEN is what it has not.
CHILDREN, PLAN, AFFECTED, CLEAR, OPEN = range(-5, 0)
LEAF_FIELDS = 5
_RANGE_WEIGHT = 0.1  # how much a feature's own range in a form counts for splitting it
_FINER = 2.0  # how much more blame than any other the feature needs, to be cut into more pieces


class Question(NamedTuple):
    """Whether feature `slot` changes the answer.

    The answer is one of several classes for each of some heads. Class c of head h is sure where
    `weights[h, c, k] @ units + bias[h, c, k]` is above 0 for every k. A regression's two classes
    are the score and its negation, and a change must pass its `tolerance`; else that is -1.

    A row of `pieces` is (lowest place, highest place, first member, end of members). A row of
    `plans` is (first piece, end of those that cover the valid values, end of all, a finer plan or
    -1), and `valid` has the weight of each plan's values.
    """

    slot: int
    weights: Array
    bias: Array
    tolerance: float
    pieces: Array
    plans: Array
    valid: Array


class Tally(NamedTuple):
    """The first `size[0]` of `order` are a heap of `leaves`, and the others are free. `totals` has
    the fields AFFECTED and CLEAR. The other arrays are scratch space."""

    leaves: Array
    order: Array
    size: Array
    totals: Array
    forms: Array
    chosen: Array
    sure: Array
    blames: Array
    boxes: Array
    unit_blames: Array
    node: SearchNode
    distance: Distance


@inner
def _keep_form(
    axes: Axes,
    net: Net,
    work: Workspace,
    question: Question,
    tally: Tally,
    bound: float,
    kept: Array,
) -> None:
    """Store the linear lower bound in `work.form`, whose minimum is `bound`, in the vector `kept`.

    The feature under test is folded into the constant at its worst value. Unless the bound already
    settles a class, its looseness is added to the branching scores in `tally`.
    """
    region, form, scores = work.region, work.form, work.scores
    loss = score_losses(axes, region, work.lines, form, scores, _RANGE_WEIGHT)[0]
    if bound <= 0 or question.tolerance >= 0:
        blame_features(net, region, work.lines, scores)
        add_scaled(tally.blames, 0, scores.features, 0, len(tally.blames), 1.0)
        add_scaled(tally.unit_blames, 0, scores.blame, 0, len(net.bias), 1.0)
    constant, spread = bound, 0.0
    for f in region.free[: region.totals.features]:
        if f != question.slot:
            least, most = term_range(axes, region, form.on_inputs, f)
            constant, spread = constant - least, spread + most - least
    copy(kept, form.on_inputs, len(form.on_inputs))
    kept[CONSTANT], kept[LOSS], kept[ROUNDING] = constant, loss, form.totals.rounding
    kept[FAILS] = 1.0 if bound + spread <= 0 else 0.0


@inner
def _bound_pieces(
    axes: Axes, net: Net, work: Workspace, question: Question, tally: Tally, box: Array, plan: int
) -> None:
    """Compute linear lower bounds on the model's score margins over `box`, into `tally.forms`.

    The plan with the index `plan` divides the values of the feature under test into pieces. There
    is one bound for each piece, output head, class and rival class, in that order.
    """
    features, s, node, at = len(axes.whole), question.slot, tally.node, 0
    (heads, classes, rivals), region, distance = question.bias.shape, work.region, tally.distance
    lines, form, depth = work.lines, work.form, len(net.layers)
    copy(node.box, box, len(node.box))
    fill(tally.blames, features, 0.0)
    fill(tally.unit_blames, len(net.bias), 0.0)
    for piece in question.pieces[question.plans[plan, 0] : question.plans[plan, 2]]:
        node.box[s], node.box[features + s] = piece[0], piece[1]
        for member in range(axes.members[s], axes.members[s + 1]):
            node.box[2 * features + member] = piece[2] <= member - axes.members[s] < piece[3]
        fill(node.low, len(net.bias), -np.inf)
        fill(node.high, len(net.bias), np.inf)
        unpack(axes, distance, node.box, np.inf, region)
        add_up_fixed(axes, net, region, form.corner)
        bound_units(axes, net, distance, region, node, lines, form, work.batch, work.scores.spread)
        for h in range(heads):
            for c in range(classes):
                hopeless = False
                for k in range(rivals):
                    kept, at = tally.forms[at], at + 1
                    kept[FAILS] = 1.0
                    if not hopeless:
                        copy(form.on_units, question.weights[h, c, k], len(net.bias))
                        bound = lower_bound(
                            axes, net, distance, region, node, lines, form, False, depth
                        )
                        _keep_form(
                            axes, net, work, question, tally, bound + question.bias[h, c, k], kept
                        )
                        hopeless = kept[FAILS] > 0


@inner
def _count_classes(
    axes: Axes,
    measure: Measure,
    region: SearchRegion,
    question: Question,
    tally: Tally,
    plan: int,
) -> tuple[float, float]:
    """Measure on how much of a box the feature under test can change a classifier's answer.

    It uses the linear bounds in `tally.forms`. Return lower bounds on (the fraction of the box
    where the answer can change, the fraction where it cannot).
    """
    (heads, classes, rivals), forms, sure = question.bias.shape, tally.forms, tally.sure
    covering = question.plans[plan, 1] - question.plans[plan, 0]
    pieces, affected, clear = question.plans[plan, 2] - question.plans[plan, 0], 0.0, 1.0
    for h in range(heads):
        clear -= 1
        for c in range(classes):
            for v in range(pieces):
                first, hopeless = ((v * heads + h) * classes + c) * rivals, False
                own = tally.chosen[v * rivals : (v + 1) * rivals]
                for k in range(rivals):
                    own[k], hopeless = first + k, hopeless or forms[first + k, FAILS] > 0
                for i in own[: 0 if hopeless else rivals]:
                    forms[i, FAILS] = failing(axes, measure, region, forms[i], 0.0)
                sure[v, c] = 0.0 if hopeless else all_above(axes, measure, region, forms, own)
            clear += all_above(axes, measure, region, forms, tally.chosen[: covering * rivals])
        for c in range(classes):  # the last row gets the most of other classes at any one piece
            sure[-1, c] = 0.0
        for v in range(pieces):
            total = 0.0
            for c in range(classes):
                total += sure[v, c]
            for c in range(classes):
                sure[-1, c] = max(sure[-1, c], total - sure[v, c])
        for v in range(pieces):
            total = 0.0
            for c in range(classes):
                total += max(0.0, sure[v, c] + sure[-1, c] - 1)
            affected = max(affected, total)
    return affected, max(0.0, clear)


@inner
def _count_changes(
    axes: Axes,
    measure: Measure,
    region: SearchRegion,
    question: Question,
    tally: Tally,
    plan: int,
) -> tuple[float, float]:
    """Measure on how much of a box the feature under test can change a regression's answer.

    Rows 2v and 2v + 1 of `tally.forms` bound the score and its negation from below, on piece v of
    the feature's values. Return lower bounds on (the fraction of the box where the answer can
    change, the fraction where it cannot).
    """
    pieces, forms = question.plans[plan, 2] - question.plans[plan, 0], tally.forms
    is_clear, top, bottom, most, least = True, 0, pieces - 1, -np.inf, np.inf
    for v in range(pieces):
        for side in range(2):
            one, other = forms[2 * v + side], forms[1 - side]
            allowed = 1.25 * (one[ROUNDING] + other[ROUNDING])  # with room for our own rounding
            is_clear = is_clear and load(axes, measure, region, one, other, 1.0)[0] >= -allowed
            bound, spread = load(axes, measure, region, one, one, 0.0)
            if side == 0 and bound + spread / 2 > most:
                top, most = v, bound + spread / 2
            elif side == 1 and -bound - spread / 2 <= least:
                bottom, least = v, -bound - spread / 2
    if is_clear:
        return 0.0, 1.0
    affected, change = 0.0, forms[-1]
    for _ in range(2):  # where two answers are two tolerances apart, any is one from either
        for j in range(len(change)):
            change[j] = forms[2 * top, j] + forms[2 * bottom + 1, j]
        affected += 1 - failing(axes, measure, region, change, 2 * question.tolerance)
        top, bottom = bottom, top
    return affected, 0.0


@inner
def _assess(
    axes: Axes,
    net: Net,
    measure: Measure,
    work: Workspace,
    question: Question,
    tally: Tally,
    leaf: Array,
) -> None:
    """Measure how much of a search leaf's box the feature under test affects, and plan its split.

    The probabilities of the affected, unaffected and undecided inputs are written to `leaf`. So are
    its children: two halves of the box, the same box with the feature's values divided more finely,
    or none.
    """
    size, plan, s = tally.boxes.shape[1], int(leaf[PLAN]), question.slot
    box, weight = leaf[:size], question.valid[plan]
    for f in range(len(axes.whole)):
        weight *= 1.0 if f == s else feature_weight(axes, measure, box, f)
    affected, clear = 0.0, 1.0
    if question.plans[plan, 0] < question.plans[plan, 2]:
        _bound_pieces(axes, net, work, question, tally, box, plan)
        unpack(axes, tally.distance, box, np.inf, work.region)
        if question.tolerance < 0:
            affected, clear = _count_classes(axes, measure, work.region, question, tally, plan)
        else:
            affected, clear = _count_changes(axes, measure, work.region, question, tally, plan)
    leaf[AFFECTED], leaf[CLEAR] = weight * affected, weight * clear
    leaf[OPEN], leaf[CHILDREN] = weight * (1 - affected - clear), 0
    if not 1 - affected - clear > OUTWARD:  # so little stays open that splitting cannot help
        return
    scores, finer = work.scores, question.plans[plan, 3]
    copy(scores.features, tally.blames, len(tally.blames))
    copy(scores.blame, tally.unit_blames, len(net.bias))
    feature = best_feature(axes, work.region, box, scores)[0]
    if feature >= 0 and (finer < 0 or tally.blames[s] <= _FINER * tally.blames[feature]):
        copy(leaf[size:], box, size)
        split_feature(axes, net, work.form, scores, feature, box, leaf[size:])
        leaf[CHILDREN] = 2
    elif finer >= 0:
        leaf[CHILDREN], leaf[PLAN] = 1, finer


@inner
def _push(tally: Tally) -> None:
    """Add the leaf in the first unused position of `tally.order` to the heap of boxes to refine."""
    order, at = tally.order, tally.size[0]
    tally.size[0] += 1
    while at and tally.leaves[order[at], OPEN] > tally.leaves[order[(at - 1) // 2], OPEN]:
        order[at], order[(at - 1) // 2] = order[(at - 1) // 2], order[at]
        at = (at - 1) // 2


@inner
def _pop(tally: Tally) -> int:
    """Remove from the heap the box with the most undecided probability; return its row in
    `tally.leaves`.
    """
    order, leaves, at, size = tally.order, tally.leaves, np.int64(0), tally.size[0] - 1
    order[0], order[size], tally.size[0] = order[size], order[0], size
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and leaves[order[child + 1], OPEN] > leaves[order[child], OPEN]:
            child += 1
        if leaves[order[child], OPEN] <= leaves[order[at], OPEN]:
            break
        order[at], order[child] = order[child], order[at]
        at = child
    return order[size]


@entry
def count(
    axes: Axes,
    net: Net,
    measure: Measure,
    work: Workspace,
    question: Question,
    tally: Tally,
    cost: int,
) -> None:
    """Tighten the bounds in `tally.totals` on the share of inputs whose answer one feature can
    change.

    It keeps refining the box with the most undecided probability, until none is left or the network
    has been bounded about `cost` times.
    """
    size, totals = tally.boxes.shape[1], tally.totals
    while cost > 0 and tally.size[0]:
        if tally.size[0] == len(
            tally.order
        ):  # leaves from the heap's bottom stay as they count now
            tally.size[0] -= tally.size[0] // 4
        leaf = tally.leaves[_pop(tally)]
        children, plan = int(leaf[CHILDREN]), int(leaf[PLAN])
        totals[AFFECTED] -= leaf[AFFECTED]
        totals[CLEAR] -= leaf[CLEAR]
        for child in range(children):
            copy(tally.boxes[child], leaf[child * size :], size)
        for child in range(children):
            leaf = tally.leaves[tally.order[tally.size[0]]]
            copy(leaf, tally.boxes[child], size)
            leaf[PLAN] = plan
            _assess(axes, net, measure, work, question, tally, leaf)
            totals[AFFECTED] += leaf[AFFECTED]
            totals[CLEAR] += leaf[CLEAR]
            cost -= 1 + question.plans[plan, 2] - question.plans[plan, 0]
            if leaf[CHILDREN]:
                _push(tally)
