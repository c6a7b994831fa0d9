"""Formulas over the features, as data. They serve as constraints and as the conditions of rules.

A formula is *resolved* once its names are checked against a schema and its values are the
features' own. Only then can it be evaluated.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from math import isfinite
from typing import Any, ClassVar

import numpy as np

from pyrulex._util.options import choice
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema, refuse_row_reference
from pyrulex.data.values import MISSING, Array, Special, as_number, plain
from pyrulex.errors import InputError, LimitError, listing

COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
MAX_DEPTH = 100
_WORD = re.compile(r"(?!(and|or|not|implies|iff|in|true|false|inputs|\+|-)\Z)[\w.+?-]+")


def word(value: Any) -> str:
    """Write a name or a value as formula text: in quotes only if necessary, and never rounded."""
    if isinstance(value, bool | Special):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, Probability):
        return f"p({word(value.label)})"
    text = str(value)
    return text if _WORD.fullmatch(text) else '"' + text.replace('"', '""') + '"'


def decimal(number: Any) -> Fraction:
    """Return the exact value of a number as it is written, so that 0.1 is one tenth."""
    return Fraction(repr(float(number)))


class Probability(str):
    """A pseudo-feature name for `p(label)`, the model's probability of a label.

    It starts with a NUL character, so that no real feature has the same name.
    """

    @classmethod
    def of(cls, label: Any) -> Probability:
        """Make the pseudo-feature name that stands for the model's probability of `label`."""
        return cls(f"\0p {label}")

    @property
    def label(self) -> str:
        """The class label whose probability this name stands for, as text."""
        return self.removeprefix("\0p ")


class Arithmetic:
    """The operators +, -, * and /, which give an `Expression` of the module `arithmetic`."""

    expression: ClassVar[Callable[[Any], Any]]  # `Expression.of`
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operation to us

    def __add__(self, other: Any) -> Any:
        return Arithmetic.expression(self).plus(Arithmetic.expression(other))

    def __sub__(self, other: Any) -> Any:
        return self + -Arithmetic.expression(other)

    def __rsub__(self, other: Any) -> Any:
        return Arithmetic.expression(other) - self

    def __neg__(self) -> Any:
        return self * -1

    def __mul__(self, other: Any) -> Any:
        return Arithmetic.expression(self).times(Arithmetic.expression(other))

    def __truediv__(self, other: Any) -> Any:
        return Arithmetic.expression(self).over(Arithmetic.expression(other))

    def __rtruediv__(self, other: Any) -> Any:
        return Arithmetic.expression(other) / self

    __radd__, __rmul__ = __add__, __mul__


class Constraint:
    """A logical formula over the features. Combine formulas with `&`, `|` and `~`.

    Example:
        `(var("age") < 25) & ~var("married")` is the same as `parse("age < 25 and not married")`.
    """

    depth = 1
    priority: ClassVar[int] = 5  # how tightly it binds in text
    read_text: ClassVar[Callable[[Any], Constraint]]  # the package's `as_constraint`

    @property
    def features(self) -> tuple[str, ...]:
        """The names that the formula mentions."""
        return ()

    def substitute(self, change: Callable[[Constraint], Constraint]) -> Constraint:
        """Return the formula with each atomic test replaced by `change(test)`."""
        return change(self)

    def resolve(self, schema: Schema) -> Constraint:
        """Check the formula against a schema, and return it in the form that can be evaluated.

        This expands "inputs" to all features, and converts each value to its feature's type.
        """
        return self

    def holds(self, rows: Rows) -> Array:
        """Return a mask of the `rows` on which the formula is true. Call `resolve` first."""
        raise NotImplementedError

    def violated(self, row: Rows) -> Constraint:
        """Return the smallest part of the formula that explains why it is false on this one row."""
        return self

    def grouped(self, priority: int) -> str:
        """Return the formula's text as an operand of an operator of the precedence `priority`.

        It is put in brackets if its own operator binds more loosely.
        """
        return f"({self})" if self.priority < priority else str(self)

    def __and__(self, other: Constraint | str) -> Constraint:
        return all_of([self, Constraint.read_text(other)])

    def __or__(self, other: Constraint | str) -> Constraint:
        return any_of([self, Constraint.read_text(other)])

    def __rand__(self, other: str) -> Constraint:
        return Constraint.read_text(other) & self

    def __ror__(self, other: str) -> Constraint:
        return Constraint.read_text(other) | self

    def __invert__(self) -> Constraint:
        return Not((self,))

    def __bool__(self) -> bool:
        raise InputError("combine constraints with & | ~, not with and, or, not")

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True, repr=False)
class Constant(Constraint):
    """The formula that is always true, or always false."""

    value: bool

    def __str__(self) -> str:
        return word(self.value)

    def substitute(self, change: Callable[[Constraint], Constraint]) -> Constraint:
        return self

    def holds(self, rows: Rows) -> Array:
        return np.full(len(rows), self.value)


