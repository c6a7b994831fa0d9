"""C5.0 trees: trained with the c50py package, or read from the text that R's C50 writes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.errors import InputError, require
from pyrulex.tree.build import class_labels, numeric_rows
from pyrulex.tree.rule import AxisRule, Leaf, Rule
from pyrulex.tree.ruletree import RuleTree

_PAIR = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def train_C5_0(x: Any, y: Any, **options: Any) -> RuleTree:
    """One C5.0 tree on numeric samples. `options` go to c50py's C5Classifier."""
    if options.get("trials", 1) != 1:
        raise InputError("a RuleTree holds one tree, so trials must be 1")
    x, schema = numeric_rows(x)
    y, names = class_labels(y, len(x))
    fitted = require("c50py", "c50").C5Classifier(**options, infer_categorical=False).fit(x, y)
    top = Rule()
    stack = [(top, "true_branch", fitted.tree_)]
    while stack:
        parent, branch, theirs = stack.pop()
        node: Rule = Leaf({theirs.predicted_class})
        if not theirs.is_leaf:
            node, sides = AxisRule(theirs.feature_index, theirs.threshold), theirs.children
            stack += [(node, "true_branch", sides["right"]), (node, "false_branch", sides["left"])]
        setattr(parent, branch, node)
    tree = RuleTree.of(top.true_branch, schema, names)
    tree.fill_hits(x, y)
    return tree


def rC50_to_ruletree(text: str, classes: Sequence[Any], attributes: Sequence[str]) -> RuleTree:
    """The `tree` text of a C50 model with numeric attributes, and the names that it uses."""
    class_index = {str(name): k for k, name in enumerate(classes)}
    schema = Schema(Schema.of_numbers(map(str, attributes)).features, named=False)
    top = Rule()
    # Nodes come in preorder. Of a test's three children, the first is for missing values.
    open_slots = [(top, "true_branch")]
    for number, line in enumerate(text.splitlines(), 1):
        fields = {key: re.sub(r"\\(.)", r"\1", value) for key, value in _PAIR.findall(line)}
        if "type" not in fields:
            continue
        if not open_slots:
            raise InputError(
                f"line {number}: a second tree begins; a boosted model has no one tree"
            )
        parent, branch = open_slots.pop()
        node: Rule
        try:
            if fields["type"] == "0":
                node = Leaf({class_index[fields["class"]]})
            elif fields["type"] == "2":
                node = AxisRule(schema.index[fields["att"]], float(fields["cut"]))
                open_slots += [
                    (node, "true_branch"),
                    (node, "false_branch"),
                    (Rule(), "true_branch"),
                ]
            else:
                raise ValueError("only tests of numeric attributes can be converted")
            node.class_hits = np.array(
                fields.get("freq", "0," * len(classes)).strip(",").split(","), float
            )
        except KeyError as error:
            raise InputError(f"line {number}: unknown or missing name {error}") from None
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        setattr(parent, branch, node)
        setattr(
            parent, "num_true" if branch == "true_branch" else "num_false", node.class_hits.sum()
        )
    if open_slots:
        raise InputError("the text ends before the tree does")
    return RuleTree.of(top.true_branch, schema, classes)
