"""Asking a model itself how it reads a gap, another category, or another spelling of a value."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from warnings import catch_warnings

import numpy as np

from pyrulex._util.deadline import seconds_left
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array, Special, gaps
from pyrulex.models.form import with_dtype
from pyrulex.models.front import Front

MOST_CELLS = 10_000  # in the rows that ask about one feature each, since a call pays for them all
_FEWEST_CELLS = 2000  # after which a model that has refused every such row is asked no more
SAMPLE_ROWS = 256  # on which the model's outputs for two spellings are compared


def gives_answer(ask: Callable[[], Any]) -> bool:
    """Whether `ask()`, a call of the model, returns no missing output and raises no error."""
    with suppress(Exception), np.errstate(all="ignore"):  # whatever the model's library raises
        return not gaps(np.ravel(ask())).any()
    return False


@dataclass(eq=False)
class Asker:
    """Runs the user's model on made-up rows, to learn which values it accepts and tells apart.

    `codes` are the rows of X, if there are any.
    """

    front: Front
    schema: Schema
    codes: Array | None

    @cached_property
    def _row(self) -> Array:
        """One encoded row without missing numbers, to vary when testing what the model accepts."""
        row = self.schema.example
        for k, column in enumerate([] if self.codes is None else self.codes.T):
            if not self.schema.features[k].values:
                row[0, k] = next((code for code in column if code == code), row[0, k])
        return row

    @cached_property
    def sample(self) -> Array:
        """Encoded test rows from X: half are whole rows, and half mix several rows' values."""
        if self.codes is None:
            return np.repeat(self._row, SAMPLE_ROWS, axis=0)
        shape = SAMPLE_ROWS, len(self.schema)
        places = np.random.default_rng(0).integers(len(self.codes), size=shape)
        places[::2] = places[::2, :1]
        return np.take_along_axis(self.codes, places, axis=0)

    def outputs(
        self, i: int, feature: Feature, codes: Array, dtype: Any = None, most: int = SAMPLE_ROWS
    ) -> Array | None:
        """Run the user's model on test rows from X, with feature i replaced, and return outputs.

        The new column is described by `feature`, repeats the encoded values `codes`, and has the
        given `dtype`. At most `most` rows are used. The outputs are flattened, or None if the model
        rejects the rows.
        """
        features, rows = list(self.schema.features), self.sample[:most].copy()
        features[i], rows[:, i] = feature, np.resize(codes, len(rows))
        schema, source = replace(self.schema, features=tuple(features)), self.front.source
        front = replace(self.front, form=with_dtype(self.front.form, feature.name, dtype))
        with suppress(Exception), np.errstate(all="ignore"), catch_warnings(action="ignore"):
            found = np.ravel(
                (source.probabilities or source.call)(front.feeder(schema, rows)(rows))
            )
            return None if gaps(found).any() else found
        return None

    def answers(self, places: list[int], special: Special) -> bool:
        """Whether the model accepts a row with `special` in all features at the indices `places`.

        `special` is MISSING (a missing value) or OTHER (an unlisted category).
        """
        features, row = list(self.schema.features), self._row.copy()
        for i in places:
            features[i] = features[i].taking(special)
            row[0, i] = features[i].code(special)
        feed = self.front.feeder(replace(self.schema, features=tuple(features)), self._row.copy())
        return gives_answer(lambda: self.front.source.call(feed(row)))

    def taking(self, places: list[int], special: Special) -> list[int]:
        """Return those feature indices in `places` at which the model accepts `special`.

        `special` is MISSING (a missing value) or OTHER (an unlisted category). For a very wide
        table, or when time is up, some features are left out untried.
        """
        if len(places) > 1 and self.answers(places, special):
            return places
        taken: list[int] = []
        for asked, i in enumerate(places):
            most = MOST_CELLS if taken else _FEWEST_CELLS
            if asked * len(self.schema) >= most or seconds_left() < 0:
                break
            taken += [i] * self.answers([i], special)
        return taken
