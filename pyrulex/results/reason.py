"""The reason for one row's answer, as an audit gives it, and how it is printed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

from pyrulex.constraints import Constraint, word
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.formula import Among, Or, condition_size
from pyrulex.data.values import Array
from pyrulex.results.guarantee import percent
from pyrulex.results.measured_rules import MainRule
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import in_notebook, plural

_MOST_CONDITIONS = 12  # of a proven rule that is printed whole
_SHOWN_CONDITIONS = 8  # of a longer one
_MOST_VALUES = 6  # of a set that is printed whole
_WIDEST = 48  # characters of a condition, to which the remarks beside it are aligned


@dataclass(frozen=True)
class ReasonPart:
    """One part of a printed reason, as plain text: its main conditions, or its proven rule.

    Attributes:
        guarantee: "measured" for the main conditions, which are ranked, or "proven".
        heading: What the part is, with its guarantee in words.
        conditions: A line for each condition.
        remarks: For each main condition, a few words on its weight. A proven rule has none.
        notes: The sentences that follow the conditions, with the figures.
    """

    guarantee: Literal["measured", "proven"]
    heading: str
    conditions: tuple[str, ...]
    remarks: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def lines(self) -> list[str]:
        """The heading, and then the conditions and the notes, which are indented."""
        items = [f"- {condition}" for condition in self.conditions]
        if self.remarks:
            width = min(max(map(len, self.conditions)), _WIDEST)
            pairs = enumerate(zip(self.conditions, self.remarks, strict=True), 1)
            items = [f"{k}. {condition:{width}}  ({remark})" for k, (condition, remark) in pairs]
        return [self.heading, *(f"  {line}" for line in (*items, *self.notes))]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    @property
    def html(self) -> str:
        """The same as HTML, with all text escaped."""
        items = [f"<code>{escape(condition)}</code>" for condition in self.conditions]
        for k, remark in enumerate(self.remarks):
            items[k] += f" <small>({escape(remark)})</small>"
        tag, body = "ol" if self.remarks else "ul", "".join(f"<li>{item}</li>" for item in items)
        return (
            f"<p><b>{escape(self.heading)}</b></p>{f'<{tag}>{body}</{tag}>' if items else ''}"
            f"<p>{escape(' '.join(self.notes))}</p>"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Reason(IfThen):
    """A rule that explains one row's answer. It prints its main conditions first.

    Attributes:
        conditions: The proven rule or, if the reason is not `proven`, the main conditions.
        main: A measured rule of at most four conditions that covers the row, the weightiest first.
        proven: Whether it is proven for every valid input that meets it. If not, it is measured:
            see its `agreement`.
        minimal: Whether it is also proven that no condition can be dropped.
        domain: The valid inputs, on which the proof holds.
    """

    main: MainRule | None = None
    proven: bool = True
    minimal: bool
    domain: Domain = field(repr=False)

    def covers(self, X: Any) -> Array:
        """Return, for each row of `X`, whether it is a valid input that meets all conditions."""
        covered, codes = self.schema.encode_readable(X)
        covered[covered.copy()] = self.holds(codes) & self.domain.holds(codes)
        return covered

    def parts(self, whole: bool = False) -> tuple[ReasonPart, ...]:
        """Put the reason into words, in parts that can be shown separately.

        Args:
            whole: Whether to spell out a long proven rule. By default it is summed up.

        Returns:
            The main conditions and then, if there is one, the proven rule.
        """
        main = () if self.main is None else (_main_part(self.main),)
        return (*main, self._proven_part(whole)) if self.proven else main

    def __str__(self) -> str:
        answer = f"For this row, the answer is {self.conclusion}"
        return "\n".join([answer, *map(str, self.parts())])

    def _repr_html_(self) -> str:
        parts = "".join(part.html for part in self.parts())
        answer = f"<p>For this row, the answer is <b>{escape(self.conclusion)}</b></p>"
        return in_notebook(answer + parts)

    def _proven_part(self, whole: bool) -> ReasonPart:
        if not self.conditions:
            heading = "Proven: every valid input gets this answer."
            return ReasonPart("proven", heading, (), (), ())
        count, spelt = len(self.conditions), tuple(map(str, self.conditions))
        lines = spelt if whole else tuple(self._summary())
        these = "this condition" if count == 1 else f"these {count:,} conditions"
        heading = f"Proven rule: every valid input that meets {these} gets this answer."
        notes = [] if self.support is None else [f"It covers {_of_x(self.support, self.main)}."]
        notes.append("No condition can be dropped." if self.minimal else "It may not be minimal.")
        notes = [" ".join(notes)]
        if lines != spelt:
            notes.append("This is a summary. The reason's .conditions has the whole rule.")
        return ReasonPart("proven", heading, lines, (), tuple(notes))

    def _summary(self) -> Iterator[str]:
        """Yield short lines for the proven rule. Of many conditions, a few stand for all."""
        if len(self.conditions) <= _MOST_CONDITIONS:
            yield from map(_in_short, self.conditions)
            return
        main = {c.features[0] for c in self.main.conditions} if self.main else set()
        ordered = sorted(self.conditions, key=lambda own: main.isdisjoint(own.features))
        shown, others = ordered[:_SHOWN_CONDITIONS], ordered[_SHOWN_CONDITIONS:]
        yield from map(_in_short, shown)
        names = [name for own in others for name in own.features]
        yield f"and {len(others):,} more conditions, on {_some(names)}"


def _main_part(main: MainRule) -> ReasonPart:
    """Put a reason's main conditions into words, with their weights and their agreement."""
    heading = "Main conditions, the weightiest first (measured, not proven):"
    assert main.support is not None
    covered = f"They cover {_of_x(main.support, main)}."
    if not main.conditions:
        heading = "Main conditions (measured, not proven):"
        covered = "None was found that makes this answer clearly likelier than it is in all of X."
    measured = "Their agreement is unknown: they cover no row that was held out of the search."
    if main.agreement is not None and main.unseen:
        rows = f"{plural(main.unseen, 'held-out row')}{' that they cover' * bool(main.conditions)}"
        measured = f"The model gives this answer to {percent(main.agreement)} of the {rows}."
    remarks = tuple(
        f"alone rules out {plural(count, 'row') if count else 'only synthetic rows'} "
        "with another answer"
        for count in main.kept_out
    )
    conditions = tuple(map(str, main.conditions))
    return ReasonPart("measured", heading, conditions, remarks, (covered, measured))


def _in_short(condition: Constraint) -> str:
    """Write a condition, with a count in the place of a long list of values or of flags."""
    size, names = condition_size(condition), condition.features
    if size <= _MOST_VALUES:
        return str(condition)
    if isinstance(condition, Among):
        return f"{word(condition.name)} is {'not ' * condition.negated}one of {size:,} values"
    if len(names) == 1:
        return f"a condition on {size:,} values of {word(names[0])}"
    # Only a one-hot group's condition has several features: some flag is on, or some are all off.
    return f"{'one' if isinstance(condition, Or) else 'none'} of {_some(list(names))}"


def _some(names: list[str]) -> str:
    """Write the first three of at least five feature names, and how many others there are."""
    return f"{', '.join(map(word, names[:3]))} and {len(names) - 3:,} others"


def _of_x(count: int, main: MainRule | None) -> str:
    """Write a number of rows of X, with their share of all that the `main` rule counted."""
    return f"{plural(count, 'row')} of X" + (f" ({percent(count / main.total)})" if main else "")
