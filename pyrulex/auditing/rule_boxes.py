"""Growing a box on the grid against an attack, and proving it.

Both a set of proven rules (`covering`) and one row's proven reason (`widest`) are found this way.
"""

from __future__ import annotations

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.grid import Grid
from pyrulex.data.values import Array
from pyrulex.prover.kernel.growing import RuleAttack, WeightedRows, improve, option_terms
from pyrulex.prover.kernel.problem import Goal, Net
from pyrulex.prover.kernel.workspace import Pass
from pyrulex.prover.layers import NO_TWINS
from pyrulex.prover.prover import Prover, Target
from pyrulex.prover.searching import Outcome, Searcher

_POINTS = 48  # starting points that the attack remembers for each rule
_RESTARTS = 12  # further starting points that it tries before it accepts a box
_SLICE = 1e8  # about how many multiplications the local search does between checks of the time


def attack_goal(prover: Prover, wanted: Target) -> Goal:
    """Build the goal whose negated miss is an input's margin from the answers that are `wanted`.

    It leaves out the conditions on the inputs alone, so the attack ignores the constraint.
    """
    assembly = wanted.assembly
    units = np.r_[tuple(assembly.units[block] for block in prover.layout.layers.blocks)]
    found = [np.column_stack([goal.weights, goal.bias, goal.clearance]) for goal, _ in wanted.cases]
    own = np.unique(np.vstack([np.zeros((0, len(assembly.net.bias) + 2)), *found]), axis=0)
    own = own[own[:, units].any(axis=1)]
    # Negated, because the attack succeeds as soon as any one of the conditions is met.
    return Goal(np.ascontiguousarray(-own[:, :-2]), -own[:, -2], own[:, -1].copy(), NO_TWINS)


def new_attack(grid: Grid, net: Net, terms: Array | None = None) -> RuleAttack:
    """Allocate an attack on `net`, which has no points yet and sets no limits on a box.

    `terms` may be those of another attack on the same grid and network.
    """
    options, slots = len(grid.is_member), len(grid.numbers)
    if terms is None:
        terms = np.zeros((options, net.inputs.shape[1]))
        option_terms(grid.space.axes, grid.options, net, terms)
    return RuleAttack(
        points=np.zeros((0, slots), np.int64),
        margins=np.zeros(options),
        terms=terms,
        allowed=np.ones(options, np.uint8),
        kept=np.zeros(options, np.uint8),
        nameable=np.ones(slots, bool),
        max_length=slots,
        starts=np.zeros((_POINTS + _RESTARTS, slots), np.int64),
        start_margins=np.zeros(_POINTS + _RESTARTS),
        sums=np.zeros(len(net.bias)),
        forward=Pass(*np.zeros((3, len(net.bias)))),
    )


def random_points(grid: Grid, rng: np.random.Generator) -> Array:
    """Draw the points from which an attack starts: rows with an option for each slot."""
    first = grid.options.first
    return rng.integers(first[:-1], first[1:], (_POINTS, len(first) - 1))


def move_cost(grid: Grid, net: Net, rows: WeightedRows) -> int:
    """Estimate the multiplications in one move of the local search."""
    return rows.cells.size + 4 * len(grid.is_member) * (len(net.bias) + net.weights.size)


def grow(
    grid: Grid,
    net: Net,
    goal: Goal,
    attack: RuleAttack,
    rows: WeightedRows,
    box: Array,
    spare: float,
    steps: int,
    budget: Budget,
    seed: int,
    anchor: Array | None = None,
) -> Array:
    """Search locally for the box that covers most `rows`, and in which the attack fails.

    Args:
        grid: The options from which a box is made.
        net, goal, attack: The network, its margin from another answer, and the attack on that.
        rows: The rows to cover.
        box: The box to start from, which is changed.
        spare: The margin that the box must keep.
        steps: The moves to make after the first box that keeps it.
        budget: The time, and the most moves in all.
        seed: That of the search's random choices.
        anchor: The cells of a row that should stay covered until the first such box.

    Returns:
        The best box, which is all zeros if none was found.
    """
    best, progress = np.zeros_like(box), np.array([0.0, steps, -1])
    anchor = np.zeros(0, np.uint32) if anchor is None else anchor
    search = grid.options, net, goal, attack, rows, box, best, anchor, float(spare), progress
    most = max(1, int(_SLICE / move_cost(grid, net, rows)))
    while improve(*search, moves := int(min(most, budget.steps)), seed):
        budget.steps, seed = budget.steps - moves, -1
        if budget.is_spent:
            break
    return best


class BoxProver:
    """Proves that boxes on a `grid` hold no input that is `wanted`, one box at a time.

    The `searcher` must have been made with the grid's marks.
    """

    def __init__(self, grid: Grid, wanted: Target, searcher: Searcher) -> None:
        self.grid, self.wanted, self.searcher = grid, wanted, searcher
        self.places = grid.places(searcher.space)

    def prove(self, box: Array, known: Array | None, budget: Budget) -> Outcome:
        """Prove `box` or find a counterexample in it, skipping the proven box `known`."""
        for part in [box] if known is None else self.grid.beyond(box, known):
            own = self.grid.for_proof(part, self.places)
            if not (outcome := self.searcher.find(self.wanted, own, budget, False)).proven:
                return outcome
        return Outcome(proven=True)