TRUE, FALSE = Constant(True), Constant(False)


@dataclass(frozen=True, repr=False)
class OnFeature(Constraint):
    """A test of one feature."""

    name: str

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)


class Variable(OnFeature, Arithmetic):
    """A feature by name. Compare it with a value to get a test.

    Used alone as a formula, it says that a boolean feature is true.
    """

    def __str__(self) -> str:
        return word(self.name)

    def resolve(self, schema: Schema) -> Constraint:
        if schema[self.name].is_listed_flag:
            return self.isin([True]).resolve(schema)
        if schema[self.name].kind != "boolean":
            raise InputError(f"{self.name!r} is not a boolean; compare it with a value")
        return self

    def holds(self, rows: Rows) -> Array:
        return rows.column(self.name) > 0

    def isin(self, values: Iterable[Any]) -> Constraint:
        """Build the test that the feature has one of these values."""
        return Among(self.name, tuple(map(plain, values)))

    def is_missing(self) -> Constraint:
        """Build the test that the feature's value is missing."""
        return Among(self.name, (MISSING,))

    def __eq__(self, value: object) -> Any:
        if isinstance(value, Constraint):
            return isinstance(value, Variable) and self.name == value.name
        return self._compared("=", value) if isinstance(value, Arithmetic) else self.isin([value])

    def __ne__(self, value: object) -> Any:
        return not self == value if isinstance(value, Constraint) else ~(self == value)

    def __lt__(self, value: Any) -> Any:
        return self._compared("<", value)

    def __le__(self, value: Any) -> Any:
        return self._compared("<=", value)

    def __gt__(self, value: Any) -> Any:
        return self._compared(">", value)

    def __ge__(self, value: Any) -> Any:
        return self._compared(">=", value)

    def _compared(self, op: str, value: Any) -> Constraint:
        if isinstance(value, Arithmetic):
            return Arithmetic.expression(self).compared(op, value)
        if op[0] == "<":
            return Interval(self.name, high=plain(value), high_open=op == "<")
        return Interval(self.name, low=plain(value), low_open=op == ">")

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True, repr=False)
class Among(OnFeature):
    """The test that a feature has one of `values` or, if `negated`, none of them."""

    values: tuple[Any, ...]
    negated: bool = False

    def __str__(self) -> str:
        if self.values == (MISSING,):
            return f"{word(self.name)} is {'not ' * self.negated}missing"
        if len(self.values) == 1:
            return f"{word(self.name)} {'!=' if self.negated else '='} {word(self.values[0])}"
        listed = ", ".join(map(word, self.values))
        return f"{word(self.name)} {'not in' if self.negated else 'in'} {{{listed}}}"

    def __invert__(self) -> Constraint:
        return Among(self.name, self.values, not self.negated)

    def resolve(self, schema: Schema) -> Constraint:
        if len(self.values) == 1 and _is_between_features(schema, self.name, self.values[0]):
            op = "!=" if self.negated else "="
            return var(self.name)._compared(op, var(self.values[0])).resolve(schema)
        feature = schema[self.name]
        gaps = feature.listed_gaps or (MISSING,)
        values = (own for value in self.values for own in (gaps if value is MISSING else (value,)))
        return Among(self.name, tuple(_own(feature, v) for v in values), self.negated)

    def holds(self, rows: Rows) -> Array:
        column, codes = rows.column(self.name), list(map(rows.schema[self.name].code, self.values))
        found = column == codes[0] if len(codes) == 1 else np.isin(column, codes)
        if MISSING in self.values:
            found = found | np.isnan(column)
        return ~found if self.negated else found


