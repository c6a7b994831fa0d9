"""New samples for the nodes of ANN-DT that have too few."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from pyrulex.data.values import Array


class Sampler(ABC):
    """Generates samples for a node. A subclass draws from `self.random`, which `anndt` seeds."""

    def __init__(self, x: Any) -> None:
        self.random = np.random.default_rng(0)
        self.params = self.get_default_params(np.asarray(x, float))

    @abstractmethod
    def get_default_params(self, x: Array) -> Any:
        """Compute what the sampler needs from the training set. It becomes `self.params`."""

    @abstractmethod
    def generate_x(self, train_x: Array, number: int, restrictions: Array) -> Array:
        """Draw `number` samples like `train_x`, within a [least, most] for each attribute."""


def _bounded_normal(
    random: np.random.Generator, mean: Array, spread: Array, restrictions: Array, number: int
) -> Array:
    """Draw `number` rows from a truncated normal distribution for each attribute.

    `spread` has the standard deviations, and `restrictions` a [least, most] for each attribute.
    """
    from scipy.special import ndtr, ndtri

    least, most = np.asarray(restrictions, float).T
    mean, scale = np.clip(mean, least, most), np.where(spread > 0, spread, 1)
    low, high = ndtr((least - mean) / scale), ndtr((most - mean) / scale)
    levels = low + (high - low) * random.random((number, len(mean)))
    draws = ndtri(np.clip(levels, 1e-12, 1 - 1e-12))
    return np.clip(mean + spread * draws, least, most)


class NormalSampler(Sampler):
    """Samples each attribute from a normal distribution fitted to the node's training samples."""

    def get_default_params(self, x: Array) -> tuple[Array, Array]:
        """Return each attribute's mean and standard deviation in `x`."""
        return x.mean(axis=0), x.std(axis=0)

    def generate_x(self, train_x: Array, number: int, restrictions: Array) -> Array:
        mean, spread = self.get_default_params(train_x) if len(train_x) else self.params
        spread = spread if len(train_x) > 1 else self.params[1] / 2
        return _bounded_normal(self.random, mean, spread, restrictions, number)


class BerNormalSampler(Sampler):
    """Samples each attribute as 0 with some probability, and otherwise from a normal
    distribution.

    With `always_positive`, no value is below 0.
    """

    def __init__(self, x: Any, always_positive: bool = False) -> None:
        super().__init__(x)
        self.always_positive = always_positive

    def get_default_params(self, x: Array) -> tuple[Array, Array, Array]:
        """Return each attribute's share of zeros, and the mean and spread of its other values."""
        count = np.maximum(1, np.count_nonzero(x, axis=0))
        mean = x.sum(axis=0) / count
        spread = np.sqrt(((x != 0) * (x - mean) ** 2).sum(axis=0) / count)
        return (x == 0).mean(axis=0), mean, spread

    def generate_x(self, train_x: Array, number: int, restrictions: Array) -> Array:
        zero, mean, spread = self.get_default_params(train_x) if len(train_x) > 1 else self.params
        bounds = np.array(restrictions, float)
        if self.always_positive:
            bounds = np.maximum(bounds, 0)
        samples = _bounded_normal(self.random, mean, spread, bounds, number)
        may_be_zero = (bounds[:, 0] <= 0) & (bounds[:, 1] >= 0)
        return np.where(may_be_zero & (self.random.random(samples.shape) < zero), 0, samples)
