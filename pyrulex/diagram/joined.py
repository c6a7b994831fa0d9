"""Joining a list of rules into one diagram, which is undecided where no rule applies."""

from collections.abc import Iterable, Sequence
from typing import Any

from pyrulex import engine
from pyrulex.constraints import all_of, as_constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import plain
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.nodes import Nodes, feature_term, formula_term, output_key, with_cuts
from pyrulex.engine import Term
from pyrulex.errors import InputError, listing


def join_rules(
    schema: Schema,
    rules: Iterable[tuple[Any, Any]],
    constraint: Any = None,
    labels: Sequence[Any] | None = None,
    order: Sequence[str] | None = None,
    *,
    max_nodes: int | None = None,
    timeout: float | None = None,
) -> Diagram:
    """Build the diagram of some rules. The caller vouches that the rules are true.

    Args:
        schema: the features. Each number needs a range, and is cut at the thresholds of the rules
            and of the constraint.
        rules: pairs of (conditions, label).
        constraint: which inputs are valid.
        labels: the diagram's outputs; by default the labels of the rules.
        order: the variable order; by default that of the schema.
        max_nodes, timeout: the limits past which a LimitError is raised.

    Returns:
        The diagram. It is an error if rules of two labels apply to one valid input.
    """
    if lacking := [feature.name for feature in schema.features if not feature.cell_count]:
        raise InputError(f"a diagram needs a range for each number; {listing(lacking)} has none")
    pairs = [(all_of([as_constraint(body)]).resolve(schema), plain(label)) for body, label in rules]
    outputs = tuple(dict.fromkeys([k for _, k in pairs] if labels is None else map(plain, labels)))
    keys = {label: output_key(k) for k, label in enumerate(outputs)}
    if unknown := [label for _, label in pairs if label not in keys]:
        raise InputError(f"unknown label {unknown[0]!r}; the choices are {listing(outputs)}")
    if None in keys:
        raise InputError("None cannot be a label; leave the rule out, and its inputs are undecided")
    valid = as_constraint(constraint).resolve(schema)
    request = Term(
        "join",
        list(map(feature_term, schema.features)),
        [Term("rule", formula_term(body, schema), keys[label]) for body, label in pairs],
        [
            Term("constraint", formula_term(valid, schema)),
            Term("labels", list(keys.values())),
            Term("order", list(schema.names if order is None else order)),
            *([] if max_nodes is None else [Term("max_nodes", max_nodes)]),
        ],
    )
    flat = engine.call(request, timeout)
    nodes = Nodes.from_term(flat, with_cuts(schema, flat.args[0]), classes=True)
    return Diagram(nodes, outputs, valid)
