"""A local search for the box that holds most rows, and in which an attack finds no other answer.

It proves nothing, so its constants only rank moves. A box is a flag for each *option*: a number on
a feature's grid, or a member. The *margin* of an input is how far it is from another answer. The
search widens one feature until the least margin in the box is negative, narrows the others until it
is not, and keeps the best box that it passes through. Each move trades the logarithm of the rows'
weight against that margin.
"""

from typing import NamedTuple

import numpy as np

from pyrulex._util.compiled import compiled
from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import entry, inlined, inner
from pyrulex.prover.kernel.epsilons import NEGLIGIBLE, TINY
from pyrulex.prover.kernel.points import miss
from pyrulex.prover.kernel.problem import Axes, Goal, Net
from pyrulex.prover.kernel.region import add_feature
from pyrulex.prover.kernel.vectors import add_scaled, copy
from pyrulex.prover.kernel.workspace import Pass

CONDITION = 0.004  # the share of its weight that a box pays for each feature that it restricts
_LEVELS = 48  # the most margins at which one feature's options are divided in one step
# The fields of a search's `progress`: the best box's worth, the moves left after the first safe
# box, and the feature that was widened last.
RECORD, STEPS, WIDENED = range(3)


class Options(NamedTuple):
    """Feature f has the options from `first[f]` up to f + 1's: its grid, and from `members[f]` its
    members. Each is a `place` on the axis, or else the `member` with that number."""

    first: Array
    members: Array
    place: Array
    member: Array


class WeightedRows(NamedTuple):
    """The rows that a box should cover: their `cells` on the grid, and their `weights`.

    A cell 2k is option k, and 2k + 1 lies between it and the next. A further weight `smoothing` is
    spread over all inputs, as if the features were independent, with the cells' `shares`. It ranks
    boxes that hold few rows or none.
    """

    cells: Array
    weights: Array
    shares: Array
    smoothing: float


class RuleAttack(NamedTuple):
    """Each row of `points` has an option for each feature, and once had a low margin.

    `margins` has, for each option, the least margin seen with it and the other features in the box.
    `terms` has what each option adds to the units' sums, and `allowed` marks those that a box may
    have, and `kept` those that it must have. It may restrict at most `max_length` features, and
    only those that are `nameable`. The others are scratch space.
    """

    points: Array
    margins: Array
    terms: Array
    allowed: Array
    kept: Array
    nameable: Array
    max_length: int
    starts: Array
    start_margins: Array
    sums: Array
    forward: Pass


@inlined
def _pick(start: int, end: int) -> int:
    return min(end - 1, start + int(np.random.random() * (end - start)))


@inner
def _enter(options: Options, attack: RuleAttack, box: Array, point: Array) -> None:
    """Move `point`, which has one option (a grid number or category) per feature, into `box`.

    A number outside the box goes to the nearest allowed one. Any other value goes to the allowed
    option that has come closest to changing the model's answer.
    """
    for f in range(len(point)):
        if not box[point[f]]:
            best, least = point[f], np.inf
            for k in range(options.first[f], options.first[f + 1]):
                on_grid = max(k, point[f]) < options.members[f]
                key = abs(k - point[f]) - 1e9 if on_grid else min(attack.margins[k], 1e30)
                if box[k] and key < least:
                    best, least = k, key
            point[f] = best


@inner
def _margin(net: Net, goal: Goal, attack: RuleAttack, point: Array) -> float:
    """Return how far the network is from giving another answer at `point`; negative if it does.

    What the bias and the inputs add to each unit is left in `attack.sums`.
    """
    sums = attack.sums
    copy(sums, net.bias, len(sums))
    for k in point:
        add_scaled(sums, 0, attack.terms[k], 0, attack.terms.shape[1], 1.0)
    return -miss(net, goal, sums, attack.forward)[0]


@inner
def _sweep(
    options: Options,
    net: Net,
    goal: Goal,
    attack: RuleAttack,
    box: Array,
    point: Array,
    tabulate: bool,
) -> float:
    """Do one round of coordinate descent on `point`, within `box`, towards another answer.

    Return the margin reached, which is negative if the answer changes. With `tabulate`, values
    outside the box are tried too, and each value's least margin is recorded in `attack.margins`.
    Without it, only a sample of the box's grid numbers is tried.
    """
    least, sums, trial = _margin(net, goal, attack, point), attack.sums, attack.forward.direct
    reach, offset = attack.terms.shape[1], _pick(0, 60)
    for turn in range(len(point)):
        f = (turn + offset) % len(point)
        add_scaled(sums, 0, attack.terms[point[f]], 0, reach, -1.0)
        for k in range(options.first[f], options.first[f + 1]):
            inside = options.first[f] < k < options.members[f] - 1 and box[k - 1] and box[k + 1]
            if not attack.allowed[k]:
                continue
            if tabulate or (box[k] and k != point[f] and not (inside and (k + offset) % 5)):
                copy(trial, sums, len(sums))
                add_scaled(trial, 0, attack.terms[k], 0, reach, 1.0)
                margin = -miss(net, goal, trial, attack.forward)[0]
                if tabulate:
                    attack.margins[k] = min(attack.margins[k], margin)
                if box[k] and margin < least:
                    least, point[f] = margin, k
        add_scaled(sums, 0, attack.terms[point[f]], 0, reach, 1.0)
    return least


