"""A softmax inside a network. Its lines are flat: each unit's least and greatest share."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import inlined, inner


@inner
def activate(sums: Array, values: Array, start: int, end: int) -> None:
    top, total = -np.inf, 0.0
    for k in range(start, end):
        top = max(top, sums[k])
    for k in range(start, end):
        values[k] = np.exp(sums[k] - top)
        total += values[k]
    for k in range(start, end):
        values[k] /= total


@inlined
def slope(value: float) -> float:
    return value * (1 - value)


@inner
def value_range(low: Array, high: Array, start: int, end: int, k: int) -> tuple[float, float]:
    worst = best = 1.0
    for j in range(start, end):
        if j != k:
            worst += np.exp(high[j] - low[k])
            best += np.exp(low[j] - high[k])
    return 1 / worst, 1 / best
