"""The flat decision graph that diagrams and trees lower to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.schema import Array, Rows, Schema

_COMPILED_FROM = 200_000  # rows, from which loading the compiled loop pays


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
        """The leaf that each row reaches."""
        if len(codes) >= _COMPILED_FROM and (intervals := self._intervals(schema)) is not None:
            from pyrulex.kernel import walk_intervals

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
        """Each test as `above < codes[:, feature] <= at_most`, if all have that form."""
        table = []
        for test in self.tests:
            if test.op not in ("var", "=", ">"):
                return None
            name, value = test.args[0], test.args[-1] if test.op != "var" else True
            if test.op == ">":
                table.append((schema.index[name], value, np.inf))
            else:
                code = schema[name].code(value)
                table.append((schema.index[name], np.nextafter(code, -np.inf), code))
        feature, above, at_most = np.array([*table, (0, 0, 0)], float).T
        return feature.astype(np.int32), above, at_most

    def reachable(self, roots: Sequence[int]) -> Array:
        """A mask of the nodes at or below `roots`."""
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


def _grouped(keys: Array, items: Array) -> list[tuple[int, Array]]:
    if not len(keys):
        return []
    least, most = int(keys.min()), int(keys.max())
    if least == most:
        return [(least, items)]
    order = np.argsort((keys - least).astype(np.min_scalar_type(most - least)), kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return list(zip([least, *keys[starts].tolist()], np.split(items[order], starts), strict=True))
