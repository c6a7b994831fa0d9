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
        """Turn the network's outputs into the values summed per branch: here, one-hot classes."""
        return splits.one_hot(splits.class_indices(outputs), max(2, outputs.shape[1]))

    def cost(self, sums: Array, counts: Array) -> Array:
        """A branch's impurity times its size, from the sums of its targets (on the last axis)."""
        raise NotImplementedError(f"{type(self).__name__} needs cost or find_split")

    def find_split(self, values: Array, targets: Array) -> tuple[float, float]:
        """The best threshold for one attribute's values, and its gain; NaN if there is none."""
        return splits.best_threshold(values, targets, self.cost)


class GiniMeasure(MeasureOptimized):
    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.gini(sums, counts)


class EntropyMeasure(MeasureOptimized):
    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.entropy(sums, counts)


class FidelityGain(MeasureOptimized):
    """Counts the samples outside their branch's commonest class. Gini breaks the many ties."""

    def cost(self, sums: Array, counts: Array) -> Array:
        return splits.errors(sums, counts) + 1e-7 * splits.gini(sums, counts)


class VarianceMeasure(MeasureOptimized):
    """The variance of the network's output, for two classes."""

    def targets(self, outputs: Array) -> Array:
        if outputs.shape[1] > 2:
            raise InputError(f"VarianceMeasure is for two classes, not {outputs.shape[1]}")
        return np.column_stack([outputs[:, -1], outputs[:, -1] ** 2])

    def cost(self, sums: Array, counts: Array) -> Array:
        return sums[..., 1] - sums[..., 0] ** 2 / counts
