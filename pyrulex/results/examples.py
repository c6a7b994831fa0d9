"""The example that refutes a claim: a row of X, or else a small change of one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import word
from pyrulex.data.values import Array, differs
from pyrulex.results.row_search import DataRows, shuffled
from pyrulex.results.spelling import Row, listed_values, spelt

_MOST_ROWS, _MOST_CELLS = 1500, 30_000  # the rows that an example is moved towards; x features
_SHARES = (1, 1, 0.9, 0.7, 0.5, 0.3, 0.1)  # of the way to the row, in each round of a retreat
EXAMPLE_SECONDS = 3.0  # the most that choosing an example takes
_MOST_SHOWN = 8  # changes that an example prints


class Example(dict[str, Any]):
    """A valid input that refutes a claim, or is one of a pair that does, as a dict by feature.

    Attributes:
        label: the model's answer for it.
        probability: the probability of that answer, if the claim speaks of probabilities.
        row: the position of the row of X that it was made from, or None if there are no rows.
        row_name: what that row is called in print, such as "row 13" or its id.
        changes: the value of each feature in which it differs from that row; empty for a real row.
        original: the row's own values of those features.
        involved: the features that the claim names. Printing shows only these and the changes.
        private: the features whose values are not printed, because they may identify a row.
    """

    label: Any = None
    probability: float | None = None
    row: int | None = None
    row_name = ""
    involved: tuple[str, ...] = ()
    private: Collection[str] = ()

    def __init__(self, values: Row, label: Any = None) -> None:
        super().__init__(values)
        self.label, self.involved = label, tuple(values)
        self.changes: Row = {}
        self.original: Row = {}

    @classmethod
    def near(
        cls, data: DataRows, position: int, codes: Array, label: Any, involved: Collection[str]
    ) -> Example:
        """Describe the encoded input `codes`, whose answer is `label`, as a change of a row of X.

        `position` is that row's, and `involved` are the features that the claim names.
        """
        example, home = cls(data.decode(codes), label), data.codes[position]
        changed = [data.schema.names[i] for i in np.flatnonzero(differs(codes, home))]
        given = data.decode(home)
        example.row, example.row_name = int(position), data.name(position)
        example.changes = {name: example[name] for name in changed}
        example.original = {name: given[name] for name in changed}
        example.involved = tuple(name for name in example if name in involved)
        example.private = data.identifying.difference(involved)
        return example

    def origin(self, but: Collection[str] = ()) -> str:
        """Name the row of X that this example comes from, and how the example differs from it.

        Such as "row 7 with age changed from 30 to 41". The features in `but` are left out.
        """
        changes = [
            f"another {word(name)}"
            if name in self.private
            else f"{word(name)} changed from {spelt(self.original[name])} to {spelt(value)}"
            for name, value in self.changes.items()
            if name not in but
        ]
        if len(changes) > _MOST_SHOWN:
            changes[_MOST_SHOWN - 1 :] = [f"{len(changes) - _MOST_SHOWN + 1:,} more changes"]
        return self.row_name + f" with {' and '.join(changes)}" * bool(changes)

    def described(self, but: Collection[str] = ()) -> str:
        """Say which row this is, with the values that the claim involves, but for some features."""
        shown = (name for name in self.involved if name not in self.changes and name not in but)
        values = listed_values({name: self[name] for name in shown})
        return values if self.row is None else self.origin(but) + f" ({values})" * bool(values)


def _nearby_rows(data: DataRows, codes: Array) -> Array:
    """Choose the positions of valid rows from which a small change may lead to a counterexample.

    Half are the nearest to the encoded counterexample `codes`, and the others are random.
    """
    count = max(8, min(_MOST_ROWS, _MOST_CELLS // len(data.schema))) // 2
    order = shuffled(len(data.codes))
    order = order[data.valid[order]][: 40 * count] if data.valid.any() else order[:count]
    nearest = np.argsort(data.distances(data.codes[order], codes[None]), kind="stable")
    return np.unique(np.r_[order[nearest[:count]], order[:count]])


def retreat_to_rows(
    data: DataRows,
    codes: Array,
    blocks: Sequence[Sequence[int]],
    refutes: Callable[[Array], Array],
    budget: Budget,
    extended: Callable[[Array], Array] | None = None,
    tidy: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """Move copies of a counterexample towards many rows, as far as they stay counterexamples.

    Args:
        data: the rows of X.
        codes: the encoded counterexample, which may be a pair.
        blocks: the columns that move together, in the order in which they are tried.
        refutes: says for each of some encoded inputs, or pairs, whether it is a counterexample.
        budget: the time limit.
        extended: for a pair, turns encoded rows into pairs.
        tidy: rounds numbers to values that their features can take. With it, a number may also
            move a part of the way.

    Returns:
        The positions of the rows, and the copy for each. The one that got nearest comes first.
    """
    width = len(data.schema)
    positions = _nearby_rows(data, codes[:width])
    rows = data.codes[positions]
    homes, moved = extended(rows) if extended else rows, np.tile(codes, (len(rows), 1))
    numbers = {i for i, feature in enumerate(data.schema.features) if tidy and feature.range}
    for share in _SHARES:
        for block in map(list, blocks):
            if budget.is_spent or (share < 1 and (len(block) > 1 or block[0] not in numbers)):
                continue
            trials = moved.copy()
            trials[:, block] = homes[:, block]
            if share < 1 and tidy:
                between = moved[:, block] + share * (homes[:, block] - moved[:, block])
                trials[:, block] = np.where(np.isnan(between), moved[:, block], between)
                trials[:, block] = tidy(trials)[:, block]
            chosen = np.flatnonzero(differs(trials[:, block], moved[:, block]).any(axis=1))
            if len(chosen):
                chosen = chosen[refutes(trials[chosen])]
                moved[chosen] = trials[chosen]
    order = np.argsort(data.distances(moved[:, :width], rows), kind="stable")
    return positions[order], moved[order]
