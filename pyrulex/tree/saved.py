"""Writing a RuleTree to the fields of a saved file, and reading it back with checks.

Beside the keys in results/saved.py, a saved tree has these:
- `classes` is the number of classes, or 0 for a regression. `labels` has their names.
- `nodes` lists the nodes, with children first and the root last.
- `guarantee` says how far the tree can be trusted.
- `evidence` has each rule's support, agreement and number of unseen rows. Its key is the rule's
  route from the root, with 1 for a test that holds and 0 for one that does not.
- `info` has the extraction method's notes on its run.
- `output` says which of the model's independent labels the tree predicts, or is null.

Every node has `class_set`, `class_hits`, `num_true`, `num_false`, `true_branch` and `false_branch`.
Its `kind` is "axis", "gap", "set", "linear" or "leaf", and `_TESTS` lists the further keys of each.
A leaf also has `probabilities`. If `gaps` is true, a missing value passes the test.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError, LimitError
from pyrulex.models import View
from pyrulex.results.saved import (
    Document,
    check,
    count,
    fits_json,
    flag,
    guarantee_fields,
    items,
    optional,
    read_guarantee,
    read_labels,
    real,
)
from pyrulex.tree import AxisRule, GapRule, Leaf, LinearRule, Rule, RuleTree, SetRule
from pyrulex.tree.traversal import bottom_up

MAX_CLASSES = 1_000_000  # without labels, a few bytes of a file could ask for any number


def tree_fields(tree: RuleTree) -> Document:
    """Return the fields that store a tree in a saved file, with its nodes children first."""
    number = {node: k for k, node in enumerate(bottom_up(tree.root))}
    record = tree.current_record
    return {
        "kind": "tree",
        "classes": tree.num_of_classes,
        "labels": tree.labels,
        "output": tree.output,
        "info": {key: value for key, value in tree.info.items() if fits_json(value)},
        "guarantee": record and guarantee_fields(record.guarantee),
        "evidence": record.evidence if record else {},
        "nodes": [_node_fields(node, number) for node in number],
    }


_TESTS: dict[str, tuple[type[Rule], tuple[str, ...]]] = {
    "axis": (AxisRule, ("i", "b", "gaps")),
    "gap": (GapRule, ("i",)),
    "set": (SetRule, ("i", "values")),
    "linear": (LinearRule, ("a", "b", "columns", "gaps")),
    "leaf": (Leaf, ("description", "value")),
}
_COUNTS = ("class_hits", "num_true", "num_false")


def _node_fields(node: Rule, number: dict[Rule, int]) -> Document:
    """Return the fields that store one node. `number` gives each node's position in the file."""
    for kind, (cls, fields) in _TESTS.items():
        if type(node) is cls:
            branches = {b: number.get(getattr(node, b)) for b in ("true_branch", "false_branch")}
            own = {name: getattr(node, name) for name in (*fields, *_COUNTS)}
            if isinstance(node, Leaf):
                own["probabilities"] = node.probabilities
            return {"kind": kind, "class_set": sorted(node.class_set), **own, **branches}
    raise InputError(f"cannot save the custom rule {type(node).__name__}: the format holds no code")


def read_tree(document: Document, schema: Schema, constraint: Constraint, view: View) -> RuleTree:
    """Read a tree and its guarantee from the parsed JSON `document` of a saved file.

    The caller has already read from it the features (`schema`), the `constraint` on valid inputs,
    and the `view`, which records how the model was read.
    """
    tree = read_nodes(document, schema)
    tree.constraint, tree.view = constraint, view
    tree.output = optional(count, document.get("output"))
    if entry := document["guarantee"]:
        evidence = {
            route: (count(rows), optional(real, share), count(unseen[0]) if any(unseen) else None)
            for route, (rows, share, *unseen) in document["evidence"].items()
        }
        tree.claim(read_guarantee(entry, tree), evidence)
    return tree


def read_nodes(document: Document, schema: Schema) -> RuleTree:
    """Read a tree's nodes and labels from a saved `document`, without its guarantee."""
    tree = RuleTree(count(document["classes"]), len(schema))
    if tree.num_of_classes > MAX_CLASSES:
        raise LimitError(f"the saved tree has more than {MAX_CLASSES:,} classes")
    tree.labels = optional(lambda labels: list(read_labels(labels)), document["labels"])
    check(not tree.labels or len(tree.labels) == tree.num_of_classes, "a class has no label")
    nodes: list[Rule] = []
    for entry in items(document["nodes"]):
        node = _node({"gaps": False, **entry}, schema)  # version 1 has no gaps
        for branch in ("true_branch", "false_branch"):
            if entry[branch] is not None:
                check(count(entry[branch]) < len(nodes), "a node does not follow its children")
                setattr(node, branch, nodes[entry[branch]])
        nodes.append(node)
    tree.root, tree.schema, tree.info = nodes[-1] if nodes else None, schema, dict(document["info"])
    if nodes:
        tree.flat()
    return tree


def _node(entry: Document, schema: Schema) -> Rule:
    """Build one tree node, without its branches, from its saved JSON `entry`, checking each field.

    Negative indices of features, categories and classes are refused, since Python would accept
    them.
    """

    def position(own: Any) -> int:
        check(0 <= _whole(own) < len(schema), "a node tests an unknown feature")
        return int(own)

    def code(i: int, own: Any) -> int:
        numbered = schema.features[position(i)].kind in ("boolean", "category")
        check(_whole(own) >= 0 or not numbered, "a node tests an unknown value")
        return int(own)

    def column(own: Any) -> list[Any]:
        i, value = own
        return [position(i), None if value is None else code(i, value)]

    readers: dict[str, Callable[[Any], Any]] = {
        "i": position,
        "a": lambda own: list(map(real, items(own))),
        "b": real,
        "gaps": flag,
        "values": lambda own: [code(entry["i"], value) for value in items(own)],
        "columns": lambda own: own if own is None else list(map(column, items(own))),
        "description": str,
        "value": lambda own: (
            own if isinstance(own, int) and abs(own) < 2**63 else optional(real, own)
        ),
    }
    cls, fields = _TESTS[entry["kind"]]
    class_set = list(map(_whole, items(entry["class_set"])))
    check(all(0 <= k < MAX_CLASSES for k in class_set), "a node has an unknown class")
    node = cls(class_set=class_set, **{name: readers[name](entry[name]) for name in fields})
    if (hits := entry["class_hits"]) is not None:
        check(min(map(real, items(hits)), default=0) >= 0, "a negative number of hits")
        node.class_hits = np.array(hits)
    if isinstance(node, Leaf) and entry.get("probabilities") is not None:
        node.probabilities = tuple(map(real, entry["probabilities"]))
        check(min(node.probabilities, default=0) >= 0, "a bad probability")
    check(min(real(entry["num_true"]), real(entry["num_false"])) >= 0, "a negative number of rows")
    node.num_true, node.num_false = entry["num_true"], entry["num_false"]
    return node


def _whole(entry: Any) -> int:
    """Read a saved integer. It may be written 1.0 or true, as a hand-built tree can have it."""
    check(entry == int(entry), f"{entry!r:.40} is no whole number")
    return int(entry)
