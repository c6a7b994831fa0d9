"""A beam search for a short rule that covers many marked rows (hits) and few others (misses).

Each feature is divided into bins, and the rows of each bin are kept as a bitset. A rule allows some
bins of each of a few features. To extend one, the search counts its hits and misses in every bin.
It then lines up each feature's bins: an ordered feature's from either end, and any other's by
their share of hits. The candidate conditions are the prefixes of these lines.

A beam that kept only the best scores would fill with narrow rules. This one also keeps the rules
with the most `hits - penalty * misses` for several penalties, from wide ones to pure ones.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.results.bins import Bins

# Rates arrays of rules by their (hits, misses, size). A bound or a value adds 1 to a rule's size,
# and each further value in a set adds _VALUE_SIZE.
Score = Callable[[Array, Array, Array], Array]

_VALUE_SIZE = 0.35
_MOST_VALUES = 5  # that one condition names
_PENALTIES = 6  # how many are tried
_BEST_KEPT = 3  # rules that stay in the beam for their score
_PRIOR_ROWS = 10  # a category's share of hits is shrunk to the rule's, as if by so many rows
_MOST_FEATURES = 60  # of more than these, only the most promising are combined
_ROUNDS = 4  # of exchanging one condition of the best rule for a better one


class _Test(NamedTuple):
    """The condition that the feature at index `feature` lies in one of `bins`."""

    feature: int
    bins: frozenset[int]
    size: float


_Rule = frozenset[_Test]  # a feature has two tests if it is bounded on both sides


def _packed(flags: Array) -> Array:
    """Pack the last axis of a bool array into 64-bit words."""
    octets = np.packbits(flags, axis=-1)
    words = np.zeros((*flags.shape[:-1], -(-octets.shape[-1] // 8) * 8), np.uint8)
    words[..., : octets.shape[-1]] = octets
    return words.view(np.uint64)


def _count(bitsets: Array) -> Array:
    """Count the rows in each bitset along the last axis."""
    return np.bitwise_count(bitsets).sum(axis=-1, dtype=np.uint32)


class BinnedRows:
    """Rows as a bitset for each bin of each feature. Several threads may search them at once.

    Args:
        features: The bins of each feature that rules may test.
        bitsets: For each feature, a matrix with the packed rows of each of its bins.
    """

    def __init__(self, features: Sequence[Bins], bitsets: Sequence[Array]) -> None:
        self.features = features
        self.starts = np.cumsum([0, *map(len, bitsets)])
        # The last bitset is empty, and pads the shorter lines.
        self.bitsets = np.concatenate([*bitsets, np.zeros_like(bitsets[0][:1])])
        lines = [(i, line) for i, own in enumerate(features) for line in _lines(own)]
        self.owners = np.array([i for i, _ in lines])
        self.lines = np.full((len(lines), max(len(line) for _, line in lines)), self.starts[-1])
        for padded, (i, line) in zip(self.lines, lines, strict=True):
            padded[: len(line)] = self.starts[i] + np.array(line, int)
        self.unordered = np.array([not features[i].feature.ordered for i in self.owners])

    @classmethod
    def of(
        cls,
        schema: Schema,
        codes: Array,
        hidden: Mapping[str, Collection[Any]],
        bins: int,
        focus: Array | None = None,
    ) -> BinnedRows:
        """Divide each feature of the encoded rows `codes` into about so many `bins`.

        `hidden` has, by feature name, the categories that no rule may name. `focus` is a mask of
        rows, if it is known already which ones are to be set apart.
        """
        features, bitsets = [], []
        for feature, strided in zip(schema.features, codes.T, strict=True):
            column = np.ascontiguousarray(strided)
            chosen = column[:0] if focus is None else column[focus]
            own = Bins.of(feature, column, chosen, bins, hidden.get(feature.name, ()))
            numbers = np.arange(own.spare + 1, dtype=np.uint8)
            features.append(own)
            bitsets.append(_packed(own.find(column).astype(np.uint8) == numbers[:, None]))
        return cls(features, bitsets)

    def only(self, chosen: Iterable[int]) -> BinnedRows:
        """Return the same rows with only the features at the `chosen` indices."""
        chosen = sorted(chosen)
        bitsets = [self.bitsets[self.starts[i] : self.starts[i + 1]] for i in chosen]
        return BinnedRows([self.features[i] for i in chosen], bitsets)

    def best_rule(
        self, hits: Array, misses: Array, score: Score, length: int, row: Array | None = None
    ) -> list[Constraint]:
        """Search for the rule with the highest score.

        Args:
            hits: A mask of the rows that the rule should cover.
            misses: A mask of those that it should not. Rows in neither mask are ignored.
            score: Rates rules by their hits, misses and size.
            length: The most features that the rule may test.
            row: An encoded row that the rule must cover, if any.

        Returns:
            One condition for each feature that the rule tests; none if no condition helps.
        """
        marked = _packed(np.array([hits, misses]))
        own = None
        if row is not None:
            own = np.array([f.find(row[i : i + 1])[0] for i, f in enumerate(self.features)])
        search = _Search(self, marked, score, length, own)
        if len(self.features) > _MOST_FEATURES:
            kept = search.promising_features()
            own = None if own is None else own[kept]
            search = _Search(self.only(kept), marked, score, length, own)
        allowed: dict[int, frozenset[int]] = {}
        for test in search.run():
            allowed[test.feature] = allowed.get(test.feature, test.bins) & test.bins
        return [search.rows.features[i].condition(allowed[i]) for i in sorted(allowed)]


def _lines(bins: Bins) -> list[list[int]]:
    """List the orders of a feature's bins whose prefixes are its candidate conditions."""
    rising, spare = list(range(bins.spare)), [bins.spare] * bins.has_spare
    if not bins.feature.ordered:
        return [rising + spare]  # which the search sorts
    return [rising, rising[::-1], *([spare + rising, spare + rising[::-1]] if spare else [])]


