"""ANN-DT, DeepRED and HypInv at their defaults, and batch prediction beside scikit-learn's.

Each method runs through its own function, and through `extract`. The peer's figures are read from
tabular/peers.csv: ruleex itself for ANN-DT and DeepRED, and CART with eight leaves for HypInv.
Their seconds are from a Xeon of about half the speed. Prediction is of a million rows with the same
tree, as the best of five calls.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import pyrulex
from experiments.measure import on_one_core, print_header, print_row, timed
from experiments.tabular_cases import Case, cases
from pyrulex.anndt import anndt
from pyrulex.deepred import deepred
from pyrulex.hypinv import hypinv
from pyrulex.tree.utils import sklearndt_to_ruletree

PEERS = {"anndt": ("ruleex_anndt", ""), "deepred": ("ruleex_deepred", ""), "hypinv": ("cart", "8")}


def run(case: Case, method: str) -> list[Any]:
    network, x = case.network, case.x_train
    signals = network.signals(x)
    direct = {
        "anndt": lambda: anndt(network.forward, x),
        "deepred": lambda: deepred([x, *(signals[:, units] for _, units in network.spans())]),
        "hypinv": lambda: hypinv(network, x),
    }
    anndt(network.forward, x[:20])  # imports are not part of the time
    cells = []
    for call in (direct[method], lambda: pyrulex.extract(network, x, method)):
        tree, seconds = timed(call)
        rules = list(tree.rules())
        cells += [case.fidelity(tree), len(rules), sum(len(r.conditions) for r in rules), seconds]
    return cells


def prediction(leaves: int) -> list[Any]:
    X = np.random.default_rng(0).normal(size=(1_000_000, 10))
    y = (np.sin(3 * X[:50_000]).sum(axis=1) > 0).astype(int)
    theirs = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(X[:50_000], y)
    ours = sklearndt_to_ruletree(theirs)
    if not np.array_equal(ours.predict(X), theirs.predict(X)):
        raise SystemExit("the converted tree predicts differently")
    their_time, our_time = (min(timed(t.predict, X)[1] for _ in range(5)) for t in (theirs, ours))
    return [leaves, their_time, our_time, their_time / our_time]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with tabular/*.npz and peers.csv")
    folder = parser.parse_args().cases
    lines = (folder / "tabular" / "peers.csv").read_text().splitlines() if folder else []
    peers = {(r["case"], r["method"], r["max_rules"]): r for r in csv.DictReader(lines)}
    figures = ["fidelity", "rules", "conditions", "s"]
    print_header(
        [
            "method",
            "case",
            *figures,
            *(f"extract: {f}" for f in figures),
            "peer: fidelity, rules, conditions, s",
        ]
    )
    chosen = cases(folder)
    for method, peer in PEERS.items():
        for case in chosen:
            row = peers.get((case.name, *peer))
            theirs = (
                ", ".join(row[k] for k in ("fidelity", "rules", "conditions", "cpu_s"))
                if row
                else ""
            )
            print_row(
                [
                    method,
                    case.name,
                    *on_one_core(run, case, method),
                    "crashed" if theirs[:1] == "," else theirs,
                ]
            )
    print()
    print_header(["leaves", "scikit-learn s", "ours s", "ratio"])
    for leaves in (8, 128, 4096):
        print_row(on_one_core(prediction, leaves))


if __name__ == "__main__":
    main()
