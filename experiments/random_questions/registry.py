"""The kinds of a thing that the generator draws from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

Function = Callable[..., Any]


@dataclass(frozen=True)
class Kind:
    name: str
    function: Function
    weight: float
    applies: Callable[[Any], Any]


class Registry(dict[str, Kind]):
    """Functions by their names."""

    def add(
        self, weight: float, applies: Callable[[Any], Any] = lambda _: True
    ) -> Callable[[Function], Function]:
        """Register a function. It is drawn in proportion to `weight`, wherever it `applies`."""

        def register(function: Function) -> Function:
            self[function.__name__] = Kind(function.__name__, function, weight, applies)
            return function

        return register

    def draw(self, random: Generator, subject: Any = None) -> Kind:
        kinds = [kind for kind in self.values() if kind.applies(subject)]
        weights = np.array([kind.weight for kind in kinds])
        return kinds[random.choice(len(kinds), p=weights / weights.sum())]
