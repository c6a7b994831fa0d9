"""OC1 (Murthy, Kasif and Salzberg, 1994): oblique splits by randomised hill climbing."""

from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.tree.build import centre_and_scale, class_labels, grow, numeric_rows
from pyrulex.tree.rule import LinearRule, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.splits import best_threshold, divides, gini, one_hot


def train_OC1(
    x: Any,
    y: Any,
    max_depth: int | None = None,
    restarts: int = 2,
    jumps: int = 5,
    random_state: int | None = 0,
) -> RuleTree:
    """Train an oblique decision tree by the OC1 algorithm, on samples `x` with labels `y`.

    Each node's hyperplane is found by hill climbing, from the best axis split and from `restarts`
    random starts. At a local minimum, `jumps` random directions are tried.
    """
    x, schema = numeric_rows(x)
    y, names = class_labels(y, len(x))
    random = np.random.default_rng(random_state)
    centre, scale = centre_and_scale(x)
    points, targets = np.column_stack([(x - centre) / scale, np.ones(len(x))]), one_hot(y)

    def split(rows: Array) -> tuple[Rule, Array] | None:
        here, wanted = points[rows], targets[rows]
        cuts = [best_threshold(column, wanted, gini) for column in here.T[:-1]]
        axis = max(range(len(cuts)), key=lambda i: (not np.isnan(cuts[i][0]), cuts[i][1]))
        if np.isnan(cuts[axis][0]):
            return None
        plane = np.zeros(points.shape[1])
        plane[[axis, -1]] = 1, -cuts[axis][0]
        if len(rows) > 2 * len(cuts):  # fewer rows would fit almost any hyperplane
            starts = [plane, *random.normal(size=(restarts, len(plane)))]
            climbed = (_climb(here, wanted, start, jumps, random) for start in starts)
            plane = min(climbed, key=lambda result: result[0])[1]
        weights = plane[:-1] / scale
        rule = LinearRule(weights, weights @ centre - plane[-1])
        passing = rule.eval_all(x[rows])
        return (rule, passing) if divides(passing) else None

    tree = RuleTree.of(grow(y, len(names), split, max_depth), schema, names)
    tree.delete_class_redundancy()
    return tree


def _climb(
    points: Array, targets: Array, plane: Array, jumps: int, random: np.random.Generator
) -> tuple[float, Array]:
    """Improve the splitting hyperplane `plane` by hill climbing; return (Gini cost, coefficients).

    `points` has the samples, with a last column of ones, and `targets` their one-hot classes. Each
    round moves along every coefficient in turn, and along `jumps` random directions if that fails.
    """
    cost = float(_cost(((points @ plane) > 0) @ targets, targets.sum(axis=0)))
    for _ in range(50):
        before = cost
        directions = [*np.eye(len(plane)), *random.normal(size=(jumps, len(plane)))]
        for k, direction in enumerate(directions):
            if k >= len(plane) and cost < before:
                break
            found, step = _best_step(points @ plane, points @ direction, targets)
            if found < cost - 1e-9:
                cost, plane = found, plane + step * direction
        if cost == before:
            break
    return cost, plane


def _best_step(values: Array, slopes: Array, targets: Array) -> tuple[float, float]:
    """Find the best step for a hyperplane along one direction, and return (Gini cost, step).

    Sample i, whose one-hot class is `targets[i]`, is above the moved plane if `values[i] + step *
    slopes[i] > 0`. So it changes side at one step only, and sorting those steps lists every split.
    """
    moving = np.flatnonzero(abs(slopes) > 1e-12)
    steps = -values[moving] / slopes[moving]
    order = np.argsort(steps)
    steps, moving = steps[order], moving[order]
    gaps = np.flatnonzero(np.diff(steps) > 1e-9)
    if not len(gaps):
        return np.inf, 0
    at_start = np.where(abs(slopes) > 1e-12, slopes < 0, values > 0) @ targets
    above = at_start + np.cumsum(np.sign(slopes[moving])[:, None] * targets[moving], axis=0)[gaps]
    costs = _cost(above, targets.sum(axis=0))
    best = gaps[costs.argmin()]
    return float(costs.min()), (steps[best] + steps[best + 1]) / 2


def _cost(above: Array, total: Array) -> Array:
    """Compute a split's Gini cost, from the class counts `above` the plane and in `total`."""
    return sum((gini(side, side.sum(axis=-1)) for side in (above, total - above)), np.zeros(()))
