"""Raw features as the axes and members that the compiled loops work on, and back."""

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
from pyrulex.prover.kernel.arrays import Axes

_PLACES = 4096  # about the most that an axis with a table has, besides those a question adds
_FEWEST_PLACES, _ALL_PLACES = 256, 1 << 17  # for each axis that a question marks, and for them all
_DOUBLE = np.dtype(float)
_WIGGLE = 2.0**-18  # how far rounding may turn a curve back, relative to its largest size


def places_for(axes: int) -> int:
    """How many places each of so many marked axes gets. Their tables are made for one question,
    within its time limit, so they are coarser if there are many."""
    return int(np.clip(_ALL_PLACES // max(1, axes), _FEWEST_PLACES, _PLACES))


class Part(NamedTuple):
    """Some values of one feature: its numbers from `low` to `high`, and those with these
    `codes`."""

    low: float = np.inf
    high: float = -np.inf
    codes: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Slot:
    """What the search takes as one feature: a number, a discrete feature, or a one-hot group.

    `features` are positions in a row of codes, and a row of `members` has a code for each of them.
    A number has a `range`, and its only member, if any, is the gap. `floats` is its type in X.
    """

    features: tuple[int, ...]
    channels: tuple[Channel, ...]
    members: Array
    range: tuple[float, float] | None = None
    whole: bool = True
    floats: Any = _DOUBLE

    @property
    def is_tabled(self) -> bool:
        """Whether it is a number that does not reach the network as itself."""
        channel = self.channels[0]
        plain = channel.curves in ((), (unchanged,)) and not channel.bins
        return self.range is not None and not plain

    def after(self, numbers: Array) -> Array:
        """The next possible number after each."""
        return numbers + 1 if self.whole else np.nextafter(numbers, np.inf)

    def before(self, numbers: Array) -> Array:
        return numbers - 1 if self.whole else np.nextafter(numbers, -np.inf)

    def starts(self, marks: Sequence[float], places: int = _PLACES) -> Array:
        """The first number of each place of its table. Each of the `marks` is a place by itself."""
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
        """The `first` and `last` of `Axes`, each (columns, places), for places with these starts.

        The columns are the number, each curve, and whether the number is past each edge. In the
        band around an edge, that goes from 0 to 1 within each place, so a bound allows either bin.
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
        # One answer of the model does not settle a number in a band, since its bin may depend on
        # the batch. The search never takes a place that has a width as settled in that way.
        wide_ends = np.where(channel.is_known(starts, ends), ends, np.nextafter(ends, np.inf))
        return (
            np.vstack([starts, first, starts > highest]),
            np.vstack([wide_ends, last, ends > lowest]),
        )

    def inputs(self, codes: Array) -> Any:
        """(rows, inputs), sparse: what its channels give the network for rows of its own codes."""
        from scipy.sparse import hstack

        parts = [c.sparse(own) for c, own in zip(self.channels, codes.T, strict=True)]
        return hstack(parts, "csr") if len(parts) > 1 else parts[0]

    @property
    def extreme_inputs(self) -> Any:
        """(cases, inputs): its `inputs` for each member, at the ends of its range, and in each bin
        that a number in the range may get. The matrix is sparse unless the slot is a number."""
        if self.range is None:
            return self.inputs(self.members)
        channel, (low, high) = self.channels[0], self.range
        edges, (lowest, highest) = channel.edges, channel.edge_bounds
        is_banded = (lowest < highest) & (low <= highest) & (lowest < high)
        inside = np.clip(np.r_[self.range, edges, self.after(edges)], low, high)
        beside = np.r_[edges[is_banded], np.nextafter(edges[is_banded], np.inf)]
        return channel.expand(np.r_[self.members[:, 0], inside, beside])

    def member_of(self, codes: Array) -> Array:
        """The position among `members` of each row of a discrete slot's own codes."""
        if len(self.features) > 1:  # a one-hot group, whose last member may have no flag on
            return np.where(codes.any(axis=-1), codes.argmax(axis=-1), len(self.members) - 1)
        order = np.argsort(self.members[:, 0])
        found = np.searchsorted(self.members[order, 0], codes[..., 0])
        return order[np.minimum(found, len(order) - 1)]


def _monotone_ends(curve: Array, name: str) -> tuple[Array, Array]:
    """A curve's bounds at the start and the end of each place, from its values at both in turn.

    Every proof assumes that these are monotone. Where rounding turns the curve back a little, they
    are widened until they are; where it turns by more, nothing may be proven.
    """
    sign = 1 if curve[0] <= curve[-1] else -1
    rising = sign * curve
    highest, lowest = np.maximum.accumulate(rising), np.minimum.accumulate(rising[::-1])[::-1]
    if (highest - rising > _WIGGLE * abs(curve).max()).any():
        raise InputError(
            f"the model's steps on {name!r} were read as monotone, but they change direction, "
            "so nothing can be proven about this model"
        )
    return sign * lowest[::2], sign * highest[1::2]


def make_slots(
    schema: Schema, encoding: Encoding, groups: Sequence[tuple[Sequence[str], bool]], form: Any
) -> list[Slot]:
    """`schema` has a range for each number. A group is its flags, and whether all may be off.
    `form` is that of X."""
    floats = list(map(float_type, column_dtypes(form, schema.names)))
    slots, grouped = [], {schema.index[name] for names, _ in groups for name in names}
    for i, (feature, channel) in enumerate(zip(schema.features, encoding.channels, strict=True)):
        if feature.range is not None:
            gap = np.full((int(feature.missing), 1), np.nan)
            slots.append(Slot((i,), (channel,), gap, feature.range, feature.whole, floats[i]))
        elif i not in grouped:
            slots.append(Slot((i,), (channel,), feature.cell_codes[:, None]))
    for names, may_be_off in groups:
        places = tuple(schema.index[name] for name in names)
        members = np.eye(len(places) + may_be_off, len(places))
        slots.append(Slot(places, tuple(encoding.channels[i] for i in places), members))
    return slots


class Space:
    """The boxes and points of some slots. `schema` describes a row of codes.

    A number that goes through a table is known only to the width of its place. `marks` has, by
    feature, the numbers at which a question needs it exactly.
    """

    def __init__(
        self,
        schema: Schema,
        slots: Sequence[Slot],
        marks: Mapping[int, Sequence[float]] | None = None,
    ) -> None:
        self.schema, self.slots = schema, tuple(slots)
        self.slot_of = {i: s for s, slot in enumerate(slots) for i in slot.features}
        places = places_for(sum(slots[self.slot_of[i]].is_tabled for i in marks or ()))
        self.starts = {
            s: slot.starts((marks or {}).get(slot.features[0], ()), places)
            for s, slot in enumerate(slots)
            if slot.is_tabled
        }
        self.offsets = np.cumsum([0, *(len(slot.members) for slot in slots)])

    def marked(self, marks: Mapping[int, Sequence[float]]) -> Space:
        """The same slots with other marks."""
        needed = any(len(marks.get(self.slots[s].features[0], ())) for s in self.starts)
        return Space(self.schema, self.slots, marks) if needed else self

    def twin(self, s: int) -> Space:
        """The space with a second copy of a slot, whose features are added to the schema's end."""
        slot, schema = self.slots[s], self.schema
        own = (schema.features[i] for i in slot.features)
        copies = tuple(replace(feature, name=twin_name(feature.name)) for feature in own)
        second = replace(slot, features=tuple(range(len(schema), len(schema) + len(copies))))
        return Space(replace(schema, features=schema.features + copies), (*self.slots, second))

    @cached_property
    def axes(self) -> Axes:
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
        """The box of all inputs."""
        ends = [
            (self.place(s, slot.range[0]), self.place(s, slot.range[1])) if slot.range else (1, 0)
            for s, slot in enumerate(self.slots)
        ]
        return np.r_[np.ravel(ends, "F"), np.ones(self.offsets[-1])]

    def place(self, s: int, number: Any) -> Any:
        """The place on a slot's axis that holds a number, or each of several."""
        return np.searchsorted(self.starts[s], number, "right") - 1 if s in self.starts else number

    def members(self, box: Array, s: int) -> Array:
        """The part of a box that says which of a slot's members it admits, to read or to set."""
        start = 2 * len(self.slots)
        return box[..., start + self.offsets[s] : start + self.offsets[s + 1]]

    def set_axis(self, box: Array, s: int, low: float, high: float) -> None:
        """Let a slot take just the numbers from `low` to `high` of its range; maybe none."""
        least, most = self.slots[s].range or (np.inf, -np.inf)
        low, high = max(low, least), min(high, most)
        ends = (self.place(s, low), self.place(s, high)) if low <= high else (1, 0)
        box[s], box[len(self.slots) + s] = ends

    def copy_slot(self, box: Array, s: int, source: Array) -> None:
        """Give a slot of a box, or of each of several, the values that it has in another box."""
        box[..., s], box[..., len(self.slots) + s] = source[s], source[len(self.slots) + s]
        self.members(box, s)[:] = self.members(source, s)

    def within(self, box: Array, feature: int, part: Part) -> Array | None:
        """The inputs of a box whose feature has one of some values; None if there are none."""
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
        """A valid row of codes as a point, or each of several."""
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
        """The box that holds just one point, or that of each of several."""
        places, members = np.split(point, 2, axis=-1)
        admitted = np.zeros((*point.shape[:-1], self.offsets[-1] + 1))  # the last takes each -1
        np.put_along_axis(admitted, members.astype(int), 1, axis=-1)
        ends = np.where(members < 0, places, 1), np.where(members < 0, places, 0)
        return np.concatenate([*ends, admitted[..., :-1]], axis=-1)

    def codes(self, point: Array) -> Array:
        """A point as a row of codes."""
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
        """A row of codes in a box, with each number moved to one that its column of X can hold.

        An example is returned in X's types. Rounding it only then could take it out of the box.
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
    """The name of a feature's second copy. No feature has a name like it."""
    return f"\0twin {name}"


def cell_parts(feature: Feature, cells: Sequence[int]) -> list[Part]:
    """Some of a feature's cells, in order, as few parts: a number has one for each run of them."""
    if feature.range is None:
        return [Part(codes=tuple(feature.cell_codes[list(cells)].tolist()))]
    step = (lambda cut: cut + 1) if feature.whole else (lambda cut: np.nextafter(cut, np.inf))
    lows, highs = [feature.range[0], *map(step, feature.cuts)], [*feature.cuts, feature.range[1]]
    parts: list[Part] = []
    for cell, previous in zip(cells, [-2, *cells], strict=False):
        if cell == len(lows):  # the gap joins the last run
            parts.append((parts.pop() if parts else Part())._replace(codes=(np.nan,)))
        else:
            parts.append(Part(parts.pop().low if cell == previous + 1 else lows[cell], highs[cell]))
    return parts


def _among(codes: Array, chosen: Sequence[float]) -> Array:
    known, has_gap = set(chosen), any(code != code for code in chosen)
    return np.array([c in known or (has_gap and c != c) for c in codes.tolist()], bool)
