"""Converting formulas to and from an operator with arguments, as Prolog and saved files hold
them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import isfinite
from typing import Any

from pyrulex import engine
from pyrulex.constraints.arithmetic import Expression, Ratio, p
from pyrulex.constraints.builders import COUNTS, counted, iff, implies, observed
from pyrulex.constraints.formula import (
    COMPARISONS,
    FALSE,
    OPPOSITE,
    TRUE,
    Among,
    Compound,
    Constant,
    Constraint,
    Count,
    Interval,
    Linear,
    Variable,
    all_of,
    any_of,
    var,
    word,
)
from pyrulex.data.schema import Schema
from pyrulex.data.values import Special, as_number
from pyrulex.engine import Term
from pyrulex.errors import InputError

_IN_PROLOG = {"!=": "\\=", "<=": "=<"}
_FROM_PROLOG = {prolog: op for op, prolog in _IN_PROLOG.items()}


def take_apart(formula: Constraint) -> tuple[str, tuple[Any, ...]]:
    """Split a formula into (operator, arguments). `put_together` is the inverse."""
    match formula:
        case Constant():
            return str(formula), ()
        case Variable(name):
            return "var", (name,)
        case Among(name, (value,), negated):
            return "!=" if negated else "=", (name, value)
        case Among(name, values, negated):
            return ("not", (~formula,)) if negated else ("in", (name, values))
        case Interval(name) if len(bounds := formula.comparisons) == 1:
            return bounds[0][0], (name, bounds[0][1])
        case Interval(name):
            return "and", tuple(put_together(op, (name, end)) for op, end in formula.comparisons)
        case Linear(terms, op, threshold):
            return "linear", (terms, op, threshold)
        case Ratio():
            return take_apart(formula.expanded)
        case Count(parts, kind, k, of_inputs):
            return kind, (k, "inputs" if of_inputs else parts)
        case Compound(parts):
            return formula.keyword, parts
    raise InputError(f"the custom rule {formula} cannot be written as data")


def put_together(op: str, args: Sequence[Any]) -> Constraint:
    """Build a formula from an operator's name and its arguments, or raise an InputError."""
    match op, args:
        case "true" | "false", ():
            return TRUE if op == "true" else FALSE
        case "var", (name,):
            return var(name)
        case "in", (name, values):
            return var(name).isin(values)
        case "!=", (name, value):
            return var(name) != value
        case _, (name, value) if op in COMPARISONS and value is not None:
            return COMPARISONS[op](var(name), value)
        case "linear", (terms, test, threshold) if test in OPPOSITE:
            return Linear(tuple(map(tuple, terms)), test, threshold)
        case _, (k, items) if op in COUNTS:
            return counted(op, k, items)
        case "not", (Constraint() as inner,):
            return ~inner
        case "and" | "or", parts:
            return all_of(parts) if op == "and" else any_of(parts)
        case "implies" | "iff", (left, right):
            return implies(left, right) if op == "implies" else iff(left, right)
    raise InputError(f"the operator {op!r} is unknown, or has the wrong arguments")


def value_term(value: Any) -> Any:
    """Translate a feature's value into a Prolog term: usually its text.

    The placeholders for a missing value and for an unlisted category become `special/1` terms.
    """
    return Term("special", value.name.lower()) if isinstance(value, Special) else str(value)


def to_term(formula: Constraint) -> Any:
    """Translate a formula into a Prolog term, with its values as text."""
    if isinstance(formula, Linear | Ratio):
        raise InputError(
            f"exact results and other diagrams cannot take the linear condition {formula}; "
            "the questions of pyrulex.audit can"
        )
    op, args = take_apart(formula)
    match op, args:
        case "and" | "or", parts:
            return Term(op, list(map(to_term, parts)))
        case "var", (name,):
            return Term(op, name)
        case "in", (name, values):
            return Term(op, name, list(map(value_term, values)))
        case _, (name, value) if op in (*COMPARISONS, "!="):
            return Term(_IN_PROLOG.get(op, op), name, value_term(value))
        case _, (k, items) if op in COUNTS:
            return Term(op, k, items if items == "inputs" else list(map(to_term, items)))
    return Term(op, *map(to_term, args)) if args else op


def from_term(term: Any) -> Constraint:
    """Translate a Prolog term, in the parser's normal form, into a formula."""
    if isinstance(term, str):
        return put_together(term, ())
    op, args = _FROM_PROLOG.get(term.name, term.name), term.args
    match op, args:
        case "and" | "or", (parts,):
            args = list(map(from_term, parts))
        case "in", (name, values):
            args = name, map(_typed, values)
        case _, (name, value) if op in (*COMPARISONS, "!="):
            args = name, _typed(value)
        case "linear", (left, test, right):
            try:
                return _comparison(left, _FROM_PROLOG.get(test, test), right)
            except InputError as error:
                if not any(name.startswith("row.") for name in _words(term)):
                    raise
                return Postponed(term, str(error))
        case "one_hot", (items,):
            return from_term(Term("exactly", 1, items))
        case _, (k, items) if op in COUNTS:
            args = k, items if items == "inputs" else map(from_term, items)
        case "not" | "implies" | "iff", parts:
            args = list(map(from_term, parts))
    return put_together(op, args)


