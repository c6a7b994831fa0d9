"""Proven bounds on the share of valid inputs whose answer one feature alone can change.

The share is taken with each feature uniform over its values or its range, and each one-hot group
uniform over its flags. For an integer feature, "missing" counts as one more value. For a real
feature, it is as likely as it is in X. The *weight* of a set of inputs is its probability.
"""

from __future__ import annotations

import time
from heapq import heappop, heappush
from itertools import count as counter
from itertools import pairwise

import numpy as np

from pyrulex._util.compiled import needs_compiling
from pyrulex._util.deadline import Budget
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.exact_linear import linear_tests
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError
from pyrulex.prover.formula_boxes import FormulaBoxes, Way
from pyrulex.prover.kernel.tally import (
    AFFECTED,
    CHILDREN,
    CLEAR,
    LEAF_FIELDS,
    OPEN,
    PLAN,
    Question,
    Tally,
    count,
)
from pyrulex.prover.kernel.volumes import BINS, FIELDS, Measure
from pyrulex.prover.kernel.workspace import as_node, node_size
from pyrulex.prover.prover import Prover
from pyrulex.prover.run import Solver
from pyrulex.prover.space import Space

Piece = tuple[float, float, int, int]  # a row of `Question.pieces`
_LEAF_NUMBERS = 20_000_000  # the most floats stored for all leaves of the search together
_FORM_NUMBERS = 5_000_000  # the most floats stored for the linear bounds on one box
_SLICE = 0.02  # seconds between checks of the time limit
_BOX_COST = 5e8  # multiplications that one box may take, with all its pieces
_CLOSE = 1e-7  # the search ends once the two bounds are this close
_OWN_ROUNDING = 1e-10  # a generous allowance for rounding in our sums of the weights


def affected_share(prover: Prover, domain: Domain, s: int, timeout: float) -> tuple[float, float]:
    """Bound the share of valid inputs whose answer changes when only one feature changes.

    As in `independent`, a change in a regression's answer does not count if it is within rounding.

    Args:
        prover: The model.
        domain: The valid inputs, among which the share is taken.
        s: The position of the feature's slot.
        timeout: The time limit in seconds. More time gives tighter bounds.

    Returns:
        A proven lower and upper bound, each from 0 to 1.
    """
    if (linear := next(linear_tests(domain.constraint), None)) is not None:
        raise InputError(f"a share cannot take the linear constraint {linear}")
    if prover.model.value_count > 1:
        raise InputError("a share needs a model with one numeric output; use the verdict's rows")
    if needs_compiling(count):  # compile before the time limit starts
        _ShareSearch(prover, s, prover.space).run([], Budget.of(None))
    budget, names = Budget.of(timeout), domain.schema.names
    own = [names[i] for i in prover.space.slots[s].features]
    order = [*(name for name in names if name not in own), *own]
    try:
        admitted = FormulaBoxes(domain.constraint, domain.schema, order, budget.seconds)
    except LimitError:
        return 0.0, 1.0
    search = _ShareSearch(prover, s, prover.space.marked(admitted.marks(domain.schema)))
    return search.run(search.roots(admitted, Budget.of((budget.seconds or timeout) / 2)), budget)


