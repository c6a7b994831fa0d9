"""Formulas that refer to a given row, as `age >= row.age` does, with that row's values filled in.

A missing value has no place in an order, but it equals itself. So if the row's age is missing,
`age >= row.age` and `age <= row.age + 5` hold where the age stays missing, and `age > row.age`
never holds. A comparison of anything else with the missing value is false.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import fsum, isfinite, ulp
from typing import Any

import numpy as np

from pyrulex.constraints.arithmetic import Expression, Ratio
from pyrulex.constraints.builders import value_test
from pyrulex.constraints.exact_linear import normalised
from pyrulex.constraints.formula import (
    COMPARISONS,
    FALSE,
    MIRRORED,
    Among,
    Constant,
    Constraint,
    Interval,
    Linear,
    Variable,
    all_of,
    any_of,
    decimal,
    var,
)
from pyrulex.constraints.terms import Postponed
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import MISSING, Array, Special
from pyrulex.errors import InputError, listing

_PREFIX = "row."


def with_row_values(formula: Constraint, schema: Schema, codes: Array) -> Constraint:
    """Replace each `row.NAME` in a formula with one row's value of the feature NAME.

    A feature or a category that is itself called `row.NAME` keeps that meaning. A linear condition
    that is left with one feature becomes a plain test of it, which a diagram can take.

    Args:
        formula: a formula that is not resolved yet.
        schema: the features.
        codes: the encoded row.

    Returns:
        The formula without references to the row, still to be resolved.
    """
    return formula.substitute(_GivenRow(schema, codes).filled)


class _GivenRow:
    """Fills the values of the encoded row `codes` into the atomic tests of a formula."""

    def __init__(self, schema: Schema, codes: Array) -> None:
        self.schema, self.rows = schema, Rows(schema, codes[None])
        self.codes: dict[str, float] = dict(zip(schema.names, codes.tolist(), strict=True))

    def filled(self, test: Constraint) -> Constraint:
        """Return an atomic `test` with the row's values in it. Any other test stays as it is."""
        match test:
            case Variable(name) if source := self._source(name):
                return self._truth(var(source.name))
            case Among(name, values, negated) if self._refers(name, values):
                among = any_of(self._compared(name, "=", value) for value in values)
                return ~among if negated else among
            case Interval(name) if self._refers(name, (test.low, test.high)):
                return all_of(self._compared(name, op, end) for op, end in test.comparisons)
            case Linear() | Ratio():
                return self._arithmetic(test)
            case Postponed():
                return self._product(test)
        return test

    def _product(self, test: Postponed) -> Constraint:
        """Fill in a condition that multiplies or divides by the row's values.

        It is false if one of those is missing.
        """
        sources = {name: own for name in test.features if (own := self._source(name))}
        for feature in (own for own in sources.values() if own.kind == "category"):
            raise InputError(f"{feature.name!r} is a category, so it cannot stand in a product")
        if any(map(self._is_unordered, sources.values())):
            return FALSE
        filled = test.filled({name: self.codes[own.name] for name, own in sources.items()})
        expanded = filled.substitute(lambda own: own.expanded if isinstance(own, Ratio) else own)
        return expanded.substitute(lambda own: self._linear(own, {}))

    def _source(self, text: Any, beside: Any = None) -> Feature | None:
        """Return the feature whose value in the row `text` stands for, or None if it is no such
        reference.

        `beside` is what the text is compared with, of which it may be a category.
        """
        if not (isinstance(text, str) and text.startswith(_PREFIX)) or text in self.schema.index:
            return None
        for name in (beside, beside.removeprefix(_PREFIX)) if isinstance(beside, str) else ():
            if name in self.schema.index and text in self.schema[name].values:
                return None
        if (name := text.removeprefix(_PREFIX)) not in self.schema.index:
            raise InputError(
                f"{text!r} names no input of the row; the choices are {listing(self.schema.names)}"
            )
        return self.schema[name]

    def _refers(self, name: str, values: tuple[Any, ...]) -> bool:
        """Tell whether a comparison of `name` with any of the `values` refers to the row."""
        return any(self._source(value, name) or self._source(name, value) for value in values)

    def _truth(self, test: Constraint) -> Constraint:
        """Return the constant that says whether the row itself meets `test`."""
        return Constant(
            bool(normalised(test.resolve(self.schema), self.schema).holds(self.rows)[0])
        )

    def _compared(self, left: Any, op: str, right: Any) -> Constraint:
        """Build the comparison `left op right` of two words, each of which may refer to the row."""
        first, source = self._source(left, right), self._source(right, left)
        if source is None:
            if first is None:
                return COMPARISONS[op](var(left), right)
            return self._compared(right, MIRRORED.get(op, op), left)
        is_word = first is None and isinstance(left, str) and left != source.name
        if not isinstance(left, str) or (is_word and self._is_value(source, left)):
            return self._truth(COMPARISONS[MIRRORED.get(op, op)](var(source.name), left))
        feature = first or (self.schema[left] if left in self.schema.index else None)
        if feature is None or (
            "category" not in (feature.kind, source.kind)
            and (op != "=" or feature.time != source.time)
        ):
            return self._arithmetic(Expression.of(var(left)).compared(op, var(right)))
        test = self._with_value(feature, op, source.value(self.codes[source.name]))
        return self._truth(test) if first else test

    def _is_value(self, feature: Feature, text: str) -> bool:
        """Tell whether `text`, which is compared with the row's `feature`, is meant as a value."""
        if text in self.schema.index:
            return text in feature.listed
        return feature.kind == "category" or isfinite(feature.code(text))

    def _with_value(self, feature: Feature, op: str, value: Any) -> Constraint:
        """Build the comparison `feature op value`, for a value that the feature may not have."""
        if op != "=" and not feature.ordered:
            raise InputError(f"{feature.name!r} has no order; use =, != or in")
        if op != "=" and not (isinstance(value, Special) or value in feature.listed_gaps):
            return COMPARISONS[op](var(feature.name), value)
        is_possible = feature.missing if value is MISSING else isfinite(feature.code(value))
        return var(feature.name) == value if is_possible and "=" in op else FALSE

    def _arithmetic(self, test: Constraint) -> Constraint:
        """Fill the row's values into linear conditions, or into the comparison of a ratio."""
        sources = {name: own for name in self._factors(test) if (own := self._source(name))}
        if not sources:
            return self._with_filled_factors(test)
        named = [self.schema[name] for name in self._factors(test) if name in self.schema.index]
        features = {feature.name: feature for feature in (*named, *sources.values())}
        if len({feature.time for feature in features.values()} - {None}) > 1:
            raise InputError(f"{test} mixes dates, which count in days, with times in seconds")
        for feature in features.values():
            if feature.kind == "category" and not (feature.ranked and len(features) == 1):
                raise InputError(
                    f"{feature.name!r} is a category, so it cannot stand in the sum of {test}"
                )
        gaps = [feature for feature in sources.values() if self._is_unordered(feature)]
        if any(feature not in named for feature in gaps):
            return FALSE
        # A value that stays missing is unchanged, so it counts as 1 on both sides.
        numbers = {name: self.codes[feature.name] for name, feature in sources.items()}
        numbers |= {prefix + own.name: 1.0 for own in gaps for prefix in ("", _PREFIX)}
        stays = all_of(var(own.name) == own.value(self.codes[own.name]) for own in gaps)
        expanded = test.expanded if isinstance(test, Ratio) else test
        return stays & expanded.substitute(lambda part: self._linear(part, numbers))

    def _factors(self, test: Any) -> list[str]:
        """List the names that stand as coefficients in a linear condition or a ratio.

        A minus sign before a name is dropped.
        """
        parts: Any = (test.multiplied, test.positive) if isinstance(test, Ratio) else (test,)
        sums = (own for part in parts for own in getattr(part, "parts", (part,)))
        return [self._signed(f)[1] for own in sums for _, f in own.terms if isinstance(f, str)]

    def _signed(self, factor: str) -> tuple[int, str]:
        """Split a factor such as `-row.age` into its sign and its name."""
        name = factor.removeprefix("-")
        is_name = name in self.schema.index or name.startswith(_PREFIX)
        is_negated = is_name and name != factor and factor not in self.schema.index
        return (-1, name) if is_negated else (1, factor)

    def _with_filled_factors(self, test: Any) -> Any:
        """Fill the row's values into the formulas that a linear condition or a ratio counts."""
        if isinstance(test, Ratio):
            sides = map(self._with_filled_factors, (test.multiplied, test.positive))
            return Ratio(next(sides), next(sides), test.text)
        if not isinstance(test, Linear):
            return test
        terms = ((w, f if isinstance(f, str) else f.substitute(self.filled)) for w, f in test.terms)
        return replace(test, terms=tuple(terms))

    def _is_unordered(self, feature: Feature) -> bool:
        """Tell whether the row's value of `feature` is missing, or an unlisted category."""
        value = feature.value(self.codes[feature.name])
        return isinstance(value, Special) or value in feature.listed_gaps

    def _linear(self, test: Constraint, numbers: Mapping[str, float]) -> Constraint:
        """Replace the names in a linear condition that `numbers` lists, and simplify the rest."""
        terms, bound = [], decimal((own := self._with_filled_factors(test)).threshold)
        for weight, factor in own.terms:
            sign, name = self._signed(factor) if isinstance(factor, str) else (1, "")
            if name in numbers:
                bound -= sign * decimal(weight) * decimal(numbers[name])
            else:
                terms.append((weight, factor))
        if abs(bound) > 2**1000:
            raise InputError(f"a number in {test} is too large")
        rest = Linear(tuple(terms), own.op, float(bound))
        try:
            rest = rest.resolve(self.schema)
        except InputError:  # it may name the model's answers, which the caller resolves
            return rest
        ranked = [f for _, f in rest.terms if isinstance(f, str) and self.schema[f].ranked]
        if ranked:
            return self._on_ranks(rest, self.schema[ranked[0]])
        return normalised(self._exact_at_row(rest), self.schema)

    def _on_ranks(self, test: Linear, feature: Feature) -> Constraint:
        """Turn a linear condition on an ordered category's position into a test of its values."""
        if test.features != (feature.name,):
            raise InputError(f"{feature.name!r} is a category, so it cannot stand in {test}")
        ranks = [k for k, value in enumerate(feature.listed) if value not in feature.listed_gaps]
        is_met = test.holds(Rows(Schema((feature,)), np.array(ranks, float)[:, None]))
        return value_test(feature, np.compress(is_met, ranks).tolist())

    def _exact_at_row(self, test: Linear) -> Linear:
        """Move a rounded threshold by a few floats, if it puts the row itself on the wrong side.

        A row within rounding of the threshold counts as lying on it. Without this, the unchanged
        row could break `a + b <= row.a + row.b`.
        """
        terms = [w * self.codes[f] if isinstance(f, str) else np.nan for w, f in test.terms]
        step = ulp(fsum(map(abs, terms)))
        if not abs(fsum(terms) - test.threshold) <= 4 * step < 1:  # whole numbers are not rounded
            return test
        step *= 1 if test.op in ("<=", ">") else -1
        while self._truth(test) != Constant("=" in test.op):
            test, step = replace(test, threshold=test.threshold + step), 2 * step
        return test