@dataclass(frozen=True, repr=False)
class Postponed(Constraint):
    """A parsed comparison that can be linear only once a row's values are filled in.

    An example is `debt / income <= row.debt / row.income`. `cause` says why it is not linear yet.
    """

    term: Term
    cause: str

    def __str__(self) -> str:
        return f"a condition on {', '.join(map(word, self.features))}"

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(name for name in _words(self.term) if not isfinite(as_number(name)))

    def resolve(self, schema: Schema) -> Constraint:
        raise InputError(self.cause)

    def filled(self, numbers: Mapping[str, float]) -> Constraint:
        """Build the condition with `numbers` in the place of their names; FALSE if it then divides
        by 0.
        """

        def fill(term: Any) -> Any:
            if not isinstance(term, Term):
                return list(map(fill, term)) if isinstance(term, list) else term
            if term.name in ("word", "name") and term.args[0] in numbers:
                return Term("word", repr(numbers[term.args[0]]))
            own = Term(term.name, *map(fill, term.args))
            if own.name == "over" and (divisor := _expression(own.args[0])).is_number:
                Fraction(1, divisor.constant)  # which raises if that is 0
            return own

        try:
            left, test, right = fill(self.term).args
        except ZeroDivisionError:
            return FALSE
        return _expression(left).compared(_FROM_PROLOG.get(test, test), _expression(right))


def _words(term: Any) -> list[str]:
    """List the names and numbers that are factors in a parsed sum or comparison."""
    if isinstance(term, Term):
        return [term.args[0]] if term.name in ("word", "name") else _words(list(term.args))
    return [name for part in term for name in _words(part)] if isinstance(term, list) else []


def _comparison(left: Term, op: str, right: Term) -> Constraint:
    """Build the linear condition `left op right` from two sums that Prolog has parsed.

    A feature may have a number as its name, as the feature `0` in `2 * 0 > 3`. So if `right` is a
    constant and `left` a plain weighted sum, the last factor of each product is kept as a name. It
    becomes a number later, if no feature has that name.
    """
    products, bound = [product.args for product in left.args[0]], _expression(right)
    if op in OPPOSITE and bound.is_number and all(_is_weighted(own) for _, own in products):
        for _, factors in products:
            if factors[-1].name == "word":
                factors[-1] = Term("name", *factors[-1].args)
    return _expression(left).compared(op, bound)


def _is_weighted(factors: list[Term]) -> bool:
    """Tell whether the parsed `factors` of a product have the form `x` or `number * x`."""
    *weights, last = factors
    is_number = all(own.name == "word" and _expression(own).is_number for own in weights)
    return is_number and len(weights) <= 1 and last.name in ("word", "name", "test")


def _expression(term: Term) -> Expression:
    """Convert a sum, product or factor that Prolog has parsed to an arithmetic Expression."""
    match term.name, term.args:
        case "sum", (products,):
            parts = list(map(_expression, products))
            while len(parts) > 1:  # in pairs, so that a long sum is not copied for each term
                parts = [sum(parts[k + 1 : k + 2], parts[k]) for k in range(0, len(parts), 2)]
            return parts[0]
        case "product", (sign, factors):
            total = Expression.of(sign)
            for factor in factors:
                if factor.name == "over":
                    total /= _expression(factor.args[0])
                else:
                    total *= _expression(factor)
            return total
        case "p", (label,):
            return p(label)
        case "test", (formula,):
            return Expression(((Fraction(1), from_term(formula)),))
        case "word", (text,) if isfinite(as_number(text)):
            return Expression.of(as_number(text))
    return Expression.of(var(term.args[0]))


def _typed(value: Any) -> Any:
    """Convert a feature's value from Prolog to Python.

    Text that is exactly how a number prints becomes that number, and other text stays text. A
    `special/1` term becomes the placeholder for a missing value or for an unlisted category.
    """
    if isinstance(value, Term) and value.name != "special":  # a date or a time, as ISO text
        return value.args[0]
    if isinstance(value, Term):
        return Special[value.args[0].upper()]
    for number in (int, float) if isinstance(value, str) and value[-1:].isdigit() else ():
        with suppress(ValueError):
            if word(number(value)) == value:
                return number(value)
    return value


def parse(text: str) -> Constraint:
    """Read a constraint from text, such as "at_most(3, inputs) and (a -> not b)".

    A category named missing, or "<missing>" in quotes, is text like any other. Quotes around a
    whole number are ignored, so 2 and "2" both mean the number. If a column holds both, that is the
    listed value where the model's encoder knows numbers, and an error where it knows text.
    """
    return from_term(engine.call(Term("parse", text)))


def as_constraint(constraint: Any) -> Constraint:
    """Convert what a user passes as a constraint to a formula.

    That may be a formula, its text, a list of these that must all hold, or None for no constraint.
    """
    if constraint is None:
        return TRUE
    if isinstance(constraint, list | tuple):
        return all_of(map(as_constraint, constraint))
    if isinstance(constraint, str):
        return observed if constraint == "observed" else parse(constraint)
    if not isinstance(constraint, Constraint):
        raise InputError(f"expected a constraint or its text, found {constraint!r}")
    return constraint


Constraint.read_text = staticmethod(as_constraint)  # so that `formula & "text"` works
