"""Split the inputs that satisfy a formula into boxes.

Prolog builds the formula's decision diagram. Each path to its true leaf is one box.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.diagram.joined import join_rules
from pyrulex.prover.space import Part, Space, cell_parts

_FEW = 4  # up to so many boxes are searched one by one, without first bounding their parent box


class FormulaBoxes:
    """The decision diagram of a formula, from which the boxes that satisfy it are read.

    Node 1 is the true leaf and node 0 the false leaf. Every other node tests a feature.

    Args:
        formula: A formula that has been resolved against `schema`.
        schema: The features.
        order: Feature names in the order of testing. Those not in the formula are ignored.
        timeout: The time limit for building the diagram, in seconds, or None.
    """

    def __init__(
        self,
        formula: Constraint,
        schema: Schema,
        order: Sequence[str],
        timeout: float | None = None,
    ) -> None:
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
        """Return the name of the feature that `node` tests."""
        return self._levels[self._test[node]][0].name

    def marks(self, schema: Schema) -> dict[int, Sequence[float]]:
        """Return the formula's thresholds for each feature, by its position in `schema`."""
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
        """Yield the parts of a box that satisfy the formula below a node.

        Args:
            space: The space that the boxes belong to.
            node: The node of the diagram to start from.
            box: The box to split.
            is_hopeless: Says whether a box can be skipped, with all its parts.
            is_late: Says whether time has run out. From then on the remaining boxes are yielded
                unsplit, and may hold inputs that fail the formula. Finding the next satisfying part
                could take very long, because of dead ends.
        """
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
        """List a node's branches as (values of its feature, child), except those to false."""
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
        """Count the boxes below a node. Counting stops once there are more than `_FEW`."""
        count, stack = 0, [node]
        while stack and count + len(stack) <= _FEW:
            if (node := stack.pop()) == 1:
                count += 1
            else:
                stack += [child for _, child in self.branches(node)]
        return count + len(stack)
