"""Trees from scikit-learn and pyblique, and the OC1 learner."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.data.values import plain
from pyrulex.errors import InputError
from pyrulex.tree.oc1 import train_OC1
from pyrulex.tree.rule import AxisRule, Leaf, LinearRule, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.traversal import top_down

__all__ = ["pybliquedt_to_ruletree", "sklearndt_to_ruletree", "train_OC1"]


def sklearndt_to_ruletree(
    tree: Any,
    one_class_on_leafs: bool = False,
    min_split_fraction: float = 0.0,
    min_rule_samples: int = 1,
) -> RuleTree:
    """Convert a fitted scikit-learn decision tree to a RuleTree.

    Args:
        tree: A classifier or a regressor with one output.
        one_class_on_leafs: Give a leaf only its prediction, not all the classes that reached it.
        min_split_fraction: Prune a branch with a smaller share of its node's samples.
        min_rule_samples: Prune a branch with fewer samples.

    Returns:
        A tree that predicts the same, unless it was asked to prune.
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
    """Find the largest float64 that scikit-learn sends left of this threshold.

    It differs from the threshold because scikit-learn rounds its input to float32.
    """
    left = np.float32(threshold)
    if float(left) > threshold:
        left = np.nextafter(left, np.float32(-np.inf))
    middle = (float(left) + float(np.nextafter(left, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == left else float(np.nextafter(middle, -np.inf))


def sklearn_nodes(tree: Any, threshold: Callable[[float], float], one_class: bool) -> Rule:
    """Convert a fitted scikit-learn tree to `Rule` nodes, and return the root.

    The function `threshold` is applied to each split's threshold. With `one_class`, a leaf keeps
    only its predicted class, and not all the classes that reached it.
    """
    arrays = tree.tree_
    left, right, samples = arrays.children_left, arrays.children_right, arrays.n_node_samples
    values, weights = arrays.value[:, 0], arrays.weighted_n_node_samples
    classifies = hasattr(tree, "classes_")
    hits = (values * weights[:, None]).round(9) if classifies else np.zeros((len(values), 0))

    def expand(k: int) -> tuple[Rule, dict[bool, int]]:
        node: Rule
        branches = {}
        if left[k] >= 0:
            node = AxisRule(arrays.feature[k], threshold(float(arrays.threshold[k])))
            node.num_true, node.num_false = int(samples[right[k]]), int(samples[left[k]])
            branches = {False: left[k], True: right[k]}
        elif classifies:
            node = Leaf([values[k].argmax()] if one_class else np.flatnonzero(values[k]))
        else:
            node = Leaf(value=float(values[k, 0]))
        node.class_hits = hits[k]
        return node, branches

    return top_down(0, expand)


def pybliquedt_to_ruletree(tree_dict: Mapping[str, Any] | int, num_of_classes: int) -> RuleTree:
    """Convert an oblique tree from the pyblique library to a RuleTree of LinearRules.

    In `tree_dict`, a test is a dict: `split` has the coefficients and then the offset, and `high`
    and `low` are its branches. A leaf is a class from 1 to `num_of_classes`.
    """
    width = 1

    def expand(entry: Any) -> tuple[Rule, dict[bool, Any]]:
        nonlocal width
        if isinstance(entry, Mapping):
            *weights, offset = entry["split"]
            width = len(weights)
            return LinearRule(weights, -offset), {False: entry["low"], True: entry["high"]}
        if entry not in range(1, num_of_classes + 1):
            raise InputError(f"expected a class from 1 to {num_of_classes}, found {entry!r}")
        return Leaf({int(entry) - 1}), {}

    root = top_down(tree_dict, expand)
    return RuleTree.of(root, Schema.numeric(width), range(num_of_classes))
