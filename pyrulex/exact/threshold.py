"""The diagram of a threshold network."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyrulex import engine
from pyrulex._util.options import Deadline, positive
from pyrulex._util.parallel import job_count, spread
from pyrulex._util.progress import Progress, reporter
from pyrulex.bdd.ball import Ball
from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.nodes import Nodes
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.constraints.terms import to_term
from pyrulex.data.values import Array
from pyrulex.engine import Term
from pyrulex.engine.client import sharing
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.exact.flips import FlippedNetwork
from pyrulex.exact.labelled import extract_labelled
from pyrulex.exact.parts import cubes, join
from pyrulex.model import View, as_model
from pyrulex.model.network import load_network
from pyrulex.network import Network
from pyrulex.readers.threshold_files import network_facts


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
    """The diagram that equals a threshold network on every valid input.

    Args:
        network: a Network of threshold units, or its file.
        constraint: which inputs are valid. By default, the network's own constraint.
        order: "auto", "given", or all input names from the top of the diagram down.
        method: "tuned", or "paper" for Bader's algorithms. Both give the same diagram.
        max_nodes: raise LimitError beyond so many nodes; 10 million by default.
        timeout: raise LimitError after so many seconds.
        n_jobs: how many processes build parts of the diagram, as in joblib.
        progress: True, False, or a function of (what, count). By default, on a terminal.
    """
    network = load_network(network)
    if not network.is_threshold:
        raise InputError(
            "extract_bdd needs threshold units throughout, and never reads others as thresholds; "
            'use extract(model, X, method="exact")'
        )
    if network.origin is not None:  # its own library breaks ties in its own way, so it is asked
        model = as_model(network, schema=network.boolean_schema, output="independent")
        with sharing(timeout):
            return extract_labelled(
                model,
                None,
                constraint,
                order,
                max_nodes=max_nodes,
                timeout=timeout,
                n_jobs=n_jobs,
                progress=progress,
            )
    if both := set(network.inputs) & set(network.outputs):
        raise InputError(f"the name {listing(sorted(both))} is both an input and an output")
    schema = network.boolean_schema
    valid = as_constraint(network.constraint if constraint is None else constraint).resolve(schema)
    settings = [Term("method", str(method))]
    if max_nodes is not None:
        settings.append(Term("max_nodes", int(positive("max_nodes", max_nodes))))
    deadline = Deadline(timeout)
    given = order if isinstance(order, str) else list(map(str, order))
    # An output that reads the inputs directly has a way that the others would only slow down.
    jobs, deep = job_count(n_jobs), method == "tuned" and len(network.layers) > 1
    ball = Ball.of(valid, schema, len(network.outputs)) if deep else None
    with sharing(timeout), reporter(progress) as report:
        if ball and (flipped := FlippedNetwork(network, ball)).beats_sweep:
            orders = _orders(network, valid, given, deadline)
            answers = ball.answers(flipped.active, deadline, report)
            nodes = _smallest(ball, answers, orders, max_nodes, deadline)
        elif deep and jobs > 1:
            nodes = _in_parts(network, valid, given, settings, deadline, jobs)
        else:
            nodes = _build(network, valid, given, settings, deadline.left(), report)
    view = View(name="a threshold network")
    return Diagram(nodes, network.outputs, valid, truth=network.evaluate, view=view)


def _build(
    network: Network,
    valid: Constraint,
    order: str | list[str],
    settings: list[Term],
    timeout: float | None,
    report: Progress | None = None,
) -> Nodes:
    options = [*settings, Term("constraint", to_term(valid)), Term("order", order)]
    if report:
        options.append(Term("progress", Term(":", "pyrulex_bridge", "report")))
    flat = engine.call(Term("extract", network_facts(network), options), timeout, report)
    return Nodes.from_term(flat, network.boolean_schema)


def _orders(
    network: Network, valid: Constraint, order: str | list[str], deadline: Deadline
) -> list[list[str]]:
    request = Term("orders", network_facts(network), to_term(valid), order)
    return engine.call(request, deadline.left())


def _size(nodes: Nodes) -> int:
    return int(nodes.graph.reachable(nodes.roots).sum())


def _smallest(
    ball: Ball, answers: Array, orders: list[list[str]], max_nodes: int | None, deadline: Deadline
) -> Nodes:
    """Choose among the orders as the engine does: the smallest diagram, and the later on a tie."""
    built: list[Nodes] = []
    for names in reversed(orders):
        try:
            built.append(ball.nodes(answers, names, max_nodes, deadline))
        except LimitError:
            deadline.left()
            if not built and names is orders[0]:
                raise
    return min(built, key=_size)


def _part(build: Callable[[Constraint], Nodes], valid: Constraint) -> Nodes | None:
    try:
        return build(valid)
    except engine.Unsatisfiable:
        return None


def _in_parts(
    network: Network,
    valid: Constraint,
    order: str | list[str],
    settings: list[Term],
    deadline: Deadline,
    jobs: int,
) -> Nodes:
    """Build the engine's first order in parts, and let the engine go on from there.

    It applies the limit on nodes and tries the other orders just as it does for a single job.
    """
    names, *_ = _orders(network, valid, order, deadline)
    build = partial(_build, network, order=names, settings=settings, timeout=deadline.left())
    try:
        parts = spread(partial(_part, build), (valid & cube for cube in cubes(names, jobs)), jobs)
        first = join(list(parts))
    except LimitError:  # a part may pass a limit that the whole, or another order, does not
        return _build(network, valid, order, settings, deadline.left())
    built = Term("first_built", len(first.packed) - 1, _size(first))
    better = _build(network, valid, order, [*settings, built], deadline.left())
    return better if better.roots else first
