"""Claims about pairs of inputs that differ in some features: which pairs, and which break them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints import TRUE, Constraint, word
from pyrulex.constraints.formula import Among, Count, Variable, conjuncts
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import MISSING, Array, differs, is_gap, plain
from pyrulex.errors import InputError, listing
from pyrulex.results.effects import Changes, Outcomes
from pyrulex.results.spelling import spelt

FEW_VALUES = 128  # a feature of whole numbers with at most so many is treated like a category
_MIXED = 16  # random combinations of values that are tried, where there are too many to try all

Swap = tuple[Any, Any]
# Gives the encoded values of a feature that are worth trying, and whether it has no others.
ValuesOf = Callable[[Feature], tuple[Array, bool]]


class PairClaim(NamedTuple):
    """A claim about the pairs of valid inputs that meet `where`, and differ only in `features`.

    If `rising` is None, it says that both inputs get the same answer. Otherwise it says that
    raising the one feature (or lowering it, if `rising` is False) never loses `label`.

    `exchange`, if given, has for each feature the pairs of values that are exchanged, all at once.
    """

    features: tuple[str, ...]
    label: Any = None
    rising: bool | None = None
    where: Constraint = TRUE
    exchange: Mapping[str, tuple[Swap, ...]] | None = None

    @property
    def named(self) -> tuple[str, ...]:
        """The features that the claim names, in its `where` too."""
        return (*self.features, *self.where.features)

    @classmethod
    def of_independence(cls, features: Any, where: Constraint = TRUE) -> PairClaim:
        """Read the first argument of `independent`: a name, a list of names, or an exchange."""
        is_many = isinstance(features, Mapping | Sequence | set | np.ndarray) or hasattr(
            features, "to_list"
        )
        names = tuple(features) if is_many and not isinstance(features, str) else (features,)
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(
                "expected the name of a feature, a list of names, or a dict of values to exchange, "
                f"found {features!r}"
            )
        if not isinstance(features, Mapping):
            return cls(tuple(dict.fromkeys(map(str, names))), where=where)
        return cls(names, where=where, exchange={n: _swaps(n, features[n]) for n in names})

    @classmethod
    def of_monotonicity(
        cls, feature: Any, label: Any = None, rising: Any = True, where: Constraint = TRUE
    ) -> PairClaim:
        """Check the arguments of `monotone`, and return its claim."""
        if not isinstance(feature, str):
            raise InputError(f"expected the name of one feature, found {feature!r}")
        if not isinstance(rising, bool | np.bool_):
            raise InputError(f"rising must be True or False, found {rising!r}")
        return cls((feature,), label, bool(rising), where)

    def __str__(self) -> str:
        where = "" if self.where == TRUE else f", where {self.where}"
        if self.rising is not None:
            harm = f"turns {self.label} into another answer"
            harm = "lowers the answer" if self.label is None else harm
            return f"{'more' if self.rising else 'less'} {self.subject} never {harm}{where}"
        return f"{self.subject} never changes the answer{where}"

    @property
    def subject(self) -> str:
        """The change that the claim is about, in words, such as "sex alone"."""
        names = [word(name) for name in self.features]
        if self.exchange:
            swaps = (
                f"{spelt(a)} with {spelt(b)}" for own in self.exchange.values() for a, b in own
            )
            return f"exchanging {' and '.join(swaps)}"
        if self.rising is not None:
            return names[0]
        return f"{names[0]} alone" if len(names) == 1 else f"changing {' and '.join(names)}"


def _swaps(name: str, given: Any) -> tuple[Swap, ...]:
    """Read the values to exchange for one feature: a pair of values, or a list of such pairs."""

    def is_pair(item: Any) -> bool:
        return isinstance(item, tuple | list) and len(item) == 2

    is_listed = isinstance(given, tuple | list) and len(given) and all(map(is_pair, given))
    if not (is_listed or is_pair(given)):
        raise InputError(f"{name!r} needs the two values to exchange, found {given!r}")
    return tuple((plain(a), plain(b)) for a, b in (given if is_listed else [given]))


def one_hot_blocks(schema: Schema, constraint: Constraint) -> list[tuple[int, ...]]:
    """List the positions of the features in blocks: a one-hot group, or else one feature.

    The groups are the conjuncts of `constraint` which say that at most one of some flags is on.
    """
    block_of = {i: (i,) for i in range(len(schema))}
    for part in conjuncts(constraint):
        if not (isinstance(part, Count) and part.k == 1 and part.kind in ("exactly", "at_most")):
            continue
        if all(isinstance(own, Variable) for own in part.parts):
            group: Any = tuple(schema.index[name] for name in part.features)
            block_of |= dict.fromkeys(group, group)
    return list(dict.fromkeys(block_of.values()))


class Pairing:
    """A PairClaim, checked against a model's features and answers.

    Args:
        claim: the claim.
        schema: the features.
        blocks: the positions of each feature or one-hot group. A flag stands for its group.
        outcomes: the model's answers.
        label: for a claim of monotonicity, the position of its label among the model's.

    Attributes:
        blocks: those of the blocks that may differ between the two inputs.
        columns: the positions of their features.
        partners: for an exchange, what each encoded value of each of the `columns` turns into.
    """

    def __init__(
        self,
        claim: PairClaim,
        schema: Schema,
        blocks: Sequence[tuple[int, ...]],
        outcomes: Outcomes,
        label: int = 0,
    ) -> None:
        self.claim, self.schema, self.outcomes, self.rising = claim, schema, outcomes, claim.rising
        self.features = [schema[name] for name in claim.features]
        places = [schema.index[name] for name in claim.features]
        self.blocks = list(dict.fromkeys(next(b for b in blocks if i in b) for i in places))
        self.columns = [i for block in self.blocks for i in block]
        self.kept = outcomes.having(label)  # the outcome that a monotone feature never loses
        self.partners: dict[int, dict[float, float]] | None = None
        if claim.exchange:
            swaps = claim.exchange
            own = ((i, schema.features[i]) for i in self.columns)
            self.partners = {i: _partners(f, swaps.get(f.name, ())) for i, f in own}
        first = self.features[0]
        is_ordered = len(self.columns) == 1 and (first.ordered or first.kind == "boolean")
        if claim.rising is not None and not is_ordered:
            raise InputError(
                f"{first.name!r} has no order, so nothing can be monotone in it; ask independent"
            )

    @property
    def is_swap(self) -> bool:
        """Whether the first feature is the only one, or is exchanged, so that it always changes."""
        return self.rising is None and (len(self.features) == 1 or self.partners is not None)

    @property
    def has_share(self) -> bool:
        """Whether the claim is of independence from one feature, or from one one-hot group."""
        return self.rising is None and len(self.blocks) == 1 and self.partners is None

    def without_pairs(self) -> str:
        """Say why the claim is vacuous, given that no pair of valid inputs is of its kind."""
        where, names = self.claim.where, " or ".join(map(word, self.claim.features))
        cause = f"no two valid inputs differ only in {names}"
        if self.partners is not None:
            cause = f"{self.claim.subject} never turns one valid input into another"
        if where == TRUE:
            return cause
        features = (self.schema[name] for name in where.features)
        ranges = [
            f"the range of {word(f.name)} is {' to '.join(spelt(f.value(end)) for end in f.range)}"
            for f in features
            if f.range and np.isfinite(f.range).all()
        ]
        return "; ".join([f"{cause}, with both meeting ({where})", *ranges])

    def exchanged(self, rows: Array) -> Array:
        """Return a copy of the encoded rows, with the values of the claim's exchange exchanged."""
        others = rows.copy()
        for i, partners in (self.partners or {}).items():
            for code, partner in partners.items():
                others[~differs(rows[:, i], np.array(code)), i] = partner
        return others

    def variants(
        self, values_of: ValuesOf, most: int
    ) -> tuple[list[Callable[[Array], Array]], bool]:
        """List ways to turn encoded rows into their partners in a pair.

        Args:
            values_of: gives the values to try for a feature.
            most: how many combinations of several features' values may all be tried. Beyond that,
                each feature is changed alone, and only a few combinations are tried.

        Returns:
            A function for each way, and whether those reach every partner that a row has.
        """
        if self.partners is not None:
            return [self.exchanged], True
        options, is_complete = [], True
        for block in self.blocks:
            values, has_all = np.eye(len(block) + 1, len(block)), True
            if len(block) == 1:
                values, has_all = values_of(self.schema.features[block[0]])
            options.append(values.reshape(-1, len(block)))
            is_complete &= has_all
        if len(options) == 1 or (is_complete and prod(map(len, options)) <= most):
            return [_setter(self.columns, np.hstack(own)) for own in product(*options)], is_complete
        random = np.random.default_rng(0)
        mixed = (np.hstack([random.choice(own) for own in options]) for _ in range(_MIXED))
        alone = zip(self.blocks, options, strict=True)
        return [
            *(_setter(self.columns, values) for values in mixed),
            *(_setter(block, values) for block, own in alone for values in own),
        ], False

    def changes(self, rows: Array, others: Array, before: Array, after: Array) -> Changes:
        """List the changes of the answer that break the claim, from encoded rows to their partners.

        `before` and `after` are the model's decisions on the `rows` and on the `others`. For
        monotonicity, a row may be the input that has the label or the one that has lost it.
        """
        found = self.outcomes.changes(before, after)
        rows, others = rows[found.row], others[found.row]
        # A library may round the same row differently in two places of a batch.
        is_pair: Any = differs(rows[:, self.columns], others[:, self.columns]).any(axis=1)
        if self.partners is not None:
            is_pair &= ~differs(self.exchanged(rows), others).any(axis=1)
        if self.rising is None:
            return found.among(is_pair)
        old, new = rows[:, self.columns[0]], others[:, self.columns[0]]
        if self.features[0].ranked:  # a gap, or another category, has no place in the order
            is_pair &= np.maximum(old, new) < len(self.features[0].listed)
        forwards, backwards = (new > old, new < old) if self.rising else (new < old, new > old)
        is_lost = forwards & (found.before == self.kept) | backwards & (found.after == self.kept)
        return found.among(is_pair & is_lost)

    def breaks(self, rows: Array, others: Array, before: Array, after: Array) -> Array:
        """Return a mask of the pairs that break the claim. The arguments are those of `changes`."""
        return np.bincount(self.changes(rows, others, before, after).row, minlength=len(rows)) > 0

    def apart(self, pairs: Array) -> tuple[Array, Array]:
        """Split encoded pairs into (the first inputs, the second inputs).

        A pair is encoded as the first input, followed by the second's values in the `columns`.
        """
        first = pairs[:, : len(self.schema)]
        second = first.copy()
        second[:, self.columns] = pairs[:, len(self.schema) :]
        return first, second

    def as_pairs(self, rows: Array, like: Array) -> Array:
        """Encode each row as a pair: with its exchange, or else with the second input of `like`."""
        if self.partners is not None:
            return np.c_[rows, self.exchanged(rows)[:, self.columns]]
        return np.c_[rows, np.tile(like[len(self.schema) :], (len(rows), 1))]

    def moving(self, blocks: Sequence[Sequence[int]]) -> list[list[int]]:
        """Extend the `blocks` of an input's columns to those that move together in an encoded pair.

        In an exchange, the second input's value follows the first's.
        """
        seconds = {i: len(self.schema) + k for k, i in enumerate(self.columns)}
        following = seconds if self.partners is not None else {}
        return [[*block, *(following[i] for i in block if i in following)] for block in blocks]

    def is_in_order(self, first: Array, second: Array) -> bool:
        """Tell whether going from one encoded input to the other is the change that is claimed.

        It is not if the claim is about raising a feature and this lowers it, or the reverse.
        """
        i = self.columns[0]
        return self.rising is None or bool(first[i] < second[i]) == self.rising


