"""Fetching a diagram's rules from the engine: all of them, a cover of rows, or a few to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrulex.bdd.nodes import Nodes, bit_set, output_key
from pyrulex.constraints import Constraint
from pyrulex.engine import Term
from pyrulex.rules import IfThen, Summary
from pyrulex.schema import Array


@dataclass(frozen=True)
class Lister:
    nodes: Nodes
    outputs: Sequence[Any]

    def rule(self, conditions: list[Any], label: Any) -> IfThen:
        schema = self.nodes.schema
        return IfThen(
            tuple(Constraint.from_term(c).resolve(schema) for c in conditions), label, schema
        )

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
        columns = [
            [bit_set(codes[:, schema.index[name]] == code) for code in schema[name].codes]
            for name in nodes.order
        ]
        most = len(codes) if limit is None else limit
        for k, active in enumerate(nodes.evaluate(codes).T):
            question = Term("cover", output_key(k), len(codes), columns, bit_set(active), most)
            for conditions in nodes.ask(question):
                rule = self.rule(conditions, self.outputs[k])
                rules.append(replace(rule, support=int(rule.holds(codes).sum())))
        return sorted(rules, key=lambda rule: -(rule.support or 0))[:limit]

    def preview(self, claims: tuple[str, ...], most: int) -> Summary:
        rules, totals, share = [], [], max(2, most // max(2, len(self.outputs)))
        for k, output in enumerate(self.outputs[:most]):
            found, total = self.nodes.ask(Term("preview", output_key(k), share)).args
            rules += [self.rule(conditions, output) for conditions in found]
            totals.append(total)
        if "unknown" in totals or len(self.outputs) > most:
            return Summary(claims, tuple(rules), "... and many more rules.", complete=False)
        if more := sum(totals) - len(rules):
            return Summary(claims, tuple(rules), f"... and {more:,} more rules.", complete=False)
        return Summary(
            claims, tuple(rules), "" if self.nodes.classes else "No output is active otherwise."
        )

    def rows_preview(self, claims: tuple[str, ...], codes: Array, most: int) -> Summary:
        rules, wanted = self.cover(codes, most), self.nodes.evaluate(codes).sum(axis=1) > 0
        covered = int((np.any([rule.holds(codes) for rule in rules], axis=0) & wanted).sum())
        complete = bool(covered == wanted.sum())
        which = "rows" if wanted.all() else "valid rows" if self.nodes.classes else "active rows"
        share = "all" if complete else f"{covered:,} of the"
        closing = f"These {len(rules):,} proven rules cover {share} {wanted.sum():,} {which}."
        return Summary(claims, tuple(rules), closing, complete)
