"""Threshold units. They give 0 or 1 here, and the layers after them are scaled to match."""

from pyrulex.prover.kernel.compiling import inlined


@inlined
def value(z: float) -> float:
    return 1.0 if z >= 0 else 0.0


@inlined
def smoothed_slope(z: float) -> float:
    """Return a surrogate derivative of the step function at `z`.

    The true derivative is 0, which would give a gradient attack no direction.
    """
    return 1 / (1 + abs(z)) ** 2


@inlined
def value_range(low: float, high: float) -> tuple[float, float]:
    """Return the (lowest, highest) output of a 0/1 step whose input is in [low, high].

    An input of exactly 0 may give either output, since libraries differ there.
    """
    return 1.0 if low > 0 else 0.0, 1.0 if high >= 0 else 0.0
