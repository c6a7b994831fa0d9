"""Every feature through each interface, on a usual input and on one ten times its size."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas

import pyrulex
from experiments.measure import on_one_core, print_header, print_row, timed
from experiments.threshold_cases import random_case
from pyrulex.engine import library_path

Times = dict[tuple[str, str], float]
INTERFACES = ("Python", "REPL", "command")
CODE = ("sql", "python", "prolog", "dot", "svg", "html", "text")
REPL = """
use_module(library(pyrulex)), current_prolog_flag(argv, [Network, Saved]),
assertz((t(Name, Goal) :- get_time(A), once(Goal), get_time(B), T is B - A,
         format("~w\\t~6f~n", [Name, T]))),
t('read a JSON network', load_network(Network, N)),
t('extract, threshold', extract_bdd(N, D)),
bdd_property(D, inputs(Inputs)), findall(true, member(_, Inputs), Row),
t('count', bdd_count(D, y0, _)),
t('count under a condition', bdd_count(D, y0, x1 and not x5, _)),
t('print', with_output_to(string(_), print_rules(D, 20))),
t('first 100 rules', findall(R, limit(100, bdd_rule(D, y0, R)), _)),
t('explain a row', bdd_explain(D, Row, _)),
t('counterfactual', bdd_counterfactual(D, Row, _)),
t('3 counterfactuals', bdd_counterfactuals(D, Row, _, [])),
t('counterfactual under a condition', bdd_counterfactual(D, Row, _, [where(not x1 or not x5)])),
t('independent', bdd_independent(D, x5, _)),
t('monotone', bdd_monotone(D, x5, y0, _)),
t('share that a feature sways',
  (bdd_paired(D, independent(x5), Paired), bdd_share(Paired, paired, _, _))),
