"""Finding the best split on a single feature, from histograms of its bins."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.distil.sample import AxisTest, Sample


def target_sums(sample: Sample, rows: Array) -> tuple[Array, Array, Array, int]:
    """Prepare the `rows`' targets for `Sample.histogram`, which sums them to score splits.

    Returns its arguments: (row indices, the statistic that each adds to, the amount that it adds,
    the number of statistics). The statistics are a count for each class present or, for a
    regression, the row count and the sum of the centred targets.
    """
    targets, ones = sample.targets[rows], np.ones(len(rows), np.float32)
    if not sample.classes:
        amounts = np.r_[ones, targets - targets.mean()]
        return np.tile(rows, 2), np.repeat([0, 1], len(rows)), amounts, 2
    present = np.bincount(targets) > 0
    return rows, (np.cumsum(present) - 1)[targets], ones, int(present.sum())


def impurity_gains(sample: Sample, sums: Array, entropy: bool) -> Array:
    """Compute the decrease in impurity from splitting after each bin of a histogram.

    `sums` has the shape (..., statistics, bins). The statistics are the class counts, or for a
    regression the row count and the sum of the targets.
    """

    def purity(part: Array) -> Array:
        if not sample.classes:
            return part[..., 1, :] ** 2 / np.maximum(part[..., 0, :], 1)
        counts = np.maximum(part.sum(axis=-2), 1)
        if entropy:
            return (part * np.log(np.maximum(part, 1))).sum(axis=-2) - counts * np.log(counts)
        return (part * part).sum(axis=-2) / counts

    below = np.cumsum(sums, axis=-1)
    total = below[..., -1:]
    return purity(below) + purity(total - below) - purity(total)


def purest_test(
    sample: Sample, rows: Array, entropy: bool, rank: int = 0
) -> tuple[AxisTest, float]:
    """Find the single-feature test that most reduces the impurity of the `rows`.

    Returns the test and that reduction. Class impurity is entropy if `entropy`, and else Gini. With
    `rank` 1 the second best feature is used, and so on.
    """
    sums = sample.histogram(*target_sums(sample, rows))
    orders = {}
    # Sort each feature's categories by their share of the commonest class, or their mean target,
    # so that they can be cut like numbers.
    for feature in np.flatnonzero(sample.nominal):
        own = sums[feature]
        part, whole = (
            (own[own.sum(axis=1).argmax()], own.sum(axis=0)) if sample.classes else own[::-1]
        )
        orders[feature] = np.argsort(part / (whole + 1e-9))
        sums[feature] = own[:, orders[feature]]
    gains = impurity_gains(sample, sums, entropy)
    best = gains.max(axis=1)
    feature = np.argsort(-best, kind="stable")[min(rank, max(1, int((best > 1e-3).sum())) - 1)]
    passing = np.arange(sample.width) > _middle_of_best(gains[feature])
    if feature in orders:
        passing = passing[np.argsort(orders[feature])]
    return AxisTest(int(feature), passing), float(best[feature])


def _middle_of_best(gains: Array) -> int:
    """Return the index of the largest gain, or the middle one if several tie.

    Among equally good cuts, the middle one leaves the widest margin.
    """
    ties = np.flatnonzero(gains == gains.max())
    return int(ties[len(ties) // 2])


def best_gain_test(sample: Sample, rows: Array, gains: Array) -> tuple[AxisTest, float]:
    """Find the single-feature test whose passing rows have the largest sum of `gains`.

    `gains` has, for each of the `rows`, how much its loss falls if it passes. Returns the test and
    that sum.
    """
    sums = sample.histogram(rows, np.zeros(len(rows), np.int32), gains, 1)[:, 0]
    below = np.cumsum(sums, axis=1)
    either = np.maximum(below, below[:, -1:] - below)
    best = np.where(sample.nominal, np.maximum(sums, 0).sum(axis=1), either.max(axis=1))
    feature = int(best.argmax())
    if sample.nominal[feature]:
        return AxisTest(feature, sums[feature] > 0), float(best[feature])
    cut = _middle_of_best(either[feature])
    passing = (np.arange(sample.width) > cut) ^ (2 * below[feature, cut] > below[feature, -1])
    return AxisTest(feature, passing), float(best[feature])
