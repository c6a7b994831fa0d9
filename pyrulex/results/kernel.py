"""The compiled loop of batch prediction. It is apart because numba takes a while to import."""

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
    """Several rows step together and without branches, so that their memory reads overlap.

    A leaf's children are itself.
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
