"""The one compiled loop of the search."""

import numpy as np

from pyrulex._util.compiled import compiled
from pyrulex.data.values import Array


@compiled(nogil=True)
def histogram(
    bins: Array, rows: Array, slots: Array, amounts: Array, depth: int, width: int
) -> Array:
    """Sum the rows' amounts into an array indexed by feature, slot and the feature's bin.

    Row `rows[k]` adds `amounts[k]` in `slots[k]`, such as 1 in the slot of its class. There are
    `depth` slots and `width` bins.
    """
    sums = np.zeros((bins.shape[1], depth, width), np.float32)
    for k in range(len(rows)):
        row, slot, amount = np.uint64(rows[k]), np.uint64(slots[k]), amounts[k]
        for feature in range(bins.shape[1]):
            sums[feature, slot, bins[row, feature]] += amount
    return sums
