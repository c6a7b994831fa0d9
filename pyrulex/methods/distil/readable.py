"""A tree search that also favours short rules: few conditions, and short lists of values."""

import math

import numpy as np

from pyrulex._util.progress import Progress
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import Among
from pyrulex.constraints.region import Region
from pyrulex.data.values import OTHER, Array
from pyrulex.methods.distil.sample import AxisTest, Sample, Test
from pyrulex.methods.distil.search import Node, TreeSearch, prune_nodes
from pyrulex.tree import Leaf
from pyrulex.tree.unfolding import Limits

_LEAST_SAVING = 2e-4  # the share of a constant answer's loss that a printed condition must save
_RARE, _RARE_FACTOR = 0.005, 5  # a category with a smaller share of the rows must save so much more
_UNKNOWN_WEIGHT = 10  # the sample has few unknown categories, and no figure would show their loss
_UNUSED_SHARE = 0.002  # the most of the sample that a rule with no real row is dropped at


class ReadableSearch(TreeSearch):
    """A tree search that keeps within `limits`, and charges a price for each printed condition.

    `real` marks the sample's rows that come from the user's data.
    """

    def __init__(
        self, sample: Sample, splits: str, random: np.random.Generator, limits: Limits, real: Array
    ) -> None:
        super().__init__(sample, splits, random)
        self.limits, self.real = limits, real
        self.max_depth = limits.depth or self.max_depth
        self.whole_loss = sample.leaf(np.arange(sample.size))[1]
        self.condition_price = _LEAST_SAVING * self.whole_loss  # the price of a condition
        few = _RARE * real.sum()
        self.rare = {
            k: np.flatnonzero(np.bincount(sample.columns[k], real, sample.width) < few)
            for k in np.flatnonzero(sample.nominal).tolist()
        }
        self.conditions: dict[Test, tuple[Constraint, bool]] = {}

    def find(self, effort: float, report: Progress | None) -> Node:
        """Search for a small tree that imitates the model, simplify it, and return its root.

        `effort` limits the search, in the approximate operation counts that `Sample.work` adds up.
        `report` is a callback for progress, or None.
        """
        rules, conditions, depth = self.limits
        # A rule has about as many conditions as the logarithm of the number of rules.
        fitting = conditions and math.ceil(1.5 * conditions / math.log2(conditions + 1))
        most = min(filter(None, (rules, fitting, depth and 2 ** min(depth, 30))))
        root = self.run(most, effort, report)
        if conditions is None:
            self.shorten_sets(root)
        self.drop_unused_branches(root)
        self.prune(root, _LEAST_SAVING * self.whole_loss)
        if conditions is None:
            self.drop_long_lists(root)
        self.keep_to_budget(root, 0)
        return root

    def refit_and_prune(self, root: Node, budget: int, least_price: float) -> float:
        """Re-optimise the tests of the tree at `root`, and prune it in place to its size limit.

        The limit is on printed conditions if the user set one, and else `budget` leaves. Pruning
        minimises the loss plus `least_price` for each leaf. Returns the penalty per leaf that the
        next round of the search should use to keep the tree near that size.
        """
        if self.limits.conditions is None:
            return super().refit_and_prune(root, budget, least_price)
        for _ in range(2):
            self.refit(root)
            self.shorten_sets(root)
            self.prune(root, least_price, self.limits.rules)
            condition_price = self.keep_to_budget(root, least_price)
            self.condition_price = max(
                _LEAST_SAVING * self.whole_loss, (self.condition_price + condition_price) / 2
            )
        return max(least_price, self.condition_price * self.size(root) / len(root.leaves()))

    def rebuild(self, root: Node, price: float) -> None:
        """Try to improve the tree in place by regrowing a random sub-tree.

        The new sub-tree is kept if it lowers the loss plus a penalty of `price` for each leaf. If
        the number of printed conditions is limited, it must also make up for a penalty on those it
        adds.
        """
        if self.limits.conditions is None:
            return super().rebuild(root, price)
        old = root.copy()
        super().rebuild(root, price)
        if root.cost(price) != old.cost(price):
            self.shorten_sets(root)
            if root.cost(0) - old.cost(0) > self.condition_price * (
                self.size(old) - self.size(root)
            ):
                root.test, root.sides = old.test, old.sides
        return None

    def prune(self, root: Node, price: float, budget: int | None = None) -> None:
        """Prune the tree at `root` in place, to the maximum depth and at most `budget` leaves.

        This is cost-complexity pruning: it minimises the tree's error on the sample, plus a penalty
        of `price` for each leaf. A `budget` of None allows any number of leaves.
        """
        if self.limits.depth is not None:
            for node in root.nodes():
                for side in node.sides:
                    side.depth = node.depth + 1
                if node.depth >= self.limits.depth:
                    node.test, node.sides = None, ()
        super().prune(root, price, budget)

    def keep_to_budget(self, root: Node, price: float) -> float:
        """Prune the tree in place until its rules print no more conditions than the user allows.

        Pruning minimises the loss plus `price` for each leaf. Returns a penalty per condition for
        the further search: 90% of the smallest loss reduction per condition that a sub-tree
        achieves, or 0 if nothing had to be pruned.
        """
        if self.limits.conditions is None:
            return 0.0
        sizes = self.sizes(root)
        losses = {node: node.loss for node in sizes}
        if not prune_nodes(losses, price, self.limits.conditions, list(sizes.values())):
            return 0.0
        savings = (
            (node.loss - node.cost(0)) / max(1, sum(map(sizes.__getitem__, node.leaves())) - size)
            for node, size in sizes.items()
            if node.sides
        )
        return 0.9 * min(savings, default=0.0)

    def drop_long_lists(self, root: Node) -> None:
        """Prune the tests that lower the loss too little to justify listing many category values.

        In each rule, every value of a list after the first is penalised like a further condition.
        """
        losses = {}
        for node, region in self.regions(root).items():
            listed = sum(len(c.values) - 1 for c in region.conditions() if isinstance(c, Among))
            losses[node] = node.loss + self.condition_price * listed
        prune_nodes(losses, 0, None)

    def regions(self, root: Node) -> dict[Node, Region]:
        """Map each node, parents first, to the region of the inputs that reach it."""
        regions = {root: Region(self.sample.schema)}
        for node in root.nodes():
            if node.test is not None:
                condition, negated = self.condition(node.test)
                parts = regions[node].split(condition)[:: -1 if negated else 1]
                for side, part in zip(node.sides, parts, strict=True):
                    regions[side] = part or regions[node]
        self.sample.work += 3e4 * len(regions)
        return regions

    def sizes(self, root: Node) -> dict[Node, int]:
        """Map each node to the number of conditions that its rule would print if it were a leaf."""
        return {node: region.size for node, region in self.regions(root).items()}

    def size(self, root: Node) -> int:
        """Count the conditions that all the tree's rules print together."""
        return sum(size for node, size in self.sizes(root).items() if not node.sides)

    def condition(self, test: Test) -> tuple[Constraint, bool]:
        """Convert a split of the search to the condition that the rules would print for it.

        Returns (condition, negated). `negated` is true if the condition describes the rows that
        fail `test`, rather than those that pass.
        """
        if test not in self.conditions:
            high, low = Leaf(), Leaf()
            rule = test.rule(self.sample, high, low)
            printed = TRUE if isinstance(rule, Leaf) else rule.condition(self.sample.schema)
            self.conditions[test] = printed, low in (rule, rule.true_branch)
        return self.conditions[test]

    def shorten_sets(self, root: Node) -> None:
        """Simplify the tree's `feature in {...}` tests in place, so that they list few values.

        A value is listed only if that lowers the loss by more than a penalty for printing it. All
        other values take the same branch as unknown categories, whose rows get extra weight in this
        choice.
        """
        sample, moved = self.sample, False
        for node in root.nodes():
            if moved:
                node.answer, node.loss = sample.leaf(node.rows)
            test = node.test
            if isinstance(test, AxisTest) and sample.nominal[test.feature]:
                values = sample.schema.features[sample.scales[test.feature].i].values
                bins = sample.columns[test.feature].take(node.rows)
                gains = np.bincount(bins, self.gains(node, node.rows), len(test.passing))
                prices = np.full(len(gains), self.condition_price * len(node.leaves()))
                prices[self.rare[test.feature]] *= _RARE_FACTOR
                if OTHER in values:
                    prices[values.index(OTHER)] = np.inf
                    gains[values.index(OTHER)] *= _UNKNOWN_WEIGHT
                passing = max(
                    (gains > prices, False),
                    (gains >= -prices, True),
                    key=lambda way: gains @ way[0] - prices[way[0] != way[1]].sum(),
                )[0]
                if (passing != test.passing).any():
                    node.test, moved = AxisTest(test.feature, passing), True
            if moved:
                self.route_rows(node)

    def drop_unused_branches(self, root: Node) -> None:
        """Remove, in place, the tree's branches that only synthetic rows reach, and no real row.

        A branch stays if removing it would add more loss than getting about one real row wrong,
        scaled up to the size of the whole sample.
        """
        sample = self.sample
        share = min(_UNUSED_SHARE, 1 / self.real.sum())
        row_loss = 1 if sample.classes else root.cost(0) / sample.size
        weights = np.ones(sample.size)
        for i, feature in enumerate(sample.schema.features):
            if OTHER in feature.values:
                weights[sample.codes[:, i] == feature.values.index(OTHER)] = _UNKNOWN_WEIGHT
        agenda = [root]
        for node in agenda:
            node.answer, node.loss = sample.leaf(node.rows)
            self.route_rows(node)
            while idle := [k for k, s in enumerate(node.sides) if not self.real[s.rows].any()]:
                k = idle[0]
                rows = node.sides[k].rows
                cost = self.gains(node, rows) @ weights[rows] * (1 if k else -1)
                if cost > min(share * sample.size * row_loss, 0.02 * self.whole_loss):
                    break
                node.test, node.sides = node.sides[1 - k].test, node.sides[1 - k].sides
                self.route_rows(node)
            agenda += node.sides
