"""The reason for one row's answer: its main conditions, and the widest proven rule."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.options import positive
from pyrulex.auditing.grid import Grid
from pyrulex.auditing.measured_rule import MeasuredReasons
from pyrulex.auditing.widest import WidestRules, compile_search
from pyrulex.constraints import Constraint, all_of, var
from pyrulex.data.numbers import short_between
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.prover.prover import Prover
from pyrulex.results.reason import Reason

_NODES = 2000  # in the proof that a further reason needs no more of the row's values
_MOST_ANSWERS = 64  # whose searches are remembered


class Explainer:
    """Finds reasons for rows, and keeps the work that they share. Threads may share it.

    Args:
        prover: The model and its valid inputs.
    """

    def __init__(self, prover: Prover) -> None:
        self.prover, self._measured = prover, MeasuredReasons(prover)
        self._rules: dict[Constraint, WidestRules] = {}

    def explain(self, codes: Array, budget: Budget, within: float | None) -> Reason:
        """Find a reason for the model's answer on one row. For a black box it is only measured.

        Args:
            codes: The encoded row, which must be a valid input.
            budget: The time limit. If it runs out, the reason is still proven, but may be narrow.
            within: For a regression, how far an answer may be from the row's. None stands for a
                quarter of the standard deviation of the answers on X.

        Returns:
            A rule that covers the row.
        """
        prover, schema = self.prover, self.prover.domain.schema
        same, label = self.same_answer(prover.decide(codes[None], True), within)
        if not prover.can_prove:
            return self._measured.reason(codes, same, label, budget)
        main = self._measured.main(codes, same, label, budget.share(0.5))
        conditions, minimal = self._proven(codes, same, budget)
        prover.given.require(~prover.given_rows(all_of(conditions) & ~same), "the reason")
        support = int(all_of(conditions).holds(self._valid_rows).sum())
        return Reason(
            conditions, label, schema, support, main=main, minimal=minimal, domain=prover.domain
        )

    def others(
        self, codes: Array, reason: Reason, timeout: float | None, within: float | None
    ) -> Iterator[tuple[Constraint, ...]]:
        """Yield proven reasons for the encoded row `codes` that each avoid a feature of `reason`.

        Each keeps the row's own values of some other features, of which as many are dropped as a
        proof allows in `timeout` seconds. `within` is as in `explain`.
        """
        prover = self.prover
        same, _ = self.same_answer(prover.decide(codes[None], True), within)
        own = self._own_values(codes)
        used, seen = all_of(reason.conditions).features, []

        def suffices(names: list[str], budget: Budget) -> bool:
            with suppress(LimitError):
                return prover.is_impossible(
                    all_of(map(own.__getitem__, names)) & ~same, budget.at_most(_NODES)
                )
            return False

        for avoided in used:
            kept, budget = [name for name in own if name != avoided], Budget.of(timeout)
            if suffices(kept, budget):
                for name in sorted(kept, key=lambda name: name not in used):
                    fewer = [other for other in kept if other != name]
                    kept = fewer if suffices(fewer, budget) else kept
                if kept not in seen:
                    seen.append(kept)
                    yield tuple(own[name] for name in kept)

    @cached_property
    def _valid_rows(self) -> Rows:
        return Rows(
            self.prover.domain.schema, np.asfortranarray(self.prover.rows[self.prover.valid])
        )

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.prover.space, self.prover.rows)

    def _proven(
        self, codes: Array, same: Constraint, budget: Budget
    ) -> tuple[tuple[Constraint, ...], bool]:
        """Find conditions that the row `codes` meets, and that are proven to imply `same`.

        Return them, and whether it is proven that none can be dropped.
        """
        prover = self.prover
        recurs = prover.model.task != "value"  # each row of a regression has a band of its own
        with suppress(LimitError):
            if (rules := self._rules.get(same)) is None:
                rows = prover.given.codes[prover.given_rows(same)]
                wanted = prover.wanted(~same, budget)
                budget = compile_search(prover, self._grid, wanted, budget)
                rules = WidestRules(prover, self._grid, wanted, rows)
                if recurs and len(self._rules) < _MOST_ANSWERS:
                    rules = self._rules.setdefault(same, rules)
            if found := rules.find(codes, budget, recurs):
                return found.conditions, found.minimal
        # Out of time already. The row's own values are still a valid reason.
        return tuple(self._own_values(codes).values()), False

    def _own_values(self, codes: Array) -> dict[str, Constraint]:
        """Map each feature's name to the condition that it has its value in the row `codes`."""
        schema = self.prover.domain.schema
        pairs = zip(schema.features, codes, strict=True)
        return {f.name: (var(f.name) == f.value(code)).resolve(schema) for f, code in pairs}

    def same_answer(self, decisions: Array, within: float | None) -> tuple[Constraint, Any]:
        """Build the formula that an input gets the same answer as the row being explained.

        `decisions` is the model's output on that row. For a regression, any answer up to about
        `within` away counts. Return the formula, and the label that the row's rule predicts.
        """
        prover, model = self.prover, self.prover.model
        if model.task == "classes":
            return prover.is_decision(decisions[0]), prover.label(decisions)
        if model.task == "independent":
            names = [
                n if on else f"not {n}" for n, on in zip(model.labels, decisions[0], strict=True)
            ]
            return prover.is_decision(decisions[0]), names[0] if len(names) == 1 else tuple(names)
        if within is None:
            is_asked = prover.can_prove or not len(prover.given.codes)  # a black box may be slow
            answers = model.decide(prover.rows[:2000]) if is_asked else prover.given.decisions
            spreads = np.ravel(answers.std(axis=0)).tolist()
            widths = [0.25 * spread or 1e-6 for spread in spreads]
        else:
            widths = [positive("within", within)] * len(prover.answers)
        near = all_of(
            (var(answer.name) >= short_between(value - width, value - 0.8 * width))
            & (var(answer.name) <= short_between(value + 0.8 * width, value + width))
            for answer, value, width in zip(
                prover.answers, decisions.ravel().tolist(), widths, strict=True
            )
        )
        return near, str(near)
