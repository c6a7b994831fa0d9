"""A result as one decision graph with answers at its leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex.constraints import TRUE, Constraint, word
from pyrulex.errors import InputError
from pyrulex.graph import Graph
from pyrulex.region import Region
from pyrulex.schema import Array, Rows, Schema


@dataclass(frozen=True, eq=False)
class Flat:
    """`answers` has one for each leaf, or None. They hold on the rows that satisfy `guard`.

    With `outputs`, an answer says whether that output is active, or is a tuple for several.
    """

    schema: Schema
    graph: Graph
    root: int
    answers: Sequence[Any]
    guard: Constraint = TRUE
    outputs: tuple[str, ...] = ()

    def walk(self, codes: Array) -> Array:
        """The leaf of each row. An invalid row is an error."""
        if self.guard != TRUE:
            refuse_invalid(
                self.guard, self.schema, codes, self.guard.holds(Rows(self.schema, codes))
            )
        return self.graph.walk(self.root, self.schema, codes)

    def paths(
        self, codes: Array | None = None
    ) -> Iterator[tuple[tuple[Constraint, ...], int, Array]]:
        """Each possible path's conditions and leaf; or those that rows take, with the rows."""
        return (path[1:] for path in self.routes(codes))

    def routes(
        self, codes: Array | None = None
    ) -> Iterator[tuple[str, tuple[Constraint, ...], int, Array]]:
        """The `paths`, each after its route: for each test, 1 if it holds and 0 if not."""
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
        """The number of paths, and the sum of their lengths."""
        graph = self.graph
        paths, lengths = [1] * graph.leaves, [0] * graph.leaves
        for low, high in zip(
            *(side[graph.leaves :].tolist() for side in (graph.low, graph.high)), strict=True
        ):
            paths.append(paths[low] + paths[high])
            lengths.append(lengths[low] + lengths[high] + paths[-1])
        return paths[self.root], lengths[self.root]

    def term_count(self) -> int | None:
        """The terms in all tests, if some test has several."""
        terms = [len(test.args[0]) if test.op == "linear" else 1 for test in self.graph.tests]
        return sum(terms) if sum(terms) > len(terms) else None

    def caption(self, leaf: int) -> str:
        answer = self.answers[leaf]
        if not self.outputs:
            return (
                "no answer"
                if answer is None
                else answer
                if isinstance(answer, str)
                else word(answer)
            )
        if len(self.outputs) == 1:
            return self.outputs[0] if answer else f"not {self.outputs[0]}"
        return ", ".join(name for name, on in zip(self.outputs, answer, strict=True) if on)


def refuse_invalid(constraint: Constraint, schema: Schema, codes: Array, valid: Array) -> None:
    for row in np.flatnonzero(~valid)[:1]:
        broken = constraint.violated(Rows(schema, codes[[row]]))
        raise InputError(f"row {row} is not a valid input: it violates {broken!s:.300}")
