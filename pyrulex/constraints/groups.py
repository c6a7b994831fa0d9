"""Recognising columns that are one-hot already, as those of `pandas.get_dummies` are.

Named flags form a group if their names share a prefix that ends in _, =, :, ., - or a space. The
chance that unrelated columns look like the group must be below 1 in 100 if exactly one is on in
each row, and below 1 in 10,000 if at most one is. Unnamed flags must be adjacent, there must be at
least three rows for each, and the chance must be below 1 in a billion.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import lgamma, log

import numpy as np

from pyrulex.constraints.builders import at_most, one_hot
from pyrulex.constraints.formula import Constraint, all_of
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array

# The largest log probability that unrelated flags look like a group by chance. A shared prefix is
# evidence too, so it relaxes the limit, and more so if every row has one flag on.
_NAMED_FULL, _NAMED, _UNNAMED = log(1e-2), log(1e-4), log(1e-9)

Flags = dict[str, Array]


def one_hot_groups(schema: Schema, codes: Array | None) -> Constraint:
    """Detect one-hot groups of boolean columns, and return the constraint that they imply.

    It says that exactly one column of each group is on, or at most one if some of the encoded rows
    `codes` has none on. A group's names share a prefix or, if there are no names, its columns are
    adjacent. The inputs of a threshold network are never grouped.
    """
    if codes is None:
        return all_of([])
    flags = {
        f.name: column > 0
        for f, column in zip(schema.features, codes.T, strict=True)
        if f.kind == "boolean" and not (f.lenient or f.missing)
    }
    named = schema.named and not all(map(str.isdigit, schema.names))
    groups = _by_prefix(flags) if named else _adjacent(schema, flags)
    return all_of(
        one_hot(names) if _on(flags, names).all() else at_most(1, names) for names in groups
    )


def _on(flags: Flags, names: list[str]) -> Array:
    """Count, for each row, how many of the boolean columns `flags[name]` in `names` are true."""
    return np.sum([flags[name] for name in names], axis=0)


def _log_chance(counts: list[int], rows: int) -> float:
    """Compute the log probability that independent boolean columns are never true together.

    The table has so many `rows`, and `counts` says in how many of them each column is true.
    """
    total, free = 0.0, rows
    for count in counts:
        total += lgamma(free + 1) - lgamma(free - count + 1)
        total -= lgamma(rows + 1) - lgamma(rows - count + 1)
        free -= count
    return total


def _by_prefix(flags: Flags) -> Iterator[list[str]]:
    """Yield the names in each one-hot group of the boolean columns `flags`, found by name.

    A group's names share a prefix, and no row has two of them true, which is unlikely by chance.
    """
    sharing = defaultdict(list)
    for name in flags:
        for separator in re.finditer(r"[_=:. -]", name):
            sharing[name[: separator.end()]].append(name)
    taken: set[str] = set()
    for names in sorted(sharing.values(), key=len, reverse=True):
        if len(names) > 1 and taken.isdisjoint(names) and (on := _on(flags, names)).max() == 1:
            chance = _log_chance([int(flags[name].sum()) for name in names], len(on))
            if chance < (_NAMED_FULL if on.all() else _NAMED):
                taken.update(names)
                yield names


def _adjacent(schema: Schema, flags: Flags) -> Iterator[list[str]]:
    """Yield the names in each one-hot group of the boolean columns `flags`, found by position.

    A group's columns are adjacent in the schema, and no row has two of them true.
    """
    start = 0
    while start < len(schema):
        names = _run(schema.names[start:], flags)
        if len(names) > 1:
            yield names
        start += max(1, len(names))


def _run(following: tuple[str, ...], flags: Flags) -> list[str]:
    """List the adjacent columns that form a one-hot group from the start of `following`.

    `following` has column names in order, and `flags` maps the boolean ones to their values. The
    list is empty if no group starts there, or if it could be due to chance.
    """
    names: list[str] = []
    taken = np.zeros(1, bool)
    for name in following:
        if name not in flags or taken.all() or (taken & flags[name]).any():
            break
        names.append(name)
        taken = taken | flags[name]
    counts, rows = [int(flags[name].sum()) for name in names], len(taken)

    def stray(count: int) -> bool:
        """Tell whether a column that is true in `count` rows may be in the group by chance."""
        return _log_chance([sum(counts) - count, count], rows) > _NAMED

    if not taken.all():
        while counts and stray(counts[-1]):
            del counts[-1], names[-1]
        if any(map(stray, counts)):
            return []
    enough = rows >= 3 * len(names)  # an identity matrix is no sample of data
    return names if enough and _log_chance(counts, rows) < _UNNAMED else []
