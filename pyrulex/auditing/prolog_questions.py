"""Answering the questions that the Prolog REPL puts to an audit, through live_audit.pl."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime
from itertools import count
from typing import Any

import numpy as np

from pyrulex.auditing.audit import Audit
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import Among, Interval, Variable, conjuncts
from pyrulex.constraints.terms import from_term, take_apart
from pyrulex.data.values import Array, Special, is_gap, plain
from pyrulex.engine import Term
from pyrulex.errors import InputError, UndecidedError
from pyrulex.results.answers import PairVerdict, Verdict
from pyrulex.results.spelling import Row

_OPEN_SEARCHES = 1000  # that Prolog can still backtrack into
_MOST_COUNTERFACTUALS = 64


class PrologQuestions:
    """Turns each request from Prolog into a call of the audit, and its result into a term."""

    def __init__(self, audit: Audit) -> None:
        self.audit, self.prover = audit, audit.prover
        self._searches: dict[int, Iterator[Term]] = {}
        self._numbers = count()

    def answer(self, request: Term | str) -> Any:
        """Carry out one request, and return the answer in a form that `engine.terms` can write."""
        audit, prover = self.audit, self.prover
        name, args = (request, ()) if isinstance(request, str) else (request.name, request.args)
        match name, args:
            case "properties", ():
                return [
                    Term("inputs", audit.inputs),
                    Term("outputs", list(map(_value_term, audit.labels))),
                    Term("rows", len(prover.rows)),
                    Term("can_prove", audit.can_prove),
                ]
            case "rows", (first, most):
                codes = prover.rows[first : first + most]
                pairs = zip(self._row_terms(codes), self._labels(codes), strict=True)
                return [Term("-", row, label) for row, label in pairs]
            case "evaluate", (row,):
                own, codes = audit._prover_for(self._row(row))
                return self._label_term(own.label(own.decide(codes[None], True)))
            case "explain", (row, options):
                return self._started(self._reasons(self._row(row), _options(options)))
            case "counterfactuals", (row, options):
                return self._started(self._counterfactuals(self._row(row), _options(options)))
            case "next", (number,) if number in self._searches:
                return next(self._searches[number], "none")
            case "holds", (claim, options):
                return self._verdict_term(audit.holds(from_term(claim), **_options(options)))
            case "counterexamples", (claim,):
                return self._counterexamples(audit.holds(from_term(claim)))
            case "independent", (change, options):
                return self._verdict_term(audit.independent(_change(change), **_options(options)))
            case "monotone", (feature, label, options):
                label = None if prover.model.task == "value" and len(prover.answers) == 1 else label
                return self._verdict_term(audit.monotone(feature, label, **_options(options)))
        raise InputError(f"the audit cannot answer {name} here; ask the question again")

    def _started(self, answers: Iterator[Term]) -> int:
        """Keep a search whose answers Prolog fetches one by one, and return its number."""
        self._searches[number := next(self._numbers)] = answers
        self._searches.pop(number - _OPEN_SEARCHES, None)
        return number

    def _reasons(self, row: Row, options: dict[str, Any]) -> Iterator[Term]:
        """Yield a row's reason, and then the other proven ones, as `more(Why-Results)`."""
        reason = self.audit.explain(row, **options)
        main = _condition_terms(reason.main.conditions if reason.main else ())
        results = [Term("main", main), Term("proven", reason.proven)]
        yield Term(
            "more" if reason.proven else "last",
            Term("-", _condition_terms(reason.conditions), results),
        )
        for conditions in self.audit._other_reasons(row, reason, **options):
            yield Term("more", Term("-", _condition_terms(conditions), results))

    def _counterfactuals(self, row: Row, options: dict[str, Any]) -> Iterator[Term]:
        """Yield a row's counterfactuals as `more(Changes-Results)`, searching on as needed."""
        most, seen = 1, []
        while most <= _MOST_COUNTERFACTUALS:
            for own in (found := self.audit.counterfactuals(row, most, **options)):
                if own.changes.keys() not in seen:
                    seen.append(own.changes.keys())
                    changes = [Term("=", name, _value_term(v)) for name, v in own.changes.items()]
                    results = [
                        Term("distance", own.distance),
                        Term("nearest", bool(own.nearest)),
                        Term("label", self._label_term(own.label)),
                    ]
                    yield Term("more", Term("-", changes, results))
            if len(found) < most:
                return
            most *= 4

    def _counterexamples(self, verdict: Verdict) -> list[Any]:
        """List the numbers of the rows that break a claim or, if there are none, its example."""
        if verdict.status in ("undecided", "vacuous"):
            raise UndecidedError(f"the claim is {verdict.outcome}")
        if (example := verdict.counterexample) is None:
            return []
        return np.flatnonzero(np.ma.filled(verdict.rows, False)).tolist() or [_equations(example)]

    def _verdict_term(self, verdict: Verdict) -> Any:
        if verdict.status == "refuted":
            rows = verdict.pair if isinstance(verdict, PairVerdict) else [verdict.counterexample]
            return Term("refuted", *map(_equations, rows or ()))
        if verdict.status == "undecided":
            return Term("undecided", "timeout" if self.audit.can_prove else "black_box")
        return "proven" if verdict else Term("vacuous", verdict.cause)

    def _labels(self, codes: Array) -> list[Any]:
        """Return the model's own answers for encoded rows of X, as terms.

        The model gets the rows in one batch, as it does for the rows of a verdict.
        """
        prover = self.prover
        answers = prover.model.answers(prover.decide(codes, real=prover.can_prove))
        return list(map(self._label_term, answers.tolist()))

    def _label_term(self, answer: Any) -> Any:
        """Write an answer as a class, a number, a list of numbers, or the outputs that are on."""
        if self.prover.model.task == "independent":
            return [
                name for name, on in zip(self.audit.labels, np.ravel(answer), strict=True) if on
            ]
        return answer if isinstance(answer, list) else _value_term(answer)

    def _row_terms(self, codes: Array) -> Iterator[tuple[Term, ...]]:
        """Write encoded rows as lists of `Name = Value`, converting each distinct value once."""
        columns = []
        for feature, column in zip(self.audit.schema.features, codes.T, strict=True):
            distinct, positions = np.unique(column, return_inverse=True)
            values = map(_value_term, map(feature.value, distinct.tolist()))
            equations = [Term("=", feature.name, value) for value in values]
            columns.append([equations[k] for k in positions.tolist()])
        return zip(*columns, strict=True)

    def _row(self, given: list[Any]) -> Row:
        """Read a list of `Name = Value`, or of values, as a raw row in the types of X."""
        schema = self.audit.schema
        is_named = all(isinstance(item, Term) and item.name == "=" for item in given)
        if not is_named and len(given) != len(schema):
            raise InputError(f"the row has {len(given)} values, but there are {len(schema)} inputs")
        items = (item.args for item in given) if is_named else zip(schema.names, given, strict=True)
        values = {schema[name].name: _value(value) for name, value in items}
        for name in schema.index.keys() - values.keys():
            raise InputError(f"the row has no value for {name!r}")
        codes = np.array([feature.code(values[feature.name]) for feature in schema.features])
        unknown = np.isnan(codes)  # a gap, or a value that only a wider audit can take
        typed = self.prover.row(np.where(unknown, self.prover.rows[0], codes))
        for name in np.array(schema.names, object)[unknown]:
            typed[name] = np.nan if isinstance(values[name], Special) else values[name]
        return typed


