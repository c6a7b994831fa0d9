"""Short rules that are measured on rows and not proven: segments, and a reason's main rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import log
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of
from pyrulex.constraints.formula import Among
from pyrulex.data.identifiers import COMMON, identifiers
from pyrulex.data.schema import Rows, Schema, as_table
from pyrulex.data.values import Array
from pyrulex.results.beam_search import BinnedRows
from pyrulex.results.guarantee import percent
from pyrulex.results.rule import IfThen

_SEGMENTS, _SEGMENT_LENGTH, MAIN_LENGTH = 3, 3, 4
_SEGMENT_BINS, _MAIN_BINS = 48, 32
_SEGMENT_ROWS, _MAIN_ROWS = 60_000, 12_000  # the most that a search uses
_MOST_CELLS = 6_000_000  # rows times features, likewise
_LIFT = 1.5  # a segment's rate is so many times the overall one, or else halfway from it to 1
_MARGIN = 3.5  # by which a segment's log-likelihood ratio exceeds what chance would give
_BOUNDS = 10  # all bounds on one number overlap, and are as likely to fit by chance as so many
_HELD_OUT = 0.3  # the least share of the rows on which a main rule's agreement is measured
_ENOUGH = 0.99  # the lower confidence bound on that agreement, from which only width counts
_SHORTFALL = 50  # below it, a point of that bound is worth 0.5 in the logarithm of the width
_SIZE_COST = 0.03  # the share of its merit that a rule would give up to be one condition shorter


def _meets(conditions: Sequence[Constraint], schema: Schema, X: Any) -> Array:
    """Return a mask of the raw rows X that meet all conditions, each of which is on one feature.

    A value that its feature does not know meets only a condition with `!=` or `not in`.
    """
    columns = schema.columns(as_table(X))
    met = np.ones(len(columns[0]), bool)
    for condition in conditions:
        feature = schema[condition.features[0]]
        codes = feature.encode(columns[schema.index[feature.name]]).astype(float)
        met &= condition.holds(Rows(Schema((feature,)), codes[:, None]))
        if not (feature.discrete and isinstance(condition, Among) and condition.negated):
            met &= np.isfinite(codes) | (np.isnan(codes) & feature.gap_is_nan)
    return met


@dataclass(frozen=True, repr=False)
class Segment:
    """A group of rows of X in which a claim is broken more often than elsewhere. It is measured.

    Attributes:
        conditions: What its rows have in common: at most three conditions, the weightiest first.
        support: How many rows of X meet them.
        checked: How many of those were checked against the claim.
        broken: How many of those break it.
    """

    conditions: tuple[Constraint, ...]
    schema: Schema = field(compare=False)
    support: int
    checked: int
    broken: int

    @property
    def rate(self) -> float:
        """The share of its checked rows that break the claim."""
        return self.broken / self.checked

    def covers(self, X: Any) -> Array:
        """Return a Boolean mask of the raw rows X that meet the conditions."""
        return _meets(self.conditions, self.schema, X)

    def __str__(self) -> str:
        rows = "rows" if self.checked == self.support else "checked rows"
        figures = f"{self.broken:,} of {self.checked:,} {rows} ({percent(self.rate)})"
        return f"{all_of(self.conditions)}: {figures}"

    def __repr__(self) -> str:
        return f"<Segment {self}>"


def find_segments(
    schema: Schema, codes: Array, breaks: Array, checked: Array | None = None
) -> tuple[Segment, ...]:
    """Find up to three short rules that say where the rows that break a claim are.

    Each is searched for among the rows that the earlier ones do not cover. It has at least five of
    them, and a rate that is well above the overall one, by more than chance explains.

    Args:
        schema: The features.
        codes: The encoded rows of X.
        breaks: For each row, whether it breaks the claim.
        checked: For each row, whether it was checked against the claim. None means all.

    Returns:
        The segments, best first. There are none if the rows that break the claim do not stand out.
    """
    checked = np.ones(len(codes), bool) if checked is None else np.asarray(checked, bool)
    breaks = np.asarray(breaks, bool) & checked
    if not 0 < breaks.sum() < checked.sum():
        return ()
    overall = breaks.sum() / checked.sum()
    least_rate = min(_LIFT * overall, (1 + overall) / 2)
    sample = _balanced_sample(breaks, checked, min(_SEGMENT_ROWS, _MOST_CELLS // len(schema)))
    hidden, rows = identifiers(schema, codes), Rows(schema, codes)
    left, segments = checked.copy(), list[Segment]()
    while len(segments) < _SEGMENTS and (hits := (left & breaks)[sample]).any():
        if not segments or len(schema) * len(sample) < _MOST_CELLS // 4:  # else it takes too long
            table = BinnedRows.of(schema, codes[sample], hidden, _SEGMENT_BINS, hits)
        misses = (left & ~breaks)[sample]
        totals = int((left & breaks).sum()), int((left & ~breaks).sum())
        weights = totals[0] / hits.sum(), totals[1] / max(misses.sum(), 1)
        choices = sum(_BOUNDS if own.feature.ordered else own.spare + 1 for own in table.features)
        score = _SegmentScore(totals, weights, least_rate, log(choices))
        conditions = table.best_rule(hits, misses, score, _SEGMENT_LENGTH)
        met = np.array([own.holds(rows) for own in conditions]).reshape(-1, len(codes))
        covered = met.all(axis=0)
        new, own = breaks[covered & left], breaks[covered & checked]
        if not conditions or len(new) < COMMON or min(new.mean(), own.mean()) < least_rate:
            break
        order = np.argsort(-_kept_out(met, checked & ~breaks), kind="stable")
        ranked = tuple(conditions[k] for k in order)
        segments.append(Segment(ranked, schema, int(covered.sum()), len(own), int(own.sum())))
        left &= ~covered
    return tuple(segments)


def _balanced_sample(breaks: Array, checked: Array, most: int) -> Array:
    """Draw the positions of at most `most` checked rows, up to half of them of the rarer kind."""
    random = np.random.default_rng(0)
    few, many = sorted(map(np.flatnonzero, (breaks, checked & ~breaks)), key=len)
    few = random.permutation(few)[: most // 2]
    return random.permutation(np.r_[few, random.permutation(many)[: most - len(few)]])


def _kept_out(met: Array, unwanted: Array) -> Array:
    """Count, for each condition, the `unwanted` rows that meet all conditions but that one.

    `met` has a row for each condition, which says whether each row of the data meets it.
    """
    fails = ~met[:, unwanted]
    return np.asarray(fails[:, fails.sum(axis=0) == 1].sum(axis=1))


@dataclass(frozen=True)
class _SegmentScore:
    """Rates a segment by its rows times the divergence of its rate from that of all rows searched.

    Attributes:
        totals: How many of the rows searched break the claim, and how many keep it.
        weights: How many of each kind one row of the sample stands for.
        least_rate: The least rate of a segment.
        size_cost: The log-likelihood that one condition can gain by chance.
    """

    totals: tuple[int, int]
    weights: tuple[float, float]
    least_rate: float
    size_cost: float

    def __call__(self, hits: Array, misses: Array, size: Array) -> Array:
        broken, kept = hits * self.weights[0], misses * self.weights[1]
        inside = self._divergence(broken, kept)
        ratio = inside + self._divergence(self.totals[0] - broken, self.totals[1] - kept)
        rows, cost = broken + kept, self.size_cost * size
        is_clear = (rows >= COMMON) & (broken >= self.least_rate * rows) & (ratio > cost + _MARGIN)
        return np.where(is_clear, inside * (1 - _SIZE_COST) ** size - cost, -np.inf)

    def _divergence(self, broken: Array, kept: Array) -> Array:
        """Return the log-likelihood that these rows gain from having a rate of their own."""
        share = (broken + kept) / sum(self.totals)
        return np.asarray(
            sum(
                count * np.log(np.maximum(count, 1e-9) / np.maximum(share * total, 1e-9))
                for count, total in zip((broken, kept), self.totals, strict=True)
            )
        )


@dataclass(frozen=True)
class MainRule(IfThen):
    """The main conditions of a reason: a short rule that covers the row, and is only measured.

    Attributes:
        conditions: At most four conditions, the weightiest first.
        label: The row's answer.
        support: How many rows of X meet the conditions.
        unseen: How many rows meet them among those that the rule was not fitted to.
        agreement: The share of those that get the row's answer, or None if there are none.
        kept_out: The weight of each condition: how many rows of X with another answer meet all
            conditions but that one.
        total: How many rows X has.
    """

    kept_out: tuple[int, ...] = field(kw_only=True)
    total: int = field(kw_only=True)

    def covers(self, X: Any) -> Array:
        """Return a Boolean mask of the raw rows X that meet the conditions."""
        return _meets(self.conditions, self.schema, X)

    def __str__(self) -> str:
        return f"{super().__str__()} (only measured: {self.evidence})"


def fitted_rows(count: int, width: int) -> tuple[Array, int]:
    """Choose the rows to which main rules are fitted, of `count` rows with `width` features.

    Return their positions, and for how many synthetic rows the search has room beside them.
    """
    most = min(_MAIN_ROWS, _MOST_CELLS // width)
    fitted = np.random.default_rng(0).permutation(count)[int(_HELD_OUT * count) :][:most]
    return fitted, most - len(fitted)


class MainRuleFinder:
    """Finds the main rule of any row, from tables that it builds once. Threads may share it.

    Args:
        schema: The features.
        rows: The encoded rows of X.
        answered: Those of them whose answers are known. The rules are fitted to the ones that
            `fitted_rows` chooses, and measured on the others.
        synthetic: More encoded rows to fit the rules to.
    """

    def __init__(
        self, schema: Schema, rows: Array, answered: Array, synthetic: Array | None = None
    ) -> None:
        self.schema, self.rows, self.answered = schema, rows, answered
        fitted = fitted_rows(len(answered), len(schema))[0]
        self.is_unseen = np.ones(len(answered), bool)
        self.is_unseen[fitted] = False
        synthetic = answered[:0] if synthetic is None else synthetic
        self.fitted = np.r_[fitted, len(answered) + np.arange(len(synthetic))]
        codes = np.r_[answered[fitted], synthetic]
        # Synthetic rows stay closer to the fitted ones than new rows do, and so are easier to agree
        # on. Only the real rows' share of the errors is therefore allowed.
        self.enough = 1 - (1 - _ENOUGH) * len(fitted) / max(len(codes), 1)
        self.table = BinnedRows.of(schema, codes, identifiers(schema, rows), _MAIN_BINS)

    def find(self, codes: Array, agrees: Array, label: Any) -> MainRule:
        """Find a wide rule that covers one row, and whose rows nearly all get that row's answer.

        Args:
            codes: The encoded row.
            agrees: For each answered row and then each synthetic one, whether it gets that answer.
            label: The answer.
        """
        hits, real = agrees[self.fitted], agrees[: len(self.answered)]
        score = partial(_main_score, enough=self.enough)
        conditions = self.table.best_rule(hits, ~hits, score, MAIN_LENGTH, codes)
        answered = Rows(self.schema, self.answered)
        met = np.array([own.holds(answered) for own in conditions], bool)
        met = met.reshape(len(conditions), len(real))
        kept_out = _kept_out(met, ~real)
        order = np.argsort(-kept_out, kind="stable")
        unseen = np.flatnonzero(met.all(axis=0) & self.is_unseen)
        unseen = np.delete(unseen, self._first_copy(codes, unseen))  # the rule was made for it
        return MainRule(
            tuple(conditions[k] for k in order),
            label,
            self.schema,
            int(all_of(conditions).holds(Rows(self.schema, self.rows)).sum()),
            float(real[unseen].mean()) if len(unseen) else None,
            unseen=len(unseen),
            kept_out=tuple(kept_out[order].tolist()),
            total=len(self.rows),
        )

    def _first_copy(self, codes: Array, positions: Array) -> Array:
        """Return the index in `positions` of the first answered row that equals `codes`, if any."""
        places = np.arange(len(positions))
        for i, code in enumerate(codes):
            column = self.answered[positions[places], i]
            places = places[column == code if code == code else np.isnan(column)]
            if not len(places):
                break
        return places[:1]


def _main_score(hits: Array, misses: Array, size: Array, enough: float) -> Array:
    """Rate a main rule by a lower confidence bound on its agreement, and then by its width.

    Once the bound reaches `enough`, only the width counts.
    """
    rows, z = np.maximum(hits + misses, 1), 1.96
    radius = z * np.sqrt(hits * misses / rows + z * z / 4)
    bound = (hits + z * z / 2 - radius) / (rows + z * z)  # Wilson's
    return np.log(rows) - _SHORTFALL * np.maximum(enough - bound, 0) - _SIZE_COST * size
