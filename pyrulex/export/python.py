"""A Python function with no dependencies."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyrulex.data.feature import Feature
from pyrulex.export.dialect import Dialect, guards, inner_nodes, short_rules, used_tests
from pyrulex.rules.graph import Flat

_HEAD = '''\
"""Rules exported by pyrulex."""

# For each feature, its possible values, or None for any number.
FEATURES = {{
{features}}}
# The features that also take true and false.
FLAGS = {flags}
TRUTH = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)


def read(name, value):
    """The value as the rules test it, or None if the feature cannot have it."""
    values = FEATURES[name]
    if name in FLAGS and str(value).lower() in TRUTH:
        return TRUTH[str(value).lower()]
    try:
        if values is None or name in FLAGS:
            value = float(value)
        if values is None:
            return value if value - value == 0 else None
        # NumPy would compare a float32 in its own precision.
        return values[values.index(value.item() if hasattr(value, "item") else value)]
    except (TypeError, ValueError, OverflowError):
        return None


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


class _Python(Dialect):
    true, false = "True", "False"
    negation = "not ({})"
    junctions: ClassVar = {"and": " and ", "or": " or "}
    operators: ClassVar = {"=": "=="}
    indicator = "bool({})"

    def column(self, feature: Feature) -> str:
        return f"x[{feature.name!r}]"

    def literal(self, value: Any) -> str:
        return repr(value)

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        if len(values) == 1:
            return self.compare(self.column(feature), "=", values[0])
        return f"{self.column(feature)} in {tuple(values)!r}"


def to_python(flat: Flat) -> str:
    python = _Python(flat.schema)
    features = "".join(
        f"    {f.name!r}: {f.spellings if f.kind == 'boolean' else f.values or None!r},\n"
        for f in flat.schema.features
    )
    flags = [f.name for f in flat.schema.features if f.kind == "boolean"]
    lines = [_HEAD.format(features=features, flags=f"set({flags!r})").rstrip()]
    broken = [f"{python.column(f)} % 1" for f in flat.schema.features if f.whole]
    broken += [f"not ({python.condition(guard)})" for guard in guards(flat)]
    lines += [f'    if {test}:\n        return "invalid", None' for test in broken]
    outcomes = [("undecided" if answer is None else "answer", answer) for answer in flat.answers]
    if (rules := short_rules(flat)) is not None:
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
        *(f"    {k}: lambda x: {python.condition(test)}," for k, test in used_tests(flat)),
        "}\nNODES = {",
        *(f"    {node}: ({test}, {low}, {high})," for node, test, low, high in inner_nodes(flat)),
        "}\n",
    ]
    return "\n".join(lines)
