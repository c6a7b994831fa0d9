"""The reason that a decision diagram gives for a row, whose main conditions are found on demand."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from pyrulex._util.lazy import Lazy
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.results.measured_rules import MainRule, MainRuleFinder
from pyrulex.results.rule import IfThen


@dataclass(frozen=True, eq=False)
class DiagramReason(IfThen):
    """A proven rule that explains one row's answer. It prints and compares as a plain rule."""

    find_main: Lazy[MainRule] | None = field(default=None, repr=False, kw_only=True)

    @property
    def main(self) -> MainRule:
        """A measured rule of at most four conditions that covers the row, the weightiest first.

        Raises:
            InputError: If the diagram has no rows to measure it on.
        """
        if self.find_main is None:
            raise InputError(
                "main conditions are measured on rows, and this diagram has none: it was extracted "
                "without X, or loaded from a file. The proven rule is in .conditions"
            )
        return self.find_main()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IfThen) and _plain(self) == _plain(other)

    __hash__ = IfThen.__hash__


def _plain(rule: IfThen) -> tuple[Any, ...]:
    return rule.conditions, rule.label, rule.support, rule.agreement, rule.unseen


class DiagramRows:
    """Gives a diagram's reasons their main conditions. Its tables are built when first needed.

    Args:
        nodes: The diagram's `Nodes`.
        rows: The encoded rows of X, if the diagram has them.
    """

    def __init__(self, nodes: Any, rows: Array | None) -> None:
        self.nodes, self.rows = nodes, rows

    def reason(self, rule: IfThen, codes: Array, output: int | None = None) -> DiagramReason:
        """Add a `main` to the proven `rule` for the encoded row `codes`, shaped (1, features).

        `output` is the index of the only output that the rule explains, or None for all.
        """
        find = Lazy(partial(self._main, codes, output, rule.label))
        has_rows = self.rows is not None and len(self.rows) > 0
        return DiagramReason(**vars(rule), find_main=find if has_rows else None)

    @cached_property
    def _tables(self) -> tuple[MainRuleFinder, Array]:
        """The search's tables for the rows that the diagram answers, and their active outputs."""
        nodes, rows = self.nodes, self.rows
        assert rows is not None
        answered = rows[nodes.holds(nodes.valid, rows) & ~nodes.holds(nodes.undecided, rows)]
        return MainRuleFinder(nodes.schema, rows, answered), nodes.evaluate(answered)

    def _main(self, codes: Array, output: int | None, label: Any) -> MainRule:
        finder, active = self._tables
        same = active == self.nodes.evaluate(codes)
        return finder.find(codes[0], same.all(axis=1) if output is None else same[:, output], label)
