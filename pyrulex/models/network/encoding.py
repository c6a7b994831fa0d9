"""How raw features reach the first layer: each through its own channel, whose terms add up.

Whatever the preprocessing, a channel has at most three sorts of input: monotone curves of the
number, one indicator for each bin or value, and one for a gap. The model's own columns are linear
in those, so they fold into the first layer, and a bound needs only each channel's extremes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.models.network.builder import Affine, Builder, Unsupported
from pyrulex.models.network.columns import (
    Break,
    Column,
    Function,
    as_numbers,
    evaluate,
    frozen,
    tabulate,
    unchanged,
)
from pyrulex.models.network.network import Network

_STEPS = 16  # roundings that a column's linear steps may take
_NEIGHBOURS = 64  # floats on each side of an edge that are searched for further changes
_DENSE_VALUES = 256  # of a category, up to which its table is not worth making sparse


@dataclass(frozen=True, eq=False)
class Channel:
    """The inputs that one feature gives the network, in this order:

    - if `tabulated`, an indicator for each of its values, and nothing else
    - each of `curves` at the number, or 0 for a gap
    - if there are `edges`, an indicator for each bin (edges[k - 1], edges[k]]
    - if it may be missing, an indicator for that

    Where we cannot follow the model's library to the last float, its edge k lies somewhere from
    `bands[0, k]` to `bands[1, k]`. `rejected` lists the bins for which the steps give no number.
    """

    feature: Feature
    tabulated: bool = False
    curves: tuple[Function, ...] = (unchanged,)
    edges: Array = field(default_factory=lambda: np.zeros(0))
    bands: Array | None = None
    rejected: tuple[int, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        """A readable name for each network input made from this feature, such as "region=north"."""
        name = self.feature.name
        if self.tabulated:
            return [f"{name}={value}" for value in self.feature.cell_values]
        curves = (name if c is unchanged else f"f{k}({name})" for k, c in enumerate(self.curves))
        bins = (f"{name} in bin {k}" for k in range(self.bins))
        return [*curves, *bins, *[f"{name} is missing"] * self.feature.missing]

    @property
    def bins(self) -> int:
        """The number of bins that this feature is cut into, or 0 if it is not binned."""
        return len(self.edges) + 1 if len(self.edges) else 0

    @property
    def edge_bounds(self) -> Array:
        """The lowest and the highest position that each bin edge may have, shaped (2, edges)."""
        return np.array([self.edges, self.edges]) if self.bands is None else self.bands

    @cached_property
    def unknown(self) -> Array:
        """The intervals (low, high] of this feature on which the copied network is not valid.

        They lie within rounding of a bin edge, or the preprocessing rejects them. The result has a
        row of lower ends and a row of upper ends.
        """
        ends, bins = np.r_[-np.inf, self.edges, np.inf], np.array(self.rejected, int)
        intervals = np.hstack([self.edge_bounds, [ends[bins], ends[bins + 1]]])
        return intervals[:, intervals[0] < intervals[1]]

    def is_known(self, low: Any, high: Any) -> Array:
        """Tell whether the copied network is valid for this feature from `low` to `high`.

        It is not within rounding of a bin edge, nor where the preprocessing rejects a number. The
        ends may be arrays.
        """
        starts, ends = np.sort(self.unknown, axis=1)
        return np.asarray(np.searchsorted(starts, high) == np.searchsorted(ends, low))

    def sparse(self, codes: Array) -> Any:
        """Convert this feature's encoded values to its network inputs, as a sparse matrix."""
        from scipy.sparse import csr_array, eye_array

        if self.tabulated:
            return eye_array(len(self.names), format="csr")[self.feature.cells(codes)]
        return csr_array(self.expand(codes))

    def expand(self, codes: Array) -> Array:
        """Convert this feature's encoded values to its network inputs, shaped (rows, inputs)."""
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
    """How rows of codes become a network's inputs: one Channel for each feature, in order."""

    channels: tuple[Channel, ...]

    @classmethod
    def plain(cls, schema: Schema) -> Encoding:
        """Make the encoding that passes each feature to the network as one number."""
        return cls(tuple(map(Channel, schema.features)))

    @cached_property
    def offsets(self) -> Array:
        """The index of each feature's first network input, followed by the number of inputs."""
        return np.cumsum([0, *(len(channel.names) for channel in self.channels)])

    @cached_property
    def _is_identity(self) -> bool:
        """Whether encoded rows are the network's inputs as they are, with no conversion."""
        return all(
            c.names == [c.feature.name] and c.feature.kind != "boolean" for c in self.channels
        )

    @cached_property
    def _partly_known(self) -> list[int]:
        """The indices of the features for some of whose values the copied network is not valid."""
        return [i for i, channel in enumerate(self.channels) if channel.unknown.size]

    def is_known(self, codes: Array) -> Array:
        """Return a mask of the encoded rows for which the network read from the model is valid.

        The others have a number within rounding of a bin edge, or one that the preprocessing
        rejects, so only the model itself can answer them.
        """
        known = np.ones(len(codes), bool)
        for i in self._partly_known:
            numbers = self.channels[i].feature.numbers(codes[:, i])
            known &= self.channels[i].is_known(numbers, numbers)
        return known

    def expand(self, codes: Array) -> Array:
        """Convert encoded rows to the network's input matrix."""
        if self._is_identity:
            return codes
        inputs = np.empty((len(codes), self.offsets[-1]), order="F")
        for channel, start, column in zip(self.channels, self.offsets, codes.T, strict=False):
            inputs[:, start : start + len(channel.names)] = channel.expand(column)
        return inputs


