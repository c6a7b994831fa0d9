"""Removing from a result's schema the values that could identify a person, if no rule uses them."""

from collections.abc import Sequence

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import Among
from pyrulex.data.identifiers import without_values
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.models import Model
from pyrulex.models.identifiers import removable_identifiers
from pyrulex.results.rule import unnamed_values
from pyrulex.scorecard.card import Card
from pyrulex.tree import AxisRule, LinearRule, RuleTree, SetRule


def card_schema(card: Card, schema: Schema, model: Model, codes: Array) -> Schema:
    """Return `schema` without the category values that could identify a person, such as names.

    Values that the scorecard `card` mentions stay, so no prediction changes. `codes` are the
    encoded rows of X, in which identifying values are looked for.
    """
    conditions = [condition for term in card.terms for condition in term.conditions]
    return without_values(schema, unnamed_values(removable_identifiers(model, codes), conditions))


def remove_from_trees(trees: Sequence[RuleTree], model: Model, codes: Array) -> None:
    """Remove the category values that could identify a person from the trees' shared schema.

    Values that a node mentions stay, and nodes are renumbered in place, so no prediction changes.
    `codes` are the encoded rows of X, in which identifying values are looked for.
    """
    old, found = trees[0].schema, removable_identifiers(model, codes)
    nodes = [node for tree in trees for node in tree.get_all_nodes()]
    sets = {node: node.condition(old) for node in nodes if isinstance(node, SetRule)}
    tests: list[Constraint] = list(sets.values())
    for node in nodes:
        if isinstance(node, AxisRule):
            found.pop(old.names[node.i], None)  # it compares positions, which must not change
        for _, i, code in node.terms() if isinstance(node, LinearRule) else ():
            value = OTHER if code is None else old.features[i].value(code)
            tests.append(Among(old.names[i], (value,)))
    if not (hidden := unnamed_values(found, tests)):
        return
    new = without_values(old, hidden)

    def renumbered(i: int, code: int | None) -> int | None:
        """Return the index that value `code` of feature i has once identifiers are removed."""
        return None if code is None else int(new.features[i].code(old.features[i].value(code)))

    records = [tree.current_record for tree in trees]
    for node in nodes:
        if isinstance(node, SetRule) and (feature := new.features[node.i]).name in hidden:
            every_value = Rows(Schema((feature,)), feature.codes[:, None])
            node.values = tuple(np.flatnonzero(sets[node].holds(every_value)).tolist())
        elif isinstance(node, LinearRule) and node.columns:
            terms = node.terms()
            node.a = np.array([weight for weight, _, _ in terms])
            node.columns = [(i, renumbered(i, code)) for _, i, code in terms]
    for tree, record in zip(trees, records, strict=True):
        tree.schema = new
        if record:
            tree.claim(record.guarantee, record.evidence)
