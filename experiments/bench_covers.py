"""How long exact rules take to print, to list in a table and to save, beside extracting them.

The four steps run in turn on one result. `their rows` is the share of the table's rows that those
rules cover. The related columns are 3,000 rows of categories, under the constraint "observed".
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from pyrulex.results.result import MAX_LISTED

Case = tuple[Any, pd.DataFrame, str | None]


def _network(X: pd.DataFrame, y: Any) -> Any:
    network = MLPClassifier((8,), max_iter=15, learning_rate_init=0.03, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(OneHotEncoder(), network).fit(X, y)


def related(columns: int, noise: float = 0.09) -> Case:
    """3,000 rows of categories that follow one hidden number."""
    rng = np.random.default_rng(0)
    hidden = 4 * rng.random((3000, 1)) + rng.uniform(-0.5, 0.5, columns)
    values = np.clip((hidden + rng.uniform(-noise, noise, hidden.shape)).astype(int), 0, 3)
    X = pd.DataFrame(values.astype(str)).add_prefix("c")
    return _network(X, np.sin(values @ rng.normal(size=columns) / 2) > 0), X, "observed"


def category(values: int) -> Case:
    """One category of many values, and two of few."""
    rng, a = np.random.default_rng(0), np.arange(4 * values) % values
    X = pd.DataFrame({"a": [f"v{value}" for value in a]})
    X["b"], X["c"] = rng.choice(list("xyz"), len(a)), rng.choice(list("pq"), len(a))
    return _network(X, rng.normal(size=values)[a] + (X.b == "x") - (X.c == "p") > 0), X, None


def two_categories() -> Case:
    """Categories of 300 and 200 values, and three classes."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(0, count, 6000) for count in (300, 200, 3))
    X = pd.DataFrame({"a": a, "b": b, "c": c}).map("v{}".format)
    return (
        _network(X, np.digitize(rng.normal(size=300)[a] + rng.normal(size=200)[b] + c, [0, 2])),
        X,
        None,
    )


def dense(rows: int) -> Case:
    """A random network on 20 booleans, whose rows take thousands of rules."""
    rng = np.random.default_rng(0)
    hidden, last = rng.normal(size=(20, 10)), rng.normal(size=10)
    X = pd.DataFrame(rng.integers(0, 2, (rows, 20))).add_prefix("b")
    return lambda X: np.tanh((np.asarray(X) - 0.5) @ hidden) @ last > 0, X, None


def bits(rows: int, repeats: int = 1) -> Case:
    """A weighted vote of 16 booleans."""
    rng = np.random.default_rng(0)
    weights, values = rng.normal(size=16), rng.integers(0, 2, (rows, 16))
    X = pd.DataFrame(np.tile(values, (repeats, 1))).add_prefix("b")
    return lambda X: (np.asarray(X) - 0.5) @ weights > 0, X, None


CASES: dict[str, tuple[Any, ...]] = {
    "40 related columns": (related, 40),
    "40 loosely related columns": (related, 40, 0.16),
    **{f"a category of {count:,} values": (category, count) for count in (125, 250, 2000)},
    "two large categories": (two_categories,),
    "1,000 rows": (bits, 1000),
    "1,000 rows, 300 times": (bits, 1000, 300),
    "a million rows": (bits, 1_000_000),
    "a table of 3,000 rules": (dense, 8500),
}


def run(name: str, timeout: float | None = None) -> list[Any]:
    make, *sizes = CASES[name]
    model, X, constraint = make(*sizes)
    options = {"method": "exact", "constraint": constraint, "timeout": timeout}
    diagram, extracting = timed(pyrulex.extract, model, X, **options)
    printing = timed(str, diagram)[1]
    with warnings.catch_warnings(action="ignore"):  # of a stopped search; the last column shows it
        table, tabling = timed(diagram.table)
    with tempfile.TemporaryDirectory() as folder:
        saving = timed(diagram.save, Path(folder, "rules.json"))[1]
    seconds = [extracting, printing, tabling, saving, extracting + printing + tabling + saving]
    covers = (summary.coverage.rows for summary in (diagram.summary, diagram.listing(MAX_LISTED)))
    shown, whole = (rows.covered / rows.total for rows in covers)
    title = name if timeout is None else f"{name}, timeout={timeout}"
    return [title, *seconds, peak_megabytes(), len(diagram.summary.rules), shown, len(table), whole]


if __name__ == "__main__":
    times = [f"{step} s" for step in ("extract", "print", "table", "save", "all")]
    sizes = ["peak MB", "printed rules", "their rows", "table's rules", "their rows"]
    print_header(["case", *times, *sizes])
    for name in CASES:
        print_row(on_one_core(run, name))
    print_row(on_one_core(run, "a table of 3,000 rules", 3))
