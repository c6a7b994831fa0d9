"""Operations on vectors that allocate nothing.

An unsigned index lets the compiler vectorise a loop, since it cannot count from the end.
"""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.prover.kernel.compiling import allocating, inlined


@inlined
def fill(target: Array, count: int, value: float) -> None:
    """Set the first `count` entries of `target` to `value`."""
    for j in range(count):
        target[np.uint64(j)] = value


@inlined
def copy(target: Array, source: Array, count: int) -> None:
    """Copy the first `count` entries of `source` into `target`."""
    for j in range(count):
        target[np.uint64(j)] = source[np.uint64(j)]


@inlined
def add_scaled(target: Array, start: int, source: Array, at: int, count: int, scale: float) -> None:
    """target[start : start + count] += scale * source[at : at + count]"""
    for j in range(count):
        target[np.uint64(start + j)] += scale * source[np.uint64(at + j)]


@inlined
def dot(left: Array, start: int, right: Array, at: int, count: int) -> float:
    """left[start : start + count] @ right[at : at + count]"""
    total = 0.0
    for j in range(count):
        total += left[np.uint64(start + j)] * right[np.uint64(at + j)]
    return total


@allocating
def product(left: Array, right: Array, out: Array, n: int, m: int, r: int) -> None:
    """out (n, r) = left (n, m) @ right (m, r), for matrices that are stored as vectors."""
    np.dot(
        left[: n * m].reshape((n, m)), right[: m * r].reshape((m, r)), out[: n * r].reshape((n, r))
    )


@allocating
def transposed_product(left: Array, right: Array, out: Array, n: int, m: int, r: int) -> None:
    """Set `out` (n, r) to `left.T @ right`, for flattened `left` (m, n) and `right` (m, r)."""
    np.dot(
        left[: n * m].reshape((m, n)).T,
        right[: m * r].reshape((m, r)),
        out[: n * r].reshape((n, r)),
    )
