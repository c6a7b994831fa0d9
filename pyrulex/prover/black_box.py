"""A model whose layers we cannot use, prepared for searches that only ask it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.prover.limits import Limit
from pyrulex.prover.probabilities import AskedProbabilities
from pyrulex.prover.prover import Prover
from pyrulex.prover.sampling import BlackBoxSearch, Sought
from pyrulex.prover.space import Part

NO_PROOF = "no counterexample was found, and a black box allows no proof"
_NOISE = 1e-6  # relative to a regression's largest answer: the change that counts as rounding
_TINY = 1e-12  # keeps the logarithm of a probability finite


class BlackBox(Prover):
    """A Prover whose searches sample. They can find inputs, but prove nothing about the model."""

    can_prove = False

    @cached_property
    def answer_noise(self) -> tuple[float, float]:
        """The change in a regression's answer that is put down to rounding, whatever its size."""
        return _NOISE * float(abs(self.given.decisions).max(initial=0)), 0.0

    def decide(self, codes: Array, real: bool) -> Array:
        """Return the model's decisions. With `real` it gets each row alone, as a user would check.

        A quantised model's answer can depend on the other rows of its batch.
        """
        if not real or len(codes) < 2:
            return super().decide(codes, False)
        return np.concatenate([self.decide(row[None], False) for row in codes])

    def searcher(self, wanted: Any, marks: Mapping[int, Iterable[float]] | None = None) -> Any:
        """Make the sampling search that stands in for branch and bound on a black box.

        The arguments, which are those of `Prover.searcher`, are ignored.
        """
        return BlackBoxSearch(self.space, self.rows)

    def leads(self, codes: Array) -> Array:
        """Measure how strongly the model favours each label, as a (rows, labels) matrix.

        `codes` are encoded rows. An entry is positive for a label that the model gives, and all are
        0 if the model gives no scores. For a regression, return the outputs themselves.
        """
        model, count = self.model, len(self.probabilities)
        if model.task == "value":
            return self.decide(codes, False).reshape(len(codes), -1)
        if model.gives_labels and model.ask_probabilities is None:
            return np.zeros((len(codes), count))
        with self._lock:
            if model.task == "independent":
                scores = np.asarray(model.in_batches(model.ask, codes), float)
                return scores.reshape(len(codes), -1) - model.cut
            logs = np.log(model.probabilities(codes).clip(_TINY))
        second, first = np.sort(logs, axis=1)[:, -2:, None].transpose(1, 0, 2)
        return logs - np.where(logs == first, second, first)

    @cached_property
    def _probabilities(self) -> Any:
        return AskedProbabilities(self.model)

    def _target(self, formula: Constraint, budget: Budget, any_answer: bool = False) -> Any:
        has_probability = self.has_probability(formula)
        admitted, found = self._implicants(formula, budget, [])

        def met(codes: Array, real: bool) -> Array:
            is_met = self.domain.holds(codes)  # the model may refuse an invalid input
            if len(valid := codes[is_met]):
                rows = self._with_answers(valid, self.decide(valid, real), has_probability)
                is_met[is_met.copy()] = formula.holds(rows)
            return is_met

        def misses(codes: Array) -> Array:
            is_valid, result = self.domain.holds(codes), np.full((len(codes), len(found)), np.inf)
            if len(codes := codes[is_valid]):
                leads = self.leads(codes)
                numbers = dict(zip(self.domain.schema.names, np.nan_to_num(codes).T, strict=True))
                if self.model.task == "value":
                    numbers |= zip((f.name for f in self.answers), leads.T, strict=True)
                elif has_probability:
                    with self._lock:
                        own = self._probabilities.of(codes)
                    numbers |= zip(self._probabilities.names, own.T, strict=True)
                for k, (answers, way) in enumerate(found):
                    parts = [self._answer_miss(name, own, leads) for name, own in answers.items()]
                    parts += [_excess(limit, numbers) for limit in way.limits]
                    result[is_valid, k] = sum(np.maximum(part, 0) for part in parts)
            return result

        return Sought(admitted, [way for _, way in found], met, misses)

    def _answer_miss(self, name: str, allowed: Part, leads: Array) -> Array:
        """Return how far each row's discrete answer `name` is from taking a value in `allowed`.

        `leads` says how strongly the model favours each label, as a (rows, labels) matrix. The
        result is negative where an allowed value wins.
        """
        if self.model.task == "classes":
            return -leads[:, np.array(allowed.codes, int)].max(axis=1)
        lead = leads[:, [feature.name for feature in self.answers].index(name)]
        return -lead if allowed.codes[0] else lead


def refusal(prover: Prover, what_needs: str, advice: str) -> InputError:
    """Make the InputError for a question that needs the layers of a black-box model.

    `what_needs` starts the message by naming the question, and `advice` says what to do instead.
    """
    return InputError(
        f"{what_needs} the network's layers, but {prover.model.obstacle}. For a black box, {advice}"
    )


def _excess(limit: Limit, numbers: Mapping[str, Array]) -> Any:
    """Return each row's left side minus the bound of the linear inequality `limit`.

    `numbers` has a column of values for each variable. A positive result breaks the inequality.
    """
    return sum(float(w) * numbers[name] for name, w in limit.weights.items()) - float(limit.bound)
