"""Fetching a diagram's rules from the engine: all of them, a cover of rows, or a few to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex.bdd.nodes import Nodes, bit_set, formula_term, output_key, term_formula
from pyrulex.constraints import all_of
from pyrulex.constraints.formula import conjuncts
from pyrulex.data.values import Array
from pyrulex.engine import Term
from pyrulex.rules.coverage import Coverage, RowCover
from pyrulex.rules.guarantee import Report, Share
from pyrulex.rules.rule import SHOWN, IfThen, of_every_class

Listing = tuple[tuple[IfThen, ...], Coverage]
_MOST_COUNTED = 1000  # rules whose inputs are counted
_FOLDS = 5
_ENOUGH_HELD_OUT = 200  # rows, after which no further fold is tried
_FEWEST_ROWS = 20  # for an estimate of unseen rows
_MOST_REPEATED = 20_000  # rows, above which equal ones count once in the choice of rules
_BITS_AN_INFERENCE = 20_000  # rows in a set that double the time of an inference
EFFORT = 100_000_000  # inferences for a cover that is printed or saved


@dataclass(frozen=True)
class Lister:
    nodes: Nodes
    outputs: Sequence[Any]
    effort: int | None = None  # inferences for one cover of rows; None for no limit

    def rule(self, conditions: list[Any], label: Any) -> IfThen:
        schema = self.nodes.schema
        return IfThen(conjuncts(term_formula(Term("and", conditions), schema)), label, schema)

    def all_rules(self, limit: int | None) -> Iterator[IfThen]:
        # The engine keeps no cursor, so each batch starts over. Growing batches keep that linear.
        for k, output in enumerate(self.outputs):
            skip, size = 0, min(limit or 200, 5000)
            while True:
                batch = self.nodes.ask(Term("rules", output_key(k), skip, size))
                yield from (self.rule(conditions, output) for conditions in batch)
                if len(batch) < size:
                    break
                skip, size = skip + size, 8 * size

    def cover(self, codes: Array, limit: int | None) -> list[IfThen]:
        return self._covers(codes, limit, self._every_input(codes))[0][:limit]

    @cached_property
    def _valid_count(self) -> int:
        return int(self.nodes.ask("valid"))

    def _cells(self, codes: Array) -> Array:
        """The rows' cells, with the features in the diagram's order."""
        schema = self.nodes.schema
        return np.column_stack(
            [schema[name].cells(codes[:, schema.index[name]]) for name in self.nodes.order]
        )

    def _distinct(self, codes: Array) -> Array:
        """One row for each combination of cells, in rising order."""
        cells = np.ascontiguousarray(self._cells(codes), ">u2")  # so bytes sort as numbers do
        return codes[np.unique(cells.view(f"V{2 * cells.shape[1]}"), return_index=True)[1]]

    def _sets(self, codes: Array) -> list[tuple[int, list[list[int]], int]]:
        """For each output: the number of rows, those with each cell, and those that activate it."""
        nodes = self.nodes
        columns = [
            [bit_set(cells == cell) for cell in range(nodes.schema[name].cell_count)]
            for name, cells in zip(nodes.order, self._cells(codes).T, strict=True)
        ]
        return [(len(codes), columns, bit_set(active)) for active in nodes.evaluate(codes).T]

    def _every_input(self, codes: Array) -> list[Any]:
        """For each output, all valid inputs if the rows have them. They prove a rule quickly."""
        if self._valid_count <= len(codes):
            inputs = self._distinct(codes[self.nodes.holds(self.nodes.valid, codes)])
            if len(inputs) == self._valid_count:
                return [Term("inputs", *sets) for sets in self._sets(inputs)]
        return ["unknown"] * len(self.outputs)

    def _covers(
        self, codes: Array, limit: int | None, inputs: list[Any]
    ) -> tuple[list[IfThen], bool]:
        """Up to `limit` rules for each output, the widest first, and whether the effort ran out."""
        nodes, rules, stopped = self.nodes, [], False
        codes = codes[nodes.holds(nodes.valid, codes)]
        rows = self._distinct(codes) if len(codes) > _MOST_REPEATED else codes
        most = len(rows) if limit is None else limit
        parts = min(len(self.outputs), 2) * (1 + len(rows) // _BITS_AN_INFERENCE)
        effort = "unlimited" if self.effort is None else self.effort // parts
        for k, sets in enumerate(self._sets(rows)):
            question = Term("cover", output_key(k), Term("rows", *sets, inputs[k]), most, effort)
            found, ran_out = nodes.ask(question)
            stopped |= ran_out == "true"
            for conditions in found:
                rule = self.rule(conditions, self.outputs[k])
                rules.append(replace(rule, support=int(rule.holds(codes).sum())))
        return sorted(rules, key=lambda rule: -(rule.support or 0)), stopped

    def preview(self, most: int) -> Listing:
        rules, totals, share = [], [], max(2, most // max(2, len(self.outputs)))
        for k, output in enumerate(self.outputs[:most]):
            found, total = self.nodes.ask(Term("preview", output_key(k), share)).args
            rules += [self.rule(conditions, output) for conditions in found]
            totals.append(total)
        uncounted = "unknown" in totals or len(self.outputs) > most
        more = None if uncounted else sum(totals) - len(rules)
        return self._counted(rules, Coverage(more, only_active=not self.nodes.classes))

    def rows_preview(self, codes: Array, most: int) -> Listing:
        """Rules of every class that cover the rows, and what share of new rows they will cover."""
        active = self.nodes.evaluate(codes)
        wanted, rare = active.any(axis=1), self._without_rows(active, most)
        inputs = self._every_input(codes)
        found, stopped = self._covers(codes, most, inputs)
        rules = of_every_class([*found, *rare], most)
        covered = int((_covered(rules, codes) & wanted).sum())
        among = "all" if wanted.all() else "valid" if self.nodes.classes else "active"
        if self.nodes.holds(self.nodes.undecided, codes).any():
            among = "answered"
        rules, coverage = self._counted(
            rules, Coverage(None, RowCover(covered, int(wanted.sum()), among, stopped))
        )
        if stopped or wanted.sum() < _FEWEST_ROWS or coverage.inputs == self._valid_count:
            return rules, coverage
        return rules, replace(coverage, unseen=self._unseen(codes, active, rare, most, inputs))

    def _without_rows(self, active: Array, most: int) -> list[IfThen]:
        """A rule for each class that some valid input has, but none of the rows."""
        if not self.nodes.classes:
            return []
        absent = [k for k, root in enumerate(self.nodes.roots) if root and not active[:, k].any()]
        return [
            replace(self.rule(conditions, self.outputs[k]), support=0)
            for k in absent[:most]
            for conditions in self.nodes.ask(Term("preview", output_key(k), 1)).args[0]
        ]

    def _unseen(
        self, codes: Array, active: Array, rare: list[IfThen], most: int, inputs: list[Any]
    ) -> Report | None:
        """Cross-validate the choice of rules, since they fit the rows that they were chosen on.

        Each fold chooses from fewer rows than the listed rules had, so the estimate errs low.
        There is none if the effort runs out.
        """
        wanted = np.random.default_rng(0).permutation(np.flatnonzero(active.any(axis=1)))
        held, hit = np.zeros((2, len(codes)), bool)
        for fold in np.array_split(wanted, _FOLDS):
            others, stopped = self._covers(np.delete(codes, fold, axis=0), most, inputs)
            if stopped:
                return None
            held[fold] = True
            hit[fold] = _covered(of_every_class([*others, *rare], most), codes[fold])
            if held.sum() >= _ENOUGH_HELD_OUT or most > SHOWN:  # a long list is slow to choose
                break
        classes = zip(self.outputs, active.T & held, strict=True) if self.nodes.classes else ()
        per_class = tuple((label, Share.of(hit[own])) for label, own in classes if own.any())
        return Report(**vars(Share.of(hit[held])), per_class=per_class)

    def _counted(self, rules: Sequence[IfThen], coverage: Coverage) -> Listing:
        """Add how many valid inputs the rules cover, and if they overlap, where that is cheap."""
        if 0 < len(rules) <= _MOST_COUNTED:
            bodies = [formula_term(all_of(rule.conditions), rule.schema) for rule in rules]
            count, overlap = self.nodes.ask(Term("coverage", bodies))
            coverage = replace(
                coverage,
                inputs=None if count == "unknown" else count,
                overlap=None if overlap == "unknown" else overlap == "overlap",
            )
        return tuple(rules), coverage


def _covered(rules: Sequence[IfThen], codes: Array) -> Array:
    covered = np.zeros(len(codes), bool)
    for rule in rules:
        covered |= rule.holds(codes)
    return covered
