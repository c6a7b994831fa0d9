"""ruleex's operations on the nodes of a RuleTree.

None recurses, and a shared node is not visited once for each path to it. That leaves nothing for
ruleex's `all_nodes` and `prevs` arguments to speed up, so they are accepted and not needed.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError
from pyrulex.results.result import Result
from pyrulex.tree import pruning
from pyrulex.tree.rule import AxisRule, Leaf, Rule, node_condition
from pyrulex.tree.ruleex.spelling import SPELLINGS, any_spelling
from pyrulex.tree.traversal import bottom_up, children, rewrite, route

MAX_LISTED = 50_000_000


class Operations(Result):
    """The methods of RuleTree that come from ruleex, which inspect and edit its nodes."""

    root: Rule | None
    num_of_classes: int

    def __getattr__(self, name: str) -> Any:
        """Resolve an alternative method name of the ruleex library to the method that it means."""
        if name not in SPELLINGS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self, SPELLINGS[name])

    def eval_one(self, x: Any) -> set[int]:
        """Return the set of classes at the end of the path that the sample `x` takes."""
        row, node = self.schema.encode_one(x)[0], self.root
        if node is None:
            raise InputError("the tree has no root")
        while not isinstance(node, Leaf):
            following: Rule | None = node.true_branch if node.eval_rule(row) else node.false_branch
            if following is None:
                break
            node = following
        return set(node.class_set)

    def to_string(self) -> str:
        """Describe the tree as text, with a numbered line for each node from the root down."""
        number = {node: k for k, node in enumerate(self.get_all_nodes())}

        def line(node: Rule) -> str:
            if isinstance(node, Leaf):
                return node.to_string()
            high, low = (number[b] if b else "stop" for b in (node.true_branch, node.false_branch))
            return f"if {node.to_string()} go to {high}, else to {low}"

        return "\n".join(f"{k}: {line(node)}" for node, k in number.items())

    def print_expanded_rules(self) -> None:
        """Print each path as a rule."""
        self._check_listable()
        for rule in self.rules():
            print(rule)

    def get_all_nodes(self) -> list[Rule]:
        """List all the nodes, the root first and every node before its children."""
        return bottom_up(self.root)[::-1]

    def get_predecessor_dict(self) -> dict[Rule, list[Rule]]:
        """Map each node to the list of its parents."""
        predecessors: dict[Rule, list[Rule]] = {node: [] for node in self.get_all_nodes()}
        for node in predecessors:
            for child in dict.fromkeys(children(node)):
                predecessors[child].append(node)
        return predecessors

    def get_all_expanded_rules(self) -> list[list[Rule]]:
        """List every path of the tree, each as its nodes from the root to the leaf."""
        self._check_listable()
        paths: list[list[Rule]] = []
        path: list[Rule] = []
        stack: list[tuple[Rule | None, int]] = [(self.root, 0)]
        while stack:
            node, depth = stack.pop()
            path[depth:] = [] if node is None else [node]
            if node is None or isinstance(node, Leaf):
                paths.append(list(path))
            else:
                stack += [(node.false_branch, depth + 1), (node.true_branch, depth + 1)]
        return paths

    def get_thresholds(self) -> list[list[float]]:
        """List, for each attribute, the sorted thresholds at which AxisRules test it."""
        thresholds: list[set[float]] = [set() for _ in self.schema.features]
        for node in self.get_all_nodes():
            if isinstance(node, AxisRule):
                thresholds[node.i].add(node.b)
        return list(map(sorted, thresholds))

    def get_rule_index_dict(self, x: Any) -> dict[Rule, Array]:
        """Map each node to the indices of the samples in `x` that visit it."""
        return {node: rows for node, rows, _ in self._route(self.schema.encode(x))}

    def get_stats(self) -> tuple[int, int, int, int, int]:
        """Measure the size of the tree.

        Returns:
            The numbers of rules (paths), of nodes and of features used; then the number of tests,
            and of distinct features, in each rule, both summed over the rules.
        """
        flat = self.flat()
        graph, (paths, length) = flat.graph, flat.path_counts()
        tested = [set(test.features) for test in graph.tests]
        nodes = np.c_[graph.test, graph.low, graph.high][graph.leaves :].tolist()

        def paths_without(name: str) -> int:
            """Count the paths from the root to a leaf that never test this feature."""
            counts = [1] * graph.leaves
            for test, low, high in nodes:
                counts.append(0 if name in tested[test] else counts[low] + counts[high])
            return counts[flat.root]

        using = [paths - paths_without(name) for name in set().union(*tested)]
        return paths, len(self.get_all_nodes()), len(using), length, sum(using)

    def replace_leaf_with_set(
        self,
        leaf_class_set: Iterable[int],
        replacing_rule: Rule,
        all_nodes: Any = None,
        prevs: Any = None,
    ) -> None:
        """Replace each leaf whose classes are exactly `leaf_class_set` by `replacing_rule`.

        `all_nodes` and `prevs` are ignored; they are accepted for compatibility with ruleex.
        """
        classes = set(leaf_class_set)
        leaves = (node for node in self.get_all_nodes() if isinstance(node, Leaf))
        self._replace({leaf for leaf in leaves if leaf.class_set == classes}, replacing_rule)

    @any_spelling
    def replace_rule(
        self, matching_rule: Rule, replacement: Rule | None, prev_entries: Any = None
    ) -> None:
        """Put `replacement` in the place of the node `matching_rule`.

        `prev_entries` may list that node's parents, which saves searching for them.
        """
        self._replace({matching_rule}, replacement, prev_entries)

    def delete_node(
        self, node: Rule, branch: Any, all_nodes: Any = None, prevs: Any = None
    ) -> None:
        """Replace a node by one of its branches. `branch` is True, False or the child itself.

        `all_nodes` and `prevs`, if given, are kept up to date for the next call.
        """
        side = node.true_branch if branch else node.false_branch
        kept = branch if isinstance(branch, Rule) else side
        self._replace({node}, kept, None if prevs is None else prevs.get(node))
        if all_nodes is not None and node in all_nodes:
            all_nodes.remove(node)
        if prevs is not None:
            parents = prevs.pop(node, [])
            for child in set(children(node)):
                others = [parent for parent in prevs.get(child, []) if parent is not node]
                prevs[child] = list(dict.fromkeys(others + (parents if child is kept else [])))

    def fill_class_sets(self) -> None:
        """Give each node the classes of the leaves below it."""
        for node in bottom_up(self.root):
            if below := children(node):
                own = node.class_set if len(below) < 2 else set()
                node.class_set = own.union(*(child.class_set for child in below))

    @any_spelling
    def fill_hits(self, x: Any, labels: Any, remove_redundant: bool = False) -> None:
        """Store in each node how many of the samples `x` reach it, by class and by branch taken.

        `labels` are class indices or one-hot rows. With `remove_redundant`, the nodes that send all
        their samples the same way are then removed.
        """
        labels = np.asarray(labels)
        is_one_hot = labels.ndim == 2 and labels.shape[1] > 1
        labels = labels.argmax(axis=1) if is_one_hot else labels.ravel()
        codes = self.schema.encode(x)
        if len(labels) != len(codes) or not np.isin(labels, range(self.num_of_classes)).all():
            raise InputError(f"each sample needs a class index below {self.num_of_classes}")
        self.count_hits(codes, labels.astype(int))
        if remove_redundant:
            self.remove_unvisited_edges()

    def count_hits(self, codes: Array, labels: Array) -> None:
        """Store in each node how many of the encoded rows of each class index reach it."""
        for node, rows, passing in self._route(codes):
            node.class_hits = np.bincount(labels[rows], minlength=self.num_of_classes)
            if not isinstance(node, Leaf):
                node.num_true, node.num_false = int(passing.sum()), int((~passing).sum())

    def check_none_inside_tree(self) -> bool:
        """Return True if every node that is not a leaf has both of its branches."""
        return all(isinstance(n, Leaf) or len(children(n)) == 2 for n in self.get_all_nodes())

    def check_one_evaluation(self) -> bool:
        """Return True if every path ends in exactly one class."""
        return all(len(n.class_set) == 1 for n in self.get_all_nodes() if len(children(n)) < 2)

    def graph_max_indegree(self, all_nodes: Any = None, return_all: bool = False) -> Any:
        """Return the largest number of edges into one node.

        With `return_all`, return a pair of that number and a dict of each node's in-degree.
        """
        degrees = dict.fromkeys(self.get_all_nodes(), 0)
        for node in degrees:
            for child in children(node):
                degrees[child] += 1
        most = max(degrees.values(), default=0)
        return (most, degrees) if return_all else most

    def delete_interval_redundancy(self) -> None:
        """Remove each test whose outcome follows from earlier tests. No prediction changes."""
        self.root = pruning.skip_forced(self.root, self.schema)

    def delete_class_redundancy(self) -> None:
        """Remove the tests that lead to the same answer either way. No prediction changes."""
        self.root = pruning.merge_equal_outcomes(self.root)

    def remove_unvisited(self, visited_rules: Iterable[Rule]) -> None:
        """Remove all nodes that are not in `visited_rules`.

        A node that loses one of its two branches is replaced by the remaining one.
        """
        visited = set(visited_rules)
        complete = {node for node in visited if len(children(node)) == 2}

        def kept(node: Rule) -> Rule | None:
            if node not in visited:
                return None
            left = children(node)
            if node not in complete or len(left) == 2:
                return node
            return left[0] if left else Leaf(node.class_set)

        self.root = rewrite(self.root, kept)

    def remove_unvisited_edges(self, all_nodes: Any = None, prevs: Any = None) -> None:
        """Remove each test that sends all samples the same way, and keep the branch they take.

        The samples are those counted by an earlier call of `fill_hits`. `all_nodes` and `prevs` are
        ignored; they are accepted for compatibility with ruleex.
        """
        self.prune_using_hits()

    def prune_using_hits(
        self, min_split_fraction: float = 0.0, min_rule_samples: int = 1, all_nodes: Any = None
    ) -> None:
        """Prune the branches that few samples take, replacing the parent by its other branch.

        The samples are those counted by an earlier call of `fill_hits`. A branch is pruned if it
        got fewer than `min_rule_samples`, or less than the share `min_split_fraction` of its
        parent's. `all_nodes` is ignored.
        """
        self.root = pruning.keep_larger_branch(
            self.root, lambda few, total: few < max(min_rule_samples, min_split_fraction * total)
        )

    def _route(self, codes: Array) -> Iterator[tuple[Rule, Array, Array]]:
        """Yield (node, indices of the encoded rows that reach it, mask of those that pass it)."""
        schema = self.schema
        return route(
            self.root, codes, lambda n, at: node_condition(n, schema).holds(Rows(schema, codes, at))
        )

    def _replace(self, old: set[Rule], new: Rule | None, parents: Any = None) -> None:
        """Redirect to the node `new` each edge that leads to a node in the set `old`.

        If `parents` is given, only edges from those nodes change. Otherwise the edges below `new`
        are left alone, since redirecting them would make a cycle.
        """
        inside = set() if parents else set(bottom_up(new))
        for node in parents or self.get_all_nodes():
            if node not in inside:
                node.true_branch = new if node.true_branch in old else node.true_branch
                node.false_branch = new if node.false_branch in old else node.false_branch
        if self.root in old:
            self.root = new

    def _check_listable(self) -> None:
        """Raise a LimitError if the graph has too many paths to list them all."""
        paths, length = self.flat().path_counts()
        if length > MAX_LISTED:
            raise LimitError(
                f"the graph has {paths:,} paths; iterate over rules() for some of them"
            )
