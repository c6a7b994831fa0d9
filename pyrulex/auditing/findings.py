"""What an audit found, as plain data, and the words that the terminal and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyrulex.constraints import word
from pyrulex.results.answers import PairVerdict, Verdict
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.guarantee import percent
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import Row, spelt


@dataclass(frozen=True)
class Explained:
    """The finding about one row: its reason and its counterfactual.

    Attributes:
        number: the row's position.
        row: its raw values.
        reason: a rule that covers it.
        minimal: whether that rule is known to be minimal.
        counterfactual: the nearest input with another answer; None if it is proven that there is
            none; or an undecided verdict.
        fixed: the features that the counterfactual may not change.
        to: the answer that it must reach, or None for any other.
        sought: whether one was searched for. For a regression that needs `to`.
        proven: whether the reason is proven, and not just measured.
    """

    number: int
    row: Row
    reason: IfThen
    minimal: bool
    counterfactual: Counterfactual | Verdict | None
    fixed: tuple[str, ...]
    to: Any
    sought: bool
    proven: bool = True

    @property
    def reason_heading(self) -> str:
        """The report's heading for the rule that explains a row, such as "Measured reason".

        For a proven rule it also gives the rule's support, and warns if it may not be minimal.
        """
        if not self.proven:
            return "Measured reason"
        doubt = "" if self.minimal else ", perhaps not minimal"
        return f"Proven reason ({self.reason.evidence}{doubt})"

    @property
    def change(self) -> str:
        """A sentence that gives the counterfactual, or says why there is none."""
        nearest, goal = self.counterfactual, "another answer" if self.to is None else self.to
        keeping = f", keeping {', '.join(map(word, self.fixed))}" if self.fixed else ""
        if not self.sought:
            return "A regression has a nearest change only for a goal, such as 'y0 >= 300'."
        if nearest is None:
            return f"Proven: no change gives {goal}{keeping}."
        if not isinstance(nearest, Counterfactual):
            return f"Undecided whether any change gives {goal}{keeping}."
        changes = ", ".join(
            f"{word(name)} from {spelt(self.row[name])} to {spelt(value)}"
            for name, value in nearest.changes.items()
        )
        return f"{nearest.kind}{keeping}: {changes or 'no change'} gives {nearest.label}."


@dataclass(frozen=True)
class Claim:
    """The finding about a claim. `answer` is the model's answer on the counterexample, if known."""

    text: str
    verdict: Verdict
    answer: Any = None

    @property
    def statement(self) -> str:
        """The claim's text on one line."""
        return " ".join(map(str.strip, self.text.splitlines()))


@dataclass(frozen=True)
class Independence:
    """The finding about the claim that a feature alone never changes the answer.

    Attributes:
        affected: the positions of the rows whose answer it was found to change.
        tried: the number of valid rows that were searched.
        total: the number of valid rows.
        group: all columns of the feature's one-hot group, if it has one.
        invalid: the number of rows that are not valid.
        left_open: the number of searched rows that stayed undecided.
    """

    feature: str
    verdict: PairVerdict
    affected: tuple[int, ...] = ()
    tried: int = 0
    total: int = 0
    group: tuple[str, ...] = ()
    invalid: int = 0
    left_open: int = 0

    @property
    def statement(self) -> str:
        """The claim in words."""
        subject = "the one-hot group of " * bool(self.group) + word(self.feature)
        return f"{subject} alone never changes the answer"

    @property
    def frequency(self) -> str:
        """A phrase that says on how many of the searched rows the feature changes the answer."""
        count, tried = len(self.affected), self.tried
        among = f"the {tried:,}" if tried == self.total else f"{tried:,} random"
        rows = "valid rows" if self.invalid else "rows"
        doubt = f", with {self.left_open:,} more left open" if self.left_open else ""
        return f"{count:,} of {among} {rows} ({percent(count, tried)}){doubt}"


@dataclass(frozen=True)
class Monotonicity:
    """The finding about the claim that raising a feature, or lowering it, never loses `label`.

    For a regression `label` is None, and the claim is that the answer never falls.
    """

    feature: str
    label: Any
    rising: bool
    verdict: PairVerdict

    @property
    def statement(self) -> str:
        """The claim in words."""
        label = self.label
        harm = "lowers the answer" if label is None else f"turns {label} into another answer"
        return f"{'more' if self.rising else 'less'} {word(self.feature)} never {harm}"


Check = Claim | Independence | Monotonicity
Finding = Explained | Check


def lines(finding: Finding) -> Iterator[str]:
    """Yield a finding as lines of text: first the question, and then its answer."""
    if isinstance(finding, Explained):
        cells = ", ".join(f"{word(name)} = {spelt(value)}" for name, value in finding.row.items())
        yield f"Row {finding.number}: {cells}"
        yield f"{finding.reason_heading}: {finding.reason}"
        yield finding.change
        return
    verdict = finding.verdict
    yield f"Claim: {finding.statement}"
    if verdict.status == "undecided" and verdict.cause is None:
        yield "Undecided: neither proven nor refuted. A longer timeout may settle it."
    else:
        yield f"{verdict.status.capitalize()}. {verdict.sentence}"
    if isinstance(finding, Independence) and finding.tried:
        example = f", such as row {finding.affected[0]}" if finding.affected else ""
        if finding.left_open and example:  # which is not one of the open rows
            example = f". It happens on row {finding.affected[0]}, for example"
        yield f"That happens on {finding.frequency}{example}."
