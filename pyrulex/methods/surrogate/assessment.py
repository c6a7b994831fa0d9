"""Recording on a tree how faithful it is, what supports each rule, and how sure each leaf is."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.surrogate.trial import Trial
from pyrulex.models import Model
from pyrulex.results.guarantee import Guarantee, Omissions, spans_of
from pyrulex.tree import Leaf, LinearRule
from pyrulex.tree.labels import NO_LABEL, LabelTrees
from pyrulex.tree.ruletree import Evidence, RuleTree
from pyrulex.tree.traversal import route


def assess(
    tree: RuleTree, method: str, rows: Array, trial: Trial, omissions: Omissions | None = None
) -> None:
    """Record the trial's figures on the tree, and each rule's support among all the `rows`."""
    flat = tree.flat()
    evidence: Evidence = {path: (len(own), None, None) for path, _, _, own in flat.routes(rows)}
    if tree.num_of_classes and len(trial.codes):
        agreeing = trial.agreeing
        for path, _, _, own in flat.routes(trial.codes):
            evidence[path] = evidence[path][0], float(agreeing[own].mean()), len(own)
    guarantee = Guarantee(
        "measured",
        method,
        basis=tree.view.basis,
        cause=tree.view.cause,
        rules=flat.path_counts()[0],
        terms=_term_count(tree),
        report=trial.report(tree.labels or ()),
        omissions=omissions,
        spans=spans_of(tree.schema, rows),
    )
    tree.claim(guarantee, evidence)


def assess_labels(result: LabelTrees, method: str, trial: Trial) -> None:
    """Record how often the trees, which have been assessed, get all the labels of a row right."""
    trees, view, wanted = result.trees.values(), result.view, trial.wanted
    report = None
    if len(wanted):
        groups = [
            *zip(result.outputs, wanted.T, strict=True),
            (NO_LABEL, np.asarray(~wanted.any(axis=1))),
        ]
        report = trial.report_by(groups)
    rules = sum(tree.guarantee.rules or 0 for tree in trees)
    guarantee = Guarantee(
        "measured",
        method,
        basis=view.basis,
        cause=view.cause,
        rules=rules,
        report=report,
        spans=next(iter(trees)).guarantee.spans,
    )
    result.claim(guarantee)


def fill_probabilities(tree: RuleTree, model: Model, codes: Array, given: int) -> None:
    """Give each leaf the model's mean probabilities on the rows that reach it.

    The first `given` rows are real. The others are new, and in a leaf count as one row together.
    """
    chances = model.probabilities(codes)
    for node, rows, _ in route(tree.root, len(codes), lambda node, at: node.eval_rows(codes, at)):
        if isinstance(node, Leaf) and len(rows):
            weights = np.where(rows < given, 1, 1 / max(1, int((rows >= given).sum())))
            node.probabilities = tuple(np.average(chances[rows], 0, weights).tolist())


def _term_count(tree: RuleTree) -> int | None:
    """The terms in all tests, if some test has several."""
    tests = [node for node in tree.get_all_nodes() if not isinstance(node, Leaf)]
    terms = sum(len(node.terms()) if isinstance(node, LinearRule) else 1 for node in tests)
    return terms if terms > len(tests) else None
