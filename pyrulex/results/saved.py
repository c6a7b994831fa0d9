"""Converts the parts that all saved results share to JSON and back.

Each reader validates what it reads, and raises a ValueError for a bad value.

Every saved result has these keys:
- `features` lists the features, as described below.
- `named` says whether a table's columns are matched by name.
- `constraint` is a formula, written as {operator: [operands]}.
- `view` says how the model was read: its `encoder`, `class_names`, `output`, `threshold`, `cut`,
  `own_labels` and `name`, and the `basis` of its answers with the `cause`. A fitted encoder is not
  saved, so the user must pass it to `fidelity` again.

A feature has the attributes of a `Feature`, which that class explains:
- `name`, `kind`, `values`, `signals` and `lenient`. In version 1 every Boolean is lenient.
- `range`, with null for an open end, and rising `cuts`. They divide a number into the cells cuts[k
  - 1] < x <= cuts[k]. Any other feature has a cell for each value.
- `missing`, `fill`, `ranked` and `time`. If `time` is "date" or "datetime", the range and cuts are
  days or seconds since 1970 in UTC.
- From version 3, `tells_apart` (a list of "case", "text", "bool", "int" and "float"), `gap_values`
  and `twins`.

In a formula or a feature, a value may be {"special": ["<missing>"]}, {"special": ["<other>"]},
{"date": [ISO text]} or {"datetime": [ISO text]}. A count of more than 200 digits is written as
hexadecimal text, such as "0x1f".

The `guarantee` of a tree or a scorecard has the attributes of a `Guarantee`. All have a `kind` and
a `method`. An exact or proven one has `inputs`, which include `unlisted`. A measured one has
`rules`, `terms`, `conditions`, `report`, `omissions`, `groups` and `spans`.
"""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import date, datetime
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.constraints.terms import put_together, take_apart
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import CELL_TYPES, GAP_KINDS, MISSING, Special
from pyrulex.models import View
from pyrulex.results.guarantee import Guarantee, Inputs, Omissions, Report, Share, fills_of
from pyrulex.results.result import Result

