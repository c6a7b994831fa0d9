"""Counting the inputs whose answer one feature can change, and those whose answer it cannot.

The boxes here leave that feature empty. Its values come in *pieces*, and the network is bounded on
the box with each piece in turn. The box that leaves most undecided is split first.
"""

from typing import NamedTuple

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import Axes, Net, Work, entry, inner
from pyrulex.prover.kernel.bounds import bound_units, copy, gather, lower_bound
from pyrulex.prover.kernel.boxes import blame, split, term_range
from pyrulex.prover.kernel.epsilons import (
    OUTWARD,
    UNBOUNDED,
)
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

# A leaf is two boxes, of which the first CHILDREN take its place with its PLAN, and these fields.
# AFFECTED and CLEAR are the weights that it has added to the totals, and OPEN is what it has not.
CHILDREN, PLAN, AFFECTED, CLEAR, OPEN = range(-5, 0)
LEAF_FIELDS = 5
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
    ends: Array


@inner()
def _keep_form(
    net: Net, work: Work, question: Question, bound: float, form: Array, blames: Array
) -> None:
    """Note the last `lower_bound`, with the slot at its lowest, and add its loss to `blames`."""
    for part in range(work.sizes[0]):
        work.scores[part] = 0.0
    loss, constant, spread = blame(net, work, np.bool_(True)), bound, 0.0
    for part in range(work.sizes[0]):
        loss -= term_range(work, part)
        if work.parts[part, 0] != question.slot:
            constant, spread = constant - work.least[part], spread + term_range(work, part)
            for row in range(work.parts[part, 1], work.parts[part, 3]):
                form[work.origin[row]] = work.on_rows[row]
    for part in range(work.sizes[0] if bound <= 0 or question.tolerance >= 0 else 0):
        blames[work.parts[part, 0]] += work.scores[part]
    form[CONSTANT], form[LOSS], form[ROUNDING] = constant, loss, 0.0
    for k in range(len(net.bias)):
        form[ROUNDING] += abs(work.on_units[k]) * (
            net.noise[k] + abs(work.lines[2, k]) * net.slack[k]
        )
    form[FAILS] = 1.0 if bound + spread <= 0 else 0.0


@inner()
def _bound_pieces(
    axes: Axes, net: Net, work: Work, question: Question, tally: Tally, box: Array, plan: int
) -> None:
    """Fill `forms`, by piece, head, class and rival."""
    features, s, own, at = len(axes.whole), question.slot, tally.boxes[2], 0
    (heads, classes, rivals), low, high = question.bias.shape, tally.ends[0], tally.ends[1]
    copy(own, box, len(own))
    for f in range(features):
        tally.blames[f] = 0.0
    for k in range(len(net.bias)):
        work.vectors[7, k] = 1 / UNBOUNDED  # as in `begin`
    for piece in question.pieces[question.plans[plan, 0] : question.plans[plan, 2]]:
        own[s], own[features + s] = piece[0], piece[1]
        for member in range(axes.members[s], axes.members[s + 1]):
            own[2 * features + member] = piece[2] <= member - axes.members[s] < piece[3]
        for k in range(len(net.bias)):
            low[k], high[k] = -np.inf, np.inf
        gather(axes, net, own, work)
        bound_units(net, work, low, high)
        for h in range(heads):
            for c in range(classes):
                hopeless = False
                for k in range(rivals):
                    form, at = tally.forms[at], at + 1
                    form[FAILS] = 1.0
                    if not hopeless:
                        bound = lower_bound(net, work, question.weights[h, c, k], work.lines[0])
                        bound += question.bias[h, c, k]
                        _keep_form(net, work, question, bound, form, tally.blames)
                        hopeless = form[FAILS] > 0


