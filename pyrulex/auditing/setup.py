"""Checking the arguments of `audit`, and building a prover for its valid inputs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyrulex.auditing.ranges import (
    has_values,
    range_ends,
    schema_for_data,
    valid_inputs,
    with_ranges,
)
from pyrulex.constraints import TRUE, Constraint, all_of, as_constraint
from pyrulex.constraints.builders import code_bound
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models import Model, as_model
from pyrulex.models.check import given_mismatch, mismatch, trial_rows
from pyrulex.models.form import column_dtypes
from pyrulex.models.given import GivenAnswers, given_answers
from pyrulex.models.identifiers import read_for_sharing
from pyrulex.models.network.bounds import can_overflow, size_limit
from pyrulex.prover.black_box import BlackBox
from pyrulex.prover.prover import Prover

_LARGEST = 2.0**500  # of any number, since the search multiplies two of them


@dataclass(eq=False)
class Setup:
    """The arguments of `audit`. `reading` has those that `as_model` takes.

    `keep` has the columns of X that a question names. They are features even if the model's
    pipeline drops them, and so are those that the constraint or the ranges name.
    """

    model: Any
    X: Any
    reading: dict[str, Any]
    constraint: Constraint
    ranges: dict[str, Any]
    groups: bool
    favourable: Any = None
    ids: tuple[str, Array] | None = None
    keep: frozenset[str] = frozenset()

    def prover(self, row: Any = None) -> Prover:
        """Build the Prover that answers questions about the model on its valid inputs.

        If a raw `row` is given, the features' ranges are widened to hold it.
        """
        model, given = self._usual
        if row is not None and not has_values(model.schema, row):
            model, given = self._read(row)
        rows = model.rows
        assert rows is not None
        own = None if row is None else model.schema.encode_one(row)[0]
        schema, limits = with_ranges(model.schema, rows, self.ranges, own)
        if model.additive:
            _refuse_overflow(model, schema)
            _refuse_wider_types(model, schema)
        constraint = self.constraint
        if constraint == TRUE and model.network is not None:
            constraint = as_constraint(model.network.constraint)
        if model.additive and (self.ranges or row is not None):
            model = _checked_on_ranges(model, schema)
        domain = valid_inputs(schema, rows, [constraint, *limits], self.groups)
        if model.additive:
            prover = Prover(model, domain, given)
        else:
            prover = BlackBox(replace(model, network=None, encoding=None), domain, given)
        prover.ids = self.ids
        return prover

    def for_model(self, model: Any, reading: dict[str, Any], keep: Iterable[str]) -> "Setup":
        """Return the arguments for reading another model on the same X, with the same ranges."""
        return Setup(model, self.X, reading, TRUE, self.ranges, self.groups, keep=frozenset(keep))

    def within_ranges(self, prover: Prover, codes: Array) -> Constraint:
        """Build the condition that keeps a counterfactual's changed numbers in the user's ranges.

        If the encoded row `codes` lies outside a range, the `prover`'s range was widened to include
        it. The condition forbids the values strictly between the row's own and the user's range.
        """
        schema, conditions = prover.domain.schema, []
        for feature in schema.ranged:
            if feature.name in self.ranges:
                low, high = range_ends(feature, self.ranges[feature.name])
                own = float(codes[schema.index[feature.name]])
                if own < low or own > high:
                    start, end = (own, low) if own < low else (high, own)
                    between = code_bound(feature, ">", start) & code_bound(feature, "<", end)
                    conditions.append(~between)
        return all_of(conditions)

    @cached_property
    def _usual(self) -> tuple[Model, GivenAnswers]:
        return self._read(None)

    def _read(self, row: Any) -> tuple[Model, GivenAnswers]:
        """Load the user's model, with features that allow all values in X, the ranges and `row`.

        `row` is an extra raw row, or None. Return the loaded model, and its answers on X.
        """
        keep = {*self.keep, *self.constraint.features, *self.ranges}
        model = read_for_sharing(
            partial(as_model, self.model, self.X, several_values=True, keep=keep, **self.reading),
            self.constraint,
            lambda schema: schema_for_data(schema, self.X, self.ranges, row),
            self.ranges,
        )
        given = given_answers(model)
        if model.additive and (difference := given_mismatch(model, given)):
            model = model.without_copy(difference)
        return model, given


def _checked_on_ranges(model: Model, schema: Schema) -> Model:
    """Check that the network which we rebuilt from the model's weights matches the model.

    They are compared on trial rows across the schema's ranges. Return `model`, without the rebuilt
    network if they differ, so that it is then treated as a black box.
    """
    assert model.rows is not None
    if not model.is_copy:
        return model
    ends = np.tile(model.rows[:1], (2, 1))
    for feature in schema.ranged:
        ends[:, schema.index[feature.name]] = feature.range
    difference = mismatch(model, trial_rows(model, ends))
    return model.without_copy(difference) if difference else model


def _refuse_overflow(model: Model, schema: Schema) -> None:
    """Raise an InputError if the model may overflow within the ranges, which voids rounding
    bounds.
    """
    assert model.encoding is not None
    lows, highs, sizes = [], [], {}
    for feature, channel in zip(schema.features, model.encoding.channels, strict=True):
        low, high = np.zeros(len(channel.names)), np.ones(len(channel.names))  # of an indicator
        if not channel.tabulated:
            ends = channel.expand(np.array(feature.range or feature.cell_codes, float))
            low, high = np.fmin(low, ends.min(axis=0)), np.fmax(high, ends.max(axis=0))
            sizes[feature.name] = np.abs([*low, *high, *(feature.range or ())]).max(initial=0)
        lows.append(low)
        highs.append(high)
    network = model.scorer
    is_huge = any(max(map(abs, feature.range or ())) > _LARGEST for feature in schema.ranged)
    if is_huge or can_overflow(network, np.concatenate(lows), np.concatenate(highs)):
        name = max(sizes, key=sizes.__getitem__, default=None)
        cause = f"within the range of {name!r}" if name else "on the valid inputs"
        raise InputError(
            f"{cause}, the model's arithmetic may overflow: its sums must stay below "
            f"{size_limit(network):.2g}. Pass narrower ranges"
        )


def _refuse_wider_types(model: Model, schema: Schema) -> None:
    """Raise an InputError if a binned feature's range exceeds its column's small integer dtype.

    Such a number would reach the model in another dtype. That changes the precision in which the
    model's preprocessing computes, and so moves the edges of its bins.
    """
    assert model.encoding is not None
    if not any(channel.bins for channel in model.encoding.channels):
        return
    for feature, dtype in zip(
        schema.features, column_dtypes(model.view.form, schema.names), strict=True
    ):
        dtype = getattr(dtype, "numpy_dtype", dtype)
        if feature.range and getattr(dtype, "kind", "") in ("i", "u") and dtype.itemsize <= 2:
            limits, (low, high) = np.iinfo(dtype), feature.range
            if not (feature.whole and limits.min <= low and high <= limits.max):
                raise InputError(
                    f"{feature.name!r} is to take numbers that its column of {dtype} cannot hold, "
                    "and the model's bins depend on that type. Convert the column to a wider one"
                )
