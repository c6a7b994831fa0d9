"""A finding as a report leads with it: what is true, whom it affects, and how sure that is."""

from __future__ import annotations

from typing import NamedTuple

from pyrulex.auditing.findings import AnyClaim, Check, SameAnswer
from pyrulex.auditing.survey import Surveyed
from pyrulex.constraints import TRUE, Constraint, word
from pyrulex.constraints.formula import Implies, Variable
from pyrulex.results.answers import PairVerdict
from pyrulex.results.guarantee import percent, some
from pyrulex.results.pairing import PairClaim
from pyrulex.results.row_search import FoundRows, RowCounts
from pyrulex.results.spelling import plural


class Headline(NamedTuple):
    """One finding, in words.

    Attributes:
        heading: a true sentence, with its figures.
        whom: a sentence on who is affected; it may be empty.
        guarantee: "proven", "measured", "undecided" or "vacuous".
        basis: a few words on what that rests on.
        tone: "bad" if the user's claim fails, "good" if it holds, and else "plain".
        found: what is known of the rows of X, for drawing; None if they were not checked.
        topic: why it is in the report, such as "You asked".
        notes: further sentences that belong with the heading.
        details: the sentences for its own part of the report, such as its example.
    """

    heading: str
    whom: str
    guarantee: str
    basis: str
    tone: str
    found: FoundRows | None
    topic: str = "You asked"
    notes: tuple[str, ...] = ()
    details: tuple[str, ...] = ()

    @property
    def rank(self) -> tuple[int, int]:
        """A sort key that puts failures first, and among equals those that affect most rows."""
        return ("bad", "plain", "good").index(self.tone), -(
            self.found.counts.broken if self.found else 0
        )

    def __str__(self) -> str:
        lines = [
            self.heading,
            self.whom,
            *self.notes,
            f"{self.guarantee.capitalize()}: {self.basis}.",
        ]
        return "\n  ".join(filter(None, [*lines, *self.details]))


def headline(check: Check) -> Headline:
    """Sum up a claim that the user asked about."""
    verdict, found = check.verdict, check.verdict.found
    heading = _heading(check.claim, check.statement, verdict.status, found.counts)
    details = [
        f"The claim ({check.statement}) is {verdict.status}.",
        verdict.sentence,
        f"Measured on the data: {found.counts}.",
    ]
    if isinstance(verdict, PairVerdict) and verdict.status == "refuted" and verdict.tied:
        details.append(verdict.tie_sentence)
    guarantee, basis = _guarantee(verdict.status, found.counts)
    tone = "good" if verdict else "bad"
    return Headline(heading, _whom(found), guarantee, basis, tone, found, details=tuple(details))


def feature_headline(check: Surveyed) -> Headline:
    """Sum up a feature that the survey has found to change the answers of some rows."""
    assert check.found is not None
    heading = _heading(check.claim, "", "refuted", check.found.counts)
    guarantee, basis = _guarantee("refuted", check.found.counts)
    return Headline(
        heading, _whom(check.found), guarantee, basis, "plain", check.found, "Also found"
    )


def _heading(claim: AnyClaim, statement: str, status: str, counts: RowCounts) -> str:
    """State what is true of a claim, given its verdict's status and its rows."""
    if status == "vacuous":
        return f"This claim says nothing about the model: {statement}"
    among = plural(counts.relevant, "random row" if counts.unchecked else "row")
    rows = f"{counts.broken:,} of {among} ({percent(counts.broken, counts.relevant or 1)})"
    if isinstance(claim, Constraint):
        premise, conclusion = claim.parts if isinstance(claim, Implies) else (TRUE, claim)
        limit = "" if premise == TRUE else f" with {premise}"
        is_label = isinstance(conclusion, Variable)
        verb, what = ("get", conclusion.features[0]) if is_label else ("meet", str(conclusion))
        broken = f"{rows}{limit} {'does' if counts.broken == 1 else 'do'} not {verb} {what}"
        always, in_rows = (f"Every {noun}{limit} {verb}s {what}" for noun in ("valid input", "row"))
    else:
        subject, harms = _change(claim)
        limit = f" where {claim.where}" if claim.where != TRUE else ""
        broken = f"{subject} {_possibly(claim, harms)} for {rows}{limit}"
        always, in_rows = f"{subject} never {harms}{limit}", f"{subject} {harms} for no row{limit}"
    if status == "proven" or counts.broken:
        return always if status == "proven" else broken
    if counts.left_open or counts.unchecked:
        in_rows += ", as far as the rows were decided"
    rest = "some other valid input is an exception" if status == "refuted" else "there is no proof"
    return f"{in_rows}, but {rest}"


def _change(claim: PairClaim | SameAnswer) -> tuple[str, str]:
    """Word a claim about a change as (what is changed, what that does if the claim fails)."""
    if isinstance(claim, SameAnswer):
        return "Going from one model to the other", "changes the answer"
    if claim.rising is None:
        subject = (
            claim.subject if claim.exchange or claim.features[1:] else f"changing {claim.subject}"
        )
        return subject[0].upper() + subject[1:], "changes the answer"
    harms = "lowers the answer" if claim.label is None else f"takes {claim.label} away"
    return f"{'More' if claim.rising else 'Less'} {claim.subject}", harms


def _possibly(claim: PairClaim | SameAnswer, harms: str) -> str:
    """Turn "changes" into "can change" where a row counts if any of several changes does."""
    if isinstance(claim, SameAnswer) or claim.exchange:
        return harms
    verb, rest = harms.split(" ", 1)
    return f"can {verb.removesuffix('s')} {rest}"


def _whom(found: FoundRows) -> str:
    """Say who is affected: which value is favoured or which change is commonest, and where."""
    effects, parts = found.effects, []
    if favoured := effects.favoured:
        value, count, total = favoured
        parts.append(
            f"{percent(count, total)} of the changes favour {word(effects.features[0])} = {value}."
        )
    elif len(lines := list(effects.lines())) > 0:
        parts.append(lines[0])
    for segment in found.segments()[:1]:
        parts.append(f"The most affected rows are those with {segment}.")
    return " ".join(parts)


def _guarantee(status: str, counts: RowCounts) -> tuple[str, str]:
    """Say how sure a finding is, as (one word, what it rests on)."""
    rows = plural(counts.checked, "random row" if counts.unchecked else "row")
    if status == "proven":
        among = f", among them {plural(counts.relevant, 'row')}" * bool(counts.relevant)
        return "proven", f"for all valid inputs (within the ranges and categories){among}"
    if status == "vacuous":
        return "vacuous", "true whatever the model answers"
    if counts.broken:
        doubt = f", and {counts.left_open:,} more may be affected" * bool(counts.left_open)
        return "measured", f"counted on {'all ' * (not counts.unchecked)}{rows}{doubt}"
    if status == "refuted":
        return "measured", f"on {rows}; the model itself confirms the exception"
    return "undecided", f"neither proven nor refuted; checked on {rows}"


def group_name(check: Surveyed) -> str:
    """Name a surveyed feature, or list the columns of its one-hot group."""
    return f"one-hot: {some(list(check.group))}" if check.group else check.feature
