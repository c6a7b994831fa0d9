"""Recording on a tree how faithful it is, what supports each rule, and how sure each leaf is."""

from dataclasses import replace

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.surrogate.validation import Validation
from pyrulex.models import Model
from pyrulex.results.guarantee import Guarantee, Omissions, Report, spans_of
from pyrulex.results.result import Result
from pyrulex.tree import Leaf, LinearRule
from pyrulex.tree.labels import NO_LABEL, LabelTrees
from pyrulex.tree.ruletree import Evidence, RuleTree
from pyrulex.tree.traversal import route


def measured_guarantee(
    result: Result, method: str, rows: Array, report: Report | None, omissions: Omissions | None
) -> Guarantee:
    view, spans = result.view, spans_of(result.schema, rows)
    return Guarantee(
        "measured",
        method,
        None,
        view.basis,
        view.cause,
        report=report,
        omissions=omissions,
        spans=spans,
    )


def assess(
    tree: RuleTree,
    method: str,
    rows: Array,
    validation: Validation,
    omissions: Omissions | None = None,
) -> None:
    """Record the validation's figures on the tree, and each rule's support among all the `rows`."""
    flat = tree.flat()
    evidence: Evidence = {path: (len(own), None, None) for path, _, _, own in flat.routes(rows)}
    if tree.num_of_classes and len(validation.codes):
        agreeing = validation.agreeing
        for path, _, _, own in flat.routes(validation.codes):
            evidence[path] = evidence[path][0], float(agreeing[own].mean()), len(own)
    guarantee = replace(
        measured_guarantee(tree, method, rows, validation.report(tree.labels or ()), omissions),
        rules=flat.path_counts()[0],
        terms=_term_count(tree),
    )
    tree.claim(guarantee, evidence)


def assess_labels(result: LabelTrees, validation: Validation) -> None:
    """Record how often the trees, which have been assessed, get all the labels of a row right."""
    guarantees, wanted = [tree.guarantee for tree in result.trees.values()], validation.wanted
    report = None
    if len(wanted):
        groups = [*zip(result.outputs, wanted.T, strict=True), (NO_LABEL, ~wanted.any(axis=1))]
        report = validation.report_by(groups)
    rules = sum(guarantee.rules or 0 for guarantee in guarantees)
    result.claim(replace(guarantees[0], rules=rules, terms=None, report=report, omissions=None))


def fill_probabilities(tree: RuleTree, model: Model, codes: Array, given: int) -> None:
    """Give each leaf the model's mean probabilities on the rows that reach it.

    The first `given` rows are real. The others are new, and in a leaf count as one row together.
    """
    chances = model.probabilities(codes)
    for node, rows, _ in route(tree.root, codes):
        if isinstance(node, Leaf) and len(rows):
            weights = np.where(rows < given, 1, 1 / max(1, int((rows >= given).sum())))
            node.probabilities = tuple(np.average(chances[rows], 0, weights).tolist())


def _term_count(tree: RuleTree) -> int | None:
    """The terms in all tests, if some test has several."""
    tests = [node for node in tree.get_all_nodes() if not isinstance(node, Leaf)]
    terms = sum(len(node.terms()) if isinstance(node, LinearRule) else 1 for node in tests)
    return terms if terms > len(tests) else None
