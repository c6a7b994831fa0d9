"""Counterfactuals on wide and deep networks, against two simple ways to find one."""

import argparse
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import pyrulex
from experiments import mixed_cases
from experiments.measure import on_one_core, print_header, print_row, timed

_GRID = 200  # values that are tried for each number, and as many again near the row's own
_SAME = (
    1.001  # the factor within which two distances are equal, since ours are rounded to few digits
)


def distances(rows: Any, row: Any, train: Any) -> Any:
    """The audit's distance: each number's change in standard deviations, and 1 for each other."""
    numbers = list(train.select_dtypes("number"))
    others = [name for name in train if name not in numbers]
    moved = (rows[numbers] - row[numbers]).abs() / train[numbers].std(ddof=0)
    return moved.sum(axis=1).astype(float) + (rows[others] != row[others]).sum(axis=1)


def one_feature_changes(row: Any, train: Any) -> Any:
    """The row with each value of each category in turn, and with a grid of values of each
    number."""
    parts = []
    for name, column in train.items():
        values = column.unique()
        if pd.api.types.is_numeric_dtype(column):
            low, high = column.min(), column.max()
            near = np.geomspace(1e-4, 1, _GRID // 2) * (high - low)
            values = np.r_[np.linspace(low, high, _GRID), row[name] + near, row[name] - near].clip(
                low, high
            )
            values = np.unique(values.round() if (column % 1 == 0).all() else values)
        parts.append(pd.DataFrame({**row, name: values}))
    return pd.concat(parts, ignore_index=True)


def of_case(folder: Path | None, name: str, count: int, timeout: float) -> list[Any]:
    model, train, test = mixed_cases.load(folder, name)
    audit, answers = pyrulex.audit(model, train), model.predict(train)
    seconds, nearest, beyond_one, beyond_row, ratios = [], 0, 0, 0, []
    for k, label in enumerate(model.predict(test[:count])):
        row = test.iloc[k]
        found, took = timed(audit.counterfactual, row, timeout=timeout)
        changes = one_feature_changes(row, train)
        by_one = distances(changes[model.predict(changes) != label], row, train).min()
        by_row = distances(train[answers != label], row, train).min()
        seconds.append(took)
        nearest += found.nearest
        beyond_one += bool(found.distance > by_one * _SAME)
        beyond_row += bool(found.distance > by_row * _SAME)
        ratios.append(found.distance / np.fmin(by_one, by_row))
    return [name, count, median(seconds), nearest, beyond_one, beyond_row, float(np.mean(ratios))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with mixed/*.npz")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="default: all")
    parser.add_argument("--rows", type=int, default=50, help="test rows a network")
    parser.add_argument("--timeout", type=float, default=5, help="seconds a row")
    options = parser.parse_args()
    further = ["further than one feature", "further than a row", "mean ratio to the better"]
    print_header(["case", "rows", "median s", "proven nearest", *further])
    for name in options.only or mixed_cases.names(options.cases):
        print_row(on_one_core(of_case, options.cases, name, options.rows, options.timeout))


if __name__ == "__main__":
    main()
