"""The answers to questions about all valid inputs, as diagrams and audits both give them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from html import escape
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from pyrulex._util.lazy import Lazy
from pyrulex._util.options import positive
from pyrulex._util.progress import phase
from pyrulex.constraints import word
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError
from pyrulex.results.examples import Example
from pyrulex.results.guarantee import some
from pyrulex.results.measured_rules import Segment
from pyrulex.results.row_search import FoundRows, RowCounts
from pyrulex.results.spelling import Row, answer_text, differing, in_notebook, listed_values, spelt

# The seconds for checking the rows of X: when all are asked for, to print a verdict, to pickle it.
_ROW_SECONDS, _PRINT_SECONDS, _PICKLE_SECONDS = 15.0, 5.0, 2.0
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
class _Pickled:
    """Replaces a search in a pickled verdict. Calling it returns the stored result.

    If there is none, it raises an InputError that names `what` the verdict was pickled without.
    """

    found: Any
    what: str

    def __call__(self, timeout: float | None) -> Any:
        if self.found is None:
            raise self.error()
        return self.found

    def error(self) -> InputError:
        return InputError(
            f"this verdict was pickled without its {self.what}, and has no model to ask. Use "
            f"{self.what} before pickling it, or put the question to the audit or the diagram again"
        )


@dataclass(frozen=True)
class Verdict:
    """What is known about a claim on all valid inputs. It is true only if the claim is proven.

    The rows of X are checked, and the example is chosen, when they are first used or printed. A
    pickle holds neither the model nor X, but what is known of the rows after two more seconds.

    Attributes:
        status: "proven", "refuted", "undecided" or "vacuous". A claim is vacuous if it, or one of
            its conjuncts, names the answer but holds whatever the answer is.
        open_input: an input without an answer, on which an undecided claim depends.
        cause: why a claim is vacuous, or why a black box leaves it undecided.
        ends: the ends of ranges that a proven claim reaches beyond.
        examples: gives the one or two inputs that refute the claim.
        find_rows: checks rows of X for so many seconds. It is None if there are no rows.
    """

    status: Literal["proven", "refuted", "undecided", "vacuous"]
    examples: Lazy[tuple[Example, ...]] | None = field(default=None, repr=False, compare=False)
    open_input: Row | None = None
    cause: str | None = None
    ends: tuple[ProofEnd, ...] = ()
    find_rows: Callable[[float | None], FoundRows] | None = field(
        default=None, repr=False, compare=False
    )

    def __bool__(self) -> bool:
        return self.status == "proven"

    @property
    def counterexample(self) -> Example | None:
        """An input that breaks a refuted claim: a row of X if one does, else a change of a row.

        It is a dict, with the position of that `row`, its `changes` and the model's `label`.
        """
        return self.examples()[0] if self.examples else None

    @property
    def rows(self) -> Array:
        """A bool array that says for each row of X whether it breaks the claim.

        An invalid row breaks nothing. A row for which the search was left open is masked. If the
        rows cannot all be checked within 15 seconds, a LimitError is raised.
        """
        rows = self._all_rows().rows
        return rows if np.ma.is_masked(rows) else np.asarray(rows.data)

    def rows_within(self, timeout: float | None = 10) -> np.ma.MaskedArray:
        """Mark the rows of X that break the claim, as far as `timeout` seconds allow.

        Returns a bool array, masked at the rows that were not decided. Rows are checked in random
        order, so its `mean()` estimates the share of all rows. A further call goes on from there.
        """
        return self._search(None if timeout is None else positive("timeout", timeout)).rows

    @property
    def found(self) -> FoundRows:
        """What is known of the rows of X. If none is checked yet, that takes up to 5 seconds."""
        return vars(self).get("_found") or self._search(_PRINT_SECONDS)

    @property
    def counts(self) -> RowCounts:
        """How many rows of X were checked, broke the claim, were left open, or are invalid."""
        return self.found.counts

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Up to three rules of at most three conditions that say where the breaking rows are."""
        return self.found.segments()

    def _search(self, timeout: float | None) -> FoundRows:
        if self.find_rows is None:
            raise InputError(
                "this verdict has no rows: its diagram was made without X, or loaded from a file, "
                "which never keeps them"
            )
        with phase("checking the rows"):
            vars(self)["_found"] = found = self.find_rows(timeout)
        return found

    def _all_rows(self) -> FoundRows:
        found = self._search(_ROW_SECONDS)
        if found.counts.unchecked and isinstance(self.find_rows, _Pickled):
            raise self.find_rows.error()
        if found.counts.unchecked:
            raise LimitError(
                f"only {found.counts.checked:,} of {found.counts.total:,} rows were searched in "
                f"{_ROW_SECONDS:g} s. rows_within(timeout) goes on from there, and gives those "
                "that it reaches"
            )
        return found

    def __str__(self) -> str:
        return "\n".join([self.outcome, *self.details()])

    @property
    def outcome(self) -> str:
        """The verdict as a phrase, with the example that refutes it, or where its proof ends."""
        if (example := self.counterexample) is not None:
            answer = answer_text(example.label)
            if example.probability is not None:
                answer += f", with probability {example.probability:.3g}"
            return f"fails on {example.described()}" + f", whose answer is {answer}" * (
                example.row is not None
            )
        if self.open_input is not None:
            return f"undecided: there is no answer for {listed_values(self.open_input)}"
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
        """The `outcome` as a full sentence, to be printed after the status."""
        if self.cause is not None:
            return f"{self.cause[0].upper()}{self.cause[1:]}."
        if self.open_input is not None:
            return f"There is no answer for {listed_values(self.open_input)}."
        if self.status == "undecided":
            return "It was neither proven nor refuted in the time."
        return f"It {self.outcome}."

    def details(self) -> Iterator[str]:
        """Yield sentences on the rows of X: how many break the claim, how, and in what segments."""
        if self.find_rows is not None:
            yield f"Measured on the data: {self.counts}."
            yield from self.found.effects.lines()
            yield from (f"Segment: {segment}." for segment in self.segments)

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in self.details())
        return in_notebook(
            f"<p><b>{self.status.capitalize()}.</b> {escape(self.sentence)}</p><ul>{items}</ul>"
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {own.name: getattr(self, own.name) for own in fields(self)}
        if self.find_rows is not None:
            state["find_rows"] = _Pickled(self.find_rows(_PICKLE_SECONDS), "rows")
        return state

    def __copy__(self) -> Self:
        """Make a copy that can still search for rows, which a pickle cannot."""
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self)


