"""Removing from a diagram the identifying category values that its answers do not depend on."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, var
from pyrulex.constraints.formula import FALSE
from pyrulex.data.identifiers import without_values
from pyrulex.data.values import OTHER
from pyrulex.diagram.nodes import Nodes, cell_test, feature_term, formula_term
from pyrulex.engine import Term


def interchangeable(nodes: Nodes, name: str, values: Collection[Any]) -> list[Any]:
    """List those `values` of the categorical feature `name` that the diagram treats like OTHER.

    OTHER is the catch-all for unlisted categories. If the feature has none, this lists the largest
    subset of `values` that the diagram `nodes` cannot tell apart.
    """
    feature, graph = nodes.schema[name], nodes.graph
    levels = [k for k, (own, _) in enumerate(nodes.levels) if own.name == name]
    above = graph.test < levels[0]
    # Every path comes to the category's levels at one of these nodes, or skips them.
    at = np.unique(
        np.r_[nodes.valid, nodes.undecided, nodes.roots, graph.low[above], graph.high[above]]
    )
    at = at[(graph.test[at] >= levels[0]) & (graph.test[at] <= levels[-1])]
    groups = defaultdict(list)  # the values, by the nodes to which they lead from those
    for level, value in zip(levels, feature.values[:0:-1], strict=True):
        is_here = graph.test[at] == level
        groups[np.where(is_here, graph.high[at], at).astype(np.int64).tobytes()].append(value)
        at = np.where(is_here, graph.low[at], at)
    groups[at.astype(np.int64).tobytes()].append(feature.values[0])
    takes_other = OTHER in feature.values
    candidates = (group for group in groups.values() if OTHER in group or not takes_other)
    return max(([value for value in group if value in values] for group in candidates), key=len)


def merged_into_other(nodes: Nodes, hidden: Mapping[str, list[Any]]) -> Nodes:
    """Return a copy of a diagram in which some category values are merged into the catch-all OTHER.

    `hidden` lists those values by feature name. The diagram must treat a feature's hidden values
    alike, and like OTHER if the feature already has it.
    """
    sets = {name: set(values) for name, values in hidden.items()}
    schema = without_values(nodes.schema, sets)
    tests: list[Constraint] = []
    for feature, cell in nodes.levels:
        if feature.name not in sets or feature.values[cell] not in sets[feature.name]:
            tests.append(cell_test(feature, cell))
        elif OTHER not in feature.values and feature.values[cell] == hidden[feature.name][0]:
            tests.append(var(feature.name) == OTHER)  # it takes the branches of one of the values
        else:
            tests.append(FALSE)
    features = [feature_term(schema[name]) for name in nodes.order]
    flat = nodes.ask(Term("recode", features, [formula_term(test, schema) for test in tests]))
    return Nodes.from_term(flat, schema, nodes.classes)
