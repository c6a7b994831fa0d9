"""From a model and an extractor to a finished, measured tree, or one for each label."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from pyrulex._util.options import count_or_none
from pyrulex.constraints import Constraint
from pyrulex.constraints.pairs import with_observed
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.model import Model
from pyrulex.surrogate.assessment import assess, assess_labels
from pyrulex.surrogate.omissions import find_omissions
from pyrulex.surrogate.problem import Problem
from pyrulex.surrogate.untested import widened
from pyrulex.tree import RuleTree
from pyrulex.tree.labels import LabelTrees
from pyrulex.tree.pruning import shorten_gaps
from pyrulex.tree.ruletree import one_output
from pyrulex.tree.unfolding import unfold

_MOST_HELD_OUT = 2000
_PRUNING_ROWS = 20_000

Solver = Callable[[Problem], RuleTree]


def pose(
    model: Model, constraint: Constraint, random_state: Any, holdout: float
) -> tuple[Problem, Array]:
    """The problem on most rows, and the others, which are held out to measure fidelity."""
    if not isinstance(holdout, Real) or not 0 <= float(holdout) < 1:
        raise InputError(f"holdout must be at least 0 and below 1, found {holdout!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not isinstance(random_state, np.random.Generator):
        count_or_none("random_state", random_state)
    random, schema = np.random.default_rng(random_state), model.schema
    codes = model.rows
    assert codes is not None
    discrete = [feature.name for feature in schema.features if feature.discrete]
    valid, _ = with_observed(constraint, schema, discrete, codes)
    if not valid.holds(Rows(schema, codes)).any():
        raise InputError("the constraint is unsatisfiable, or at least no row of X satisfies it")
    count = min(_MOST_HELD_OUT, int(holdout * len(codes))) if len(codes) >= 30 else 0
    held = np.zeros(len(codes), bool)
    held[random.choice(len(codes), count, replace=False)] = True
    return Problem(model, codes[~held], valid, random), codes[held]


def fit(
    problem: Problem, held: Array, method: str, solve: Solver, max_rules: int | None
) -> RuleTree | LabelTrees:
    """Have `solve` find a tree, or one for each independent label, and measure it on `held`."""
    model = problem.model
    several = model.task == "independent" and len(model.labels) > 1
    parts = [one_output(model, k) for k in range(len(model.labels))] if several else [model]
    trees = [
        _tree(replace(problem, model=part.with_one_answer()), held, method, solve, max_rules)
        for part in parts
    ]
    schema = widened(model, problem.codes[0], set().union(*map(_tested, trees)))
    for tree in trees:
        tree.schema = schema
    if not several:
        return trees[0]
    for k, tree in enumerate(trees):
        tree.output = k
    result = LabelTrees(dict(zip(model.labels, trees, strict=True)))
    assess_labels(result, method, held, model.itself().decide(held))
    return result


def _tree(
    problem: Problem, held: Array, method: str, solve: Solver, max_rules: int | None
) -> RuleTree:
    model, found = problem.model, solve(problem)
    root = found.root
    if (
        max_rules is not None
        and root is not None
        and RuleTree.of(root, model.schema, model.labels).flat().path_counts()[0] > max_rules
    ):
        rows = problem.augmented(_PRUNING_ROWS)
        root = unfold(root, rows, model.decide(rows), budget=max_rules)
    if any(feature.gap_is_nan for feature in model.schema.features):
        shorten_gaps(root, problem.augmented(len(problem.codes) + _PRUNING_ROWS))
    fitted = model.decide(problem.codes, exactly=False)
    unseen = model.answers(model.itself().decide(held))
    tree = RuleTree.of(root, model.schema, model.labels)
    if model.task == "classes":
        tree.count_hits(problem.codes, fitted)
    tree.delete_interval_redundancy()
    tree.delete_class_redundancy()
    tree.view, tree.info = model.view, found.info
    omissions = find_omissions(model, problem.codes, problem.constraint, _tested(tree))
    assess(tree, method, held, unseen, omissions)
    return tree


def _tested(tree: RuleTree) -> set[str]:
    return {name for test in tree.flat().graph.tests for name in test.features}
