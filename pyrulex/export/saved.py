"""The JSON format of saved results, which docs/formats.md describes."""

import json
import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from pyrulex.bdd import Diagram
from pyrulex.bdd.nodes import Nodes, ladders, pack
from pyrulex.bdd.parts import canonical
from pyrulex.constraints import Constraint, var
from pyrulex.errors import InputError
from pyrulex.files import FilePath, existing, read_json, write_atomically
from pyrulex.graph import Graph
from pyrulex.model import View
from pyrulex.result import Result
from pyrulex.rules import IfThen, Summary
from pyrulex.schema import Feature, Rows, Schema, plain
from pyrulex.tree import AxisRule, Leaf, LinearRule, Rule, RuleTree, SetRule
from pyrulex.tree.assessment import Report
from pyrulex.tree.ruleex_pickle import load_ruleex
from pyrulex.tree.traversal import bottom_up

VERSION = 1
Document = dict[str, Any]


def save(result: Result, path: FilePath) -> None:
    assert isinstance(result, Diagram | RuleTree)
    view = (
        result.view if isinstance(result.view.encoder, str) else replace(result.view, encoder=None)
    )
    document = {
        "format": "pyrulex",
        "version": VERSION,
        "features": [asdict(feature) for feature in result.schema.features],
        "named": result.schema.named,
        "constraint": result.constraint,
        "view": {key: value for key, value in vars(view).items() if key != "form"},
        **(_diagram_fields(result) if isinstance(result, Diagram) else _tree_fields(result)),
    }
    try:
        text = json.dumps(document, default=_jsonable, allow_nan=False, separators=(",", ":"))
    except ValueError as error:
        raise InputError(f"cannot save the result: {error}") from None
    write_atomically(path, text + "\n")


def load(path: FilePath) -> Diagram | RuleTree:
    """Open a saved result, or a tree that ruleex saved. It needs neither Prolog nor TensorFlow."""
    file = existing(path)
    with file.open("rb") as stream:
        if stream.read(1) == b"\x80":
            return load_ruleex(file)
    document = read_json(file)
    if not isinstance(document, dict) or document.get("format") != "pyrulex":
        raise InputError(f"{path} is not a result that pyrulex saved")
    if document.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this pyrulex reads "
            f"version {VERSION}; a newer file needs a newer pyrulex"
        )
    try:
        schema = Schema(tuple(map(_feature, document["features"])), bool(document["named"]))
        _check(document["kind"] in ("diagram", "tree"), "it is neither a diagram nor a tree")
        result = (
            _tree(document, schema) if document["kind"] == "tree" else _diagram(document, schema)
        )
        result.constraint = _constraint(document["constraint"], schema)
        result.view = View(**{key: _frozen(value) for key, value in document["view"].items()})
    except (
        KeyError,
        TypeError,
        ValueError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause!s:.200}") from None
    return result


def _jsonable(value: Any) -> Any:
    if isinstance(value, Constraint):
        return {value.op: value.args}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise ValueError(f"JSON cannot hold the value {value!r}")


