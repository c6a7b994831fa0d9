"""Choosing rules that cover a table's rows, and estimating how many unseen rows they cover.

Prolog chooses and proves the rules. Here the rows are merged, sampled and counted.

The search has a limit on its steps, so that every machine prints the same rules. It amounts to
about two seconds for printing, and five more for the whole cover, which tables, exports and saved
files share. After an extraction with a timeout, they also share the seconds that it left, or half a
second if that is more. A search that reaches a limit gives the rules that it has.

The rules fit the rows that they were chosen on, so the share of unseen rows is cross-validated. The
rules are chosen again without a fifth of the rows, until 200 rows, or all, have been held out. A
list of more than 40 rules holds out one fifth only, and fewer than 20 rows give no estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from math import inf
from operator import and_, or_

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.diagram.listing import Lister, Listing
from pyrulex.diagram.nodes import Nodes, bit_set, output_key
from pyrulex.engine import Term
from pyrulex.results.coverage import Coverage, RowCover
from pyrulex.results.guarantee import Report
from pyrulex.results.result import MAX_LISTED
from pyrulex.results.rule import SHOWN, IfThen, of_every_class

_FOLDS = 5
_ENOUGH_HELD_OUT = 200  # rows, after which no further fold is tried
_FEWEST_ROWS = 20  # for an estimate of unseen rows
_MOST_REPEATED = 10_000  # rows, above which equal ones are thinned out in proportion
_ROUND = 1 << 16  # rows in one search; those that its rules miss go to the next
_WALKED = 150_000  # rows in one walk, too few for it to load the compiled loop
_LONG = 1000  # rules, above which a list is a part of the whole cover
_RARE_EFFORT = 5_000_000  # inferences for the rules of all classes that no row has


@dataclass(frozen=True)
class Effort:
    """The steps that a search aims to use (`pace`), and the `limit` for it and its
    cross-validation.
    """

    pace: float
    limit: float = inf


SHORT, WHOLE = Effort(10e6, 50e6), Effort(25e6, 120e6)


@dataclass(frozen=True)
class Choice:
    """The rules that one search found, widest first, whether a limit `stopped` it, and its
    steps.
    """

    rules: tuple[IfThen, ...]
    stopped: bool
    spent: float


class RowLister:
    """Chooses rules of a diagram that cover the given rows, and caches each search."""

    def __init__(self, lister: Lister, codes: Array) -> None:
        self.lister, self.nodes = lister, lister.nodes
        # Rows with the same cells merge into one `distinct` row. `group` maps each row to it.
        first, self.group = _distinct(self.nodes, codes)
        self.distinct = np.asfortranarray(codes[first])
        self.counts = np.bincount(self.group, minlength=len(first))
        self.valid = self._holds(self.nodes.valid)
        self.active = np.column_stack([self._holds(root) for root in self.nodes.roots])
        self.wanted = self.active.sum(axis=1) > 0
        self._count_digits = _planes(self.counts, int(self.counts.max(initial=0)) + 1)
        self._rows_with = cache(self._meeting)
        self._choices: dict[int, Choice] = {}
        self._listings: dict[Listing, Listing] = {}

    def cover(self, limit: int | None) -> tuple[IfThen, ...]:
        """Choose up to `limit` rules that cover the data's rows, however long that takes."""
        most = self.active.size if limit is None else limit
        return self._search(self.counts, most, 0, Effort(_effort(most).pace), inf).rules

    def rules(self, most: int) -> Listing:
        """Choose at most `most` rules that cover the data's rows, with some for every class.

        Returns the rules, and a `Coverage` with the number of rows that they cover.
        """
        choice = self._choice(most)
        rules = of_every_class([*choice.rules, *self._absent_class_rules[:most]], most)
        among = "all" if self.wanted.all() else "valid" if self.nodes.classes else "active"
        if self._holds(self.nodes.undecided).any():
            among = "answered"
        covered, total = self._count(self._covered(rules)), int(self.counts[self.wanted].sum())
        return rules, Coverage(None, RowCover(covered, total, among, choice.stopped))

    def listing(self, most: int, valid_count: int) -> Listing:
        """Choose at most `most` rules that cover the data's rows; return them and their `Coverage`.

        The coverage counts the rows and the valid inputs that they cover. Unless they cover all
        `valid_count` valid inputs, it also estimates the share of new rows that they would cover.
        """
        rules, coverage = self.rules(most)
        if (key := (rules, coverage)) in self._listings:
            return self._listings[key]
        rows = coverage.rows
        assert rows is not None
        shared = sum(rule.support or 0 for rule in rules) > self._count(self._reached(rules))
        coverage = self.lister.counted(rules, coverage, overlap=shared)
        if rows.total >= _FEWEST_ROWS and coverage.inputs != valid_count:
            unseen = self._unseen(most)
            rows = replace(rows, unestimated=unseen is None)
            coverage = replace(coverage, rows=rows, unseen=unseen)
        return self._listings.setdefault(key, (rules, coverage))

    def _choice(self, most: int) -> Choice:
        """Search for rules that cover the data's rows, for a printed list of at most `most`.

        Returns a `Choice` with the rules, which is cached for later calls.
        """
        size = _size(most)
        if size not in self._choices:
            choice = self._timed(self.counts, size, _effort(size))
            if choice.stopped and size > SHOWN:  # it must not cover less than printing does
                both = choice.rules, self._choice(SHOWN).rules
                choice = replace(
                    choice, rules=max(both, key=lambda r: self._count(self._covered(r)))
                )
            self._choices[size] = choice
        return self._choices[size]

    def _timed(self, counts: Array, most: int, effort: Effort) -> Choice:
        """Search for up to `most` rules that cover the data, within the remaining time budget.

        `counts` has a weight for each distinct row of the data, and `effort` limits Prolog's
        inferences. Part of the `most` rules is reserved for each output. Returns a `Choice` with
        the rules.
        """
        quota = 1 if most > _LONG else max(1, most // (2 * len(self.lister.outputs)))
        seconds = self.lister.seconds(0.5 if most <= SHOWN else 0.7)
        return self._search(counts, most, quota, effort, seconds)

    def _search(
        self, counts: Array, most: int, quota: int, effort: Effort, seconds: float
    ) -> Choice:
        """Search for up to `most` rules that cover as many rows of the data as possible.

        `counts` has a weight for each distinct row. `quota` rules are reserved for each output, and
        `effort` (Prolog inferences) and `seconds` limit the search. Returns a `Choice` with the
        rules by falling support, whether a limit stopped the search, and the inferences spent.
        """
        left, rules, spent, stopped = _sample(counts * self.valid), list[IfThen](), 0.0, False
        while self.wanted[left].any() and len(rules) < most and not stopped:
            rows = left[:_ROUND]
            weight = 1 + len(rows) / 100_000  # a step takes longer with long sets of rows
            options = {
                "max": most - len(rules),
                "quota": quota,
                "pace": (effort.pace - spent) / weight,
                "effort": (effort.limit - spent) / weight,
                "seconds": seconds,
            }
            found, stopped, steps, taken = self._ask(rows, options)
            rules, spent, seconds = rules + found, spent + weight * steps, seconds - taken
            rest = left[_ROUND:]
            left = rest[~self._settled(rules)[rest]] if len(rest) else rest
        supported = (replace(rule, support=self._count(self._rows(rule))) for rule in rules)
        widest = sorted(supported, key=lambda rule: -(rule.support or 0))
        return Choice(tuple(widest), stopped, spent)

    def _ask(self, rows: Array, options: dict[str, float]) -> tuple[list[IfThen], bool, int, float]:
        """Have Prolog find rules that cover the distinct data rows with the indices `rows`.

        `options` has the search's limits on rules, steps and seconds. Returns (the rules, whether a
        limit stopped the search, the steps spent, the seconds taken).
        """
        schema, lister = self.nodes.schema, self.lister
        planes = [
            _planes(
                schema[name].cells(self.distinct[rows, schema.index[name]]), schema[name].cell_count
            )
            for name in self.nodes.order
        ]
        labels = {output_key(k): output for k, output in enumerate(lister.outputs)}
        actives = [
            Term("-", key, bit_set(own))
            for key, own in zip(labels, self.active[rows].T, strict=True)
        ]
        limits = [Term(name, value) for name, value in options.items() if value < inf]
        tests, rules, outcome = self.nodes.ask(
            Term("cover", Term("rows", len(rows), planes, actives), limits)
        )
        conditions = [lister.rule(test, None).conditions for test in tests]
        places = [schema.index[own[0].features[0]] for own in conditions]

        def rule(key: str, *numbers: int) -> IfThen:
            body = (c for k in sorted(numbers, key=places.__getitem__) for c in conditions[k])
            return IfThen(tuple(body), labels[key], schema)

        stopped, steps, seconds = outcome.args
        return [rule(*entry) for entry in rules], stopped == "true", steps, seconds

    @cached_property
    def _absent_class_rules(self) -> list[IfThen]:
        """One rule for each class that the diagram can predict, but predicts for no data row."""
        roots = self.nodes.roots if self.nodes.classes else ()
        absent = [k for k, root in enumerate(roots) if root and not self.active[:, k].any()][:SHOWN]
        effort = self.lister.in_time(_RARE_EFFORT, 0.2)
        return [
            replace(rule, support=0)
            for k in absent
            for rule in self.lister.first_rules(k, 1, 1 + effort // len(absent))[0]
        ]

    def _unseen(self, most: int) -> Report | None:
        """Estimate by cross-validation the share of new rows that a list of `most` rules covers.

        Each fold chooses its rules from fewer rows and with a shorter search, so the estimate errs
        low. Returns None if the limit on search steps or time lets no fold finish.
        """
        choice, effort = self._choice(most), _effort(most)
        left = effort.limit - choice.spent
        if choice.stopped or left < 0.75 * choice.spent:  # no fold would end
            return None
        wanted = np.random.default_rng(0).permutation(self.group[self.wanted[self.group]])
        folds = np.array_split(wanted, _FOLDS)
        count = 1 if most > SHOWN else min(_FOLDS, -(-_ENOUGH_HELD_OUT // len(folds[0])))
        held, hit = [], []
        for fold in folds[:count]:
            counts = self.counts - np.bincount(fold, minlength=len(self.counts))
            other = self._timed(counts, _size(most), Effort(effort.pace / (1 + count), left))
            if other.stopped:
                break
            covered = self._covered(
                of_every_class([*other.rules, *self._absent_class_rules[:most]], most)
            )
            held.append(fold)
            hit.append(self._flags(covered)[fold])
            left -= other.spent
        if not held:
            return None
        hits, active = np.concatenate(hit), self.active[np.concatenate(held)]
        classes = zip(self.lister.outputs, active.T, strict=True) if self.nodes.classes else ()
        return Report.by_class(hits, classes)

    def _holds(self, root: int) -> Array:
        """Evaluate the BDD at node `root` on each distinct row of the data, as a bool array."""
        parts = np.array_split(self.distinct, 1 + len(self.distinct) // _WALKED)
        return np.concatenate([self.nodes.holds(root, part) for part in parts])

    # A set of distinct rows is an integer with a bit for each.

    def _meeting(self, condition: Constraint) -> int:
        """Return an integer whose bit i says whether distinct data row i meets the condition."""
        return bit_set(condition.holds(Rows(self.nodes.schema, self.distinct)))

    @cached_property
    def _valid_rows(self) -> int:
        return bit_set(self.valid)

    def _rows(self, rule: IfThen) -> int:
        """Return an integer whose bit i is 1 if distinct data row i is valid and meets `rule`."""
        return reduce(and_, map(self._rows_with, rule.conditions), self._valid_rows)

    def _reached(self, rules: Sequence[IfThen]) -> int:
        """Return an integer whose bit i says whether valid distinct data row i meets any rule."""
        return reduce(or_, map(self._rows, rules), 0)

    def _covered(self, rules: Sequence[IfThen]) -> int:
        """Return the bit set of the distinct data rows whose prediction the `rules` fully explain.

        Such a row has at least one active output, and for each of them meets a rule for that
        output.
        """
        return bit_set(self._settled(rules) & self.wanted)

    def _settled(self, rules: Sequence[IfThen]) -> Array:
        """Return a mask of the distinct data rows whose prediction `rules` already account for.

        Such a row meets a rule for each output that is true on it. A row with no true output
        qualifies.
        """
        own = ([rule for rule in rules if rule.label == output] for output in self.lister.outputs)
        covered = np.column_stack([self._flags(self._reached(some)) for some in own])
        return (covered | ~self.active).all(axis=1)

    def _count(self, rows: int) -> int:
        """Count the data rows, duplicates included, in `rows`, a bit set of distinct rows."""
        return reduce(lambda n, digit: 2 * n + (rows & digit).bit_count(), self._count_digits, 0)

    def _flags(self, rows: int) -> Array:
        """Unpack a bit set of distinct rows into a bool array."""
        packed = np.frombuffer(rows.to_bytes(len(self.counts) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=len(self.counts), bitorder="little").astype(bool)


def _size(most: int) -> int:
    """Return how many rules to search for, when `most` rules are to be printed.

    That is `most` itself up to 1,000. Larger requests are raised to at least `MAX_LISTED`, so that
    they can share one cached search.
    """
    return most if most <= _LONG else max(most, MAX_LISTED)


def _effort(most: int) -> Effort:
    return SHORT if most <= SHOWN else WHOLE


def _distinct(nodes: Nodes, codes: Array) -> tuple[Array, Array]:
    """Group the encoded rows that have the same value or interval in each of a diagram's features.

    Returns the index of each group's first row, and the group number of each row.
    """
    keys, size = np.zeros(len(codes), np.int64), 1
    for column, feature in zip(codes.T, nodes.schema.features, strict=True):
        if size * (base := feature.cell_count + 1) >= 1 << 62:
            keys, size = np.unique(keys, return_inverse=True)[1], len(codes)
        keys, size = keys * base + feature.cells(np.ascontiguousarray(column)) + 1, size * base
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _sample(counts: Array) -> Array:
    """Return the indices of the nonzero `counts`, shuffled and with repeats.

    Each index appears at least once, and roughly in proportion to its count.
    """
    unit = max(1, np.gcd.reduce(counts), counts.sum() / _MOST_REPEATED)
    copies = np.maximum(counts > 0, np.rint(counts / unit).astype(np.intp))
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), copies))


def _planes(numbers: Array, bound: int) -> list[int]:
    """Transpose an array of integers below `bound` into one bit set for each binary digit.

    The highest digit comes first. Bit i of each set is that digit of `numbers[i]`.
    """
    return [bit_set(numbers >> k & 1 > 0) for k in reversed(range((bound - 1).bit_length()))]
