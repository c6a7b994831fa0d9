"""How faithful a tree is, measured on rows that its fit did not use."""

import numpy as np

from pyrulex.data.values import Array, label_array
from pyrulex.result import r_squared
from pyrulex.rules.guarantee import Guarantee, Omissions, Report, Share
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
        terms=flat.term_count(),
        report=report,
        omissions=omissions,
    )
    tree.claim(guarantee, evidence)


def _regression_report(wanted: Array, found: Array) -> Report:
    """R², with a bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(wanted), size=(400, len(wanted)))
    low, high = np.quantile([r_squared(wanted[d], found[d]) for d in draws], [0.025, 0.975])
    return Report(r_squared(wanted, found), float(low), float(high), len(wanted))
