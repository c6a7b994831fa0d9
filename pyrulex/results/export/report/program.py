"""Builds the data for the report's form: JSON, with the conditions as JavaScript functions."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from pyrulex.constraints import TRUE, Constraint, all_of
from pyrulex.constraints.formula import And, Implies
from pyrulex.constraints.region import Region, Span
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.errors import LimitError
from pyrulex.results.export.dialect import Dialect
from pyrulex.results.graph import Flat, Graph
from pyrulex.results.rule import IfThen

MAX_NODES = 300_000
_LOW_AGREEMENT = 0.75  # a rule with less gets a warning
Evidence = Mapping[str, Sequence[Any]]  # by route of a tree: its rows, their agreement, ...
Indicators = tuple[Graph, int, Mapping[Any, int]]


def doubt(support: int | None, agreement: float | None) -> str:
    """Say why a rule with this support and agreement may be wrong; empty if nothing suggests so."""
    if support == 0:
        return "no row supports it"
    is_low = agreement is not None and agreement < _LOW_AGREEMENT
    return "the model often disagrees" * is_low


class _Script(Dialect):
    """Writes conditions as JavaScript on an encoded row, so no user's text enters the code."""

    true, false = "true", "false"
    negation = "!({})"
    junctions: ClassVar = {"and": " && ", "or": " || "}
    operators: ClassVar = {"=": "==="}
    indicator = "Number({})"

    def column(self, feature: Feature) -> str:
        return f"x[{self.schema.index[feature.name]}]"

    def literal(self, value: Any) -> str:
        return repr(float(value))

    def is_missing(self, feature: Feature) -> str:
        return f"Number.isNaN({self.column(feature)})"

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        return f"{[feature.code(value) for value in values]}.includes({self.column(feature)})"


class Program:
    """Collects the conditions of one form, so that its JSON can refer to them by number.

    `used` has the names of the features that the form needs to answer a row.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.used: set[str] = set()
        self._numbers: dict[Constraint, int] = {}

    def number(self, condition: Constraint) -> int:
        """Register a condition for the report's JavaScript to evaluate, and return its index."""
        return self._numbers.setdefault(condition, len(self._numbers))

    def _columns(self, condition: Constraint) -> list[int]:
        return [self.schema.index[name] for name in condition.features]

    def checks(self, flat: Flat) -> list[dict[str, Any]]:
        """Describe as JSON the conditions that a valid row must meet, for the report's input form.

        Each has its index among the registered conditions, its features' columns and its text. They
        are in the order in which `predict` reports violations.
        """
        self.used.update(flat.guard.features)
        return [
            {"holds": self.number(part), "columns": self._columns(part), "text": f"{part!s:.300}"}
            for guard in flat.requirements
            for part in _blamable(guard)
        ]

    def rules(self, rules: Iterable[IfThen]) -> list[dict[str, Any]]:
        """Describe each rule as JSON: its condition's index, its text, and its support as text."""
        return [
            {"holds": self.number(all_of(r.conditions)), "text": str(r), "evidence": r.evidence}
            for r in rules
        ]

    def part(self, flat: Flat, label: str | None, evidence: Evidence) -> dict[str, Any]:
        """Describe a decision graph as JSON, so that the HTML report can predict typed-in rows.

        If the result has a tree for each label, `label` names the one that `flat` predicts.
        `evidence` maps each root-to-leaf path to its statistics, from which come the warnings on
        doubtful rules.
        """
        graph = flat.graph
        if len(graph) > MAX_NODES:
            raise LimitError(f"the graph has {len(graph):,} nodes, and a page takes {MAX_NODES:,}")
        self.used.update(name for _, test in graph.used_tests() for name in test.features)
        captions = [flat.caption(leaf) or "no output is active" for leaf in range(graph.leaves)]
        if label is not None:
            captions = [label if answer else f"not {label}" for answer in flat.answers]
        pairs = zip(flat.answers, captions, strict=True)
        doubts = {route: doubt(*own[:2]) for route, own in evidence.items()}
        return {
            "graph": self._graph(graph),
            "root": flat.root,
            "answers": [None if answer is None else caption for answer, caption in pairs],
            "on": None if label is None else list(map(bool, flat.answers)),
            "doubts": {"routes": doubts, "otherwise": doubt(0, None)} if evidence else None,
        }

    def rivals(self, flat: Flat, indicators: Indicators | None) -> dict[str, Any] | None:
        """Describe as JSON the BDDs that the HTML report uses to shorten its explanations.

        For each leaf of the decision graph `flat`, they give the valid inputs with a different
        answer; a condition that excludes none of those can be dropped. `indicators` is (BDD graph,
        root of the valid inputs, root for each label). Returns None if the BDDs are absent, too
        large or not needed.
        """
        if indicators is None or flat.outputs or len(indicators[0]) > MAX_NODES:
            return None
        if flat.guard == TRUE:  # no input is invalid, so the flat graph says as much
            return None
        graph, _, roots = indicators
        others = [[root for label, root in roots.items() if label != own] for own in flat.answers]
        return {"graph": self._graph(graph), "roots": others}

    def _graph(self, graph: Graph) -> dict[str, Any]:
        kept, places = np.unique(graph.test[graph.leaves :], return_inverse=True)
        return {
            "leaves": graph.leaves,
            "tests": [self._test(graph.tests[k]) for k in kept.tolist()],
            "test": [0] * graph.leaves + places.tolist(),
            "low": graph.low.tolist(),
            "high": graph.high.tolist(),
        }

    def _test(self, test: Constraint) -> dict[str, Any]:
        """Describe a decision node's test as JSON, for the report's input form.

        It gives the test's index among the registered conditions, its features' columns, its text,
        and in "sides" a description of the inputs that fail it and of those that pass.
        """
        return {
            "holds": self.number(test),
            "columns": self._columns(test),
            "text": str(test),
            "sides": [_side(region) for region in Region(self.schema).split(test)],
        }

    def script(self, data: Mapping[str, Any], explain: str) -> str:
        """Return the source of the JavaScript object that drives the report's input form.

        It has the fields of `data`, a function for each registered condition in `holds`, and in
        `explain` the given source of the function that explains a row.
        """
        dialect = _Script(self.schema)
        functions = ",\n".join(f"x => {dialect.condition(c)}" for c in self._numbers)
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        safe = text.replace("<", "\\u003c")
        return f"{{...{safe},\nholds: [{functions}],\nexplain: {explain}}}"


def _blamable(guard: Constraint) -> Iterator[Constraint]:
    """Split a constraint into the smallest parts that an error message can name as violated.

    A conjunction gives its operands, and `a -> (b and c)` gives `a -> b` and `a -> c`.
    """
    match guard:
        case And(parts):
            for part in parts:
                yield from _blamable(part)
        case Implies((condition, consequence)):
            yield from (Implies((condition, part)) for part in _blamable(consequence))
        case _:
            yield guard


def _side(region: Region | None) -> dict[str, Any] | None:
    """Describe as JSON the `region` of inputs that take one branch of a test; None if it is None.

    "text" has its conditions in words. For an interval, "span" has the lowest and the highest
    double in it, and whether it includes a missing value.
    """
    if region is None:
        return None
    side: dict[str, Any] = {"text": str(all_of(region.conditions()))}
    match list(region.known.values()):
        case [Span(low, high, gap)]:
            ends = [np.nextafter(code, by * np.inf) if by else code for code, by in (low, high)]
            side["span"] = [*np.nan_to_num(np.array(ends, float)).tolist(), bool(gap)]
    return side
