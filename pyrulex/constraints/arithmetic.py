"""Arithmetic on features, from which linear conditions and ratios are built.

The parser's output and Python's operators both go through `Expression`, in exact fractions.
So in an audit, which keeps them exact, `0.1 * a + 0.2 * b = 0.3` holds where a and b are both 1.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from math import isfinite, lcm
from numbers import Real
from typing import Any

from pyrulex.constraints.formula import (
    MIRRORED,
    Arithmetic,
    Constraint,
    Linear,
    Probability,
    Variable,
    all_of,
    any_of,
    decimal,
    word,
)
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError

_NOT_LINEAR = (
    "a condition must be linear: it may multiply only by numbers, and may compare one ratio only "
    "with a number"
)


@dataclass(frozen=True, repr=False)
class Ratio(Constraint):
    """A comparison of a ratio with a number. It is false where the divisor is 0 or missing.

    Attributes:
        multiplied: the comparison with both sides multiplied by a positive divisor.
        positive: the test that the divisor is above 0.
        text: how it is written.
    """

    multiplied: Linear
    positive: Linear
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def expanded(self) -> Constraint:
        """Rewrite this comparison of a ratio as linear conditions, for each sign of the divisor."""
        tests = self.positive, self.multiplied
        return any_of([all_of(tests), all_of(replace(t, op=MIRRORED[t.op]) for t in tests)])

    @property
    def features(self) -> tuple[str, ...]:
        return self.expanded.features

    def resolve(self, schema: Schema) -> Constraint:
        return Ratio(self.multiplied.resolve(schema), self.positive.resolve(schema), self.text)

    def holds(self, rows: Rows) -> Array:
        return self.expanded.holds(rows)


@dataclass(frozen=True, eq=False)
class Expression(Arithmetic):
    """A sum of (weight, factor) `terms` and a `constant`, over a `divisor` if it is a ratio.

    Compare it with a number, a feature or another expression to get a constraint.
    """

    terms: tuple[tuple[Fraction, str | Constraint], ...] = ()
    constant: Fraction = Fraction(0)
    divisor: Expression | None = None

    @staticmethod
    def of(item: Any) -> Expression:
        """Convert a number, a `var`, or a formula that counts as 0 or 1, to an expression."""
        if isinstance(item, Expression):
            return item
        if isinstance(item, Constraint):
            return Expression(((Fraction(1), item.name if isinstance(item, Variable) else item),))
        if not (isinstance(item, Real) and isfinite(item)):
            raise InputError(f"a linear condition needs finite numbers, found {item!r}")
        return Expression((), decimal(item))

    @property
    def is_number(self) -> bool:
        """Whether the expression is a constant, which depends on no feature."""
        return not self.terms and self.divisor is None

    def __str__(self) -> str:
        if self.divisor is not None:
            return f"{replace(self, divisor=None)._grouped} / {self.divisor._grouped}"
        if not self.terms:
            return word(float(self.constant))
        text = Linear(tuple((float(w), f) for w, f in self.terms), ">", 0).sum_text
        sign = "-" if self.constant < 0 else "+"
        return f"{text} {sign} {word(float(abs(self.constant)))}" if self.constant else text

    @property
    def _grouped(self) -> str:
        """Return the expression's text, in brackets unless it is one name or one number."""
        is_name = len(self.terms) == 1 and self.terms[0][0] == 1 and not self.constant
        return str(self) if is_name or self.is_number else f"({self})"

    def plus(self, other: Expression) -> Expression:
        """Add another expression. To a ratio, only a number can be added."""
        if self.divisor is None and other.divisor is None:
            return Expression(self.terms + other.terms, self.constant + other.constant)
        ratio, number = (self, other) if self.divisor is not None else (other, self)
        if ratio.divisor is None or not number.is_number:
            raise InputError(_NOT_LINEAR)
        total = replace(ratio, divisor=None).plus(ratio.divisor.times(number))
        return replace(total, divisor=ratio.divisor)

    def times(self, other: Expression) -> Expression:
        """Multiply by another expression. One of the two must be a number."""
        if not (self.is_number or other.is_number):
            raise InputError(_NOT_LINEAR)
        own, scale = (self, other.constant) if other.is_number else (other, self.constant)
        terms = tuple((weight * scale, factor) for weight, factor in own.terms)
        return Expression(terms, own.constant * scale, own.divisor)

    def over(self, other: Expression) -> Expression:
        """Divide by a number, or by a sum to make a ratio."""
        if other.is_number and not other.constant:
            raise InputError("a condition divides by 0")
        if other.is_number:
            return self.times(Expression((), 1 / other.constant))
        if self.divisor is not None or other.divisor is not None:
            raise InputError(_NOT_LINEAR)
        return replace(self, divisor=other)

    def compared(self, op: str, item: Any) -> Constraint:
        """Build the condition that compares this expression with a number or expression `item`.

        `op` is one of <, <=, >, >=, = and !=.
        """
        if op in ("=", "!="):
            equal = self.compared("<=", item) & self.compared(">=", item)
            return equal if op == "=" else ~equal
        other = Expression.of(item)
        difference = self - other
        test = difference._linear(op)
        if difference.divisor is None:
            return test
        return Ratio(test, difference.divisor._linear(">"), f"{self} {op} {other}")

    def _linear(self, op: str) -> Linear:
        """Build the linear condition `self op 0`, where `op` is a comparison such as "<=".

        If a weight, such as 1/3, has no exact decimal form, all are scaled to integers where
        possible.
        """
        numbers = [*(weight for weight, _ in self.terms), -self.constant]
        try:
            if any(decimal(float(number)) != number for number in numbers):
                scale = lcm(*(number.denominator for number in numbers))
                if max(map(abs, numbers)) * scale < 2**53:
                    numbers = [number * scale for number in numbers]
            *weights, threshold = map(float, numbers)
        except OverflowError:
            raise InputError("a number in a linear condition is too large") from None
        return Linear(tuple(zip(weights, (f for _, f in self.terms), strict=True)), op, threshold)

    def __lt__(self, other: Any) -> Constraint:
        return self.compared("<", other)

    def __le__(self, other: Any) -> Constraint:
        return self.compared("<=", other)

    def __gt__(self, other: Any) -> Constraint:
        return self.compared(">", other)

    def __ge__(self, other: Any) -> Constraint:
        return self.compared(">=", other)

    def __eq__(self, other: object) -> Any:
        return self.compared("=", other)

    def __ne__(self, other: object) -> Any:
        return self.compared("!=", other)


def p(label: Any) -> Expression:
    """Refer to the model's probability of a label, to build tests such as `p("grant") >= 0.6`."""
    return Expression(((Fraction(1), Probability.of(label)),))


Arithmetic.expression = staticmethod(Expression.of)
