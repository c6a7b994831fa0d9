"""From a model and an extractor to a finished, measured tree, or one for each label."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np

from pyrulex._util.deadline import due_after, seconds_until_due
from pyrulex._util.options import count_or_none
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import condition_size
from pyrulex.constraints.observed_pairs import with_seen_pairs
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.methods.surrogate.assessment import assess, assess_labels, fill_probabilities
from pyrulex.methods.surrogate.identifiers import remove_from_trees
from pyrulex.methods.surrogate.omissions import find_omissions
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.methods.surrogate.unused_features import widen_unused_features
from pyrulex.methods.surrogate.validation import Predictor, time_for_main_fit, validate
from pyrulex.models import Model
from pyrulex.tree import Leaf, Rule, RuleTree
from pyrulex.tree.labels import LabelTrees
from pyrulex.tree.pruning import shorten_gaps
from pyrulex.tree.ruletree import one_output
from pyrulex.tree.traversal import bottom_up, children, copy_graph
from pyrulex.tree.unfolding import Limits, unfold

_MOST_HELD_OUT = 2000
_FEWEST_MEASURED = 30  # rows, below which a figure would say nothing
_SMALL = 2000  # rows, below which a tenth is too few to measure on, and too many to lose
_FOLDS = 3
_FOLD_SECONDS = 0.004  # for each column, below which there is no time for further fits
_OWN_DEPTH = ("anndt", "hypinv")  # the methods that have a setting of that name to grow by
_CHANCE_ROWS, _NEW_CHANCE_ROWS = 20_000, 2000  # real and new rows for the leaves' probabilities
_PRUNING_ROWS = 20_000

Solver = Callable[..., RuleTree]  # of a Problem, and of the method's options


def pose(
    model: Model, constraint: Constraint, random_state: Any, holdout: float | str
) -> tuple[Problem, Array]:
    """Split the model's rows into a fitting problem and held-out rows for measuring fidelity.

    Args:
        model: The model to imitate, with the rows of X.
        constraint: What new rows must satisfy.
        random_state: A seed, a NumPy generator, or None.
        holdout: The share of rows to hold out. "auto" is a tenth, but a small table keeps all its
            rows and is cross-validated, or if time is too short for that, holds out a fifth.

    Returns:
        The problem, and the encoded held-out rows.
    """
    codes, folds = model.rows, 0
    assert codes is not None
    if isinstance(holdout, str) and holdout == "auto":
        folds = _FOLDS if _FEWEST_MEASURED <= len(codes) < _SMALL else 0
        holdout = 0.0 if folds else 0.1
        if folds and seconds_until_due() < _FOLD_SECONDS * len(model.schema):
            folds, holdout = 0, 0.2
    if not isinstance(holdout, Real) or not 0 <= float(holdout) < 1:
        raise InputError(f"holdout must be at least 0 and below 1, found {holdout!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not isinstance(random_state, np.random.Generator):
        count_or_none("random_state", random_state)
    random, schema = np.random.default_rng(random_state), model.schema
    valid = with_seen_pairs(constraint, schema, codes)
    if not valid.holds(Rows(schema, codes)).any():
        raise InputError("the constraint is unsatisfiable, or at least no row of X satisfies it")
    count = min(_MOST_HELD_OUT, int(holdout * len(codes))) if len(codes) >= _FEWEST_MEASURED else 0
    held = np.zeros(len(codes), bool)
    held[random.choice(len(codes), count, replace=False)] = True
    return Problem(model, codes[~held], valid, random, folds=folds), codes[held]


def fit(
    problem: Problem,
    held: Array,
    method: str,
    solve: Solver,
    max_rules: int | None,
    *,
    max_conditions: int | None = None,
    max_depth: int | None = None,
) -> RuleTree | LabelTrees:
    """Fit a tree, or one for each independent label, and measure its fidelity on unseen rows.

    Args:
        problem: The model and the rows to fit to.
        held: The encoded held-out rows.
        method: The method's name, for the guarantee.
        solve: The method, which makes a tree for a problem.
        max_rules: The most rules of each tree, or None.
        max_conditions: The most printed conditions. Several trees share them equally.
        max_depth: The most tests on a path.

    Returns:
        The tree, or the trees of all labels, with a measured guarantee.
    """
    model = problem.model
    several = model.task == "independent" and len(model.labels) > 1
    outputs = [one_output(model, k) for k in range(len(model.labels))] if several else [model]
    parts = [replace(problem, model=output.with_one_answer()) for output in outputs]
    limits = Limits(max_rules, max_conditions and max_conditions // len(parts), max_depth)
    if max_depth is not None and method in _OWN_DEPTH:
        solve = partial(solve, max_depth=max_depth)

    def predictor(trees: list[RuleTree]) -> Predictor:
        if not several:
            return trees[0]._predict
        return lambda codes: np.column_stack([tree._predict(codes) for tree in trees])

    def refit(fold: Problem) -> Predictor:
        return predictor(
            _fit_trees([replace(fold, model=part.model) for part in parts], solve, limits)
        )

    with time_for_main_fit(problem):
        trees = _fit_trees(parts, solve, limits)
    for part, tree in zip(parts, trees, strict=True):
        if tree.num_of_classes:
            given = part.codes[:: len(part.codes) // part.in_time(_CHANCE_ROWS) + 1]
            new = part.neighbourhood.sample(part.in_time(_NEW_CHANCE_ROWS))
            fill_probabilities(tree, part.model, np.concatenate([given, new]), len(given))
    validation = validate(problem, held, predictor(trees), refit)
    every_row = np.concatenate([problem.codes, held])
    schema = widen_unused_features(
        model, problem.codes[0], set().union(*map(_tested_features, trees))
    )
    for k, (part, tree) in enumerate(zip(parts, trees, strict=True)):
        if len(part.model.labels) > tree.num_of_classes:  # a function has revealed more since
            tree.labels, tree.num_of_classes = list(part.model.labels), len(part.model.labels)
            tree.count_hits(part.codes, part.model.decide(part.codes, exactly=False))
        omissions = find_omissions(part, _tested_features(tree))
        assess(
            tree, method, every_row, validation.of_output(k) if several else validation, omissions
        )
        tree.schema, tree.output = schema, k if several else None
    remove_from_trees(trees, model, every_row)
    if not several:
        return trees[0]
    result = LabelTrees(dict(zip(model.labels, trees, strict=True)))
    assess_labels(result, validation)
    return result


def _fit_trees(problems: list[Problem], solve: Solver, limits: Limits) -> list[RuleTree]:
    """Fit a tree to each of the `problems` with `solve`, within the size `limits`.

    There is one problem for each label of a multi-label model, and they share the time equally.
    """
    trees = []
    for k, problem in enumerate(problems):
        with due_after(1 / (len(problems) - k)):
            trees.append(_fit_tree(problem, solve, limits))
    return trees


def _fit_tree(problem: Problem, solve: Solver, limits: Limits) -> RuleTree:
    """Fit one tree with `solve`, prune it to the limits, and remove its redundant tests."""
    model, found = problem.model, solve(problem)
    root, count = found.root, problem.affordable(_PRUNING_ROWS)
    if root is not None and not _is_within(root, problem, limits):
        rows = problem.augmented(count)
        root = unfold(root, rows, model.decide(rows), limits=limits, schema=model.schema)
    if any(feature.gap_is_nan for feature in model.schema.features):
        shorter = copy_graph(root)
        shorten_gaps(shorter, problem.augmented(len(problem.codes) + count))
        root = shorter if _is_within(shorter, problem, limits) else root
    fitted = model.decide(problem.codes, exactly=False)
    tree = RuleTree.of(root, model.schema, model.labels)
    if model.task == "classes":
        tree.count_hits(problem.codes, fitted)
    tree.delete_interval_redundancy()
    tree.delete_class_redundancy()
    tree.view, tree.info = model.view, found.info
    return tree


def _is_within(root: Rule | None, problem: Problem, limits: Limits) -> bool:
    """Check that the tree below `root` keeps to the limits on rules, depth and conditions."""
    flat = RuleTree.of(root, problem.schema, problem.model.labels).flat()
    if limits.rules is not None and flat.path_counts()[0] > limits.rules:
        return False
    depths: dict[Rule | None, int] = {}
    for node in bottom_up(root):
        below = (depths[child] for child in children(node))
        depths[node] = 0 if isinstance(node, Leaf) else 1 + max(below, default=0)
    if limits.depth is not None and depths[root] > limits.depth:
        return False
    # A graph may have more paths than can be listed, so the count stops at the limit.
    sizes = (condition_size(test) for tests, _, _ in flat.paths() for test in tests)
    return limits.conditions is None or all(n <= limits.conditions for n in accumulate(sizes))


def _tested_features(tree: RuleTree) -> set[str]:
    """Collect the names of the features that some node of the tree tests."""
    return {name for test in tree.flat().graph.tests for name in test.features}
