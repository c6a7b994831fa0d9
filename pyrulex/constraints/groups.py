"""Recognising columns that are one-hot already, as those of `pandas.get_dummies` are."""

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
    """Detect the one-hot groups in the rows `codes`, and return the constraint that they imply.

    It says that exactly one flag of each group is on, or at most one if some row has none. A
    group's names share a prefix or, if there are no names, its columns are adjacent. The lenient
    flags of a threshold network are never grouped.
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
    """Count, for each row, how many of the named flags are on."""
    return np.sum([flags[name] for name in names], axis=0)


def _log_chance(counts: list[int], rows: int) -> float:
    """Compute the log probability that independent flags are never on together in `rows` rows.

    `counts` has the number of rows in which each flag is on.
    """
    total, free = 0.0, rows
    for count in counts:
        total += lgamma(free + 1) - lgamma(free - count + 1)
        total -= lgamma(rows + 1) - lgamma(rows - count + 1)
        free -= count
    return total


def _by_prefix(flags: Flags) -> Iterator[list[str]]:
    """Yield the groups of flags whose names share a prefix, and which are never on together."""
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
    """Yield the groups of adjacent flags that are never on together."""
    start = 0
    while start < len(schema):
        names = _run(schema.names[start:], flags)
        if len(names) > 1:
            yield names
        start += max(1, len(names))


def _run(following: tuple[str, ...], flags: Flags) -> list[str]:
    """List the one-hot group that starts at the first of the `following` columns; empty if none
    does.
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
        """Tell whether a flag that is on in `count` rows could avoid the others by chance."""
        return _log_chance([sum(counts) - count, count], rows) > _NAMED

    if not taken.all():
        while counts and stray(counts[-1]):
            del counts[-1], names[-1]
        if any(map(stray, counts)):
            return []
    enough = rows >= 3 * len(names)  # an identity matrix is no sample of data
    return names if enough and _log_chance(counts, rows) < _UNNAMED else []
