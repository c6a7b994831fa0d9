"""How long printing and saving exact rules take, beside extracting them."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import on_one_core, print_header, print_row, timed
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex

Case = tuple[Any, pd.DataFrame, str | None]


def _network(X: pd.DataFrame, y: Any) -> Any:
    network = MLPClassifier((8,), max_iter=15, learning_rate_init=0.03, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(OneHotEncoder(), network).fit(X, y)


def related(columns: int) -> Case:
    """3,000 rows of categories that follow one hidden number."""
    rng = np.random.default_rng(0)
    hidden = 4 * rng.random((3000, 1)) + rng.uniform(-0.5, 0.5, columns)
    values = np.clip((hidden + rng.uniform(-0.09, 0.09, hidden.shape)).astype(int), 0, 3)
    X = pd.DataFrame(values.astype(str)).add_prefix("c")
    return _network(X, np.sin(values @ rng.normal(size=columns) / 2) > 0), X, "observed"


def category(values: int) -> Case:
    """One category of many values, and two of few."""
    rng, a = np.random.default_rng(0), np.arange(4 * values) % values
    X = pd.DataFrame({"a": [f"v{value}" for value in a]})
    X["b"], X["c"] = rng.choice(list("xyz"), len(a)), rng.choice(list("pq"), len(a))
    return _network(X, rng.normal(size=values)[a] + (X.b == "x") - (X.c == "p") > 0), X, None


def bits(rows: int, repeats: int = 1) -> Case:
    """A weighted vote of 16 booleans."""
    rng = np.random.default_rng(0)
    weights, values = rng.normal(size=16), rng.integers(0, 2, (rows, 16))
    X = pd.DataFrame(np.tile(values, (repeats, 1))).add_prefix("b")
    return lambda X: (np.asarray(X) - 0.5) @ weights > 0, X, None


CASES: dict[str, tuple[Any, ...]] = {
    "40 related columns": (related, 40),
    **{f"a category of {count:,} values": (category, count) for count in (125, 250, 2000)},
    "1,000 rows": (bits, 1000),
    "1,000 rows, 300 times": (bits, 1000, 300),
    "a million rows": (bits, 1_000_000),
}


def run(name: str) -> list[Any]:
    make, *sizes = CASES[name]
    model, X, constraint = make(*sizes)
    diagram, extracting = timed(pyrulex.extract, model, X, method="exact", constraint=constraint)
    printing = timed(str, diagram)[1]
    with tempfile.TemporaryDirectory() as folder:
        saving = timed(diagram.save, Path(folder, "rules.json"))[1]
    rules, rows = diagram.summary.rules, diagram.summary.coverage.rows
    return [name, extracting, printing, saving, len(rules), rows.covered / rows.total]


if __name__ == "__main__":
    print_header(["case", "extract, s", "print, s", "save, s", "rules", "share of rows"])
    for name in CASES:
        print_row(on_one_core(run, name))
