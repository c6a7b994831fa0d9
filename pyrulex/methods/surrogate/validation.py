"""Measuring fidelity on rows that the fit did not use: held-out rows, or cross-validation."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrulex._util.deadline import due_after
from pyrulex._util.progress import phase
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.results.guarantee import Report, Share
from pyrulex.results.result import r_squared

_FOLD_EFFORT = 0.25  # a shorter search is less faithful on average, so it flatters no figure

Predictor = Callable[[Array], Array]


@dataclass(frozen=True)
class Validation:
    """The model's and a result's predictions on rows that the result was not fitted to.

    `codes` are the rows, `wanted` the model's predictions and `found` the result's. With
    `folds`, each row was predicted by a separate fit that left out its fold.
    """

    codes: Array
    wanted: Array
    found: Array
    folds: int = 0

    @property
    def agreeing(self) -> Array:
        """A mask of the rows on which the result and the model agree in every output."""
        same = np.asarray(self.found == self.wanted)
        return same if same.ndim == 1 else np.asarray(same.all(axis=1))

    def of_output(self, k: int) -> "Validation":
        """Return these held-out predictions, restricted to label k of a multi-label model."""
        if not len(self.codes):
            return self
        return replace(self, wanted=self.wanted[:, k], found=self.found[:, k])

    def report(self, labels: Sequence[Any]) -> Report | None:
        """Compute the fidelity with its 95% interval, overall and for each of the `labels`.

        Without labels the model is a regression, and the fidelity is R². Without rows, return
        None.
        """
        if not len(self.codes):
            return None
        if len(labels):
            return self.report_by([(label, self.wanted == label) for label in labels])
        wanted, found = self.wanted, self.found
        draws = np.random.default_rng(0).integers(len(wanted), size=(400, len(wanted)))
        low, high = np.quantile([r_squared(wanted[d], found[d]) for d in draws], [0.025, 0.975])
        errors = np.abs(wanted - found)
        return Report(
            r_squared(wanted, found),
            float(low),
            float(high),
            len(wanted),
            folds=self.folds,
            mean_error=float(errors.mean()),
            high_error=float(np.quantile(errors, 0.95, method="higher")),
        )

    def report_by(self, groups: Sequence[tuple[Any, Array]]) -> Report:
        """Report the share of rows on which the rules agree with the model, overall and by group.

        Each of `groups` is a pair (label, mask of its rows).
        """
        agreeing = self.agreeing
        per_class = tuple((label, Share.of(agreeing[own])) for label, own in groups if own.any())
        return Report(**vars(Share.of(agreeing)), per_class=per_class, folds=self.folds)


def time_for_main_fit(problem: Problem) -> AbstractContextManager[None]:
    """Return a context that gives a fit only part of the time, saving the rest for validation."""
    return due_after(0.55 if problem.folds else 0.75)


@phase("measuring fidelity")
def validate(
    problem: Problem, held: Array, predict: Predictor, refit: Callable[[Problem], Predictor]
) -> Validation:
    """Compare a fitted tree or scorecard with the model, on rows that it was not fitted to.

    Its function `predict` is run on the encoded held-out rows `held`. If the problem has folds, it
    is cross-validated instead: `refit` fits to a fold's training rows, and returns a predictor.
    """
    model, codes = problem.model, problem.codes if problem.folds else held
    wanted = model.answers(model.itself().decide(codes))
    if not problem.folds:
        return Validation(codes, wanted, predict(codes) if len(codes) else wanted)
    # The valid rows are dealt first, so that each fit gets some to make new rows from.
    order = problem.random.permutation(len(codes))
    invalid = ~problem.constraint.holds(Rows(problem.schema, codes[order]))
    order = order[np.argsort(invalid, kind="stable")]
    folds = [order[k :: problem.folds] for k in range(problem.folds)]
    found = []
    for k, rows in enumerate(folds):
        rest = replace(problem, codes=np.delete(codes, rows, axis=0), folds=0, effort=_FOLD_EFFORT)
        with due_after(1 / (len(folds) + 1 - k)):  # a share is kept for what follows
            found.append(refit(rest)(codes[rows]))
    places = np.argsort(np.concatenate(folds))
    left_out = np.concatenate(found)[places]
    judged = _allow_for_final_fit(wanted, left_out, predict(codes), model.task == "value")
    return Validation(codes, wanted, judged, problem.folds)


def _allow_for_final_fit(wanted: Array, left_out: Array, final: Array, is_value: bool) -> Array:
    """Return the predictions by which a cross-validated result is judged.

    They are those of the fits that `left_out` each row. But an unstable method may end on a `final`
    fit that does worse even on its own rows, and which they would flatter. If it is worse by more
    than a standard error, each row is judged by the worse of its two predictions.
    """

    def losses(found: Array) -> Array:
        return np.asarray((found - wanted) ** 2 if is_value else found != wanted, float)

    excess = losses(final) - losses(left_out)
    is_flattered = excess.mean() > excess.std() / np.sqrt(len(excess))
    return np.where(excess > 0, final, left_out) if is_flattered else left_out
