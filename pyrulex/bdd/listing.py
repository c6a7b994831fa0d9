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
from pyrulex.rules.rule import IfThen

Listing = tuple[tuple[IfThen, ...], Coverage]
_MOST_COUNTED = 1000  # rules whose inputs are counted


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
        return sorted(rules, key=lambda rule: -(rule.support or 0))[:limit]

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
        rules, wanted = self.cover(codes, most), self.nodes.evaluate(codes).sum(axis=1) > 0
        covered = int((np.any([rule.holds(codes) for rule in rules], axis=0) & wanted).sum())
        among = "all" if wanted.all() else "valid" if self.nodes.classes else "active"
        if self.nodes.holds(self.nodes.undecided, codes).any():
            among = "answered"
        return self._counted(rules, Coverage(None, RowCover(covered, int(wanted.sum()), among)))

    def _counted(self, rules: list[IfThen], coverage: Coverage) -> Listing:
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
