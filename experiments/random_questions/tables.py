"""Random columns, as dirty as those of real tables.

The checks hold a row as a vector of floats: a number is itself, with NaN for a gap, and a category
is its position in the column's `values`. Only `frame` gives rows the user's dtypes and spellings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.registry import Registry

COLUMNS = Registry()
WORDS = ["fixed", "none", "part time", "NA"]


def is_gap(value: Any) -> bool:
    return value == "" if isinstance(value, str) else bool(pd.isna(value))


@dataclass(frozen=True)
class Column:
    """`kind` is "whole", "real", "flag", "text" or "ordered".

    `code` is a number that stands for a gap. `known` lists the categories that the model was
    trained on, if X has other spellings too.
    """

    kind: str
    values: Sequence[Any]
    dtype: Any
    code: int | None = None
    known: Sequence[Any] | None = None
    name: str = ""

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "real")

    @property
    def is_category(self) -> bool:
        return self.kind in ("text", "ordered")

    @property
    def axis(self) -> np.ndarray:
        """The values as the checks hold them."""
        return np.array(range(len(self.values)) if self.is_category else self.values, float)

    @property
    def is_complete(self) -> bool:
        """Whether `values` has every valid value, and not just some from a range."""
        if self.kind == "whole":
            return bool(np.nanmax(self.axis) - np.nanmin(self.axis) < np.isfinite(self.axis).sum())
        return self.kind != "real"

    @property
    def is_clean(self) -> bool:
        return self.code is None and self.known is None and not any(map(is_gap, self.values))

    def gaps(self, held: np.ndarray) -> np.ndarray:
        if self.is_category:
            return np.array(list(map(is_gap, self.values)))[held.astype(int)]
        return np.isnan(held)

    def cells(self, held: np.ndarray) -> pd.Series:
        raw = np.array(self.values, object)[held.astype(int)] if self.is_category else held
        return pd.Series(raw, dtype=raw.dtype).astype(self.dtype)

    def around(self, edges: Sequence[float]) -> "Column":
        """The column with the floats on both sides of each edge too, as far as its range goes."""
        if self.kind != "real":
            return self
        at = np.array(edges, self.dtype)
        near = np.concatenate([np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf)])
        inside = near[(near > np.nanmin(self.axis)) & (near < np.nanmax(self.axis))]
        return replace(self, values=np.unique(np.r_[self.axis, inside]).tolist())


def frame(columns: Sequence[Column], rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({c.name: c.cells(held) for c, held in zip(columns, rows.T, strict=True)})


def all_rows(columns: Sequence[Column]) -> np.ndarray:
    axes = np.meshgrid(*(column.axis for column in columns), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(columns))


def draw_columns(random: Generator, takes: Sequence[str]) -> list[Column]:
    """Three to five columns with at most 2,000 combinations. `takes` names the model's needs:
    "text" if it takes categories, and "dirt" if it takes gaps, codes and unknown spellings."""
    while True:
        kinds = [COLUMNS.draw(random, takes) for _ in range(random.integers(3, 6))]
        columns = [
            replace(kind.function(random), name=f"{kind.name}{k}") for k, kind in enumerate(kinds)
        ]
        has_number = any(column.is_number for column in columns)
        if has_number and np.prod([len(column.values) for column in columns]) <= 2000:
            return columns


def _run(random: Generator, start: int) -> list[int]:
    return list(range(start, start + random.integers(4, 10)))


def _takes_dirt(takes: Sequence[str]) -> bool:
    return "dirt" in takes


@COLUMNS.add(6)
def count(random: Generator) -> Column:
    dtype = pick(random, ["int64", "int64", "int32", "int8", "float32", "float64"])
    return Column("whole", _run(random, pick(random, [-3, 0, 0, 1, 18])), dtype)


@COLUMNS.add(0.5)
def large(random: Generator) -> Column:
    """Whole numbers such as timestamps, some of which float32 rounds."""
    return Column("whole", _run(random, pick(random, [10**5, 2**24, 1_700_000_000])), "int64")


@COLUMNS.add(2.5)
def real(random: Generator) -> Column:
    dtype, scale = pick(random, ["float32", "float64"]), pick(random, [0.1, 0.1, 1e-4, 1234.567])
    steps = random.choice(np.arange(2, 30), 5, replace=False)
    values = np.r_[1, steps] * scale - pick(random, [0, 0, 10 * scale])
    return Column("real", np.unique(values.astype(dtype)).tolist(), dtype)


@COLUMNS.add(2)
def flag(random: Generator) -> Column:
    return Column("flag", [False, True], "bool")


@COLUMNS.add(2, lambda takes: "text" in takes)
def text(random: Generator) -> Column:
    return Column("text", WORDS[: random.integers(2, 5)], pick(random, [object, "category"]))


@COLUMNS.add(1, _takes_dirt)
def ordered(random: Generator) -> Column:
    sizes = ["small", "mid", "large"]
    return Column("ordered", sizes, pd.CategoricalDtype(sizes, ordered=True))


@COLUMNS.add(1.5, _takes_dirt)
def holed(random: Generator) -> Column:
    column = pick(random, [count, real])(random)
    dtype = column.dtype if "float" in column.dtype else "float64"
    return replace(column, values=[*column.values, np.nan], dtype=dtype)


@COLUMNS.add(1.5, _takes_dirt)
def coded(random: Generator) -> Column:
    code = pick(random, [-1, -1, -999])
    return Column("whole", [code, *_run(random, 0)], pick(random, ["int64", "float64"]), code)


@COLUMNS.add(1.5, _takes_dirt)
def cased(random: Generator) -> Column:
    others = pick(random, [["Fixed"], ["Fixed", "NONE"], ["fixed "]])
    known = WORDS[:3] + others[: random.integers(2)]
    return Column("text", WORDS[:3] + others, object, known=known)


@COLUMNS.add(0.7, _takes_dirt)
def digits(random: Generator) -> Column:
    """Text that spells numbers, and one of them as a number."""
    return Column("text", ["1", "2", "3", 2], object, known=["1", "2", "3"])


@COLUMNS.add(1.5, _takes_dirt)
def blank(random: Generator) -> Column:
    """Text with up to three kinds of gap."""
    gaps = random.permutation(np.array([None, np.nan, ""], object))[: random.integers(1, 4)]
    values = [*WORDS[:2], *gaps]
    return Column("text", values, object, known=values[: random.integers(3, len(values) + 1)])