@inner
def _attack(
    options: Options, net: Net, goal: Goal, attack: RuleAttack, box: Array, restarts: int
) -> float:
    """Search a candidate rule's `box` for an input that gets another answer.

    It starts from remembered points and `restarts` random ones. Return the least margin found,
    which is negative if there is such an input. `attack.margins` gets the least margin seen with
    each value of each feature.
    """
    points, starts, found = attack.points, attack.starts, attack.start_margins
    known, features = points.shape
    for p in range(known + restarts):
        for f in range(features):
            anywhere = _pick(options.first[f], options.first[f + 1]) if p >= known else 0
            starts[p, f] = points[p, f] if p < known else anywhere
        _enter(options, attack, box, starts[p])
        found[p] = _margin(net, goal, attack, starts[p])
        for _ in range(2 * (p >= known)):
            found[p] = _sweep(options, net, goal, attack, box, starts[p], False)
    for k in range(len(box)):
        attack.margins[k] = np.inf if attack.allowed[k] else -np.inf
    least, last = np.inf, -np.inf
    for _ in range(3):  # the lowest points that differ
        chosen = -1
        for p in range(known + restarts):
            if found[p] > last + NEGLIGIBLE and (chosen < 0 or found[p] < found[chosen]):
                chosen = p
        if chosen < 0:
            break
        last, found[chosen] = found[chosen], -np.inf
        margin = _sweep(options, net, goal, attack, box, starts[chosen], True)
        if margin < least - NEGLIGIBLE and (chosen >= known or margin < last - NEGLIGIBLE):
            own = _pick(0, known)
            for f in range(features):
                points[own, f] = starts[chosen, f]
        least = min(least, margin)
    return least


@inner
def _weigh(options: Options, rows: WeightedRows, box: Array, inside: Array, near: Array) -> float:
    """Return the total weight of the data rows that a candidate rule's `box` covers.

    `near` gets each cell's weight among the rows whose other features are all in the box. `inside`
    is scratch space.
    """
    for k in range(len(box)):
        inside[2 * k], inside[2 * k + 1] = box[k], box[k] and box[min(k + 1, len(box) - 1)]
    cells, weights, shares, total = rows
    for f in range(len(options.members)):
        start, end, share = 2 * options.first[f], 2 * options.first[f + 1], TINY
        for cell in range(start, end):
            share += shares[cell] * inside[cell]
        for cell in range(start, end):
            near[cell] = shares[cell] / share
        total *= share
    for cell in range(len(near)):
        near[cell] *= total
    for row in range(len(cells)):
        misses, missed = 0, 0
        for cell in cells[row]:
            misses += 1 - inside[cell]
            missed += cell * (1 - inside[cell])
        if misses == 1:
            near[missed] += weights[row]
        elif misses == 0:
            total += weights[row]
            for cell in cells[row]:
                near[cell] += weights[row]
    return total


@inner
def _level_set(
    options: Options, attack: RuleAttack, near: Array, f: int, level: float, chosen: Array
) -> tuple[float, float]:
    """Flag in `chosen` the values of feature f that have a margin of `level` or must be kept.

    A margin is the distance from another answer. Of the grid numbers, only the consecutive run with
    the kept ones is chosen, or else that with the most row weight, given by `near`. Return (the row
    weight of the chosen values, their least margin).
    """
    first, members, end = options.first[f], options.members[f], options.first[f + 1]
    weight, low, high, run, start = 0.0, 0, -1, 0.0, first
    margins, kept, last_kept = attack.margins, attack.kept, -1
    for k in range(first, members):
        last_kept = k if kept[k] else last_kept
        if margins[k] < level and not kept[k]:
            if last_kept >= 0:
                break
            run, start = 0.0, k + 1
        else:
            run += near[2 * k] + (near[2 * k - 1] if k > start else 0.0)
            if last_kept >= 0 or (run >= weight and (run > 0 or high < 0 or start == low)):
                weight, low, high = run, start, k
    least = np.inf
    for k in range(first, end):
        chosen[k] = low <= k <= high if k < members else margins[k] >= level or kept[k] > 0
        if chosen[k]:
            weight += near[2 * k] if k >= members else 0.0
            least = min(least, margins[k])
    return weight, least


