"""ECLAIRE: learn rules on each hidden layer, rewrite them over the inputs, and let them vote.

1. Fit a tree from each hidden layer to the network's classes. Each leaf is a clause
   (`premises`).
2. For each clause, fit a tree from the inputs to whether the clause holds (`over_inputs`).
3. The resulting clauses vote on each row, weighted by their confidence.
4. Lay out the vote as one tree of the clauses' tests, so that just one rule fires on each row.

The tree's `info` has the size and fidelity of the vote itself.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.parallel import spread
from pyrulex._util.progress import reporter
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.tree import AxisRule, Leaf, Rule, RuleTree
from pyrulex.tree.build import grow
from pyrulex.tree.cart import Cart
from pyrulex.tree.splits import divides
from pyrulex.tree.traversal import children, route
from pyrulex.tree.unfolding import unfold


@dataclass
class Clause:
    """A conjunction of `tests` votes for `label` on the `rows` that it covers."""

    tests: list[Rule]
    rows: Array
    label: int
    confidence: float


def solve(problem: Problem, samples: int = 8000, min_gain: float = 0.001) -> RuleTree:
    """Extract a rule tree from the problem's network by the ECLAIRE method.

    Synthetic rows are added until there are `samples` rows. A rule is kept only if it corrects the
    prediction on at least the share `min_gain` of them.
    """
    problem.need_classes("eclaire")
    problem.model.need_network("eclaire")
    codes = problem.augmented(int(samples * problem.effort))
    x, *hidden = problem.layer_activations("eclaire", codes)
    labels, classes = problem.model.decide(codes), len(problem.model.labels)
    # With less effort a rule must still correct as many rows. At a lower price, the trees of the
    # folds would be better than the one that they measure.
    everything, price = np.arange(len(x)), min_gain * max(len(x), samples)
    inputs = Cart(x, problem.seed())
    seed = problem.seed()
    params: dict[str, Any] = {"criterion": "entropy", "min_samples_leaf": max(1, int(price))}

    def premises(layer: Array) -> list[Clause]:
        """Extract if-then rules that predict the class from one hidden layer's activations.

        `layer` has a row of activations for each sample. The rules are the leaves of a tree fitted
        to it.
        """
        learnt = Cart(layer, seed).fit(
            everything, labels, max_leaf_nodes=4 * classes + 16, **params
        )
        return _clauses(unfold(learnt, layer, labels, price), layer, labels)

    def over_inputs(premise: Clause) -> list[Clause]:
        """Rewrite `premise`, a rule on hidden activations, as rules on the network's inputs.

        They are the leaves of a tree that is fitted to predict where `premise` holds.
        """
        holds = np.isin(everything, premise.rows).astype(int)
        learnt = inputs.fit(everything, holds, max_leaf_nodes=48, **params)
        rewritten = unfold(learnt, x, holds, price / 2)
        return [
            Clause(part.tests, part.rows, premise.label, premise.confidence * part.confidence)
            for part in _clauses(rewritten, x, holds)
            if part.label
        ]

    found = list(chain(*spread(premises, hidden or [x], problem.n_jobs, threads=True)))
    clauses: list[Clause] = []
    with reporter(problem.progress) as report:
        for more in spread(over_inputs, found, problem.n_jobs, threads=True):
            check_time()
            clauses += more
            if report:
                report("clauses", len(clauses))
    votes = np.zeros((len(x), classes))
    votes[:, np.bincount(labels).argmax()] = 1e-9  # the commonest class wins if nothing votes
    for clause in clauses:
        votes[clause.rows, clause.label] += clause.confidence
    winners = votes.argmax(axis=1)
    root = unfold(_lay_out(clauses, x, winners, classes), x, winners, price)
    tree = RuleTree.of(problem.numbers.translate(root), problem.schema, problem.model.labels)
    tree.info = {"voting_clauses": len(clauses), "vote_fidelity": float((winners == labels).mean())}
    return tree


def _clauses(root: Rule, x: Array, labels: Array) -> list[Clause]:
    """Convert a tree into if-then rules (clauses), one for each leaf, false branches first.

    A clause has the tests on the leaf's path, the rows of `x` that reach it, its class, and a
    confidence: the Laplace-corrected share of those rows that have this class in `labels`.
    """
    paths: dict[Rule, list[Rule]] = {root: []}
    clauses = []
    for node, rows, _ in route(root, x):
        paths |= {child: [*paths[node], node] for child in children(node)}
        if isinstance(node, Leaf):
            label = min(node.class_set)
            confidence = ((labels[rows] == label).sum() + 1) / (len(rows) + 2)
            clauses.append(Clause(paths[node], rows, label, confidence))
    return clauses[::-1]


def _lay_out(clauses: list[Clause], x: Array, winners: Array, classes: int) -> Rule:
    """Convert a set of voting if-then rules (`clauses`) into one tree, and return its root.

    `winners` has the class that wins their weighted vote on each row of `x`, out of `classes`
    classes. Each node picks a clause that covers some of its rows but not all, preferring one that
    often votes for the winner, and takes that clause's first test that divides the rows.
    """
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
        merits = carries[some].sum(axis=0) ** 2 / np.maximum(covered, 1) * confidences
        for test in clauses[open_clauses[merits[open_clauses].argmax()]].tests:
            passing = test.eval_rows(x, rows)
            if isinstance(test, AxisRule) and divides(passing):
                return AxisRule(test.i, test.b), passing
        return None

    return grow(winners, classes, split, max_depth=60)
