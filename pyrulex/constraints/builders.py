"""Building formulas: the connectives and counts that users write, and tests for sets of values."""

from collections.abc import Collection, Iterable, Mapping
from math import inf, nextafter
from numbers import Integral
from typing import Any

from pyrulex.constraints.formula import (
    COMPARISONS,
    FALSE,
    TRUE,
    Among,
    Constraint,
    Count,
    Iff,
    Implies,
    Interval,
    all_of,
    any_of,
    operand,
    var,
)
from pyrulex.data.feature import Feature
from pyrulex.data.values import MISSING, OTHER
from pyrulex.errors import InputError

Items = Iterable[str | Constraint] | str
COUNTS = ("at_most", "at_least", "exactly", "within")

observed = var("observed")
"""In `extract`: each pair of an input's values occurs together in some row of X."""


def implies(condition: str | Constraint, consequence: str | Constraint) -> Constraint:
    """Build the formula that `consequence` holds wherever `condition` does.

    Each is a formula, or the name of a boolean feature.
    """
    return Implies((operand(condition), operand(consequence)))


def iff(left: str | Constraint, right: str | Constraint) -> Constraint:
    """Build the formula that `left` and `right` both hold or both fail.

    Each is a formula, or the name of a boolean feature.
    """
    return Iff((operand(left), operand(right)))


def counted(kind: str, k: int, items: Items) -> Constraint:
    """Build a constraint on how many of the `items` hold, with the bound `k`.

    `kind` is "at_most", "at_least", "exactly", or "within" (at most `k` fail). `items` are formulas
    or names of boolean features, or "inputs" for all features.
    """
    if not isinstance(k, Integral) or k < 0:
        raise InputError(f"{kind} needs a whole number of 0 or more, found {k!r}")
    k = min(k, 2**53)  # more than any count, and still a number to every export
    if not isinstance(items, str):
        return Count(tuple(map(operand, items)), kind, int(k))
    if items != "inputs":
        raise InputError(f'{kind} needs a list of names, or "inputs"; found {items!r}')
    return Count((), kind, int(k), of_inputs=True)


def at_most(k: int, names: Items = "inputs") -> Constraint:
    """Build the formula that at most `k` of the boolean features or formulas `names` hold.

    By default, all of the model's features are counted.
    """
    return counted("at_most", k, names)


def at_least(k: int, names: Items = "inputs") -> Constraint:
    """Build the formula that at least `k` of the boolean features or formulas `names` hold.

    By default, all of the model's features are counted.
    """
    return counted("at_least", k, names)


def exactly(k: int, names: Items = "inputs") -> Constraint:
    """Build the formula that exactly `k` of the boolean features or formulas `names` hold.

    By default, all of the model's features are counted.
    """
    return counted("exactly", k, names)


def one_hot(names: Items = "inputs") -> Constraint:
    """Build the formula that exactly one of the boolean features or formulas `names` holds.

    By default, all of the model's features are counted.
    """
    return exactly(1, names)


def within(radius: int, centre: Mapping[str, Any]) -> Constraint:
    """Build the formula that an input differs from `centre` in at most `radius` features.

    `centre` maps feature names to values, and only those features count. This is a Hamming ball.
    """
    return counted("within", radius, [var(name) == value for name, value in centre.items()])


def code_bound(feature: Feature, op: str, code: float) -> Constraint:
    """Build the test that compares a numeric feature with the number `code`, by `op`.

    `op` is <, <=, > or >=. For a date feature, `code` counts days or seconds since 1970, and the
    test holds the date that it stands for.
    """
    value = feature.value(code) if feature.time else code
    if feature.time and (kept := feature.code(value)) != code:  # times are whole microseconds
        op = op[0] + "=" * ((kept > code) == (op[0] == ">"))
    return COMPARISONS[op](var(feature.name), value)


def cut_test(feature: Feature, cut: float, above: bool = True) -> Constraint:
    """Build the test `feature > cut` or, if `above` is false, `feature <= cut`.

    It takes the shorter of two equivalent forms: x >= 3, and not x > 2.9999999999999996.
    """
    least = nextafter(cut, inf) + 0.0
    if feature.kind == "real" and len(repr(least)) + 2 < len(repr(cut)):
        return code_bound(feature, ">=" if above else "<", least)
    return code_bound(feature, ">" if above else "<=", cut)


def _intervals(feature: Feature, chosen: list[int]) -> Constraint:
    """Build the test that a numeric feature lies in one of the `chosen` intervals.

    `chosen` has sorted indices of the intervals between the feature's cuts: some, but not all.
    """
    cuts, gap = feature.cuts, var(feature.name).is_missing()
    numbers = [cell for cell in chosen if cell <= len(cuts)]
    if len(numbers) > len(cuts):
        return ~gap
    starts, ends = ([c for c in numbers if c + step not in numbers] for step in (-1, 1))
    runs = [
        all_of(
            cut_test(feature, cuts[k], above)
            for k, above in ((start - 1, True), (end, False))
            if 0 <= k < len(cuts)
        )
        for start, end in zip(starts, ends, strict=True)
    ]
    return any_of(runs + [gap] * (numbers != chosen))


def value_test(feature: Feature, cells: Collection[int]) -> Constraint:
    """Build the shortest condition that a feature has one of the values or intervals `cells`.

    `cells` are their indices. The condition never names OTHER, the placeholder for unlisted
    categories. To include it, it lists the values that are excluded.
    """
    chosen, values = sorted(map(int, cells)), feature.cell_values
    inside = tuple(values[i] for i in chosen)
    if len(inside) in (0, len(values)):
        return TRUE if inside else FALSE
    if not feature.discrete:
        return _intervals(feature, chosen)
    if feature.kind == "boolean" and inside == (True,):
        return var(feature.name)
    if feature.kind == "boolean" and _without(values, chosen) == (True,):
        return ~var(feature.name)
    if feature.kind == "boolean" and _without(values, chosen) == (False,):
        return Among(feature.name, inside)  # `!= false` would hide the gap
    last = len(feature.listed) - 1
    if feature.ordered and len(inside) > 1 and inside[-1] is MISSING and OTHER not in inside:
        present = value_test(feature, chosen[:-1])
        if isinstance(present, Interval):
            return present | var(feature.name).is_missing()
    if (
        feature.ordered
        and 0 < chosen[-1] - chosen[0] < min(len(chosen), last)
        and chosen[-1] <= last
    ):
        low, high = inside[0] if chosen[0] else None, inside[-1] if chosen[-1] < last else None
        return Interval(feature.name, low, high)
    if OTHER not in inside and (OTHER in values[last + 1 :] or 2 * len(inside) <= len(values)):
        return Among(feature.name, inside)
    return Among(feature.name, _without(values, chosen), negated=True)


def _without(values: tuple[Any, ...], positions: list[int]) -> tuple[Any, ...]:
    return tuple(values[i] for i in sorted(set(range(len(values))).difference(positions)))
