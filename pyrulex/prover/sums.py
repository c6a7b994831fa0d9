"""A formula with linear conditions, as a formula for Prolog and as conditions for the search.

Each distinct sum becomes one more feature, whose value is the sum's rank among its thresholds
t[0] < t[1] < ...: it is 2i + 1 at t[i], and 2i between t[i - 1] and t[i]. So each linear condition
is one variable of a BDD, which it shares with its negation and its rescalings.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from math import frexp
from typing import NamedTuple

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint, all_of, any_of, var
from pyrulex.constraints.exact_linear import ExactLinear, Terms, is_whole
from pyrulex.constraints.formula import Among, Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError
from pyrulex.prover.formula_boxes import FormulaBoxes, Way
from pyrulex.prover.layers import Block, Condition
from pyrulex.prover.limits import Limit, is_contradictory
from pyrulex.prover.space import Part, Space

_MOST_SUMS = 200  # in one question
_BETWEEN_WHOLE = Fraction(1, 4)  # moves a limit on a whole sum off the inputs on its boundary


class RankedSums:
    """The sums of some normalised formulas, as `features`; and the `formulas` with tests of those.

    Args:
        formulas: formulas that are resolved against `schema`.
        schema: the inputs and the answers.
        numbers: the names of the numeric answers, each of which counts as a sum by itself.
    """

    def __init__(
        self, formulas: Sequence[Constraint], schema: Schema, numbers: Collection[str] = ()
    ) -> None:
        self._schema, self._numbers = schema, numbers
        found: dict[Terms, set[float]] = {}

        def note(test: ExactLinear) -> Constraint:
            found.setdefault(test.terms, set()).add(test.threshold)
            return test

        for formula in formulas:
            self._with_sums(formula, note)
        if len(found) > _MOST_SUMS:
            raise InputError(f"a question can have at most {_MOST_SUMS} different sums")
        self._names = {terms: f"\0sum {k}" for k, terms in enumerate(found)}
        self.terms = {name: terms for terms, name in self._names.items()}
        self._thresholds = {self._names[terms]: sorted(own) for terms, own in found.items()}
        self.features = tuple(
            Feature(name, "integer", range=(0, 2 * len(own)))
            for name, own in self._thresholds.items()
        )
        self.formulas = [self._with_sums(f, self._ranked) if found else f for f in formulas]

    def limits(self, name: str, ranks: Part) -> Iterator[Limit]:
        """Yield the linear inequalities that keep the weighted sum `name` in a range of `ranks`.

        A rank locates the sum among its sorted thresholds: 2k + 1 means equal to threshold k, and
        2k means below it and above the one before.
        """
        terms, thresholds = self.terms[name], self._thresholds[name]
        low, high = int(ranks.low), int(ranks.high)
        ends = [(-1, thresholds[(low - 1) // 2], low % 2 == 0)] if low else []
        if high < 2 * len(thresholds):
            ends.append((1, thresholds[high // 2], high % 2 == 0))
        for sign, threshold, strict in ends:
            weights = {own: sign * Fraction(weight) for weight, own in terms}
            if is_whole(terms, self._schema):
                yield Limit(weights, sign * Fraction(threshold) - strict + _BETWEEN_WHOLE)
            else:
                yield Limit(weights, sign * Fraction(threshold), strict)

    def _with_sums(
        self, formula: Constraint, change: Callable[[ExactLinear], Constraint]
    ) -> Constraint:
        """Rewrite `formula`, replacing each of its linear conditions with `change(condition)`.

        A test of one of the model's numeric answers is first turned into linear conditions.
        """

        def bounded(name: str, bounds: Sequence[tuple[str, float]]) -> Constraint:
            return all_of([change(ExactLinear(((1.0, name),), op, end)) for op, end in bounds])

        def changed(test: Constraint) -> Constraint:
            if isinstance(test, Interval) and test.name in self._numbers:
                return bounded(test.name, test.comparisons)
            if isinstance(test, Among) and test.name in self._numbers:
                equal = any_of([bounded(test.name, [(">=", v), ("<=", v)]) for v in test.values])
                return ~equal if test.negated else equal
            return change(test) if isinstance(test, ExactLinear) else test

        return formula.substitute(changed)

    def _ranked(self, test: ExactLinear) -> Constraint:
        name = self._names[test.terms]
        rank = 2 * self._thresholds[name].index(test.threshold) + (test.op in ("<=", ">"))
        side = var(name) <= rank if test.op[0] == "<" else var(name) > rank
        return all_of([side, *(~var(own).is_missing() for own in test.gaps(self._schema))])


class Implicant(NamedTuple):
    """One way to satisfy a formula: with these discrete `answers`, and inputs that take `way`."""

    answers: Mapping[str, Part]
    way: Way


def implicants(
    formula: Constraint,
    schema: Schema,
    order: Sequence[str],
    budget: Budget,
    answers: Sequence[Feature] = (),
    facts: Sequence[Limit] = (),
) -> tuple[FormulaBoxes, list[Implicant]]:
    """Split a normalised formula into the ways to satisfy it, each with few limits.

    Args:
        formula: a formula that is resolved against `schema`.
        schema: the inputs and the answers.
        order: the names of the inputs, in the order in which the BDD is to test them.
        budget: the time limit, past which a LimitError is raised.
        answers: the features that stand for the model's answer.
        facts: limits that the numeric answers always meet.

    Returns:
        The formula's BDD, and the implicants whose limits do not contradict each other.
    """
    sums = RankedSums([formula], schema, {f.name for f in answers if not f.discrete})
    first = [*(f.name for f in answers if f.discrete), *sums.terms]
    wider = Schema(schema.features + sums.features) if sums.features else schema
    admitted = FormulaBoxes(sums.formulas[0], wider, [*first, *order], budget.seconds)
    found = []
    for parts, node in admitted.cover(first, budget):
        limits = [
            limit
            for name in parts
            if name in sums.terms
            for limit in sums.limits(name, parts[name])
        ]
        names = {name for limit in limits for name in limit.weights}
        names.update(*(fact.weights for fact in facts if names.intersection(fact.weights)))
        known = [fact for fact in facts if names.intersection(fact.weights)]
        if not is_contradictory([*limits, *known]):
            discrete = {name: part for name, part in parts.items() if name not in sums.terms}
            found.append(Implicant(discrete, Way(node, limits, known)))
    return admitted, found


class InputSums:
    """A `block` with a unit for the inputs' part of each of some limits; None if there is none."""

    def __init__(self, space: Space, limits: Sequence[Limit]) -> None:
        self._space = space
        parts = dict.fromkeys(filter(None, (self._part(limit)[1] for limit in limits)))
        self._units = {part: k for k, part in enumerate(parts)}
        matrix = np.zeros((space.input_count, len(parts)))
        for part, k in self._units.items():
            for weight, name in part:
                matrix[:, k] += weight * space.input_weights(space.schema.index[name])
        self.block = Block.linear(matrix) if parts else None

    def condition(self, limit: Limit, of_answers: Condition | None = None) -> Condition:
        """Translate the linear inequality `limit` into a condition on the network's units.

        If it has terms on the model's answers, `of_answers` must give those, already translated.
        """
        weights, bias, clearance = of_answers or Condition({})
        sign, part = self._part(limit)
        if part and self.block:
            unit = np.arange(len(self._units)) == self._units[part]
            weights = {**weights, self.block: sign * unit.astype(float)}
        # Conditions of like size suit the multipliers, and a power of two adds no rounding.
        scale = 2.0 ** (1 - frexp(max(map(self._size, limit.weights.items())))[1])
        scaled = {block: scale * own for block, own in weights.items()}
        return Condition(scaled, scale * (bias - float(limit.bound)), scale * clearance)

    def _size(self, term: tuple[str, Fraction]) -> float:
        name, schema = term[0], self._space.schema
        low, high = (name in schema.index and schema[name].range) or (0, 1)
        return float(abs(term[1])) * (high - low or 1)

    def _part(self, limit: Limit) -> tuple[int, Terms]:
        """Return the terms of a linear inequality that are on input features, as (sign, terms).

        Each term is (weight, name). The sign, 1 or -1, is factored out so that the first weight is
        positive.
        """
        terms = [(w, name) for name, w in limit.weights.items() if name in self._space.schema.index]
        sign = -1 if terms and terms[0][0] < 0 else 1
        return sign, tuple((float(sign * weight), name) for weight, name in terms)
