"""The diagram of a large threshold network whose valid inputs are few, and close to each other.

The engine's sweep pays for each weight at each position. Here NumPy labels each input by its
turns, and the engine only makes the nodes.
"""

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import check_time
from pyrulex._util.progress import Progress
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.terms import to_term
from pyrulex.diagram.nodes import Nodes
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.methods.exact.blocks import Space
from pyrulex.methods.exact.hamming.flips import NetworkByTurns
from pyrulex.methods.exact.hamming.turns import Turns
from pyrulex.methods.exact.labelling import affordable_inputs, reduce_blocks, turn_blocks
from pyrulex.methods.exact.parts import size
from pyrulex.methods.exact.sweep import Order
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import input_weights

MANY_WEIGHTS = 1000
INPUTS_PER_WEIGHT = 1000  # beyond which the sweep may gain more from merging equal sums
MANY_ANSWERS = 500_000  # inputs times outputs, beyond which a second order is not worth its time


def nearby_nodes(
    network: Network,
    valid: Constraint,
    order: Order,
    max_nodes: int | None,
    max_steps: int | None,
    jobs: int,
    progress: Progress | bool | None,
) -> Nodes | Order:
    """The nodes, or where the sweep is the better way, the order to give it."""
    weights = sum(np.count_nonzero(layer.weights) for layer in network.layers)
    if valid == TRUE or weights < MANY_WEIGHTS:
        return order
    built, orders = [], _orders(network, valid, order)
    for names in orders:
        if (space := _space(network, valid, names, max_steps)) is None:
            break
        is_large, turns = (
            space.total * len(network.outputs) > MANY_ANSWERS,
            Turns.if_few(space, network),
        )
        most = min(INPUTS_PER_WEIGHT * weights, affordable_inputs(network, max_steps, turns))
        if turns is None or space.total > most:
            order = names if is_large and Turns(space).are_few else order
            break
        is_last = is_large or names is orders[-1]
        texts = turn_blocks(turns, NetworkByTurns(network, turns).active, jobs)
        try:
            built.append(reduce_blocks(space, texts, network.outputs, max_nodes, progress))
        except LimitError:
            check_time()
            if is_last and not built:
                raise
        if is_last:
            break
    # As in the engine, the smallest diagram wins, and the later on a tie.
    return min(reversed(built), key=size) if len(built) > 1 else next(iter(built), order)


def _space(
    network: Network, valid: Constraint, names: list[str], max_steps: int | None
) -> Space | None:
    try:
        return Space(network.boolean_schema, names, valid, max_steps)
    except LimitError:  # the sweep takes larger constraints, and reports a timeout itself
        if max_steps is None:
            return None
        raise


def _orders(network: Network, valid: Constraint, order: Order) -> list[list[str]]:
    """The orders to try. A wrong one gives none, so that the engine says what is wrong."""
    given = list(network.inputs)
    if order == "given":
        return [given]
    if order != "auto":
        return [order] if isinstance(order, list) and sorted(order) == sorted(given) else []
    weights = input_weights(network)
    squares = (weights / np.maximum(abs(weights).max(axis=0), np.finfo(float).tiny)) ** 2
    shares = (squares / np.maximum(squares.sum(axis=0), 1)).sum(axis=1)
    heaviest = [given[i] for i in np.argsort(-shares, kind="stable")]
    first = engine.call(Term("gathered", heaviest, given, to_term(valid)))
    return [given] if first == given else [first, given]
