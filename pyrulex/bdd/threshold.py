"""The diagram of a threshold network."""

from collections.abc import Iterable
from typing import Any

from pyrulex import engine
from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.labelled import extract_labelled
from pyrulex.bdd.nodes import Nodes
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.engine import Progress, Term
from pyrulex.errors import InputError, listing
from pyrulex.model import as_model
from pyrulex.network import load_network
from pyrulex.network.threshold_files import network_facts
from pyrulex.options import positive
from pyrulex.progress import reporter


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
        return extract_labelled(
            model, None, constraint, order, max_nodes=max_nodes, timeout=timeout, progress=progress
        )
    if both := set(network.inputs) & set(network.outputs):
        raise InputError(f"the name {listing(sorted(both))} is both an input and an output")
    schema = network.boolean_schema
    valid = as_constraint(network.constraint if constraint is None else constraint).resolve(schema)
    options = [
        Term("constraint", valid.term()),
        Term("order", order if isinstance(order, str) else list(map(str, order))),
        Term("method", str(method)),
    ]
    if max_nodes is not None:
        options.append(Term("max_nodes", int(positive("max_nodes", max_nodes))))
    if timeout is not None:
        positive("timeout", timeout)
    with reporter(progress) as report:
        if report:
            options.append(Term("progress", Term(":", "pyrulex_bridge", "report")))
        flat = engine.call(Term("extract", network_facts(network), options), timeout, report)
    return Diagram(Nodes.from_term(flat, schema), network.outputs, valid, truth=network.evaluate)
