"""Trees from scikit-learn and pyblique, and the OC1 learner."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema, plain
from pyrulex.errors import InputError
from pyrulex.tree.oc1 import train_OC1
from pyrulex.tree.rule import AxisRule, Leaf, LinearRule, Rule
from pyrulex.tree.ruletree import RuleTree

__all__ = ["pybliquedt_to_ruletree", "sklearndt_to_ruletree", "train_OC1"]


def sklearndt_to_ruletree(
    tree: Any,
    one_class_on_leafs: bool = False,
    min_split_fraction: float = 0.0,
    min_rule_samples: int = 1,
) -> RuleTree:
    """A fitted decision tree, with the same predictions unless it is asked to prune.

    A leaf has all the classes that reached it, or with `one_class_on_leafs` only its prediction.
    """
    if not hasattr(tree, "tree_") or tree.n_outputs_ != 1:
        raise InputError("expected a fitted scikit-learn decision tree with one output")
    names = getattr(tree, "feature_names_in_", None)
    schema = Schema.numeric(tree.n_features_in_) if names is None else Schema.of_numbers(names)
    labels = list(map(plain, getattr(tree, "classes_", [])))
    root = sklearn_nodes(tree, _before_rounding, one_class_on_leafs)
    converted = RuleTree.of(root, schema, labels)
    converted.prune_using_hits(min_split_fraction, min_rule_samples)
    return converted


def _before_rounding(threshold: float) -> float:
    """scikit-learn rounds its input to float32. This is the largest float64 that then goes left."""
    left = np.float32(threshold)
    if float(left) > threshold:
        left = np.nextafter(left, np.float32(-np.inf))
    middle = (float(left) + float(np.nextafter(left, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == left else float(np.nextafter(middle, -np.inf))


def sklearn_nodes(tree: Any, threshold: Callable[[float], float], one_class: bool) -> Rule:
    """`threshold` turns scikit-learn's threshold into ours."""
    arrays = tree.tree_
    left, right, samples = arrays.children_left, arrays.children_right, arrays.n_node_samples
    values, weights = arrays.value[:, 0], arrays.weighted_n_node_samples
    nodes: dict[int, Rule] = {}
    for k in reversed(range(arrays.node_count)):
        if left[k] >= 0:
            cut = threshold(float(arrays.threshold[k]))
            nodes[k] = AxisRule(arrays.feature[k], cut, nodes[right[k]], nodes[left[k]])
            nodes[k].num_true, nodes[k].num_false = int(samples[right[k]]), int(samples[left[k]])
        elif hasattr(tree, "classes_"):
            nodes[k] = Leaf([values[k].argmax()] if one_class else np.flatnonzero(values[k]))
        else:
            nodes[k] = Leaf(value=float(values[k, 0]))
        hits = values[k] * weights[k] if hasattr(tree, "classes_") else np.zeros(0)
        nodes[k].class_hits = hits.round(9)
    return nodes[0]


def pybliquedt_to_ruletree(tree_dict: Mapping[str, Any] | int, num_of_classes: int) -> RuleTree:
    """`split` has the coefficients, then the offset; `high` and `low` a dict or a class from 1."""
    top, width = Rule(), 1
    stack = [(top, "true_branch", tree_dict)]
    while stack:
        parent, branch, entry = stack.pop()
        node: Rule
        if isinstance(entry, Mapping):
            *weights, offset = entry["split"]
            node, width = LinearRule(weights, -offset), len(weights)
            stack += [(node, "true_branch", entry["high"]), (node, "false_branch", entry["low"])]
        elif entry in range(1, num_of_classes + 1):
            node = Leaf({int(entry) - 1})
        else:
            raise InputError(f"expected a class from 1 to {num_of_classes}, found {entry!r}")
        setattr(parent, branch, node)
    return RuleTree.of(top.true_branch, Schema.numeric(width), range(num_of_classes))
