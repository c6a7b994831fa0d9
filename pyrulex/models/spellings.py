"""Finding out which spellings of a value, and which kinds of gap, a model tells apart.

Two cells are read as one value only if the model reads them alike, or rejects one of them. Steps
that we can read say so themselves. Otherwise the model's outputs are compared on a sample.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyrulex._util.deadline import seconds_left
from pyrulex.data.feature import Feature, caseless
from pyrulex.data.schema import Schema
from pyrulex.data.values import (
    CELL_TYPES,
    GAP_KINDS,
    MISSING,
    OTHER,
    Array,
    cell_type,
    gap_cell,
    gap_kind,
    gaps,
    is_gap,
    unseen_value,
)
from pyrulex.errors import InputError
from pyrulex.models.asking import MOST_CELLS, SAMPLE_ROWS, Asker
from pyrulex.models.front import Front
from pyrulex.models.network.columns import Column, by_feature, tabulate

_MOST_CALLS = 64  # about types and letter case, after which spellings are taken to differ
_MOST_VALUES = 32  # of one feature, that are tried in another type


def with_spellings(front: Front, schema: Schema, table: dict[str, Array] | None) -> Schema:
    """Return the schema, noting for each feature which variants of a value the model tells apart.

    Variants are another letter case, another type (2 or "2"), and spellings of a missing value.
    `front` holds the model and its preprocessing, and `table` the raw columns of X.
    """
    if front.named:  # the model never sees a raw value
        return schema
    found = front.read(schema, None)
    if found is not None and not any(f.kind == "category" or f.missing for f in schema.features):
        return schema
    made_from = by_feature(found[0] if found else ())
    probe = _Probe(Asker(front, schema, None if table is None else schema.encode(table)))
    features = list(schema.features)
    # The categories come first, since they are the likeliest to be spelt in several ways.
    for i in sorted(range(len(features)), key=lambda i: features[i].kind != "category"):
        feature = features[i]
        cells = np.zeros(0) if table is None else table[feature.name]
        if feature.kind == "category" and (found is None or i in made_from):
            features[i] = probe.category(i, made_from.get(i), cells)
        elif found is None and not feature.time and not _takes_only_numbers(front):
            probe.check_long_numbers(i, cells)
            features[i] = replace(feature, tells_apart=probe.types(i, cells, numbers=True))
        if feature.gap_is_nan and not feature.time and not _takes_only_numbers(front):
            features[i] = replace(features[i], gap_values=probe.number_gaps(i, cells))
    return replace(schema, features=tuple(features))


def _takes_only_numbers(front: Front) -> bool:
    """Tell whether raw rows go straight to a library that converts every value to a number.

    `front` holds the model and its preprocessing.
    """
    return not (front.function or front.steps) and front.source.frame is not None


@dataclass(eq=False)
class _Probe:
    """Tests which spellings the model tells apart, within a limit on the number of calls."""

    asker: Asker
    calls: int = field(default=0, init=False)

    def _may_ask(self) -> bool:
        """Count one more test call of the model; tell whether call and time limits allow it."""
        self.calls += 1
        return self.calls <= _MOST_CALLS and seconds_left() > 0

    def category(self, i: int, columns: list[Column] | None, cells: Array) -> Feature:
        """Return categorical feature i, marked with the spellings that the model tells apart.

        Those are letter case, types (2 or "2") and kinds of missing value. Such variants among
        `cells`, its column of X, become values of their own. `columns` is its preprocessing, if
        readable.
        """
        feature = self.asker.schema.features[i]
        texts = {value: value for value in feature.listed if isinstance(value, str)}
        takes_others = self._takes_others(i, columns)
        apart = ("case",) * (len(caseless(texts)) < len(texts) or (takes_others and bool(texts)))
        if takes_others:
            apart += self.types(i, cells, numbers=columns is None)
        absent = gaps(cells)
        kinds = list(dict.fromkeys(map(gap_kind, cells[absent].tolist())))
        gap_values = self._gap_values(i, columns, kinds) if columns or kinds else ()
        feature = replace(feature, tells_apart=apart, gap_values=gap_values)
        given = sorted(set(cells[~absent].tolist()), key=str) if apart else []
        return feature.including([*given, *map(gap_cell, kinds)])

    def _takes_others(self, i: int, columns: list[Column] | None) -> bool:
        """Tell whether the model may accept an unlisted value of the categorical feature i.

        `columns` describes that feature's preprocessing, if it is readable.
        """
        if columns:
            unseen = unseen_value(self.asker.schema.features[i].listed)
            return bool(np.isfinite(tabulate(columns, np.array([unseen], object))).all())
        declared = self.asker.front.declared
        if declared is None or not declared.features[i].values:
            return True  # a function may know values that X does not show
        return not self._may_ask() or self.asker.answers([i], OTHER)

    def types(self, i: int, cells: Array, numbers: bool) -> tuple[str, ...]:
        """Return the names of the types, such as "text", that change how the model reads feature i.

        For example, 2 and "2" may give different outputs. Each type is compared with those of
        `cells`, the feature's column of X. 1, 1.0 and True are only told apart if `numbers` is set.
        """
        feature = self.asker.schema.features[i]
        if feature.kind == "category":
            values, shown = list(feature.listed), set(map(cell_type, feature.listed))
            codes = feature.codes[: len(values)]
        else:
            codes = feature.codes if feature.discrete else np.unique(self.asker.sample[:, i])
            codes = codes[~np.isnan(codes)]
            values = feature.decode(codes).tolist()
            distinct = cells[:1] if cells.dtype.kind != "O" else cells[~gaps(cells)]
            shown = set(map(cell_type, distinct))
        apart = []
        is_mixed = "text" in shown and len(shown) > 1  # then any value may come in either type
        for name in (name for name in CELL_TYPES if is_mixed or name not in shown):
            is_text = name == "text" or "text" in shown
            if not is_text and not (numbers and feature.discrete):
                continue
            spelt = {c: _as_type(v, name, feature) for c, v in zip(codes, values, strict=True)}
            tried = [(c, v) for c, v in spelt.items() if v is not None][:_MOST_VALUES]
            dtype: Any = object if is_text else CELL_TYPES[name]
            if "text" in shown and cells.dtype.kind in "biuf" and len(cells):
                dtype = None  # X itself has numbers for the model's text, so its dtype decides
            if tried and (self._differs(i, tried, dtype) if self._may_ask() else is_text):
                apart.append(name)
        return tuple(apart)

    def check_long_numbers(self, i: int, cells: Array) -> None:
        """Raise an InputError if floats would lose digits that matter in the integer feature i.

        `cells` is its column of X. They matter if rounding them changes the model's output.
        """
        if cells.dtype.kind not in "iuO":
            return
        if cells.dtype.kind != "O":
            cells = cells[(cells > 2**53) | (cells < -(2**53))]
        feature = self.asker.schema.features[i]
        whole = (int(cell) for cell in cells if cell_type(cell) == "int")
        tried = [(float(n), n) for n in dict.fromkeys(whole) if float(n) != n][:SAMPLE_ROWS]
        if tried and self._differs(i, tried, None):
            raise InputError(
                f"column {feature.name!r} holds whole numbers above 2**53, such as {tried[0][1]}, "
                "whose last digits matter to the model. pyrulex would round them. Make the column "
                "a pandas category, or shift its numbers nearer to 0"
            )

    def _differs(self, i: int, tried: list[tuple[float, Any]], dtype: Any) -> bool:
        """Whether the model's output depends on how the values of feature i are spelt.

        `tried` has (encoded value, other spelling) pairs, and `dtype` is the column type for those
        spellings. The result is False if the model rejects them.
        """
        asker, feature = self.asker, self.asker.schema.features[i]
        codes, spellings = zip(*tried, strict=True)
        respelt = Feature(feature.name, "category", spellings)
        # A wide table has many numbers to ask about, so each value gets fewer rows, but at least
        # one.
        most = SAMPLE_ROWS if feature.discrete else max(len(tried), MOST_CELLS // len(asker.schema))
        theirs = asker.outputs(i, respelt, respelt.codes, dtype, most)
        if theirs is None:
            return False
        return not _alike(theirs, asker.outputs(i, feature, np.array(codes), None, most))

    def number_gaps(self, i: int, cells: Array) -> tuple[tuple[str, Any], ...]:
        """Find the spellings of a missing value that the model tells apart in numeric feature i.

        Return the feature's `gap_values`: pairs of (a kind, such as None or NaN; what it is read
        as), or none if the model reads all alike. Raise an InputError if `cells`, its column of X,
        has a kind that is told apart.
        """
        feature = self.asker.schema.features[i]
        shown = list(dict.fromkeys(map(gap_kind, cells[gaps(cells)].tolist())))
        ours = self.asker.outputs(i, feature, np.array([np.nan]))
        if ours is None:
            return ()

        def differs(kind: str) -> bool:
            if kind in shown and cells.dtype.kind != "O":
                return False
            if kind not in shown and seconds_left() <= 0:
                return True
            theirs = self._gap_outputs(i, kind, object)
            return theirs is not None and not _alike(ours, theirs)

        apart = list(filter(differs, GAP_KINDS))
        if own := [kind for kind in shown if kind in apart]:
            raise InputError(
                f"the model tells {gap_cell(own[0])!r} from other kinds of gap in column "
                f"{feature.name!r}, but a number or a flag can have only one kind. Write all its "
                "gaps as NaN or all as None"
            )
        if not apart:
            return ()
        return (*((kind, MISSING) for kind in shown), *((kind, kind) for kind in apart))

    def _gap_outputs(self, i: int, kind: str, dtype: Any) -> Array | None:
        """Return the model's outputs on test rows in which feature i is missing; None if rejected.

        `kind` is the spelling of the missing value, one of GAP_KINDS, and `dtype` the column's
        type.
        """
        name = self.asker.schema.features[i].name
        gap = Feature(name, "category", (kind,), gap_values=((kind, kind),))
        return self.asker.outputs(i, gap, gap.codes, dtype)

    def _gap_values(
        self, i: int, columns: list[Column] | None, shown: list[str]
    ) -> tuple[tuple[str, Any], ...]:
        """Group the spellings of a missing value that the model reads alike in category i.

        Return the feature's `gap_values`: pairs of (a kind, such as None or NaN; MISSING or the
        kind that stands for its group), or none if there is nothing to tell apart. `shown` are the
        kinds in X. A kind without a pair is read as MISSING.
        """

        def read(kind: str) -> Array | None:
            if columns:
                row = tabulate(columns, np.array([gap_cell(kind)], object))
                return row if np.isfinite(row).all() else None
            return self._gap_outputs(i, kind, None if shown == [kind] else object)

        outputs = {kind: read(kind) for kind in dict.fromkeys([*shown, *GAP_KINDS])}
        taken = {kind: output for kind, output in outputs.items() if output is not None}
        same = np.array_equal if columns else _alike
        groups = {kind: next(k for k in taken if same(taken[k], taken[kind])) for kind in taken}
        first = next(iter(groups), None)
        if shown and not taken.keys() & shown:  # the gaps of X are rejected, and stay so
            return ((shown[0], MISSING), *groups.items()) if taken else ()
        if len(set(groups.values())) <= 1 and len(taken) in (0, len(GAP_KINDS)):
            return ()
        if not shown and GAP_KINDS[0] not in taken:
            return ((GAP_KINDS[0], MISSING), *groups.items())
        return tuple((kind, MISSING if group == first else group) for kind, group in groups.items())


def _as_type(value: Any, name: str, feature: Feature) -> Any:
    """Convert a value of `feature` to the type `name`: "text", "bool", "int" or "float".

    For example, 2 becomes "2". Return None if the conversion would change its meaning.
    """
    if name == "text":
        return ("no", "yes")[value > 0] if feature.kind == "boolean" else str(value)
    with suppress(ValueError, OverflowError):
        spelt = value == "True" if name == "bool" and isinstance(value, str) else value
        spelt = CELL_TYPES[name](spelt)
        if not is_gap(spelt) and (str(spelt) if isinstance(value, str) else spelt) == value:
            return spelt
    return None


def _alike(ours: Array, theirs: Array | None) -> bool:
    """Tell whether two arrays of model outputs are equal, up to a relative error of 1e-6.

    That allows for a change of dtype. `theirs` is None if the model rejected the rows.
    """
    if theirs is None or ours.shape != theirs.shape:
        return False
    if ours.dtype.kind == theirs.dtype.kind == "f":
        return bool(np.allclose(ours, theirs, rtol=1e-6, atol=0))
    return bool((ours == theirs).all())
