"""One model with its table, its valid inputs, and its own answer to each of them."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import pyrulex
from experiments.random_models.case import pick
from experiments.random_questions.formulas import TRUE, Formula, compared, condition
from experiments.random_questions.models import CLASSES, HEADS, Model
from experiments.random_questions.tables import Column, all_rows, frame, is_gap


class FalseAnswer(Exception):
    """The model contradicts what pyrulex said."""


def require(is_true: Any, complaint: str) -> None:
    if not is_true:
        raise FalseAnswer(complaint)


class Case:
    """`grid` has every combination of the columns' values, and `valid` marks the valid inputs.

    The grid `is_complete` unless some column has more values than can be listed. It can then still
    refute a proof, but not show that an example is missing or that a claim is vacuous.
    """

    def __init__(self, random: Generator, model: Model) -> None:
        self.model, self.can_prove = model, True
        self.columns = [column.around(model.edges.get(column.name, ())) for column in model.columns]
        self.names = [column.name for column in self.columns]
        self.shape = [len(column.values) for column in self.columns]
        self.is_complete = all(column.is_complete for column in self.columns)
        self.is_regression = model.head == "value"
        self.grid = all_rows(self.columns)
        self.frame = frame(self.columns, self.grid)
        self.answers = model.answers(self.frame)
        self.limits: dict[str, Any] = {}
        self.limit, shown = self._draw_limits(random)
        self.valid = self.limit.holds(self.grid, None)
        self.in_X = self._draw_rows(random, shown)
        self.X = self.frame.iloc[self.in_X].reset_index(drop=True)
        self._places = {row.tobytes(): k for k, row in enumerate(self.grid)}

    def __str__(self) -> str:
        columns = [f"{c.name} ({c.dtype}): {c.values}" for c in self.model.columns]
        return "; ".join([self.model.head, *self.model.steps, *columns, str(self.limits)])

    def _draw_limits(self, random: Generator) -> tuple[Formula, np.ndarray]:
        """What valid inputs meet, and the rows of the grid that X may have."""
        everything, chance = TRUE.holds(self.grid, None), random.random()
        if chance < 0.3:
            rule = condition(random, self.columns).implies(condition(random, self.columns))
            kept = rule.holds(self.grid, None)
            if [len(np.unique(held)) for held in self.grid[kept].T] == self.shape:
                self.limits["constraint"] = rule.text
                return rule, kept
        numbers = [j for j, c in enumerate(self.columns) if c.is_number and c.is_clean]
        if chance > 0.8 and numbers:
            column = self.columns[j := pick(random, numbers)]
            is_wider = random.random() < 0.5  # than the range of X
            low, high = column.values[0 if is_wider else 1], column.values[-1]
            self.limits["ranges"] = {column.name: (low, high)}
            shown = self.grid[:, j] < high if is_wider else everything
            return compared(column, j, ">=", low), shown
        return TRUE, everything

    def _draw_rows(self, random: Generator, shown: np.ndarray) -> np.ndarray:
        """A few rows of the grid, in which each column still has all its values."""
        order = random.permutation(np.flatnonzero(shown))
        firsts = [np.unique(held, return_index=True)[1] for held in self.grid[order].T]
        return order[np.unique(np.concatenate([np.arange(min(30, len(order))), *firsts]))]

    @cached_property
    def audit(self) -> Any:
        return self._proving_audit(self.model.options | self.limits)

    @cached_property
    def audit_of_values(self) -> Any:
        """An audit that reads the model's outputs as the numbers y0, y1, ..."""
        return self._proving_audit(self.model.options | self.limits | {"output": "value"})

    def _proving_audit(self, options: dict[str, Any]) -> Any:
        """Every model here should be read, so an audit as a black box counts as a refusal."""
        audit = pyrulex.audit(self.model.source, self.X, **options)
        if not audit.can_prove:
            raise pyrulex.InputError(audit.guarantee.cause)
        return audit

    @cached_property
    def black_box(self) -> "Case":
        """This case, with an audit that gets the model only as a function."""
        options = self.limits | {"output": self.model.head}
        if self.model.head not in ("value", "independent"):
            options |= {"output": "probability", "class_names": CLASSES[: self.outputs.shape[1]]}
            options |= {"threshold": self.model.threshold} if self.model.threshold != 0.5 else {}
        hidden = copy(self)
        hidden.can_prove = False
        # Behind a function, nothing but its dtype shows that an embedding's index is no number.
        rows = self.X.astype({"index": "category"}) if "index" in self.names else self.X
        hidden.audit = pyrulex.audit(self.model.outputs, rows, **options)
        return hidden

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.model.outputs(self.frame)

    @cached_property
    def diagram(self) -> Any:
        options = self.model.options | self.limits
        return pyrulex.extract(self.model.source, self.X, "exact", **options)

    @cached_property
    def noise(self) -> float:
        """How much a score may depend on the batch in which its row is run."""
        return 200 * self._precision if self.model.dtype != float else 1e-9 + self.rounding / 100

    @cached_property
    def rounding(self) -> float:
        """How far rounding may move a score. Questions about pairs ignore flips within it."""
        size = np.nanmax(abs(self.grid), axis=0) / np.nanstd(self.grid, axis=0)
        return float(2000 * self._precision * size.max())

    @property
    def _precision(self) -> float:
        return float(np.finfo(self.model.dtype).eps)

    @cached_property
    def margins(self) -> np.ndarray:
        if self.is_regression:
            return np.full(len(self.grid), np.inf)
        return self.model.margins(self.frame)

    @cached_property
    def clear(self) -> np.ndarray:
        """The valid inputs whose answer does not depend on their batch."""
        return self.valid & (self.margins > self.noise)

    @property
    def possible_answers(self) -> list[Any]:
        if self.is_regression:
            return [-np.inf, np.inf]
        head = self.model.head
        return list(range(4 if head == "independent" else max(HEADS[head][0], 2)))

    def answer_is(self, answer: int) -> Formula:
        if self.model.head != "independent":
            return Formula(f'"{CLASSES[answer]}"', lambda _, answers: answers == answer)
        text = " and ".join(self.spelt(answer))
        return Formula(text, lambda _, answers: answers == answer)

    def spelt(self, answer: int) -> Any:
        """An answer as the label of a rule."""
        if self.model.head == "independent":
            return tuple(f"y{k}" if answer >> k & 1 else f"not y{k}" for k in range(2))
        return CLASSES[answer]

    def predicted(self, answers: Any) -> np.ndarray:
        """Answers as `predict` gives them."""
        if self.model.head == "independent":
            return np.stack([answers & 1, answers & 2], axis=-1) > 0
        return np.array(CLASSES)[answers]

    def some_row(self, random: Generator) -> int:
        """The place of a valid input in the grid; mostly that of a row of X."""
        among = self.in_X if random.random() < 0.7 else np.arange(len(self.grid))
        return int(random.choice(among[self.clear[among]]))

    def shown(self, chosen: np.ndarray) -> str:
        """The first of some rows of the grid, for a complaint."""
        k = int(chosen.argmax())
        row = self.frame.iloc[[k]].to_dict("records")[0]
        return f"{chosen.sum()} inputs, such as {row} with the answer {self.answers[k]}"

    def require_none(self, chosen: np.ndarray, complaint: str) -> None:
        if chosen.any():
            raise FalseAnswer(f"{complaint}: {self.shown(chosen)}")

    def example(self, returned: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """A returned input as a table of one row, and the model's answer to it as it was returned.

        It must be a valid input.
        """
        row = np.array([[_held(column, returned[column.name]) for column in self.columns]])
        require(self.limit.holds(row, None)[0], f"{dict(returned)} breaks {self.limit.text}")
        place = self._places.get(row.tobytes())
        if place is not None and not (self.model.edges or self.gaps(row[0]).any()):
            return row, self.answers[[place]]  # neither a dtype nor a spelling can matter here
        return row, self.model.answers(self.as_returned(returned))

    def require_origin(self, example: Any, is_row: bool, about: str) -> None:
        """Check that an example is its `row` of X with its `changes`; with none if `is_row`."""
        moved = self.changed(self.example(example)[0], self.grid[self.in_X[example.row]])[0]
        is_listed = np.array([name in example.changes for name in self.names])
        # A gap or a spelling may come back as another one, if the model treats them alike.
        is_clean = np.array([column.is_clean for column in self.columns])
        is_right = (moved == is_listed)[is_clean].all() and not (is_row and example.changes)
        require(is_right, f"{about} by {example}, from row {example.row} with {example.changes}")

    def as_returned(self, returned: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({c.name: _as_returned(c, returned[c.name]) for c in self.columns})

    def gaps(self, row: np.ndarray) -> np.ndarray:
        return np.array([c.gaps(held) for c, held in zip(self.columns, row, strict=True)])

    def changed(self, rows: np.ndarray, row: np.ndarray) -> np.ndarray:
        """For each of the rows and each column, whether it differs from the one `row`."""
        return ~((rows == row) | (np.isnan(rows) & np.isnan(row)))


def _as_returned(column: Column, value: Any) -> pd.Series:
    """A real number keeps the type in which it came. A whole one loses nothing in that of X."""
    dtype = object if column.is_category else column.dtype if column.kind == "whole" else None
    return pd.Series([value], dtype=dtype)


def _held(column: Column, value: Any) -> float:
    """A returned value as the checks hold it. It must be a valid value of its column."""
    complaint = f"{value!r} is no valid value of {column.name}"
    if column.is_category:
        same = [k for k, own in enumerate(column.values) if repr(own) == repr(value)]
        gaps = [k for k, own in enumerate(column.values) if is_gap(own) and is_gap(value)]
        require(same + gaps, complaint)
        return (same + gaps)[0]
    if is_gap(value):
        require(np.isnan(column.axis).any(), complaint)
        return np.nan
    require(np.nanmin(column.axis) <= float(value) <= np.nanmax(column.axis), complaint)
    require(column.kind == "real" or value == int(value), complaint)
    return float(value) + 0.0