@dataclass(frozen=True, repr=False)
class Interval(OnFeature):
    """The test that a feature lies between `low` and `high`.

    None means no bound, and an open end is excluded. The test never holds for a missing value, nor
    for a category that is not listed.
    """

    low: Any = None
    high: Any = None
    low_open: bool = False
    high_open: bool = False

    @property
    def comparisons(self) -> list[tuple[str, Any]]:
        """Each bound as (operator, value), with the feature on the operator's left."""
        lower, upper = ">" if self.low_open else ">=", "<" if self.high_open else "<="
        return [pair for pair in ((lower, self.low), (upper, self.high)) if pair[1] is not None]

    def __str__(self) -> str:
        *lower, (op, value) = self.comparisons
        start = f"{word(self.low)} {'<' if self.low_open else '<='} " if lower else ""
        return f"{start}{word(self.name)} {op} {word(value)}"

    def resolve(self, schema: Schema) -> Constraint:
        if any(_is_between_features(schema, self.name, end) for _, end in self.comparisons):
            return all_of(
                COMPARISONS[op](
                    var(self.name),
                    var(end) if _is_between_features(schema, self.name, end) else end,
                ).resolve(schema)
                for op, end in self.comparisons
            )
        feature = schema[self.name]
        if not feature.ordered:
            raise InputError(f"{self.name!r} has no order; use =, != or in")
        scale = feature if feature.ranked or feature.time else Feature(self.name, "integer")
        low, high = (None if end is None else _own(scale, end) for end in (self.low, self.high))
        if isinstance(low, Special) or isinstance(high, Special):
            raise InputError(f"{self}: a gap or another category has no place in the order")
        return replace(self, low=low, high=high)

    def code_comparisons(self, feature: Feature) -> list[tuple[str, float]]:
        """Return this interval's bounds as (operator, number), to compare with encoded values.

        A date or an ordered category is converted to the number by which `feature` encodes it.
        """
        if not (feature.ranked or feature.time):
            return self.comparisons
        pairs = [(op, feature.code(value)) for op, value in self.comparisons]
        unlisted = self.high is None and len(feature.listed) < len(feature.values)
        return pairs + [("<", len(feature.listed))] * unlisted

    def holds(self, rows: Rows) -> Array:
        column, pairs = rows.column(self.name), self.code_comparisons(rows.schema[self.name])
        return reduce(operator.and_, (COMPARISONS[op](column, code) for op, code in pairs))


@dataclass(frozen=True, repr=False)
class Linear(Constraint):
    """The test that a weighted sum of (weight, factor) `terms` is <, <=, > or >= a threshold.

    A factor is a feature's name, or a formula that counts as 0 or 1.
    """

    terms: tuple[tuple[float, str | Constraint], ...]
    op: str
    threshold: float

    def __str__(self) -> str:
        if not self.terms:
            return word(COMPARISONS[self.op](0, self.threshold))
        return f"{self.sum_text} {self.op} {word(self.threshold)}"

    @property
    def sum_text(self) -> str:
        """The weighted sum, as text."""
        return "".join(_product(*term, first=not i) for i, term in enumerate(self.terms))

    def gaps(self, schema: Schema) -> list[str]:
        """List the features in this sum that may have a missing value.

        Where one is missing, both this comparison and the reversed one are false.
        """
        return [f for _, f in self.terms if isinstance(f, str) and schema[f].gap_is_nan]

    def opposite(self, gaps: Iterable[str] = ()) -> Constraint:
        """Build the negation of this linear condition, by reversing its comparison.

        `gaps` names the features of the sum that may be missing. The negation also holds where one
        of them is missing.
        """
        reversed_test = Linear(self.terms, OPPOSITE[self.op], self.threshold)
        return any_of([reversed_test, *(var(name).is_missing() for name in gaps)])

    @property
    def features(self) -> tuple[str, ...]:
        own = ((f,) if isinstance(f, str) else f.features for _, f in self.terms)
        return tuple(dict.fromkeys(name for names in own for name in names))

    def resolve(self, schema: Schema) -> Linear:
        """Check this linear condition against a schema, and return it in a form to evaluate.

        A factor that names no feature is read as a number (`3`), or as a negated feature (`-x`).
        """
        number, terms = Feature("a linear condition"), list[tuple[float, str | Constraint]]()
        threshold = _own(number, self.threshold)
        for given, f in self.terms:
            weight = _own(number, given)
            if not isinstance(f, str):
                terms.append((weight, f.resolve(schema)))
            elif f in schema.index:
                terms.append((weight, schema[f].name))
            elif isinstance(f, Probability):
                raise InputError(f"{word(f)} can stand only in an audit's claims and in its to=")
            elif isfinite(as_number(f)):
                threshold = float(decimal(threshold) - decimal(weight) * decimal(f))
            elif f[:1] == "-" and f[1:] in schema.index:
                terms.append((-weight, f[1:]))
            else:
                schema[f]  # which raises the error for an unknown feature
        return Linear(tuple(terms), choice("test", self.op, OPPOSITE), threshold)

    def holds(self, rows: Rows) -> Array:
        total = np.zeros(len(rows))
        for weight, f in self.terms:  # left to right, as every export adds, so that all round alike
            total += weight * (rows.column(f) if isinstance(f, str) else f.holds(rows))
        return COMPARISONS[self.op](total, self.threshold)


