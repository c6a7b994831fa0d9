"""Explains a scorecard's answer for a row by the points that add up to its total."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from pyrulex.constraints import word
from pyrulex.data.values import Array
from pyrulex.results.rule import ComparedWithModel
from pyrulex.scorecard.card import Card, CardTerm, numeral

_COMPARED = 3  # features that a reason compares with a typical row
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
        words = f"from {self.text}" if self.term.slope else self.text.partition(" ")[2]
        return f"{numeral(self.points, True):>9} {words}"

    @cached_property
    def _features(self) -> str:
        return " with ".join(self.term.features)

    def __str__(self) -> str:
        return self._line


@dataclass(frozen=True)
class CardReason(ComparedWithModel):
    """The explanation of a scorecard's answer for one row.

    Attributes:
        label: The scorecard's answer.
        total: The row's total. With more than two classes, this and all points are the lead of
            `label` over `rival`.
        base: The points that every row starts with. With those of `terms`, they add up to `total`.
        terms: The contribution of each term that gives points to this row or to rows of X, with
            the largest absolute effect first.
        rival: The class that came second, if there are more than two.
        model_label: The model's own answer, if it was asked.
    """

    label: Any
    total: float
    base: float
    terms: tuple[Contribution, ...]
    rival: Any = None
    model_label: Any = None

    def __str__(self) -> str:
        total = numeral(self.total)
        how = f"a total of {total}"
        if self.rival is not None:
            how = f"a lead of {total} over {word(self.rival)}"
        applying = sorted((t for t in self.terms if t.points), key=lambda t: -abs(t.points))
        lines = [
            f"The answer is {word(self.label)}, with {how}:",
            f"{numeral(self.base, True):>9} to start with",
            *map(str, applying),
            self._comparison(),
            self._caveat("scorecard", word),
        ]
        return "\n".join(filter(None, lines))

    def _comparison(self) -> str:
        """Name the features whose points differ most from a typical row's; empty if none do."""
        effects = defaultdict[str, float](float)
        for part in self.terms:
            effects[part._features] += part.effect
        largest = sorted(effects.items(), key=lambda pair: -abs(pair[1]))[:_COMPARED]
        named = [f"{numeral(float(f'{by:.3g}'), True)} for {name}" for name, by in largest if by]
        return f"The largest differences from a typical row: {', '.join(named)}." * bool(named)


class CardExplainer:
    """Explains rows of one card, and caches the contributions that rows share.

    `usual` has the mean multiplier of each term over X, which stands for a typical row.
    """

    def __init__(self, card: Card, usual: Array) -> None:
        self.card, self.usual = card, usual
        self._lead, self._part = cache(self._find_lead), lru_cache(_KEPT)(self._find_part)

    def of(self, label: Any, totals: Array, times: Array) -> CardReason:
        """Explain the prediction `label` for one row, by the points that add up to its total.

        `totals` has the row's total points, one for each class or a single one. `times` has the
        factor by which the row multiplies each term's points: 0 or 1, or any amount for a per-unit
        term.
        """
        card = self.card
        best = tuple(np.argsort(-totals, kind="stable")[:2].tolist())
        weights, each, _ = self._lead(best)
        effects = card.rounded(each * times) - each * self.usual
        order = np.argsort(-abs(effects), kind="stable")
        order = order[((each != 0) & ((times != 0) | (self.usual != 0)))[order]]
        terms = tuple(map(self._part, repeat(best), order.tolist(), times[order].tolist()))
        rival = card.labels[best[1]] if best[1:] else None
        total, base = (float(card.rounded(weights @ own)) for own in (totals, card.base))
        return CardReason(label, total, base, terms, rival)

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
