"""Local search over whole trees: grow, refit each node, prune, and rebuild sub-trees.

Effort is counted in `Sample.work`, not in seconds, so a seed always gives the same tree, unless
a timeout cuts the search short.
"""

from __future__ import annotations

from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

import numpy as np

from pyrulex._util.deadline import seconds_until_due
from pyrulex._util.progress import Progress
from pyrulex.data.values import Array
from pyrulex.methods.distil import axis, linear
from pyrulex.methods.distil.sample import LinearTest, Sample, Test
from pyrulex.tree.unfolding import best_pruning

_ROWS = 4000  # the most rows used to choose a new test
_REFIT_ROWS = 30_000  # the most rows used to refit a test


@dataclass(eq=False)
class Node:
    """A node of the tree under search, with the sample's `rows` that reach it.

    `answer` is what it would predict if it were a leaf, and `loss` its loss on those rows.
    """

    rows: Array
    answer: float
    loss: float
    depth: int
    test: Test | None = None
    sides: tuple[Node, ...] = ()  # where the test fails, and where it passes

    def nodes(self) -> list[Node]:
        """List this node and all below it, each after its parent."""
        found = [self]
        for node in found:
            found += node.sides
        return found

    def leaves(self) -> list[Node]:
        """List the leaves of the sub-tree at this node."""
        return [node for node in self.nodes() if not node.sides]

    def cost(self, price: float) -> float:
        """Return this sub-tree's total loss, plus a penalty of `price` for each of its leaves."""
        return sum(leaf.loss + price for leaf in self.leaves())

    def copy(self) -> Node:
        """Copy the sub-tree at this node. The copy shares the arrays of rows."""
        sides = tuple(side.copy() for side in self.sides)
        return Node(self.rows, self.answer, self.loss, self.depth, self.test, sides)


def prune_nodes(
    losses: dict[Node, float], price: float, budget: int | None, sizes: list[int] | None = None
) -> bool:
    """Apply optimal cost-complexity pruning to a tree in place; return whether it changed.

    It minimises the loss plus a penalty of `price` for each leaf. `losses` maps each node, parents
    first, to its loss if it were a leaf. `budget` limits the number of leaves, or the sum of their
    `sizes` if those are given, one for each node.
    """
    number = {node: k for k, node in enumerate(losses)}
    sides = [[number[side] for side in node.sides] or None for node in losses]
    kept = best_pruning(sides, list(losses.values()), price, budget, sizes)
    for node, k in number.items():
        if k not in kept:
            node.test, node.sides = None, ()
    return len(kept) < sum(map(bool, sides))


