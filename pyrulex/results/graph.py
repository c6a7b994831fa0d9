"""Decision graphs in flat arrays. Trees and diagrams convert to them to predict and export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any

import numpy as np

from pyrulex.constraints import TRUE, Constraint, word
from pyrulex.constraints.formula import Among, Interval, Linear, Variable, all_of, conjuncts
from pyrulex.constraints.region import Region
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, UndecidedError

_COMPILED_FROM = 200_000  # with this many rows, the compiled loop is worth loading
_MAX_EXPORTED = 1_000_000  # nodes


@dataclass(frozen=True, eq=False)
class Graph:
    """Node i goes to `high[i]` where `tests[test[i]]` holds, and else to `low[i]`.

    The first `leaves` nodes are leaves, and their test is `len(tests)`. Along every edge the
    node's number falls and the test's number rises. Many nodes may share a test.
    """

    tests: Sequence[Constraint]
    test: Array
    low: Array
    high: Array
    leaves: int

    def __len__(self) -> int:
        return len(self.test)

    def walk(self, root: int, schema: Schema, codes: Array) -> Array:
        """Return the leaf that each encoded row reaches, starting from the node `root`."""
        if len(codes) >= _COMPILED_FROM and (intervals := self._intervals(schema)) is not None:
            from pyrulex.results.kernel import walk_intervals

            feature, above, at_most = (part[self.test] for part in intervals)
            children = np.column_stack([self.low, self.high]).astype(np.int32)
            children[: self.leaves] = np.arange(self.leaves)[:, None]
            return walk_intervals(codes, root, self.leaves, feature, above, at_most, children)
        at = np.full(len(codes), root, np.int32)
        waiting: defaultdict[int, list[Array]] = defaultdict(list)
        agenda = [int(self.test[root])]
        waiting[agenda[0]].append(np.arange(len(codes)))
        while agenda and (test := heappop(agenda)) < len(self.tests):
            rows = np.concatenate(waiting.pop(test))
            holds = self.tests[test].holds(Rows(schema, codes, rows))
            nodes = at[rows]
            at[rows] = nodes = np.where(holds, self.high[nodes], self.low[nodes])
            for following, group in _grouped(self.test[nodes], rows):
                if following not in waiting:
                    heappush(agenda, following)
                waiting[following].append(group)
        return at

    def _intervals(self, schema: Schema) -> tuple[Array, Array, Array] | None:
        """Convert the graph's tests to interval arrays, which the fast Numba traversal needs.

        Returns the arrays (feature, above, at_most), such that test k holds where `above[k] < x <=
        at_most[k]` for the encoded value x of column `feature[k]`. Returns None if some test cannot
        be written that way.
        """
        table = []
        for test in self.tests:
            match test:
                case Interval(name, _, None):
                    (op, low), *unlisted = test.code_comparisons(schema[name])
                    above = low if op == ">" else np.nextafter(low, -np.inf)
                    table.append(
                        (schema.index[name], above, unlisted[0][1] - 1 if unlisted else np.inf)
                    )
                case Variable(name):
                    table.append((schema.index[name], 0, 1))
                case Among(name, (value,), False) if np.isfinite(schema[name].code(value)):
                    code = schema[name].code(value)
                    table.append((schema.index[name], np.nextafter(code, -np.inf), code))
                case _:
                    return None
        feature, above, at_most = np.array([*table, (0, 0, 0)], float).T
        return feature.astype(np.int32), above, at_most

    def used_tests(self) -> list[tuple[int, Constraint]]:
        """Return (index, test) for each test that some node makes."""
        return [(k, self.tests[k]) for k in np.unique(self.test[self.leaves :]).tolist()]

    def inner_nodes(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield (node, test, low, high) for each node that is not a leaf, children first."""
        parts = (part[self.leaves :].tolist() for part in (self.test, self.low, self.high))
        return zip(range(self.leaves, len(self)), *parts, strict=True)

    def reachable(self, roots: Sequence[int]) -> Array:
        """Return a Boolean mask of the nodes that can be reached from `roots`, roots included."""
        seen = np.zeros(len(self), bool)
        frontier = np.unique(roots)
        scratch = np.empty(len(self), np.intp)
        while len(frontier):
            seen[frontier] = True
            inner = frontier[frontier >= self.leaves]
            children = np.concatenate([self.low[inner], self.high[inner]])
            children = children[~seen[children]]
            scratch[children] = places = np.arange(len(children))
            frontier = children[scratch[children] == places]  # each once, without sorting
        return seen

    def below(self, root: int) -> tuple["Graph", int]:
        """Drop the inner nodes that `root` does not reach. Return the new graph and its root."""
        kept = self.reachable([root])
        kept[: self.leaves] = True
        number = (np.cumsum(kept) - 1).astype(np.int32)
        low, high = number[self.low[kept]], number[self.high[kept]]
        return Graph(self.tests, self.test[kept], low, high, self.leaves), int(number[root])


