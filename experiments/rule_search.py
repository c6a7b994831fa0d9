"""A search for inputs on which a rule is false, apart from the prover.

It asks only the model itself, by `predict_proba` and `predict`. It samples the rule's region and
its corners, descends one feature at a time from the worst points, and restarts from mixes of those.
The valid inputs are read from the table: each number within its range, and whole where the table
has only whole numbers; each category; a gap where the table has one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

SAMPLES = 20_000
STARTS = 48
GRID = 17  # evenly spaced values of a number
SWEEPS = 6


@dataclass
class Axis:
    """The values of one feature that a rule admits. A category goes by its place in `names`.

    `grid` has all of them, or for a number its two ends and some between.
    """

    grid: Any
    names: Any = None
    whole: bool = False

    @property
    def is_span(self) -> bool:
        return self.names is None and not np.isnan(self.grid).all()

    def raw(self, values: Any) -> Any:
        return values if self.names is None else self.names[values.astype(int)]

    def corners(self, rng: Any, count: int) -> Any:
        ends = [np.nanmin(self.grid), np.nanmax(self.grid)] if self.is_span else self.grid
        return rng.choice(ends, count)

    def near(self, values: Any, rng: Any) -> Any:
        """A random step from each value, of any size from the whole span to a millionth of it."""
        if not self.is_span:
            return rng.choice(self.grid, values.shape)
        low, high = np.nanmin(self.grid), np.nanmax(self.grid)
        size = (high - low) * rng.random(values.shape) ** 4
        moved = values + size * rng.normal(size=values.shape)
        return np.clip(np.round(moved) if self.whole else moved, low, high)


def _bounds(condition: Any) -> list[float]:
    """The numbers that a condition names."""
    own = [getattr(condition, end, None) for end in ("low", "high")]
    own += getattr(condition, "values", ())
    inner = [bound for part in getattr(condition, "parts", ()) for bound in _bounds(part)]
    return [bound for bound in own if isinstance(bound, int | float)] + inner


def _axis(rule: Any, X: Any, name: str) -> Axis:
    own = tuple(condition for condition in rule.conditions if set(condition.features) == {name})

    def admitted(axis: Axis) -> Axis:
        rows = X.iloc[np.zeros(len(axis.grid), int)].assign(**{name: axis.raw(axis.grid)})
        return replace(axis, grid=axis.grid[replace(rule, conditions=own).covers(rows)])

    column = X[name]
    if column.dtype.kind not in "iuf":
        names = np.array(column.unique(), object)
        return admitted(Axis(np.arange(len(names), dtype=float), names))
    whole, gap = bool((column.dropna() % 1 == 0).all()), [np.nan] * bool(column.isna().any())

    def within(values: Any) -> Axis:
        values = np.r_[np.floor(values), np.ceil(values)] if whole else values
        values = np.clip(values, column.min(), column.max())
        return admitted(Axis(np.unique(np.r_[values, gap]), whole=whole))

    named = np.array([column.min(), column.max(), *(b for c in own for b in _bounds(c))], float)
    ends = within(np.r_[named, np.nextafter(named, np.inf), np.nextafter(named, -np.inf)])
    if not ends.is_span:
        return ends
    return within(np.r_[ends.grid, np.linspace(np.nanmin(ends.grid), np.nanmax(ends.grid), GRID)])


class Search:
    def __init__(self, model: Any, X: Any, rule: Any, seed: int) -> None:
        self.model, self.rule, self.rng = model, rule, np.random.default_rng(seed)
        self.axes = {name: _axis(rule, X, name) for name in X}
        self.own = list(model.classes_).index(rule.label)

    def frame(self, points: Any) -> Any:
        columns = zip(self.axes.items(), points.T, strict=True)
        return pd.DataFrame({name: axis.raw(values) for (name, axis), values in columns})

    def margins(self, points: Any) -> Any:
        """By how much the rule's label leads at each point; infinite outside the rule."""
        rows = self.frame(points)
        logs = np.log(np.maximum(self.model.predict_proba(rows), 1e-300))
        lead = logs[:, self.own] - np.delete(logs, self.own, axis=1).max(axis=1)
        return np.where(self.rule.covers(rows), lead, np.inf)

    def sample(self, count: int) -> Any:
        """Points of which each has its own share of features at an end: from none to all."""
        rng, cornered = self.rng, self.rng.uniform(-0.2, 1.5, count)
        columns = []
        for axis in self.axes.values():
            inner = rng.choice(axis.grid, count)
            inner = np.where(rng.random(count) < 0.5, inner, axis.near(inner, rng))
            columns.append(np.where(rng.random(count) < cornered, axis.corners(rng, count), inner))
        return np.column_stack(columns)

    def descend(self, points: Any) -> tuple[Any, Any]:
        """Move each point to its worst value of one feature after another."""
        margins, everyone = self.margins(points), np.arange(len(points))
        for _ in range(SWEEPS):
            before = margins
            for i, axis in enumerate(self.axes.values()):
                now = points[:, [i]]
                steps = axis.near(now.repeat(12 * axis.is_span, axis=1), self.rng)
                values = np.c_[now, np.tile(axis.grid, (len(points), 1)), steps]
                tried = points[:, None].repeat(values.shape[1], axis=1)
                tried[:, :, i] = values
                found = self.margins(tried.reshape(-1, points.shape[1])).reshape(values.shape)
                points, margins = tried[everyone, found.argmin(axis=1)], found.min(axis=1)
            if margins.min() < 0 or np.all(margins > before - 1e-6):
                break
        return points, margins

    def run(self, restarts: int) -> Any:
        if not all(len(axis.grid) for axis in self.axes.values()):
            raise ValueError(f"no valid input meets the rule: {self.rule}")
        pool = self.sample(SAMPLES)
        for _ in range(restarts):
            pool = np.unique(pool, axis=0)
            worst = pool[np.argsort(self.margins(pool))[: STARTS // 2]]
            points, margins = self.descend(np.r_[worst, self.sample(STARTS // 2)])
            rows = self.frame(points[np.argsort(margins)])
            wrong = self.rule.covers(rows) & (self.model.predict(rows) != self.rule.label)
            if wrong.any():
                return rows[wrong].iloc[0].to_dict()
            # Changing several features at once leaves a minimum that no single change does.
            pool = points[self.rng.integers(len(points), size=SAMPLES // 4)]
            pool = np.where(self.rng.random(pool.shape) < 0.25, self.sample(len(pool)), pool)
        return None


def counterexample(model: Any, X: Any, rule: Any, restarts: int = 3, seed: int = 0) -> Any:
    """A valid input that meets the rule and gets another label from the model, or None."""
    return Search(model, X, rule, seed).run(restarts)
