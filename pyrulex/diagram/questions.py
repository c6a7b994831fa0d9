"""The exact queries on a diagram, which Prolog answers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from math import fsum, inf
from typing import Any

from pyrulex.constraints import Constraint
from pyrulex.constraints.row_values import with_row_values
from pyrulex.data.schema import as_table
from pyrulex.data.values import Array, Special, plain
from pyrulex.diagram.least_change import least_change
from pyrulex.diagram.nodes import formula_term
from pyrulex.diagram.verdicts import DiagramVerdicts
from pyrulex.engine import Term
from pyrulex.errors import UndecidedError
from pyrulex.models.form import raw_row
from pyrulex.results.counterfactual import Counterfactual, CounterfactualGoal
from pyrulex.results.diagram_reason import DiagramRows
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import Row


class DiagramQueries(DiagramVerdicts):
    """The query methods of a Diagram.

    After `timeout` seconds a verdict is undecided, and any other query raises a LimitError.

    Starting Prolog and loading the diagram are not interrupted, and count against the timeout only
    beyond 0.4 seconds. In counts, a missing value is one value, and so are all unlisted categories
    together.
    """

    def count(
        self, output: Any, where: Constraint | str | None = None, timeout: float | None = None
    ) -> int:
        """Count exactly the valid inputs that get `output` and meet the condition `where`.

        For a real-valued feature, each interval between the thresholds of the diagram and of
        `where` counts as one value.
        """
        condition = [] if where is None else [self._claim_term(where)]
        return self.nodes.ask(Term("count", self._key(output), *condition), timeout)

    def explain(self, row: Any, output: Any = None, timeout: float | None = None) -> IfThen:
        """Find a minimal sufficient reason for a row's prediction.

        Args:
            row: one raw row.
            output: explain only whether this output is active.
            timeout: the seconds for the search, or None for no limit.

        Returns:
            A proven rule that covers the row, and from which no condition can be dropped.
        """
        codes = self._checked(self.schema.encode_one(row))
        return self._reason(codes, self.nodes.evaluate(codes)[0], output, timeout)

    def explain_all(self, X: Any, timeout: float | None = None) -> Iterator[IfThen]:
        """Iterate over the rows of X, and give for each a minimal rule that implies its prediction.

        `timeout` is the number of seconds allowed for each row.
        """
        codes = self._checked(self.schema.encode(X))
        return map(
            partial(self._reason, timeout=timeout), codes[:, None], self.nodes.evaluate(codes)
        )

    def _reason(
        self, codes: Array, flags: Array, output: Any = None, timeout: float | None = None
    ) -> IfThen:
        """Have Prolog find a minimal rule that implies the prediction for one encoded row.

        `flags` says which outputs are active for the row. With `output`, the rule explains only
        whether that output is active.
        """
        chosen = [] if output is None else [self._key(output)]
        conditions = self.nodes.ask(Term("explain", self._values(codes), chosen), timeout)
        active = dict(zip(self.outputs, flags, strict=True))
        if self.nodes.classes and output is None:
            rule = self._lister.rule(conditions, self.outputs[int(flags.argmax())])
            return self._main_rows.reason(rule, codes)
        names = self.outputs if output is None else [self.outputs[self._position(output)]]
        parts = [name if active[name] else f"not {name}" for name in names]
        rule = self._lister.rule(conditions, parts[0] if len(parts) == 1 else tuple(parts))
        return self._main_rows.reason(
            rule, codes, None if output is None else self._position(output)
        )

    @cached_property
    def _main_rows(self) -> DiagramRows:
        return DiagramRows(self.nodes, self.rows)

    def _find_counterfactuals(
        self, row: Any, goal: CounterfactualGoal, timeout: float | None
    ) -> list[Counterfactual]:
        codes = self._checked(self.schema.encode_one(row))
        where = with_row_values(goal.where, self.schema, codes[0]).resolve(self.schema)
        factors = dict(zip(self.inputs, goal.factors(self.schema).tolist(), strict=True))
        options = [
            Term("count", goal.most),
            Term("fixed", list(goal.fixed)),
            Term("where", formula_term(where, self.schema)),
            Term("cost", [Term("-", name, factors[name]) for name in goal.cost]),
        ]
        if goal.to is not None:
            options.append(Term("to", self._key(goal.to)))
        answer = self.nodes.ask(Term("counterfactuals", self._values(codes), options), timeout)
        if answer == "undecided":
            raise UndecidedError(
                "the counterfactual is undecided: only inputs that no rule covers could be one"
            )
        given = raw_row(self.schema, codes, self.view.form)
        cells = self.schema.columns(as_table(row))
        for (name, value), own in zip(self.schema.row(codes[0]).items(), cells, strict=True):
            if isinstance(value, Special):
                given[name] = plain(own[0])
        found = []
        for one in answer:
            changes = self._row(one.args[0])
            new = self._shortened(codes, self.schema.encode_one(given | changes), where)
            changes = {name: new[name] for name in sorted(changes, key=lambda own: -factors[own])}
            distance = fsum(factors[name] for name in changes) if goal.cost else len(changes)
            label, is_nearest = self._label(given | changes), one.args[1] == "true"
            found.append(Counterfactual(given, changes, label, is_nearest, distance))
        return found

    def _shortened(self, home: Array, found: Array, where: Constraint) -> Row:
        """Move the whole numbers of a counterfactual as near to its row as its answer allows.

        The row `home` and the counterfactual `found` are encoded, each as a matrix of one row. The
        result is a raw row, which still meets the resolved formula `where`.
        """
        active = self.nodes.evaluate(found)

        def accept(rows: Array) -> Array:
            return self._answered(rows) & (self.nodes.evaluate(rows) == active).all(axis=1)

        codes = least_change(self.schema, home[0], found[0], where, accept)
        return self._decoded(codes)

    def robustness(self, row: Any, timeout: float | None = None) -> float:
        """Return the fewest features of a row that must change for its prediction to change.

        It is inf if no change does that. An UndecidedError is raised if an input without an answer
        is nearer than any with another answer.
        """
        found = self.counterfactual(row, timeout=timeout)
        if found is not None and not found.nearest:
            raise UndecidedError(
                f"the robustness is undecided: {len(found.changes)} changes give another answer, "
                "and fewer lead to an input that no rule covers"
            )
        return inf if found is None else len(found.changes)

    def influence(self, timeout: float | None = None) -> dict[str, float]:
        """Map each feature to the share of inputs whose answer that feature alone can change.

        Only valid inputs that have an answer are counted.
        """
        if not any(self.nodes.roots) and self.nodes.undecided:
            raise UndecidedError("the influence is undecided: no input has an answer")
        return dict(zip(self.inputs, self.nodes.ask("influence", timeout), strict=True))
