"""Searching for an input that satisfies a formula, which takes a search for each of its goals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array
from pyrulex.prover.formula_boxes import FormulaBoxes, Way
from pyrulex.prover.kernel.problem import Goal
from pyrulex.prover.kernel.search import EXHAUSTED, FOUND, PAUSED
from pyrulex.prover.run import MOST_BOXES, Run, Solver

TIMEOUT = 5.0  # seconds for one question, by default
_GLANCE = 64  # nodes, after which a box that is among many is given up


class Outcome(NamedTuple):
    """The `codes` of an input that was wanted, or else whether it is `proven` that there is
    none."""

    codes: Array | None = None
    proven: bool = False


@dataclass(frozen=True, eq=False)
class Wanted:
    """The inputs to look for. Each meets the goal of some case, within the boxes of its way.

    `met(codes, real)` says which rows are wanted: by the model's own library if `real`, and else by
    our copy wherever that is sure.
    """

    admitted: FormulaBoxes
    cases: Sequence[tuple[Goal, Way]]
    met: Callable[[Array, bool], Array]


class Searcher(Solver):
    """A solver for questions that have several goals and boxes."""

    def find(self, wanted: Wanted, box: Array, budget: Budget, confirm: bool = True) -> Outcome:
        """Search a box for an input that satisfies the formula of `wanted`, until the budget is
        spent.

        With `confirm`, the model itself checks each input before it is returned. Without it, an
        input is returned at once if it meets the goal on our copy of the network by more than the
        rounding.
        """
        tasks = self.tasks(wanted, box, budget)
        waiting: Iterable[Callable[[], Run]] = (partial(Run, self, *task) for task in tasks)
        proven, nodes = True, min(256, 4 * self.slice)
        while (
            waiting
        ):  # the tasks take turns, since any of them may have an input that is easy to find
            later = []
            for resume in waiting:
                run, part = resume(), budget.at_most(min(nodes, budget.steps))
                before, codes = part.steps, self._next_wanted(wanted, run, part, confirm)
                budget.steps -= before - part.steps
                if codes is not None:
                    return Outcome(codes)
                if not run.progress.depth:
                    proven = (
                        proven and run.finish(lambda rows: wanted.met(rows, False), budget) == inf
                    )
                elif budget.is_spent:
                    return Outcome()
                else:
                    later.append(run.suspend())
            waiting, nodes = later, min(2 * nodes, 16 * self.slice)
        return Outcome(proven=proven)

    def rules_out(self, wanted: Wanted, budget: Budget) -> bool:
        """Whether a search within `budget` proves that no valid input meets the target `wanted`."""
        return self.find(wanted, self.space.everything, budget, confirm=False).proven

    def tasks(
        self, wanted: Wanted, box: Array, budget: Budget, limit: float = inf
    ) -> Iterator[tuple[Goal, Array]]:
        """Yield (goal on the network, part of `box`) for each search that `wanted` needs.

        Many parts are skipped at once if a short search shows that no input of a box around them
        meets the goal, within the distance `limit` of the original row.
        """
        for goal, way in wanted.cases:
            skip = partial(self._is_hopeless, goal, budget, limit)
            boxes = wanted.admitted.boxes(self.space, way, box, skip, lambda: budget.is_spent)
            yield from ((goal, own) for own in boxes)

    def cleared(self, goal: Goal, boxes: Array, budget: Budget) -> Array:
        """Return a mask of the `boxes` in which a short search proves that no input meets `goal`.

        `goal` holds linear conditions on the network's units. Many boxes are searched in one
        compiled call, for speed.
        """
        cleared, progress = np.zeros(len(boxes), bool), self.progress
        for first in range(0, len(boxes), MOST_BOXES):
            own, is_clear = boxes[first : first + MOST_BOXES], cleared[first : first + MOST_BOXES]
            run = Run(self, goal, own[0], own)
            progress.attacks, is_clear[:], last = False, True, -1
            while progress.depth and not budget.is_spent:
                status = run.step(min(_GLANCE, max(self.slice, 16)))
                if status == EXHAUSTED:
                    break
                # A pause leaves the node on top; at any other stop it has just left the stack.
                origin = int(run.stack[progress.depth - (status == PAUSED), -1])
                if status != PAUSED or origin == last:
                    is_clear[origin], progress.depth = False, origin
                last = origin
            is_clear[: progress.depth] = False
        return cleared

    def _next_wanted(self, wanted: Wanted, run: Run, budget: Budget, confirm: bool) -> Array | None:
        """Continue the search `run` until it finds an input that meets the target `wanted`.

        Return that encoded input, or None if the search ends or `budget` is spent. `confirm` is as
        in `find`.
        """
        for reports in run.reports(budget):
            rows = np.array(
                [self.space.representable(report.codes, run.root) for report in reports]
            )
            if reports[-1].status == FOUND and not confirm:
                return rows[-1]
            for report, codes, is_wanted in zip(
                reports, rows, wanted.met(rows, False), strict=True
            ):
                if is_wanted and (not confirm or wanted.met(codes[None], True)[0]):
                    return codes
                run.reject(report._replace(codes=codes))
        return None

    def _is_hopeless(self, goal: Goal, budget: Budget, limit: float, box: Array) -> bool:
        """Return whether a search of a few nodes proves that no input in `box` meets `goal`.

        Only inputs within the distance `limit` of the original row count. The nodes are charged to
        `budget`.
        """
        run = Run(self, goal, box)
        self.progress.attacks, self.progress.limit = False, limit
        status = run.step(4)
        budget.steps -= self.progress.nodes
        return status == EXHAUSTED
