"""Exact rules for ordinary networks: the two real tables, and growth with the valid inputs.

The Keras model is loaded before the clock starts. `s` is the time for the diagram, and `rules s`
for the rules that cover the table's rows. Growth is measured on a 32-16-3 ReLU network over
features of ten values, whose weights are too alike for bounds to settle much.
"""

from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed

CASES = Path(__file__).with_name("cases")


def real_table(name: str, constraint: str | None) -> list[Any]:
    import keras

    model = keras.saving.load_model(CASES / f"{name}.keras")
    X = pandas.read_csv(CASES / f"{name}.csv").iloc[:, :-1]
    diagram, seconds = timed(
        pyrulex.extract, model, X, "exact", constraint=constraint, encoder="one-hot"
    )
    rules, covering = timed(lambda: list(diagram.rules(X)))
    conditions = mean(len(rule.conditions) for rule in rules)
    return [
        name,
        diagram.valid_count,
        diagram.node_count,
        seconds,
        len(rules),
        conditions,
        covering,
    ]


def random_network(features: int) -> list[Any]:
    """A ReLU network on features of ten values. Its weights are alike, so bounds settle little."""
    random = np.random.default_rng(features)
    sizes = [10 * features, 32, 16, 3]
    weights = [random.normal(size=shape) / np.sqrt(shape[0]) for shape in pairwise(sizes)]
    network = pyrulex.Network.from_layers(
        weights, [np.zeros(size) for size in sizes[1:]], ["relu", "relu", "softmax"]
    )
    X = np.repeat(np.arange(10)[:, None], features, axis=1)
    diagram, seconds = timed(pyrulex.extract, network, X, "exact", encoder="one-hot")
    return [diagram.valid_count, diagram.node_count, seconds, peak_megabytes()]


def main() -> None:
    print_header(["table", "valid inputs", "nodes", "s", "rules", "conditions a rule", "rules s"])
    print_row(on_one_core(real_table, "mushroom", "observed"))
    print_row(on_one_core(real_table, "tic_tac_toe", None))
    print()
    print_header(["valid inputs", "nodes", "s", "peak MB"])
    for features in (5, 6, 7):
        print_row(on_one_core(random_network, features))


if __name__ == "__main__":
    main()
