"""Fitting the points of given terms by Newton's method: a logistic or linear regression."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyrulex.data.values import Array

_LONGEST_STEP = 2.0  # logits that one step may move the average row
RIDGE = 1e-7  # keeps points finite where a term separates the classes


@dataclass(frozen=True, eq=False)
class Targets:
    """What a card's scores are fitted to.

    `wanted` has the shape (scores, rows). It holds a standardised value if `is_value`, and else
    the probability of the second of two classes, or of each class. The rows' `weights` add up to
    1.
    """

    wanted: Array
    weights: Array
    is_value: bool

    def predict_with_loss(self, scores: Array) -> tuple[Array, Array]:
        """Return the values or probabilities that the `scores` predict, and each row's loss."""
        if self.is_value:
            return scores, (scores[0] - self.wanted[0]) ** 2 / 2
        if len(scores) == 1:
            small = np.exp(-abs(scores))
            total = np.maximum(scores[0], 0) + np.log1p(small[0])
            found = np.where(scores > 0, 1, small) / (1 + small)
        else:
            found = np.exp(scores - (top := scores.max(axis=0)))
            total = top + np.log(sums := found.sum(axis=0))
            found /= sums
        return found, total - (self.wanted * scores).sum(axis=0)


class PointsFit:
    """The points of some terms, with the scores, predictions and loss that they give.

    `values` has the points, in the shape (scores, terms). `columns` has each term's value on
    each row, in the shape (terms, rows).
    """

    def __init__(self, targets: Targets, columns: Array, values: Array) -> None:
        self.targets, self.columns, self.values = targets, columns, values
        self.scores = values.astype(columns.dtype) @ columns
        self.predicted, self.losses = targets.predict_with_loss(self.scores)
        penalty = RIDGE * (values**2).sum() / 2
        self.loss = float(np.sum(self.losses * targets.weights, dtype=float) + penalty)

    @cached_property
    def residuals(self) -> Array:
        """Each row's target minus the scorecard's prediction, times the row's weight.

        This is the negative gradient of the loss with respect to the scores, in the shape (scores,
        rows).
        """
        return (self.targets.wanted - self.predicted) * self.targets.weights

    @cached_property
    def curvatures(self) -> Array:
        """The loss's second derivative in each row's score, in the shape (scores, rows)."""
        if self.targets.is_value:
            return self.targets.weights[None]
        return (self.predicted * (1 - self.predicted) + 1e-4) * self.targets.weights

    def gram(self, weights: Array) -> Array:
        """Compute the Gram matrix of the scorecard terms' columns, with these row `weights`.

        A small ridge is added to the diagonal, so that the matrix can be inverted.
        """
        rows = (
            np.flatnonzero(weights > 0.02 * weights.mean()) if len(self.values) > 1 else slice(None)
        )
        scaled = self.columns[:, rows] * np.sqrt(weights[rows])
        gram = (scaled @ scaled.T).astype(float)
        return gram + np.diag(RIDGE + 1e-5 * gram.diagonal())

    @cached_property
    def inverse(self) -> Array:
        """The inverse Hessian of the loss with respect to the points of the scorecard's terms.

        With one score per class, the mean of the classes' Hessians is inverted.
        """
        return np.linalg.inv(self.gram(self.curvatures.mean(axis=0)))

    @cached_property
    def importances(self) -> Array:
        """For each scorecard term, twice the estimated rise in loss if it were removed.

        The first entry, for the intercept, is infinite so that it is never removed.
        """
        importances = (self.centred**2).sum(axis=0) / self.inverse.diagonal()
        return np.r_[np.inf, importances[1:]]

    @property
    def centred(self) -> Array:
        """The scorecard terms' points, shifted so that each term's mean over the classes is 0.

        The shift does not change the softmax probabilities. With one score for all classes, or for
        a regression, the points are unchanged.
        """
        return self.values - (self.values.mean(axis=0) if len(self.values) > 1 else 0)

    def refit(self, steps: int = 3, free: Array | None = None) -> PointsFit:
        """Re-optimise the points of the scorecard's terms, and return the new fit.

        It takes at most `steps` Newton steps, for each class separately. If the mask `free` is
        given, only the terms that it marks may change.
        """
        best, own = self, np.arange(len(self.columns)) if free is None else np.flatnonzero(free)
        for _ in range(steps):
            slopes = (best.residuals @ best.columns.T - RIDGE * best.values)[:, own, None]
            grams = np.array([best.gram(w)[np.ix_(own, own)] for w in best.curvatures])
            step = np.zeros_like(best.values)
            step[:, own] = np.linalg.solve(grams, slopes)[..., 0] * (1 if len(step) == 1 else 0.7)
            # Where rows are far from the boundary, the curvature says little and the step is wild.
            reach = abs(step.astype(np.float32) @ best.columns).max(axis=0) @ best.targets.weights
            step /= 1 if best.targets.is_value else max(1, reach / _LONGEST_STEP)
            tries = (
                PointsFit(best.targets, best.columns, best.values + step / 3**k) for k in range(7)
            )
            before, best = best, next((new for new in tries if new.loss < best.loss), best)
            if before.loss - best.loss < 3e-4 * best.loss:
                break
        return best

    def with_term(self, column: Array) -> PointsFit:
        """Return a copy of this scorecard fit with a new term, whose points start at 0.

        `column` has the new term's value on each row.
        """
        values = np.pad(self.values, [(0, 0), (0, 1)])
        columns = np.vstack([self.columns, column.astype(self.columns.dtype)])
        return PointsFit(self.targets, columns, values)

    def without(self, k: int) -> PointsFit:
        """Return a copy of this scorecard fit without term k; the other terms make up for it."""
        values = self.values - np.outer(self.centred[:, k], self.inverse[k] / self.inverse[k, k])
        return PointsFit(self.targets, np.delete(self.columns, k, 0), np.delete(values, k, 1))