@dataclass(frozen=True, repr=False)
class Compound(Constraint):
    """A formula made of other formulas."""

    parts: tuple[Constraint, ...]

    keyword: ClassVar[str]

    def __post_init__(self) -> None:
        vars(self)["depth"] = 1 + max((part.depth for part in self.parts), default=0)
        if self.depth > MAX_DEPTH:
            raise LimitError(f"more than {MAX_DEPTH} levels of nesting in the constraint")

    def __str__(self) -> str:
        return f" {self.keyword} ".join(part.grouped(self.priority + 1) for part in self.parts)

    @property
    def features(self) -> tuple[str, ...]:
        return _features(self.parts)

    def with_parts(self, parts: Iterable[Constraint]) -> Constraint:
        """Build a formula with the same connective and these parts."""
        return replace(self, parts=tuple(parts))

    def substitute(self, change: Callable[[Constraint], Constraint]) -> Constraint:
        return self.with_parts(part.substitute(change) for part in self.parts)

    def resolve(self, schema: Schema) -> Constraint:
        return self.with_parts(part.resolve(schema) for part in self.parts)


class Not(Compound):
    """The negation of one formula."""

    keyword = "not"

    def __str__(self) -> str:
        return f"not {self.parts[0].grouped(5)}"

    def __invert__(self) -> Constraint:
        return self.parts[0]

    def resolve(self, schema: Schema) -> Constraint:
        part = self.parts[0].resolve(schema)
        return part.opposite(part.gaps(schema)) if isinstance(part, Linear) else Not((part,))

    def holds(self, rows: Rows) -> Array:
        return ~self.parts[0].holds(rows)


class And(Compound):
    """The conjunction of its parts. Build it with `all_of`, which flattens nested conjunctions."""

    keyword, priority = "and", 4

    def with_parts(self, parts: Iterable[Constraint]) -> Constraint:
        return all_of(parts)

    def holds(self, rows: Rows) -> Array:
        return reduce(operator.and_, (part.holds(rows) for part in self.parts))

    def violated(self, row: Rows) -> Constraint:
        return next(part for part in self.parts if not part.holds(row)[0]).violated(row)


class Or(Compound):
    """The disjunction of its parts. Build it with `any_of`, which flattens nested disjunctions."""

    keyword, priority = "or", 3

    def with_parts(self, parts: Iterable[Constraint]) -> Constraint:
        return any_of(parts)

    def holds(self, rows: Rows) -> Array:
        return reduce(operator.or_, (part.holds(rows) for part in self.parts))


class Implies(Compound):
    """The formula that the second part holds wherever the first does."""

    keyword, priority = "implies", 2

    def holds(self, rows: Rows) -> Array:
        condition, consequence = self.parts
        return ~condition.holds(rows) | consequence.holds(rows)

    def violated(self, row: Rows) -> Constraint:
        condition, consequence = self.parts
        return Implies((condition, consequence.violated(row)))


class Iff(Compound):
    """The formula that its two parts both hold or both fail."""

    keyword, priority = "iff", 1

    def holds(self, rows: Rows) -> Array:
        left, right = self.parts
        return left.holds(rows) == right.holds(rows)


@dataclass(frozen=True, repr=False)
class Count(Compound):
    """A cardinality constraint: "at_most", "at_least" or "exactly" `k` of the parts hold.

    The `kind` "within" says that at most `k` fail. With `of_inputs`, the parts are all the
    features, which `resolve` fills in.
    """

    kind: str
    k: int
    of_inputs: bool = False

    @property
    def comparison(self) -> tuple[str, int]:
        """The (operator, bound) that the number of true parts must meet."""
        if self.kind == "within":
            return ">=", len(self.parts) - self.k
        return {"at_most": "<=", "at_least": ">=", "exactly": "="}[self.kind], self.k

    def __str__(self) -> str:
        items = "inputs" if self.of_inputs else f"({', '.join(map(str, self.parts))})"
        if self.kind == "within":
            return f"within({self.k}, {items})"
        return f"{self.kind.replace('_', ' ')} {self.k} of {items}"

    def resolve(self, schema: Schema) -> Constraint:
        parts = map(Variable, schema.names) if self.of_inputs else self.parts
        return Count(tuple(part.resolve(schema) for part in parts), self.kind, self.k)

    def holds(self, rows: Rows) -> Array:
        op, bound = self.comparison
        count = sum((part.holds(rows) for part in self.parts), np.zeros(len(rows), np.intp))
        return COMPARISONS[op](count, bound)


