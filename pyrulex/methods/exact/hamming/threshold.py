"""The diagram of a large threshold network on a Hamming ball or a similar set of inputs.

The engine's sweep would do work for each weight at each position. Here NumPy labels each input
from its deviations, and the engine only makes the nodes.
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
from pyrulex.methods.exact.hamming.deviations import Deviations
from pyrulex.methods.exact.labelling import affordable_inputs, label_by_deviations, reduce_blocks
from pyrulex.methods.exact.parts import size
from pyrulex.methods.exact.positions import Positions
from pyrulex.methods.exact.sweep import Order
from pyrulex.models import as_model
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import input_weights

MANY_WEIGHTS = 1000
INPUTS_PER_WEIGHT = 1000  # beyond which the sweep may gain more from merging equal sums
MANY_ANSWERS = 500_000  # inputs times outputs, beyond which a second order is not worth its time


def ball_nodes(
    network: Network,
    valid: Constraint,
    order: Order,
    max_nodes: int | None,
    max_steps: int | None,
    jobs: int,
    progress: Progress | bool | None,
) -> Nodes | Order:
    """Build a threshold network's BDD by evaluating every valid input, if that is fastest.

    This pays if the constraint `valid` allows few inputs, as a Hamming ball does. Returns the BDD's
    nodes, or else the variable order in which to build it level by level from the weights instead.
    `order` is "auto", "given" or a list of names. `max_nodes` and `max_steps` limit the size and
    the work, and `jobs` is the number of threads.
    """
    weights = sum(np.count_nonzero(layer.weights) for layer in network.layers)
    if valid == TRUE or weights < MANY_WEIGHTS:
        return order
    built, orders = [], _orders(network, valid, order)
    for names in orders:
        if (positions := _positions(network, valid, names, max_steps)) is None:
            break
        is_large = positions.total * len(network.outputs) > MANY_ANSWERS
        deviations = Deviations.if_few(positions, network)
        most = min(INPUTS_PER_WEIGHT * weights, affordable_inputs(network, max_steps, deviations))
        if deviations is None or positions.total > most:
            order = names if is_large and Deviations(positions).are_few else order
            break
        model = as_model(network, schema=network.boolean_schema, output="independent")
        is_last = is_large or names is orders[-1]
        texts = label_by_deviations(model, deviations, jobs)
        try:
            built.append(reduce_blocks(positions, texts, network.outputs, max_nodes, progress))
        except LimitError:
            check_time()
            if is_last and not built:
                raise
        if is_last:
            break
    # As in the engine, the smallest diagram wins, and the later on a tie.
    return min(reversed(built), key=size) if len(built) > 1 else next(iter(built), order)


def _positions(
    network: Network, valid: Constraint, names: list[str], max_steps: int | None
) -> Positions | None:
    """Build the BDD of the constraint `valid` in the order `names`, as arrays of its nodes.

    If it is too large, return None, or raise a LimitError if `max_steps` is given.
    """
    try:
        return Positions(network.boolean_schema, names, valid, max_steps)
    except LimitError:  # the sweep takes larger constraints, and reports a timeout itself
        if max_steps is None:
            return None
        raise


def _orders(network: Network, valid: Constraint, order: Order) -> list[list[str]]:
    """List the BDD variable orders to try, each as input names from the top down.

    `order` is "given", a list of names, or "auto", which adds an order with the most heavily
    weighted inputs first. An invalid `order` gives an empty list, and is reported later.
    """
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
