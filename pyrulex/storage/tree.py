"""A tree's part of a saved file."""

from dataclasses import asdict

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError
from pyrulex.model import View
from pyrulex.result import Result
from pyrulex.rules.guarantee import Guarantee, Inputs, Omissions, Report, Share, fills_of
from pyrulex.storage.fields import (
    Document,
    check,
    count,
    fits_json,
    frozen,
    optional,
    read_labels,
)
from pyrulex.tree import AxisRule, GapRule, Leaf, LinearRule, Rule, RuleTree, SetRule
from pyrulex.tree.traversal import bottom_up


def tree_fields(tree: RuleTree) -> Document:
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


def guarantee_fields(guarantee: Guarantee) -> Document:
    inputs = guarantee.inputs
    return {
        **{
            name: getattr(guarantee, name)
            for name in ("kind", "method", "rules", "terms", "conditions")
        },
        "inputs": inputs
        and {
            name: getattr(inputs, name)
            for name in ("count", "validity", "undecided", "new_invalid")
        },
        "groups": guarantee.groups,
        "spans": guarantee.spans,
        "provable": guarantee.provable,
        "report": optional(asdict, guarantee.report),
        "omissions": optional(asdict, guarantee.omissions),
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
    for kind, (cls, fields) in _TESTS.items():
        if type(node) is cls:
            branches = {b: number.get(getattr(node, b)) for b in ("true_branch", "false_branch")}
            own = {name: getattr(node, name) for name in (*fields, *_COUNTS)}
            if isinstance(node, Leaf):
                own["probabilities"] = node.probabilities
            return {"kind": kind, "class_set": sorted(node.class_set), **own, **branches}
    raise InputError(f"cannot save the custom rule {type(node).__name__}: the format holds no code")


def read_tree(document: Document, schema: Schema, constraint: Constraint, view: View) -> RuleTree:
    tree = read_nodes(document, schema)
    tree.constraint, tree.view = constraint, view
    tree.output = optional(count, document.get("output"))
    if entry := document["guarantee"]:
        evidence = {
            route: (count(rows), optional(float, share), count(unseen[0]) if any(unseen) else None)
            for route, (rows, share, *unseen) in document["evidence"].items()
        }
        tree.claim(read_guarantee(entry, tree), evidence)
    return tree


def read_nodes(document: Document, schema: Schema) -> RuleTree:
    """The tree alone, without what is known about it."""
    nodes: list[Rule] = []
    tree = RuleTree(int(document["classes"]), len(schema))
    for entry in document["nodes"]:
        cls, fields = _TESTS[entry["kind"]]
        entry = {"gaps": False, **entry}  # which version 1 lacks
        check(isinstance(entry["gaps"], bool), "gaps is neither true nor false")
        node = cls(class_set=map(int, entry["class_set"]), **{name: entry[name] for name in fields})
        numbers = [entry[name] for name in ("a", "b", "value") if entry.get(name) is not None]
        check(np.isfinite(np.hstack([0, *numbers])).all(), "a number is not finite")
        check(entry.get("i", 0) >= 0 and min(node.class_set, default=0) >= 0, "a negative index")
        node.class_hits = None if entry["class_hits"] is None else np.array(entry["class_hits"]) + 0
        if isinstance(node, Leaf) and entry.get("probabilities") is not None:
            node.probabilities = tuple(map(float, entry["probabilities"]))
            check(all(0 <= p < np.inf for p in node.probabilities), "a bad probability")
        node.num_true, node.num_false = entry["num_true"] + 0, entry["num_false"] + 0
        for branch in ("true_branch", "false_branch"):
            if entry[branch] is not None:
                check(0 <= entry[branch] < len(nodes), "a node does not follow its children")
                setattr(node, branch, nodes[entry[branch]])
        nodes.append(node)
    tree.root, tree.schema, tree.info = nodes[-1] if nodes else None, schema, dict(document["info"])
    tree.labels = None if document["labels"] is None else list(read_labels(document["labels"]))
    if nodes:
        tree.flat()
    return tree


def read_guarantee(entry: Document, result: Result) -> Guarantee:
    inputs = None
    if own := entry["inputs"]:
        total, undecided = count(own["count"]), count(own.get("undecided", 0))
        share = optional(float, own.get("new_invalid"))
        inputs = Inputs.of(
            total, result.schema, result.constraint, own["validity"], undecided, share
        )
    kind = "measured" if inputs is None else "proven" if inputs.undecided else "exact"
    check(entry["kind"] == kind, "a bad guarantee")
    return Guarantee(
        entry["kind"],
        str(entry["method"]),
        inputs,
        result.view.basis,
        result.view.cause,
        rules=optional(count, entry["rules"]),
        terms=optional(count, entry["terms"]),
        report=optional(read_report, entry["report"]),
        omissions=optional(_omissions, entry["omissions"]),
        fills=fills_of(result.schema),
        groups=str(entry.get("groups", "")),
        provable=bool(entry.get("provable")),
        conditions=optional(count, entry.get("conditions")),
        spans=tuple((str(name), float(a), float(b)) for name, a, b in entry.get("spans", ())),
    )


def _share(entry: Document) -> Share:
    fidelity, low, high = (float(entry[name]) for name in ("fidelity", "low", "high"))
    return Share(fidelity, low, high, count(entry["rows"]))


def read_report(entry: Document) -> Report:
    per_class = tuple((frozen(label), _share(own)) for label, own in entry["per_class"])
    return Report(
        **vars(_share(entry)),
        per_class=per_class,
        folds=count(entry.get("folds", 0)),
        mean_error=optional(float, entry.get("mean_error")),
        high_error=optional(float, entry.get("high_error")),
    )


def _omissions(entry: Document) -> Omissions:
    shares = tuple((str(name), float(share)) for name, share in entry["shares"])
    rows, tried, absent = (count(entry[name]) for name in ("rows", "tried", "absent"))
    return Omissions(shares, rows, tried, absent, optional(float, entry["margin"]))