def fold(
    network: Network, columns: Sequence[Column], schema: Schema, dtypes: Sequence[Any] = ()
) -> tuple[Network, Encoding]:
    """Fold the preprocessing into a network's first layer.

    Args:
        network: a network that takes `columns`.
        columns: what the preprocessing makes of the raw features.
        schema: the raw features.
        dtypes: the floats in which the library gets each feature; by default, doubles.

    Returns:
        The new network, and the Encoding that computes its inputs from encoded rows.
    """
    from scipy.sparse import block_diag, csc_array

    own: list[list[int]] = [[] for _ in schema.features]
    for k, column in enumerate(columns):
        own[column.raw].append(k)
    bias, size = np.zeros((2, len(columns)))
    channels, blocks, rounding = [], [], 0.0
    for i, feature in enumerate(schema.features):
        reading = [columns[k] for k in own[i]]
        channel, block, shifts = _channel(feature, reading, dtypes[i] if dtypes else float)
        bias[own[i]], size[own[i]] = shifts, abs(shifts)
        if not channel.tabulated:
            size[own[i]] = np.maximum([column.shift_size for column in reading], abs(shifts))
            rounding = max([rounding, *(c.rounding for c in reading if c.shape == "curve")])
        channels.append(channel)
        blocks.append(csc_array(block))
    encoding = Encoding(tuple(channels))
    weights = block_diag(blocks, "csc")[:, np.argsort([k for chosen in own for k in chosen])]
    # The first layer's allowance also covers steps in coarser floats than the network's, and the
    # error of the library's own curves.
    error = max(column.error for column in columns)
    steps = max(_STEPS, ceil(2 * rounding / network.precision)) + ceil(error / network.precision)
    builder = Builder([[weights.shape[0]]])
    x = Affine(builder.inputs[0].sources, weights, bias, size, bias.shape, steps)
    names = [name for channel in channels for name in channel.names]
    options = {"unit_values": network.unit_values, "precision": network.precision}
    distinct = names if len(set(names)) == len(names) else None
    return builder.finish(builder.append(x, network), distinct, **options), encoding


