"""The model's own answers on the rows of X, exactly as the user gave them.

Everywhere else the model is asked about rows that we have decoded from our codes. If our codes
merge two values that the model tells apart, only the rows themselves can show it. So every proof
and every exact result is compared with these answers before it is returned.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import Array
from pyrulex.errors import ContradictionError, LimitError
from pyrulex.models.front import Front
from pyrulex.models.model import Model

_MOST_ROWS, _MOST_CELLS = 100_000, 4_000_000  # beyond which a random sample of X is asked about
_MOST_CALLS = 32  # to find the rows that the model accepts, if it rejects some as they are spelt


@dataclass(frozen=True, eq=False)
class RawRows:
    """The rows of X at `positions`. A Model takes them in the place of codes.

    `take(positions)` gives their original cells, in the form that the model takes.
    """

    take: Callable[[Array], Any]
    positions: Array

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: Any) -> RawRows:
        return replace(self, positions=self.positions[chosen])

    @property
    def table(self) -> Any:
        """These rows of X with their original values, in the form that the model takes."""
        return self.take(self.positions)


class GivenAnswers(NamedTuple):
    """The model's `decisions` on the rows of X at `positions`, which have these `codes`."""

    positions: Array
    codes: Array
    decisions: Array

    def among(self, chosen: Array) -> GivenAnswers:
        """Return the model's recorded answers for just the `chosen` rows, a mask or indices."""
        return GivenAnswers(*(part[chosen] for part in self))

    def require_rules(self, nodes: Any, model: Model, result: str) -> None:
        """Raise a ContradictionError if a decision diagram contradicts the model on a row of X.

        `nodes` is the diagram, and `result` names it in the message. Rows that it calls invalid or
        undecided are skipped.
        """
        is_answered = nodes.holds(nodes.valid, self.codes) & ~nodes.holds(
            nodes.undecided, self.codes
        )
        given = self.among(is_answered)
        decisions = given.decisions
        if model.task == "classes":  # a single output that is on or off may be read as two classes
            decisions = decisions.reshape(len(decisions)).astype(int)
        active = model.indicators(decisions)
        given.require(np.asarray((nodes.evaluate(given.codes) == active).all(axis=1)), result)

    def require(self, agrees: Array, result: str) -> None:
        """Raise a ContradictionError unless a result matches the model on all these rows of X.

        `agrees` says for each row whether it does, and `result` names the result in the message.
        """
        wrong = self.positions[~agrees]
        if len(wrong):
            raise ContradictionError(
                f"the model contradicts {result} on {len(wrong):,} of {len(agrees):,} rows of X, "
                f"such as row {wrong[0]}, so nothing is proven. This happens if the model's answer "
                "for a row depends on chance, on the other rows, or on a difference between two "
                "cells that pyrulex reads as one value"
            )


def row_taker(front: Front, schema: Schema, X: Any) -> Callable[[Array], Any] | None:
    """Return a function from row positions to those rows of X, ready for the model, or None.

    It is None without X, and where pyrulex itself defines the model's input: for the encoders
    "one-hot" and "dummies", and for a Network that the user passed as the model.
    """
    network = front.source.network
    if X is None or front.named or (network and network.origin is None and front.passes_rows_on):
        return None

    def cells(positions: Array) -> Any:
        return _cells(X, schema, positions, front.takes_frame(schema))

    def take(positions: Array) -> Any:
        if front.function is not None:  # which may need all rows, as pandas.get_dummies does
            everything = np.arange(len(schema.columns(as_table(X))[0]))
            encoded = front.function(cells(everything))
            return front.for_model(getattr(encoded, "iloc", encoded)[positions])
        if front.transformer is not None:
            return front.for_model(front.transformer.transform(cells(positions)))
        return cells(positions)

    return take


def _cells(X: Any, schema: Schema, positions: Array, frame: bool) -> Any:
    """Copy the rows of X at `positions`, with their original values of the schema's features.

    The result is a DataFrame if `frame` is true, and else an array.
    """
    import pandas

    if not isinstance(X, pandas.DataFrame):
        table = as_table(X)
        if not (frame or isinstance(table, dict)):
            return table[positions]
        X = pandas.DataFrame(table, columns=None if isinstance(table, dict) else schema.names)
    places = schema.columns({str(label): np.array(k) for k, label in enumerate(X.columns)})
    rows = X.iloc[positions, np.array(places)].reset_index(drop=True)
    if not frame:
        return rows.to_numpy(copy=True)
    labels = zip(rows.columns, schema.names, strict=True)
    return rows.set_axis([own if str(own) == name else name for own, name in labels], axis=1)


def given_answers(model: Model, most: int = _MOST_ROWS) -> GivenAnswers:
    """Run the user's model on the original rows of X, and return its answers with those rows.

    If there are more than `most`, a random sample is used. A row that the model rejects as it is
    spelt, such as "Yes" for "yes", is given to it again in the spelling that the schema lists.
    """
    assert model.rows is not None
    count, itself = min(most, _MOST_CELLS // len(model.schema)), model.itself()
    positions = np.arange(len(model.rows))
    if len(positions) > count:
        positions = np.sort(np.random.default_rng(0).choice(positions, count, replace=False))
    codes = model.rows if len(positions) == len(model.rows) else model.rows[positions]
    if model.take_rows is None:
        return GivenAnswers(positions, codes, model.decide(codes))
    waiting, answered = deque([positions]), []
    for _ in range(_MOST_CALLS):
        if not waiting:
            break
        part = waiting.popleft()
        try:
            answered.append((part, itself.decide(RawRows(model.take_rows, part))))
        except LimitError:
            raise
        except Exception:  # whatever the model's library raises for a spelling
            if len(part) > 1:
                waiting.extend(np.array_split(part, 2))
            else:
                answered.append((part, itself.decide(model.rows[part])))
    if waiting:
        rest = np.concatenate(waiting)
        answered.append((rest, itself.decide(model.rows[rest])))
    asked, decisions = map(np.concatenate, zip(*answered, strict=True))
    return GivenAnswers(positions, codes, decisions[np.argsort(asked)])