def _options(terms: list[Term]) -> dict[str, Any]:
    """Convert Prolog's options to keyword arguments of an audit's question."""
    options = {term.name: term.args[0] for term in terms}
    for name in options.keys() & {"where", "goal"}:
        options[name] = from_term(options[name])
    if "goal" in options:
        options["to"] = options.pop("goal")
    if "cost" in options:
        options["cost"] = dict(map(_pair, _listed(options["cost"])))
    if "rising" in options:
        options["rising"] = {"true": True, "false": False}.get(options["rising"])
    return options


def _change(term: Any) -> Any:
    """Convert an input, a list of them, or `exchange([Name-(A-B)])` for `independent`."""
    if not (isinstance(term, Term) and term.name == "exchange"):
        return term
    swaps: dict[str, list[Any]] = {}
    for name, values in map(_pair, _listed(term.args[0])):
        swaps.setdefault(name, []).append(tuple(map(_value, _pair(values))))
    return swaps


def _listed(term: Any) -> list[Any]:
    return term if isinstance(term, list) else [term]


def _pair(term: Any) -> tuple[Any, Any]:
    if not (isinstance(term, Term) and term.name == "-" and len(term.args) == 2):
        raise InputError("expected a pair such as Name-Value")
    return term.args[0], term.args[1]


def _value(term: Any) -> Any:
    """Convert a value from Prolog: `special/1` to a placeholder, and a date to its text."""
    if isinstance(term, Term) and term.name in ("date", "datetime"):
        return term.args[0]
    if isinstance(term, Term) and term.args[:1] in (("missing",), ("other",)):
        return Special[term.args[0].upper()]
    if isinstance(term, Term | list):
        raise InputError("a value must be an atom, a number, a date or special(missing)")
    return term


def _value_term(value: Any) -> Any:
    """Convert a value for Prolog. Numbers and flags keep their type, and all else is an atom."""
    if type(value) in (int, str) or (type(value) is float and value == value):
        return value  # most values, for which the checks below are slow
    value = plain(value)
    if isinstance(value, Special):
        return Term("special", value.name.lower())
    if value is None or (not isinstance(value, str) and is_gap(value)):
        return Term("special", "missing")
    if isinstance(value, date):
        return Term("datetime" if isinstance(value, datetime) else "date", value.isoformat())
    return value if isinstance(value, int | float) else str(value)


def _equations(row: Any) -> list[Term]:
    return [Term("=", name, _value_term(value)) for name, value in row.items()]


def _condition_terms(conditions: Any) -> list[Any]:
    """Convert a rule's conditions for Prolog, with one for each end of an interval."""
    parts = (part for condition in conditions for part in conjuncts(condition))
    terms = map(_condition_term, parts)
    return [own for term in terms for own in (term.args if _is_and(term) else [term])]


def _is_and(term: Any) -> bool:
    return isinstance(term, Term) and term.name == "and"


def _condition_term(condition: Constraint) -> Any:
    """Write one condition as a user would in Prolog, such as `age >= 30` or `not owner`."""
    op, args = take_apart(condition)
    if isinstance(condition, Variable):
        return condition.name
    if isinstance(condition, Among | Interval) and op not in ("and", "not"):
        value = list(map(_value_term, args[1])) if op == "in" else _value_term(args[1])
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        return Term({"<=": "=<", "!=": "\\="}.get(op, op), args[0], value)
    *others, term = map(_condition_term, args)
    for other in reversed(others):
        term = Term(op, other, term)
    return term if others else Term(op, term)
