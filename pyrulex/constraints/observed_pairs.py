"""The constraint "observed": each pair of an input's values occurs together in some row of X."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.progress import phase
from pyrulex.constraints.builders import implies, observed, value_test
from pyrulex.constraints.formula import TRUE, Constraint, all_of, conjuncts, var, word
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError

DESCRIPTION = "each pair of values occurs together in some row of the data"
_NAMED = 10  # features that a description names at most
_BATCH_BITS = 2**24  # for the rows that are handled at once


class SeenPairs(Constraint):
    """The constraint `observed` as a lookup table, which tests rows quickly but has no formula.

    A row is encoded as a bit set with one bit for each of its values. For each value, `partners` is
    the union of the rows that have it. All values of the largest feature share one bit, which keeps
    the table small: their own partners already decide every pair that they are in. The table covers
    the discrete features and, with `bins`, also the cells of numbers.
    """

    def __init__(self, schema: Schema, codes: Array, bins: bool = False) -> None:
        discrete = (f for f in schema.features if f.discrete or (bins and f.cell_count))
        self.columns = sorted(discrete, key=lambda feature: -feature.cell_count)
        self.starts = np.cumsum([0, 1, *(feature.cell_count for feature in self.columns[1:])])
        self.words = int(self.starts[-1]) // 64 + 1
        self.partners = [np.zeros((f.cell_count, self.words), np.uint64) for f in self.columns]
        for cells, bits in self._batches(Rows(schema, codes)):
            for table, own in zip(self.partners, cells, strict=True):
                order = np.argsort(own)
                present, firsts = np.unique(own[order], return_index=True)
                table[present] |= np.bitwise_or.reduceat(bits[order], firsts)

    def __str__(self) -> str:
        return str(observed)

    def holds(self, rows: Rows) -> Array:
        found = [np.zeros(0, bool)]
        for cells, bits in self._batches(rows):
            allowed = bits.copy()
            for table, own in zip(self.partners, cells, strict=True):
                allowed &= table.take(own, axis=0)
            found.append((allowed == bits).all(axis=1) & (cells >= 0).all(axis=0))
        return np.concatenate(found)

    def _batches(self, rows: Rows) -> Iterator[tuple[Array, Array]]:
        """Yield the rows in batches, each as (value indices, bit sets), to look up pairs of values.

        The first array, shaped (features, rows), has the index of each row's value or interval. The
        second has one packed bit set for each row, with a bit on for each of its values.
        """
        size = _BATCH_BITS // (64 * self.words) + 1
        columns = [(feature, rows.column(feature.name)) for feature in self.columns]
        for start in range(0, len(rows), size):
            cells = np.array([f.cells(column[start : start + size]) for f, column in columns])
            flags = np.zeros((cells.shape[1], 64 * self.words), bool)
            flags[:, 0] = True
            flags[np.arange(len(flags)), cells[1:] + self.starts[1:-1, None]] = True
            yield cells, np.packbits(flags, axis=1).view(np.uint64)


def mentions_observed(constraint: Constraint, schema: Schema) -> bool:
    """Tell whether the constraint uses the keyword `observed`, and no feature has that name."""
    return "observed" in constraint.features and "observed" not in schema.index


def pair_count(schema: Schema) -> int:
    """Count the pairs of values of two different features, over all features of the schema.

    The constraint `observed` allows or forbids each such pair, by whether it occurs in the data.
    """
    sizes = [feature.cell_count for feature in schema.features]
    return (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2


def with_seen_pairs(constraint: Constraint, schema: Schema, codes: Array) -> Constraint:
    """Prepare a constraint for testing rows, with its keyword `observed` as a lookup table.

    The table has the pairs of values that occur together in the encoded rows `codes`. The result
    cannot be sent to Prolog.
    """
    any_discrete = any(feature.discrete for feature in schema.features)
    return _filled(constraint, schema, lambda: SeenPairs(schema, codes) if any_discrete else TRUE)


def with_observed(
    constraint: Constraint, schema: Schema, order: list[str], codes: Array | None
) -> tuple[Constraint, str]:
    """Check a constraint against a schema, and expand its keyword `observed` into a formula.

    That keyword allows only the pairs of values that occur together in some row of X.

    Args:
        constraint: the constraint as the user gave it.
        schema: the features.
        order: the names of the features that `observed` covers, in the BDD's variable order.
        codes: the rows of X, which only `observed` needs.

    Returns:
        The resolved constraint, and a short description of it.
    """

    def spelt_out() -> Constraint:
        if codes is None:
            raise InputError('the constraint "observed" needs the rows X')
        return _pairs(schema, order, codes)

    description = str(constraint)
    if mentions_observed(constraint, schema):
        meaning = _meaning(schema, order)
        description = meaning if constraint == observed else f"{constraint} (observed: {meaning})"
    return _filled(constraint, schema, spelt_out), description


def _meaning(schema: Schema, tied: list[str]) -> str:
    """Describe in words the constraint `observed`, which allows only value pairs seen in X.

    `tied` names the features that it applies to.
    """
    if not tied:
        return "no limit, since observed ties only categories and flags, and there are none"
    text = DESCRIPTION
    if len(tied) < len(schema):
        names = ", ".join(map(word, tied[:_NAMED]))
        names += f" and {len(tied) - _NAMED:,} more categories and flags" * (len(tied) > _NAMED)
        text += f", for {names} only; the numbers are free"
    elif schema.ranged:
        text += ", where a number stands for its whole bin"
    return text


def is_observed(validity: str | None) -> bool:
    """Tell whether the text `validity` describes a constraint with the keyword `observed`.

    That keyword allows only the pairs of values that occur together in the data.
    """
    return DESCRIPTION in (validity or "")


def _filled(constraint: Constraint, schema: Schema, make: Callable[[], Constraint]) -> Constraint:
    """Check a constraint against a schema, and replace its keyword `observed` by `make()`.

    `make` returns a formula that is ready to evaluate. It is called only if the keyword occurs.
    """
    if not mentions_observed(constraint, schema):
        return constraint.resolve(schema)
    gap = Constraint()  # stands in while the rest is resolved, since the pairs may be very many
    rest = constraint.substitute(lambda test: gap if test == observed else test).resolve(schema)
    return rest.substitute(lambda test: make() if test is gap else test)


def new_invalid_share(constraint: Constraint, schema: Schema, codes: Array | None) -> float | None:
    """Estimate the share of new rows that would have a pair of values not seen in the data.

    Such rows break the constraint `observed`. The estimate leaves out each of the encoded rows
    `codes` in turn. It is None unless `constraint` demands `observed`.
    """
    if codes is None or "observed" in schema.index or observed not in conjuncts(constraint):
        return None
    cells = [f.cells(column) for f, column in zip(schema.features, codes.T, strict=True)]
    alone = np.zeros(len(codes), bool)
    for i, j in combinations_with_replacement(range(len(schema)), 2):
        pairs = cells[i] * schema.features[j].cell_count + cells[j]
        alone |= np.bincount(pairs)[pairs] == 1
    return float(alone.mean())


@phase("listing the observed pairs")
def _pairs(schema: Schema, order: list[str], codes: Array) -> Constraint:
    """Build the formula that each pair of an input's values occurs in the encoded rows `codes`.

    It consists of implications: each value restricts the features after its own in `order`. That
    form keeps the BDDs small while the conjunction is built.
    """
    features = [schema[name] for name in order]
    values = [f.cells(codes[:, schema.index[f.name]]) for f in features]

    @cache
    def among(name: str, mask: bytes) -> list[Constraint]:
        allowed = np.frombuffer(mask, bool)
        if allowed.all():
            return []
        return [value_test(schema[name], np.flatnonzero(allowed)).resolve(schema)]

    parts = []
    for i, feature in enumerate(features):
        seen = np.bincount(values[i], minlength=feature.cell_count) > 0
        parts += among(feature.name, seen.tobytes())
        tables = []
        for other, column in zip(features[i + 1 :], values[i + 1 :], strict=True):
            together = np.zeros((feature.cell_count, other.cell_count), bool)
            together[values[i], column] = True
            tables.append((other.name, together))
        for cell in np.flatnonzero(seen).tolist():
            check_time()
            allowed = [test for name, own in tables for test in among(name, own[cell].tobytes())]
            if allowed:
                parts.append(implies(_in_cell(feature, cell).resolve(schema), all_of(allowed)))
    return all_of(parts)


def _in_cell(feature: Feature, cell: int) -> Constraint:
    if feature.discrete:
        return var(feature.name) == feature.cell_values[cell]
    return value_test(feature, [cell])
