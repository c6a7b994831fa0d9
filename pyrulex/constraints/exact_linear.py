"""Linear conditions in the normal form that proofs take, in which they are evaluated exactly.

A condition, its negation and any rescaling of them have the same sum in this form.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor, gcd, lcm

import numpy as np

from pyrulex.constraints.arithmetic import Ratio
from pyrulex.constraints.builders import code_bound, value_test
from pyrulex.constraints.formula import (
    COMPARISONS,
    MIRRORED,
    Compound,
    Constant,
    Constraint,
    Linear,
    all_of,
    decimal,
    var,
)
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError

Terms = tuple[tuple[float, str], ...]  # the (weight, name) pairs of a sum
_MOST_FORMULAS = 8  # in one sum, since each of them doubles the cases


class ExactLinear(Linear):
    """A linear condition on two or more features, whose sum is not rounded."""

    terms: Terms

    def holds(self, rows: Rows, read: Callable[[float], Fraction] = Fraction) -> Array:
        """Return a mask of the rows that meet the condition. `read` makes a number exact."""
        columns = np.array([rows.column(name) for _, name in self.terms])
        weights = np.array([weight for weight, _ in self.terms])
        with np.errstate(invalid="ignore", over="ignore"):
            total, size = weights @ columns, abs(weights) @ abs(columns)
            is_exact = (columns % 1 == 0).all(axis=0) & (size < 2**53) & (weights % 1 == 0).all()
            is_close = abs(total - self.threshold) <= size * len(weights) * 2.0**-52
        found = COMPARISONS[self.op](total, self.threshold)
        for k in np.flatnonzero(is_close & ~is_exact & np.isfinite(size)):
            pairs = zip(weights, columns[:, k], strict=True)
            exact = sum(Fraction(weight) * read(number) for weight, number in pairs)
            found[k] = COMPARISONS[self.op](exact, read(self.threshold))
        return found


def linear_tests(formula: Constraint) -> Iterator[Linear | Ratio]:
    """Yield the linear conditions and the ratios of a formula."""
    if isinstance(formula, Linear | Ratio):
        yield formula
    elif isinstance(formula, Compound):
        for part in formula.parts:
            yield from linear_tests(part)


def reads_alike(formula: Constraint, rows: Rows) -> Array:
    """Return a mask of the rows on which no linear condition of `formula` depends on printing.

    The float 1243.4 is a little more than that decimal. So it meets `5 * x + y > 6217` where y is
    0, though to a reader it does not. Such a row makes a poor example.
    """
    is_alike = np.ones(len(rows.codes), bool)
    for test in linear_tests(normalised(formula, rows.schema)):
        if isinstance(test, ExactLinear):
            is_alike &= test.holds(rows) == test.holds(rows, decimal)
    return is_alike


def is_whole(terms: Terms, schema: Schema) -> bool:
    """Tell whether a sum of (weight, feature name) `terms` is an integer by construction.

    It is if all weights are integers, and all its features take only integers.
    """

    def takes_whole(feature: Feature) -> bool:
        return feature.kind != "real" and all(value % 1 == 0 for value in feature.listed)

    return all(weight % 1 == 0 and takes_whole(schema[name]) for weight, name in terms)


def normalised(formula: Constraint, schema: Schema) -> Constraint:
    """Rewrite the linear conditions of a formula in a normal form that is evaluated exactly.

    Weights are read as the decimals that they are written as. A ratio is multiplied out, and a
    condition on one feature becomes a plain test of it.
    """

    def normal(test: Constraint) -> Constraint:
        if isinstance(test, Ratio):
            return test.expanded.substitute(normal)
        if not isinstance(test, Linear) or isinstance(test, ExactLinear):
            return test
        formulas = [k for k, (_, f) in enumerate(test.terms) if not isinstance(f, str)]
        if len(formulas) > _MOST_FORMULAS:
            raise InputError(
                f"a sum in an audit can hold at most {_MOST_FORMULAS} formulas; use at_most or "
                "at_least to count more"
            )
        for k in formulas[:1]:
            (weight, factor), rest = test.terms[k], test.terms[:k] + test.terms[k + 1 :]
            assert isinstance(factor, Constraint)
            off = replace(test, terms=rest)
            on = replace(off, threshold=float(decimal(test.threshold) - decimal(weight)))
            return ((factor & on) | (~factor & off)).substitute(normal)
        return _on_features(test, schema)

    return formula.substitute(normal) if any(True for _ in linear_tests(formula)) else formula


def _on_features(test: Linear, schema: Schema) -> Constraint:
    """Normalise a linear condition on plain features, so that equivalent ones look the same.

    Terms are merged and sorted, and the weights scaled to coprime integers if possible, the first
    one positive. A condition on one feature becomes a plain test of it, and one on none a constant.
    """
    weights: dict[str, Fraction] = {}
    for weight, name in test.terms:
        assert isinstance(name, str)
        if schema[name].kind == "category":
            raise InputError(f"{name!r} is a category, so it cannot stand in the sum of {test}")
        weights[name] = weights.get(name, Fraction(0)) + decimal(weight)
    if len({schema[name].time for name in weights} - {None}) > 1:
        raise InputError(f"{test} mixes dates, which count in days, with times in seconds")
    names = sorted(filter(weights.get, weights), key=schema.index.__getitem__)
    cancelled = (name for name in weights if not weights[name] and schema[name].gap_is_nan)
    present = all_of(~var(name).is_missing() for name in cancelled)
    if not names:
        return present & Constant(bool(COMPARISONS[test.op](0, test.threshold)))
    own = [weights[name] for name in names]
    scale = Fraction(lcm(*(w.denominator for w in own)), gcd(*(w.numerator for w in own)))
    if max(map(abs, own)) * scale >= 2**53:
        scale = 1 / max(map(abs, own))
    scale, op = (scale, test.op) if own[0] > 0 else (-scale, MIRRORED[test.op])
    terms = tuple((float(weights[name] * scale), name) for name in names)
    bound = decimal(test.threshold) * scale
    if abs(bound) > 2**1000:
        raise InputError(f"the numbers in {test} are too far apart")
    if is_whole(terms, schema):
        bound = Fraction(floor(bound) if op in ("<=", ">") else ceil(bound) - 1)
        op = "<=" if op[0] == "<" else ">"
    if len(names) > 1:
        return present & ExactLinear(terms, op, float(bound))
    if (feature := schema[names[0]]).discrete:
        cells = np.flatnonzero(COMPARISONS[op](feature.cell_codes, float(bound)))
        return present & value_test(feature, cells)
    return present & code_bound(feature, op, float(bound))
