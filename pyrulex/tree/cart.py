"""scikit-learn's tree learner, on exact values and with short thresholds."""

from typing import Any

import numpy as np

from pyrulex.data.numbers import short_between
from pyrulex.data.values import Array
from pyrulex.tree.rule import AxisRule, Leaf, Rule
from pyrulex.tree.traversal import bottom_up
from pyrulex.tree.utils import sklearn_nodes


class Cart:
    """Fits scikit-learn decision trees to subsets of the rows of one matrix `x`.

    scikit-learn rounds to float32 and ignores differences below 1e-7, so it is given ranks.
    """

    def __init__(self, x: Array, seed: int) -> None:
        self.seed = seed
        self.values: list[Array] = []
        self.ranks = np.empty(x.shape, np.float32)
        for i, column in enumerate(x.T):
            values, self.ranks[:, i] = np.unique(column, return_inverse=True)
            self.values.append(values)

    def fit(self, rows: Array, labels: Array, weights: Array | None = None, **params: Any) -> Rule:
        """Fit a scikit-learn tree to the samples with the indices `rows`, and return its root.

        `labels` and `weights` belong to those rows, and `params` go to DecisionTreeClassifier. Each
        leaf has one class, and the counts in a node's `class_hits` are in sorted order of class.
        """
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(**{"random_state": self.seed, **params})
        tree.fit(self.ranks[rows], labels, sample_weight=weights)
        root = sklearn_nodes(tree, lambda threshold: threshold, one_class=True)
        for node in bottom_up(root):
            if isinstance(node, AxisRule):
                # The threshold lies between two ranks; put it between their values.
                node.b = short_between(*self.values[node.i][int(node.b) :][:2])
            elif isinstance(node, Leaf):
                node.class_set = {int(tree.classes_[k]) for k in node.class_set}
        return root
