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
from pyrulex.prover.kernel.epsilons import NEGLIGIBLE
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


class RuleAttack(NamedTuple):
    """Each row of `points` has an option for each feature, and once had a low margin.

    `margins` has, for each option, the least margin seen with it and the other features in the box.
    `terms` has what each option adds to the units' sums, and `allowed` marks those that a box may
    have. A box may restrict at most `max_length` features, and only those that are `nameable`. The
    others are scratch space.
    """

    points: Array
    margins: Array
    terms: Array
    allowed: Array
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
def _weigh(cells: Array, weights: Array, box: Array, inside: Array, near: Array) -> float:
    """Return the total weight of the data rows that a candidate rule's `box` covers.

    `cells` locates each row's features on the grid: 2k is grid value k, and 2k + 1 lies between it
    and the next. `near` gets each cell's weight among the rows whose other features are all in the
    box. `inside` is scratch space.
    """
    for k in range(len(box)):
        inside[2 * k], inside[2 * k + 1] = box[k], box[k] and box[min(k + 1, len(box) - 1)]
        near[2 * k] = near[2 * k + 1] = 0.0
    total = 0.0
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
    options: Options, margins: Array, near: Array, f: int, level: float, chosen: Array
) -> tuple[float, float]:
    """Flag in `chosen` the values of feature f whose `margins` are at least `level`.

    A margin is the distance from another answer. Of the grid numbers, only the consecutive run with
    the most row weight, given by `near`, is kept. Return (the row weight of the chosen values,
    their least margin).
    """
    first, members, end = options.first[f], options.members[f], options.first[f + 1]
    weight, low, high, run, start = 0.0, 0, -1, 0.0, first
    for k in range(first, members):
        if margins[k] < level:
            run, start = 0.0, k + 1
        else:
            run += near[2 * k] + (near[2 * k - 1] if k > start else 0.0)
            if run >= weight and (run > 0 or high < 0 or start == low):
                weight, low, high = run, start, k
    least = np.inf
    for k in range(first, end):
        chosen[k] = low <= k <= high if k < members else margins[k] >= level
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
            weight, least = _level_set(options, margins, near, f, at, chosen)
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


@compiled(nogil=True, error_model="numpy")
def improve(
    options: Options,
    net: Net,
    goal: Goal,
    attack: RuleAttack,
    cells: Array,
    weights: Array,
    box: Array,
    best: Array,
    anchor: Array,
    spare: float,
    progress: Array,
    moves: int,
    seed: int,
) -> bool:
    """Run up to `moves` steps of local search for a rule's `box` that covers the most row weight.

    `cells` and `weights` describe the rows. `best` receives the best box in which an attack stays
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
        total = _weigh(cells, weights, box, inside, near)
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
        if feature < 0:
            return False
        _level_set(options, margins, near, feature, level, box)
        progress[WIDENED] = feature if is_safe else widened
    return True
