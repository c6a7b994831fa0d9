"""Constraints as data: formulas over the inputs, which also serve as the conditions of rules.

>>> print(at_most(1, ["a", "b"]) & ~var("c") | (var("odor") == "f"))
at most 1 of (a, b) and not c or odor = f
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from pyrulex import engine
from pyrulex._util.options import choice
from pyrulex.data.schema import Array, Feature, Rows, Schema, plain
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError, listing

__all__ = [
    "FALSE",
    "TRUE",
    "Constraint",
    "all_of",
    "any_of",
    "at_least",
    "at_most",
    "exactly",
    "iff",
    "implies",
    "observed",
    "one_hot",
    "parse",
    "var",
    "within",
]

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MAX_DEPTH = 100
COUNTS = {"at_most": "<=", "at_least": ">=", "exactly": "="}
_IN_PROLOG = {"!=": "\\=", "<=": "=<"}
_FROM_PROLOG = {prolog: op for op, prolog in _IN_PROLOG.items()}
_PRIORITY = {"iff": 1, "implies": 2, "or": 3, "and": 4}
_LISTING = frozenset([*COUNTS, "within"])
_NESTING = frozenset([*_LISTING, *_PRIORITY, "not"])
_WORD = re.compile(r"(?!(and|or|not|implies|iff|in|true|false|inputs)\Z)[\w.+?-]+")


@dataclass(frozen=True)
class Constraint:
    """A formula. `op` and `args` are one of:

    - "true", "false": ()
    - "var": (name,)
    - "=", "!=", "<", "<=", ">", ">=": (name, value); "in": (name, values)
    - "linear": (((coefficient, name), ...), ">" or "<=", threshold); in the place of a name there
      may be a constraint, which counts as 0 or 1
    - "not", "and", "or", "implies", "iff": the operands
    - "at_most", "at_least", "exactly", "within": (k, operands), or (k, "inputs")
    """

    op: str
    args: tuple[Any, ...] = ()

    depth: ClassVar[int] = 1  # a formula with operands has its own

    def __post_init__(self) -> None:
        if self.op in _NESTING and (parts := self.args[1] if self.op in _LISTING else self.args):
            vars(self)["depth"] = 1 + max(getattr(part, "depth", 0) for part in parts)
            if self.depth > MAX_DEPTH:
                raise LimitError(f"more than {MAX_DEPTH} levels of nesting in the constraint")

    def __and__(self, other: Constraint | str) -> Constraint:
        return all_of([self, as_constraint(other)])

    def __or__(self, other: Constraint | str) -> Constraint:
        return any_of([self, as_constraint(other)])

    def __rand__(self, other: str) -> Constraint:
        return as_constraint(other) & self

    def __ror__(self, other: str) -> Constraint:
        return as_constraint(other) | self

    def __invert__(self) -> Constraint:
        if self.op == "linear":
            terms, op, threshold = self.args
            return Constraint("linear", (terms, "<=" if op == ">" else ">", threshold))
        return self.args[0] if self.op == "not" else Constraint("not", (self,))

    def __bool__(self) -> bool:
        raise InputError("combine constraints with & | ~, not with and, or, not")

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        match self.op, self.args:
            case "var", (name,):
                return word(name)
            case "not", (inner,):
                return f"not {inner._within(5)}"
            case "in", (name, values):
                return f"{word(name)} in {{{', '.join(map(word, values))}}}"
            case "linear", (terms, op, threshold):
                total = "".join(_product(w, f, not i) for i, (w, f) in enumerate(terms))
                return f"{total or 0} {op} {word(threshold)}"
            case op, (name, value) if op in COMPARISONS:
                return f"{word(name)} {op} {word(value)}"
            case op, operands if op in _PRIORITY:
                return f" {op} ".join(part._within(_PRIORITY[op] + 1) for part in operands)
            case op, (k, items):
                text = items if items == "inputs" else f"({', '.join(map(str, items))})"
                if op == "within":
                    return f"within({k}, {text})"
                return f"{op.replace('_', ' ')} {k} of {text}"
        return self.op

    def _within(self, priority: int) -> str:
        return f"({self})" if _PRIORITY.get(self.op, 5) < priority else str(self)

    @property
    def features(self) -> tuple[str, ...]:
        """The names that the formula mentions."""
        if self.op in (*COMPARISONS, "var", "in"):
            return (self.args[0],)
        if self.op == "linear":
            factors = (_operand(factor) for _, factor in self.args[0])
            return tuple(dict.fromkeys(name for factor in factors for name in factor.features))
        parts = self.args[1] if self.op in _LISTING else self.args
        if parts == "inputs":
            return ()
        return tuple(dict.fromkeys(name for part in parts for name in part.features))

    def substitute(self, replace: Callable[[Constraint], Constraint]) -> Constraint:
        """Put `replace(test)` in the place of each test of a single name."""
        if self.op in (*COMPARISONS, "var", "in", "linear"):
            return replace(self)
        if self.op in _LISTING:
            k, items = self.args
            if items != "inputs":
                items = tuple(item.substitute(replace) for item in items)
            return Constraint(self.op, (k, items))
        parts = tuple(part.substitute(replace) for part in self.args)
        return _junction(self.op, parts) if self.op in ("and", "or") else Constraint(self.op, parts)

    def resolve(self, schema: Schema) -> Constraint:
        """Check the names, spell out "inputs", and read each value as its feature's own."""
        match self.op, self.args:
            case "var", (name,):
                if schema[name].kind != "boolean":
                    raise InputError(f"{name!r} is not a boolean; compare it with a value")
            case "in", (name, values):
                return Constraint("in", (name, tuple(_own(schema[name], v) for v in values)))
            case "=" | "!=" as op, (name, value):
                return Constraint(op, (name, _own(schema[name], value)))
            case op, (name, value) if op in COMPARISONS:
                if schema[name].kind in ("boolean", "category"):
                    raise InputError(f"{name!r} has no order; use =, != or in")
                return Constraint(op, (name, _own(Feature(name, "integer"), value)))
            case "linear", (terms, op, threshold):
                pairs = tuple(
                    (float(weight), schema[f].name if isinstance(f, str) else f.resolve(schema))
                    for weight, f in terms
                )
                return Constraint(
                    "linear", (pairs, choice("test", op, (">", "<=")), float(threshold))
                )
            case op, (k, items) if op in _LISTING:
                items = map(var, schema.names) if items == "inputs" else items
                return _count(op, k, [item.resolve(schema) for item in items])
            case op, operands:
                choice("operator", op, (*_PRIORITY, "not", "true", "false"))
                return Constraint(op, tuple(part.resolve(schema) for part in operands))
        return self

    def holds(self, rows: Rows) -> Array:
        """Where the resolved formula is true."""
        match self.op, self.args:
            case "var", (name,):
                return rows.column(name) > 0
            case "not", (inner,):
                return ~inner.holds(rows)
            case "in", (name, values):
                return np.isin(rows.column(name), [rows.schema[name].code(v) for v in values])
            case "=" | "!=" as op, (name, value):
                return COMPARISONS[op](rows.column(name), rows.schema[name].code(value))
            case op, (name, value) if op in COMPARISONS:
                return COMPARISONS[op](rows.column(name), value)
            case "linear", (terms, op, threshold):
                # Left to right, as every export adds them, so that all round alike.
                total = np.zeros(len(rows))
                for weight, f in terms:
                    total += weight * (rows.column(f) if isinstance(f, str) else f.holds(rows))
                return COMPARISONS[op](total, threshold)
            case "implies", (left, right):
                return ~left.holds(rows) | right.holds(rows)
            case "iff", (left, right):
                return left.holds(rows) == right.holds(rows)
            case "and" | "or" as op, operands:
                join = operator.and_ if op == "and" else operator.or_
                return reduce(join, (part.holds(rows) for part in operands))
            case op, (k, items):
                count = sum((item.holds(rows) for item in items), np.zeros(len(rows), np.intp))
                if op == "within":
                    return len(items) - count <= k
                return COMPARISONS[COUNTS[op]](count, k)
        return np.full(len(rows), self.op == "true")

    def violated(self, row: Rows) -> Constraint:
        """The first conjunct that fails on one row."""
        if self.op == "implies":
            return implies(self.args[0], self.args[1].violated(row))
        if self.op == "and":
            return next(part for part in self.args if not part.holds(row)[0]).violated(row)
        return self

    def term(self) -> Any:
        """The formula as the engine takes it. Values travel as text."""
        match self.op, self.args:
            case "and" | "or" as op, operands:
                return Term(op, [part.term() for part in operands])
            case "in", (name, values):
                return Term("in", name, [str(value) for value in values])
            case "var", (name,):
                return Term("var", name)
            case op, (name, value) if op in COMPARISONS:
                return Term(_IN_PROLOG.get(op, op), name, str(value))
            case op, (k, items) if op in _LISTING:
                return Term(op, k, items if items == "inputs" else [i.term() for i in items])
            case "linear", _:
                raise InputError(f"exact results cannot take the linear condition {self}")
        return Term(self.op, *(part.term() for part in self.args)) if self.args else self.op

    @staticmethod
    def from_term(term: Any) -> Constraint:
        read = Constraint.from_term
        if isinstance(term, str):
            return TRUE if term == "true" else FALSE
        match _FROM_PROLOG.get(term.name, term.name), term.args:
            case "and" | "or" as op, (operands,):
                return _junction(op, map(read, operands))
            case "in", (name, values):
                return Constraint("in", (name, tuple(values)))
            case "var", (name,):
                return var(name)
            case op, args if op in COMPARISONS:
                return Constraint(op, args)
            case "one_hot", (items,):
                return read(Term("exactly", 1, items))
            case op, (k, items) if op in _LISTING:
                return _count(op, k, items if items == "inputs" else map(read, items))
        return Constraint(term.name, tuple(map(read, term.args)))


