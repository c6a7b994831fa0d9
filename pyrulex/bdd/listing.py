"""Fetching a diagram's rules from the engine: all of them, a cover of rows, or a few to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Lister:
    nodes: Nodes
    outputs: Sequence[Any]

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
        return self._covers(codes, limit)[:limit]

    def _covers(self, codes: Array, limit: int | None) -> list[IfThen]:
        """Up to `limit` rules for each output, the widest first."""
        nodes, schema = self.nodes, self.nodes.schema
        codes, rules = codes[nodes.holds(nodes.valid, codes)], []
        cells = {f.name: f.cells(codes[:, i]) for i, f in enumerate(schema.features)}
        columns = [
            [bit_set(cells[name] == cell) for cell in range(schema[name].cell_count)]
            for name in nodes.order
        ]
        most = len(codes) if limit is None else limit
        for k, active in enumerate(nodes.evaluate(codes).T):
            question = Term("cover", output_key(k), len(codes), columns, bit_set(active), most)
            for conditions in nodes.ask(question):
                rule = self.rule(conditions, self.outputs[k])
                rules.append(replace(rule, support=int(rule.holds(codes).sum())))
        return sorted(rules, key=lambda rule: -(rule.support or 0))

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
        rules = of_every_class([*self._covers(codes, most), *rare], most)
        covered = int((_covered(rules, codes) & wanted).sum())
        among = "all" if wanted.all() else "valid" if self.nodes.classes else "active"
        if self.nodes.holds(self.nodes.undecided, codes).any():
            among = "answered"
        rules, coverage = self._counted(
            rules, Coverage(None, RowCover(covered, int(wanted.sum()), among))
        )
        if wanted.sum() < _FEWEST_ROWS or coverage.inputs == self.nodes.ask("valid"):
            return rules, coverage
        return rules, replace(coverage, unseen=self._unseen(codes, active, rare, most))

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

    def _unseen(self, codes: Array, active: Array, rare: list[IfThen], most: int) -> Report:
        """Cross-validate the choice of rules, since they fit the rows that they were chosen on.

        Each fold chooses from fewer rows than the listed rules had, so the estimate errs low.
        """
        wanted = np.random.default_rng(0).permutation(np.flatnonzero(active.any(axis=1)))
        held, hit = np.zeros((2, len(codes)), bool)
        for fold in np.array_split(wanted, _FOLDS):
            others = self._covers(np.delete(codes, fold, axis=0), most)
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
