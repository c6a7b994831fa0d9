"""Increasing steps after a network's output, and moving a threshold back through them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyrulex.data.values import Array

_ROUNDINGS = 16  # that the library may make in one step
_LARGEST = 2.0**500  # no output of a network that we bound is larger


class InnerCut(NamedTuple):
    """A model's cut, moved back through the last `layers` layers, which only calibrate its score.

    The answer is the first class if the score before them is below `low`, and the second class if
    it is above `high`.
    """

    layers: int
    low: float
    high: float


class Step(NamedTuple):
    """An increasing function, with the size of the constant that it adds, if any."""

    function: Callable[[Array], Array]
    shift_size: float = 0


@dataclass(frozen=True)
class Link:
    """The increasing `steps`, such as exp, that turn a network's output into a model's value."""

    steps: tuple[Step, ...]

    @np.errstate(over="ignore")
    def __call__(self, outputs: Array) -> Array:
        for step in self.steps:
            outputs = step.function(outputs)
        return outputs

    @np.errstate(over="ignore", invalid="ignore")
    def bound(self, outputs: Any, side: int, precision: float) -> Array:
        """Bound the model's value after this increasing transform of the network's `outputs`.

        The bound allows for rounding at the relative `precision`. It is a lower bound if `side` is
        -1, and an upper bound if it is 1.
        """
        floats = np.finfo(np.float32 if precision >= 2.0**-24 else float)
        values, largest = np.asarray(outputs, float), float(floats.max) / 4
        for step in self.steps:
            values = step.function(values).clip(-largest, largest)
            error = _ROUNDINGS * precision * (abs(values) + step.shift_size) + float(floats.tiny)
            values = np.where(side * values < largest, values + side * error, side * np.inf)
        return values

    def moved_back(self, value: float, precision: float) -> tuple[float, float]:
        """Invert this increasing transform of the network's output at `value`, up to rounding.

        Return (low, high): outputs below `low` give less than `value`, and those above `high` more.
        """
        ends = -_LARGEST, _LARGEST
        return (
            crossing(lambda z: self.bound(z, 1, precision) >= value, *ends)[0],
            crossing(lambda z: self.bound(z, -1, precision) > value, *ends)[1],
        )


def crossing(is_past: Callable[[float], Any], low: float, high: float) -> tuple[float, float]:
    """Bisect from `low` to `high` for the adjacent floats between which `is_past` turns true.

    The test must be monotone. Both results are `low` if it is true there already, and `high` if it
    is still false there.
    """
    if is_past(low) or not is_past(high):
        return (low, low) if is_past(low) else (high, high)
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if is_past(middle) else (middle, high)
    return low, high
