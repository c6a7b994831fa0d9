"""Exports a decision graph as a Python module with no dependencies."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyrulex.data.feature import Feature
from pyrulex.data.values import CELL_TYPES, Special, time_value
from pyrulex.results.export.dialect import Dialect, gap_readings
from pyrulex.results.graph import Flat

_HEAD = '''\
"""Rules exported by pyrulex."""
{imports}
MISSING, OTHER = object(), object()  # a gap, and any category that is not listed
# For each feature, its possible values, or None for any number.
FEATURES = {{
{features}}}
# The features that also take true and false.
FLAGS = {flags}
# The features that take a gap, with what each kind of gap is read as.
GAPS = {{{gaps}}}
GAP_KINDS = {{"nan": "<NaN>", "NaT": "<NaN>", "None": "<None>", "<NA>": "<NA>"}}
# The types that the model does not convert, as when it tells "2" from 2.
TYPES_APART = {apart}
# The dates and times, with what reads each as a number.
TIMES = {{{times}}}
TRUTH = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)


def read(name, value):
    """The value as the rules test it, or None if the feature cannot have it."""
    values = FEATURES[name]
    gap = (None if value else "") if isinstance(value, str) else GAP_KINDS.get(str(value))
    if gap is not None:
        return GAPS.get(name, {{}}).get(gap)
    # NumPy would compare a float32 in its own precision.
    own = value.item() if hasattr(value, "item") else value
    names_gap = own in GAP_KINDS.values() and own in GAPS.get(name, {{}}).values()
    if names_gap or type(own).__name__ in TYPES_APART.get(name, ()):
        return OTHER if OTHER in (values or ()) else None
    if name in FLAGS and str(value).lower() in TRUTH:
        return TRUTH[str(value).lower()]
    try:
        number = TIMES.get(name, float)(value)
    except (TypeError, ValueError, OverflowError):
        number = None
    if values is None:
        return number if number is not None and number - number == 0 else None
    if number is not None and str(value).lstrip("+-").isdecimal():
        number = int(value)  # a float would round a long one
    for spelling in [number] if name in FLAGS else [own, str(value), number]:
        if spelling in values:
            return values[values.index(spelling)]
    return OTHER if OTHER in values else None


def predict(row):
    """The answer for a mapping by name, or a sequence in the order of FEATURES.

    A row that is invalid or undecided gets None.
    """
    return outcome(row)[1]


def outcome(row):
    """("answer", the answer), ("invalid", None) or ("undecided", None)."""
    given = [row[name] for name in FEATURES] if hasattr(row, "keys") else row
    x = {{name: read(name, value) for name, value in zip(FEATURES, given, strict=True)}}
    if None in x.values():
        return "invalid", None
'''
_TIMES = '''
from datetime import datetime, timedelta, timezone


def seconds(value, unit=timedelta(seconds=1)):
    """From 1970 to a date, a time or its ISO text. Without a zone, it is in UTC."""
    moment = datetime.fromisoformat(str(value))
    start = datetime(1970, 1, 1, tzinfo=moment.tzinfo and timezone.utc)
    return (moment - start) / unit


def days(value):
    return seconds(value, timedelta(days=1))

'''
_READERS = {"date": "days", "datetime": "seconds"}


class Python(Dialect):
    """Writes conditions as Python expressions on `x`, a dict of the row's values by name."""

    true, false = "True", "False"
    negation = "not ({})"
    junctions: ClassVar = {"and": " and ", "or": " or "}
    operators: ClassVar = {"=": "=="}
    indicator = "bool({})"

    def column(self, feature: Feature) -> str:
        return f"x[{feature.name!r}]"

    def literal(self, value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key!r}: {self.literal(v)}' for key, v in value.items())}}}"
        if isinstance(value, tuple):
            return f"({', '.join(map(self.literal, value))}{',' * (len(value) == 1)})"
        return value.name if isinstance(value, Special) else repr(value)

    def moment(self, feature: Feature, code: float) -> str:
        assert feature.time
        return f"{_READERS[feature.time]}({str(time_value(code, feature.time))!r})"

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        if len(values) == 1:
            return self.compare(self.column(feature), "=", values[0])
        return f"{self.column(feature)} in {self.literal(tuple(values))}"


def python_opening(python: Python, flat: Flat) -> list[str]:
    """Return the first lines of an exported Python module, which read and validate a row.

    `python` translates conditions, and `flat` gives the features and the conditions on a valid row.
    The lines stop inside the generated function `outcome`, with the row in `x`, so that the caller
    can append the code that predicts.
    """
    features, literal = flat.schema.features, python.literal
    possible = (f.spellings if f.kind == "boolean" else f.values or None for f in features)
    head = _HEAD.format(
        imports=_TIMES * any(f.time is not None for f in features),
        features="".join(
            f"    {f.name!r}: {literal(own)},\n" for f, own in zip(features, possible, strict=True)
        ),
        flags=f"set({[f.name for f in features if f.kind == 'boolean']!r})",
        gaps="".join(
            f"\n    {f.name!r}: {literal(own)}," for f in features if (own := gap_readings(f))
        ),
        apart={
            f.name: types
            for f in features
            if (types := [CELL_TYPES[t].__name__ for t in f.tells_apart if t in CELL_TYPES])
        },
        times=", ".join(f"{f.name!r}: {_READERS[f.time]}" for f in features if f.time),
    )
    broken = [python.present([f.name], f"{python.column(f)} % 1") for f in features if f.whole]
    broken += [f"not ({python.condition(guard)})" for guard in flat.requirements]
    return [head.rstrip(), *(f'    if {test}:\n        return "invalid", None' for test in broken)]


def to_python(flat: Flat) -> str:
    """Return the source of a module whose `predict(row)` gives the graph's answer."""
    python = Python(flat.schema)
    lines = python_opening(python, flat)
    outcomes = [("undecided" if answer is None else "answer", answer) for answer in flat.answers]
    if (rules := flat.decision_list()) is not None:
        for condition, leaf in rules:
            lines += [
                f"    if {python.condition(condition)}:",
                f"        return {outcomes[leaf]!r}",
            ]
        return "\n".join([*lines, ""])
    lines += [
        f"    node = {flat.root}",
        "    while node in NODES:",
        "        test, if_false, if_true = NODES[node]",
        "        node = if_true if TESTS[test](x) else if_false",
        "    return OUTCOMES[node]\n\n",
        f"OUTCOMES = {outcomes!r}",
        "TESTS = {",
        *(f"    {k}: lambda x: {python.condition(test)}," for k, test in flat.graph.used_tests()),
        "}\nNODES = {",
        *(
            f"    {node}: ({test}, {low}, {high}),"
            for node, test, low, high in flat.graph.inner_nodes()
        ),
        "}\n",
    ]
    return "\n".join(lines)
