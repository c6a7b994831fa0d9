"""A diagram's nodes as arrays, and their trips to the engine and back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from pyrulex import engine
from pyrulex.constraints import Constraint, var
from pyrulex.data.schema import Array, Feature, Schema
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.rules.graph import Graph

MAX_NODES = 10_000_000  # by default


def feature_term(feature: Feature) -> Term:
    values = map(str, feature.values) if feature.kind == "category" else feature.values
    return Term("feature", feature.name, feature.kind, list(values))


def ladders(features: list[Feature]) -> list[tuple[Feature, int]]:
    """For each level, the feature and the position of the value that it asks for."""
    return [(f, value) for f in features for value in range(len(f.values) - 1, 0, -1)]


def output_key(position: int) -> str:
    """An output's name in the engine. No feature has a name like it."""
    return f"\0{position}"


def bit_set(flags: Array) -> int:
    """A bool array as one integer, with the first flag as its lowest bit."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@dataclass(frozen=True, eq=False)
class Nodes:
    """`packed` is the array of prolog/pyrulex/bdd/store.pl, laid out as in layout.pl.

    Its entry i is node i + 1. `valid` is the root of the constraint, and `roots` are the outputs'.
    With `classes`, exactly one output is active on each valid input.
    """

    schema: Schema
    order: tuple[str, ...]
    packed: Array
    valid: int
    roots: tuple[int, ...]
    classes: bool = False
    constructed: int | None = None

    @classmethod
    def from_term(cls, flat: Term, schema: Schema, classes: bool = False) -> Nodes:
        features, packed, valid, outputs, properties = flat.args
        return cls(
            schema,
            tuple(feature.args[0] for feature in features),
            np.fromstring(packed, np.int64, sep=" "),
            valid,
            tuple(output.args[1] for output in outputs),
            classes,
            {term.name: term.args[0] for term in properties}.get("constructed"),
        )

    def term(self) -> Term:
        features = [feature_term(self.schema[name]) for name in self.order]
        outputs = [Term("-", output_key(i), root) for i, root in enumerate(self.roots)]
        properties = [Term("inputs", self.schema.names), Term("classes", self.classes)]
        return Term("flat", features, self.packed, self.valid, outputs, properties)

    @cached_property
    def _key(self) -> str:
        return uuid4().hex

    def ask(self, question: Term | str) -> Any:
        """Put a question of prolog/pyrulex/bridge.pl to this diagram."""
        try:
            return engine.call(Term("ask", self._key, question))
        except engine.Forgotten:
            return engine.call(Term("keep_and_ask", self._key, self.term(), question))

    @cached_property
    def levels(self) -> list[tuple[Feature, int]]:
        return ladders([self.schema[name] for name in self.order])

    @cached_property
    def graph(self) -> Graph:
        tests: list[Constraint] = [
            var(f.name) if f.kind == "boolean" else var(f.name) == f.values[value]
            for f, value in self.levels
        ]
        test, low, high = _unpack(self.packed)
        test[:2] = len(tests)
        return Graph(tests, test, low, high, leaves=2)

    def holds(self, root: int, codes: Array) -> Array:
        return self.graph.walk(root, self.schema, codes) == 1

    def evaluate(self, codes: Array) -> Array:
        return np.column_stack([self.holds(root, codes) for root in self.roots])

    @cached_property
    def merged(self) -> tuple[Graph, int, list[list[int]]]:
        """One graph for all outputs on the valid inputs, its root, and each leaf's output flags."""
        packed, root, leaves = self.ask("decision_graph").args
        test, low, high = _unpack(np.fromstring(packed, np.int64, sep=" "))
        tests, first = self.graph.tests, [leaf.args[0] for leaf in leaves]
        order = np.concatenate([first, np.setdiff1d(np.arange(2, len(test)), first)])
        number = np.zeros(len(test), np.int32)
        number[order] = np.arange(len(order))
        graph = Graph(
            tests,
            np.minimum(test[order], len(tests)),
            number[low[order]],
            number[high[order]],
            len(first),
        )
        return graph, int(number[root]), [leaf.args[1] for leaf in leaves]


def pack(graph: Graph) -> Array:
    """A graph with the two leaves false and true, as the array of the engine."""
    if len(graph.tests) >= 0x7FFF:
        raise LimitError(f"the engine takes graphs of at most {0x7FFE:,} different tests")
    test, low, high = (part.astype(np.int64) for part in (graph.test, graph.low, graph.high))
    return np.concatenate([[0], ((test + 1) << 48 | low << 24 | high)[2:]])


def _unpack(packed: Array) -> tuple[Array, Array, Array]:
    packed = np.concatenate([[0], packed])
    level, low, high = ((packed >> shift & 0xFFFFFF).astype(np.int32) for shift in (48, 24, 0))
    return level - 1, low, high
