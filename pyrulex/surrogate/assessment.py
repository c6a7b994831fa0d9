"""How faithful a tree is, measured on rows that its fit did not use."""

import numpy as np

from pyrulex.data.values import Array, label_array
from pyrulex.result import r_squared
from pyrulex.rules.guarantee import Guarantee, Omissions, Report, Share
from pyrulex.tree import Leaf, LinearRule
from pyrulex.tree.labels import NO_LABEL, LabelTrees
from pyrulex.tree.ruletree import Evidence, RuleTree


def assess(
    tree: RuleTree, method: str, codes: Array, wanted: Array, omissions: Omissions | None = None
) -> None:
    """Record on the tree how well it gives the model's answers, `wanted`, on held-out rows."""
    flat, report = tree.flat(), None
    evidence: Evidence = {}
    if len(codes):
        found = label_array(flat.answers)[flat.walk(codes)]
        agreeing = found == wanted
        if tree.num_of_classes:
            groups = ((label, agreeing[wanted == label]) for label in tree.labels or ())
            per_class = tuple((label, Share.of(own)) for label, own in groups if len(own))
            report = Report(**vars(Share.of(agreeing)), per_class=per_class)
        else:
            report = _regression_report(wanted, found)
        evidence = {
            route: (len(rows), float(agreeing[rows].mean()) if tree.num_of_classes else None)
            for route, _, _, rows in flat.routes(codes)
        }
    guarantee = Guarantee(
        "measured",
        method,
        basis=tree.view.basis,
        cause=tree.view.cause,
        rules=flat.path_counts()[0],
        terms=_term_count(tree),
        report=report,
        omissions=omissions,
    )
    tree.claim(guarantee, evidence)


def assess_labels(result: LabelTrees, method: str, codes: Array, wanted: Array) -> None:
    """Record how often the trees, which have been assessed, get all the labels of a row right."""
    trees, view = result.trees.values(), result.view
    report = None
    if len(codes):
        agreeing = np.asarray((result._predict(codes) == wanted).all(axis=1))
        groups = [*zip(result.outputs, wanted.T, strict=True), (NO_LABEL, ~wanted.any(axis=1))]
        per_class = tuple((label, Share.of(agreeing[on])) for label, on in groups if on.any())
        report = Report(**vars(Share.of(agreeing)), per_class=per_class)
    rules = sum(tree.guarantee.rules or 0 for tree in trees)
    result.claim(
        Guarantee(
            "measured", method, basis=view.basis, cause=view.cause, rules=rules, report=report
        )
    )


def _term_count(tree: RuleTree) -> int | None:
    """The terms in all tests, if some test has several."""
    tests = [node for node in tree.get_all_nodes() if not isinstance(node, Leaf)]
    terms = sum(len(node.terms()) if isinstance(node, LinearRule) else 1 for node in tests)
    return terms if terms > len(tests) else None


def _regression_report(wanted: Array, found: Array) -> Report:
    """R², with a bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(wanted), size=(400, len(wanted)))
    low, high = np.quantile([r_squared(wanted[d], found[d]) for d in draws], [0.025, 0.975])
    return Report(r_squared(wanted, found), float(low), float(high), len(wanted))
