"""Three searches for the point of the decision boundary that is closest to a given one.

All work on standardised attributes, and on many points at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyrulex.data.values import Array
from pyrulex.hypinv.model import NetForHypinv


@dataclass(eq=False)
class Boundary:
    """Searches a network's decision boundary.

    `samples`, the training samples, and `bounds`, the input range, are standardised by `centre`
    and `scale`.
    """

    model: NetForHypinv
    centre: Array
    scale: Array
    samples: Array
    bounds: Array
    random: np.random.Generator

    def raw(self, points: Array) -> Array:
        """Convert standardised points to the network's own units."""
        return self.centre + points * self.scale

    def scores(self, points: Array) -> Array:
        """Return the network's score for each class at these standardised points."""
        return self.model.scores(self.raw(points))

    def classes(self, points: Array) -> Array:
        """Return the class index that the network predicts at each standardised point."""
        return self.scores(points).argmax(axis=1)

    def contrast(self, points: Array) -> Array:
        """Return weights that subtract each point's second-best class score from its best.

        The result has the shape (points, classes): +1 for the best class, -1 for the second, else
        0.
        """
        scores = self.scores(points)
        order, weights = np.argsort(-scores, axis=1), np.zeros_like(scores)
        np.put_along_axis(weights, order[:, :2], [1, -1], axis=1)
        return weights

    def margin(self, points: Array, contrast: Array) -> Array:
        """Compute each point's score difference between two classes, which is 0 on their boundary.

        A row of `contrast` has +1 and -1 for the point's two classes, and 0 for the others.
        """
        return (self.scores(points) * contrast).sum(axis=1, keepdims=True)

    def normal(self, points: Array, contrast: Array) -> Array:
        """Compute a normal to the decision boundary: the gradient of two classes' score difference.

        A row of `contrast` has +1 and -1 for the point's two classes, and 0 for the others.
        """
        return self.model.gradient(self.raw(points), contrast, 1e-3 * self.scale) * self.scale

    def clip(self, points: Array) -> Array:
        """Clip standardised points to the input range."""
        return np.clip(points, *self.bounds.T)

    def invert(self, points: Array, contrast: Array, steps: int) -> Array:
        """Move the points onto the decision boundary by `steps` Newton steps of length at most 1.

        A row of `contrast` has +1 and -1 for the two classes whose boundary the point should reach.
        """
        for _ in range(steps):
            normal = self.normal(points, contrast)
            step = self.margin(points, contrast) * normal / _squares(normal)
            points = self.clip(points - _capped(step))
        return points

    def by_sliding(self, start: Array, steps: int) -> Array:
        """Find a point of the decision boundary near each row of `start`, by sliding along it.

        Each point is moved onto the boundary, and then along it towards its start, `steps` times at
        most.
        """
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
        """Find a point of the decision boundary near each row of `start`, by minimising a cost.

        The cost is (score difference of the two leading classes)² + mu · (distance from the
        start)². It takes `num_steps` Gauss-Newton steps, each damped by `learning_rate`.
        """
        contrast, points = self.contrast(start), start
        for _ in range(num_steps):
            normal = self.normal(points, contrast)
            change = ((start - points) * normal).sum(axis=1, keepdims=True)
            at_start = self.margin(points, contrast) + change
            step = start - normal * at_start / (_squares(normal) + mu) - points
            points = self.clip(points + learning_rate * _capped(step))
        return points

    def by_evolution(self, start: Array) -> Array:
        """Find a point of the decision boundary near each row of `start`, by evolutionary search.

        It is the nearest member of `population`, a set of points that is evolved once to cover the
        boundary.
        """
        return self.population[_distances(start, self.population).argmin(axis=1)]

    @cached_property
    def population(self, size: int = 400, generations: int = 8) -> Array:
        """A set of points spread evenly over the decision boundary, by an evolutionary algorithm.

        There are `size` points. In each of the `generations`, new points are made by crossover and
        mutation and moved back onto the boundary, and then the most crowded points are dropped.
        """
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
        """Move each point onto the decision boundary, and return the new points.

        Each is bisected towards a nearby sample that the network puts in another class.
        """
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
    """Return each row's squared length, kept above 0 so that it is safe to divide by."""
    return np.maximum((vectors**2).sum(axis=1, keepdims=True), 1e-200)


def _capped(steps: Array) -> Array:
    """Shorten each row to a length of at most 1."""
    return steps / np.maximum(1, np.sqrt(_squares(steps)))


def _distances(points: Array, others: Array) -> Array:
    """The squared distance from each of the points to each of the others."""
    return _squares(points) + _squares(others).T - 2 * points @ others.T
