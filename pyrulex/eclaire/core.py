"""Rules over each hidden layer, rewritten over the inputs clause by clause, and their vote."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pyrulex._util.parallel import spread
from pyrulex._util.progress import reporter
from pyrulex.data.schema import Array
from pyrulex.surrogate.problem import Problem
from pyrulex.tree import AxisRule, Leaf, Rule, RuleTree
from pyrulex.tree.build import grow
from pyrulex.tree.cart import Cart
from pyrulex.tree.unfolding import unfold


@dataclass
class Clause:
    """A conjunction of `tests` votes for `label` on the `rows` that it covers."""

    tests: list[Rule]
    rows: Array
    label: int
    confidence: float


def solve(problem: Problem, samples: int = 8000, min_gain: float = 0.001) -> RuleTree:
    """The vote is laid out as one tree of the clauses' own tests, so that one rule fires a row.

    A rule must put right the share `min_gain` of the `samples` rows to stay.
    """
    problem.need_classes("eclaire")
    problem.model.need_network("eclaire")
    codes = problem.augmented(samples)
    x, *hidden = problem.layer_activations("eclaire", codes)
    labels, classes = problem.model.decide(codes), len(problem.model.labels)
    everything, price = np.arange(len(x)), min_gain * len(x)
    inputs = Cart(x, problem.seed())
    seed = problem.seed()

    def premises(layer: Array) -> list[Clause]:
        learnt = Cart(layer, seed).fit(everything, labels, **_limits(price, 4 * classes + 16))
        return list(_clauses(unfold(learnt, layer, labels, price), layer, labels))

    def over_inputs(premise: Clause) -> list[Clause]:
        holds = np.isin(everything, premise.rows).astype(int)
        rewritten = unfold(inputs.fit(everything, holds, **_limits(price, 48)), x, holds, price / 2)
        return [
            Clause(part.tests, part.rows, premise.label, premise.confidence * part.confidence)
            for part in _clauses(rewritten, x, holds)
            if part.label
        ]

    found = list(chain(*spread(premises, hidden or [x], problem.n_jobs, threads=True)))
    clauses: list[Clause] = []
    with reporter(problem.progress) as report:
        for more in spread(over_inputs, found, problem.n_jobs, threads=True):
            clauses += more
            if report:
                report("clauses", len(clauses))
    votes = np.zeros((len(x), classes))
    votes[:, np.bincount(labels).argmax()] = 1e-9  # where no clause applies
    for clause in clauses:
        votes[clause.rows, clause.label] += clause.confidence
    winners = votes.argmax(axis=1)
    root = unfold(_lay_out(clauses, x, winners, classes), x, winners, price)
    tree = RuleTree.of(problem.lift(root), problem.schema, problem.model.labels)
    tree.info = {"voting_clauses": len(clauses), "vote_fidelity": float((winners == labels).mean())}
    return tree


def _limits(price: float, leaves: int) -> dict[str, Any]:
    return {
        "criterion": "entropy",
        "min_samples_leaf": max(1, int(price)),
        "max_leaf_nodes": leaves,
    }


def _clauses(root: Rule, x: Array, labels: Array) -> Iterator[Clause]:
    """One for each leaf. Its confidence is its share of right rows, with Laplace's correction."""
    stack: list[tuple[Rule | None, list[Rule], Array]] = [(root, [], np.arange(len(x)))]
    while stack:
        node, tests, rows = stack.pop()
        if isinstance(node, Leaf):
            label = min(node.class_set)
            yield Clause(tests, rows, label, ((labels[rows] == label).sum() + 1) / (len(rows) + 2))
        elif node is not None:
            passing = node.eval_rows(x, rows)
            stack.append((node.true_branch, [*tests, node], rows[passing]))
            stack.append((node.false_branch, [*tests, node], rows[~passing]))


def _lay_out(clauses: list[Clause], x: Array, winners: Array, classes: int) -> Rule:
    """Each node asks the next open test of the clause that carries most of its rows' vote."""
    covers, carries = np.zeros((2, len(x), len(clauses)), bool)
    for k, clause in enumerate(clauses):
        covers[clause.rows, k] = True
        carries[clause.rows, k] = winners[clause.rows] == clause.label
    confidences = np.array([clause.confidence for clause in clauses])

    def split(rows: Array) -> tuple[Rule, Array] | None:
        some = rows[:: len(rows) // 1000 + 1]
        covered = covers[some].sum(axis=0)
        open_clauses = np.flatnonzero((covered > 0) & (covered < len(some)))
        if not len(open_clauses):
            return None
        merits = (carries[some].sum(axis=0) ** 2 / np.maximum(covered, 1) * confidences)[
            open_clauses
        ]
        for test in clauses[open_clauses[merits.argmax()]].tests:
            passing = test.eval_rows(x, rows)
            if isinstance(test, AxisRule) and 0 < passing.sum() < len(rows):
                return AxisRule(test.i, test.b), passing
        return None

    return grow(winners, classes, split, max_depth=60) or Leaf()
