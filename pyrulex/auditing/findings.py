"""What an audit found, as plain data, and the words that the terminal and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyrulex.constraints import word
from pyrulex.results.answers import Counterfactual, PairVerdict, Row, Verdict
from pyrulex.results.guarantee import percent
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import spelt


@dataclass(frozen=True)
class Explained:
    """A row's proven reason, and the nearest input with another answer, or with the answer `to`.

    That input keeps the features `fixed`. The `counterfactual` is None if it is proven that there
    is none, and else may be an undecided verdict. For a regression it is `sought` only with `to`.
    """

    number: int
    row: Row
    reason: IfThen
    minimal: bool
    counterfactual: Counterfactual | Verdict | None
    fixed: tuple[str, ...]
    to: Any
    sought: bool

    @property
    def reason_heading(self) -> str:
        doubt = "" if self.minimal else ", perhaps not minimal"
        return f"Proven reason ({self.reason.evidence}{doubt})"

    @property
    def change(self) -> str:
        """What is known of the counterfactual."""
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
    """A formula. `answer` is the model's for the counterexample, if it was asked."""

    text: str
    verdict: Verdict
    answer: Any = None

    @property
    def statement(self) -> str:
        return " ".join(map(str.strip, self.text.splitlines()))


@dataclass(frozen=True)
class Independence:
    """The claim that a feature alone never changes the answer. `group` has all columns of a
    one-hot group. Of the `total` rows, `tried` were searched, and it does on those `affected`.
    The search of so many of them was `left_open`. The total leaves out so many `invalid` rows."""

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
        subject = "the one-hot group of " * bool(self.group) + word(self.feature)
        return f"{subject} alone never changes the answer"

    @property
    def frequency(self) -> str:
        """On how many rows the feature changes the answer."""
        count, tried = len(self.affected), self.tried
        among = f"the {tried:,}" if tried == self.total else f"{tried:,} random"
        rows = "valid rows" if self.invalid else "rows"
        doubt = f", with {self.left_open:,} more left open" if self.left_open else ""
        return f"{count:,} of {among} {rows} ({percent(count, tried)}){doubt}"


@dataclass(frozen=True)
class Monotony:
    """The claim that more of a feature, or less, never loses `label`, or never lowers a number."""

    feature: str
    label: Any
    rising: bool
    verdict: PairVerdict

    @property
    def statement(self) -> str:
        label = self.label
        harm = "lowers the answer" if label is None else f"turns {label} into another answer"
        return f"{'more' if self.rising else 'less'} {word(self.feature)} never {harm}"


Check = Claim | Independence | Monotony
Finding = Explained | Check


def lines(finding: Finding) -> Iterator[str]:
    """The question, and then its answer."""
    if isinstance(finding, Explained):
        cells = ", ".join(f"{word(name)} = {spelt(value)}" for name, value in finding.row.items())
        yield f"Row {finding.number}: {cells}"
        yield f"{finding.reason_heading}: {finding.reason}"
        yield finding.change
        return
    verdict = finding.verdict
    yield f"Claim: {finding.statement}"
    if verdict.status == "undecided":
        yield "Undecided: neither proven nor refuted. A longer timeout may settle it."
    else:
        yield f"{verdict.status.capitalize()}. {verdict.sentence}"
    if isinstance(finding, Independence) and finding.tried:
        example = f", such as row {finding.affected[0]}" if finding.affected else ""
        if finding.left_open and example:  # which is not one of the open rows
            example = f". It happens on row {finding.affected[0]}, for example"
        yield f"That happens on {finding.frequency}{example}."
