"""Running the compiled search in slices, so that it keeps to its time and Ctrl-C can stop it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array
from pyrulex.prover.kernel.problem import Distance, Goal, Net, Query
from pyrulex.prover.kernel.search import EXHAUSTED, FOUND, PAUSED, POINT, search
from pyrulex.prover.kernel.workspace import (
    FIRST_PROGRESS,
    Tuning,
    as_node,
    new_progress,
    node_size,
    workspace,
)
from pyrulex.prover.space import Space

MOST_BOXES = 256  # that a search can start with
_SLICE = 2e8  # multiplications between looks at the clock, which take some hundredths of a second
_SHORT = 256  # nodes, after which the attack also starts from rows of X
_BATCH = 64  # the most points that the model is asked about at once
_SLIVERS = 64  # that the model is asked about, before a search looks only further from the boundary
_COPIES = 67  # rows that fill a library's vectorised blocks, and leave some over


class Solver:
    """A network on a space, with the arrays that its searches work in. It runs one at a time.

    Attributes:
        distance: what a search for the nearest input measures. It is 0 for any other search.
        slice: how many nodes take a few hundredths of a second.
    """

    def __init__(
        self, space: Space, net: Net, start_rows: Callable[[], Array] | None = None
    ) -> None:
        """Allocate what a branch-and-bound search of `net` over the inputs in `space` needs.

        `start_rows` returns valid, encoded rows, from which the gradient attack of a long search
        may start.
        """
        self.space, self.net, self.start_rows = space, net, start_rows
        self.work, self.progress = workspace(space.axes, net, 1), new_progress()
        slots, units = len(space.slots), len(net.bias)
        zeros = np.zeros(slots)
        self.distance = Distance(
            zeros, zeros, zeros, np.zeros(space.offsets[-1]), np.zeros(2 * slots)
        )
        # Most of a node's work goes into bounding the units that depend on other units.
        deep = units - int(net.layers[net.layers[:, 3] == 0, 1].max())
        self.slice = max(
            1, int(_SLICE / (1e4 + (16 + deep) * (net.inputs.size + net.weights.size)))
        )
        self._stacks: dict[int, tuple[Array, Array]] = {}

    def stack(self, conditions: int, boxes: Array) -> Array:
        """Return a branch-and-bound stack that starts with one fresh node for each of the `boxes`.

        `conditions` is the number of linear conditions in the search's goal.
        """
        size, units = boxes.shape[1], len(self.net.bias)
        if conditions not in self._stacks:
            row = np.zeros(node_size(size, units, conditions))
            node = as_node(row, size, units)
            node.low[:], node.high[:] = -inf, inf
            node.slopes[:] = node.condition_weights[:] = np.nan
            # Pages that the search never reaches take no memory.
            depth = MOST_BOXES + min(256 + units + 48 * len(self.space.slots), 4096)
            self._stacks[conditions] = np.empty((depth, len(row))), row[size:]
        if len(self.work.tuning.scale) < 2 * units + conditions:
            self.work = self.work._replace(tuning=Tuning(*np.zeros((3, 2 * units + conditions))))
        stack, new = self._stacks[conditions]
        stack[: len(boxes), :size], stack[: len(boxes), size:] = boxes, new
        if len(boxes) > 1:
            stack[: len(boxes), -1] = range(len(boxes))  # each node's `origin`
        return stack

    def load_start_rows(self) -> None:
        """Load the data rows from which the gradient attack may start, unless that is done already.

        This is a separate step so that a short search need not pay for it.
        """
        if self.start_rows is not None:
            starts, self.start_rows = self.space.point(self.start_rows()), None
            self.work = self.work._replace(attack=self.work.attack._replace(starts=starts))


class Candidate(NamedTuple):
    """An input that the search wants the model's answer for.

    `status` is FOUND, POINT or SLIVER, and `floor` the least distance in the input's node.
    """

    status: int
    codes: Array
    floor: float


class Run:
    """One compiled search for a goal, in the box `root` or in some `boxes` that lie in it.

    Attributes:
        floor: the least distance of an input that it could not rule out; infinite if there is none.
    """

    def __init__(self, solver: Solver, goal: Goal, root: Array, boxes: Array | None = None) -> None:
        self.solver, self.goal, self.root = solver, goal, root
        boxes = root[None] if boxes is None else boxes
        self.stack, self.progress = solver.stack(len(goal.bias), boxes), solver.progress
        self.progress.base[:] = FIRST_PROGRESS
        self.progress.depth = len(boxes)
        self.floor = inf
        self._doubt, self._slivers, self._points = np.zeros(len(goal.bias)), 0, list[Candidate]()

    def step(self, nodes: int) -> int:
        """Run branch and bound for at most `nodes` nodes, and return why it stopped.

        The result is a status of the kernel's `search`, such as EXHAUSTED, PAUSED or FOUND.
        """
        own = self.solver
        problem = Query(own.space.axes, own.net, self.goal, own.distance)
        return search(problem, own.work, self.root, self.stack, self._doubt, self.progress, nodes)

    def suspend(self) -> Callable[[], Run]:
        """Save the search's state, so that the solver's arrays can be used for another search.

        Return a function that restores the state, and returns this search.
        """
        nodes, progress = self.stack[: self.progress.depth].copy(), self.progress.base.copy()
        closest = self.solver.work.attack.closest.copy()

        def resume() -> Run:
            self.stack[: len(nodes)], self.progress.base[:] = nodes, progress
            self.solver.work.attack.closest[:] = closest
            return self

        return resume

    def reports(self, budget: Budget) -> Iterator[list[Candidate]]:
        """Search while `budget` lasts, and yield lists of candidate inputs for the model to check.

        The lists grow, since a call of the model costs as much as many branch-and-bound nodes. The
        caller hands each candidate that the model does not confirm to `reject`.
        """
        solver, nodes, waiting, batch = self.solver, _SHORT, list[Candidate](), 1
        while not budget.is_spent:
            before = self.progress.nodes
            status = self.step(int(min(nodes, solver.slice, budget.steps)))
            budget.steps -= self.progress.nodes - before
            if status == EXHAUSTED:
                break
            if status != PAUSED:
                codes = solver.space.codes(solver.work.attack.point)
                waiting.append(Candidate(status, codes, self.progress.floor))
            elif not budget.is_spent:
                solver.load_start_rows()
                nodes = solver.slice
            if waiting and (status in (FOUND, PAUSED) or len(waiting) >= batch):
                yield waiting
                waiting, batch = [], min(_BATCH, 4 * batch)
        if waiting:
            yield waiting

    def reject(self, report: Candidate) -> None:
        """Adjust the search after the model has failed to confirm the candidate input `report`.

        If the candidate seemed to meet the search's goal, later ones need a wider margin. If
        rounding left it undecided, it is recorded, so that the final result allows for it.
        """
        goal = self.goal
        if report.status == FOUND:  # the rounding is larger than it seemed, so ask for more room
            clearance = np.maximum(4 * goal.clearance, self._doubt / 64) + np.finfo(float).tiny
            self.goal = goal._replace(clearance=clearance)
        elif report.status == POINT:
            self._points.append(report)
        else:
            self._slivers, self.floor = self._slivers + 1, min(self.floor, report.floor)
            if self._slivers % _SLIVERS == 0:
                # No proof is possible now, and the boundary has countless slivers. So the rest of
                # the search looks only for inputs that meet the goal beyond the rounding.
                further = 2 * self._doubt * (self._slivers // _SLIVERS) + np.spacing(abs(goal.bias))
                self.goal, self.floor = goal._replace(bias=goal.bias + further), 0

    def finish(self, is_wanted: Callable[[Array], Array], budget: Budget) -> float:
        """Conclude a search: return a lower bound on the distance of any input that meets its goal.

        The distance is from the original row. It is infinite if there is proven to be no such
        input, and 0 if the search is unfinished.

        A library may round a row differently alone than in a batch. So an input that rounding left
        undecided is ruled out only if `is_wanted`, which tests encoded rows, rejects it both ways.
        """
        if self.progress.depth:
            return 0
        points = [point for point in self._points if point.floor < self.floor]
        if points:
            rows = np.array([point.codes for point in points])
            batch = np.resize(rows, (max(len(rows), _COPIES), rows.shape[1]))
            in_time = budget.at_most(inf)
            if is_wanted(batch).any() or any(
                in_time.is_spent or is_wanted(row[None])[0] for row in rows
            ):
                return min(point.floor for point in points)
        return self.floor