def _frozen(value: Any) -> Any:
    """JSON's lists as tuples, and its objects as constraints."""
    if isinstance(value, dict):
        ((op, args),) = value.items()
        return var(*args) if op == "var" else Constraint(op, _frozen(args))
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _check(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _labels(entry: Any) -> tuple[Any, ...]:
    labels = _frozen(list(entry))
    parts = (part for label in labels for part in (label if isinstance(label, tuple) else [label]))
    _check(all(map(_is_scalar, parts)) and len(set(labels)) == len(labels), "bad labels or values")
    return labels


def _feature(entry: Document) -> Feature:
    off, on = map(plain, np.array(entry["signals"]) + 0)
    feature = Feature(entry["name"], entry["kind"], _labels(entry["values"]), (off, on))
    fits = {
        "boolean": feature.values == (False, True),
        "category": feature.discrete,
        "ordinal": feature.discrete
        and feature.kind == "ordinal"
        and (np.diff(feature.codes) == 1).all(),
        "integer": not feature.discrete,
        "real": not feature.discrete,
    }
    _check(
        isinstance(feature.name, str) and fits.get(feature.kind), f"bad feature {feature.name!r}"
    )
    return feature


def _constraint(entry: Any, schema: Schema) -> Constraint:
    """Every part is checked, for the exports write these values into code."""
    constraint = _frozen(entry).resolve(schema)
    constraint.holds(Rows(schema, np.zeros((1, len(schema)))))
    return constraint


def _diagram_fields(diagram: Diagram) -> Document:
    nodes, summary = canonical(diagram.nodes), diagram.summary if diagram.has_row_rules else None
    return {
        "kind": "diagram",
        "outputs": diagram.outputs,
        "classes": nodes.classes,
        "validity": diagram.validity,
        "constructed": nodes.constructed,
        "summary": summary
        and {
            "claims": summary.claims,
            "rules": [[rule.conditions, rule.label, rule.support] for rule in summary.rules],
            "closing": summary.closing,
            "complete": summary.complete,
        },
        "order": nodes.order,
        "valid": nodes.valid,
        "roots": nodes.roots,
        **{part: getattr(nodes.graph, part)[2:] for part in ("test", "low", "high")},
    }


def _diagram(document: Document, schema: Schema) -> Diagram:
    order, outputs = tuple(document["order"]), _labels(document["outputs"])
    _check(schema.discrete and sorted(order) == sorted(schema.names), "bad order of features")
    levels = ladders([schema[name] for name in order])
    test, low, high = (np.array([0, 0, *document[part]]) for part in ("test", "low", "high"))
    test[:2], number = len(levels), np.arange(len(test))
    roots = np.array([document["valid"], *document["roots"]])
    _check(
        all(part.dtype.kind == "i" for part in (test, low, high, roots)), "a node is not a number"
    )
    _check(
        len(roots) == len(outputs) + 1 > 1 and np.isin(roots, number).all() and roots[0],
        "bad roots",
    )
    for side in (low, high):
        _check(((side >= 0) & (side < number))[2:].all(), "a node does not follow its children")
        _check(((test >= 0) & (test < test[side]))[2:].all(), "the tests are out of order")
    packed = pack(Graph((), test, low, high, 2))
    valid, *rest = roots.tolist()
    nodes = Nodes(
        schema,
        order,
        packed,
        valid,
        tuple(rest),
        bool(document["classes"]),
        document["constructed"],
    )
    diagram = Diagram(nodes, outputs, validity=document["validity"])
    if summary := document["summary"]:
        rules = tuple(
            IfThen(
                tuple(_constraint(c, schema) for c in conditions),
                _frozen(label),
                schema,
                int(support),
            )
            for conditions, label, support in summary["rules"]
        )
        claims = tuple(map(str, summary["claims"]))
        diagram.saved_summary = Summary(
            claims, rules, str(summary["closing"]), bool(summary["complete"])
        )
    return diagram


def _tree_fields(tree: RuleTree) -> Document:
    number = {node: k for k, node in enumerate(bottom_up(tree.root))}
    record = tree.current_record
    return {
        "kind": "tree",
        "classes": tree.num_of_classes,
        "labels": tree.labels,
        "info": {key: value for key, value in tree.info.items() if _fits_json(value)},
        "record": record
        and {key: value for key, value in asdict(record).items() if key != "shape"},
        "nodes": [_node_fields(node, number) for node in number],
    }


def _fits_json(value: Any) -> bool:
    try:
        json.dumps(value, default=_jsonable, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


_TESTS: dict[str, tuple[type[Rule], tuple[str, ...]]] = {
    "axis": (AxisRule, ("i", "b")),
    "set": (SetRule, ("i", "values")),
    "linear": (LinearRule, ("a", "b", "columns")),
    "leaf": (Leaf, ("description", "value")),
}
_COUNTS = ("class_hits", "num_true", "num_false")


def _node_fields(node: Rule, number: dict[Rule, int]) -> Document:
    for kind, (cls, fields) in _TESTS.items():
        if type(node) is cls:
            branches = {b: number.get(getattr(node, b)) for b in ("true_branch", "false_branch")}
            own = {name: getattr(node, name) for name in (*fields, *_COUNTS)}
            return {"kind": kind, "class_set": sorted(node.class_set), **own, **branches}
    raise InputError(f"cannot save the custom rule {type(node).__name__}: the format holds no code")


def _tree(document: Document, schema: Schema) -> RuleTree:
    nodes: list[Rule] = []
    tree = RuleTree(int(document["classes"]), len(schema))
    for entry in document["nodes"]:
        cls, fields = _TESTS[entry["kind"]]
        node = cls(class_set=map(int, entry["class_set"]), **{name: entry[name] for name in fields})
        numbers = [entry[name] for name in ("a", "b", "value") if entry.get(name) is not None]
        _check(np.isfinite(np.hstack([0, *numbers])).all(), "a number is not finite")
        _check(entry.get("i", 0) >= 0 and min(node.class_set, default=0) >= 0, "a negative index")
        node.class_hits = None if entry["class_hits"] is None else np.array(entry["class_hits"]) + 0
        node.num_true, node.num_false = entry["num_true"] + 0, entry["num_false"] + 0
        for branch in ("true_branch", "false_branch"):
            if entry[branch] is not None:
                _check(0 <= entry[branch] < len(nodes), "a node does not follow its children")
                setattr(node, branch, nodes[entry[branch]])
        nodes.append(node)
    tree.root, tree.schema, tree.info = nodes[-1] if nodes else None, schema, dict(document["info"])
    tree.labels = None if document["labels"] is None else list(_labels(document["labels"]))
    if nodes:
        tree.flat()
    if record := document["record"]:
        report = record["report"] and Report.from_fields(record["report"])
        evidence = {
            text: (int(rows), share and float(share))
            for text, (rows, share) in record["evidence"].items()
        }
        claims, exact = map(str, record["claims"]), bool(record["exact"])
        tree.claim(str(record["method"]), claims, exact=exact, evidence=evidence, report=report)
    return tree