class _Candidates(NamedTuple):
    """All rules that add a test to one of `parents`, in arrays shaped (parent, line, prefix).

    `lines` has the bins in their order, `test_sizes` the size of the added test, and `sizes` that
    of the whole rule. A size is infinite if the test is not allowed.
    """

    parents: Sequence[_Rule]
    lines: Array
    hits: Array
    misses: Array
    test_sizes: Array
    sizes: Array


class _Search:
    """One search on `rows`. The arguments are those of `BinnedRows.best_rule`, but that `marked`
    has the hits and the misses as two bitsets, and `own` the bins of the row to cover.
    """

    def __init__(
        self, rows: BinnedRows, marked: Array, score: Score, length: int, own: Array | None
    ) -> None:
        self.rows, self.marked, self.score, self.length = rows, marked, score, length
        self.own = None if own is None else (rows.starts[:-1] + own)[rows.owners, None]
        hits, misses = _count(marked) + 1.0
        odds = hits / misses
        self.penalties = np.geomspace(odds, min(max(100, 4 * odds), 3000 * odds), _PENALTIES)
        self.histograms: dict[_Rule, Array] = {}

    def run(self) -> _Rule:
        """Grow rules in a beam, and then improve the best one by exchanging its tests."""
        best: _Rule = frozenset()
        beam = [best]
        for _ in range(self.length + 1):  # one step more, for a second bound on some feature
            candidates, beam = self._extend(beam), []
            for k, merits in enumerate(self._merits(candidates)):
                beam += self._top(candidates, merits, 1 if k else _BEST_KEPT, beam)
            best = max([best, *beam[:1]], key=self._score_of)
            if not beam:
                break
        for _ in range(_ROUNDS):
            shorter = [best - {test} for test in sorted(best, key=_in_order)]
            candidates = self._extend([*shorter, best])
            others = self._top(candidates, next(self._merits(candidates)), 1, [])
            previous, best = best, max([best, *shorter, *others], key=self._score_of)
            if best == previous:
                break
        return best

    def promising_features(self) -> Array:
        """Return the sorted indices of the features on which one test sets the hits apart best."""
        found = self._extend([frozenset()])
        hits, misses = _count(self.marked).astype(float)
        covered = found.hits + found.misses
        excess = found.hits * misses - found.misses * hits
        z_scores = excess / np.sqrt((covered + 1) * (hits + misses - covered + 1))
        by_line = np.where(np.isfinite(found.sizes), z_scores, -np.inf).max(axis=(0, 2))
        merits = np.full(len(self.rows.features), -np.inf)
        np.maximum.at(merits, self.rows.owners, by_line)
        return np.sort(np.argsort(-merits, kind="stable")[:_MOST_FEATURES])

    def _covered(self, rule: _Rule) -> Array:
        """Return the hits and the misses that a rule covers, as two bitsets."""
        rows, covered = self.rows, self.marked
        for test in rule:
            chosen = rows.bitsets[rows.starts[test.feature] + np.fromiter(test.bins, int)]
            covered = covered & np.bitwise_or.reduce(chosen)
        return covered

    def _score_of(self, rule: _Rule) -> float:
        hits, misses = _count(self._covered(rule)).astype(float)
        return float(self.score(hits, misses, np.array(_size(rule))))

    def _histogram(self, rule: _Rule) -> Array:
        """Count the hits and the misses that a rule covers in each bin, shaped (2, bins)."""
        if rule not in self.histograms:
            counts = [_count(self.rows.bitsets & own) for own in self._covered(rule)]
            self.histograms[rule] = np.array(counts, float)
        return self.histograms[rule]

    def _extend(self, parents: Sequence[_Rule]) -> _Candidates:
        """Count the hits and misses of every rule that adds one test to one of the `parents`."""
        rows = self.rows
        counts = np.array([self._histogram(rule) for rule in parents])
        lines = np.repeat(rows.lines[None], len(parents), axis=0)
        test_sizes = np.where(lines < rows.starts[-1], 1.0, np.inf)
        if rows.unordered.any():
            lines[:, rows.unordered], test_sizes[:, rows.unordered] = self._sets(counts)
        if self.own is not None:
            test_sizes[~np.logical_or.accumulate(lines == self.own, axis=2)] = np.inf
        each = np.arange(len(parents))[:, None, None]
        hits, misses = (counts[each, side, lines].cumsum(axis=2) for side in (0, 1))
        sizes = test_sizes + np.array(list(map(_size, parents)))[:, None, None]
        for k, rule in enumerate(parents):
            is_tested = np.zeros(len(rows.features), bool)
            is_tested[[test.feature for test in rule]] = True
            is_full, is_tested = is_tested.sum() >= self.length, is_tested[rows.owners]
            sizes[k, np.where(is_tested, rows.unordered, is_full)] = np.inf
        all_misses = counts[:, 1, : rows.starts[1]].sum(axis=1)[:, None, None]
        sizes[(hits == 0) | (misses == all_misses)] = np.inf  # a test must keep out some miss
        return _Candidates(parents, lines, hits, misses, test_sizes, sizes)

    def _sets(self, counts: Array) -> tuple[Array, Array]:
        """Line up the bins of the unordered features by their share of hits, for each histogram.

        Return the lines, and the size of the test that allows each prefix. The test names the
        values in the prefix or, if that is shorter, the others. It cannot name the spare bin's.
        """
        rows = self.rows
        bins, owners = rows.lines[rows.unordered], rows.owners[rows.unordered]
        is_bin = bins < rows.starts[-1]
        hits = counts[:, 0, bins]
        covered = hits + counts[:, 1, bins]
        overall = hits.sum(axis=2, keepdims=True) / (covered.sum(axis=2, keepdims=True) + 1e-9)
        shares = np.where(is_bin, (hits + _PRIOR_ROWS * overall) / (covered + _PRIOR_ROWS), -1)
        if self.own is not None:
            shares[:, bins == self.own[rows.unordered]] = 2
        lines = np.take_along_axis(bins[None], np.argsort(-shares, axis=2, kind="stable"), 2)
        is_spare = lines == (rows.starts[owners + 1] - 1)[:, None]
        has_spare = np.logical_or.accumulate(is_spare, axis=2)
        inside = np.arange(1, bins.shape[1] + 1)
        outside = is_bin.sum(axis=1)[:, None] - inside
        named = np.minimum(
            np.where(has_spare, np.inf, inside),
            np.where(has_spare == has_spare[..., -1:], outside, np.inf),
        )
        is_short = (named > 0) & (named <= _MOST_VALUES)
        return lines, np.where(is_short, 1 + _VALUE_SIZE * (named - 1), np.inf)

    def _merits(self, found: _Candidates) -> Iterator[Array]:
        """Yield the candidates' scores, and then `hits - penalty * misses` for each penalty."""
        is_allowed = np.isfinite(found.sizes)
        hits, misses, sizes = (own[is_allowed] for own in (found.hits, found.misses, found.sizes))
        merits = np.full(is_allowed.shape, -np.inf)
        merits[is_allowed] = self.score(hits, misses, sizes)
        yield merits
        gains = np.where(is_allowed, found.hits * 0.99**found.sizes, -np.inf)
        for penalty in self.penalties:
            yield gains - penalty * found.misses

    def _top(
        self, found: _Candidates, merits: Array, count: int, known: Collection[_Rule]
    ) -> list[_Rule]:
        """Pick the `count` candidates of most merit that are not `known`, at most one a line."""
        by_line = merits.max(axis=2)
        picked: list[_Rule] = []
        for place in np.argsort(-by_line, axis=None, kind="stable"):
            parent, line = divmod(int(place), by_line.shape[1])
            if len(picked) == count or by_line[parent, line] == -np.inf:
                break
            end, feature = merits[parent, line].argmax(), int(self.rows.owners[line])
            bins = found.lines[parent, line, : end + 1] - self.rows.starts[feature]
            test = _Test(feature, frozenset(bins.tolist()), found.test_sizes[parent, line, end])
            rule = found.parents[parent] | {test}
            if rule not in known and rule not in picked:
                picked.append(rule)
        return picked


def _size(rule: _Rule) -> float:
    return fsum(test.size for test in rule)


def _in_order(test: _Test) -> tuple[int, list[int]]:
    return test.feature, sorted(test.bins)
