"""Which answer becomes which, when an input or the model changes; and that in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints import word
from pyrulex.data.values import Array
from pyrulex.results.guarantee import percent
from pyrulex.results.spelling import answer_text, listed_values, plural, spelt

_MOST_LINES = 6  # of effects that are printed
_MOST_KINDS = (
    24  # of effects, beyond which those that are shown are not split by the feature's value
)


class Changes(NamedTuple):
    """Changes of answers, as three arrays: in which row, from which outcome, and to which."""

    row: Array
    before: Array
    after: Array

    def among(self, chosen: Array) -> "Changes":
        """Return the changes that the mask `chosen` selects."""
        return Changes(*(part[chosen] for part in self))


@dataclass(frozen=True)
class Outcomes:
    """Numbers the outcomes between which a model's answer can change, for any kind of model.

    A class is its position among the labels. Output k has the outcomes 2k and 2k + 1: off and on
    or, for a regression, the lower and the higher of two answers.

    Attributes:
        task: "classes", "independent" (outputs that are on or off) or "value" (a regression).
        labels: the classes, or the names of the outputs.
        noise: the largest change in a regression's answer that is put down to rounding.
        relative_noise: the same as a share of the answer. The larger of the two counts.
        favourable: the position of the label that people want, if the user has named it.
    """

    task: str
    labels: Sequence[Any]
    noise: float = 0
    relative_noise: float = 0
    favourable: int | None = None

    @property
    def most_changes(self) -> int:
        """In how many different ways the answer for one row can change."""
        count = len(self.labels)
        return {"classes": count - 1, "independent": count, "value": 2 * count}[self.task]

    def having(self, label: int) -> int:
        """Return the outcome in which the label at this position is given, on, or higher."""
        return label if self.task == "classes" else 2 * label + 1

    def changes(self, before: Array, after: Array) -> Changes:
        """Compare two arrays of the model's decisions row by row, and list the differences."""
        if self.task == "classes":
            rows = np.flatnonzero(before != after)
            return Changes(rows, before[rows], after[rows])
        before, after = (own.reshape(len(own), len(self.labels)) for own in (before, after))
        is_changed = before != after
        if self.task == "value":
            noise = np.maximum(self.noise, self.relative_noise * abs(before))
            is_changed = abs(before - after) > noise
        rows, outputs = np.nonzero(is_changed)
        rises = after[rows, outputs] > before[rows, outputs]
        return Changes(rows, 2 * outputs + ~rises, 2 * outputs + rises)

    def effect(self, before: int, after: int, rows: int, value: Any = None) -> "Effect":
        """Name a change between two outcomes, which so many `rows` with this `value` have."""
        wanted = None if self.favourable is None else self.having(self.favourable)
        gain = int(after == wanted) - int(before == wanted)
        if self.task == "classes":
            return Effect(self.labels[before], self.labels[after], rows, value, gain)
        name, rises = self.labels[before // 2], after > before
        if self.task == "value":
            return Effect(name, "higher" if rises else "lower", rows, value, gain)
        off, on = (False, True) if len(self.labels) == 1 else (f"not {name}", name)
        return Effect(off if rises else on, on if rises else off, rows, value, gain)


class Effect(NamedTuple):
    """On so many `rows`, the model's `answer` `becomes` another one.

    Attributes:
        value: those rows' own value of the feature under test, or a tuple for several features.
        gain: 1 if they gain the favourable label, -1 if they lose it, and otherwise 0.
    """

    answer: Any
    becomes: Any
    rows: int
    value: Any = None
    gain: int = 0

    def __str__(self) -> str:
        verb = {1: " (a gain)", -1: " (a loss)", 0: ""}[self.gain]
        return (
            f"{answer_text(self.answer)} would become {answer_text(self.becomes)} on "
            f"{plural(self.rows, 'row')}{verb}"
        )


@dataclass(frozen=True)
class Effects:
    """All effects on the rows that were checked, the most frequent first.

    Attributes:
        listed: the effects.
        features: the names of the features whose value each effect gives; none if it gives none.
        is_swap: whether the first feature has two values, and changes in every pair.
    """

    listed: tuple[Effect, ...] = ()
    features: tuple[str, ...] = ()
    is_swap: bool = False

    def table(self) -> Any:
        """Return a DataFrame with the columns answer, becomes and rows, and value if it has one."""
        import pandas

        names = [*["value"] * bool(self.features), "answer", "becomes", "rows"]
        rows = [[getattr(effect, name) for name in names] for effect in self.listed]
        return pandas.DataFrame(rows, columns=names).astype({"rows": int})

    def summed(self) -> list[Effect]:
        """Add up the effects for display, keeping only the first feature's value, or none.

        The value of each is a dict with that feature. It is empty if there would be too many.
        """
        for names in (self.features[:1], ()):
            totals: dict[Any, Effect] = {}
            for effect in self.listed:
                value = dict.fromkeys(names, self._first_value(effect))
                key = effect.answer, effect.becomes, listed_values(value)
                rows = effect.rows + (totals[key].rows if key in totals else 0)
                totals[key] = effect._replace(rows=rows, value=value)
            if len(totals) <= _MOST_KINDS:
                break
        return sorted(totals.values(), key=lambda effect: -effect.rows)

    @property
    def favoured(self) -> tuple[str, int, int] | None:
        """Which of the first feature's two values gets the favourable label more often.

        That is (the value as text, the changes that favour it, all gains and losses). It is None
        if the feature has more values, or if no row gains or loses.
        """
        counts = Counter[str]()
        values = list(dict.fromkeys(spelt(self._first_value(own)) for own in self.listed))
        if not self.is_swap or len(values) != 2:
            return None
        for effect in self.listed:
            own = values.index(spelt(self._first_value(effect)))
            counts[values[own if effect.gain < 0 else 1 - own]] += effect.rows * abs(effect.gain)
        value, count = counts.most_common(1)[0]
        return (value, count, counts.total()) if count else None

    def lines(self) -> Iterator[str]:
        """Yield a sentence for each of the largest effects, and one on whom they favour."""
        summed = self.summed()
        for effect in summed[:_MOST_LINES]:
            yield f"For {listed_values(effect.value)}, {effect}." if effect.value else f"{effect}."
        if len(summed) > _MOST_LINES:
            yield f"There are {len(summed) - _MOST_LINES:,} rarer kinds of change."
        if favoured := self.favoured:
            value, count, total = favoured
            yield f"{percent(count, total)} of these favour {word(self.features[0])} = {value}."

    def _first_value(self, effect: Effect) -> Any:
        return effect.value[0] if len(self.features) > 1 else effect.value
