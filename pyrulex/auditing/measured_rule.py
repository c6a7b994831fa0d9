"""The measured part of an audit's reasons: it gives the search the model's own answers."""

import threading
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.methods.surrogate.neighbourhood import GroupedNeighbourhood
from pyrulex.prover.prover import Prover
from pyrulex.results.measured_rules import MainRule, MainRuleFinder, fitted_rows
from pyrulex.results.reason import Reason

_FIRST_BATCH = 64  # synthetic rows; batches then double, so that a slow model can be stopped
_PER_ROW = 20  # the most synthetic rows for each real one


class MeasuredReasons:
    """Finds the main rule of any row for one model.

    Make one for each prover, and keep it. That costs nothing: its tables are built at the first
    question, and threads may share them. If X is small, the rules are also fitted to synthetic rows
    near the real ones. Their agreement is always that of real rows which took no part in this.

    Example:
        With `same, label = explainer.same_answer(...)`, a network's Reason takes
        `main=measured.main(codes, same, label, budget)`, and a black box's whole Reason is
        `measured.reason(codes, same, label, budget)`.
    """

    def __init__(self, prover: Prover) -> None:
        self.prover, self._lock = prover, threading.Lock()
        self._tables: tuple[MainRuleFinder, Rows] | None = None
        self._decisions = prover.given.decisions  # and later those on the synthetic rows

    def main(self, codes: Array, same: Constraint, label: Any, budget: Budget) -> MainRule:
        """Find the measured rule of at most four conditions that explains one row.

        Args:
            codes: The encoded row.
            same: The formula, on the model's answer alone, that an input gets the row's answer.
            label: That answer, as the rule is to state it.
            budget: The time limit, after which the model is asked about no more synthetic rows.
                There is a rule even if it is spent.
        """
        with self._lock:
            finder, answers = self._prepare(budget)
        return finder.find(codes, same.holds(answers), label)

    def reason(self, codes: Array, same: Constraint, label: Any, budget: Budget) -> Reason:
        """Find an unproven Reason that has only main conditions. The arguments are as in `main`."""
        main, prover = self.main(codes, same, label, budget), self.prover
        return Reason(
            main.conditions,
            label,
            main.schema,
            int((main.holds(prover.rows) & prover.valid).sum()),
            main.agreement,
            unseen=main.unseen,
            main=main,
            proven=False,
            minimal=False,
            domain=prover.domain,
        )

    def _prepare(self, budget: Budget) -> tuple[MainRuleFinder, Rows]:
        """Return the search's tables, and the model's answers on their real and synthetic rows.

        If an earlier time limit left synthetic rows unanswered, the work goes on from there.
        """
        prover, real = self.prover, self.prover.given.codes
        answered = before = len(self._decisions) - len(real)
        while answered < len(self._synthetic) and not budget.is_spent:
            batch = self._synthetic[answered : 2 * answered + _FIRST_BATCH]
            try:
                decisions = prover.decide(batch, False)
            except LimitError:
                break
            except Exception:  # whatever a model raises for inputs unlike X; real rows will do
                self._synthetic = self._synthetic[:answered]
                break
            self._decisions = np.concatenate([self._decisions, decisions])
            answered += len(batch)
        if self._tables is None or answered > before:
            schema, synthetic = prover.domain.schema, self._synthetic[:answered]
            answers = self._decisions.reshape(-1, len(prover.answers)).astype(float)
            finder = MainRuleFinder(schema, prover.rows, real, synthetic)
            self._tables = finder, Rows(Schema(prover.answers), answers)
        return self._tables

    @cached_property
    def _synthetic(self) -> Array:
        """Valid encoded rows near those of X that the rules are fitted to, if these are few."""
        domain, real = self.prover.domain, self.prover.given.codes
        fitted, room = fitted_rows(len(real), len(domain.schema))
        if not 1 < len(fitted) < room:
            return real[:0]
        random = np.random.default_rng(0)
        near = GroupedNeighbourhood(domain.schema, real[fitted], domain.formula, random)
        drawn = near.sample(min(room, _PER_ROW * len(fitted)))
        return drawn[domain.holds(drawn)]
