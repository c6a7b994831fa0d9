"""A diagram's nodes as arrays, and their translation to and from Prolog terms."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import Budget, time_limit
from pyrulex._util.progress import phase
from pyrulex.constraints import Constraint, all_of, var
from pyrulex.constraints.builders import code_bound, cut_test
from pyrulex.constraints.formula import Among, Interval
from pyrulex.constraints.terms import from_term, to_term, value_term
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, Array, Special
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.results.graph import Graph

MAX_NODE_COUNT = 1 << 24  # a child's number has 24 bits
# Seconds of loading a diagram that are not timed, so that a question always gets about as many.
_GRACE = 0.4


def feature_term(feature: Feature) -> Term:
    """Describe a feature to Prolog: its name, its kind, and its values or its range and cuts."""
    cells: Any = list(feature.values)
    if feature.range is not None:
        # Python writes an infinite end as inf or -inf, which is how cells.pl takes it.
        cells = Term("range", *feature.range, feature.cuts)
    elif feature.kind == "category":
        cells = list(map(value_term, cells))
    term = Term("feature", feature.name, "ranked" if feature.ranked else feature.kind, cells)
    return Term("or_missing", term) if feature.gap_is_nan else term


def formula_term(formula: Constraint, schema: Schema) -> Any:
    """Translate a formula, already checked against `schema`, into a Prolog term.

    Dates become the numbers that encode them.
    """

    def coded(test: Constraint) -> Constraint:
        if not isinstance(test, Among | Interval) or not (feature := schema[test.name]).time:
            return test
        if isinstance(test, Among):
            codes = (v if v is MISSING else feature.code(v) for v in test.values)
            return replace(test, values=tuple(codes))
        low, high = (end and feature.code(end) for end in (test.low, test.high))
        return replace(test, low=low, high=high)

    return to_term(formula.substitute(coded) if any(f.time for f in schema.features) else formula)


def term_formula(term: Any, schema: Schema) -> Constraint:
    """Translate a rule's condition from a Prolog term into a formula over `schema`'s features."""

    def decoded(test: Constraint) -> Constraint:
        if isinstance(test, Interval) and (feature := schema[test.name]).time:
            return all_of(code_bound(feature, op, code) for op, code in test.comparisons)
        if isinstance(test, Among) and schema[test.name].kind == "category":
            # The engine knows a category by its text, which tells "2" from a listed 2.0.
            feature = schema[test.name]
            codes = (feature.code(v if isinstance(v, Special) else str(v)) for v in test.values)
            values = (
                feature.value(c) if c == c else v for v, c in zip(test.values, codes, strict=True)
            )
            return replace(test, values=tuple(values))
        return test

    return from_term(term).substitute(decoded).resolve(schema)


def with_cuts(schema: Schema, features: list[Term]) -> Schema:
    """Return `schema` with the thresholds (`cuts`) that Prolog chose for each numeric feature.

    `features` has Prolog's feature terms, which list the intervals between those thresholds.
    """
    cuts = {
        name: tuple([cell.args[1] for cell in cells if cell.name == "cell"][:-1])
        for name, _, cells in (feature.args for feature in features)
        if schema[name].range
    }
    own = (replace(f, cuts=cuts[f.name]) if f.name in cuts else f for f in schema.features)
    return replace(schema, features=tuple(own))


def ladders(features: list[Feature]) -> list[tuple[Feature, int]]:
    """List the (feature, cell index) that each BDD level tests, for features in variable order.

    A cell is one of a feature's values, or an interval between its thresholds. A feature with k
    cells has k - 1 levels, which test the cells from k - 1 down to 1.
    """
    return [(f, cell) for f in features for cell in range(f.cell_count - 1, 0, -1)]


def cell_test(feature: Feature, cell: int) -> Constraint:
    """Build the condition that a feature has the value or interval with the index `cell`.

    For an ordered feature, the condition also holds for all higher values.
    """
    name = var(feature.name)
    if not _in_order(feature, cell):
        value = feature.cell_values[cell]
        return name if feature.kind == "boolean" and value is True else name == value
    if feature.ranked:
        return name >= feature.values[cell]
    return cut_test(feature, (feature.values or feature.cuts)[cell - 1])


def _in_order(feature: Feature, cell: int) -> bool:
    """Return whether a feature's value can be tested with a threshold, rather than equality.

    `cell` is the index of the value, or of an interval of values. The result is false for an
    unordered feature, for a missing value, and for the catch-all category OTHER.
    """
    return feature.ordered and not isinstance(feature.cell_values[cell], Special)


def output_key(position: int) -> str:
    """Return Prolog's name for the output at `position`. It cannot clash with a feature's."""
    return f"\0{position}"


def bit_set(flags: Array) -> int:
    """Pack a bool array into one integer, with the first flag as its lowest bit."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of a BDD with several roots, in the form in which Prolog stores them.

    Attributes:
        schema: the features.
        order: their names, from the top of the diagram down.
        packed: one integer for each node (see `pack_fields`). Entry i is node i + 1.
        valid: the root of the constraint.
        roots: the root of each output.
        classes: whether exactly one output is active on each valid input that has an answer.
        constructed: how many nodes the extraction made, if that is known.
        undecided: the root of the valid inputs that have no answer.
    """

    schema: Schema
    order: tuple[str, ...]
    packed: Array
    valid: int
    roots: tuple[int, ...]
    classes: bool = False
    constructed: int | None = None
    undecided: int = 0

    @classmethod
    def from_term(cls, flat: Term, schema: Schema, classes: bool = False) -> Nodes:
        """Read the nodes from Prolog's `flat/5` term, whose features are those of `schema`."""
        features, packed, valid, outputs, properties = flat.args
        known = {term.name: term.args[0] for term in properties}
        return cls(
            schema,
            tuple(feature.args[0] for feature in features),
            np.fromstring(packed, np.int64, sep=" "),
            valid,
            tuple(output.args[1] for output in outputs),
            classes,
            known.get("constructed"),
            known.get("undecided_root", 0),
        )

    def term(self) -> Term:
        """Convert this BDD to the Prolog term `flat/5`, from which the Prolog engine loads it."""
        features = [feature_term(self.schema[name]) for name in self.order]
        outputs = [Term("-", output_key(i), root) for i, root in enumerate(self.roots)]
        properties = [
            Term("inputs", self.schema.names),
            Term("classes", self.classes),
            Term("undecided_root", self.undecided),
        ]
        return Term("flat", features, self.packed, self.valid, outputs, properties)

    @cached_property
    def _key(self) -> str:
        return uuid4().hex

    def timed(self, timeout: float | None) -> AbstractContextManager[None]:
        """Load the diagram into Prolog; return a context that limits queries to `timeout` seconds.

        The first 0.4 seconds of loading do not count. A timeout kills the Prolog process, and if
        its restart counted against the next query, no query with a short limit could ever finish.
        """
        if timeout is None:
            return time_limit(None)
        budget = Budget.of(timeout)
        self.ask("ready")
        return time_limit(timeout, spent=max(0, timeout - max(budget.left, 0) - _GRACE))

    @phase("querying the diagram", vague=True)
    def ask(self, question: Term | str, timeout: float | None = None) -> Any:
        """Send Prolog a question about this diagram (see bridge.pl), and return the reply."""
        with self.timed(timeout):
            try:
                return engine.call(Term("ask", self._key, question))
            except engine.Forgotten:
                return engine.call(Term("keep_and_ask", self._key, self.term(), question))

    @cached_property
    def levels(self) -> list[tuple[Feature, int]]:
        """The (feature, index of a value or interval) that each BDD level tests, top first."""
        return ladders([self.schema[name] for name in self.order])

    @cached_property
    def graph(self) -> Graph:
        """The BDD as a `Graph` of arrays, with all of Prolog's nodes, even redundant ones."""
        tests = [cell_test(feature, cell) for feature, cell in self.levels]
        test, low, high = _unpack(self.packed)
        test[:2] = len(tests)
        return Graph(tests, test, low, high, leaves=2)

    @cached_property
    def lean(self) -> tuple[Graph, Array]:
        """The BDD without its redundant threshold tests, as a pair (graph, node map).

        For example, "x > 5, or else x > 4" becomes "x > 4". The map is an array that gives, for
        each original node, the equivalent node of the new graph.
        """
        return self._bypassed(self.graph)

    @property
    def outcomes(self) -> tuple[int, ...]:
        """The root nodes of the outputs' BDDs, then that of the undecided inputs if any exist."""
        return (*self.roots, self.undecided) if self.undecided else self.roots

    def shown(self) -> Array:
        """Return a mask of the nodes that the user sees as the diagram.

        They are those that the roots of the outputs and of the undecided inputs reach, once
        redundant threshold tests are bypassed.
        """
        graph, stand_in = self.lean
        return graph.reachable(stand_in[list(self.outcomes)].tolist())

    def holds(self, root: int, codes: Array) -> Array:
        """Evaluate the BDD at `root` on each encoded row. A row outside the ranges gives False."""
        graph, stand_in = self.lean
        reached = graph.walk(int(stand_in[root]), self.schema, codes)
        return (reached == 1) & self.schema.in_range(codes)

    def evaluate(self, codes: Array) -> Array:
        """Evaluate every output's BDD on the encoded rows, as a bool array (rows, outputs)."""
        return np.column_stack([self.holds(root, codes) for root in self.roots])

    @cached_property
    def merged(self) -> tuple[Graph, int, list[list[int]]]:
        """All outputs' BDDs combined into one multi-terminal graph, as (graph, root, leaf flags).

        It is meant for valid inputs only. Each leaf has a list of 0/1 flags: the first says that
        the leaf has no answer, and the others say which outputs are active.
        """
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
        graph, stand_in = self._bypassed(graph)
        return *graph.below(int(stand_in[number[root]])), [leaf.args[1] for leaf in leaves]

    def _bypassed(self, graph: Graph) -> tuple[Graph, Array]:
        """Redirect edges past each redundant test: "x > 5, or else x > 4" is just "x > 4".

        Returns the new graph, in which nodes keep their numbers, and an array that maps each node
        to the first node that is needed from there on.
        """
        stand_in = np.arange(len(graph), dtype=np.int32)
        # Whether the next level tests the same ordered feature; the last entry is the leaves'.
        goes_on = np.array([*(_in_order(f, cell) and cell > 1 for f, cell in self.levels), False])
        if not goes_on.any():
            return graph, stand_in
        owner = np.array([*(self.schema.index[f.name] for f, _ in self.levels), -1])[graph.test]
        low, high = graph.low, graph.high
        needless = goes_on[graph.test] & (owner[low] == owner) & (high[low] == high)
        stand_in[needless] = low[needless]
        while needless[stand_in].any():
            stand_in = stand_in[stand_in]
        return replace(graph, low=stand_in[low], high=stand_in[high]), stand_in


