"""The diagram of a threshold network."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyrulex import engine
from pyrulex._util.deadline import check_time, time_limit
from pyrulex._util.options import positive
from pyrulex._util.parallel import job_count, spread
from pyrulex._util.progress import Progress, reporter
from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.nodes import Nodes
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.constraints.terms import to_term
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError, listing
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
    with time_limit(timeout):
        return _extract(
            load_network(network), constraint, order, method, max_nodes, n_jobs, progress
        )


def _extract(
    network: Network,
    constraint: Constraint | str | None,
    order: str | Iterable[str],
    method: str,
    max_nodes: int | None,
    n_jobs: int | None,
    progress: Progress | bool | None,
) -> Diagram:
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
    settings = [Term("method", str(method))]
    if max_nodes is not None:
        settings.append(Term("max_nodes", int(positive("max_nodes", max_nodes))))
    given = order if isinstance(order, str) else list(map(str, order))
    # An output that reads the inputs directly has a way that splitting would only slow down.
    if (jobs := job_count(n_jobs)) > 1 and method == "tuned" and len(network.layers) > 1:
        nodes = _in_parts(network, valid, given, settings, jobs)
    else:
        with reporter(progress) as report:
            nodes = _build(network, valid, given, settings, report=report)
    view = View(name="a threshold network")
    return Diagram(nodes, network.outputs, valid, truth=network.evaluate, view=view)


def _build(
    network: Network,
    valid: Constraint,
    order: str | list[str],
    settings: list[Term],
    timeout: float | None = None,
    report: Progress | None = None,
) -> Nodes:
    options = [*settings, Term("constraint", to_term(valid)), Term("order", order)]
    if report:
        options.append(Term("progress", Term(":", "pyrulex_bridge", "report")))
    flat = engine.call(Term("extract", network_facts(network), options), timeout, report)
    return Nodes.from_term(flat, network.boolean_schema)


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
    jobs: int,
) -> Nodes:
    """Build the engine's first order in parts, and let the engine go on from there.

    It applies the limit on nodes and tries the other orders just as it does for a single job.
    """
    names, *_ = engine.call(Term("orders", network_facts(network), to_term(valid), order))
    build = partial(_build, network, order=names, settings=settings, timeout=check_time())
    try:
        parts = spread(partial(_part, build), (valid & cube for cube in cubes(names, jobs)), jobs)
        first = join(list(parts))
    except LimitError:  # a part may pass a limit that the whole, or another order, does not
        return _build(network, valid, order, settings)
    size = int(first.graph.reachable(first.roots).sum())
    built = Term("first_built", len(first.packed) - 1, size)
    better = _build(network, valid, order, [*settings, built])
    return better if better.roots else first
