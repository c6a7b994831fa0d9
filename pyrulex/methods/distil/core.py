"""Distillation's entry point: sample and label rows, run the search, and convert its tree."""

import numpy as np

from pyrulex._util.options import positive
from pyrulex._util.progress import reporter
from pyrulex.data.numbers import magnitude
from pyrulex.methods.distil.readable import ReadableSearch
from pyrulex.methods.distil.sample import Sample
from pyrulex.methods.distil.search import Node
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.tree import Leaf, Rule, RuleTree
from pyrulex.tree.unfolding import Limits

MAX_ROWS = 300_000  # beyond which more rows hardly change a small tree


def solve(
    problem: Problem,
    max_rules: int | None = None,
    splits: str = "axis",
    samples: int | None = None,
    effort: float = 1.0,
    max_conditions: int | None = None,
    max_depth: int | None = None,
) -> RuleTree:
    """Search for a small tree that imitates the model on its rows and on new ones near them.

    A sparse sum has two-digit coefficients in raw units. A term may be one value of a category,
    which counts as 1 or 0, but never a date. Each test learns which way missing values go. Numbers
    are rounded while fitting, never when printing.

    Args:
        problem: The model and its rows.
        max_rules: The most leaves. It is 32 if `max_conditions` is not given either.
        splits: "axis" tests one feature, "sparse" a sum of up to three, "oblique" a sum of any.
        samples: How many new rows to label. By default that follows from the effort.
        effort: A factor on the length of the search.
        max_conditions: The most conditions that all the rules print together.
        max_depth: The most tests on a path.

    Returns:
        The tree, whose fidelity is still to be measured.
    """
    limits = Limits(max_rules or (None if max_conditions else 32), max_conditions, max_depth)
    model, rows = problem.model, problem.codes
    if len(rows) > (most := problem.affordable(MAX_ROWS)):
        rows = rows[problem.random.choice(len(rows), most, replace=False)]
    # Work is in the units of `Sample.work`. Linear tests get more, as they keep improving longer.
    work = float(np.clip(1.6e4 * rows.size, 0.6e9, 2.2e9))
    work = {"sparse": 6.5e9, "oblique": 4.5e9}.get(splits, work)
    work *= positive("effort", effort) * problem.effort
    if samples is None:
        rules = limits.rules or (max_conditions or 0) / 6
        samples = int(np.clip(work / 2e4, 5000, 80_000) * max(1, rules / 32) ** 0.5)
        samples = problem.affordable(samples)
    codes = np.concatenate([rows, problem.neighbourhood.sample(samples)])
    order = problem.random.permutation(len(codes))
    codes = codes[order]
    targets = model.decide(codes, exactly=False)
    centre, scale = 0.0, 1.0
    if model.task == "value":
        centre, scale = float(targets.mean()), float(targets.std()) or 1.0
        targets = ((targets - centre) / scale).astype(np.float32)
    sample = Sample(problem.schema, codes, targets, len(model.labels))
    with reporter(problem.progress, "growing a tree") as report:
        search = ReadableSearch(sample, splits, problem.random, limits, real=order < len(rows))
        root = search.find(work, report)

    def rule(node: Node) -> Rule:
        """Convert a sub-tree of the search to the nodes of a RuleTree."""
        if node.test is not None:
            return node.test.rule(sample, rule(node.sides[1]), rule(node.sides[0]))
        if sample.classes:
            return Leaf({int(node.answer)})
        return Leaf(value=round(centre + scale * node.answer, 3 - magnitude(scale)))

    tree = RuleTree.of(rule(root), problem.schema, model.labels)
    tree.info = {"samples": sample.size, "sample_loss": root.cost(0) / sample.size}
    return tree
