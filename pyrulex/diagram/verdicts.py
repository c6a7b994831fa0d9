"""A diagram's verdicts on claims. Prolog decides them, and rows of X are checked on first use."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.lazy import Lazy
from pyrulex.constraints import TRUE, Constraint, var
from pyrulex.constraints.formula import Count, conjuncts
from pyrulex.data.values import Array
from pyrulex.diagram.affected import AffectedInputs, BreakingRows, PairedRows, is_valid
from pyrulex.diagram.base import DiagramBase
from pyrulex.diagram.nodes import formula_term
from pyrulex.diagram.scope import Scope
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.models.form import raw_row
from pyrulex.results.answers import PairVerdict, Verdict
from pyrulex.results.effects import Outcomes
from pyrulex.results.examples import EXAMPLE_SECONDS, Example, retreat_to_rows
from pyrulex.results.pairing import PairClaim, Pairing, one_hot_blocks
from pyrulex.results.row_search import DataRows, FoundRows
from pyrulex.results.spelling import Row
from pyrulex.results.ties import tied_features


class DiagramVerdicts(DiagramBase):
    """The methods by which a Diagram proves or refutes claims.

    A diagram that was made without X, or loaded from a file, has no rows, so a verdict's `rows`
    raises an InputError. A row is masked if its result depends on an input that no rule covers.

    The two bounds of a verdict's `share()` are equal unless there are such inputs, and are (0, 1)
    if the time runs out. In a share, a real number's missing value weighs as much as its whole
    range, and a range without an end is an error.
    """

    # Whether the user can choose its valid inputs with `ranges=`.
    _takes_ranges: ClassVar[bool] = False

    def _prove(self, claim: Constraint, timeout: float | None) -> Verdict:
        formula, verdict = self._resolved_claim(claim), Verdict("undecided")
        question = Term("verdict", formula_term(formula, self.schema))
        rows = (
            None
            if self.rows is None
            else Lazy(lambda: BreakingRows(self._data, self.nodes, formula))
        )
        with suppress(LimitError), self.nodes.timed(timeout):
            if (truth := self.nodes.ask(question)) == "proven":
                verdict = self._scoped(claim, Verdict("proven"))
            elif truth.name == "refuted":
                verdict = Verdict("refuted", Lazy(partial(self._example, rows, truth.args[0])))
            else:
                open_input = self._row(truth.args[0])
                verdict = self._scoped(claim, Verdict("undecided", open_input=open_input))
        return replace(verdict, find_rows=_row_finder(rows))

    def _scoped(self, claim: Constraint, verdict: Verdict) -> Verdict:
        """Check whether an unrefuted `claim` is vacuous, and return its updated `verdict`.

        The verdict becomes "vacuous" if the claim holds whatever the model answers. If the claim
        also speaks of values beyond a feature's range, a proven verdict notes that the proof stops
        there.
        """
        named = set(claim.features)
        parts = [part for part in conjuncts(self.constraint) if named.intersection(part.features)]
        scope = Scope(self.schema, conjuncts(claim), parts, self._takes_ranges)
        question = Term(
            "scope",
            list(map(self._claim_term, scope.conjuncts)),
            [formula_term(part, self.schema) for part in parts],
        )
        return scope.applied(verdict, self.nodes.ask(question))

    def _example(self, rows: Lazy[BreakingRows] | None, found: Any) -> tuple[Example, ...]:
        """Choose a claim's counterexample: a row of X, or else a small change of one.

        `found` is the counterexample that Prolog gave, which is kept if there are no rows.
        """
        if rows is None:
            return (Example(self._row(found)),)
        search, budget = rows(), Budget.of(EXAMPLE_SECONDS)
        if len(broken := search.first_broken(budget.share(0.5))):
            position, codes = broken[0], self._data.codes[broken[0]]
        else:
            positions, moved = retreat_to_rows(
                self._data, self._codes(found)[0], self._blocks, search.refutes, budget
            )
            position, codes = positions[0], moved[0]
        label = self._answer(codes) if self._answered(codes[None])[0] else "not known"
        return (Example.near(self._data, position, codes, label, search.claim.features),)

    def _prove_pairs(self, claim: PairClaim, timeout: float | None) -> PairVerdict:
        claim = claim._replace(where=claim.where.resolve(self.schema))
        # Prolog knows which flags of a group have no order.
        blocks = self._blocks if claim.rising is None else [(i,) for i in range(len(self.schema))]
        outcomes = Outcomes("classes" if self.nodes.classes else "independent", self.outputs)
        label = 0 if claim.rising is None else self._position(claim.label)
        pairing = Pairing(claim, self.schema, blocks, outcomes, label)
        asked = self._pair_question(pairing)
        try:
            verdict = self.nodes.ask(asked("pair"), timeout)
        except LimitError:
            verdict = "undecided"
        is_clear = verdict in ("proven", "vacuous")
        rows = (
            None
            if self.rows is None
            else Lazy(lambda: PairedRows(self._data, self.nodes, pairing, is_clear))
        )
        is_tied = self.rows is not None and claim.rising is None
        made = partial(
            PairVerdict,
            find_rows=_row_finder(rows),
            find_share=AffectedInputs(self.nodes, asked("paired"), is_clear).share
            if pairing.has_share
            else None,
            find_tied=Lazy(lambda: tied_features(pairing, self._data.codes)) if is_tied else None,
        )
        if isinstance(verdict, str):
            status: Any = verdict
            return made(status, cause=pairing.without_pairs() if verdict == "vacuous" else None)
        if verdict.name == "undecided":
            return made("undecided", open_input=self._row(verdict.args[0]))
        return made("refuted", Lazy(partial(self._pair, rows, verdict.args)))

    def _pair_question(self, pairing: Pairing) -> Callable[[str], Term]:
        """Return a function from the name of a question about pairs to its term for this claim."""
        claim = pairing.claim
        term = Term("independent", list(claim.features))
        if claim.rising is not None:
            direction = "rising" if claim.rising else "falling"
            term = Term("monotone", claim.features[0], self._key(claim.label), direction)
        elif pairing.partners is not None:
            swaps = [
                Term("-", *(self._value_test(i, code) for code in both))
                for i, partners in pairing.partners.items()
                for both in partners.items()
                if both[0] < both[1] or (np.isnan(both[1]) and not np.isnan(both[0]))
            ]
            term = Term("independent", Term("swapping", swaps))
        # Prolog finds the one-hot groups among the conjuncts that count.
        parts = conjuncts(self.constraint)
        counts = [formula_term(part, self.schema) for part in parts if isinstance(part, Count)]
        where = (
            [] if claim.where == TRUE else [Term("where", formula_term(claim.where, self.schema))]
        )
        return lambda name: Term("under", counts, Term(name, term, where))

    def _value_test(self, i: int, code: float) -> Term:
        """Return the Prolog term `Name = Value` for feature i and one of its encoded values."""
        feature = self.schema.features[i]
        term: Term = formula_term(var(feature.name) == feature.value(code), self.schema)
        return term

    def _pair(self, rows: Lazy[PairedRows] | None, found: Any) -> tuple[Example, ...]:
        """Choose the pair to show: a row of X with a partner, or else a small change of a row.

        `found` has the two inputs that Prolog gave, which are kept if there are no rows.
        """
        if rows is None:
            return tuple(Example(row, self._label(row)) for row in map(self._row, found))
        search, budget = rows(), Budget.of(EXAMPLE_SECONDS)
        pairing = search.pairing
        for position, pairs in search.example_pairs(budget.share(0.6)):
            return search.examples(position, pairs[0], self._answer)
        first, second = (self._codes(own)[0] for own in found)
        codes = np.r_[first, second[pairing.columns]]
        positions, moved = retreat_to_rows(
            self._data,
            codes,
            pairing.moving(self._blocks),
            search.refutes,
            budget,
            partial(pairing.as_pairs, like=codes),
        )
        return search.examples(positions[0], moved[0], self._answer)

    @cached_property
    def _data(self) -> DataRows:
        assert self.rows is not None
        return DataRows(self.schema, self.rows, is_valid(self.nodes, self.rows), self._decoded)

    @cached_property
    def _blocks(self) -> list[tuple[int, ...]]:
        """The positions of each feature, or of each one-hot group."""
        return one_hot_blocks(self.schema, self.constraint)

    def _decoded(self, codes: Array) -> Row:
        return raw_row(self.schema, codes[None], self.view.form)

    def _answer(self, codes: Array) -> Any:
        """Return the diagram's answer for one encoded input."""
        return self._predict(codes[None]).tolist()[0]

    def _label(self, row: Row) -> Any:
        return self.predict(row).tolist()[0]


def _row_finder(rows: Lazy[Any] | None) -> Callable[[float | None], FoundRows] | None:
    """Return a verdict's `find_rows`, given a lazily made RowSearch or None."""
    return None if rows is None else lambda seconds: rows().within(seconds)
