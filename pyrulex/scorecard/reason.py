"""Explains a scorecard's answer for a row by the terms that count most."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from pyrulex.constraints import word
from pyrulex.data.values import Array
from pyrulex.results.rule import ComparedWithModel
from pyrulex.scorecard.card import Card, CardTerm, numeral

_SHOWN = 5
_KEPT = 20_000  # contributions in the cache


@dataclass(frozen=True)
class Contribution:
    """What one term adds to a row's total: its `points`, and their `typical` mean over X."""

    term: CardTerm
    text: str
    points: float
    typical: float

    @property
    def effect(self) -> float:
        """How many more points the row gets from the term than a typical row does."""
        return self.points - self.typical

    @cached_property
    def _line(self) -> str:
        effect = numeral(float(f"{self.effect:.3g}"), True)
        return f"{effect:>8}  it gets {numeral(self.points, True)} from: {self.text}"

    def __str__(self) -> str:
        return self._line


@dataclass(frozen=True)
class CardReason(ComparedWithModel):
    """The explanation of a scorecard's answer for one row.

    Attributes:
        label: The scorecard's answer.
        total: The row's total. With more than two classes, this and all points are the lead of
            `label` over `rival`.
        terms: The contributions of the terms, with the largest absolute effect first.
        rival: The class that came second, if there are more than two.
        model_label: The model's own answer, if it was asked.
    """

    label: Any
    total: float
    terms: tuple[Contribution, ...]
    rival: Any = None
    model_label: Any = None

    def __str__(self) -> str:
        total = numeral(self.total)
        how = f"a total of {total}"
        if self.rival is not None:
            how = f"a lead of {total} over {word(self.rival)}"
        start = f"The answer is {word(self.label)}, with {how}."
        start += " What counts most, against a typical row:" * bool(self.terms)
        return "\n".join([start, *map(str, self.terms[:_SHOWN]), self._caveat("scorecard", word)])


class CardExplainer:
    """Explains rows of one card, and caches the contributions that rows share.

    `usual` has the mean multiplier of each term over X, which stands for a typical row.
    """

    def __init__(self, card: Card, usual: Array) -> None:
        self.card, self.usual = card, usual
        self._lead, self._part = cache(self._find_lead), lru_cache(_KEPT)(self._find_part)

    def of(self, label: Any, totals: Array, times: Array) -> CardReason:
        """Explain a scorecard's prediction `label` for one row, by the terms that count most.

        `totals` has the row's total points, one for each class or a single one. `times` has the
        factor by which the row multiplies each term's points: 0 or 1, or any amount for a per-unit
        term.
        """
        card = self.card
        best = tuple(np.argsort(-totals, kind="stable")[:2].tolist())
        weights, each, _ = self._lead(best)
        effects = card.rounded(each * times) - each * self.usual
        order = np.argsort(-abs(effects), kind="stable")
        order = order[((each != 0) & (times != self.usual))[order]]
        terms = tuple(map(self._part, repeat(best), order.tolist(), times[order].tolist()))
        rival = card.labels[best[1]] if best[1:] else None
        return CardReason(label, float(card.rounded(weights @ totals)), terms, rival)

    def _find_lead(self, best: tuple[int, ...]) -> tuple[Array, Array, list[str]]:
        """Compute how much each scorecard term favours the winning class over the runner-up.

        `best` has the indices of those two classes' totals, or one index if the scorecard has a
        single total. Returns the sign (1, -1 or 0) of each total in the comparison, each term's net
        points, and each term's printed text.
        """
        card = self.card
        weights = np.zeros(len(card.base))
        weights[list(best)] = (1, -1)[: len(best)]
        each = [float(f"{weights @ term.points:.15g}") for term in card.terms]
        words = (term.worded(self.card.schema) for term in card.terms)
        texts = [f"{numeral(n, True)} {text}" for n, text in zip(each, words, strict=True)]
        return weights, np.array(each), texts

    def _find_part(self, best: tuple[int, ...], k: int, times: float) -> Contribution:
        """Compute the `Contribution` of scorecard term `k` to one row, and to an average row.

        The row gets the term's points multiplied by `times`. `best` has the indices of the winning
        class and the runner-up, whose points are subtracted, or one index if there is a single
        total.
        """
        _, each, texts = self._lead(best)
        points, typical = self.card.rounded(each[k] * times), each[k] * self.usual[k]
        return Contribution(self.card.terms[k], texts[k], float(points), float(typical))
