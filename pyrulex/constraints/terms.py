"""Converting formulas to and from an operator with arguments, as Prolog and saved files hold
them.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pyrulex import engine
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
from pyrulex.data.values import Special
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
    """Translate a value for Prolog: as text, or as `special/1` for a gap or OTHER."""
    return Term("special", value.name.lower()) if isinstance(value, Special) else str(value)


def to_term(formula: Constraint) -> Any:
    """Translate a formula into a Prolog term, with its values as text."""
    op, args = take_apart(formula)
    match op, args:
        case "linear", _:
            raise InputError(f"exact results cannot take the linear condition {formula}")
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
        case "linear", (products, test, threshold):
            pairs = (product.args for product in products)
            terms = [(float(w), f if isinstance(f, str) else from_term(f)) for w, f in pairs]
            args = terms, _FROM_PROLOG.get(test, test), float(threshold)
        case "one_hot", (items,):
            return from_term(Term("exactly", 1, items))
        case _, (k, items) if op in COUNTS:
            args = k, items if items == "inputs" else map(from_term, items)
        case "not" | "implies" | "iff", parts:
            args = list(map(from_term, parts))
    return put_together(op, args)


def _typed(value: Any) -> Any:
    """Read a value from Prolog: a Special, a number if one prints as exactly this text, or the
    text.
    """
    if isinstance(value, Term):
        return Special[value.args[0].upper()]
    for number in (int, float) if isinstance(value, str) and value[-1:].isdigit() else ():
        with suppress(ValueError):
            if word(number(value)) == value:
                return number(value)
    return value


def parse(text: str) -> Constraint:
    """Read a constraint from text, such as "at_most(3, inputs) and (a -> not b)"."""
    return from_term(engine.call(Term("parse", text)))


def as_constraint(constraint: Any) -> Constraint:
    """Make a formula from a formula, its text, a list of these that must all hold, or None
    (TRUE).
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