@inner()
def _count_classes(
    axes: Axes,
    measure: Measure,
    work: Work,
    question: Question,
    tally: Tally,
    box: Array,
    plan: int,
) -> tuple[float, float]:
    """At least the shares of the box that are affected, and that are not."""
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
                    forms[i, FAILS] = failing(axes, measure, work, box, forms[i], 0.0)
                sure[v, c] = 0.0 if hopeless else all_above(axes, measure, work, box, forms, own)
            clear += all_above(axes, measure, work, box, forms, tally.chosen[: covering * rivals])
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


@inner()
def _count_changes(
    axes: Axes,
    measure: Measure,
    work: Work,
    question: Question,
    tally: Tally,
    box: Array,
    plan: int,
) -> tuple[float, float]:
    """`_count_classes` for a regression. Form 2v is under the score at piece v, and the next is
    under its negation."""
    pieces, forms = question.plans[plan, 2] - question.plans[plan, 0], tally.forms
    is_clear, top, bottom, most, least = True, 0, pieces - 1, -np.inf, np.inf
    for v in range(pieces):
        for side in range(2):
            one, other = forms[2 * v + side], forms[1 - side]
            allowed = 1.25 * (one[ROUNDING] + other[ROUNDING])  # with room for our own rounding
            is_clear = is_clear and load(work, one, other, 1.0)[0] >= -allowed
            bound, spread = load(work, one, one, 0.0)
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
        affected += 1 - failing(axes, measure, work, box, change, 2 * question.tolerance)
        top, bottom = bottom, top
    return affected, 0.0


@inner()
def _assess(
    axes: Axes,
    net: Net,
    measure: Measure,
    work: Work,
    question: Question,
    tally: Tally,
    leaf: Array,
) -> None:
    """Count the leaf's first box with its plan, and decide what is to take its place."""
    size, plan, s = tally.boxes.shape[1], int(leaf[PLAN]), question.slot
    box, weight = leaf[:size], question.valid[plan]
    for f in range(len(axes.whole)):
        weight *= 1.0 if f == s else feature_weight(axes, measure, box, f)
    affected, clear = 0.0, 1.0
    if question.plans[plan, 0] < question.plans[plan, 2]:
        _bound_pieces(axes, net, work, question, tally, box, plan)
        gather(axes, net, box, work)
        if question.tolerance < 0:
            affected, clear = _count_classes(axes, measure, work, question, tally, box, plan)
        else:
            affected, clear = _count_changes(axes, measure, work, question, tally, box, plan)
    leaf[AFFECTED], leaf[CLEAR] = weight * affected, weight * clear
    leaf[OPEN], leaf[CHILDREN] = weight * (1 - affected - clear), 0
    if not 1 - affected - clear > OUTWARD:  # so little stays open that splitting cannot help
        return
    most, finer = 0.0, question.plans[plan, 3]
    for part in range(work.sizes[0]):
        work.scores[part] = tally.blames[work.parts[part, 0]]
        most = max(most, work.scores[part])
    copy(leaf[size:], box, size)
    if (finer < 0 or tally.blames[s] <= _FINER * most) and split(axes, work, box, leaf[size:]):
        leaf[CHILDREN] = 2
    elif finer >= 0:
        leaf[CHILDREN], leaf[PLAN] = 1, finer


@inner()
def _push(tally: Tally) -> None:
    """Take the first free leaf into the heap."""
    order, at = tally.order, tally.size[0]
    tally.size[0] += 1
    while at and tally.leaves[order[at], OPEN] > tally.leaves[order[(at - 1) // 2], OPEN]:
        order[at], order[(at - 1) // 2] = order[(at - 1) // 2], order[at]
        at = (at - 1) // 2


@inner()
def _pop(tally: Tally) -> int:
    """Free the leaf that leaves most open, and return its number."""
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


@entry()
def count(
    axes: Axes, net: Net, measure: Measure, work: Work, question: Question, tally: Tally, cost: int
) -> None:
    """Replace leaves by their children, until none is left or about `cost` pieces are bounded."""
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