Document = dict[str, Any]
_TAGGED: dict[str, Callable[[str], Any]] = {
    "special": Special,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def jsonable(value: Any) -> Any:
    """Convert a constraint, special value, date or NumPy value for `json.dumps(default=...)`."""
    if isinstance(value, Constraint):
        return dict([take_apart(value)])
    if isinstance(value, Special):
        return {"special": [value.value]}
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": [value.isoformat()]}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise ValueError(f"JSON cannot hold the value {value!r}")


def frozen(value: Any) -> Any:
    """Restore the constraints, special values and dates in parsed JSON, and make lists tuples."""
    if isinstance(value, dict):
        ((op, args),) = value.items()
        return _TAGGED[op](*args) if op in _TAGGED else put_together(op, frozen(args))
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def check(condition: Any, problem: str) -> None:
    """Raise a ValueError with the message `problem` unless the condition is true."""
    if not condition:
        raise ValueError(problem)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def read_labels(entry: Any) -> tuple[Any, ...]:
    """Read a JSON list of distinct labels or category values as a tuple."""
    labels = frozen(items(entry))
    parts = (part for label in labels for part in (label if isinstance(label, tuple) else [label]))
    check(all(map(_is_scalar, parts)) and len(set(labels)) == len(labels), "bad labels or values")
    return labels


def feature_fields(feature: Feature) -> Document:
    """Return a feature's JSON fields. An open end of its range is null: JSON has no infinity."""
    ends = feature.range and [end if math.isfinite(end) else None for end in feature.range]
    return asdict(feature) | {"range": ends}


def read_schema(document: Document) -> Schema:
    """Read the features of a saved document."""
    check(document["features"], "it has no features")
    return Schema(tuple(map(_feature, document["features"])), flag(document["named"]))


def _feature(entry: Document) -> Feature:
    off, on = entry["signals"]
    check(math.isfinite(off + on), "bad signals")
    given, lenient = frozen(items(entry["values"])), flag(entry["lenient"])
    specials = tuple(s for s in Special if s in given and entry["kind"] == "category")
    values = read_labels(entry["values"][: len(given) - len(specials)]) + specials
    check(values == given, "OTHER and MISSING must end a category's values")
    ends, cuts = entry.get("range"), tuple(items(entry.get("cuts", [])))
    if ends is not None:
        low, high = items(ends)
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
    check(all(type(n) in (int, float) for n in (*(ends or ()), *cuts)), "a bad range or cut")
    feature = replace(
        Feature(entry["name"], entry["kind"], values, (off, on), lenient, ends, cuts),
        missing=flag(entry.get("missing", False)),
        fill=frozen(entry.get("fill")),
        ranked=flag(entry.get("ranked", False)),
        time=entry.get("time"),
        tells_apart=tuple(items(entry.get("tells_apart", []))),
        gap_values=frozen(items(entry.get("gap_values", []))),
        twins=read_labels(entry.get("twins", [])),
    )
    check(all(name in ("case", *CELL_TYPES) for name in feature.tells_apart), "a bad spelling")
    for kind, value in feature.gap_values:
        is_known = kind in GAP_KINDS and value in (*GAP_KINDS, *Special)
        is_allowed = feature.kind == "category" or value in (kind, MISSING)
        check(is_known and is_allowed, "a bad kind of gap")
    check(feature.time in (None, *("date", "datetime") * (not values)), "a bad kind of time")
    check(feature.kind == "category" or not feature.ranked, "only a category can be ranked")
    if (fill := feature.fill) is not None:
        check(not isinstance(fill, Constraint) and np.isfinite(feature.code(fill)), "a bad fill")
        check(not feature.missing, "a gap is both a value and filled")
    fits = {
        "boolean": feature.values == (False, True),
        "category": feature.discrete,
        "ordinal": feature.discrete
        and feature.kind == "ordinal"
        and all(isinstance(value, int | float) for value in values)
        and (np.diff(feature.codes) == 1).all(),
        "integer": not feature.discrete,
        "real": not feature.discrete,
    }
    check(isinstance(feature.name, str) and fits.get(feature.kind), f"bad feature {feature.name!r}")
    return feature


def read_constraint(entry: Any, schema: Schema) -> Constraint:
    """Read a saved constraint, and validate all of it, since exports write it into code."""
    constraint = frozen(entry).resolve(schema)
    constraint.holds(Rows(schema, np.zeros((1, len(schema)))))
    return constraint


def fits_json(value: Any) -> bool:
    """Return whether the value can be saved as JSON."""
    try:
        json.dumps(value, default=jsonable, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def long_counts_as_text(entry: Any) -> Any:
    """Replace each integer of over 200 digits in a JSON value by a hexadecimal string.

    SWI-Prolog's JSON reader takes numbers of at most 255 digits.
    """
    if isinstance(entry, dict):
        return {key: long_counts_as_text(value) for key, value in entry.items()}
    if isinstance(entry, list):
        return list(map(long_counts_as_text, entry))
    return hex(entry) if isinstance(entry, int) and entry >= 10**200 else entry


def count(entry: Any) -> int:
    """Read a non-negative integer, which may be saved as a hexadecimal string."""
    if isinstance(entry, str) and entry.startswith("0x"):
        return int(entry, 16)
    check(type(entry) is int and entry >= 0, "a count is not a whole number")
    return entry


def real(entry: Any) -> float:
    """Read a finite number as a float."""
    check(
        type(entry) in (int, float) and math.isfinite(entry), f"{entry!r:.40} is no finite number"
    )
    return float(entry)


def _exactly(kind: type, name: str) -> Callable[[Any], Any]:
    """Make a reader that accepts only values of the type `kind`, called `name` in its error."""

    def read(entry: Any) -> Any:
        check(type(entry) is kind, f"{entry!r:.40} is not {name}")
        return entry

    return read


flag, text, items = _exactly(bool, "true or false"), _exactly(str, "text"), _exactly(list, "a list")


def read_span(schema: Schema, name: str, low: Any, high: Any) -> tuple[float, float]:
    """Validate the saved ends of a range of the feature `name`, and return them as two floats.

    They are encoded values, such as days for a date. A bad range raises a ValueError.
    """
    ends = real(low), real(high)
    check(low <= high and list(map(schema[name].value, ends)), f"a bad span of {name!r}")
    return ends


def read_view(entry: Document) -> View:
    """Rebuild a `View` from its JSON object in a saved file, checking each field.

    A view records how the model's inputs and outputs were interpreted: its encoder, class names,
    threshold and so on.
    """

    def labels(values: Any) -> tuple[Any, ...]:
        own = frozen(items(values))
        check(fits_json(values) and not any(isinstance(v, Constraint) for v in own), "bad labels")
        return own

    readers: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("encoder", "output", "basis", "cause", "name"), text),
        **dict.fromkeys(("class_names", "own_labels"), labels),
        **dict.fromkeys(("cut", "threshold"), real),
    }
    check(entry.keys() <= readers.keys(), "its view has an unknown key")
    view = View(**{key: readers[key](value) for key, value in entry.items() if value is not None})
    check(entry.get("basis", "model") in ("model", "mismatch", "weights"), "an unknown basis")
    return view


