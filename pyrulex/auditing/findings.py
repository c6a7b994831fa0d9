"""What an audit found, as plain data, and the words that the terminal and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyrulex.constraints import Constraint, word
from pyrulex.results.answers import Verdict
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.pairing import PairClaim
from pyrulex.results.reason import Reason
from pyrulex.results.spelling import Row, listed_values


@dataclass(frozen=True)
class Explained:
    """The finding about one row: its reason and its counterfactual.

    Attributes:
        key: the row's position in X, or its id.
        name: what it is called in print, such as "row 13".
        row: its raw values.
        reason: why it gets its answer.
        counterfactual: the nearest input with another answer; None if it is proven that there is
            none; or an undecided verdict.
        fixed: the features that the counterfactual may not change.
        to: the answer that it must reach, or None for any other.
        sought: whether one was searched for. For a regression that needs `to`.
    """

    key: Any
    name: str
    row: Row
    reason: Reason
    counterfactual: Counterfactual | Verdict | None
    fixed: tuple[str, ...]
    to: Any
    sought: bool

    @property
    def title(self) -> str:
        """The row's name, for the start of a line."""
        return self.name.replace("row ", "Row ", self.name.startswith("row "))

    @property
    def change(self) -> str:
        """One or two sentences that give the counterfactual, or say why there is none."""
        nearest, goal = self.counterfactual, "another answer" if self.to is None else self.to
        keeping = f", keeping {', '.join(map(word, self.fixed))}" if self.fixed else ""
        if not self.sought:
            return "A regression has a nearest change only for a goal, such as 'y0 >= 300'."
        if nearest is None:
            return f"Proven: no change gives {goal}{keeping}."
        if not isinstance(nearest, Counterfactual):
            return f"Undecided whether any change gives {goal}{keeping}."
        return f"{nearest.kind}{keeping}: {nearest.summary}. {nearest.distance_text}"


class SameAnswer(NamedTuple):
    """The claim that two models give the same answer on the valid inputs that meet `where`."""

    where: Constraint

    @property
    def named(self) -> tuple[str, ...]:
        """The features that the claim names."""
        return tuple(self.where.features)


AnyClaim = Constraint | PairClaim | SameAnswer


@dataclass(frozen=True)
class Check:
    """The finding about a claim.

    Attributes:
        statement: the claim in words, on one line.
        verdict: what is known of it.
        claim: the claim itself.
    """

    statement: str
    verdict: Verdict
    claim: AnyClaim


Finding = Explained | Check


def lines(finding: Finding) -> Iterator[str]:
    """Yield a finding as lines of text: first the question, and then its answer."""
    if isinstance(finding, Explained):
        yield f"{finding.title}: {listed_values(finding.row)}"
        yield from str(finding.reason).splitlines()
        yield finding.change
        return
    verdict = finding.verdict
    yield f"Claim: {finding.statement}"
    yield f"{verdict.status.capitalize()}. {verdict.sentence}"
    yield from verdict.details()
