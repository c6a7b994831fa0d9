"""Time and memory of extraction on wide and tall tables, under timeouts, and two at once.

It calls `extract` on scikit-learn networks, with default options but for those that a case names.
The tables of categories have 3,000 rows. The two processes get no setting for BLAS.
"""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed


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


OBSERVED = {"constraint": "observed"}
CASES: dict[str, tuple[Any, int, int, dict[str, Any]]] = {
    "500 rows of 3,000 numbers": (numbers, 500, 3000, {}),
    "the same, a scorecard": (numbers, 500, 3000, {"method": "scorecard"}),
    "the same, timeout=2": (numbers, 500, 3000, {"timeout": 2}),
    "500 rows of 10,000 numbers": (numbers, 500, 10_000, {}),
    "500 rows of 10,001 numbers": (numbers, 500, 10_001, {}),
    "a million rows of 20 numbers, timeout=3": (numbers, 1_000_000, 20, {"timeout": 3}),
    "60 related categories, observed": (categories, 3000, 60, OBSERVED),
    "200 related categories, observed": (categories, 3000, 200, OBSERVED),
    "the same, timeout=3": (categories, 3000, 200, OBSERVED | {"timeout": 3}),
    "the same, exact, timeout=1": (
        categories,
        3000,
        200,
        OBSERVED | {"method": "exact", "timeout": 1},
    ),
}


def outcome(model: Any, X: Any, options: dict[str, Any]) -> str:
    try:
        return type(pyrulex.extract(model, X, **options)).__name__
    except pyrulex.LimitError:
        return "LimitError"


def run(name: str) -> list[Any]:
    make, rows, columns, options = CASES[name]
    return [name, *timed(outcome, *make(rows, columns), options), peak_megabytes()]


def distil_after(start: Any) -> float:
    model, X = numbers(3000, 36)
    pyrulex.extract(model, X[:50], effort=0.01)  # which loads the compiled loops
    start.wait()
    return timed(pyrulex.extract, model, X, splits="sparse")[1]


def at_once(count: int) -> float:
    """The longest time of so many sparse distillations, each in a process with BLAS as it comes."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.pop(name, None)
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        return max(pool.map(distil_after, [manager.Barrier(count)] * count))


def main() -> None:
    print_header(["case", "result", "seconds", "peak MB"])
    for case in CASES:
        print_row(on_one_core(run, case))
    print()
    print_header(["sparse distillation, 36 features", "alone, s", "two at once, s", "ratio"])
    alone, both = at_once(1), at_once(2)
    print_row(["3,000 rows", alone, both, both / alone])


if __name__ == "__main__":
    main()
