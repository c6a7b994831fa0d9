"""The diagram of a threshold network."""

from collections.abc import Iterable
from typing import Any

from pyrulex._util.deadline import time_limit
from pyrulex._util.parallel import job_count
from pyrulex._util.progress import Progress, reporter
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.nodes import Nodes
from pyrulex.engine import Term
from pyrulex.errors import InputError, listing
from pyrulex.methods.exact.any_model import extract_labelled
from pyrulex.methods.exact.hamming.threshold import ball_nodes
from pyrulex.methods.exact.positions import limit_terms
from pyrulex.methods.exact.sweep import Order, Sweep
from pyrulex.models import View, as_model
from pyrulex.models.load_network import load_network
from pyrulex.models.network import Network

_STEPS_PER_NODE = 1000
_STEPS_PER_LONE_NODE = 4000  # an unconstrained unit over the inputs has a slower method of its own
_STEPS_PER_BALL_NODE = 500  # on a ball most nodes come in chains, which are quick to make


def extract_bdd(
    network: Any,
    constraint: Constraint | str | None = None,
    order: str | Iterable[str] = "auto",
    *,
    method: str = "tuned",
    max_nodes: int | None = None,
    timeout: float | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> Diagram:
    """Build the diagram that equals a threshold network on every valid input.

    With order="auto", it builds the diagram in an order chosen from the weights, then tries the
    given order within that size, and keeps the smaller. It builds only the first on a Hamming ball,
    if the network has 1,000 weights or more and valid inputs times outputs exceed 500,000.

    With several jobs, a network with hidden units is split on its first inputs, and each job builds
    a part in its own Prolog process. A part whose Dask worker dies is built again. Two local jobs
    build one order each, if two orders are tried.

    Args:
        network: a Network of threshold units, or its file.
        constraint: which inputs are valid. By default, the network's own constraint.
        order: "auto", "given", or all input names from the top of the diagram down.
        method: "tuned", or "paper" for Bader's algorithms. Both give the same diagram.
        max_nodes: raise LimitError beyond so many nodes; 10 million by default.
        timeout: raise LimitError after so many seconds.
        n_jobs: how many processes build parts of the diagram, as in joblib.
        progress: True, False, or a function of (what, count). By default, on a terminal.

    Returns:
        An exact Diagram with one output for each of the network's.

    Example:
        >>> majority = Network.from_layers([[[1], [1], [1]]], [[0]])
        >>> extract_bdd(majority).count("y0")
        4
    """
    with time_limit(timeout):
        loaded = load_network(network)
        diagram = threshold_diagram(
            loaded,
            constraint,
            order,
            method=method,
            max_nodes=max_nodes,
            n_jobs=n_jobs,
            progress=progress,
        )
        return diagram.with_time_left()


def threshold_diagram(
    network: Network,
    constraint: Constraint | str | None,
    order: str | Iterable[str] = "auto",
    *,
    method: str = "tuned",
    max_nodes: int | None = None,
    max_steps: int | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> Diagram:
    """Build the exact decision diagram of a network of threshold units, on its valid inputs.

    `constraint` says which inputs are valid; None means the network's own constraint. `order` is
    the variable order: "auto", "given" or a list of names. `max_steps` limits the work in steps of
    about a nanosecond, and then sets `max_nodes` too. The other options are those of `extract_bdd`.
    """
    if not network.is_threshold:
        raise InputError(
            "extract_bdd needs threshold units throughout, and never reads others as thresholds; "
            'use extract(model, X, method="exact")'
        )
    if network.origin is not None:  # its own library breaks ties in its own way, so it is asked
        model = as_model(network, schema=network.boolean_schema, output="independent")
        return extract_labelled(
            model,
            None,
            constraint,
            order,
            max_nodes=max_nodes,
            n_jobs=n_jobs,
            progress=progress,
        )
    if both := set(network.inputs) & set(network.outputs):
        raise InputError(f"the name {listing(sorted(both))} is both an input and an output")
    schema = network.boolean_schema
    valid = as_constraint(network.constraint if constraint is None else constraint).resolve(schema)
    swept_nodes = max_nodes
    if max_steps is not None:
        is_lone = len(network.layers) == 1 and valid == TRUE
        per_node = _STEPS_PER_LONE_NODE if is_lone else _STEPS_PER_NODE
        swept_nodes, max_nodes = max_steps // per_node, max_steps // _STEPS_PER_BALL_NODE
    limits = limit_terms(max_nodes=swept_nodes, max_steps=max_steps)
    given = order if isinstance(order, str) else list(map(str, order))
    jobs, tuned = job_count(n_jobs), method == "tuned"
    with reporter(progress, "building the diagram") as report:
        sweep = Sweep(network, valid, [Term("method", str(method)), *limits])
        feasible = sweep.feasible_order(given, swept_nodes and int(swept_nodes))
        found: Nodes | Order = feasible
        if tuned:
            found = ball_nodes(network, valid, feasible, max_nodes, max_steps, jobs, progress)
        if isinstance(found, Nodes):
            nodes = found
        # Splitting would only slow down a network without hidden units. Under max_steps each part
        # would get all the steps, and so the number of jobs would change the outcome.
        elif tuned and jobs > 1 and len(network.layers) > 1 and max_steps is None:
            nodes = sweep.in_parallel(found, jobs, report)
        else:
            nodes = sweep.build(found, report)
    view = View(name="a threshold network")
    return Diagram(nodes, network.outputs, valid, truth=network.evaluate, view=view)
