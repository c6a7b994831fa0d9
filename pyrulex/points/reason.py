"""The terms of a scorecard that count most for one row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex.constraints import word
from pyrulex.data.values import Array
from pyrulex.rules.card import Term, numeral
from pyrulex.rules.sheet import Sheet

_SHOWN = 5


@dataclass(frozen=True)
class Contribution:
    """The `points` that a term gives a row, and the `typical` points: their mean over X."""

    term: Term
    text: str
    points: float
    typical: float

    @property
    def effect(self) -> float:
        return self.points - self.typical

    def __str__(self) -> str:
        effect = numeral(float(f"{self.effect:.3g}"), True)
        return f"{effect:>8}  it gets {numeral(self.points, True)} from: {self.text}"


@dataclass(frozen=True)
class CardReason:
    """Why a card answers `label`. `terms` are sorted by the size of their effect, largest first.

    With more than two classes, `total` and all points are the lead of `label` over the `rival`,
    which came second. `model_label` is the model's answer, if it was asked.
    """

    label: Any
    total: float
    terms: tuple[Contribution, ...]
    rival: Any = None
    model_label: Any = None

    @classmethod
    def of(
        cls, sheet: Sheet, label: Any, totals: Array, times: Array, usual: Array
    ) -> "CardReason":
        """For a row that has these totals, and gets each term so many `times`."""
        card, weights, rival = sheet.card, np.ones(1), None
        if len(totals) > 1:
            first, second = np.argsort(-totals, kind="stable")[:2]
            weights, rival = np.zeros(len(totals)), sheet.labels[second]
            weights[[first, second]] = 1, -1
        terms = []
        for term, own, mean in zip(card.terms, times, usual, strict=True):
            if (each := float(f"{weights @ term.points:.15g}")) and own != mean:
                text = f"{numeral(each, True)} {term.worded(sheet.schema)}"
                points = float(sheet.rounded(each * own))
                terms.append(Contribution(term, text, points, float(each * mean)))
        terms.sort(key=lambda part: -abs(part.effect))
        return cls(label, float(sheet.rounded(weights @ totals)), tuple(terms), rival)

    @property
    def differs(self) -> bool | None:
        """Whether the model answers otherwise; None if it was not asked."""
        return None if self.model_label is None else bool(self.model_label != self.label)

    def __str__(self) -> str:
        total = numeral(self.total)
        how = f"a total of {total}"
        if self.rival is not None:
            how = f"a lead of {total} over {word(self.rival)}"
        start = f"The answer is {word(self.label)}, with {how}."
        start += " What counts most, against a typical row:" * bool(self.terms)
        note = "This explains the scorecard, not the model."
        if self.differs:
            note += f" The model's answer differs: {word(self.model_label)}."
        elif self.differs is not None:
            note += " The model gives the same answer."
        return "\n".join([start, *map(str, self.terms[:_SHOWN]), note])
