"""Branch and bound: an input in a box that meets the goal, or a proof that there is none.

Each row of the `stack` is a SearchNode, and the search is depth first. All its state is in the
stack and in `progress`, so it can pause, and go on after it has reported a point.
"""

from typing import Any

from pyrulex.data.values import Array
from pyrulex.prover.kernel.attack import attack_node
from pyrulex.prover.kernel.bounding import RULED_OUT, STALE, WITHIN_ROUNDING, bound_node
from pyrulex.prover.kernel.branching import branch
from pyrulex.prover.kernel.compiling import entry
from pyrulex.prover.kernel.problem import Query
from pyrulex.prover.kernel.region import add_up_fixed, count_inputs, move_into, unpack
from pyrulex.prover.kernel.vectors import copy
from pyrulex.prover.kernel.workspace import Workspace, as_node

# How a search stops. After the last three, the point is that of the workspace's attack.
EXHAUSTED, PAUSED = 0, 1
FOUND = 2  # the point meets the goal beyond rounding; its node stays on the stack
POINT = 3  # the node was this one point, which rounding leaves open; it has left the stack
SLIVER = 4  # the node is within rounding of the goal, or cannot be split; it has left the stack

_FEW_INPUTS = 4096  # in a sliver, which is then split into points to ask the model about


@entry
def search(
    problem: Query,
    work: Workspace,
    root: Array,
    stack: Array,
    doubt: Array,
    progress: Any,
    nodes: int,
) -> int:
    """Run branch and bound for an input in the box `root` that meets the goal, for up to `nodes`
    nodes.

    `stack` holds the open nodes. `doubt` is filled with how far rounding can move each condition of
    the goal in the last node.

    Return why it stopped: EXHAUSTED (no node is left), PAUSED (`nodes` were used up), FOUND (an
    input meets the goal), POINT (rounding leaves one input undecided) or SLIVER (a node can be
    neither ruled out nor usefully split). For the last three, the input is in `work.attack.point`.
    """
    axes, net, _, distance = problem
    attack, corner = work.attack, work.form.corner
    unpack(axes, distance, root, progress.limit, attack.region)
    add_up_fixed(axes, net, attack.region, attack.form.corner)
    for _ in range(nodes):
        if not progress.depth:
            return EXHAUSTED
        progress.nodes += 1
        node = as_node(stack[progress.depth - 1], len(root), len(net.bias))
        state = bound_node(problem, work, node, doubt, progress)
        if state == RULED_OUT:
            progress.depth -= 1
            continue
        if progress.attacks and attack_node(problem, work, node, progress):
            return FOUND
        if (
            node.shrinkage[0] < STALE
        ):  # the bounds have cut the box so much that it is bounded again
            continue
        is_sliver = state == WITHIN_ROUNDING
        is_worth_splitting = not is_sliver or count_inputs(axes, node.box) <= _FEW_INPUTS
        if is_worth_splitting and branch(problem, work, stack, progress.depth, not is_sliver):
            progress.depth += 1
            continue
        progress.depth -= 1
        copy(attack.point, corner, len(corner))
        move_into(axes, node.box, attack.point)
        return POINT if count_inputs(axes, node.box) == 1 else SLIVER
    return PAUSED if progress.depth else EXHAUSTED
