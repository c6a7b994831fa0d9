"""Converting a tree to a diagram, which can be counted and queried, and keeps the tree's
fidelity.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any

from pyrulex._util.files import FilePath
from pyrulex._util.progress import phase
from pyrulex.constraints import Constraint, all_of
from pyrulex.constraints.formula import OnFeature
from pyrulex.data.feature import Feature
from pyrulex.data.values import Array
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.joined import join_rules
from pyrulex.diagram.verify import Verification
from pyrulex.errors import InputError, LimitError
from pyrulex.results.export.report.sections import Contents
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.rule import IfThen, Summary, TreeReason
from pyrulex.tree import RuleTree

_MOST_PATHS = 100_000


@dataclass(eq=False, repr=False)
class TreeDiagram(Diagram):
    """A diagram that equals `tree`. Its counts and answers are of that tree, not of the model.

    It has the tree's guarantee, is printed as the tree, and is saved as the tree.
    """

    tree: RuleTree = field(kw_only=True)
    _cut_by_model = False

    @property
    def exact(self) -> bool:
        """Whether the tree that this diagram was made from equals the model on all valid inputs."""
        return self.tree.exact

    @property
    def method(self) -> Any:
        """The method that made the tree."""
        return self.tree.method

    @cached_property
    def guarantee(self) -> Guarantee:
        """The tree's guarantee."""
        return self.tree.guarantee

    @cached_property
    def summary(self) -> Summary:
        """The tree's guarantee and printed rules."""
        return self.tree.summary

    def listing(self, most: int) -> Summary:
        """Return the tree's guarantee with at most `most` of its rules."""
        return self.tree.listing(most)

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Iterate over at most `limit` of the tree's rules, with their support in X if given."""
        return self.tree.rules(X, limit)

    def report_contents(self) -> Contents:
        """Collect what the tree's HTML report shows."""
        return self.tree.report_contents()

    def save(self, path: FilePath) -> None:
        """Save the tree to `path`. A saved diagram would wrongly claim to be true of the model."""
        self.tree.save(path)

    def to_ruletree(self) -> RuleTree:
        """Return a copy of the tree."""
        return self.tree.copy()

    def verify(self, model: Any = None) -> Verification:
        """Cross-check the diagram against `model` with pyeda. All features must be discrete."""
        self._require_discrete()
        return super().verify(model)

    def _reason(
        self, codes: Array, flags: Array, output: Any = None, timeout: float | None = None
    ) -> IfThen:
        rule = super()._reason(codes, flags, output, timeout)
        return (
            rule
            if self.exact
            else TreeReason(rule.conditions, rule.label, rule.schema, rule.support)
        )

    def __repr__(self) -> str:
        return f"<TreeDiagram: {self.node_count:,} nodes, {len(self.schema)} inputs>"


@phase("making the diagram")
def to_diagram(
    tree: RuleTree, *, max_nodes: int | None = None, timeout: float | None = None
) -> TreeDiagram:
    """Convert a classification tree, whose tests each involve one feature, to a diagram.

    Args:
        tree: the tree, which is not changed.
        max_nodes, timeout: the limits past which a LimitError is raised.

    Returns:
        A diagram that answers and refuses the same rows as the tree, with the tree's guarantee.
    """
    if not isinstance(tree, RuleTree):
        raise InputError(
            f"to_diagram takes a RuleTree, not a {type(tree).__name__}; of a result with a tree "
            "for each label, pass result[label]"
        )
    if not tree.num_of_classes:
        raise InputError("a regression cannot become a diagram, whose answers are classes")
    flat = tree.flat()
    for test in flat.graph.tests:
        test.substitute(_require_axis)
    if (paths := flat.path_counts()[0]) > _MOST_PATHS:
        raise LimitError(f"the tree has {paths:,} paths, and a diagram joins {_MOST_PATHS:,}")
    rules = [
        (all_of(conditions), flat.answers[leaf])
        for conditions, leaf, _ in flat.paths()
        if flat.answers[leaf] is not None
    ]
    joined = join_rules(
        replace(flat.schema, features=tuple(map(_with_range, flat.schema.features))),
        rules,
        tree.constraint,
        range(tree.num_of_classes) if tree.labels is None else tree.labels,
        _top_down(flat),
        max_nodes=max_nodes,
        timeout=timeout,
    )
    return TreeDiagram(
        joined.nodes, joined.outputs, joined.constraint, view=tree.view, tree=tree.copy()
    )


def _require_axis(test: Constraint) -> Constraint:
    if not isinstance(test, OnFeature):
        raise InputError(
            f"only a tree with axis tests can become a diagram, and this one tests {test!s:.200}. "
            'Extract it with splits="axis"'
        )
    return test


def _with_range(feature: Feature) -> Feature:
    """Return a numeric feature without a range as a real one from -inf to inf; others unchanged.

    A diagram needs a range for each numeric feature, while a tree accepts any value.
    """
    if feature.cell_count:
        return feature
    return replace(feature, kind="real", range=(-inf, inf))


def _top_down(flat: Flat) -> list[str]:
    """List the features' names, starting with those that are tested nearest to the root."""
    graph, names = flat.graph, list[str]()
    level = [flat.root]
    while level := [node for node in dict.fromkeys(level) if node >= graph.leaves]:
        names += [name for node in level for name in graph.tests[graph.test[node]].features]
        level = [int(side[node]) for node in level for side in (graph.high, graph.low)]
    return list(dict.fromkeys([*names, *flat.schema.names]))
