"""A generated table of numbers, categories and gaps, with a pipeline trained on it."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROWS, COLUMNS = 3000, 10  # the usual size


class Case(NamedTuple):
    model: Any
    X: Any

    def saved(self, folder: Path) -> tuple[Path, Path]:
        """The files of the model and of the rows."""
        model, rows = folder / "mixed.skops", folder / "mixed.csv"
        skops.io.dump(self.model, model)
        self.X.to_csv(rows, index=False)
        return model, rows


def mixed_case(
    seed: int,
    rows: int = ROWS,
    columns: int = COLUMNS,
    hidden: tuple[int, ...] = (32, 16),
    labels: int = 1,
) -> Case:
    """Of each five columns, two are reals, one with gaps; one is whole; and two are categories.

    Later columns matter less. The network learns from the first `ROWS` rows, which are the same for
    any number of rows. It answers "no" or "yes", or else gives several independent labels.
    """
    table, score = {}, np.zeros((rows, labels))
    for i in range(columns):
        values, gaps, effects = map(np.random.default_rng, ([seed, i, k] for k in range(3)))
        z, weights = values.normal(size=rows), effects.uniform(0.5, 1.5, labels) / (1 + i / 2)
        if i % 5 in (0, 1):
            is_gap = gaps.random(rows) < 0.05 * (i % 5)
            table[f"real{i}"] = np.where(is_gap, np.nan, (100 + 20 * z).round(2))
        elif i % 5 == 2:
            table[f"whole{i}"] = (45 + 12 * z).clip(18, 80).astype(int)
        else:
            count = 2 if i % 5 == 3 else 8
            codes = (1000 * abs(z)).astype(int) % count
            table[f"kind{i}"], z = np.array([*"abcdefgh"])[codes], effects.normal(size=count)[codes]
        score += np.outer(z if i % 2 == 0 else abs(z) - 0.8, weights)
    X = pandas.DataFrame(table)
    noisy = score[:ROWS] + np.random.default_rng(seed).normal(0, 0.3, score[:ROWS].shape)
    y = noisy > np.median(noisy, axis=0)
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(X.select_dtypes("number"))),
        (OneHotEncoder(sparse_output=False), list(X.select_dtypes(exclude="number"))),
    )
    model = make_pipeline(steps, MLPClassifier(hidden, alpha=0.1, max_iter=40, random_state=seed))
    with warnings.catch_warnings(action="ignore"):  # it need not converge
        model.fit(X[:ROWS], y if labels > 1 else np.where(y[:, 0], "yes", "no"))
    return Case(model, X)


def sized_case(large: bool, seed: int, labels: int = 1) -> Case:
    """The case with the usual rows, or ten times as many."""
    return mixed_case(seed, ROWS * (10 if large else 1), labels=labels)