def _setter(columns: Sequence[int], values: Array) -> Callable[[Array], Array]:
    """Make a function that copies encoded rows, with these values in these columns."""

    def changed(rows: Array) -> Array:
        others = rows.copy()
        others[:, list(columns)] = values
        return others

    return changed


def all_values(feature: Feature) -> Array | None:
    """Return every encoded value of a feature, or None if it is a number with many values."""
    if feature.range is None:
        return feature.cell_codes
    low, high = feature.range
    if not (feature.whole and high - low < FEW_VALUES):
        return None
    return np.r_[[np.nan] * feature.missing, np.arange(low, high + 1.0)]


def _partners(feature: Feature, swaps: Sequence[Swap]) -> dict[float, float]:
    """Map every encoded value of a feature to the one that it is exchanged with, or to itself."""
    if (values := all_values(feature)) is None:
        raise InputError(
            f"values can be exchanged in a category, or among at most {FEW_VALUES} whole numbers, "
            f"but {feature.name!r} has more values"
        )
    partners, schema = {code: code for code in values.tolist()}, Schema((feature,))
    listed = [MISSING if is_gap(value) else value for swap in swaps for value in swap]
    codes = []
    for value in listed:
        test = Among(feature.name, (value,)).resolve(schema)
        found = [
            c
            for c, on in zip(partners, test.holds(Rows(schema, values[:, None])), strict=True)
            if on
        ]
        if len(found) != 1:
            choices = listing([feature.value(code) for code in partners])
            raise InputError(f"{feature.name!r} has no one value {value!r}; it has {choices}")
        codes += found
    if len(set(codes)) < len(codes):
        raise InputError(f"the values to exchange for {feature.name!r} must all differ")
    for first, second in zip(codes[::2], codes[1::2], strict=True):
        partners[first], partners[second] = second, first
    return partners
