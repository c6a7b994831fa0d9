"""The answers to questions about all valid inputs, as diagrams and audits both give them."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from html import escape
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from pyrulex._util.options import positive
from pyrulex._util.progress import phase
from pyrulex.constraints import word
from pyrulex.data.values import Array, is_gap
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.results.spelling import answer_text, differing, in_notebook, inputs_table, spelt

Row = dict[str, Any]
_ROW_SECONDS = 15.0
_PICKLE_SECONDS = 2.0  # for finding a verdict's rows when it is pickled
_MOST_ENDS = 5  # that a verdict prints


def _listed(row: Row) -> str:
    return ", ".join(
        f"{word(name)} is missing" if is_gap(value) else f"{word(name)} = {spelt(value)}"
        for name, value in row.items()
    )


class Counterfactual(dict[str, Any]):
    """A valid row, by name, that gets `label`. It differs from the `original` in `changes` only.

    `nearest` says that its `distance` is proven to be the least: exactly for a diagram, where it is
    the number of changes, and to within 1% for an audit.
    """

    def __init__(
        self,
        row: Row,
        changes: Row,
        label: Any,
        nearest: bool = True,
        distance: float | None = None,
    ) -> None:
        super().__init__(row | changes)
        self.original = row
        self.changes = changes
        self.label = label
        self.nearest = nearest
        self.distance = len(changes) if distance is None else distance

    def __str__(self) -> str:
        changes = _listed(self.changes) or "no change"
        return f"with {changes} the answer is {self.label}{self._doubt}"

    def __repr__(self) -> str:
        return super().__repr__() + self._doubt

    @property
    def _doubt(self) -> str:
        return "" if self.nearest else " (this may not be the nearest change)"

    @property
    def kind(self) -> str:
        return "Nearest change" if self.nearest else "A change that may not be the nearest"

    def _repr_html_(self) -> str:
        table = inputs_table({"given": self.original, "changed": self})
        label = escape(answer_text(self.label))
        return in_notebook(f"<p>{self.kind}: the answer becomes <b>{label}</b>.</p>{table}")


class ProofEnd(NamedTuple):
    """A proof says nothing of inputs whose `feature` is on this `side` of `value`, where its range
    ends."""

    feature: str
    side: Literal["below", "above"]
    value: Any

    def __str__(self) -> str:
        return f"{word(self.feature)} {self.side} {spelt(self.value)}"


@dataclass(frozen=True)
class Verdict:
    """What is known of a claim about all valid inputs. It is true only if the claim is proven.

    A refuted claim has a `counterexample`. An undecided one may have an `open_input`, whose answer
    it depends on. A vacuous claim, or a conjunct of it, names the answer but holds whatever that
    is; `cause` says why. A proven claim has `ends` wherever it runs past the range of a number.
    """

    status: Literal["proven", "refuted", "undecided", "vacuous"]
    counterexample: Row | None = None
    open_input: Row | None = None
    cause: str | None = None
    ends: tuple[ProofEnd, ...] = ()

    def __bool__(self) -> bool:
        return self.status == "proven"

    def __str__(self) -> str:
        if self.counterexample is not None:
            return f"fails on {_listed(self.counterexample)}"
        if self.open_input is not None:
            return f"undecided: there is no answer for {_listed(self.open_input)}"
        if self.status == "refuted":
            return "fails on some valid input"
        if self.status == "vacuous":
            return f"vacuous: {self.cause}"
        if not self.ends:
            return "holds on every valid input" if self else self.status
        ends = [str(end) for end in self.ends[:_MOST_ENDS]]
        if more := len(self.ends) - len(ends):
            ends.append(f"what lies beyond {more:,} more ends")
        return f"holds on every valid input; the proof does not cover {', or '.join(ends)}"

    @property
    def sentence(self) -> str:
        """The finding as a sentence about the claim, to follow its status."""
        if self.cause is not None:
            return f"{self.cause[0].upper()}{self.cause[1:]}."
        return "Neither proven nor refuted." if self.status == "undecided" else f"It {self}."

    @property
    def example_table(self) -> str:
        """The input that refutes the claim, as HTML; empty if there is none."""
        example = self.counterexample
        return "" if example is None else inputs_table({"counterexample": example})

    def _repr_html_(self) -> str:
        if table := self.example_table:
            detail = "It fails on this example."
        elif self.open_input is not None:
            detail = f"There is no answer for {_listed(self.open_input)}."
        else:
            detail = self.sentence
        return in_notebook(f"<p><b>{self.status.capitalize()}.</b> {escape(detail)}</p>{table}")


@dataclass(frozen=True)
class _Pickled:
    """Stands for the search of a pickled verdict. It gives what was found, or raises the error."""

    found: Any

    def __call__(self, timeout: float | None) -> Any:
        if isinstance(self.found, Exception):
            raise self.found.with_traceback(None)
        return self.found


def _not_kept(what: str) -> _Pickled:
    return _Pickled(
        InputError(
            f"this verdict was pickled without its {what}, and has no model to ask. Use {what} "
            "before pickling it, or put the question to the audit or the diagram again"
        )
    )


class FoundRows(NamedTuple):
    """For each row of X, whether it is one of a pair, and whether the time `reached` it.

    `rows` has a mask on the rows that were not reached, and on those whose search was left open.
    """

    rows: np.ma.MaskedArray
    reached: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        """For rows that were all reached."""
        return cls(np.ma.asarray(rows), np.ones(len(rows), bool))


@dataclass(frozen=True, kw_only=True)
class PairVerdict(Verdict):
    """The verdict on a claim about pairs of valid inputs that differ in one feature.

    A refuted claim has a `pair`, which gets the two `labels`. If it `ignores_rounding`, a proof
    does not speak of pairs whose scores are both within rounding of the boundary.

    A pickle holds neither the model nor X. It keeps `rows` if they are known or take at most two
    seconds to find, and the last `share()`.
    """

    pair: tuple[Row, Row] | None = None
    labels: tuple[Any, Any] | None = None
    ignores_rounding: bool = False
    find_rows: Callable[[float | None], FoundRows] = field(repr=False, compare=False)
    find_share: Callable[[float], tuple[float, float]] | None = field(
        default=None, repr=False, compare=False
    )

    @cached_property
    def rows(self) -> Array:
        """For each row of X, whether it is one of such a pair; a LimitError after 15 seconds.

        If the search of some rows was left open, it is a masked array with a mask on those.
        """
        with phase("finding the rows"):
            found, reached = self.find_rows(_ROW_SECONDS)
        if not reached.all():
            raise LimitError(
                f"only {reached.sum():,} of {len(found):,} rows were searched in {_ROW_SECONDS:g} "
                "s. rows_within(timeout) goes on from there, and gives those that it reaches"
            )
        return found if np.ma.is_masked(found) else np.asarray(found.data)

    @phase("finding the rows")
    def rows_within(self, timeout: float | None = 10) -> np.ma.MaskedArray:
        """`rows`, with a mask also on those that the time does not reach. None is no limit.

        Rows are searched in random order, so the `mean()` estimates that of all.
        """
        limit = None if timeout is None else positive("timeout", timeout)
        return self.find_rows(limit).rows

    @phase("bounding the share")
    def share(self, timeout: float = 10) -> tuple[float, float]:
        """Proven bounds on the share of valid inputs that are one of such a pair.

        Each feature is uniform over its values or its range.
        """
        if self.find_share is None:
            raise InputError("only the verdict of independent() has a share")
        vars(self)["_last_share"] = bounds = self.find_share(positive("timeout", timeout))
        return bounds

    def __getstate__(self) -> dict[str, Any]:
        state = {own.name: getattr(self, own.name) for own in fields(self)}
        if not isinstance(self.find_rows, _Pickled):
            state["find_rows"] = self._pickled_rows()
        if self.find_share is not None and not isinstance(self.find_share, _Pickled):
            bounds = (0.0, 0.0) if self else vars(self).get("_last_share")
            state["find_share"] = _not_kept("share()") if bounds is None else _Pickled(bounds)
        return state

    def _pickled_rows(self) -> _Pickled:
        if "rows" in vars(self):
            return _Pickled(FoundRows.of(self.rows))
        try:
            with suppress(LimitError):
                found = self.find_rows(_PICKLE_SECONDS)
                if found.reached.all():
                    return _Pickled(found)
        except (InputError, UndecidedError) as error:
            return _Pickled(error)
        return _not_kept("rows")

    def __copy__(self) -> Self:
        """A copy, unlike a pickle, can still search."""
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, pair=deepcopy(self.pair, memo))

    @property
    def example_table(self) -> str:
        if self.pair is None:
            return ""
        return inputs_table(
            {"one input": self.pair[0], "the other": self.pair[1]}, self.labels or ()
        )

    def __str__(self) -> str:
        if self.pair is None or self.labels is None:
            but = ", but for flips within rounding of the boundary" * self.ignores_rounding
            return super().__str__() + but * bool(self)
        first, second = self.pair
        changed = differing(first, second)
        rest = {name: value for name, value in first.items() if name not in changed}
        one, other = ({name: row[name] for name in changed} for row in self.pair)
        return (
            f"fails: {_listed(one)} gives {self.labels[0]}, but {_listed(other)} gives "
            f"{self.labels[1]}{f', with {_listed(rest)}' if rest else ''}"
        )


@dataclass(frozen=True)
class Comparison:
    """Of the `total` inputs that both answer, two results differ on `count`, such as `example`.

    `undecided` more inputs are valid for both, but lack the answer of one or both. Unless the
    inputs are `finite`, the three numbers count cells, and are not printed.
    """

    count: int
    total: int
    example: Row | None
    undecided: int = 0
    finite: bool = field(default=True, compare=False)

    def __str__(self) -> str:
        count, total, more = (
            f"{n:,}" if self.finite else "some" for n in (self.count, self.total, self.undecided)
        )
        noun = "inputs that both answer" if self.undecided else "valid inputs"
        inputs = f"{total if self.finite else 'the'} {noun}"
        rest = f"; {more} more are undecided" if self.undecided else ""
        if self.example is None:
            return f"they agree on all {inputs}{rest}"
        return f"they disagree on {count} of {inputs}, such as {_listed(self.example)}{rest}"
