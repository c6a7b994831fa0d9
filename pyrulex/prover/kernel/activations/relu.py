"""Units that are the identity above 0, and have the slope `leak` below."""

from pyrulex.prover.kernel.compiling import inlined
from pyrulex.prover.kernel.workspace import Lines


@inlined
def value(leak: float, z: float) -> float:
    return z if z > 0 else leak * z


@inlined
def slope(leak: float, z: float) -> float:
    return 1.0 if z > 0 else leak


@inlined
def slope_range(leak: float, low: float, high: float) -> tuple[float, float]:
    left, right = leak if low < 0 else 1.0, 1.0 if high > 0 else leak
    return min(left, right), max(left, right)


@inlined
def enclose(leak: float, low: float, high: float, lines: Lines, k: int) -> None:
    """Set unit k's value range, and a line below and above its ReLU, for inputs in [low, high].

    `leak` is the ReLU's slope below 0. If the interval has both signs, one line is the chord, and
    the other passes through 0 with slope `leak` or 1, whichever encloses less area. Any slope
    between those two would be valid too.
    """
    bottom, top = value(leak, low), value(leak, high)
    lines.least[k], lines.most[k] = min(bottom, top), max(bottom, top)
    lines.lower_offset[k] = lines.upper_offset[k] = 0.0
    lines.lower_slope[k] = lines.upper_slope[k] = 1.0 if high > -low else leak
    if low < 0 < high and leak != 1:
        chord = (top - bottom) / (high - low)
        offset = (leak - 1) * low * high / (high - low)
        if leak < 1:
            lines.upper_slope[k], lines.upper_offset[k], lines.is_kinked[k] = chord, offset, 1.0
            lines.least[k] = min(bottom, 0.0)
        else:
            lines.lower_slope[k], lines.lower_offset[k] = chord, offset
