"""What the exports to programming languages share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from pyrulex.constraints.formula import (
    COMPARISONS,
    Among,
    And,
    Constant,
    Constraint,
    Count,
    Iff,
    Implies,
    Interval,
    Linear,
    Not,
    Or,
    Variable,
    var,
)
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import EMPTY, GAP_KINDS, MISSING, NAN, OTHER, time_value
from pyrulex.errors import InputError

_LONGEST_CHAIN = 50  # operands in a row; parsers nest them, and limit the nesting


class Dialect(ABC):
    """Writes conditions in one language. The templates take their parts in order.

    Every condition is true or false, for a gap too. A subclass reads a gap as the feature's `fill`.
    """

    true: ClassVar[str]
    false: ClassVar[str]
    negation: ClassVar[str]
    junctions: ClassVar[dict[str, str]]
    operators: ClassVar[dict[str, str]] = {}
    indicator: ClassVar[str]

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def column(self, feature: Feature) -> str: ...

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def among(self, feature: Feature, values: Sequence[Any]) -> str: ...

    def is_missing(self, feature: Feature) -> str:
        """The test for a gap, in a feature whose code for it is NaN."""
        return self.among(feature, (MISSING,))

    def present(self, names: Sequence[str], test: str) -> str:
        """The test, made false where one of these features has a gap."""
        gappy = (self.schema[name] for name in dict.fromkeys(names) if self.schema[name].gap_is_nan)
        checks = (self.negation.format(self.is_missing(feature)) for feature in gappy)
        return self.junctions["and"].join([*checks, test])

    def moment(self, feature: Feature, code: float) -> str:
        """The code of a date, written so that a reader sees the date."""
        assert feature.time
        return f"{self.literal(code)} /* {time_value(code, feature.time)} */"

    def compare_code(self, feature: Feature, op: str, code: float) -> str:
        bound = self.moment(feature, code) if feature.time else self.literal(code)
        return f"{self.number(self.column(feature))} {self.operators.get(op, op)} {bound}"

    def number(self, expression: str) -> str:
        return expression

    def compare(self, left: str, op: str, right: Any) -> str:
        return f"{self.number(left)} {self.operators.get(op, op)} {self.literal(right)}"

    def is_on(self, feature: Feature) -> str:
        return self.compare(self.column(feature), ">", 0)

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        """Products added from left to right, as pyrulex adds them."""
        products = (f if w == 1 else f"{self.literal(w)} * {f}" for w, f in terms)
        return self.compare(" + ".join(products) or "0", op, bound)

    def count(self, items: Sequence[Constraint], op: str, bound: int) -> str:
        """Compare the number of items that hold. Whole numbers may be added in any order."""
        return self.compare(_chain(" + ", [self.factor(item) for item in items]) or "0", op, bound)

    def terms(self, weight: float, factor: str | Constraint) -> list[tuple[Any, str]]:
        """One product of a linear test. A flag or a category counts as its code."""
        if isinstance(factor, str):
            feature = self.schema[factor]
            if feature.kind in ("boolean", "category"):
                values = enumerate(feature.values)
                return [(weight * k, self.factor(var(factor) == v)) for k, v in values if k]
        return [(weight, self.factor(factor))]

    def condition(self, c: Constraint) -> str:
        match c:
            case Constant(value):
                return self.true if value else self.false
            case Variable(name):
                return self.present([name], self.is_on(self.schema[name]))
            case Not() | Among(negated=True):
                return self.negation.format(self.condition(~c))
            case Among(name, values):
                return self.membership(self.schema[name], values)
            case Interval(name):
                return self.interval(self.schema[name], c)
            case And(parts) | Or(parts):
                return _chain(self.junctions[c.keyword], [self.grouped(part) for part in parts])
            case Implies((left, right)):
                return self.condition(Not((left,)) | right)
            case Iff((left, right)):
                return self.total([(1, self.factor(left)), (-1, self.factor(right))], "=", 0)
            case Linear(terms, op, bound):
                total = self.total([t for term in terms for t in self.terms(*term)], op, bound)
                return self.present([f for _, f in terms if isinstance(f, str)], total)
            case Count(parts):
                return self.count(parts, *c.comparison)
        raise InputError(f"the custom rule {c} cannot be exported as code")

    def interval(self, feature: Feature, interval: Interval) -> str:
        bounds = interval.code_comparisons(feature)
        if feature.kind == "category":
            inside = np.all([COMPARISONS[op](feature.codes, code) for op, code in bounds], axis=0)
            return self.membership(feature, [feature.values[k] for k in np.flatnonzero(inside)])
        tests = (self.compare_code(feature, *bound) for bound in bounds)
        return self.present([feature.name], self.junctions["and"].join(tests))

    def membership(self, feature: Feature, values: Sequence[Any]) -> str:
        if not values:
            return self.false
        if feature.kind == "category":
            if OTHER not in values:
                return self.among(feature, values)
            others = [value for value in feature.values if value not in values]
            return self.negation.format(self.membership(feature, others))
        options = [self.is_missing(feature)] if MISSING in values else []
        if given := [value for value in values if value is not MISSING]:
            options.insert(0, self.present([feature.name], self._equals(feature, given)))
        return self.either(options)

    def _equals(self, feature: Feature, values: Sequence[Any]) -> str:
        if feature.time:
            return self.either([self.compare_code(feature, "=", feature.code(v)) for v in values])
        if feature.kind != "boolean":
            return self.among(feature, values)
        on = self.is_on(feature)
        return self.true if len(set(values)) > 1 else on if values[0] else self.negation.format(on)

    def either(self, tests: list[str]) -> str:
        return f"({_chain(self.junctions['or'], tests)})" if len(tests) > 1 else tests[0]

    def grouped(self, c: Constraint) -> str:
        text = self.condition(c)
        return f"({text})" if isinstance(c, And | Or | Implies) else text

    def factor(self, factor: str | Constraint) -> str:
        if isinstance(factor, str):
            return self.column(self.schema[factor])
        return self.indicator.format(self.condition(factor))


def _chain(operator: str, parts: list[str]) -> str:
    if len(parts) <= _LONGEST_CHAIN:
        return operator.join(parts)
    chunks = (parts[i : i + _LONGEST_CHAIN] for i in range(0, len(parts), _LONGEST_CHAIN))
    return _chain(operator, [f"({operator.join(chunk)})" for chunk in chunks])


def takes_gap(feature: Feature) -> bool:
    return feature.missing or feature.fill is not None


def gap_readings(feature: Feature) -> dict[str, Any]:
    """What each of the GAP_KINDS is read as. A kind that the feature does not take is left out."""
    readings = {}
    for kind in GAP_KINDS:
        value = kind if kind == EMPTY and kind in feature.listed else feature.gap_value(kind)
        if takes_gap(feature) if value is MISSING else value in feature.values:
            readings[kind] = gap_reading(feature) if value is MISSING else value
    return readings


def null_kind(feature: Feature, language: str) -> str:
    """The kind of gap that a language's one null stands for: that of X, among NaN, None and NA."""
    nulls = [kind for kind in feature.listed_gaps if kind != EMPTY]
    if len(nulls) > 1:
        raise InputError(
            f"the model tells {' from '.join(nulls)} in {feature.name!r}, and {language} cannot. "
            "Give X one kind of gap there, or export to Python"
        )
    own = feature.kind_of_gap(nulls[0] if nulls else MISSING)
    return NAN if own == EMPTY else own


def gap_reading(feature: Feature) -> Any:
    """What a gap is read as: MISSING, a category, or the code of a flag or a number."""
    if feature.fill is None:
        return MISSING
    code = feature.code(feature.fill)
    return feature.value(code) if feature.kind == "category" else float(code)
