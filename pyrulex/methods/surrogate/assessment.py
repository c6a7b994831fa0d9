"""Recording a fitted result's fidelity, each rule's support, and each leaf's probabilities."""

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
    """Make the Guarantee that records the measured fidelity of a `result` fitted by `method`.

    `rows` are the encoded rows of X, whose ranges are recorded. `report` is the fidelity on unseen
    rows, and `omissions` the features that affect the model but that the result does not use.
    """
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
    """Store on the tree its measured fidelity to the model, overall and for each rule.

    `validation` has the tree's and the model's predictions on unseen rows. Each rule's support is
    counted among the encoded `rows`. `method` names the fitting method, and `omissions` the
    features that affect the model but that the tree does not use.
    """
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
    """Store on a multi-label `result` how often all its trees agree with the model on a row.

    `validation` has the predictions on unseen rows. Each tree must have been through `assess`
    first.
    """
    guarantees, wanted = [tree.guarantee for tree in result.trees.values()], validation.wanted
    report = None
    if len(wanted):
        unlabelled = np.asarray(~wanted.any(axis=1))
        groups = [*zip(result.outputs, wanted.T, strict=True), (NO_LABEL, unlabelled)]
        report = validation.report_by(groups)
    rules = sum(guarantee.rules or 0 for guarantee in guarantees)
    result.claim(replace(guarantees[0], rules=rules, terms=None, report=report, omissions=None))


def fill_probabilities(tree: RuleTree, model: Model, codes: Array, given: int) -> None:
    """Give each leaf the model's mean probabilities on the rows that reach it.

    Of the encoded rows `codes`, the first `given` are real and the others synthetic. A leaf's
    synthetic rows together count as one row, so they matter only where it has few real ones.
    """
    chances = model.probabilities(codes)
    for node, rows, _ in route(tree.root, codes):
        if isinstance(node, Leaf) and len(rows):
            weights = np.where(rows < given, 1, 1 / max(1, int((rows >= given).sum())))
            node.probabilities = tuple(np.average(chances[rows], 0, weights).tolist())


def _term_count(tree: RuleTree) -> int | None:
    """Count the summands in all of a tree's tests, or return None if no test has more than one."""
    tests = [node for node in tree.get_all_nodes() if not isinstance(node, Leaf)]
    terms = sum(len(node.terms()) if isinstance(node, LinearRule) else 1 for node in tests)
    return terms if terms > len(tests) else None
