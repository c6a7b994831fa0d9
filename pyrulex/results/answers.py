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
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.results.spelling import Row, differing, in_notebook, inputs_table, listed_values, spelt

_ROW_SECONDS = 15.0
_PICKLE_SECONDS = 2.0  # for finding a verdict's rows when it is pickled
_MOST_ENDS = 5  # that a verdict prints


class ProofEnd(NamedTuple):
    """An end of a range, where a proof stops: it does not cover `feature` on this `side` of
    `value`.
    """

    feature: str
    side: Literal["below", "above"]
    value: Any

    def __str__(self) -> str:
        return f"{word(self.feature)} {self.side} {spelt(self.value)}"


@dataclass(frozen=True)
class Verdict:
    """What is known about a claim on all valid inputs. It is true only if the claim is proven.

    Attributes:
        status: "proven", "refuted", "undecided" or "vacuous". A claim is vacuous if it, or one of
            its conjuncts, names the answer but holds whatever the answer is.
        counterexample: an input that breaks a refuted claim.
        open_input: an input without an answer, on which an undecided claim depends.
        cause: why a claim is vacuous, or why a black box leaves it undecided.
        ends: the ends of ranges that a proven claim reaches beyond.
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
            return f"fails on {listed_values(self.counterexample)}"
        if self.open_input is not None:
            return f"undecided: there is no answer for {listed_values(self.open_input)}"
        if self.status == "refuted":
            return "fails on some valid input"
        if self.cause is not None:
            return f"{self.status}: {self.cause}"
        if not self.ends:
            return "holds on every valid input" if self else self.status
        ends = [str(end) for end in self.ends[:_MOST_ENDS]]
        if more := len(self.ends) - len(ends):
            ends.append(f"what lies beyond {more:,} more ends")
        return f"holds on every valid input; the proof does not cover {', or '.join(ends)}"

    @property
    def sentence(self) -> str:
        """The verdict as a full sentence, to be printed after its status."""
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
            detail = f"There is no answer for {listed_values(self.open_input)}."
        else:
            detail = self.sentence
        return in_notebook(f"<p><b>{self.status.capitalize()}.</b> {escape(detail)}</p>{table}")


@dataclass(frozen=True)
class _Pickled:
    """Replaces a search in a pickled verdict. Calling it returns the stored result, or raises
    it.
    """

    found: Any

    def __call__(self, timeout: float | None) -> Any:
        if isinstance(self.found, Exception):
            raise self.found.with_traceback(None)
        return self.found


def _not_kept(what: str) -> _Pickled:
    """Make a function that only raises an error, to replace a search in a pickled verdict.

    A verdict's searches need the model, which is not pickled. The InputError tells the user that
    the attribute named by `what`, such as "rows", is no longer available.
    """
    return _Pickled(
        InputError(
            f"this verdict was pickled without its {what}, and has no model to ask. Use {what} "
            "before pickling it, or put the question to the audit or the diagram again"
        )
    )


class FoundRows(NamedTuple):
    """The result of searching X for the rows that belong to a pair that refutes a claim.

    Attributes:
        rows: whether each row does. Rows that were not reached, or were left undecided, are masked.
        reached: whether the search got to each row before its time ran out.
    """

    rows: np.ma.MaskedArray
    reached: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        """Wrap the outcome of a completed search for the data rows that refute a claim.

        `rows` says, for each row of X, whether changing one feature of it gives a counterexample to
        independence or monotonicity. Every row is marked as searched.
        """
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
        """A bool array that marks each row of X that is in a pair of inputs that refutes the claim.

        X is the data that the audit or diagram was made with. Rows whose search was left undecided
        are masked. A LimitError is raised after 15 seconds.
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
        """Mark the rows of X that are in a pair of inputs that refutes the claim, as time allows.

        Returns a bool array, masked at rows that were not decided within `timeout` seconds (None is
        no limit). Rows are searched in random order, so its `mean()` estimates the share of all
        rows.
        """
        limit = None if timeout is None else positive("timeout", timeout)
        return self.find_rows(limit).rows

    @phase("bounding the share")
    def share(self, timeout: float = 10) -> tuple[float, float]:
        """Bound the share of valid inputs whose answer can be changed by the feature alone.

        Returns proven (lower, upper) bounds, with each feature uniform over its values or its
        range. A longer `timeout` narrows them. Only a verdict of `independent` has a share.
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
        """Return a picklable function to replace `find_rows` when this verdict is pickled.

        `find_rows` searches the data for rows that refute the claim, and needs the model. Its
        replacement returns those rows if they are known or quick to find now, and else raises an
        error.
        """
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
        """Make a shallow copy that keeps `find_rows` and `find_share`, which pickling replaces."""
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, pair=deepcopy(self.pair, memo))

    @property
    def example_table(self) -> str:
        """The pair that refutes the claim, as an HTML table; empty if there is none."""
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
            f"fails: {listed_values(one)} gives {self.labels[0]}, but {listed_values(other)} gives "
            f"{self.labels[1]}{f', with {listed_values(rest)}' if rest else ''}"
        )


@dataclass(frozen=True)
class Comparison:
    """How two results differ on the inputs that are valid for both.

    Attributes:
        count: the number of inputs on which they disagree.
        total: the number of inputs that both answer.
        example: one input on which they disagree, or None.
        undecided: the number of further inputs that one or both leave without an answer.
        finite: if False, the three numbers count cells between cuts, and are not printed.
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
        return f"they disagree on {count} of {inputs}, such as {listed_values(self.example)}{rest}"
