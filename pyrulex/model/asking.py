"""Asking a model itself whether it answers a row with a gap, or with another category."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyrulex._util.deadline import seconds_left
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array, Special, gaps
from pyrulex.model.front import Front

_MOST_CELLS = 10_000  # in the rows that ask about one feature each, since a call pays for them all
_FEWEST_CELLS = 2000  # after which a model that has refused every such row is asked no more


@dataclass(eq=False)
class Asker:
    """`codes` are the rows of X."""

    front: Front
    schema: Schema
    codes: Array | None

    @cached_property
    def _row(self) -> Array:
        """A row without gaps."""
        row = self.schema.example
        for k, column in enumerate([] if self.codes is None else self.codes.T):
            if not self.schema.features[k].values:
                row[0, k] = next((code for code in column if code == code), row[0, k])
        return row

    def answers(self, places: list[int], special: Special) -> bool:
        """Whether the model answers a row with that value in all these features."""
        features, row = list(self.schema.features), self._row.copy()
        for i in places:
            features[i] = features[i].taking(special)
            row[0, i] = features[i].code(special)
        feed = self.front.feeder(replace(self.schema, features=tuple(features)), self._row.copy())
        with suppress(Exception), np.errstate(all="ignore"):  # whatever the model's library raises
            return not gaps(np.ravel(self.front.source.call(feed(row)))).any()
        return False

    def taking(self, places: list[int], special: Special) -> list[int]:
        """Those features in which the model takes that value.

        Of a very wide table, or when time is up, some are left out. Such a value is then refused.
        """
        if len(places) > 1 and self.answers(places, special):
            return places
        taken: list[int] = []
        for asked, i in enumerate(places):
            most = _MOST_CELLS if taken else _FEWEST_CELLS
            if asked * len(self.schema) >= most or seconds_left() < 0:
                break
            taken += [i] * self.answers([i], special)
        return taken
