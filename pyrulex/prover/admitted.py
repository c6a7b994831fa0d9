"""The boxes that a formula admits. Prolog composes its diagram, and this walks down that."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.diagram.joined import join_rules
from pyrulex.prover.space import Part, Space, cell_parts

_FEW = 4  # boxes, which are searched one by one rather than first all at once


class Admitted:
    """A formula as a graph. Node 1 admits all inputs and node 0 none; any other tests a feature."""

    def __init__(
        self,
        formula: Constraint,
        schema: Schema,
        order: Sequence[str],
        timeout: float | None = None,
    ) -> None:
        """`formula` is resolved, and `order` has its features from the top down, among others."""
        self.branches, self.count = cache(self._branches), cache(self._count)
        mentioned = set(formula.features)
        self.schema, self.root = Schema(tuple(schema[n] for n in order if n in mentioned)), 1
        if not mentioned:
            self.root = int(formula.holds(Rows(schema, schema.example))[0])
            return
        nodes = join_rules(self.schema, [(formula, True)], timeout=timeout).nodes
        self.schema, self.root, self._levels = nodes.schema, nodes.roots[0], nodes.levels
        self._test, self._low, self._high = (
            a.tolist() for a in (nodes.graph.test, nodes.graph.low, nodes.graph.high)
        )

    def name(self, node: int) -> str:
        """The feature that a node tests."""
        return self._levels[self._test[node]][0].name

    def marks(self, schema: Schema) -> dict[int, Sequence[float]]:
        """The cuts of each number, by its position in `schema`."""
        return {
            schema.index[f.name]: f.cuts for f in self.schema.features if f.name in schema.index
        }

    def boxes(
        self,
        space: Space,
        node: int,
        box: Array,
        is_hopeless: Callable[[Array], bool],
        is_late: Callable[[], bool] = bool,
    ) -> Iterator[Array]:
        """The parts of a box that a node admits. Many are skipped at once if a box around them is
        hopeless. Once it is late, the rest come as the boxes around them, for the way down to
        the next admitted one can have very many dead ends."""
        stack = [(node, box)] * (node > 0)
        while stack:
            node, box = stack.pop()
            if node == 1 or is_late():
                yield box
                continue
            feature = space.schema.index[self.name(node)]
            parts = [
                (child, space.within(box, feature, part)) for part, child in self.branches(node)
            ]
            found = [(child, own) for child, own in parts if own is not None]
            if len(found) < 2 or self.count(node) <= _FEW or not is_hopeless(box):
                stack += found

    def _branches(self, node: int) -> list[tuple[Part, int]]:
        """The values of a node's feature that lead on, each with the node that they lead to."""
        feature, cells = self._levels[self._test[node]][0], dict[int, list[int]]()
        for cell in reversed(range(feature.cell_count)):
            child = node
            if node > 1 and self._levels[self._test[node]] == (feature, cell):
                child, node = self._high[node], self._low[node]
            cells.setdefault(child, []).append(cell)
        return [
            (part, child)
            for child, own in cells.items()
            if child
            for part in cell_parts(feature, own[::-1])
        ]

    def _count(self, node: int) -> int:
        """How many boxes a node admits, or else more than a few."""
        count, stack = 0, [node]
        while stack and count + len(stack) <= _FEW:
            if (node := stack.pop()) == 1:
                count += 1
            else:
                stack += [child for _, child in self.branches(node)]
        return count + len(stack)