@dataclass(frozen=True, kw_only=True)
class ChangeVerdict(Verdict):
    """The verdict on a claim that some change leaves the answer alone.

    If it `ignores_rounding`, a proof does not speak of two answers whose scores are both within
    rounding of the boundary.
    """

    ignores_rounding: bool = False

    @property
    def effects(self) -> Any:
        """A DataFrame of which `answer` `becomes` which, and on how many `rows` of X.

        For `independent` it also has `value`, those rows' own value of the feature. A row that can
        reach several answers counts once for each. A regression's answer becomes higher or lower.
        """
        return self._all_rows().effects.table()

    @property
    def outcome(self) -> str:
        """The verdict as a phrase, with the example that refutes it, or where its proof ends."""
        but = ", but for flips within rounding of the boundary"
        return super().outcome + but * (bool(self) and self.ignores_rounding)


@dataclass(frozen=True, kw_only=True)
class PairVerdict(ChangeVerdict):
    """The verdict on a claim about pairs of valid inputs that differ in some features.

    A row of X breaks it if the row is one of a pair that does. A pickle keeps the last `share()`.

    Attributes:
        find_share: takes seconds, and bounds the share of valid inputs that are in such a pair.
        find_tied: gives the names in `tied`.
    """

    find_share: Callable[[float], tuple[float, float]] | None = field(
        default=None, repr=False, compare=False
    )
    find_tied: Lazy[tuple[str, ...]] | None = field(default=None, repr=False, compare=False)

    @property
    def pair(self) -> tuple[Example, Example] | None:
        """Two inputs that refute the claim. One is a row of X if possible, or else near one.

        For `independent` that is the first. For `monotone`, the first is the one with the label.
        """
        return (self.examples()[0], self.examples()[1]) if self.examples else None

    @property
    def labels(self) -> tuple[Any, Any] | None:
        """The model's answers for the two inputs of `pair`."""
        return self.pair and (self.pair[0].label, self.pair[1].label)

    @property
    def counterexample(self) -> Example | None:
        """The input of `pair` that is a row of X, or that is nearer to one."""
        return self.pair and min(self.pair, key=lambda example: len(example.changes))

    @property
    def tied(self) -> tuple[str, ...]:
        """For `independent`: the features whose value is very rare in X beside the changed one.

        That holds for many rows, so that changing one without the other makes unusual inputs.
        """
        return self.find_tied() if self.find_tied else ()

    @phase("bounding the share")
    def share(self, timeout: float = 10) -> tuple[float, float]:
        """Bound the share of valid inputs whose answer can be changed by the feature alone.

        Returns proven (lower, upper) bounds, with each feature uniform over its values or its
        range. A longer `timeout` narrows them. Only `independent` of one feature has a share.
        """
        if self.find_share is None:
            raise InputError("only the verdict of independent() on one feature has a share")
        vars(self)["_last_share"] = bounds = self.find_share(positive("timeout", timeout))
        return bounds

    @property
    def outcome(self) -> str:
        """The verdict as a phrase, with the pair that refutes it."""
        if self.pair is None or (start := self.counterexample) is None:
            return super().outcome
        changed = differing(*self.pair)
        one, other = (
            f"{listed_values({name: own[name] for name in changed})} gives {answer_text(own.label)}"
            for own in self.pair
        )
        if start.row is not None:
            return f"fails on {start.described(changed)}: {one}, but {other}"
        rest = start.described(changed)
        return f"fails: {one}, but {other}" + f", with {rest}" * bool(rest)

    def details(self) -> Iterator[str]:
        """Yield sentences on the rows of X, and on the features that are tied to the tested one."""
        yield from super().details()
        if self.status == "refuted" and self.tied:
            yield self.tie_sentence

    @property
    def tie_sentence(self) -> str:
        """A sentence that names the `tied` features, and says what follows from that."""
        return (
            f"The changed value is very rare beside many rows' {some(list(map(word, self.tied)))}, "
            "so consider changing them together."
        )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.find_share is not None and not isinstance(self.find_share, _Pickled):
            bounds = (0.0, 0.0) if self else vars(self).get("_last_share")
            state["find_share"] = _Pickled(bounds, "share()")
        return state


@dataclass(frozen=True, kw_only=True)
class ComparisonVerdict(ChangeVerdict):
    """The verdict on the claim that an audited model and another one give the same answer.

    In its `effects`, `answer` is the audited model's, and `becomes` the other's.
    """

    @property
    def labels(self) -> tuple[Any, Any] | None:
        """The answers of the audited model and of the other one for the `counterexample`."""
        return (self.examples()[0].label, self.examples()[1].label) if self.examples else None

    @property
    def outcome(self) -> str:
        """The verdict as a phrase, with the input on which the models differ."""
        if self.labels is None or self.counterexample is None:
            return super().outcome
        before, after = map(answer_text, self.labels)
        return f"fails on {self.counterexample.described()}, where {before} becomes {after}"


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
        rest = f"; {more} more are not covered" if self.undecided else ""
        if self.example is None:
            return f"they agree on all {inputs}{rest}"
        return f"they disagree on {count} of {inputs}, such as {listed_values(self.example)}{rest}"