def var(name: str) -> Variable:
    """Refer to a feature by name, to build tests such as `var("age") >= 18`."""
    return Variable(str(name))


def operand(item: str | Constraint) -> Constraint:
    """Return a formula as it is, or turn a boolean feature's name into the test that it is on."""
    return item if isinstance(item, Constraint) else var(item)


def conjuncts(formula: Constraint) -> tuple[Constraint, ...]:
    """Split a formula at its top-level "and". TRUE has no conjuncts."""
    return formula.parts if isinstance(formula, And) else () if formula == TRUE else (formula,)


def condition_size(condition: Constraint) -> int:
    """Measure a condition's length: 1 for each interval, term of a sum, and value of a set."""
    match condition:
        case Among(_, items) | Linear(items):
            return len(items)
        case Compound(parts):
            return sum(map(condition_size, parts))
    return int(not isinstance(condition, Constant))


def all_of(items: Iterable[str | Constraint]) -> Constraint:
    """Build the conjunction of formulas or boolean features' names; TRUE if there are none."""
    parts = tuple(_joined_bounds(part for item in items for part in conjuncts(operand(item))))
    return And(parts) if len(parts) > 1 else parts[0] if parts else TRUE


def any_of(items: Iterable[str | Constraint]) -> Constraint:
    """Build the disjunction of formulas or boolean features' names; FALSE if there are none."""
    nested = (c.parts if isinstance(c, Or) else (c,) for c in map(operand, items))
    parts = tuple(part for own in nested for part in own if part != FALSE)
    return Or(parts) if len(parts) > 1 else parts[0] if parts else FALSE


def _joined_bounds(parts: Iterable[Constraint]) -> list[Constraint]:
    """Merge each lower bound with an upper bound on the same feature that directly follows it."""
    joined: list[Constraint] = []
    for part in parts:
        last = joined[-1] if joined else None
        if (
            isinstance(last, Interval)
            and isinstance(part, Interval)
            and last.name == part.name
            and last.high is None
            and part.low is None
        ):
            joined[-1] = replace(part, low=last.low, low_open=last.low_open)
        else:
            joined.append(part)
    return joined


def _features(parts: Iterable[Constraint]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in parts for name in part.features))


def _product(weight: float, factor: str | Constraint, first: bool) -> str:
    text = word(factor) if isinstance(factor, str) else f"({factor})"
    if first:
        return text if weight == 1 else f"{word(weight)} * {text}"
    return f" {'-' if weight < 0 else '+'} {_product(abs(weight), factor, True)}"


def _is_between_features(schema: Schema, name: str, value: Any) -> bool:
    """Tell whether `value`, which is compared with `name`, is itself the name of a feature.

    That is so in `age >= min_age`. A word that can be a value of the feature `name` is always read
    as that value.
    """
    if not (isinstance(value, str) and value in schema.index):
        return False
    if name not in schema.index:
        return isfinite(as_number(name))
    return schema[name].kind != "category" and not isfinite(schema[name].code(value))


def _own(feature: Feature, value: Any) -> Any:
    """Convert a value, or its text, to the feature's type. Raise an InputError if that fails."""
    code = feature.code(value)
    if value is MISSING and feature.missing:
        return MISSING
    if isinstance(value, Special) and value not in feature.values:
        raise InputError(f"{feature.name!r} is never {value.name.lower()} in these inputs")
    if feature.kind == "category" and np.isfinite(code):
        by_text = feature.code(str(value))
        if value in feature.twins or (by_text != code and np.isfinite(by_text)):
            raise InputError(
                f"{word(value)} is ambiguous: {feature.name!r} holds it both as text and as a "
                "number, which the model tells apart. Give the column one type in X"
            )
    if not np.isfinite(code):
        refuse_row_reference(value)
        kind = "a date" if feature.time else "a number"
        expected = f"one of {listing(feature.values)}" if feature.values else kind
        raise InputError(f"{feature.name!r} has no value {value!r}; expected {expected}")
    if isinstance(value, int) and feature.kind in ("integer", "real") and int(code) != value:
        raise InputError(f"{feature.name!r} is held as a float, which would round {value}")
    return feature.value(code)
