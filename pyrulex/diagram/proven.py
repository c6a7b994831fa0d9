"""A diagram that was joined from a few proven rules, and that lists just those."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex._util.options import count_or_none
from pyrulex.constraints import all_of
from pyrulex.data.values import Array
from pyrulex.diagram.diagram import Diagram
from pyrulex.errors import InputError
from pyrulex.results.coverage import Coverage
from pyrulex.results.export.report.sections import Contents
from pyrulex.results.graph import Flat
from pyrulex.results.listed import RuleChain
from pyrulex.results.rule import IfThen, Summary, of_every_class
from pyrulex.tree import RuleTree


class _ProvenSummary(Summary):
    """A summary that says right after the proof's claim what share of real rows the rules cover."""

    @property
    def claims(self) -> tuple[str, ...]:
        first, *rest = self.guarantee.claims
        return tuple(filter(None, [first, self.coverage.headline, *rest]))


@dataclass(eq=False, repr=False)
class ProvenRules(Diagram):
    """Rules that are each true of the model. A valid input that none covers is undecided.

    The nodes serve counts and questions. Listings, reasons and exports use the rules themselves,
    which are far smaller. `kept.shown` has all of them, the most useful first.
    """

    _cut_by_model = False
    _takes_ranges = True

    @property
    def exact(self) -> bool:
        """Always False, because proven rules do not claim to cover every input."""
        return False

    @cached_property
    def summary(self) -> Summary:
        """The guarantee, the share of real rows that the rules cover, and all the rules."""
        return _ProvenSummary(**vars(super().summary))

    def listed_rules(self) -> tuple[IfThen, ...]:
        """Return all the proven rules, the most useful first."""
        return self.summary.rules

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Iterate over at most `limit` of the proven rules, the most useful first.

        With X, each rule's `support` is the number of its valid rows that the rule covers.
        """
        rules = self.listed_rules()[: count_or_none("limit", limit)]
        if X is None:
            return iter(rules)
        codes = self._answerable_rows(X)[2]
        return (replace(rule, support=int(rule.holds(codes).sum())) for rule in rules)

    def listing(self, most: int) -> Summary:
        """Return the guarantee with at most `most` rules, among which every class has some."""
        rules = self.listed_rules()
        if len(rules) <= most:
            return self.summary
        return Summary(self.guarantee, of_every_class(rules, most), Coverage(len(rules) - most))

    def flat(self) -> Flat:
        """Return the rules as a chain of tests in which the first match answers, for exports."""
        rules = [(all_of(rule.conditions), rule.label) for rule in self.listed_rules()]
        return RuleChain.of(self.schema, rules, self.constraint)

    def report_contents(self) -> Contents:
        """Collect what the HTML report shows, leaving out the BDDs of the labels.

        The report's input form does not need them, since it explains a row by the rule that covers
        it. Each rule's share of the inputs is left out too where the inputs are not counted.
        """
        contents, inputs = super().report_contents(), self.guarantee.inputs
        shares = contents.shares if inputs and inputs.counted else ()
        return replace(contents, indicators=None, shares=shares)

    def to_ruletree(self) -> RuleTree:
        """Convert the joined diagram to a RuleTree that predicts and refuses the same rows."""
        plain = Diagram(**{field.name: getattr(self, field.name) for field in fields(self)})
        return plain.to_ruletree()

    def __repr__(self) -> str:
        return f"<ProvenRules: {len(self.listed_rules())} rules, {len(self.schema)} inputs>"

    def _reason(
        self, codes: Array, flags: Array, output: Any = None, timeout: float | None = None
    ) -> IfThen:
        """Explain the prediction for one row by the first proven rule that covers it.

        `codes` holds the encoded row, and `flags` says which outputs are true for it. If `output`
        is given, a minimal rule for that output's value is searched for instead, for `timeout`
        seconds.
        """
        if output is not None:
            return super()._reason(codes, flags, output, timeout)
        return next(self._first_rules(codes))

    def explain_all(self, X: Any, timeout: float | None = None) -> Iterator[IfThen]:
        """Iterate over the rows of X, and give for each the first rule that covers it."""
        return self._first_rules(self._checked(self.schema.encode(X)))

    def _first_rules(self, codes: Array) -> Iterator[IfThen]:
        rules, first = self.listed_rules(), np.full(len(codes), -1)
        for k in reversed(range(len(rules))):
            first[rules[k].holds(codes)] = k
        if (first < 0).any():
            raise InputError("the rules are damaged: their nodes answer a row that none covers")
        return map(rules.__getitem__, first.tolist())