class _ShareSearch:
    """Weighs the inputs whose answer slot `s` can change, by branch and bound on the others.

    The values of slot `s` are divided into *pieces*, and the network is bounded on each piece. A
    *plan* is one such division. `total` is an upper bound on the weight of all valid inputs.
    """

    def __init__(self, prover: Prover, s: int, space: Space) -> None:
        self.prover, self.s, self.space, self.net = prover, s, space, prover.layout.net
        self.measure, (self.weights, self.bias) = _measure(prover), _class_conditions(prover)
        self.pieces, self.plans, self.valid = list[Piece](), list[tuple[int, ...]](), list[float]()
        self.total, self.width = 0.0, 2 * len(space.everything) + LEAF_FIELDS
        self.capacity = max(8, _LEAF_NUMBERS // self.width)
        net, forms = self.net, self.bias.size
        cost = 1e5 * forms + (len(net.bias) + forms) * (net.inputs.size + net.weights.size)
        room = _FORM_NUMBERS / (forms * (len(net.inputs) + FIELDS))
        self.most_pieces = int(np.clip(min(_BOX_COST / cost, room), 4, 1024))

    def roots(self, admitted: FormulaBoxes, budget: Budget) -> list[tuple[Array, int, float]]:
        """Split the valid inputs into starting boxes, to bound the share that one feature affects.

        `admitted` is the decision diagram of the constraint on valid inputs. Returns (box, plan,
        probability) triples, the likeliest first. The box limits the other features. The plan is
        the number of a stored list of pieces, which together hold the values that the audited
        feature may take in that box. `self.total` is set to the probability of all boxes, plus that
        of any regions not reached within `budget` and the memory limit.
        """
        space, s, ticks = self.space, self.s, counter()
        roots, plans = list[tuple[Array, int, float]](), dict[int, int]()
        heap = [(-1.0, next(ticks), admitted.root, space.everything)]
        while heap and not budget.is_spent and len(roots) + len(heap) < self.capacity // 2:
            weight, _, node, box = heappop(heap)
            if (
                node > 1
                and (slot := space.slot_of[i := space.schema.index[admitted.name(node)]]) != s
            ):
                for part, child in admitted.branches(node):
                    own = space.within(box, i, part)
                    if own is not None and (kept := self._weight(own, slot)):
                        share = kept / self._weight(box, slot)
                        heappush(heap, (weight * share, next(ticks), child, own))
                continue
            if node not in plans:
                values = admitted.boxes(space, Way(node), space.everything, lambda _: False)
                plans[node] = self._plan(list(values))
            box = box.copy()
            space.set_axis(box, s, 1, 0)
            space.members(box, s)[:] = 0
            roots.append((box, plans[node], -weight * self.valid[plans[node]]))
        self.total = sum(root[2] for root in roots) - sum(entry[0] for entry in heap)
        return sorted(roots, key=lambda root: -root[2])

    def _weight(self, box: Array, s: int) -> float:
        """Return the probability that slot `s` (a feature or one-hot group) has a value that `box`
        allows.
        """
        space, (step, density, member, *_) = self.space, self.measure
        low, high = box[s], box[len(space.slots) + s]
        weight = space.members(box, s).sum() * member[s]
        if low > high:
            return float(weight)
        if (at := space.axes.table[space.axes.columns[s]]) >= 0:
            low, high = space.axes.first[at + int(low)], space.axes.last[at + int(high)]
        return float(weight + (high - low + step[s]) * density[s])

    def _plan(self, boxes: list[Array]) -> int:
        """Partition the audited feature's values in `boxes`, to bound the network on each part.

        A series of ever finer partitions is appended to `self.plans`, so that the search can refine
        its bounds. Returns the index there of the first, which is the coarsest.
        """
        space, s, first = self.space, self.s, len(self.plans)
        whole, ends = space.axes.whole[s], [(box[s], box[len(space.slots) + s]) for box in boxes]
        spans = [(low, high) for low, high in ends if low <= high]
        members = np.flatnonzero(sum(space.members(box, s) for box in boxes))
        groups = (
            np.array_split(members, min(len(members), self.most_pieces)) if len(members) else []
        )
        runs = (run for g in groups for run in np.split(g, np.flatnonzero(np.diff(g) > 1) + 1))
        fixed: list[Piece] = [(1, 0, run[0], run[-1] + 1) for run in runs]
        places = sum(high - low + 1 if whole or low == high else np.inf for low, high in spans)
        weight, cuts = sum(self._weight(box, s) for box in boxes), 4 if places <= 4 else 1
        while True:
            covering, points = list(fixed), list[Piece]()
            for low, high in spans:
                edges = np.linspace(low, high + whole, cuts + 1)
                edges = np.unique(np.floor(edges)) if whole else edges
                covering += [(a, b - whole, 0, 0) for a, b in pairwise(edges)]
                if not whole or high - low >= cuts:  # single values have the tightest bounds
                    points += [(a, a, 0, 0) for a in np.minimum(edges[:: 1 + (cuts > 2)], high)]
            if places + len(members) <= 1 and not (spans and s in space.starts):
                covering = points = []  # with only one valid value, the feature cannot change
            is_last = not points or 3 * cuts * len(spans) > self.most_pieces
            start, finer = len(self.pieces), -1 if is_last else len(self.plans) + 1
            self.pieces += covering + points
            self.plans.append((start, start + len(covering), len(self.pieces), finer))
            self.valid.append(weight)
            if is_last:
                return first
            cuts *= 2

    def run(self, roots: list[tuple[Array, int, float]], budget: Budget) -> tuple[float, float]:
        """Bound the share of inputs whose answer the audited feature can change, as (low, high).

        The starting boxes `roots` are split until the bounds meet or `budget` runs out.
        """
        is_value = self.prover.model.task == "value"
        question = Question(
            self.s,
            self.weights,
            self.bias,
            float(self.prover.layout.least_rounding) if is_value else -1.0,
            np.array(self.pieces, float).reshape(-1, 4),
            np.array(self.plans, np.int64).reshape(-1, 4),
            np.array(self.valid, float),
        )
        solver = Solver(self.space, self.net)
        tally = self._tally(roots, solver)
        arrays = self.space.axes, self.net, self.measure, solver.work, question, tally
        low, high, cost = 0.0, 1.0, 1
        count(*arrays, 0)
        while tally.size[0] and self.total and high - low > _CLOSE and not budget.is_spent:
            start = time.monotonic()
            count(*arrays, cost)
            cost = 2 * cost if time.monotonic() - start < _SLICE else max(1, cost // 2)
            low = max(low, tally.totals[AFFECTED] / self.total - _OWN_ROUNDING)
            high = min(high, 1 - tally.totals[CLEAR] / self.total + _OWN_ROUNDING)
        return float(min(low, high)), float(high)

    def _tally(self, roots: list[tuple[Array, int, float]], solver: Solver) -> Tally:
        """Allocate the working arrays of the Numba search that bounds a feature's affected share.

        `roots` are its starting boxes, each as (box, index of a partition of the feature,
        probability).
        """
        size, (_, classes, rivals) = len(self.space.everything), self.bias.shape
        pieces = max((end - start for start, _, end, _ in self.plans), default=0)
        leaves = np.zeros((self.capacity, self.width))  # untouched pages take no memory
        for leaf, (box, plan, weight) in zip(leaves, roots, strict=False):
            leaf[:size], leaf[CHILDREN], leaf[PLAN], leaf[OPEN] = box, 1, plan, weight
        return Tally(
            leaves=leaves,
            order=np.arange(self.capacity),
            size=np.array([len(roots)]),
            totals=np.zeros(LEAF_FIELDS),
            forms=np.zeros((pieces * self.bias.size + 1, len(self.net.inputs) + FIELDS)),
            chosen=np.zeros(pieces * rivals, np.int64),
            sure=np.zeros((pieces + 1, classes)),
            blames=np.zeros(len(self.space.slots)),
            boxes=np.zeros((2, size)),
            unit_blames=np.zeros(units := len(self.net.bias)),
            node=as_node(np.zeros(node_size(size, units, 1)), size, units),
            distance=solver.distance,
        )


def _measure(prover: Prover) -> Measure:
    """Build the input distribution under which shares of the valid inputs are measured.

    Each feature or one-hot group is uniform over its values or range, except that a real-valued
    feature is missing about as often as in X.
    """
    rows = []
    for slot in prover.space.slots:
        low, high = slot.range or (1, 0)
        if slot.range is None or slot.whole or low == high:
            each = 1 / (high - low + 1 + len(slot.members))
            rows.append((1.0, each, each))
        else:
            gaps = np.isnan(prover.rows[:, slot.features[0]])
            gap = len(slot.members) * np.clip(gaps.sum(), 0.5, len(gaps) - 0.5) / len(gaps)
            rows.append((0.0, (1 - gap) / (high - low), gap))
    step, density, member = np.array(rows).T.copy()
    return Measure(
        step, density, member, np.zeros((3, BINS + 4)), np.zeros(prover.space.input_count)
    )


def _class_conditions(prover: Prover) -> tuple[Array, Array]:
    """Build the linear conditions on the network that decide whether a class is certain to win.

    A class is certain where no rival can beat it, even after floating-point rounding. Return
    (weights, bias), whose first three axes are the output, the class and the rival.
    """
    scores, labels = prover.scores, range(len(prover.model.labels))
    if prover.model.task == "value":
        shape, atoms = (1, 2, 1), [(np.ones(1), 0.0), (-np.ones(1), 0.0)]
    elif prover.model.task == "independent":
        shape, atoms = (
            (len(labels), 2, 1),
            [scores.is_on(k, on) for k in labels for on in (True, False)],
        )
    else:
        shape = 1, len(labels), len(labels) - 1
        atoms = [scores.beats(rival, c) for c in labels for rival in labels if rival != c]
    goal = prover.layout.goal(atoms)
    return goal.weights.reshape(*shape, -1), goal.bias.reshape(shape)
