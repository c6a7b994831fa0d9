"""Checking a claim on the rows of X, in random order and as far as time allows."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.deadline import Budget, TimeUp
from pyrulex._util.lazy import Lazy
from pyrulex._util.parallel import one_blas_thread
from pyrulex.constraints import TRUE, Constraint, all_of, any_of
from pyrulex.constraints.formula import Implies, conjuncts
from pyrulex.data.identifiers import identifiers
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, Array, differs
from pyrulex.errors import LimitError
from pyrulex.results.effects import Changes, Effects, Outcomes
from pyrulex.results.guarantee import percent
from pyrulex.results.measured_rules import Segment, find_segments
from pyrulex.results.spelling import Row, plural

_FIRST_ROWS, _MOST_CELLS = 32, 400_000  # rows in the first batch; rows x features in any batch


@lru_cache(4)
def shuffled(count: int) -> Array:
    """Return the numbers below `count` in a random order, which is the same on every run."""
    return np.random.default_rng(0).permutation(count)


def premise_of(claim: Constraint) -> Constraint:
    """Return the condition under which a claim says anything: "a" for "a -> b", else TRUE."""
    if isinstance(claim, Implies):
        return all_of([claim.parts[0], premise_of(claim.parts[1])])
    premises = [premise_of(part) for part in parts] if len(parts := conjuncts(claim)) > 1 else []
    return any_of(premises) if premises and TRUE not in premises else TRUE


@dataclass(frozen=True, eq=False)
class DataRows:
    """The rows of X, as a result or an audit holds them.

    Attributes:
        schema: the features.
        codes: the encoded rows.
        valid: for each row, whether it is a valid input.
        decode: turns one encoded row into a dict of values, in the types of X.
        ids: the name of the user's column of ids, and its values; or None.
    """

    schema: Schema
    codes: Array
    valid: Array
    decode: Callable[[Array], Row]
    ids: tuple[str, Array] | None = None

    def name(self, position: int) -> str:
        """Say what the user calls a row: by its id if there are ids, and else as "row 13"."""
        return f"row {position}" if self.ids is None else f"{self.ids[0]} {self.ids[1][position]}"

    @property
    def numbering(self) -> str:
        """A sentence that says how `name` refers to rows."""
        if self.ids is None:
            return "Rows are counted from 0, so row 0 is the first line below the header."
        return f"Rows are named by their {self.ids[0]}."

    @cached_property
    def spreads(self) -> Array:
        """Each feature's standard deviation, or 1 for a constant feature."""
        present = (column[~np.isnan(column)] for column in self.codes.T)
        return np.array([(own.std() if len(own) else 0) or 1 for own in present])

    @cached_property
    def identifying(self) -> frozenset[str]:
        """The names of the features whose values may identify a row."""
        return frozenset(identifiers(self.schema, self.codes))

    def distances(self, first: Array, second: Array) -> Array:
        """Measure how far apart encoded inputs are, row by row.

        A number adds its change over its standard deviation, and any other changed value adds 1.
        """
        steps = abs(first - second) / self.spreads
        is_number = np.array([not feature.discrete for feature in self.schema.features])
        return np.where(is_number & ~np.isnan(steps), steps, differs(first, second)).sum(axis=1)


class RowCounts(NamedTuple):
    """How the rows of X stand to a claim.

    Attributes:
        total: all rows.
        invalid: those that are not valid inputs. They are not checked, and refute nothing.
        checked: the valid rows that were checked, which are all of them unless the time ran out.
        relevant: the checked rows that meet the claim's premise and its `where`.
        broken: those of them that break the claim.
        left_open: those of them for which that could not be decided.
    """

    total: int
    invalid: int
    checked: int
    relevant: int
    broken: int
    left_open: int

    @property
    def unchecked(self) -> int:
        """The number of valid rows that the time did not reach."""
        return self.total - self.invalid - self.checked

    @property
    def rate(self) -> float:
        """The share of the relevant rows that break the claim; 0 if there are none."""
        return self.broken / (self.relevant or 1)

    def __str__(self) -> str:
        checked = f"the {plural(self.checked, 'random row' if self.unchecked else 'row')} checked"
        share = f" ({percent(self.broken, self.relevant)})" if self.broken else ""
        broken = f"{self.broken:,}" if self.broken else "none"
        if self.relevant == self.checked:
            parts = [f"it fails on {broken} of {checked}{share}"]
        elif self.relevant:
            parts = [f"it applies to {self.relevant:,} of {checked}, and fails on {broken}{share}"]
        else:
            parts = [f"it applies to none of {checked}"]
        rest = (
            (self.left_open, "left open"),
            (self.unchecked, "not reached in the time"),
            (self.invalid, "left out as invalid"),
        )
        return "; ".join(parts + [f"{plural(n, 'row')} {what}" for n, what in rest if n])


@dataclass(frozen=True, eq=False)
class FoundRows:
    """What is known so far about the rows of X that break a claim.

    Attributes:
        rows: whether each row does. Rows that were not reached, or were left open, are masked.
        counts: how many rows do, and how many were checked.
        effects: which answer becomes which on them, if the claim is about a change.
        segments: gives the rules that say where they are.
    """

    rows: np.ma.MaskedArray
    counts: RowCounts
    effects: Effects
    segments: Lazy[tuple[Segment, ...]]


