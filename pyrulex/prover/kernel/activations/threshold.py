"""Threshold units. They give 0 or 1 here, and the layers after them are scaled to match."""

from pyrulex.prover.kernel.compiling import inlined


@inlined
def value(z: float) -> float:
    return 1.0 if z >= 0 else 0.0


@inlined
def smoothed_slope(z: float) -> float:
    """The slope of a smooth step, since the true one is 0 and would show the attack no way."""
    return 1 / (1 + abs(z)) ** 2


@inlined
def value_range(low: float, high: float) -> tuple[float, float]:
    """A sum of exactly 0 may go either way, since libraries differ there."""
    return 1.0 if low > 0 else 0.0, 1.0 if high >= 0 else 0.0
