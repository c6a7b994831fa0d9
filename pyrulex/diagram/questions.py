"""The exact questions to a diagram. Prolog answers them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from math import inf
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from pyrulex.constraints import Constraint, as_constraint
from pyrulex.constraints.formula import (
    Compound,
    Count,
    conjuncts,
)
from pyrulex.data.schema import as_table
from pyrulex.data.values import Array, Special, plain
from pyrulex.diagram.base import DiagramBase
from pyrulex.diagram.nodes import formula_term
from pyrulex.diagram.paired import Paired
from pyrulex.diagram.scope import Scope
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.results.answers import Counterfactual, PairVerdict, Row, Verdict
from pyrulex.results.rule import IfThen


class Questions(DiagramBase):
    """After `timeout` seconds a verdict is undecided, and other questions raise a LimitError."""

    # Whether the user can choose its valid inputs with `ranges=`.
    _takes_ranges: ClassVar[bool] = False

    def count(
        self, output: Any, where: Constraint | str | None = None, timeout: float | None = None
    ) -> int:
        """The exact number of valid inputs that get `output`, among those that meet `where`.

        A real number counts each of its cells once, after `where` has added its own cuts.
        """
        condition = [] if where is None else [self._property(where)]
        return self.nodes.ask(Term("count", self._key(output), *condition), timeout)

    def explain(self, row: Any, output: Any = None, timeout: float | None = None) -> IfThen:
        """A minimal sufficient reason for the row's prediction, or for one output's value."""
        codes = self._checked(self.schema.encode_one(row))
        return self._reason(codes, self.nodes.evaluate(codes)[0], output, timeout)

    def explain_all(self, X: Any, timeout: float | None = None) -> Iterator[IfThen]:
        """The reason for each row, lazily. The timeout is for each."""
        codes = self._checked(self.schema.encode(X))
        return map(
            partial(self._reason, timeout=timeout), codes[:, None], self.nodes.evaluate(codes)
        )

    def _reason(
        self, codes: Array, flags: Array, output: Any = None, timeout: float | None = None
    ) -> IfThen:
        chosen = [] if output is None else [self._key(output)]
        conditions = self.nodes.ask(Term("explain", self._values(codes), chosen), timeout)
        active = dict(zip(self.outputs, flags, strict=True))
        if self.nodes.classes and output is None:
            return self._lister.rule(conditions, self.outputs[int(flags.argmax())])
        names = self.outputs if output is None else [self.outputs[self._position(output)]]
        parts = [name if active[name] else f"not {name}" for name in names]
        return self._lister.rule(conditions, parts[0] if len(parts) == 1 else tuple(parts))

    def counterfactual(
        self,
        row: Any,
        fixed: Iterable[str] = (),
        to: Any = None,
        where: Constraint | str | None = None,
        timeout: float | None = None,
    ) -> Counterfactual | None:
        """The nearest valid row with another prediction, or with the output `to`; or None.

        The features `fixed` may not change, and the new row must meet `where`. If only undecided
        inputs could be such a row, it raises an UndecidedError.
        """
        found = self.counterfactuals(row, 1, fixed, to, where, timeout=timeout)
        return found[0] if found else None

    def counterfactuals(
        self,
        row: Any,
        count: int = 3,
        fixed: Iterable[str] = (),
        to: Any = None,
        where: Constraint | str | None = None,
        timeout: float | None = None,
    ) -> list[Counterfactual]:
        """Up to `count` counterfactuals, the nearest first.

        Each leaves unchanged some feature of each earlier one's changes, and is the nearest such.
        """
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be a whole number of 1 or more, found {count!r}")
        codes = self._checked(self.schema.encode_one(row))
        options = [
            Term("count", int(count)),
            Term("fixed", [fixed] if isinstance(fixed, str) else list(fixed)),
            Term("where", formula_term(as_constraint(where).resolve(self.schema), self.schema)),
        ]
        if to is not None:
            options.append(Term("to", self._key(to)))
        answer = self.nodes.ask(Term("counterfactuals", self._values(codes), options), timeout)
        if answer == "undecided":
            raise UndecidedError(
                "the counterfactual is undecided: only undecided inputs could be one"
            )
        given = self._raw(codes)
        cells = self.schema.columns(as_table(row))
        for (name, value), own in zip(self.schema.row(codes[0]).items(), cells, strict=True):
            if isinstance(value, Special):
                given[name] = plain(own[0])
        found = [(self._row(one.args[0]), one.args[1] == "true") for one in answer]
        return [
            Counterfactual(given, changes, self._label(given | changes), nearest)
            for changes, nearest in found
        ]

    def robustness(self, row: Any, timeout: float | None = None) -> float:
        """The fewest features that must change to change the prediction; inf if none can.

        It raises an UndecidedError if fewer changes than that lead to an undecided input.
        """
        found = self.counterfactual(row, timeout=timeout)
        if found is not None and not found.nearest:
            raise UndecidedError(
                f"the robustness is undecided: {len(found.changes)} changes give another answer, "
                "and fewer lead to an undecided input"
            )
        return inf if found is None else len(found.changes)

    def influence(self, timeout: float | None = None) -> dict[str, float]:
        """For each feature, the share of answered inputs where it alone can give another answer."""
        if not any(self.nodes.roots) and self.nodes.undecided:
            raise UndecidedError("the influence is undecided: no input has an answer")
        return dict(zip(self.inputs, self.nodes.ask("influence", timeout), strict=True))

    def holds(self, claim: Constraint | str, timeout: float | None = None) -> Verdict:
        """Whether every valid input has a property, such as "odor = f -> poisonous".

        A claim that names the answer, but would hold whatever that is, is vacuous and not proven.
        """
        formula = as_constraint(claim)
        question = Term("verdict", self._property(formula))
        try:
            with self.nodes.timed(timeout):
                truth = self.nodes.ask(question)
                if truth == "proven":
                    return self._scoped(formula, Verdict("proven"))
                row = self._row(truth.args[0])
                if truth.name == "refuted":
                    return Verdict("refuted", row)
                return self._scoped(formula, Verdict("undecided", open_input=row))
        except LimitError:
            return Verdict("undecided")

    def _scoped(self, claim: Constraint, verdict: Verdict) -> Verdict:
        """The verdict on a claim that is not refuted, once it is known how much the claim says."""
        named = set(claim.features)
        parts = [part for part in conjuncts(self.constraint) if named.intersection(part.features)]
        scope = Scope(self.schema, conjuncts(claim), parts, self._takes_ranges)
        question = Term(
            "scope",
            list(map(self._property, scope.conjuncts)),
            [formula_term(part, self.schema) for part in parts],
        )
        return scope.applied(verdict, self.nodes.ask(question))

    def independent(self, feature: str, timeout: float | None = None) -> PairVerdict:
        """Whether this feature alone never changes the answer.

        A flag of a one-hot group stands for its whole group.
        """
        return self._pair_verdict(Term("independent", self._one_name(feature)), timeout)

    def monotone(
        self, feature: str, label: Any, rising: bool = True, timeout: float | None = None
    ) -> PairVerdict:
        """Whether more of a feature, or less if not `rising`, never turns `label` into another.

        True is more than false, and a gap is outside the order. A refuting pair has `label` first.
        """
        if not isinstance(rising, bool | np.bool_):
            raise InputError(f"rising must be True or False, found {rising!r}")
        way = "rising" if rising else "falling"
        claim = Term("monotone", self._one_name(feature), self._key(label), way)
        return self._pair_verdict(claim, timeout)

    def _one_name(self, feature: str) -> str:
        if not isinstance(feature, str):
            raise InputError(f"expected the name of one feature, found {feature!r}")
        return self.schema[feature].name

    def _pair_verdict(self, claim: Term, timeout: float | None) -> PairVerdict:
        counts = [formula_term(part, self.schema) for part in _counts(self.constraint)]
        verdict = self._verdict(Term("under", counts, Term("pair", claim)), timeout)
        question = Term("under", counts, Term("paired", claim))
        paired = Paired(self.nodes, question, verdict == "proven")
        made = partial(
            PairVerdict,
            find_rows=partial(paired.among, self.rows),
            find_share=paired.share if claim.name == "independent" else None,
        )
        if isinstance(verdict, str):
            return made("proven" if verdict == "proven" else "undecided")
        if verdict.name == "undecided":
            return made("undecided", open_input=self._row(verdict.args[0]))
        first, second = map(self._row, verdict.args)
        labels = self._label(first), self._label(second)
        return made("refuted", pair=(first, second), labels=labels)

    def _verdict(self, question: Term, timeout: float | None) -> Any:
        try:
            return self.nodes.ask(question, timeout)
        except LimitError:
            return "undecided"

    def _label(self, row: Row) -> Any:
        return self.predict(row).tolist()[0]


def _counts(constraint: Constraint) -> list[Constraint]:
    """The conjuncts that count, among which the engine finds the one-hot groups."""
    if isinstance(constraint, Count):
        return [constraint]
    if isinstance(constraint, Compound) and constraint.keyword == "and":
        return [count for part in constraint.parts for count in _counts(part)]
    return []