class Checked(NamedTuple):
    """The result of checking a batch of valid rows, with an entry for each in the three masks.

    `changes` has each different change of a row's answer once, if the claim is about a change.
    """

    relevant: Array
    broken: Array
    left_open: Array | bool = False
    changes: Changes | None = None


class RowSearch(ABC):
    """Finds the rows of X that break a claim. A subclass says how a batch of rows is checked.

    Rows are checked in random order, so those that the time reaches are a fair sample. Each call
    goes on where the last one stopped.

    Args:
        data: the rows.
        outcomes: the names of the answers, for a claim about changes of the answer.
    """

    valued: Sequence[str] = ()  # the features by whose values the effects are split
    is_swap = False  # as in `Effects`

    def __init__(self, data: DataRows, outcomes: Outcomes | None = None) -> None:
        self.data, self.outcomes = data, outcomes
        self._changes: list[Changes] = []
        self._known: _Masks | None = None
        self._found: FoundRows | None = None

    @abstractmethod
    def check(self, positions: Array, budget: Budget) -> Checked:
        """Check the valid rows at these positions, or raise a LimitError if the time runs out."""

    def within(self, timeout: float | None) -> FoundRows:
        """Check more rows for up to `timeout` seconds, and return all that is known of them."""
        for _ in self._batches(Budget.of(timeout)):
            pass
        if self._found is None:
            self._found = self._summary()
        return self._found

    def first_broken(self, budget: Budget) -> Array:
        """Check rows until some break the claim, and return the positions of all known to do so."""
        if not self._masks.broken.any():
            next((None for own in self._batches(budget) if own.broken.any()), None)
        return np.flatnonzero(self._masks.broken)

    def record(self, positions: Array, checked: Checked) -> None:
        """Keep the result of checking the valid rows at these positions."""
        masks, self._found = self._masks, None
        masks.reached[positions], masks.relevant[positions] = True, checked.relevant
        masks.broken[positions] = checked.broken
        masks.left_open[positions] = checked.left_open & ~checked.broken
        if checked.changes is not None:
            self._changes.append(checked.changes._replace(row=positions[checked.changes.row]))

    def start(self) -> None:  # noqa: B027
        """Record what is known of the rows without checking them. This is called at most once."""

    @property
    def _masks(self) -> _Masks:
        if self._known is None:
            self._known = _Masks(~self.data.valid, *np.zeros((3, len(self.data.codes)), bool))
            self.start()
        return self._known

    def _batches(self, budget: Budget) -> Iterator[Checked]:
        """Check and record the rows that are still waiting, and yield the result of each batch."""
        reached, size = self._masks.reached, _FIRST_ROWS
        if reached.all():
            return
        waiting = shuffled(len(reached))[~reached[shuffled(len(reached))]]
        most = max(_FIRST_ROWS, _MOST_CELLS // len(self.data.schema))
        with one_blas_thread(), suppress(LimitError):
            while len(waiting):
                start, (chosen, waiting) = time.monotonic(), np.split(waiting, [size])
                require_time(budget)
                self.record(chosen, checked := self.check(chosen, budget))
                yield checked
                # An interrupted batch is lost, so batches shrink as the time limit nears.
                is_quick = 16 * (time.monotonic() - start) < (budget.seconds or inf)
                size = min(4 * size, most) if is_quick else max(size // 2, _FIRST_ROWS)

    def _summary(self) -> FoundRows:
        data = self.data
        reached, relevant, broken, left_open = (mask.copy() for mask in self._masks)
        sums = (~data.valid, reached & data.valid, relevant, broken, left_open)
        return FoundRows(
            np.ma.array(broken, mask=left_open | ~reached),
            RowCounts(len(broken), *(int(mask.sum()) for mask in sums)),
            self._effects(),
            Lazy(partial(find_segments, data.schema, data.codes, broken, reached)),
        )

    def _effects(self) -> Effects:
        """Count the recorded changes by their two outcomes and the row's `valued` features."""
        if not self._changes or self.outcomes is None:
            return Effects((), tuple(self.valued))
        data, (rows, before, after) = (
            self.data,
            map(np.concatenate, zip(*self._changes, strict=True)),
        )
        values = data.codes[rows][:, [data.schema.index[name] for name in self.valued]]
        keys = np.column_stack([before, after, np.where(np.isnan(values), inf, values)])
        _, first, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        listed = []
        for k, count in zip(first.tolist(), counts.tolist(), strict=True):
            own: Any = tuple(map(self._value, self.valued, values[k].tolist()))
            value = own[0] if len(own) == 1 else own or None
            listed.append(self.outcomes.effect(int(before[k]), int(after[k]), count, value))
        listed.sort(key=lambda effect: -effect.rows)
        return Effects(tuple(listed), tuple(self.valued), self.is_swap)

    def _value(self, name: str, code: float) -> Any:
        """Decode one value of a feature, with NaN for a missing one."""
        value = self.data.schema[name].value(code)
        return np.nan if value is MISSING else value


class _Masks(NamedTuple):
    """For each row of X, what a RowSearch knows of it. An invalid row counts as reached."""

    reached: Array
    relevant: Array
    broken: Array
    left_open: Array


def require_time(budget: Budget) -> None:
    """Raise a TimeUp error if the budget is spent."""
    if budget.is_spent:
        raise TimeUp("the time ran out while rows were checked")