def optional(read: Callable[[Any], Any], entry: Any) -> Any:
    """Return `read(entry)`, or None if the entry is None."""
    return None if entry is None else read(entry)


def guarantee_fields(guarantee: Guarantee) -> Document:
    """Return the JSON fields of a guarantee."""
    plain = "kind", "method", "rules", "terms", "conditions", "groups", "spans", "provable"
    of_inputs = "count", "validity", "undecided", "new_invalid", "unlisted"
    inputs = guarantee.inputs
    return {name: getattr(guarantee, name) for name in plain} | {
        "inputs": inputs and {name: getattr(inputs, name) for name in of_inputs},
        "report": optional(asdict, guarantee.report),
        "omissions": optional(asdict, guarantee.omissions),
    }


def read_guarantee(entry: Document, result: Result) -> Guarantee:
    """Rebuild a `Guarantee` from its saved JSON object `entry`.

    `result` is the loaded result that it describes, which supplies the features, the constraint on
    valid inputs and the record of how the model was read.
    """
    schema, inputs = result.schema, None
    if own := entry["inputs"]:
        inputs = Inputs(
            schema,
            result.constraint,
            validity=optional(text, own["validity"]),
            count=count(own["count"]),
            undecided=count(own.get("undecided", 0)),
            new_invalid=optional(real, own.get("new_invalid")),
            unlisted=read_unlisted(own, schema),
        )
    kind = "measured" if inputs is None else "proven" if inputs.undecided else "exact"
    check(entry["kind"] == kind, "a bad guarantee")
    return Guarantee(
        entry["kind"],
        text(entry["method"]),
        inputs,
        result.view.basis,
        result.view.cause,
        rules=optional(count, entry["rules"]),
        terms=optional(count, entry["terms"]),
        report=optional(read_report, entry["report"]),
        omissions=optional(_omissions, entry["omissions"]),
        fills=fills_of(schema),
        groups=text(entry.get("groups", "")),
        provable=bool(entry.get("provable")),
        conditions=optional(count, entry.get("conditions")),
        spans=tuple((n, *read_span(schema, n, *ends)) for n, *ends in entry.get("spans", ())),
    )


def read_unlisted(entry: Document, schema: Schema) -> tuple[tuple[str, int], ...]:
    """Read from a saved guarantee how many category values were left out for privacy.

    `entry` is the guarantee's JSON object. Returns a (feature name, number of values) pair for each
    feature that had values which could identify rows. Format versions 1 and 2 have none.
    """
    return tuple((schema[name].name, count(n)) for name, n in items(entry.get("unlisted", [])))


def _share(entry: Document) -> Share:
    fidelity, low, high = (real(entry[name]) for name in ("fidelity", "low", "high"))
    return Share(fidelity, low, high, count(entry["rows"]))


def read_report(entry: Document) -> Report:
    """Read a saved report of measured fidelity."""
    per_class = tuple((read_labels([label])[0], _share(own)) for label, own in entry["per_class"])
    return Report(
        **vars(_share(entry)),
        per_class=per_class,
        folds=count(entry.get("folds", 0)),
        mean_error=optional(real, entry.get("mean_error")),
        high_error=optional(real, entry.get("high_error")),
    )


def _omissions(entry: Document) -> Omissions:
    shares = tuple((text(name), real(share)) for name, share in entry["shares"])
    rows, tried, absent = (count(entry[name]) for name in ("rows", "tried", "absent"))
    return Omissions(shares, rows, tried, absent, optional(real, entry["margin"]))
