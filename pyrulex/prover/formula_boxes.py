"""Split the inputs that satisfy a formula into boxes.

Prolog builds the formula's decision diagram. Each path to its true leaf is one box.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.diagram.joined import join_rules
from pyrulex.errors import LimitError
from pyrulex.prover.limits import Limit, between, is_contradictory
from pyrulex.prover.space import Part, Space, cell_parts

_FEW = 4  # up to so many boxes are searched one by one, without first bounding their parent box


Cube = tuple[tuple[str, tuple[int, ...]], ...]  # some features, each with the cells that it allows


class Way(NamedTuple):
    """The inputs that satisfy the formula below a `node` and meet some linear `limits`.

    `facts` are the limits that the answers in those always meet.
    """

    node: int
    limits: Sequence[Limit] = ()
    facts: Sequence[Limit] = ()

    def may_meet(self, space: Space, box: Array) -> bool:
        """Return whether an input in `box` may meet this case's linear inequalities, `self.limits`.

        False is proven in exact arithmetic, while True only means that no contradiction was found.
        """
        index = space.schema.index
        names = dict.fromkeys(n for limit in self.limits for n in limit.weights if n in index)
        ends = [limit for n in names for limit in between([n], *space.ends(box, index[n]))]
        return not (names and is_contradictory([*self.limits, *self.facts, *ends]))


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
        way: Way,
        box: Array,
        is_hopeless: Callable[[Array], bool],
        is_late: Callable[[], bool] = bool,
    ) -> Iterator[Array]:
        """Yield the parts of a box in which an input may take this way.

        Args:
            space: The space that the boxes belong to.
            way: The node of the diagram to start from, and the limits to meet.
            box: The box to split.
            is_hopeless: Says whether a box can be skipped, with all its parts.
            is_late: Says whether time has run out. From then on the remaining boxes are yielded
                unsplit, and may hold inputs that fail the formula. Finding the next satisfying part
                could take very long, because of dead ends.
        """
        stack = [(way.node, box)] * (way.node > 0)
        while stack:
            node, box = stack.pop()
            if node == 1 or is_late():
                if way.may_meet(space, box):
                    yield box
                continue
            feature = space.schema.index[self.name(node)]
            parts = [
                (child, space.within(box, feature, part)) for part, child in self.branches(node)
            ]
            found = [(child, own) for child, own in parts if own is not None]
            if len(found) < 2 or self.count(node) <= _FEW or not is_hopeless(box):
                stack += found

    def cover(self, names: Collection[str], budget: Budget) -> list[tuple[dict[str, Part], int]]:
        """Rewrite the formula as a disjunction of cases on the features `names`.

        The decision diagram must test those features first. Its paths are disjoint, and so repeat
        the negations of earlier tests. Here each condition is widened, or dropped, as far as the
        formula allows.

        Return for each case (the allowed values of some of those features, the diagram node that
        the other features must satisfy).
        """

        def is_named(node: int) -> bool:
            return node > 1 and self.name(node) in names

        @cache
        def implies(cube: Cube, rest: int, node: int) -> bool:
            if not is_named(node):
                return node in (1, rest)
            children = self._children(node)
            cells = dict(cube).get(self.name(node), range(len(children)))
            return all(implies(cube, rest, child) for child in {children[c] for c in cells})

        @cache
        def cubes(node: int) -> list[tuple[Cube, int]]:
            if not is_named(node):
                return [((), node)] * (node > 0)
            name, children = self.name(node), self._children(node)
            found: list[tuple[Cube, int]] = []
            for child in dict.fromkeys(children):
                for cube, rest in cubes(child):
                    if budget.left < 0 and len(found) > _FEW:
                        raise LimitError("the time ran out while the formula was split into cases")
                    allowed = [own == child or implies(cube, rest, own) for own in children]
                    if all(allowed):
                        found.append((cube, rest))
                        continue
                    for run in _runs(allowed, self.schema[name].discrete):
                        if child in (children[cell] for cell in run):
                            found.append((((name, run), *cube), rest))
            return list(dict.fromkeys(found))

        return [
            ({name: cell_parts(self.schema[name], cells)[0] for name, cells in cube}, rest)
            for cube, rest in cubes(self.root)
        ]

    def _children(self, node: int) -> list[int]:
        """List the diagram node that follows `node` for each value or interval of its feature."""
        feature, children = self._levels[self._test[node]][0], []
        for cell in reversed(range(feature.cell_count)):
            child = node
            if node > 1 and self._levels[self._test[node]] == (feature, cell):
                child, node = self._high[node], self._low[node]
            children.append(child)
        return children[::-1]

    def _branches(self, node: int) -> list[tuple[Part, int]]:
        """List a node's branches as (values of its feature, child), except those to false."""
        feature, cells = self._levels[self._test[node]][0], dict[int, list[int]]()
        for cell, child in reversed(list(enumerate(self._children(node)))):
            cells.setdefault(child, []).append(cell)
        return [
            (part, child)
            for child, own in cells.items()
            if child
            for part in cell_parts(feature, own[::-1])
        ]

    def _count(self, node: int) -> int:
        """Count the paths from a decision diagram `node` to true, each of which is a box of inputs.

        Counting stops early once there are more than `_FEW`.
        """
        count, stack = 0, [node]
        while stack and count + len(stack) <= _FEW:
            if (node := stack.pop()) == 1:
                count += 1
            else:
                stack += [child for _, child in self.branches(node)]
        return count + len(stack)


def _runs(allowed: Sequence[bool], is_discrete: bool) -> list[tuple[int, ...]]:
    """Group the indices of a feature's `allowed` cells (values or intervals) into tuples.

    A discrete feature gives one tuple, and a numeric one a tuple for each run of adjacent cells.
    """
    if is_discrete:
        return [tuple(cell for cell, is_allowed in enumerate(allowed) if is_allowed)]
    runs = groupby(range(len(allowed)), allowed.__getitem__)
    return [tuple(cells) for is_allowed, cells in runs if is_allowed]
