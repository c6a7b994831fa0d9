"""Convert between encoded rows and the boxes and points that the compiled search works on.

A *slot* is one feature or one-hot group. Its numbers lie on an *axis*, and its discrete values,
such as categories or "missing", are its *members*. A number that is transformed or binned before it
reaches the network goes through a lookup table. Its axis is then divided into short intervals,
called *places*. `kernel/problem.py` gives the layout of boxes and points.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.form import column_dtypes, float_type
from pyrulex.models.network.columns import unchanged
from pyrulex.models.network.encoding import Channel, Encoding
from pyrulex.prover.kernel.problem import Axes

_PLACES = 4096  # about the most places in a lookup table, besides those that a question marks
_FEWEST_PLACES, _ALL_PLACES = 256, 1 << 17  # for each marked axis, and for all of them together
_DOUBLE = np.dtype(float)
# The largest reversal of a transform that counts as rounding, relative to its size.
_MOST_REVERSAL = 2.0**-18


def places_per_table(axes: int) -> int:
    """Return into how many intervals to cut each feature's lookup table, given `axes` tables.

    A table bounds a feature's nonlinear preprocessing on each interval. The tables are built within
    a question's time limit, so they are coarser if there are many.
    """
    return int(np.clip(_ALL_PLACES // max(1, axes), _FEWEST_PLACES, _PLACES))


class Part(NamedTuple):
    """A set of one feature's values: the numbers from `low` to `high`, and discrete `codes`."""

    low: float = np.inf
    high: float = -np.inf
    codes: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Slot:
    """One dimension of the search: a numeric feature, a discrete feature, or a one-hot group.

    Attributes:
        features: The positions of its features in an encoded row.
        channels: For each feature, the preprocessing that turns it into inputs of the network. A
            black box has none.
        members: A row for each discrete value, with a code for each feature. The only member that a
            numeric feature can have is NaN, for a missing value.
        range: The lowest and highest number, or None if the slot is not numeric.
        whole: Whether its numbers are integers.
        floats: The floating-point type of its column in X.
    """

    features: tuple[int, ...]
    channels: tuple[Channel, ...]
    members: Array
    range: tuple[float, float] | None = None
    whole: bool = True
    floats: Any = _DOUBLE

    @property
    def is_tabled(self) -> bool:
        """Whether the slot needs a lookup table: it is a number that is transformed or binned."""
        plain = all(own.curves in ((), (unchanged,)) and not own.bins for own in self.channels)
        return self.range is not None and not plain

    def after(self, numbers: Array) -> Array:
        """Return the next integer, or the next float, above each of the `numbers`."""
        return numbers + 1 if self.whole else np.nextafter(numbers, np.inf)

    def before(self, numbers: Array) -> Array:
        """Return the next integer, or the next float, below each of the `numbers`."""
        return numbers - 1 if self.whole else np.nextafter(numbers, -np.inf)

    def starts(self, marks: Sequence[float], places: int = _PLACES) -> Array:
        """Cut a numeric feature's range into the intervals of a lookup table; return their starts.

        Each number in `marks` gets an interval of its own. A nonlinear transform adds about
        `places` more.
        """
        assert self.range is not None
        (low, high), channel = self.range, self.channels[0]
        shares = np.linspace(0, 1, places // 2), np.geomspace(1e-9, 1, places // 2)
        spread: Any = low + (high - low) * np.concatenate(shares) if channel.curves else []
        own = np.r_[low, high, marks, channel.edges, channel.edge_bounds.ravel()]
        own = np.floor(own) if self.whole else own
        starts = np.r_[own, self.after(own), np.round(spread) if self.whole else spread]
        if self.whole and high - low < _PLACES:
            starts = np.arange(low, high + 1.0)
        return np.unique(starts[(low <= starts) & (starts <= high)])

    def table(self, starts: Array) -> tuple[Array, Array]:
        """Tabulate a numeric feature's preprocessing on the intervals that begin at `starts`.

        The tabulated columns are the number, each transform of it, and whether it is past each bin
        edge. Where rounding decides the bin, that flag goes from 0 to 1 within the interval, so
        that a bound allows either bin. Return (the values at the intervals' starts, those at their
        ends), each shaped (columns, intervals).

        Raise an InputError if the preprocessing is undefined or not monotone on the feature's
        range.
        """
        channel, ends = self.channels[0], np.r_[self.before(starts[1:]), starts[-1]]
        numbers = np.column_stack([starts, ends]).ravel()
        with np.errstate(all="ignore"):
            curves = np.array([f(numbers) for f in channel.curves], float).reshape(-1, len(numbers))
        is_rejected = np.isin(np.searchsorted(channel.edges, numbers), channel.rejected)
        name = channel.feature.name
        for bad in numbers[is_rejected | ~np.isfinite(curves).all(axis=0)][:1]:
            raise InputError(
                f"the model's steps give no number for {name} = {bad:g}; pass `ranges` that leave "
                "it out"
            )
        first, last = np.empty((2, len(curves), len(starts)))
        for k, curve in enumerate(curves):
            first[k], last[k] = _monotone_ends(curve, name)
        lowest, highest = channel.edge_bounds[:, :, None]
        # Close to an edge, a number's bin may depend on the batch, so one call of the model does
        # not decide it. Give such a place a width, which stops the search from relying on one call.
        wide_ends = np.where(channel.is_known(starts, ends), ends, np.nextafter(ends, np.inf))
        return (
            np.vstack([starts, first, starts > highest]),
            np.vstack([wide_ends, last, ends > lowest]),
        )

    def inputs(self, codes: Array) -> Any:
        """Compute the network inputs that this slot feeds, as a sparse (rows, inputs) matrix.

        `codes` has a column for each of the slot's features.
        """
        from scipy.sparse import hstack

        parts = [c.sparse(own) for c, own in zip(self.channels, codes.T, strict=True)]
        return hstack(parts, "csr") if len(parts) > 1 else parts[0]

    @property
    def column_count(self) -> int:
        """How many search inputs stand for this feature's number; 0 if it is discrete.

        They are the number itself and, with a lookup table, each transform and each bin edge.
        """
        channel = self.channels[0]
        return (
            1 + len(channel.curves) + len(channel.edges)
            if self.is_tabled
            else int(bool(self.range))
        )

    def most_inputs(self, counts: Array) -> int:
        """Bound how many network inputs from this feature or one-hot group are non-zero at once.

        Input i is counted `counts[i]` times.
        """
        most = 0
        if self.range is not None:
            curves = len(self.channels[0].curves)
            most = counts[:curves].sum() + counts[curves:][: self.channels[0].bins].max(initial=0)
        if len(self.members):
            most = max(most, ((self.inputs(self.members) != 0) @ counts).max())
        return int(most)

    def member_of(self, codes: Array) -> Array:
        """Return the index of each row's value among this slot's discrete values, `members`.

        A slot is a feature or one-hot group, and `codes` has only its columns.
        """
        if len(self.features) > 1:  # a one-hot group, whose last member may have no flag on
            return np.where(codes.any(axis=-1), codes.argmax(axis=-1), len(self.members) - 1)
        order = np.argsort(self.members[:, 0])
        found = np.searchsorted(self.members[order, 0], codes[..., 0])
        return order[np.minimum(found, len(order) - 1)]


def _monotone_ends(curve: Array, name: str) -> tuple[Array, Array]:
    """Return monotone bounds on a feature's transform: (at each interval's start, at its end).

    `curve` alternates between the transform's values at the starts and at the ends of a lookup
    table's intervals. Every proof assumes that they are monotone. Small reversals from rounding are
    absorbed by widening the bounds, and a larger one raises an InputError for the feature `name`.
    """
    sign = 1 if curve[0] <= curve[-1] else -1
    rising = sign * curve
    highest, lowest = np.maximum.accumulate(rising), np.minimum.accumulate(rising[::-1])[::-1]
    if (highest - rising > _MOST_REVERSAL * abs(curve).max()).any():
        raise InputError(
            f"the model's steps on {name!r} were read as monotone, but they change direction, "
            "so nothing can be proven about this model"
        )
    return sign * lowest[::2], sign * highest[1::2]


def make_slots(
    schema: Schema,
    encoding: Encoding | None,
    groups: Sequence[tuple[Sequence[str], bool]],
    form: Any,
) -> list[Slot]:
    """Group a model's features into the slots of the search.

    Args:
        schema: The features, with a range for each numeric one.
        encoding: The preprocessing that turns them into the network's inputs; None for a black box.
        groups: For each one-hot group, the names of its flags and whether all may be off.
        form: The container and column types of X.

    Returns:
        A slot for each feature outside the groups, followed by one for each group.
    """

    def channels(*places: int) -> tuple[Channel, ...]:
        return () if encoding is None else tuple(encoding.channels[i] for i in places)

    floats = list(map(float_type, column_dtypes(form, schema.names)))
    slots, grouped = [], {schema.index[name] for names, _ in groups for name in names}
    for i, feature in enumerate(schema.features):
        if feature.range is not None:
            gap = np.full((int(feature.missing), 1), np.nan)
            slots.append(Slot((i,), channels(i), gap, feature.range, feature.whole, floats[i]))
        elif i not in grouped:
            slots.append(Slot((i,), channels(i), feature.cell_codes[:, None]))
    for names, may_be_off in groups:
        places = tuple(schema.index[name] for name in names)
        members = np.eye(len(places) + may_be_off, len(places))
        slots.append(Slot(places, channels(*places), members))
    return slots


class Space:
    """The inputs that the prover searches, with operations on their boxes and points.

    Args:
        schema: The features of an encoded row.
        slots: The dimensions of the search.
        marks: By feature position, the numbers that get a place of their own in a lookup table. The
            search knows any other number in a table only to the width of its place.
    """

    def __init__(
        self,
        schema: Schema,
        slots: Sequence[Slot],
        marks: Mapping[int, Sequence[float]] | None = None,
    ) -> None:
        self.schema, self.slots = schema, tuple(slots)
        self.slot_of = {i: s for s, slot in enumerate(slots) for i in slot.features}
        places = places_per_table(sum(slots[self.slot_of[i]].is_tabled for i in marks or ()))
        self.starts = {
            s: slot.starts((marks or {}).get(slot.features[0], ()), places)
            for s, slot in enumerate(slots)
            if slot.is_tabled
        }
        self.offsets = np.cumsum([0, *(len(slot.members) for slot in slots)])

    def marked(self, marks: Mapping[int, Sequence[float]]) -> Space:
        """Return this input space with lookup tables that are exact at the numbers `marks`.

        `marks` lists them by feature index. A table bounds a feature's nonlinear preprocessing.
        """
        needed = any(len(marks.get(self.slots[s].features[0], ())) for s in self.starts)
        return Space(self.schema, self.slots, marks) if needed else self

    def twin(self, chosen: Sequence[int]) -> Space:
        """Return the space of input pairs that differ only in the `chosen` slots.

        It is this space with a second copy of each of those slots (features or groups) at the end.
        """
        features, slots = list(self.schema.features), list(self.slots)
        for slot in (self.slots[s] for s in chosen):
            places = range(len(features), len(features) + len(slot.features))
            slots.append(replace(slot, features=tuple(places)))
            features += [
                replace(features[i], name=twin_name(features[i].name)) for i in slot.features
            ]
        return Space(replace(self.schema, features=tuple(features)), slots)

    @property
    def input_count(self) -> int:
        """The length of the search's input vector: numeric columns, then discrete values' flags."""
        return int(self._column_offsets[-1] + self.offsets[-1])

    def input_places(self, slots: Sequence[int]) -> Array:
        """Return the indices of the search's inputs for these slots (features or one-hot groups).

        All their numeric columns come first, and then the flags of their discrete values.
        """
        starts = self._column_offsets, self._column_offsets[-1] + self.offsets
        return np.concatenate([np.arange(own[s], own[s + 1]) for own in starts for s in slots])

    def input_weights(self, feature: int) -> Array:
        """Return weights on the search's input vector that give the encoded value of one feature.

        `feature` is its index. For a missing value, the weighted sum is 0.
        """
        slot, weights = self.slots[s := self.slot_of[feature]], np.zeros(self.input_count)
        codes = np.nan_to_num(slot.members[:, slot.features.index(feature)])
        weights[self.input_places([s])] = np.r_[np.arange(slot.column_count) == 0, codes]
        return weights

    def ends(self, box: Array, feature: int) -> tuple[float, float]:
        """Return the (lowest, highest) encoded value in `box` of the feature at index `feature`.

        A missing value counts as 0.
        """
        slot = self.slots[s := self.slot_of[feature]]
        members = slot.members[self.members(box, s) > 0, slot.features.index(feature)]
        codes, low, high = np.nan_to_num(members).tolist(), box[s], box[len(self.slots) + s]
        if low <= high and s in self.starts:
            starts, after = self.starts[s], int(high) + 1
            last = slot.before(starts[after]) if after < len(starts) else starts[-1]
            codes += [starts[int(low)], last]
        elif low <= high:
            codes += [low, high]
        return float(min(codes, default=0)), float(max(codes, default=0))

    @cached_property
    def slot_at(self) -> Array:
        """For each entry of a box's array, the index of its slot (feature or one-hot group)."""
        slots = np.arange(len(self.slots))
        return np.r_[slots, slots, np.repeat(slots, np.diff(self.offsets))]

    @cached_property
    def _column_offsets(self) -> Array:
        return np.cumsum([0, *(slot.column_count for slot in self.slots)])

    @cached_property
    def axes(self) -> Axes:
        """The layout and lookup tables of all slots, as flat arrays for the compiled search."""
        counts, table, first, last, end = [0], list[int](), [np.zeros(1)], [np.zeros(1)], 1
        for s, slot in enumerate(self.slots):
            if s in self.starts:
                starts = self.starts[s]
                for ends, own in zip((first, last), slot.table(starts), strict=True):
                    ends.append(own)
                table += range(end, end + first[-1].size, len(starts))
                end += first[-1].size
            elif slot.range is not None:
                table.append(-1)
            counts.append(len(table))
        whole = [slot.whole or s in self.starts for s, slot in enumerate(self.slots)]
        flat = (np.concatenate([part.ravel() for part in parts]) for parts in (first, last))
        return Axes(
            np.array(counts), self.offsets, np.array(whole, float), np.array([*table, -1]), *flat
        )

    @cached_property
    def everything(self) -> Array:
        """The box that holds all inputs."""
        ends = [
            (self.place(s, slot.range[0]), self.place(s, slot.range[1])) if slot.range else (1, 0)
            for s, slot in enumerate(self.slots)
        ]
        return np.r_[np.ravel(ends, "F"), np.ones(self.offsets[-1])]

    def place(self, s: int, number: Any) -> Any:
        """Convert a `number` of the feature in slot `s`, or an array, to the search's coordinate.

        That is the index of its interval if the feature has a lookup table, and else the number
        itself.
        """
        return np.searchsorted(self.starts[s], number, "right") - 1 if s in self.starts else number

    def members(self, box: Array, s: int) -> Array:
        """Return a writable view of the flags in `box` for the discrete values of slot `s`.

        A slot is a feature or one-hot group. A flag is set if the box allows that value.
        """
        start = 2 * len(self.slots)
        return box[..., start + self.offsets[s] : start + self.offsets[s + 1]]

    def set_axis(self, box: Array, s: int, low: float, high: float) -> None:
        """Set the interval of slot `s` in `box` to the part of `low` to `high` within its range.

        The box is changed in place, and the interval may be empty.
        """
        least, most = self.slots[s].range or (np.inf, -np.inf)
        low, high = max(low, least), min(high, most)
        ends = (self.place(s, low), self.place(s, high)) if low <= high else (1, 0)
        box[s], box[len(self.slots) + s] = ends

    def copy_slot(self, box: Array, s: int, source: Array) -> None:
        """Copy the values of slot `s` from the box `source` into `box`, which may be a batch."""
        box[..., s], box[..., len(self.slots) + s] = source[s], source[len(self.slots) + s]
        self.members(box, s)[:] = self.members(source, s)

    def within(self, box: Array, feature: int, part: Part) -> Array | None:
        """Return the part of `box` where the `feature` has a value in `part`, or None if empty."""
        s, box = self.slot_of[feature], box.copy()
        slot, members, count = self.slots[s], self.members(box, s), len(self.slots)
        members *= _among(slot.members[:, slot.features.index(feature)], part.codes)
        low, high = box[s], box[count + s]
        self.set_axis(box, s, part.low, part.high)
        if low > high or box[s] > box[count + s]:
            box[s], box[count + s] = 1, 0
        else:
            box[s], box[count + s] = max(low, box[s]), min(high, box[count + s])
        return box if box[s] <= box[count + s] or members.any() else None

    def point(self, codes: Array) -> Array:
        """Convert a valid encoded row `codes`, or a batch, to a point for the compiled search.

        A point has a numeric coordinate for each slot (feature or one-hot group), and then for each
        the index of its discrete value, or -1 if it holds a number.
        """
        shape = *codes.shape[:-1], len(self.slots)
        places, members = np.zeros(shape), np.full(shape, -1.0)
        for s, slot in enumerate(self.slots):
            if slot.range is not None:
                is_gap = np.isnan(own := codes[..., slot.features[0]])
                places[..., s] = np.where(is_gap, 0, self.place(s, own))
                members[..., s] = np.where(is_gap, self.offsets[s], -1)
            else:
                members[..., s] = self.offsets[s] + slot.member_of(codes[..., slot.features])
        return np.concatenate([places, members], axis=-1)

    def box_of(self, point: Array) -> Array:
        """Return the box that holds only `point`, or a box for each point of a batch."""
        places, members = np.split(point, 2, axis=-1)
        admitted = np.zeros((*point.shape[:-1], self.offsets[-1] + 1))  # the last column absorbs -1
        np.put_along_axis(admitted, members.astype(int), 1, axis=-1)
        ends = np.where(members < 0, places, 1), np.where(members < 0, places, 0)
        return np.concatenate([*ends, admitted[..., :-1]], axis=-1)

    def codes(self, point: Array) -> Array:
        """Convert a `point` of the compiled search back to an encoded row.

        A coordinate that indexes an interval of a lookup table gives that interval's first number.
        """
        codes, places = np.empty(len(self.schema)), point.tolist()
        for s, slot in enumerate(self.slots):
            if (member := int(places[len(self.slots) + s])) >= 0:
                codes[list(slot.features)] = slot.members[member - self.offsets[s]]
            else:
                codes[slot.features[0]] = (
                    self.starts[s][int(places[s])] if s in self.starts else places[s]
                )
        return codes

    def representable(self, codes: Array, box: Array) -> Array:
        """Round a row's `codes` to the floating-point types of X, without leaving `box`.

        Examples are returned in the types of X, and rounding them only then could take them out of
        the box. A number stays as it is if the box holds no neighbour of that type.
        """
        codes = codes.copy()
        for s, slot in enumerate(self.slots):
            if slot.floats.itemsize < 8 and not np.isnan(number := codes[slot.features[0]]):
                low, high = box[s], box[len(self.slots) + s]
                if s in self.starts:
                    ends = np.r_[slot.before(self.starts[s][1:]), self.starts[s][-1]]
                    low, high = self.starts[s][int(low)], ends[int(high)]
                near = slot.floats.type(number)
                beside = np.nextafter(near, slot.floats.type(np.inf if near < number else -np.inf))
                inside = (own for own in map(float, (near, beside)) if low <= own <= high)
                codes[slot.features[0]] = next(inside, number)
        return codes


def twin_name(name: str) -> str:
    """Return the name for the second copy of the feature `name`, distinct from user names."""
    return f"\0twin {name}"


def cell_parts(feature: Feature, cells: Sequence[int]) -> list[Part]:
    """Merge some of a feature's cells into as few sets of values (`Part`s) as possible.

    `cells` are sorted indices of its values or intervals. A discrete feature gives one part, and a
    numeric feature one for each run of adjacent intervals.
    """
    if feature.range is None:
        return [Part(codes=tuple(feature.cell_codes[list(cells)].tolist()))]
    step = (lambda cut: cut + 1) if feature.whole else (lambda cut: np.nextafter(cut, np.inf))
    lows, highs = [feature.range[0], *map(step, feature.cuts)], [*feature.cuts, feature.range[1]]
    parts: list[Part] = []
    for cell, previous in zip(cells, [-2, *cells], strict=False):
        if cell == len(lows):  # the cell for a missing value joins the last run
            parts.append((parts.pop() if parts else Part())._replace(codes=(np.nan,)))
        else:
            parts.append(Part(parts.pop().low if cell == previous + 1 else lows[cell], highs[cell]))
    return parts


def _among(codes: Array, chosen: Sequence[float]) -> Array:
    """Return whether each of the `codes` is in `chosen`, where NaN matches NaN."""
    known, has_gap = set(chosen), any(code != code for code in chosen)
    return np.array([c in known or (has_gap and c != c) for c in codes.tolist()], bool)
