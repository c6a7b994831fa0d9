"""How raw features reach the first layer: each through its own channel, whose terms add up.

Whatever the preprocessing, a channel has at most three sorts of input: monotone curves of the
number, one indicator for each bin or value, and one for a gap. The model's own columns are linear
in those, so they fold into the first layer, and a bound needs only each channel's extremes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.network.builder import Affine, Builder, Unsupported
from pyrulex.network.columns import Column, Function, as_numbers, frozen, step_edges, unchanged
from pyrulex.network.network import Network


@dataclass(frozen=True, eq=False)
class Channel:
    """The inputs that one feature gives the network, in this order:

    - if `tabulated`, an indicator for each of its values, and nothing else
    - each of `curves` at the number, or 0 for a gap
    - if there are `edges`, an indicator for each bin (edges[k - 1], edges[k]]
    - if it may be missing, an indicator for that
    """

    feature: Feature
    tabulated: bool = False
    curves: tuple[Function, ...] = (unchanged,)
    edges: Array = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def names(self) -> list[str]:
        name = self.feature.name
        if self.tabulated:
            return [f"{name}={value}" for value in self.feature.cell_values]
        curves = (name if c is unchanged else f"f{k}({name})" for k, c in enumerate(self.curves))
        bins = (f"{name} in bin {k}" for k in range(self.bins))
        return [*curves, *bins, *[f"{name} is missing"] * self.feature.missing]

    @property
    def bins(self) -> int:
        return len(self.edges) + 1 if len(self.edges) else 0

    def expand(self, codes: Array) -> Array:
        """(rows, inputs) for a column of codes."""
        if self.tabulated:
            return (np.arange(len(self.names))[:, None] == self.feature.cells(codes)).T
        numbers = self.feature.numbers(codes)
        with np.errstate(all="ignore"):
            parts = [curve(numbers) for curve in self.curves]
        if self.bins:
            parts += list(np.arange(self.bins)[:, None] == np.searchsorted(self.edges, numbers))
        if self.feature.missing:
            absent = np.isnan(numbers)
            parts = [*(np.where(absent, 0, part) for part in parts), absent]
        return np.array(parts, float).reshape(len(parts), len(codes)).T


@dataclass(frozen=True, eq=False)
class Encoding:
    channels: tuple[Channel, ...]

    @classmethod
    def plain(cls, schema: Schema) -> Encoding:
        """For a network that takes each feature as a number."""
        return cls(tuple(map(Channel, schema.features)))

    @cached_property
    def offsets(self) -> Array:
        """Where each channel's inputs start, and where the last one's end."""
        return np.cumsum([0, *(len(channel.names) for channel in self.channels)])

    @cached_property
    def _is_identity(self) -> bool:
        return all(
            c.names == [c.feature.name] and c.feature.kind != "boolean" for c in self.channels
        )

    def expand(self, codes: Array) -> Array:
        """Rows of codes as the network's inputs."""
        if self._is_identity:
            return codes
        inputs = np.empty((len(codes), self.offsets[-1]), order="F")
        for channel, start, column in zip(self.channels, self.offsets, codes.T, strict=False):
            inputs[:, start : start + len(channel.names)] = channel.expand(column)
        return inputs


def fold(
    network: Network, columns: Sequence[Column], schema: Schema, dtypes: Sequence[Any] = ()
) -> tuple[Network, Encoding]:
    """A network that takes `columns`, as one that takes the channels of the schema's features.

    `dtypes` are the floats in which the library gets each feature; by default, doubles.
    """
    own: list[list[int]] = [[] for _ in schema.features]
    for k, column in enumerate(columns):
        own[column.raw].append(k)
    bias, size = np.zeros((2, len(columns)))
    channels, blocks = [], []
    for i, feature in enumerate(schema.features):
        reading = [columns[k] for k in own[i]]
        channel, block, bias[own[i]] = _channel(feature, reading, dtypes[i] if dtypes else float)
        if not channel.tabulated:
            size[own[i]] = [column.shift_size for column in reading]
        channels.append(channel)
        blocks.append(block)
    encoding = Encoding(tuple(channels))
    weights = np.zeros((encoding.offsets[-1], len(columns)))
    for start, block, chosen in zip(encoding.offsets, blocks, own, strict=False):
        weights[start : start + len(block), chosen] = block
    builder = Builder([[len(weights)]])
    x = Affine(builder.inputs[0].sources, weights, bias, size, bias.shape, steps=16)
    names = [name for channel in channels for name in channel.names]
    options = {"unit_values": network.unit_values, "precision": network.precision}
    distinct = names if len(set(names)) == len(names) else None
    return builder.finish(builder.append(x, network), distinct, **options), encoding


def tabulate(columns: Sequence[Column], values: Array) -> Array:
    """(values, columns): what the columns give for these raw values, with NaN if rejected."""
    values, table = frozen(values), np.full((len(values), len(columns)), np.nan, order="F")
    for k, column in enumerate(columns):
        try:
            with np.errstate(all="ignore"):
                table[:, k] = as_numbers(column.function(values))
        except (TypeError, ValueError):  # text where a number is needed
            continue
    table[np.isinf(table)] = np.nan
    return table


def _channel(feature: Feature, columns: list[Column], dtype: Any) -> tuple[Channel, Array, Any]:
    """The feature's channel, and the weights and shifts that make its columns from it."""
    linear = all(c.shape == "curve" and c.curve is unchanged for c in columns)
    if feature.kind == "category" or (feature.values and not linear):
        values = feature.decode(feature.cell_codes)
        table = tabulate(columns, values if feature.kind == "category" else values.astype(dtype))
        _refuse_gaps(table, feature)
        return Channel(feature, tabulated=True), table, 0
    if any(column.shape == "unknown" for column in columns):
        raise Unsupported(f"the steps on {feature.name!r} are neither monotone nor bins")
    curves = list(dict.fromkeys(c.curve for c in columns if c.shape == "curve" and c.slope))
    steppers = dict.fromkeys(column.curve for column in columns if column.shape == "steps")
    edges = np.unique(np.hstack([[], *(step_edges(partial(_cast, s, dtype)) for s in steppers)]))
    cast = tuple(c if c is unchanged else partial(_cast, c, dtype) for c in curves)
    channel = Channel(feature, curves=cast, edges=edges)
    # Just above each edge, and on the first, which is in the lowest bin.
    probes = np.r_[edges[:1], np.nextafter(edges, np.inf), [np.nan] * feature.missing]
    with np.errstate(over="ignore"):
        table = tabulate(columns, probes.astype(dtype))
    weights, shifts = np.zeros((len(channel.names), len(columns))), np.zeros(len(columns))
    for k, column in enumerate(columns):
        if column.shape == "curve":
            shifts[k], table[: channel.bins, k] = column.shift, column.shift
            if column.slope:
                weights[curves.index(column.curve), k] = column.slope
        elif not channel.bins:  # steps that never change
            shifts[k] = tabulate([column], np.ones(1, dtype))[0, 0]
    table[: min(1, channel.bins)] = np.nan_to_num(table[: min(1, channel.bins)])  # off its domain
    _refuse_gaps(table, feature)
    weights[len(curves) :] = table - shifts
    return channel, weights, shifts


def _cast(function: Function, dtype: Any, numbers: Array) -> Array:
    return function(numbers.astype(dtype))


def _refuse_gaps(table: Array, feature: Feature) -> None:
    if np.isnan(table).any():
        raise Unsupported(f"the steps on {feature.name!r} give no number for some of its values")
