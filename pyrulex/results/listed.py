"""An ordered list of rules as a decision graph, so that it is exported and drawn rule by rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of
from pyrulex.data.schema import Schema
from pyrulex.results.graph import Flat, Graph


class RuleChain(Flat):
    """A graph in which each node tests one whole rule, and leads to its answer or the next rule.

    A row that meets no rule ends at leaf 0, which is undecided.
    """

    @classmethod
    def of(
        cls, schema: Schema, rules: Sequence[tuple[Constraint, Any]], guard: Constraint
    ) -> RuleChain:
        """Build a graph that tries the (condition, answer) pairs `rules` in order until one holds.

        `guard` is the constraint that a valid row must meet.
        """
        answers = [None, *dict.fromkeys(answer for _, answer in rules)]
        leaves, count = len(answers), len(rules)
        nodes = [(count, 0, 0)] * leaves
        root = 0
        for k in reversed(range(count)):
            nodes.append((k, root, answers.index(rules[k][1])))
            root = len(nodes) - 1
        test, low, high = np.array(nodes, np.int32).T
        graph = Graph([condition for condition, _ in rules], test, low, high, leaves)
        return cls(schema, graph, root, answers, guard)

    def decision_list(self) -> list[tuple[Constraint, int]]:
        """Return a (condition, leaf number) pair for each rule, in order.

        A last pair, whose condition is always true, leads to leaf 0, which has no answer.
        """
        leaves = self.graph.high[self.graph.leaves :][::-1].tolist()
        return [*zip(self.graph.tests, leaves, strict=True), (all_of([]), 0)]
