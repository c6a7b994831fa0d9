"""Time and memory of extraction on wide tables: python experiments/bench_wide.py"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from measure import on_one_core, peak_megabytes, print_header, print_row, timed
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex


def fitted(X: Any, y: Any, *front: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that so few steps do not converge
        return make_pipeline(*front, MLPClassifier((16,), max_iter=20, random_state=0)).fit(X, y)


def numbers(rows: int, columns: int) -> tuple[Any, Any]:
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return fitted(X, X[:, :3].sum(axis=1) > 0), X


def categories(rows: int, columns: int) -> tuple[Any, Any]:
    """Each row is of one of 12 kinds, and each kind takes two of a column's five values."""
    random = np.random.default_rng(0)
    kinds = random.integers(12, size=rows)
    codes = (
        random.integers(5, size=(12, columns))[kinds] + random.integers(2, size=(rows, columns))
    ) % 5
    X = pd.DataFrame(np.array(list("abcde"))[codes]).add_prefix("c")
    return fitted(X, kinds % 2, OneHotEncoder()), X


def encoded_categories(rows: int, columns: int) -> tuple[Any, Any]:
    """The same network without its pipeline, for encoder="one-hot"."""
    pipeline, X = categories(rows, columns)
    return pipeline[-1], X


OBSERVED = {"constraint": "observed"}
HURRIED = {**OBSERVED, "method": "exact", "timeout": 1}
ONE_HOT = {"encoder": "one-hot"}
CASES: dict[str, tuple[Any, int, int, dict[str, Any]]] = {
    "500 rows of 3,000 numbers": (numbers, 500, 3000, {}),
    "200 related categories, observed": (encoded_categories, 3000, 200, OBSERVED | ONE_HOT),
    "200 categories, exact, timeout=1": (encoded_categories, 3000, 200, HURRIED | ONE_HOT),
    "200 related categories in a pipeline, observed": (categories, 3000, 200, OBSERVED),
    "200 categories in a pipeline, exact, timeout=1": (categories, 3000, 200, HURRIED),
    "500 rows of 10,001 numbers": (numbers, 500, 10_001, {}),
}


def outcome(model: Any, X: Any, options: dict[str, Any]) -> str:
    try:
        return type(pyrulex.extract(model, X, **options)).__name__
    except pyrulex.LimitError:
        return "LimitError"


def run(name: str) -> list[Any]:
    make, rows, columns, options = CASES[name]
    return [name, *timed(outcome, *make(rows, columns), options), peak_megabytes()]


if __name__ == "__main__":
    print_header(["case", "result", "seconds", "peak MB"])
    for case in CASES:
        print_row(on_one_core(run, case))
