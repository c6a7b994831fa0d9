"""Fetching a diagram's rules from the engine, all of them or a few, and counting their inputs."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf
from typing import Any

from pyrulex._util.deadline import Budget, seconds_left
from pyrulex._util.progress import phase
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import conjuncts
from pyrulex.data.schema import Rows, Schema
from pyrulex.diagram.nodes import Nodes, bit_set, formula_term, output_key, term_formula
from pyrulex.engine import Term
from pyrulex.results.coverage import Coverage
from pyrulex.results.rule import IfThen

Listing = tuple[tuple[IfThen, ...], Coverage]
_MOST_COUNTED = 1000  # rules whose inputs are counted together
# Inferences allowed for a preview of all outputs, for counting the inputs that a list covers, and
# for counting the inputs of each rule.
_PREVIEW_EFFORT, _COUNT_EFFORT, _SHARES_EFFORT = 130_000_000, 5_000_000, 20_000_000
_SLOW_RATE = 5_000_000  # inferences a second on a slow machine, for work that sees no clock
_LEAST_IN_ALL, _LEAST_A_STEP = 0.5, 0.1  # seconds


@dataclass
class Lister:
    """Fetches the rules of one diagram from Prolog.

    Effort is counted in Prolog inferences, so every machine lists the same rules unless a timeout
    cuts in. All listings share `unspent` seconds (None is no limit), which pass only inside
    `running`.
    """

    nodes: Nodes
    outputs: Sequence[Any]
    unspent: float | None = None
    budget: Budget = field(default_factory=Budget)

    def __post_init__(self) -> None:
        if self.unspent is not None:
            self.unspent = max(self.unspent, _LEAST_IN_ALL)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Return a context manager for the work of choosing which rules to print.

        It shows progress, and deducts the time spent inside from the time budget for such work.
        """
        self.budget = Budget(inf if self.unspent is None else time.monotonic() + self.unspent)
        try:
            with phase("choosing rules"):
                yield
        finally:
            self.unspent = None if self.unspent is None else self.budget.left

    def seconds(self, share: float) -> float:
        """Return the fraction `share` of the seconds left for listing rules, which may be inf."""
        return min(max(share * self.budget.left, _LEAST_A_STEP), share * seconds_left())

    def in_time(self, effort: int, share: float) -> int:
        """Reduce a limit on Prolog inferences, `effort`, so that the work ends in time.

        The result is at most what a slow machine does in the fraction `share` of the time that is
        left for choosing the rules to print.
        """
        return max(1, int(min(effort, _SLOW_RATE * self.seconds(share))))

    def rule(self, conditions: list[Any], label: Any) -> IfThen:
        """Build a rule from Prolog's list of conditions and a label."""
        schema = self.nodes.schema
        return IfThen(conjuncts(term_formula(Term("and", conditions), schema)), label, schema)

    def all_rules(self, limit: int | None) -> Iterator[IfThen]:
        """Yield all the diagram's rules, output by output, fetching them from Prolog in batches.

        `limit` is how many the caller expects to take. It only sets the size of the first batch.
        """
        # The engine keeps no cursor, so each batch starts over. Growing batches keep that linear.
        for k, output in enumerate(self.outputs):
            skip, size = 0, min(limit or 200, 5000)
            while True:
                batch = self.nodes.ask(Term("rules", output_key(k), skip, size))
                yield from (self.rule(conditions, output) for conditions in batch)
                if len(batch) < size:
                    break
                skip, size = skip + size, 8 * size

    def first_rules(self, k: int, most: int, effort: int) -> tuple[list[IfThen], int | None]:
        """Find up to `most` short rules for the diagram's output number `k`.

        `effort` limits the Prolog inferences. Returns the rules, and the total number of rules that
        the output has; that total is None if counting would cost too much.
        """
        found, total = self.nodes.ask(Term("preview", output_key(k), most, effort)).args
        rules = [self.rule(conditions, self.outputs[k]) for conditions in found]
        return rules, None if total == "unknown" else total

    def preview(self, most: int) -> Listing:
        """Choose about `most` short rules to print, for a diagram that has no data rows to cover.

        Each output gets an equal number. Returns the rules and a `Coverage` of how much they cover.
        """
        rules, totals, share = [], [], max(2, most // max(2, len(self.outputs)))
        count, timed_out = min(most, len(self.outputs)), False
        for k in range(count):
            effort = self.in_time(full := _PREVIEW_EFFORT // count, 0.5 / (count - k))
            found, total = self.first_rules(k, share, effort)
            rules += found
            totals.append(total)
            timed_out |= total is None and effort < full
        uncounted = None in totals or len(self.outputs) > most
        more = None if uncounted else sum(filter(None, totals)) - len(rules)
        coverage = Coverage(more, only_active=not self.nodes.classes, timed_out=timed_out)
        return tuple(rules), self.counted(rules, coverage)

    def counted(
        self, rules: Sequence[IfThen], coverage: Coverage, overlap: bool = False
    ) -> Coverage:
        """Add to `coverage` how many valid inputs the rules cover, and whether they overlap.

        Either is left unknown if it costs too much. Pass `overlap` if the rules are known to
        overlap.
        """
        if not 0 < len(rules) <= _MOST_COUNTED:
            return coverage
        effort = self.in_time(_COUNT_EFFORT, 0.3)
        count, found = self.nodes.ask(Term("coverage", self._bodies(rules), effort, overlap))
        return replace(
            coverage,
            inputs=None if count == "unknown" else count,
            overlap=None if found == "unknown" else found == "overlap",
        )

    def input_counts(self, rules: Sequence[IfThen]) -> list[int]:
        """Count the valid inputs that meet each rule. The list is empty if that takes too long."""
        effort = self.in_time(_SHARES_EFFORT, 0.5)
        counts = self.nodes.ask(Term("rule_counts", self._bodies(rules), effort))
        return [] if counts == "unknown" else counts

    def _bodies(self, rules: Sequence[IfThen]) -> list[list[Any]]:
        """Translate the conditions of each rule into a list of Prolog terms.

        A condition on one feature becomes a bit set of that feature's values or intervals that meet
        it.
        """
        schema = self.nodes.schema

        @cache
        def term(condition: Constraint) -> Any:
            if len(condition.features) != 1:
                return formula_term(condition, schema)
            feature = schema[condition.features[0]]
            cells = condition.holds(Rows(Schema((feature,)), feature.cell_codes[:, None]))
            return Term("cells", feature.name, bit_set(cells))

        return [list(map(term, rule.conditions)) for rule in rules]