def _grouped(keys: Array, items: Array) -> list[tuple[int, Array]]:
    """Group `items` by their integer `keys`, and return (key, items) in order of key."""
    if not len(keys):
        return []
    least, most = int(keys.min()), int(keys.max())
    if least == most:
        return [(least, items)]
    order = np.argsort((keys - least).astype(np.min_scalar_type(most - least)), kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return list(zip([least, *keys[starts].tolist()], np.split(items[order], starts), strict=True))


@dataclass(frozen=True, eq=False)
class Flat:
    """A decision graph together with its features, its answers and the rows that it accepts.

    Attributes:
        schema: The features.
        graph: The nodes.
        root: The node at which every row starts.
        answers: The answer of each leaf. None marks a leaf whose rows are valid but undecided.
        guard: What a valid row must meet, besides lying within the schema's ranges.
        outputs: The names of the model's on/off outputs, if it has such. An answer is then a truth
            value, or a tuple of them for several outputs.
    """

    schema: Schema
    graph: Graph
    root: int
    answers: Sequence[Any]
    guard: Constraint = TRUE
    outputs: tuple[str, ...] = ()

    @property
    def requirements(self) -> Sequence[Constraint]:
        """The conditions that a valid row must meet: the features' ranges and the constraint."""
        return conjuncts(all_of([*map(range_condition, self.schema.ranged), self.guard]))

    def valid(self, codes: Array) -> Array:
        """Return a Boolean mask of the encoded rows that are in range and meet the guard."""
        return self.guard.holds(Rows(self.schema, codes)) & self.schema.in_range(codes)

    def walk(self, codes: Array) -> Array:
        """Return the leaf that each encoded row reaches. An invalid row raises an InputError."""
        if self.guard != TRUE or self.schema.ranged:
            refuse_invalid(self.guard, self.schema, codes, self.valid(codes))
        return self.graph.walk(self.root, self.schema, codes)

    def undecided(self, leaves: Array) -> Array:
        """Return a Boolean mask of the given leaves that have no answer."""
        return np.array([answer is None for answer in self.answers])[leaves]

    def paths(
        self, codes: Array | None = None
    ) -> Iterator[tuple[tuple[Constraint, ...], int, Array]]:
        """Yield (conditions, leaf, row indices) for each feasible path from the root to a leaf.

        With encoded rows `codes`, only the paths that some row takes are given.
        """
        return (path[1:] for path in self.routes(codes))

    def routes(
        self, codes: Array | None = None
    ) -> Iterator[tuple[str, tuple[Constraint, ...], int, Array]]:
        """Yield (route, conditions, leaf, row indices) for each feasible path from root to leaf.

        A route is a string with "1" for each test that holds on the path and "0" for each that
        fails. With encoded rows `codes`, only the paths that some row takes are given.
        """
        graph, everyone = self.graph, np.arange(0 if codes is None else len(codes))
        stack = [("", self.root, Region(self.schema), everyone)]
        while stack:
            route, node, region, rows = stack.pop()
            if codes is not None and not len(rows):
                continue
            if node < graph.leaves:
                yield route, region.conditions(), node, rows
                continue
            test = graph.tests[graph.test[node]]
            holds = rows > 0 if codes is None else test.holds(Rows(self.schema, codes, rows))
            sides = (int(graph.low[node]), rows[~holds]), (int(graph.high[node]), rows[holds])
            for turn, (child, own), part in zip("01", sides, region.split(test), strict=True):
                if part is not None:
                    stack.append((route + turn, child, part, own))

    def path_counts(self) -> tuple[int, int]:
        """Return the number of paths from the root to a leaf, and the sum of their lengths."""
        graph = self.graph
        paths, lengths = [1] * graph.leaves, [0] * graph.leaves
        for _, _, low, high in graph.inner_nodes():
            paths.append(paths[low] + paths[high])
            lengths.append(lengths[low] + lengths[high] + paths[-1])
        return paths[self.root], lengths[self.root]

    def decision_list(self) -> list[tuple[Constraint, int]] | None:
        """Convert the graph to a decision list of (condition, leaf number) pairs, one per path.

        The first pair whose condition holds applies. Returns None if the list would be much larger
        than the graph, and raises a LimitError if the graph itself is too large to export.
        """
        nodes = len(self.graph)
        if nodes > _MAX_EXPORTED:
            raise LimitError(f"the graph has {nodes:,} nodes; an export takes {_MAX_EXPORTED:,}")
        if self.path_counts()[1] > 12 * nodes:
            return None
        return [(all_of(conditions), leaf) for conditions, leaf, _ in self.paths()]

    def term_count(self) -> int | None:
        """Count the summands in all the graph's tests, as a measure of an oblique tree's size.

        A test that is not linear counts as one. Returns None if that total is no more than the
        number of tests, since it then adds no information.
        """
        terms = [len(test.terms) if isinstance(test, Linear) else 1 for test in self.graph.tests]
        return sum(terms) if sum(terms) > len(terms) else None

    def caption(self, leaf: int) -> str:
        """Return a leaf's answer as text, for a picture or a report."""
        answer = self.answers[leaf]
        if answer is None:
            return "not covered"
        if not self.outputs:
            return answer if isinstance(answer, str) else word(answer)
        if len(self.outputs) == 1:
            return self.outputs[0] if answer else f"not {self.outputs[0]}"
        return ", ".join(name for name, on in zip(self.outputs, answer, strict=True) if on)


def range_condition(feature: Feature) -> Constraint:
    """Return the condition that a feature is within its range, or missing if it may be."""
    ends = feature.range or (-np.inf, np.inf)
    low, high = (feature.value(end) if np.isfinite(end) else None for end in ends)
    if low is None and high is None:
        return TRUE
    inside = Interval(feature.name, low, high)
    return inside | Variable(feature.name).is_missing() if feature.missing else inside


def refuse_invalid(constraint: Constraint, schema: Schema, codes: Array, valid: Array) -> None:
    """Raise an InputError for the first invalid row, saying what it violates.

    `valid` is a mask over the encoded rows `codes`; if it is all true, nothing happens. The cause
    is looked for in the ranges of `schema` and in `constraint`.
    """
    for row in np.flatnonzero(~valid)[:1]:
        start, own = f"row {row} is not a valid input", Rows(schema, codes[[row]])
        broken = all_of([*map(range_condition, schema.ranged), constraint])
        if not broken.holds(own)[0]:
            raise InputError(f"{start}: it violates {broken.violated(own)!s:.300}")
        for name in (f.name for f in schema.ranged if not f.admits(own.column(f.name))[0]):
            raise InputError(f"{start}: {name!r} must be a whole number")
        raise InputError(start)


def refuse_undecided(undecided: Array, cause: str) -> None:
    """Raise an UndecidedError for the first row in the mask `undecided`, if there is one."""
    for row in np.flatnonzero(undecided)[:1]:
        raise UndecidedError(f"row {row} is not covered: {cause}")
