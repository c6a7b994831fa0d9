"""The compiled loop of batch prediction, in its own module because numba is slow to import."""

import numpy as np

from pyrulex._util.compiled import compiled
from pyrulex.data.values import Array

_LANES = 16


@compiled(nogil=True)
def walk_intervals(
    codes: Array,
    root: int,
    leaves: int,
    feature: Array,
    above: Array,
    at_most: Array,
    children: Array,
) -> Array:
    """Return the leaf that each row reaches in a graph whose tests are all intervals.

    A row goes from `node` to `children[node, 1]` if its value of `feature[node]` is in
    (`above[node]`, `at_most[node]`], and else to `children[node, 0]`. A leaf is its own child.
    Several rows step together without branching, so that their memory reads overlap.
    """
    at = np.full(len(codes), root, np.int32)
    for start in range(0, len(codes), _LANES):
        deepest = root
        while deepest >= leaves:
            deepest = 0
            for row in range(start, min(start + _LANES, len(codes))):
                node = np.uint32(at[row])
                value = codes[np.uint64(row), np.uint32(feature[node])]
                at[row] = children[
                    node, np.uint32((value > above[node]) & (value <= at_most[node]))
                ]
                deepest = max(deepest, at[row])
    return at
