"""One SQL CASE expression over columns named as the features. An invalid row gets NULL."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyrulex.export.dialect import Dialect, guards, inner_nodes, short_rules, used_tests
from pyrulex.flat import Flat
from pyrulex.schema import Feature


class _Sql(Dialect):
    true, false = "1 = 1", "1 = 0"
    negation = "NOT ({})"
    junctions: ClassVar = {"and": " AND ", "or": " OR "}
    indicator = "CASE WHEN {} THEN 1 ELSE 0 END"

    def column(self, feature: Feature) -> str:
        return '"' + feature.name.replace('"', '""') + '"'

    def literal(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return "NULL" if value is None else str(value).upper()
        if isinstance(value, int | float):
            return repr(value)
        return "'" + str(value).replace("'", "''") + "'"

    def is_on(self, feature: Feature) -> str:
        return f"CAST({self.column(feature)} AS INTEGER) > 0"

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        if len(values) == 1:
            return self.compare(self.column(feature), "=", values[0])
        return f"{self.column(feature)} IN ({', '.join(map(self.literal, values))})"

    def impossible(self, feature: Feature) -> str:
        column = self.column(feature)
        if feature.kind == "boolean":
            return f"{column} IS NULL OR CAST({column} AS INTEGER) NOT IN (-1, 0, 1)"
        if feature.discrete:
            return f"{column} IS NULL OR NOT ({self.among(feature, feature.values)})"
        return f"{column} IS NULL"


def to_sql(flat: Flat) -> str:
    sql = _Sql(flat.schema)
    answers = [
        sql.literal(flat.caption(leaf) if isinstance(answer, tuple) else answer)
        for leaf, answer in enumerate(flat.answers)
    ]
    invalid = [sql.impossible(feature) for feature in flat.schema.features]
    invalid += [f"NOT ({sql.condition(guard)})" for guard in guards(flat)]
    lines = ["CASE", *(f"  WHEN {test} THEN NULL" for test in invalid)]
    if (rules := short_rules(flat)) is not None:
        lines += [f"  WHEN {sql.condition(c)} THEN {answers[leaf]}" for c, leaf in rules]
        return "\n".join([*lines, "END"])
    # An expression cannot share its parts, so a recursive query steps through the nodes.
    at = "node"
    while at in (name.lower() for name in flat.schema.names):
        at += "_"
    tests = {k: sql.condition(test) for k, test in used_tests(flat)}
    steps = [
        f"WHEN {at} = {node} THEN CASE WHEN {tests[test]} THEN {high} ELSE {low} END"
        for node, test, low, high in inner_nodes(flat)
    ]
    lines += [
        f"  ELSE CASE (WITH RECURSIVE walk({at}) AS (SELECT {flat.root} UNION ALL SELECT",
        _search(steps, flat.graph.leaves, at),
        f"  FROM walk WHERE {at} >= {flat.graph.leaves}) SELECT MIN({at}) FROM walk)",
        *(f"    WHEN {leaf} THEN {answer}" for leaf, answer in enumerate(answers)),
    ]
    return "\n".join([*lines, "  END", "END"])


def _search(steps: list[str], first: int, at: str) -> str:
    """A CASE that finds the step of node `at` by ranges, sixteen at a time."""
    if len(steps) > 16:
        size = -(-len(steps) // 16)
        steps = [
            f"WHEN {at} < {first + i + size} THEN {_search(steps[i : i + size], first + i, at)}"
            for i in range(0, len(steps), size)
        ]
    return "\n    ".join(["CASE", *steps]) + " END"
