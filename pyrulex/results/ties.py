"""Find the features that are tied to a feature under test, as relationship is to sex.

Changing the one feature alone then makes inputs that hardly occur in X, such as a female husband.
"""

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.values import Array
from pyrulex.results.pairing import Pairing

_RARE = 0.05  # two values are rare together below this share of the rows that chance would give
_LEAST_EXPECTED = 10  # rows that chance would give, below which their absence says nothing
_MANY = 0.1  # the share of the rows whose changed value must be rare beside their other value
_BINS = 10  # of about equal size, into which a number is cut
_MOST_ROWS, _MOST_VALUES = 100_000, 300


def tied_features(pairing: Pairing, codes: Array) -> tuple[str, ...]:
    """Name the features that are tied to those of a claim of independence, the most tied first.

    A feature is tied if, for many of the encoded rows `codes`, its value is very rare in them
    beside the changed value of a feature under test.
    """
    codes, features = codes[:: len(codes) // _MOST_ROWS + 1], pairing.schema.features
    changes = [_changes(pairing, block, codes) for block in pairing.blocks]
    shares = {}
    for i, feature in enumerate(features):
        if i not in pairing.columns:
            values = _numbered(feature, codes[:, i])
            shares[feature.name] = max(_rare_share(*own, values) for own in changes)
    return tuple(name for name in sorted(shares, key=lambda n: -shares[n]) if shares[name] >= _MANY)


def _numbered(feature: Feature, column: Array) -> Array:
    """Number a column's values from 0. Many numbers are binned, and very rare values merged."""
    distinct, numbers, counts = np.unique(column, return_inverse=True, return_counts=True)
    if not feature.discrete and len(distinct) > 2 * _BINS:
        edges = np.unique(np.nanquantile(column, np.linspace(0, 1, _BINS + 1)[1:-1]))
        return np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
    return np.minimum(np.argsort(np.argsort(-counts))[numbers], _MOST_VALUES)


def _changes(pairing: Pairing, block: tuple[int, ...], codes: Array) -> tuple[Array, Array]:
    """Describe how the values of one feature or one-hot group under test are changed.

    Returns:
        Each row's value as a number from 0, and a matrix with the probability that one value is
        changed into another. Without an exchange, that follows the other values' frequencies.
    """
    both = np.concatenate([codes, pairing.exchanged(codes)])[:, block]
    if len(block) > 1:
        numbers = np.where(both.any(axis=1), both.argmax(axis=1), len(block))
    else:
        feature = pairing.schema.features[block[0]]
        numbers = _numbered(
            Feature(feature.name, "category") if pairing.partners else feature, both[:, 0]
        )
    own, new = np.split(numbers, 2)
    moves = np.zeros((numbers.max() + 1,) * 2)
    if pairing.partners:
        moves[own, new] = 1
    else:
        moves[:] = np.bincount(own, minlength=len(moves))
    np.fill_diagonal(moves, 0)
    return own, moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)


def _rare_share(tested: Array, moves: Array, other: Array) -> float:
    """Return the share of rows whose changed value is very rare beside their `other` value.

    `tested` and `moves` are the result of `_changes`, and `other` numbers another feature's values.
    """
    shape = len(moves), other.max() + 1
    together = np.bincount(tested * shape[1] + other, minlength=shape[0] * shape[1]).reshape(shape)
    expected = np.outer(together.sum(axis=1), together.sum(axis=0)) / len(tested)
    is_rare = (together < _RARE * expected) & (expected >= _LEAST_EXPECTED)
    return float((together * (moves @ is_rare)).sum() / len(tested))
