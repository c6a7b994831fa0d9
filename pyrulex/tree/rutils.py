"""C5.0 trees: trained with the c50py package, or read from the text that R's C50 writes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.errors import InputError, require
from pyrulex.tree.build import class_labels, numeric_rows
from pyrulex.tree.rule import AxisRule, Leaf, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.traversal import bottom_up, children, top_down

_PAIR = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def train_C5_0(x: Any, y: Any, **options: Any) -> RuleTree:
    """Train a C5.0 tree on numeric samples `x` with labels `y`, and return it as a RuleTree.

    The `options` go to c50py's C5Classifier.
    """
    if options.get("trials", 1) != 1:
        raise InputError("a RuleTree holds one tree, so trials must be 1")
    x, schema = numeric_rows(x)
    y, names = class_labels(y, len(x))
    fitted = require("c50py", "c50").C5Classifier(**options, infer_categorical=False).fit(x, y)

    def expand(theirs: Any) -> tuple[Rule, dict[bool, Any]]:
        if theirs.is_leaf:
            return Leaf({theirs.predicted_class}), {}
        branches = {False: theirs.children["left"], True: theirs.children["right"]}
        return AxisRule(theirs.feature_index, theirs.threshold), branches

    tree = RuleTree.of(top_down(fitted.tree_, expand), schema, names)
    tree.fill_hits(x, y)
    return tree


def rC50_to_ruletree(text: str, classes: Sequence[Any], attributes: Sequence[str]) -> RuleTree:
    """Convert the `tree` text of a model from R's C50 package to a RuleTree.

    `classes` and `attributes` list the class and feature names that the text uses. Only numeric
    tests are supported. The text has a line for each node, in preorder. A test has three children:
    for missing values (which is dropped), for values up to the cut, and for those above it.
    """
    class_index = {str(name): k for k, name in enumerate(classes)}
    schema = Schema(Schema.of_numbers(map(str, attributes)).features, named=False)
    lines = _node_lines(text)

    def read_node() -> Rule:
        if (line := next(lines, None)) is None:
            raise InputError("the text ends before the tree does")
        number, fields = line
        node: Rule
        try:
            if fields["type"] == "0":
                node = Leaf({class_index[fields["class"]]})
            elif fields["type"] == "2":
                node = AxisRule(schema.index[fields["att"]], float(fields["cut"]))
            else:
                raise ValueError("only tests of numeric attributes can be converted")
            counts = fields.get("freq", "0," * len(classes))
            node.class_hits = np.array(counts.strip(",").split(","), float)
        except KeyError as error:
            raise InputError(f"line {number}: unknown or missing name {error}") from None
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        return node

    def expand(_: None) -> tuple[Rule, dict[bool, None]]:
        node = read_node()
        if isinstance(node, Leaf):
            return node, {}
        to_skip = 1  # the sub-tree for missing values
        while to_skip:
            to_skip += (0 if isinstance(read_node(), Leaf) else 3) - 1
        return node, {False: None, True: None}

    root = top_down(None, expand)
    if extra := next(lines, None):
        raise InputError(f"line {extra[0]}: a second tree begins; a boosted model has no one tree")
    for node in bottom_up(root):
        if branches := children(node):
            node.num_true, node.num_false = (branch.class_hits.sum() for branch in branches)
    return RuleTree.of(root, schema, classes)


def _node_lines(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield (line number, dict of its key="value" fields) for each node in a C5.0 tree's text."""
    for number, line in enumerate(text.splitlines(), 1):
        fields = {key: re.sub(r"\\(.)", r"\1", value) for key, value in _PAIR.findall(line)}
        if "type" in fields:
            yield number, fields
