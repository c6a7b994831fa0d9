"""Each extractor of trees on a table of numbers, and the operations on a large tree."""

import json
from itertools import pairwise

import numpy as np
import pandas
from sklearn.tree import DecisionTreeClassifier

import pyrulex
from experiments.bench_features.clock import CODE, PICTURES, Clock
from pyrulex.data.table_file import read_table
from pyrulex.tree.utils import sklearndt_to_ruletree, train_OC1


def run(clock: Clock, large: bool, seed: int) -> None:
    """A ReLU network on 1,000 rows, or 10,000; for the tree operations, 200 leaves, or 2,000."""
    random, count = np.random.default_rng(seed), 10_000 if large else 1000
    weights = [random.normal(size=shape).tolist() for shape in pairwise([10, 32, 16, 3])]
    layers = {
        "weights": weights,
        "biases": [[0] * 32, [0] * 16, [0] * 3],
        "activations": ["relu", "relu", "softmax"],
    }
    network, saved, rows = (
        clock.folder / "relu.json",
        clock.folder / "tree.json",
        clock.folder / "table.csv",
    )
    network.write_text(json.dumps(layers))
    pandas.DataFrame(random.normal(size=(count, 10))).add_prefix("x").to_csv(rows, index=False)
    net, X = pyrulex.load_network(network), clock("read a CSV file", read_table, rows)
    pyrulex.extract(net, X[:40], effort=0.01)
    for method in ("distil", "anndt", "deepred", "hypinv", "eclaire"):
        found = clock(f"extract, {method}", pyrulex.extract, net, X, method)
        clock.achieved(f"fidelity {found.report.fidelity:.1%}")
    clock("train_OC1, depth 3", train_OC1, X, net.predict(X), 3)
    noise = random.integers(3, size=count)
    fitted = DecisionTreeClassifier(max_leaf_nodes=count // 5, random_state=0).fit(X, noise)
    tree = clock("convert a scikit-learn tree", sklearndt_to_ruletree, fitted)
    clock("predict, tree", tree.predict, X)
    clock("rules of a tree", lambda: list(tree.rules()))
    clock("explain all rows", lambda: list(tree.explain_all(X)))
    clock("fill_hits", tree.fill_hits, X, noise)
    clock("get_stats", tree.get_stats)
    clock("prune by intervals", tree.copy().delete_interval_redundancy)
    clock("prune by hits", tree.copy().prune_using_hits, 0.05, 3)
    clock("save a tree", tree.save, saved)
    clock("load a tree", pyrulex.load, saved)
    for form in ("csv", *CODE, *PICTURES):
        clock(f"export a tree, {form}", tree.export, form)
    clock.command("extract, distil", "extract", network, rows)
    clock.command("predict, tree", "predict", saved, rows)
    clock.command("explain all rows", "explain", saved, rows)
    clock.command("export a tree, html", "export", saved, "-f", "html")
