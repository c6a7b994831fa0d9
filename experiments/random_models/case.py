"""A model to try, and the small spaces of inputs that the models take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.random import Generator

T = TypeVar("T")


@dataclass
class Case:
    """`source` is a model or its file, and `answer` asks its own library about some of `rows`.

    `rows` are all the inputs there are. `steps` name what the model was made of.
    """

    source: Any
    rows: Any
    answer: Callable[[Any], np.ndarray]
    steps: list[str]
    options: dict[str, Any] = field(default_factory=dict)


def pick(random: Generator, choices: Sequence[T]) -> T:
    return choices[int(random.integers(len(choices)))]


def all_inputs(random: Generator, categories: int = 0) -> pd.DataFrame:
    """Every combination of some flags and whole numbers "n0", ..., and categories "c0", ...

    One space in ten is too large for one block, so that bounds settle parts of it.
    """
    columns: dict[str, Sequence[Any]] = {
        f"c{i}": ["red", "green", "blue", "dark grey"][: random.integers(2, 5)]
        for i in range(categories)
    }
    flag, least = pick(random, [(0, 1), (0, 1), (-1, 1)]), 20_000 if random.random() < 0.1 else 150
    while len(columns) < categories + 3 or np.prod([*map(len, columns.values())]) < least:
        start = pick(random, [-2, 0, 1, 20])
        numbers = range(start, start + random.integers(3, 6))
        columns[f"n{len(columns) - categories}"] = numbers if random.random() < 0.3 else flag
    return pd.DataFrame(product(*columns.values()), columns=list(columns))


def take(rows: Any, places: Any) -> Any:
    return rows.iloc[places] if isinstance(rows, pd.DataFrame) else rows[places]


def some_rows(random: Generator, rows: Any) -> Any:
    """A few rows, in which each column still has all its values."""
    order = random.permutation(len(rows))
    firsts = [np.unique(column, return_index=True)[1] for column in np.asarray(take(rows, order)).T]
    return take(rows, order[np.unique(np.concatenate([np.arange(30), *firsts]))])


def decided(scores: np.ndarray, cut: float) -> np.ndarray:
    """The class that scores stand for: the largest, or whether a single one is above the cut."""
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > cut).astype(int)
