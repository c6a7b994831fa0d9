"""Three ways to the point of the decision boundary that is closest to a given one.

All work in units of each attribute's spread, and on many points at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyrulex.data.schema import Array
from pyrulex.hypinv.model import NetForHypinv


@dataclass(eq=False)
class Boundary:
    """`samples` are the training samples in those units, and `bounds` the input range."""

    model: NetForHypinv
    centre: Array
    scale: Array
    samples: Array
    bounds: Array
    random: np.random.Generator

    def scores(self, points: Array) -> Array:
        return self.model.scores(self.centre + points * self.scale)

    def classes(self, points: Array) -> Array:
        return self.scores(points).argmax(axis=1)

    def contrast(self, points: Array) -> Array:
        """+1 for each point's best class and -1 for its second best."""
        scores = self.scores(points)
        order, weights = np.argsort(-scores, axis=1), np.zeros_like(scores)
        np.put_along_axis(weights, order[:, :2], [1, -1], axis=1)
        return weights

    def margin(self, points: Array, contrast: Array) -> Array:
        return (self.scores(points) * contrast).sum(axis=1, keepdims=True)

    def normal(self, points: Array, contrast: Array) -> Array:
        raw = self.centre + points * self.scale
        return self.model.gradient(raw, contrast, 1e-3 * self.scale) * self.scale

    def clip(self, points: Array) -> Array:
        return np.clip(points, *self.bounds.T)

    def invert(self, points: Array, contrast: Array, steps: int) -> Array:
        """Newton steps, none longer than 1, to where the margin is 0."""
        for _ in range(steps):
            normal = self.normal(points, contrast)
            step = self.margin(points, contrast) * normal / _squares(normal)
            points = self.clip(points - step / np.maximum(1, np.sqrt(_squares(step))))
        return points

    def by_sliding(self, start: Array, steps: int) -> Array:
        """Invert the network, then slide along the boundary towards the start."""
        contrast = self.contrast(start)
        points = self.invert(start, contrast, 12)
        for _ in range(steps):
            normal, way = self.normal(points, contrast), start - points
            along = way - normal * (way * normal).sum(axis=1, keepdims=True) / _squares(normal)
            if abs(along).max() < 1e-3:
                break
            points = self.invert(points + along / 2, contrast, 2)
        return points

    def by_modified_cost(
        self, start: Array, mu: float, num_steps: int, learning_rate: float
    ) -> Array:
        """Minimise margin² + mu · distance², by damped Gauss-Newton steps."""
        contrast, points = self.contrast(start), start
        for _ in range(num_steps):
            normal = self.normal(points, contrast)
            at_start = self.margin(points, contrast) + ((start - points) * normal).sum(
                axis=1, keepdims=True
            )
            step = start - normal * at_start / (_squares(normal) + mu) - points
            points = self.clip(
                points + learning_rate * step / np.maximum(1, np.sqrt(_squares(step)))
            )
        return points

    def by_evolution(self, start: Array) -> Array:
        """The nearest member of a population that is spread over the boundary."""
        return self.population[_distances(start, self.population).argmin(axis=1)]

    @cached_property
    def population(self, size: int = 400, generations: int = 8) -> Array:
        """Children are mutated crossings of two parents, put back on the boundary. The most
        crowded members die, so the rest spread evenly."""
        members = self._to_boundary(
            self.samples[self.random.integers(len(self.samples), size=size)]
        )
        for _ in range(generations):
            first, second = members[self.random.integers(len(members), size=(2, size // 2))]
            children = first + self.random.uniform(0, 0.5, (len(first), 1)) * (second - first)
            children += self.random.normal(0, 0.1, children.shape)
            members = np.vstack([members, self._to_boundary(self.clip(children))])
            gaps = _distances(members, members) + np.triu(np.full((len(members),) * 2, np.inf))
            members = members[np.sort(np.argsort(-gaps.min(axis=1))[:size])]
        return members

    def _to_boundary(self, points: Array) -> Array:
        """Bisect between each point and the nearest sample of another class."""
        others = self.samples[self.random.permutation(len(self.samples))[:2000]]
        own = self.classes(points)
        distances = np.where(
            own[:, None] == self.classes(others), np.inf, _distances(points, others)
        )
        far = others[distances.argmin(axis=1)]
        for _ in range(16):
            middle = (points + far) / 2
            same = (self.classes(middle) == own)[:, None]
            points, far = np.where(same, middle, points), np.where(same, far, middle)
        return (points + far) / 2


def _squares(vectors: Array) -> Array:
    return np.maximum((vectors**2).sum(axis=1, keepdims=True), 1e-200)


def _distances(points: Array, others: Array) -> Array:
    return _squares(points) + _squares(others).T - 2 * points @ others.T