class Variable(Constraint):
    """An input. Alone it is a boolean; compared with a value it gives a condition."""

    def __eq__(self, value: object) -> Any:
        if isinstance(value, Constraint):
            return (self.op, self.args) == (value.op, value.args)
        return self._compare("=", value)

    def __ne__(self, value: object) -> Any:
        return not self == value if isinstance(value, Constraint) else self._compare("!=", value)

    def __lt__(self, value: float) -> Constraint:
        return self._compare("<", value)

    def __le__(self, value: float) -> Constraint:
        return self._compare("<=", value)

    def __gt__(self, value: float) -> Constraint:
        return self._compare(">", value)

    def __ge__(self, value: float) -> Constraint:
        return self._compare(">=", value)

    def __hash__(self) -> int:
        return hash(self.args)

    def isin(self, values: Iterable[Any]) -> Constraint:
        return Constraint("in", (self.args[0], tuple(map(plain, values))))

    def _compare(self, op: str, value: Any) -> Constraint:
        return Constraint(op, (self.args[0], plain(value)))


TRUE = Constraint("true")
FALSE = Constraint("false")
Items = Iterable[str | Constraint] | str


def word(value: Any) -> str:
    """A name or value as constraints write it: in quotes only if it must be, and never rounded."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = str(value)
    return text if _WORD.fullmatch(text) else '"' + text.replace('"', '""') + '"'


def _product(weight: float, factor: str | Constraint, first: bool) -> str:
    sign = ("-" if first else " - ") if weight < 0 else "" if first else " + "
    text = word(factor) if isinstance(factor, str) else f"({factor})"
    return sign + (text if abs(weight) == 1 else f"{word(abs(weight))} * {text}")


def _own(feature: Feature, value: Any) -> Any:
    code = feature.code(value)
    if not np.isfinite(code):
        expected = f"one of {listing(feature.values)}" if feature.discrete else "a number"
        raise InputError(f"{feature.name!r} has no value {value!r}; expected {expected}")
    return feature.value(code)


def var(name: str) -> Variable:
    """The input of that name."""
    return Variable("var", (str(name),))


def _operand(item: str | Constraint) -> Constraint:
    return item if isinstance(item, Constraint) else var(item)


def _junction(op: str, items: Iterable[str | Constraint]) -> Constraint:
    neutral = TRUE if op == "and" else FALSE
    operands = [_operand(item) for item in items]
    flat = [part for c in operands for part in (c.args if c.op == op else (c,)) if part != neutral]
    return Constraint(op, tuple(flat)) if len(flat) > 1 else flat[0] if flat else neutral


def all_of(items: Iterable[str | Constraint]) -> Constraint:
    """All of these names or constraints hold."""
    return _junction("and", items)


def any_of(items: Iterable[str | Constraint]) -> Constraint:
    """At least one of these names or constraints holds."""
    return _junction("or", items)


def implies(condition: str | Constraint, consequence: str | Constraint) -> Constraint:
    return Constraint("implies", (_operand(condition), _operand(consequence)))


def iff(left: str | Constraint, right: str | Constraint) -> Constraint:
    return Constraint("iff", (_operand(left), _operand(right)))


def _count(op: str, k: int, items: Items) -> Constraint:
    if not isinstance(k, Integral) or k < 0:
        raise InputError(f"{op} needs a whole number of 0 or more, found {k!r}")
    if not isinstance(items, str):
        return Constraint(op, (int(k), tuple(map(_operand, items))))
    if items != "inputs":
        raise InputError(f'{op} needs a list of names, or "inputs"; found {items!r}')
    return Constraint(op, (int(k), items))


def at_most(k: int, names: Items = "inputs") -> Constraint:
    """At most `k` of these names or constraints hold."""
    return _count("at_most", k, names)


def at_least(k: int, names: Items = "inputs") -> Constraint:
    """At least `k` of these names or constraints hold."""
    return _count("at_least", k, names)


def exactly(k: int, names: Items = "inputs") -> Constraint:
    """Exactly `k` of these names or constraints hold."""
    return _count("exactly", k, names)


def one_hot(names: Items = "inputs") -> Constraint:
    """Exactly one of these names or constraints holds."""
    return exactly(1, names)


def within(radius: int, centre: Mapping[str, Any]) -> Constraint:
    """At most `radius` of these inputs differ from their value in `centre`: a Hamming ball."""
    return _count("within", radius, [var(name) == value for name, value in centre.items()])


def parse(text: str) -> Constraint:
    """Read a constraint from text, such as "at_most(3, inputs) and (a -> not b)"."""
    return Constraint.from_term(engine.call(Term("parse", text)))


observed = var("observed")
"""In `extract`: each pair of an input's values occurs together in some row of X."""


def as_constraint(constraint: Any) -> Constraint:
    """A constraint, its text, a list of these that must all hold, or None."""
    if constraint is None:
        return TRUE
    if isinstance(constraint, list | tuple):
        return all_of(map(as_constraint, constraint))
    if isinstance(constraint, str):
        return observed if constraint == "observed" else parse(constraint)
    if not isinstance(constraint, Constraint):
        raise InputError(f"expected a constraint or its text, found {constraint!r}")
    return constraint
