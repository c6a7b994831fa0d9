"""Translates conditions into source code. SQL, Python, Prolog and JavaScript each subclass this."""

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
    """Writes conditions on the features of `schema` as expressions in one language.

    A subclass sets the templates below: `negation` negates a test, and `indicator` turns one into 1
    or 0. Every expression is true or false even for a missing value, which the subclass must read
    as the feature's `fill` if it has one.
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
    def column(self, feature: Feature) -> str:
        """Return the expression for a feature's value in the current row."""

    @abstractmethod
    def literal(self, value: Any) -> str:
        """Return a constant as source code."""

    @abstractmethod
    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        """Return the test that a feature has one of these values."""

    def is_missing(self, feature: Feature) -> str:
        """Return source code that is true if the feature's value is missing in the current row."""
        return self.among(feature, (MISSING,))

    def present(self, names: Sequence[str], test: str) -> str:
        """Extend the source code `test` to be false if any feature in `names` is missing."""
        gappy = (self.schema[name] for name in dict.fromkeys(names) if self.schema[name].gap_is_nan)
        checks = (self.negation.format(self.is_missing(feature)) for feature in gappy)
        return self.junctions["and"].join([*checks, test])

    def moment(self, feature: Feature, code: float) -> str:
        """Write a date as a numeric literal, followed by a comment with the readable date.

        `code` is the date in days or seconds since 1970, whichever the date `feature` uses.
        """
        assert feature.time
        return f"{self.literal(code)} /* {time_value(code, feature.time)} */"

    def compare_code(self, feature: Feature, op: str, code: float) -> str:
        """Return source code for `feature op code`, where `code` is an encoded number or date."""
        bound = self.moment(feature, code) if feature.time else self.literal(code)
        return f"{self.number(self.column(feature))} {self.operators.get(op, op)} {bound}"

    def number(self, expression: str) -> str:
        """Convert an expression to a double, in a language where that is not automatic."""
        return expression

    def compare(self, left: str, op: str, right: Any) -> str:
        """Return the comparison of the expression `left` with the constant `right`."""
        return f"{self.number(left)} {self.operators.get(op, op)} {self.literal(right)}"

    def is_on(self, feature: Feature) -> str:
        """Return the test that a Boolean feature is true."""
        return self.compare(self.column(feature), ">", 0)

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        """Return source code for `sum op bound`, where the sum is of `terms`, left to right.

        Each term is a (weight, source expression) pair, whose two parts are multiplied.
        """
        products = (f if w == 1 else f"{self.literal(w)} * {f}" for w, f in terms)
        return self.compare(" + ".join(products) or "0", op, bound)

    def count(self, items: Sequence[Constraint], op: str, bound: int) -> str:
        """Return source code for `n op bound`, where n counts the true conditions in `items`."""
        return self.compare(_chain(" + ", [self.factor(item) for item in items]) or "0", op, bound)

    def terms(self, weight: float, factor: str | Constraint) -> list[tuple[Any, str]]:
        """Expand the term `weight * factor` of a linear test into (weight, source code) products.

        `factor` is a feature's name or a condition. A Boolean or categorical feature counts as the
        index of its value, so it gives a product for each value but the first.
        """
        if isinstance(factor, str):
            feature = self.schema[factor]
            if feature.kind in ("boolean", "category"):
                values = enumerate(feature.values)
                return [(weight * k, self.factor(var(factor) == v)) for k, v in values if k]
        return [(weight, self.factor(factor))]

    def condition(self, c: Constraint) -> str:
        """Translate a constraint into a Boolean expression."""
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
        """Return the test that a feature lies in an interval."""
        bounds = interval.code_comparisons(feature)
        if feature.kind == "category":
            inside = np.all([COMPARISONS[op](feature.codes, code) for op, code in bounds], axis=0)
            return self.membership(feature, [feature.values[k] for k in np.flatnonzero(inside)])
        tests = (self.compare_code(feature, *bound) for bound in bounds)
        return self.present([feature.name], self.junctions["and"].join(tests))

    def membership(self, feature: Feature, values: Sequence[Any]) -> str:
        """Return source code that tests whether a feature has one of `values`.

        Unlike `among`, it handles an empty list, and OTHER, which stands for any unlisted category.
        The values may include MISSING.
        """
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
        """Join one or more tests by "or", in parentheses if there are several."""
        return f"({_chain(self.junctions['or'], tests)})" if len(tests) > 1 else tests[0]

    def grouped(self, c: Constraint) -> str:
        """Translate a constraint, in parentheses if it needs them as an operand."""
        text = self.condition(c)
        return f"({text})" if isinstance(c, And | Or | Implies) else text

    def factor(self, factor: str | Constraint) -> str:
        """Return source code for the value that a weight multiplies in a linear test.

        `factor` is the name of a numeric feature, or a condition, which counts as 1 if true and
        else 0.
        """
        if isinstance(factor, str):
            return self.column(self.schema[factor])
        return self.indicator.format(self.condition(factor))


def _chain(operator: str, parts: list[str]) -> str:
    """Join operands by an operator, in nested groups if there are too many for a parser."""
    if len(parts) <= _LONGEST_CHAIN:
        return operator.join(parts)
    chunks = (parts[i : i + _LONGEST_CHAIN] for i in range(0, len(parts), _LONGEST_CHAIN))
    return _chain(operator, [f"({operator.join(chunk)})" for chunk in chunks])


def takes_gap(feature: Feature) -> bool:
    """Return whether the feature accepts a missing value, either as it is or by imputing it."""
    return feature.missing or feature.fill is not None


def gap_readings(feature: Feature) -> dict[str, Any]:
    """Map each kind of missing value that the feature accepts to the value that it is read as.

    The kinds are NaN, None, NA and empty text. Each is read as MISSING, as an imputed value or as a
    category.
    """
    readings = {}
    for kind in GAP_KINDS:
        value = kind if kind == EMPTY and kind in feature.listed else feature.gap_value(kind)
        if takes_gap(feature) if value is MISSING else value in feature.values:
            readings[kind] = gap_reading(feature) if value is MISSING else value
    return readings


def null_kind(feature: Feature, language: str) -> str:
    """Decide which Python missing value (NaN, None or NA) a null means in exported code.

    It is the one that this feature has in the training data. If the model treats several of them
    differently, one null cannot stand for all, and an InputError names the export's `language`.
    """
    nulls = [kind for kind in feature.listed_gaps if kind != EMPTY]
    if len(nulls) > 1:
        raise InputError(
            f"the model tells {' from '.join(nulls)} in {feature.name!r}, and {language} cannot. "
            "Give X one kind of gap there, or export to Python"
        )
    own = feature.kind_of_gap(nulls[0] if nulls else MISSING)
    return NAN if own == EMPTY else own


def gap_reading(feature: Feature) -> Any:
    """Return the value imputed where this feature is missing, or MISSING if none is imputed."""
    if feature.fill is None:
        return MISSING
    code = feature.code(feature.fill)
    return feature.value(code) if feature.kind == "category" else float(code)