def _channel(feature: Feature, columns: list[Column], dtype: Any) -> tuple[Channel, Any, Array]:
    """Express a feature's preprocessed `columns` as an affine function of simpler inputs.

    Those inputs, its Channel, are monotone curves of the feature and 0/1 indicators of its bins or
    values. Return (the Channel, weights, shifts), where columns = inputs @ weights + shifts.
    """
    linear = all(c.shape == "curve" and c.curve is unchanged and not c.has_jumps for c in columns)
    if feature.kind == "category" or (feature.values and not linear):
        return _discrete_channel(feature, columns, dtype)
    if any(column.shape == "unknown" for column in columns):
        raise Unsupported(f"the steps on {feature.name!r} are neither monotone nor bins")
    curves = {c.curve: _curve(c, dtype) for c in columns if c.shape == "curve" and c.slope}
    breaks = dict.fromkeys(own for column in columns if column.has_jumps for own in column.breaks)
    edges, bands = _edges(feature, list(breaks), dtype)
    # Just above each edge, and on the first, which is in the lowest bin.
    numbers = np.r_[edges[:1], np.nextafter(edges, np.inf)]
    probes, bins = np.r_[numbers, [np.nan] * feature.missing].astype(dtype), len(numbers)
    table = tabulate(columns, probes)
    rejected = np.flatnonzero(np.isnan(table[:bins]).any(axis=1))
    weights, shifts = np.zeros((len(curves) + len(probes), len(columns))), np.zeros(len(columns))
    for k, column in enumerate(columns):
        if column.shape == "curve":
            shifts[k] = column.shift
            table[:bins, k] = column.shift + _jumps(column, probes[:bins], table[:bins, k])
            if column.slope:
                weights[list(curves).index(column.curve), k] = column.slope
        elif not bins:  # steps that never change
            shifts[k] = evaluate(column, np.ones(1, dtype))[0]
    table[rejected] = shifts
    _refuse_gaps(np.vstack([table, shifts]), feature)
    weights[len(curves) :] = table - shifts
    channel = Channel(
        feature, False, tuple(curves.values()), edges, bands, tuple(rejected.tolist())
    )
    return channel, weights, shifts


def _discrete_channel(
    feature: Feature, columns: list[Column], dtype: Any
) -> tuple[Channel, Any, Array]:
    """Express a discrete feature's preprocessed `columns` by one 0/1 indicator for each value.

    Return (the Channel of indicators, sparse weights, shifts), where columns = indicators @ weights
    + shifts.
    """
    from scipy.sparse import csc_array

    values = feature.decode(feature.cell_codes)
    values = frozen(values if feature.kind == "category" else values.astype(dtype))
    for own in {own for column in columns for own in column.breaks if own.bounds}:
        with np.errstate(all="ignore"):
            low, high = (bound(as_numbers(values)) for bound in own.bounds)
        if not np.array_equal(low, high, equal_nan=True):
            raise Unsupported(f"a value of {feature.name!r} is within rounding of a bin's edge")
    shifts, rows, cells = np.zeros(len(columns)), [np.zeros(0, int)], [np.zeros(0)]
    for k, column in enumerate(columns):
        made = evaluate(column, values)
        _refuse_gaps(made, feature)
        if np.count_nonzero(made) > _DENSE_VALUES:  # a scaled indicator is sparse after its shift
            usual = np.median(made)
            shifts[k] = usual if 2 * (made == usual).sum() > len(made) else 0
        rows.append(np.flatnonzero(made != shifts[k]))
        cells.append(made[rows[-1]] - shifts[k])
    parts = np.concatenate(cells), np.concatenate(rows), np.cumsum([len(own) for own in rows])
    return Channel(feature, tabulated=True), csc_array(parts, (len(values), len(columns))), shifts


def _curve(column: Column, dtype: Any) -> Function:
    """Return the non-linear, monotone part of a preprocessing column, as a function.

    It casts raw numbers to `dtype` first, and gives NaN for those that the preprocessing rejects.
    """
    if column.curve is unchanged:
        return unchanged

    def curve(numbers: Array) -> Array:
        numbers = numbers.astype(dtype)
        if column.breaks and not column.has_jumps:
            return np.where(np.isnan(evaluate(column, numbers)), np.nan, column.curve(numbers))
        return column.curve(numbers)

    return curve


