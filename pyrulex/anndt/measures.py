"""What ANN-DT minimises when it splits."""

from abc import ABC

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.tree import splits


class MeasureOptimized(ABC):  # noqa: B024 - a subclass overrides either of two methods
    """Scores the splits of one attribute.

    A subclass overrides `cost`, and perhaps `targets`; or `find_split` as a whole.
    """

    def targets(self, outputs: Array) -> Array:
        """Turn the network's outputs into the targets that splits separate: one-hot classes."""
        return splits.one_hot(splits.class_indices(outputs), max(2, outputs.shape[1]))

    def cost(self, sums: Array, counts: Array) -> Array:
        """Compute a branch's impurity times its size `counts`, from the `sums` of its targets."""
        raise NotImplementedError(f"{type(self).__name__} needs cost or find_split")

    def find_split(self, values: Array, targets: Array) -> tuple[float, float]:
        """Return the best threshold on one attribute's `values`, or NaN if none, and its gain."""
        return splits.best_threshold(values, targets, self.cost)


class GiniMeasure(MeasureOptimized):
    """Chooses the split that leaves the least Gini impurity of the predicted classes."""

    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.gini(sums, counts)


class EntropyMeasure(MeasureOptimized):
    """Chooses the split with the largest information gain about the predicted classes."""

    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.entropy(sums, counts)


class FidelityGain(MeasureOptimized):
    """Chooses the split that leaves the fewest samples misclassified. Gini breaks the many ties."""

    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.errors(sums, counts) + 1e-7 * splits.gini(sums, counts)


class VarianceMeasure(MeasureOptimized):
    """Chooses the split that leaves the least variance in the output of a two-class network."""

    def targets(self, outputs: Array) -> Array:
        """Return each sample's last output and its square, whose sums give the variance."""
        if outputs.shape[1] > 2:
            raise InputError(f"VarianceMeasure is for two classes, not {outputs.shape[1]}")
        return np.column_stack([outputs[:, -1], outputs[:, -1] ** 2])

    def cost(self, sums: Array, counts: Array) -> Array:
        return sums[..., 1] - sums[..., 0] ** 2 / counts