class TreeSearch:
    """Searches for a small tree with little loss on a sample. `run` is the main loop."""

    max_depth = 40

    def __init__(self, sample: Sample, splits: str, random: np.random.Generator) -> None:
        self.sample, self.random, self.sparse = sample, random, splits == "sparse"
        if splits != "axis":
            sample.standardise(dense=not self.sparse)
        self.linear = splits != "axis" and len(sample.addends) > 1

    def run(self, budget: int, effort: float, report: Progress | None) -> Node:
        """Search for the tree of at most `budget` leaves with the least loss; return its root.

        It starts from a greedy tree. Each round regrows random sub-trees, grows past the budget,
        and prunes back. It ends when `Sample.work`, a rough count of operations, reaches `effort`,
        when time is up, or after ten rounds without progress. `report` is a callback for progress.
        """
        root = self.leaf(np.arange(self.sample.size, dtype=np.int32), 0)
        least_price = 2e-4 * root.loss  # what a rule must save to be worth reading
        self.grow(root, budget + budget // 2)
        price = self.refit_and_prune(root, budget, least_price)
        best, idle, rounds = root.copy(), 0, count(1)
        while self.sample.work < effort and root.cost(0) and budget > 1 and idle < 10:
            round_end = min(effort, self.sample.work + 0.06 * effort)
            while self.sample.work < round_end and seconds_until_due():
                self.rebuild(root, price)
            if not seconds_until_due():
                break
            leaves = max(len(root.leaves()), budget) + budget // 3 + 1
            self.grow(root, leaves, entropy=self.random.random() < 0.5)
            price = self.refit_and_prune(root, budget, least_price)
            ratio = root.cost(least_price) / best.cost(least_price)
            idle = idle + 1 if ratio > 0.999 else 0
            if ratio <= 1:
                best = root.copy()
            elif ratio > 1.02:  # a slightly worse tree may lead to a better one
                root = best.copy()
            if report:
                report("rounds of search", next(rounds))
        return best

    def refit_and_prune(self, root: Node, budget: int, least_price: float) -> float:
        """Re-optimise the tests of the tree at `root`, and prune it in place to `budget` leaves.

        Pruning minimises the loss plus `least_price` for each leaf. Returns the penalty per leaf
        for the next round of the search: `least_price` if the tree has fewer than `budget` leaves,
        and else 90% of the smallest loss reduction per leaf that a sub-tree achieves.
        """
        self.refit(root)
        self.prune(root, least_price, budget)
        self.refit(root)
        self.prune(root, least_price, budget)
        if len(root.leaves()) < budget:
            return least_price
        inner = [node for node in root.nodes() if node.sides]
        return 0.9 * min(((n.loss - n.cost(0)) / (len(n.leaves()) - 1) for n in inner), default=0)

    def leaf(self, rows: Array, depth: int) -> Node:
        """Make a leaf at this `depth`, with the best prediction for the `rows`."""
        return Node(rows, *self.sample.leaf(rows), depth)

    def split(self, node: Node, test: Test) -> None:
        """Give a node this test, and two new leaves that divide its rows."""
        passing = test.passes(self.sample, node.rows)
        parts = node.rows.compress(~passing), node.rows.compress(passing)
        node.test, node.sides = test, tuple(self.leaf(rows, node.depth + 1) for rows in parts)

    def grow(self, root: Node, leaves: int, entropy: bool = True) -> None:
        """Split the leaves that reduce impurity most, until the tree has `leaves` of them.

        Class impurity is entropy if `entropy`, and else Gini.
        """
        agenda: list[tuple[float, int, Node, Test]] = []
        waiting, tie = root.leaves(), count()
        for _ in range(leaves - len(waiting)):
            for node in waiting:
                if node.loss > 0 and node.depth < self.max_depth:
                    test, gain = self.propose(node.rows, entropy)
                    if gain > 1e-3:
                        total_gain = gain * max(1, len(node.rows) / _ROWS)
                        heappush(agenda, (-total_gain, next(tie), node, test))
            if not agenda:
                break
            _, _, node, test = heappop(agenda)
            self.split(node, test)
            waiting = list(node.sides)

    def propose(self, rows: Array, entropy: bool, rank: int = 0) -> tuple[Test, float]:
        """Find a test that splits the `rows` well, and return it with its reduction in impurity.

        Only a sample of the rows is used. Class impurity is entropy if `entropy`, and else Gini.
        With `rank` 1 the single-feature candidate uses the second best feature, and so on.
        """
        sample, rows = self.sample, rows[:_ROWS]
        best: tuple[Test, float] = axis.purest_test(sample, rows, entropy, rank)
        if not self.linear:
            return best
        targets, ones = sample.targets[rows], np.ones(len(rows))
        if sample.classes:
            # A direction separates two groups, so group the classes by the side of the axis test
            # on which each is more common.
            passing = best[0].passes(sample, rows)
            leaning = np.bincount(targets, passing - passing.mean())
            wanted = (leaning > 0)[targets]
        else:
            wanted = targets > np.median(targets)
        if direction := linear.fit_direction(sample, rows[:3000], wanted, ones, self.sparse):
            found = linear.purest_threshold(sample, direction, rows, entropy)
            best = found if found[1] > 1.02 * best[1] else best
        return best

    def answers(self, node: Node, rows: Array) -> Array:
        """Predict these rows with the sub-tree at `node`."""
        if node.test is None:
            return np.full(len(rows), node.answer, np.float32)
        passing = node.test.passes(self.sample, rows)
        found = np.empty(len(rows), np.float32)
        for side, mask in zip(node.sides, (~passing, passing), strict=True):
            if len(places := np.flatnonzero(mask)):
                is_leaf = side.test is None
                found[places] = side.answer if is_leaf else self.answers(side, rows.take(places))
        return found

    def gains(self, node: Node, rows: Array) -> Array:
        """Compute how much each row gains by passing the node's test rather than failing it.

        The gain is the row's loss in the failing sub-tree minus its loss in the passing one.
        """
        low, high = (self.sample.losses(rows, self.answers(side, rows)) for side in node.sides)
        return low - high

    def refit(self, root: Node) -> None:
        """Improve each test while its sub-trees stay fixed (tree alternating optimisation).

        Only the rows whose loss differs between the two sub-trees matter to a test.
        """
        sample = self.sample
        for node in root.nodes():
            node.answer, node.loss = sample.leaf(node.rows)
            if node.test is None:
                continue
            some = node.rows[:_REFIT_ROWS]
            gains = self.gains(node, some)
            if len(matters := np.flatnonzero(gains)):
                node.test = self.best_test(node.test, some.take(matters), gains.take(matters))
            self.route_rows(node)

    def best_test(self, current: Test, rows: Array, gains: Array) -> Test:
        """Choose the best test for a node: its `current` one, or one newly fitted to the `rows`.

        `gains` has how much each row's loss falls if it passes, and the test with the largest total
        wins. A linear test pays a small penalty, so that a single-feature test wins a near tie.
        """
        sample = self.sample
        tests = [current, axis.best_gain_test(sample, rows, gains)[0]]
        if self.linear:
            some, stakes = rows, gains
            if isinstance(current, LinearTest) and self.random.random() < 0.6:
                # Far rows pull a regression, though no small move of the test changes their side.
                near = linear.nearest_rows(sample, current, rows, self.random.uniform(0.15, 0.7))
                some, stakes = rows.take(near), gains.take(near)
            direction = linear.fit_direction(sample, some, stakes > 0, abs(stakes), self.sparse)
            if direction:
                tests.append(linear.best_gain_threshold(sample, direction, rows, gains))
        penalty = 5e-4 * float(abs(gains).sum())
        return max(
            tests, key=lambda test: gains @ test.passes(sample, rows) - penalty * (test.terms > 1)
        )

    def prune(self, root: Node, price: float, budget: int | None = None) -> None:
        """Prune the tree at `root` in place, to at most `budget` leaves (None for no limit).

        This is cost-complexity pruning: it minimises the tree's error on the sample, plus a penalty
        of `price` for each leaf. Tests that send all rows the same way are removed first.
        """
        for node in reversed(root.nodes()):  # first drop tests that send all rows one way
            while node.sides and not all(len(side.rows) for side in node.sides):
                taken = max(node.sides, key=lambda side: len(side.rows))
                node.test, node.sides = taken.test, taken.sides
        nodes = root.nodes()
        self.sample.work += 2e4 * len(nodes)
        prune_nodes({node: node.loss for node in nodes}, price, budget)

    def rebuild(self, root: Node, price: float) -> None:
        """Try to improve the tree at `root` in place by regrowing a random sub-tree.

        The new sub-tree is kept only if it lowers the loss plus a penalty of `price` for each leaf.
        """
        sample, random = self.sample, self.random
        nodes = [node for node in root.nodes() if node.sides or node is root]
        sizes = np.array([len(node.leaves()) for node in nodes])
        chances = np.array([node.cost(1e-9) for node in nodes]) / sizes
        place = random.choice(len(nodes), p=chances / chances.sum())
        node, size = nodes[place], int(sizes[place])
        rival, entropy = self.leaf(node.rows, node.depth), random.random() < 0.6
        inner = [below for below in node.nodes()[1:] if below.test is not None]
        if inner and random.random() < 0.5:
            # Put one of its own tests on top, with the whole old sub-tree on both sides.
            rival.test = inner[int(len(inner) * random.random() ** 2)].test
            rival.sides = node.copy(), node.copy()
            for below in rival.nodes():
                below.answer, below.loss = sample.leaf(below.rows)
                self.route_rows(below)
            self.prune(rival, price / 4)
            self.grow(rival, len(rival.leaves()) + 1 + size // 4, entropy)
        else:
            rows, rank = random.permutation(node.rows[: 4 * _ROWS]), random.geometric(0.35) - 1
            self.split(rival, self.propose(rows, entropy, rank)[0])
            self.grow(rival, size + size // 2 + 1, entropy)
        for _ in range(3):
            self.refit(rival)
            self.prune(rival, price)
            if rival.cost(price) > 1.04 * node.cost(price):
                break
        if rival.cost(price) < node.cost(price):
            node.test, node.sides = rival.test, rival.sides

    def route_rows(self, node: Node) -> None:
        """Divide a node's rows between its two children, by its current test."""
        if node.test is not None:
            passing = node.test.passes(self.sample, node.rows)
            for side, mask in zip(node.sides, (~passing, passing), strict=True):
                side.rows, side.depth = node.rows.compress(mask), node.depth + 1
