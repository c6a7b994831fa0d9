"""Exact rules of a threshold network, and every question to them."""

import json

import numpy as np
import pandas

import pyrulex
from experiments.bench_features.clock import CODE, PICTURES, Clock
from experiments.threshold_cases import random_case

GOALS = {
    "read a JSON network": "Files = [Network, Saved], load_network(Network, N)",
    "extract, threshold": "extract_bdd(N, D)",
    "count": "bdd_count(D, y0, _)",
    "count under a condition": "bdd_count(D, y0, x1 and not x5, _)",
    "print": "with_output_to(string(_), print_rules(D, 20))",
    "first 100 rules": "findall(R, limit(100, bdd_rule(D, y0, R)), _)",
    "explain a row": "bdd_property(D, inputs(Inputs)), findall(true, member(_, Inputs), Row), "
    "bdd_explain(D, Row, _)",
    "counterfactual": "bdd_counterfactual(D, Row, _)",
    "3 counterfactuals": "bdd_counterfactuals(D, Row, _, [])",
    "counterfactual under a condition": "bdd_counterfactual(D, Row, _, [where(not x1 or not x5)])",
    "independent": "bdd_independent(D, x5, _)",
    "monotone": "bdd_monotone(D, x5, y0, _)",
    "share that a feature sways": "bdd_paired(D, independent(x5), P), bdd_share(P, paired, _, _)",
    "influence": "findall(S, bdd_influence(D, _, S), _)",
    "check a property": "bdd_counterexample(D, x1 implies y0, _)",
    "compare": "bdd_compare(D, D, _)",
    "sift": "bdd_sift(D, _)",
    "load a diagram": "load_diagram(Saved, _)",
}


def run(clock: Clock, large: bool, seed: int) -> None:
    """A threshold network of about 5,000 nodes, or 50,000, and 1,000 rows, or 10,000."""
    random, width = np.random.default_rng(seed), 20 if large else 16
    network, saved, rows = (
        clock.folder / "network.json",
        clock.folder / "diagram.json",
        clock.folder / "rows.csv",
    )
    network.write_text(json.dumps(random_case([width, 10, 1], seed)))
    X = random.integers(2, size=(10_000 if large else 1000, width))
    pandas.DataFrame(X).add_prefix("x").to_csv(rows, index=False)
    net = clock("read a JSON network", pyrulex.load_network, network)
    d = clock("extract, threshold", pyrulex.extract_bdd, net)
    clock("count", d.count, "y0")
    clock("count under a condition", d.count, "y0", "x1 and not x5")
    clock("print", str, d)
    clock("first 100 rules", lambda: list(d.rules(limit=100)))
    clock("10 rules for the rows", lambda: list(d.rules(X, limit=10)))
    clock("explain a row", d.explain, np.ones(width))
    clock("counterfactual", d.counterfactual, np.ones(width))
    clock("3 counterfactuals", d.counterfactuals, np.ones(width))
    either = "not x1 or not x5"
    clock("counterfactual under a condition", d.counterfactual, np.ones(width), where=either)
    verdict = clock("independent", d.independent, "x5")
    clock("monotone", d.monotone, "x5", "y0")
    clock("share that a feature sways", verdict.share)
    clock("influence", d.influence)
    clock("check a property", d.holds, "x1 implies y0")
    clock("compare", d.compare, d)
    clock("sift", d.sift)
    clock("verify", d.verify)
    clock("predict, diagram", d.predict, X)
    clock("to_ruletree", d.to_ruletree)
    clock("save a diagram", d.save, saved)
    clock("load a diagram", pyrulex.load, saved)
    for form in (*CODE, *PICTURES):
        clock(f"export a diagram, {form}", d.export, form)
    clock.command("extract, threshold", "extract", network)
    clock.command("predict, diagram", "predict", saved, rows)
    clock.command("export a diagram, sql", "export", saved, "-f", "sql")
    clock.command("export a diagram, html", "export", saved, "-f", "html")
    clock.repl([network, saved], GOALS)