t('influence', findall(S, bdd_influence(D, _, S), _)),
t('check a property', bdd_counterexample(D, x1 implies y0, _)),
t('compare', bdd_compare(D, D, _)),
t('sift', bdd_sift(D, _)),
t('load a diagram', load_diagram(Saved, _))
"""


class Clock:
    def __init__(self) -> None:
        self.times: Times = {}

    def __call__(self, name: str, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        result, self.times[name, "Python"] = timed(function, *args, **options)
        return result

    def command(self, name: str, *arguments: Any) -> None:
        run = partial(subprocess.run, check=True, capture_output=True)
        _, self.times[name, "command"] = timed(
            run, [sys.executable, "-m", "pyrulex", *map(str, arguments)]
        )


def diagrams(clock: Clock, folder: Path, large: bool, seed: int) -> None:
    """A threshold network of about 5,000 nodes, or 50,000, and 1,000 rows, or 10,000."""
    random, width = np.random.default_rng(seed), 20 if large else 16
    network, saved, rows = folder / "network.json", folder / "diagram.json", folder / "rows.csv"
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
    for form in CODE:
        clock(f"export a diagram, {form}", d.export, form)
    clock.command("extract, threshold", "extract", network)
    clock.command("predict, diagram", "predict", saved, rows)
    clock.command("export a diagram, sql", "export", saved, "-f", "sql")
    clock.command("export a diagram, html", "export", saved, "-f", "html")
    goals = REPL.split(",", 1)
    command = [
        "swipl",
        "-p",
        f"library={library_path()}",
        "-g",
        goals[0],
        "-g",
        goals[1],
        "-t",
        "halt",
    ]
    for line in subprocess.check_output(
        [*command, "--", str(network), str(saved)], text=True
    ).splitlines():
        name, seconds = line.split("\t")
        clock.times[name, "REPL"] = float(seconds)


def trees(clock: Clock, folder: Path, large: bool, seed: int) -> None:
    """A ReLU network on 1,000 rows, or 10,000; for the tree operations, 200 leaves, or 2,000."""
    from sklearn.tree import DecisionTreeClassifier

    from pyrulex.data.table_file import read_table
    from pyrulex.tree.utils import sklearndt_to_ruletree, train_OC1

    random, count = np.random.default_rng(seed), 10_000 if large else 1000
    weights = [random.normal(size=shape).tolist() for shape in pairwise([10, 32, 16, 3])]
    layers = {
        "weights": weights,
        "biases": [[0] * 32, [0] * 16, [0] * 3],
        "activations": ["relu", "relu", "softmax"],
    }
    network, saved, rows = folder / "relu.json", folder / "tree.json", folder / "table.csv"
    network.write_text(json.dumps(layers))
    pandas.DataFrame(random.normal(size=(count, 10))).add_prefix("x").to_csv(rows, index=False)
    net, X = pyrulex.load_network(network), clock("read a CSV file", read_table, rows)
    pyrulex.extract(net, X[:40], effort=0.01)
    for method in ("distil", "anndt", "deepred", "hypinv", "eclaire"):
        clock(f"extract, {method}", pyrulex.extract, net, X, method)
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
    for form in ("csv", *CODE):
        clock(f"export a tree, {form}", tree.export, form)
    clock.command("extract, distil", "extract", network, rows)
    clock.command("predict, tree", "predict", saved, rows)
    clock.command("explain all rows", "explain", saved, rows)
    clock.command("export a tree, html", "export", saved, "-f", "html")


def readers(clock: Clock, folder: Path, large: bool, seed: int) -> None:
    """A network of 200 hidden units, or 2,000; exact rules on 10^4 inputs, or 10^5."""
    import keras
    import skops.io
    from skl2onnx import to_onnx
    from sklearn.neural_network import MLPClassifier

    hidden, X = 2000 if large else 200, np.random.default_rng(seed).normal(size=(20, 50))
    model = keras.Sequential(
        [keras.Input((50,)), keras.layers.Dense(hidden, "relu"), keras.layers.Dense(2)]
    )
    mlp = MLPClassifier((hidden,)).partial_fit(X, X[:, 0] > 0, classes=[False, True])
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    skops.io.dump(mlp, folder / "model.skops")
    (folder / "model.onnx").write_bytes(to_onnx(mlp, X[:1].astype(np.float32)).SerializeToString())
    for suffix in ("keras", "h5", "skops", "onnx"):
        clock(f"read a .{suffix} file", pyrulex.load_network, folder / f"model.{suffix}")
    features = 5 if large else 4
    case = random_case([10 * features, 16, 2], seed) | {"activations": ["relu", "softmax"]}
    (folder / "coded.json").write_text(json.dumps(case))
    table = pandas.DataFrame(np.repeat([[*"abcdefghij"]], features, axis=0).T).add_prefix("f")
    table.to_csv(folder / "coded.csv", index=False)
    clock(
        "extract, exact by labelling",
        pyrulex.extract,
        folder / "coded.json",
        table,
        encoder="one-hot",
    )
    clock.command(
        "extract, exact by labelling",
        "extract",
        folder / "coded.json",
        folder / "coded.csv",
        "--encoder",
        "one-hot",
    )


def measure(large: bool, seed: int) -> Times:
    clock = Clock()
    pyrulex.extract_bdd(pyrulex.Network.from_layers([[[1]]], [[0]]))
    with tempfile.TemporaryDirectory() as folder:
        for part in (diagrams, trees, readers):
            part(clock, Path(folder), large, seed)
    return clock.times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=11)
    seed = parser.parse_args().seed
    usual, large = (on_one_core(measure, size, seed) for size in (False, True))
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for key, seconds in usual.items():
        cells[key[0]][key[1]] = f"{1000 * seconds:,.0f} / {1000 * large[key]:,.0f}"
    print_header(["milliseconds, usual / ten times", *INTERFACES])
    for name, own in cells.items():
        print_row([name, *(own.get(interface, "") for interface in INTERFACES)])


if __name__ == "__main__":
    main()