@np.errstate(all="ignore")
def _jumps(column: Column, probes: Array, values: Array) -> Array:
    """Return how far a preprocessing column lies from its smooth curve, between its jumps.

    Such jumps come from imputing, for example. `probes` has one raw number from each interval
    between them, and `values` the column's results for those numbers.
    """
    if not (column.has_jumps and len(probes)):
        return np.zeros(len(probes))
    on_curve = column.slope * column.curve(probes).astype(float) + column.shift
    return np.where(values == column.trend(probes), 0, values - on_curve)


def _edges(feature: Feature, breaks: list[Break], dtype: Any) -> tuple[Array, Array | None]:
    """Find the raw numbers at which the step functions `breaks` of a feature jump.

    Return (these bin edges in order, the lowest and highest position that rounding may give each).
    The second is None if all edges are exact.
    """
    exact, banded = [np.zeros(0)], [np.zeros((3, 0))]
    for own in breaks:
        found = [_step_edges(level, dtype) for level in (own.level, *own.bounds)]
        if len(set(map(len, found))) > 1:
            raise Unsupported(f"rounding decides which bins {feature.name!r} can fall in")
        table = np.array([found[0], np.min(found, axis=0), np.max(found, axis=0)])
        exact.append(found[0][table[1] == table[2]])
        banded.append(table[:, table[1] < table[2]])
    sure = np.unique(np.concatenate(exact))
    table = np.hstack([np.tile(sure, (3, 1)), *banded])
    table = table[:, np.argsort(table[0])]
    if (np.diff(table[0]) == 0).any():  # one indicator cannot stand for edges that may differ
        raise Unsupported(
            f"two steps on {feature.name!r} have an edge within rounding of each other"
        )
    return table[0], table[1:] if table.shape[1] > len(sure) else None


def _step_edges(level: Function, dtype: Any = float) -> Array:
    """Find where a monotone step function changes: the last float before each step, in order.

    The function gets each number as a `dtype`. Rounding can make a curve such as NumPy's logarithm
    turn back for one float, so the floats around each change are searched too.
    """

    def at(ranks: Array) -> Array:
        """Convert ranks to floats. Consecutive integer ranks stand for neighbouring floats."""
        return np.where(ranks < 0, -1, 1) * abs(ranks).view(float)

    def changes(ranks: Array) -> Array:
        """Bisect between sorted float `ranks`; return the last rank before each step of `level`."""
        levels = level_at(ranks)
        while True:
            is_change = levels[:-1] != levels[1:]
            wide = np.flatnonzero(is_change & (ranks[:-1] + 1 < ranks[1:]))
            if not len(wide):
                return ranks[:-1][is_change]
            low, high = ranks[wide], ranks[wide + 1]
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            levels = np.insert(levels, wide + 1, level_at(middle))
            ranks = np.insert(ranks, wide + 1, middle)

    def level_at(ranks: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(level(at(ranks).astype(dtype)), nan=-1)

    top = int(np.array(np.finfo(dtype).max, float).view(np.int64))
    found = changes(np.array([-top, 0, top]))
    spacing = 1 << (np.finfo(float).nmant - np.finfo(dtype).nmant)
    offsets = np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1) * spacing
    inner = found[abs(found) < top - offsets[-1]]
    near = np.r_[-top, 0, top, found, found + 1, (inner[:, None] + offsets).ravel()]
    return at(changes(np.unique(near)))


def _refuse_gaps(table: Array, feature: Feature) -> None:
    """Raise Unsupported if `table`, the feature's preprocessed values, holds NaN or infinity."""
    if not np.isfinite(table).all():
        raise Unsupported(f"the steps on {feature.name!r} give no number for some of its values")