def pack_fields(level: Any, low: Any, high: Any) -> Any:
    """Pack a node's level and children into one integer; or those of many, from int64 arrays."""
    return level << 48 | low << 24 | high


def unpack_fields(packed: Array) -> tuple[Array, Array, Array]:
    """Return the levels, low children and high children of packed nodes. The top level is 1."""
    return packed >> 48, packed >> 24 & 0xFFFFFF, packed & 0xFFFFFF


def pack(graph: Graph) -> Array:
    """Pack a graph whose two leaves are false and true into the node array that Prolog takes."""
    if len(graph.tests) >= 0x7FFF:
        raise LimitError(f"the engine takes graphs of at most {0x7FFE:,} different tests")
    test, low, high = (part.astype(np.int64) for part in (graph.test, graph.low, graph.high))
    return np.concatenate([[0], pack_fields(test + 1, low, high)[2:]])


def canonical(nodes: Nodes) -> Nodes:
    """Return the same BDD with its nodes renumbered, independently of how it was built."""
    graph, roots = nodes.graph, [nodes.valid, *nodes.roots, nodes.undecided]
    inner = np.flatnonzero(graph.reachable(roots)[2:]) + 2
    inner = inner[np.argsort(-graph.test[inner].astype(np.int16), kind="stable")]
    number, size = np.arange(len(graph)), 2
    levels, pairs = [np.zeros(2, int)], [np.zeros(2, np.int64)]
    for own in (
        np.split(inner, np.flatnonzero(np.diff(graph.test[inner])) + 1) if len(inner) else ()
    ):
        low, high = number[graph.low[own]], number[graph.high[own]]
        number[own], needed = low, low != high
        distinct, position = np.unique((low << 32 | high)[needed], return_inverse=True)
        number[own[needed]] = size + position
        levels.append(np.full(len(distinct), graph.test[own[0]]))
        pairs.append(distinct)
        size += len(distinct)
    both, (valid, *rest, undecided) = np.concatenate(pairs), number[roots].tolist()
    packed = pack(Graph((), np.concatenate(levels), both >> 32, both & 0xFFFFFFFF, 2))
    return replace(nodes, packed=packed, valid=valid, roots=tuple(rest), undecided=undecided)


def _unpack(packed: Array) -> tuple[Array, Array, Array]:
    """Split Prolog's node array into the test, low child and high child of each node."""
    packed = np.concatenate([[0], packed])
    level, low, high = (part.astype(np.int32) for part in unpack_fields(packed))
    return level - 1, low, high