@inner
def _is_whole(options: Options, box: Array, f: int) -> bool:
    whole = True
    for k in range(options.first[f], options.first[f + 1]):
        whole = whole and box[k] > 0
    return whole


@inner
def _worth(options: Options, box: Array, weight: float) -> float:
    for f in range(len(options.members)):
        weight *= 1.0 if _is_whole(options, box, f) else 1 - CONDITION
    return weight


@inner
def _choose(
    options: Options,
    attack: RuleAttack,
    near: Array,
    box: Array,
    chosen: Array,
    total: float,
    spare: float,
    is_safe: bool,
    widened: int,
    anchor: Array,
    toll: float,
) -> tuple[int, float]:
    """Choose the local search's next change to a rule's `box`, trading coverage against margin.

    The margin is the distance from another answer. If `is_safe` (it exceeds `spare`), the box is
    widened, if possible so that it stays safe. Otherwise it is narrowed, preferably not on the
    feature `widened`, nor so as to lose the row `anchor`. `toll` is a fixed cost that favours large
    narrowings. The choice is partly random.

    Return (the feature, the margin that its values must reach), with feature -1 if there is no
    move.
    """
    top, feature, level, is_bold = 0.0, -1, 0.0, np.random.random() < 0.5
    margins, room, fee = attack.margins, attack.max_length, 0.0
    if room < len(options.members):  # conditions are scarce, so a new one must achieve much
        fee = 4 * np.random.random() / room
    for f in range(len(options.members)):
        room -= not _is_whole(options, box, f)
    for f in range(len(options.members)):
        first, size, own = options.first[f], options.first[f + 1] - options.first[f], np.inf
        for k in range(first, first + size):
            own = min(own, margins[k]) if box[k] else own
        was_whole = _is_whole(options, box, f)
        if was_whole and not (room > 0 and attack.nameable[f]):
            continue
        luck = np.exp((3 if is_safe else 1) * np.random.random() ** 2)
        for turn in range(min(size, _LEVELS)):
            at = margins[first + turn if size <= _LEVELS else _pick(first, first + size)]
            if (at > own) == is_safe or at == -np.inf:
                continue
            weight, least = _level_set(options, attack, near, f, at, chosen)
            if least <= own and not is_safe:  # a kept value has the least margin
                continue
            dropped = int(_is_whole(options, chosen, f)) - int(was_whole)
            gain = np.log(weight / total) + CONDITION * dropped
            if is_safe:
                score = gain / (own - least + NEGLIGIBLE) * (1e6 if least > spare else 1.0)
                score *= np.exp(np.random.random()) if gain > NEGLIGIBLE else 0.0
            else:
                rise = (least if is_bold else min(least, 2 * spare)) - own
                score = (
                    max(rise / (toll + fee * was_whole + max(0.0, -gain)), 1e-12)
                    if weight > 0
                    else 0.0
                )
                score *= 1e-3 if f == widened else 1.0
                if len(anchor) and not (chosen[anchor[f] // 2] and chosen[(anchor[f] + 1) // 2]):
                    score *= 1e-4
            if score * luck > top:
                top, feature, level = score * luck, f, at
    return feature, level


@entry
def option_terms(axes: Axes, options: Options, net: Net, terms: Array) -> None:
    for f in range(len(options.members)):
        for k in range(options.first[f], options.first[f + 1]):
            add_feature(axes, net, f, options.place[k], options.member[k], terms[k], 1.0)


@entry
def least_margin(options: Options, net: Net, goal: Goal, attack: RuleAttack, box: Array) -> float:
    """Attack `box` from the remembered points, and return the least margin that is found.

    `attack.margins` gets that of each option, with the other features in the box.
    """
    np.random.seed(0)
    return _attack(options, net, goal, attack, box, 0)


@entry
def weigh(options: Options, rows: WeightedRows, box: Array, inside: Array, near: Array) -> float:
    """Return the weight of the `rows` in `box`, and fill `near` as `_weigh` does."""
    return _weigh(options, rows, box, inside, near)


@inner
def _best_peel(
    options: Options, kept: Array, risks: Array, near: Array, box: Array, f: int, total: float
) -> tuple[float, float, int, int]:
    """Find the options of feature f whose removal from `box` sheds most risk for the rows lost.

    They are one member, or some numbers at one end. Return (that ratio, the risk that is shed, the
    first option, the last option); the ratio is -1 if all options are kept.
    """
    first, members, end = options.first[f], options.members[f], options.first[f + 1]
    top, shed, start, stop, low, high, norm = -1.0, 0.0, 0, 0, members, first - 1, 0.0
    for k in range(first, members):
        low, high = (min(low, k), k) if box[k] else (low, high)
    for step in (1, -1):
        outer, lost = low if step > 0 else high, 0.0
        k = outer
        while low <= k <= high and not kept[k]:
            has_next = low <= k + step <= high
            lost += near[2 * k] + (near[2 * k + step] if has_next else 0.0)
            gain = abs(risks[outer] - (risks[k + step] if has_next else 0.0))
            ratio = gain / _loss(lost, total)
            if ratio > top:
                top, shed, start, stop = ratio, gain, min(outer, k), max(outer, k)
            k += step
    # The spread of several members grows only slowly with their number, as this norm does.
    for k in range(members, end):
        norm += box[k] * risks[k] ** 4
    for k in range(members, end):
        if box[k] and not kept[k]:
            gain = norm**0.25 - max(0.0, norm - risks[k] ** 4) ** 0.25
            ratio = gain / _loss(near[2 * k], total)
            if ratio > top:
                top, shed, start, stop = ratio, gain, k, k
    return top, shed, start, stop


@inlined
def _loss(lost: float, total: float) -> float:
    """Return by how much the logarithm of a weight `total` falls without `lost`; never quite 0."""
    return 1e-4 - np.log1p(-min(lost / (total + TINY), 1 - 1e-9))


@entry
def peel(
    options: Options, kept: Array, risks: Array, near: Array, box: Array, total: float
) -> float:
    """Narrow one feature of `box`, so as to shed most risk for the rows that are lost.

    `risks` has how much harder each option makes a proof, and rises outward from the `kept` ones,
    which stay. `near` and `total` come from `weigh`. Return the risk that is shed, or -1 if the box
    has only kept options.
    """
    best = -1.0, -1.0, 0, -1
    for f in range(len(options.members)):
        own = _best_peel(options, kept, risks, near, box, f, total)
        best = own if own[0] > best[0] else best
    for k in range(best[2], best[3] + 1):
        box[k] = 0
    return best[1]


@compiled(nogil=True, error_model="numpy")
def improve(
    options: Options,
    net: Net,
    goal: Goal,
    attack: RuleAttack,
    rows: WeightedRows,
    box: Array,
    best: Array,
    anchor: Array,
    spare: float,
    progress: Array,
    moves: int,
    seed: int,
) -> bool:
    """Run up to `moves` steps of local search for a rule's `box` that covers the most row weight.

    `best` receives the best box in which an attack stays
    more than `spare` away from another answer. Until there is one, the search tries to keep the row
    `anchor` covered. Pass the `seed` -1 to continue an earlier call. Return whether the search is
    unfinished.
    """
    if seed >= 0:
        np.random.seed(seed)
    count, restarts = len(box), len(attack.starts) - len(attack.points)
    inside, near = np.empty(2 * count, np.uint8), np.empty(2 * count)
    chosen = np.empty(count, np.uint8)
    for _ in range(moves):
        record, widened = progress[RECORD], int(progress[WIDENED])
        progress[STEPS] -= record > 0
        if progress[STEPS] < 0:
            return False
        total = _weigh(options, rows, box, inside, near)
        worth, margin = _worth(options, box, total), _attack(options, net, goal, attack, box, 1)
        if margin > spare and worth > record:
            margin = _attack(options, net, goal, attack, box, restarts)
            if margin > spare:
                progress[RECORD] = record = worth
                copy(best, box, count)
        if worth < 0.7 * record:
            copy(box, best, count)
            progress[WIDENED] = -1
            continue
        is_safe, margins = margin > spare, attack.margins
        if not is_safe and (record <= 0 or np.random.random() < 0.7):  # or it may go in circles
            for k in range(count):
                margins[k] = margins[k] if box[k] else -np.inf
        toll = 0.03 * np.random.random() ** (3 if record > 0 else 0.5) + 1e-5
        kept = anchor[: 0 if record > 0 else len(anchor)]
        feature, level = _choose(
            options, attack, near, box, chosen, total, spare, is_safe, widened, kept, toll
        )
        if feature < 0 and (is_safe or record <= 0):
            return False
        if feature < 0:
            copy(box, best, count)
            continue
        _level_set(options, attack, near, feature, level, box)
        progress[WIDENED] = feature if is_safe else widened
    return True
