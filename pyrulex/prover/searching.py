"""Running the compiled search in slices, so that it keeps to its time and Ctrl-C can stop it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array
from pyrulex.prover.formula_boxes import FormulaBoxes
from pyrulex.prover.kernel.arrays import Goal, Net, workspace
from pyrulex.prover.kernel.search import (
    DEPTH,
    EXHAUSTED,
    FOUND,
    LEAST_MISS,
    NODES,
    PAUSED,
    POINT,
    QUIET,
    SLIVER,
    STATE,
    search,
)
from pyrulex.prover.space import Space

TIMEOUT = 5.0  # seconds for one question, by default
_SLICE = 2e8  # multiplications between looks at the clock, which take some hundredths of a second
_MOST_SLIVERS = 64  # after which a search stops hoping that one holds an input that is wanted
_COPIES = 67  # rows that fill a library's vectorised blocks, and leave some over
_GLANCE = 64  # boxes, after which one that is among many has had its turn
_TOGETHER = 256  # boxes that are put on one stack


class Outcome(NamedTuple):
    """The `codes` of an input that was wanted; or else whether it is `proven` that there is
    none."""

    codes: Array | None = None
    proven: bool = False


@dataclass(frozen=True, eq=False)
class Wanted:
    """Some inputs to look for. Each meets the goal of some case, within the boxes of its node.

    `met(codes, real)` says which rows are wanted: by the model's own library if `real`, and else by
    our copy wherever that is sure.
    """

    admitted: FormulaBoxes
    cases: Sequence[tuple[Goal, int]]
    met: Callable[[Array, bool], Array]


class Searcher:
    """The search on one space, with its scratch arrays. It serves one question at a time."""

    def __init__(self, space: Space, net: Net) -> None:
        self.space, self.net, self.axes = space, net, space.axes
        self.work, self.state = workspace(self.axes, net), np.zeros(STATE)
        units = len(net.bias)
        self._slice = max(1, int(_SLICE / (1e4 + 4 * units * (net.inputs.size + net.weights.size))))
        self._stacks: dict[int, tuple[Array, Array]] = {}

    def find(self, wanted: Wanted, box: Array, budget: Budget, confirm: bool = True) -> Outcome:
        """A wanted input in the box. Unless told to `confirm`, it trusts a clear find of our
        copy."""
        waiting: Any = self.tasks(wanted, box, budget, self._is_hopeless)
        proven, allowance = True, 256
        while waiting:  # each task gets a turn before any gets a long one
            later = []
            for goal, own in waiting:
                alone = isinstance(waiting, list) and len(waiting) == 1
                turn = budget.at_most(budget.steps if alone else min(allowance, budget.steps))
                before, outcome = turn.steps, self._run(wanted, goal, own, turn, confirm)
                budget.steps -= before - turn.steps if before < inf else 0
                if outcome.codes is not None:
                    return outcome
                if not outcome.proven and turn.steps <= 0:
                    later.append((goal, own))
                else:
                    proven = proven and outcome.proven
                if budget.is_spent and not outcome.proven:
                    return Outcome()
            waiting, allowance = later, allowance * 16
        return Outcome(proven=proven)

    def cleared(self, goal: Goal, boxes: Array, budget: Budget) -> Array:
        """Which of many boxes a short search proves to have no input that meets the goal.

        They share a stack, to spare a call for each. One more column has each one's place on it,
        which the search copies to its halves.
        """
        if not len(boxes):
            return np.zeros(0, bool)
        cleared, state, room = np.zeros(len(boxes), bool), self.state, self.start(goal, boxes[0])
        stack = np.empty((_TOGETHER + _GLANCE, room.shape[1] + 1))
        step = partial(search, self.axes, self.net, goal, self.work, boxes[0], stack, state)
        for first in range(0, len(boxes), _TOGETHER):
            own, is_clear = boxes[first : first + _TOGETHER], cleared[first : first + _TOGETHER]
            stack[: len(own), :-1], stack[: len(own), -1] = room[0], range(len(own))
            stack[: len(own), : own.shape[1]] = own
            state[DEPTH], state[QUIET], is_clear[:], last = len(own), 1, True, -1
            while state[DEPTH] and not budget.is_spent:
                status = step(min(_GLANCE, max(self._slice, 16)))
                if status == EXHAUSTED:
                    break
                # A pause leaves the box on top; at any other stop it has just left the stack.
                place = int(stack[int(state[DEPTH]) - (status == PAUSED), -1])
                if status != PAUSED or place == last:
                    is_clear[place], state[DEPTH] = False, place
                last = place
            is_clear[: int(state[DEPTH])] = False
        return cleared

    def tasks(
        self,
        wanted: Wanted,
        box: Array,
        budget: Budget,
        is_hopeless: Callable[..., bool],
    ) -> Iterator[tuple[Goal, Array]]:
        """Each goal with each box that is admitted for it, less many that are hopeless."""
        for goal, node in wanted.cases:
            skip = partial(is_hopeless, goal, budget=budget)
            boxes = wanted.admitted.boxes(self.space, node, box, skip, lambda: budget.is_spent)
            yield from ((goal, own) for own in boxes)

    def start(self, goal: Goal, box: Array) -> Array:
        """The stack, with just this box on it."""
        if (atoms := len(goal.bias)) not in self._stacks:
            fresh = np.repeat([-inf, inf, *[np.nan] * atoms], len(self.net.bias))
            depth = 256 + 48 * len(self.space.slots)  # pages that are never reached take no memory
            self._stacks[atoms] = np.empty((min(depth, 4096), len(box) + len(fresh))), fresh
        stack, fresh = self._stacks[atoms]
        stack[0, : len(box)], stack[0, len(box) :] = box, fresh
        self.state[:] = 0
        self.state[DEPTH], self.state[LEAST_MISS] = 1, inf
        return stack

    def stops(self, step: Callable[[int], int], budget: Budget) -> Iterator[int]:
        """Run `step(nodes)` while the budget lasts, and give each status but a pause."""
        while not budget.is_spent:
            before = self.state[NODES]
            status = step(int(min(self._slice, budget.steps)))
            budget.steps -= self.state[NODES] - before
            if status != PAUSED:
                yield status

    def _run(
        self, wanted: Wanted, goal: Goal, box: Array, budget: Budget, confirm: bool
    ) -> Outcome:
        stack, slivers = self.start(goal, box), 0
        step = partial(search, self.axes, self.net, goal, self.work, box, stack, self.state)
        for status in self.stops(step, budget):
            if status == EXHAUSTED:
                return Outcome(proven=not slivers)
            codes = self.space.representable(self.space.codes(self.work.corner), box)
            if (status == FOUND and not confirm) or wanted.met(codes[None], confirm)[0]:
                return Outcome(codes)
            self.state[QUIET] += status == FOUND  # rounding undid it, and would do so again
            if status == POINT:  # a library may round a row in a batch otherwise than alone
                slivers += bool(wanted.met(np.tile(codes, (_COPIES, 1)), confirm).any())
            slivers += status == SLIVER
            if slivers > _MOST_SLIVERS:
                break
        return Outcome(proven=not (self.state[DEPTH] or slivers) and self.state[NODES] > 0)

    def _is_hopeless(self, goal: Goal, box: Array, budget: Budget) -> bool:
        stack = self.start(goal, box)
        self.state[QUIET] = 1
        status = search(self.axes, self.net, goal, self.work, box, stack, self.state, 4)
        budget.steps -= self.state[NODES]
        return status == EXHAUSTED
