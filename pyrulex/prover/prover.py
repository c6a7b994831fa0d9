"""A model and its valid inputs, prepared for searches for inputs that satisfy a formula."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint, all_of, any_of, as_constraint, var, word
from pyrulex.constraints.arithmetic import Ratio
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.exact_linear import (
    ExactLinear,
    linear_tests,
    normalised,
    reads_alike,
)
from pyrulex.constraints.formula import Count, Linear, Probability, Variable, conjuncts
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import shorter_neighbours
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models import Model
from pyrulex.models.form import raw_row
from pyrulex.models.given import GivenAnswers
from pyrulex.prover.formula_boxes import FormulaBoxes
from pyrulex.prover.layers import Assembly, Condition, weighted, with_sources
from pyrulex.prover.limits import Limit, between
from pyrulex.prover.probabilities import Probabilities
from pyrulex.prover.scores import Atom, Layout, Scores
from pyrulex.prover.searching import Searcher, Wanted
from pyrulex.prover.space import Part, Space, make_slots
from pyrulex.prover.sums import Implicant, InputSums, implicants
from pyrulex.results.effects import Outcomes
from pyrulex.results.row_search import DataRows, shuffled

_ANSWER = "\0answer"  # the NUL character keeps it apart from the user's feature names
_MOST_ROUNDS = 24  # after which the other numbers of a very wide example keep their digits
_AT_ONCE = 64  # how many numbers are rounded with one call of the model
# By how many roundings an answer may depend on its batch. The allowance for two sums is larger.
_BATCH_ROUNDINGS = 8
_SIGN_NODES = 20_000  # in the search that shows that a divisor keeps its sign
_OUTPUT_RANGES = {"relu": (0, inf), "relu6": (0, 6)}  # which no rounding leaves


@dataclass(frozen=True, eq=False)
class Target(Wanted):
    """The inputs to look for, with the `assembly` on whose units their goals are."""

    assembly: Assembly


class Prover:
    """Translates formulas about a model's inputs and answers into searches on its network.

    In a formula, the model's answer is one more feature: a category for a classifier, a number for
    each output of a regression, and a flag for each of several independent outputs. `schema` lists
    these `answers` after the inputs, and then the `probabilities` of the labels.

    Args:
        model: The model, with its network and the encoded rows of X.
        domain: The valid inputs.
        given: The model's own answers on the rows of X, which no proof may contradict.
    """

    can_prove = True
    ids: tuple[str, Array] | None = None  # the column that names the rows, if the user has one

    def __init__(self, model: Model, domain: Domain, given: GivenAnswers) -> None:
        assert model.rows is not None
        written = domain.constraint
        domain = replace(domain, constraint=normalised(written, domain.schema))
        self.model, self.domain, self.rows = model, domain, model.rows
        self.linear_constraint = next(linear_tests(domain.constraint), None)
        self.given = given.among(domain.holds(given.codes))
        groups = [
            (c.features, c.kind == "at_most")
            for c in conjuncts(domain.groups)
            if isinstance(c, Count)
        ]
        self.space = Space(
            domain.schema, make_slots(domain.schema, model.encoding, groups, model.view.form)
        )
        self.answers = _answer_features(model, domain.schema)
        names = dict.fromkeys(map(Probability.of, model.labels))
        self.probabilities = tuple(Feature(name, range=(-inf, inf)) for name in names)
        self.schema = Schema(domain.schema.features + self.answers + self.probabilities)
        self._targets: dict[Constraint, Target] = {}
        self._lock = threading.Lock()
        self._require_signs(written)

    @cached_property
    def scores(self) -> Scores:
        """The model's decision rule, expressed as comparisons of its network's raw outputs."""
        return Scores.of(self.model)

    @cached_property
    def layout(self) -> Layout:
        """The model's network, converted to the layers and arrays of the compiled search."""
        assert self.model.encoding is not None
        return Layout(self.scores, self.space.slots, self.model.encoding.offsets)

    @cached_property
    def answer_noise(self) -> tuple[float, float]:
        """The change in a regression's answer put down to rounding: (absolute, relative)."""
        least, share = self.layout.least_rounding, _BATCH_ROUNDINGS * self.scores.network.precision
        return least, (least + share if self.model.link else share)

    @cached_property
    def data(self) -> DataRows:
        """The rows of X, with which of them are valid."""
        return DataRows(self.domain.schema, self.rows, self.valid, self.row, self.ids)

    @property
    def spreads(self) -> Array:
        """Each feature's standard deviation in X, or 1 for a constant feature."""
        return self.data.spreads

    def outcomes(self, favourable: Any = None) -> Outcomes:
        """Describe the model's possible answers. `favourable` is the label that people want."""
        model = self.model
        if model.task == "value":
            names = [answer.name for answer in self.answers]
            return Outcomes("value", names, *self.answer_noise)
        wanted = None if favourable is None else self.position(favourable)
        return Outcomes(model.task, model.labels, favourable=wanted)

    @cached_property
    def valid(self) -> Array:
        """For each row of X, whether it is a valid input."""
        return self.domain.holds(self.rows)

    @property
    def shuffled(self) -> Array:
        """The positions of the rows of X, in a random order that is the same on every run."""
        return shuffled(len(self.rows))

    def start_rows(self) -> Array:
        """Return some valid rows of X, from which an attack may start."""
        return self.rows[self.shuffled[self.valid[self.shuffled]][:256]]

    def decide(self, codes: Array, real: bool) -> Array:
        """Return the model's decisions for the encoded rows `codes`.

        With `real`, the model's own library decides every row. Otherwise our copy of the network
        decides the rows on which it is certain. A regression always uses the library, because our
        copy only approximates its answer.
        """
        real = real or self.model.task == "value"
        with self._lock:  # the user's model may not be thread-safe
            return (self.model.itself() if real else self.model).decide(codes)

    def label(self, decisions: Array) -> Any:
        """Convert `decisions`, an array with one row, to the answer in the user's terms."""
        return self.model.answers(decisions).tolist()[0]

    def row(self, codes: Array) -> dict[str, Any]:
        """Decode one row of `codes` to a dict from feature names to values in the types of X."""
        return raw_row(self.model.schema, codes[None], self.model.view.form)

    def position(self, label: Any) -> int:
        """Return the index of `label` among the model's labels, matching it by value or by text.

        Raises:
            InputError: If the model has no such label.
        """
        labels = self.model.labels
        for known, given in (
            (labels, label),
            *((list(map(f, labels)), str(label)) for f in (str, word)),
        ):
            if given in known:
                return known.index(given)
        raise InputError(f"unknown label {label!r}; the choices are {listing(labels)}")

    def is_label(self, label: Any) -> Constraint:
        """Build the formula "the answer is the class `label`", or "the output `label` is on"."""
        k = self.position(label)
        return var(self.answers[k].name) if self.model.task == "independent" else var(_ANSWER) == k

    def is_decision(self, decision: Any) -> Constraint:
        """Build the formula "the answer equals `decision`", for one row's result of `decide`."""
        if self.model.task == "classes":
            return var(_ANSWER) == int(decision)
        return all_of(var(f.name) == bool(on) for f, on in zip(self.answers, decision, strict=True))

    def formula(self, claim: Any) -> Constraint:
        """Convert a `claim` to a formula that is resolved against the inputs and the answers.

        A name that is not a feature is read as a label of the model.
        """

        def resolve(test: Constraint) -> Constraint:
            if (
                isinstance(test, Variable)
                and test.name not in self.schema.index
                and self.model.labels
            ):
                try:
                    return self.is_label(test.name)
                except InputError:
                    raise InputError(
                        f"{test.name!r} is neither a label ({listing(self.model.labels)}) nor an "
                        f"input ({listing(self.domain.schema.names)})"
                    ) from None
            if isinstance(test, Ratio):
                test = Ratio(labelled(test.multiplied), labelled(test.positive), test.text)
            elif isinstance(test, Linear):
                test = labelled(test)
            return test if test.features[:1] == (_ANSWER,) else test.resolve(self._named)

        def labelled(test: Linear) -> Linear:
            return replace(test, terms=tuple((w, self._factor(f)) for w, f in test.terms))

        return self._normalised(as_constraint(claim).substitute(resolve))

    def _factor(self, factor: str | Constraint) -> str | Constraint:
        """Replace a probability `p(label)` in a claim with the name of the variable that holds it.

        Any other `factor` of a product is returned unchanged. A regression has no probabilities, so
        there `p(label)` raises an InputError.
        """
        if not isinstance(factor, Probability):
            return factor
        if not self.model.labels:
            raise InputError(
                f"a regression has no {word(factor)}; its answer is {self.answers[0].name}"
            )
        return self._probabilities.names[self.position(factor.label)]

    def _normalised(self, formula: Constraint) -> Constraint:
        self._require_signs(formula)
        return normalised(formula, self.schema)

    def _require_signs(self, formula: Constraint) -> None:
        """Raise an InputError unless each divisor is proven to keep one sign on the valid
        inputs."""
        for ratio in linear_tests(formula):
            if isinstance(ratio, Ratio) and not any(
                self.is_impossible(replace(ratio.positive, op=op), Budget(steps=_SIGN_NODES))
                for op in ("<=", ">=")
            ):
                raise InputError(
                    f"the divisor of {ratio} may be 0 or change its sign on the valid inputs. Rule "
                    "that out with ranges= or constraint=, or multiply both sides by the divisor"
                )

    def is_impossible(self, formula: Constraint, budget: Budget, any_answer: bool = False) -> bool:
        """Return whether a search within `budget` proves that no valid input satisfies `formula`.

        The formula's names must be resolved already. With `any_answer`, the proof must hold
        whatever the model answers.
        """
        formula = self._normalised(formula)
        if not any_answer and self.given_rows(formula).any():
            return False
        wanted = self._target(formula, budget, True) if any_answer else self.wanted(formula, budget)
        return self.searcher(wanted).rules_out(wanted, budget)

    @cached_property
    def _probabilities(self) -> Probabilities:
        model, layout = self.model, self.layout
        if model.inner_cut and model.encoding:  # the scores leave out the calibration
            scores = Scores.of(replace(model, inner_cut=None))
            layout = Layout(scores, self.space.slots, model.encoding.offsets)
        return Probabilities(model, layout)

    @cached_property
    def _named(self) -> Schema:
        """The features that a claim can name: the inputs, and the numeric answers."""
        if self.model.task == "value":
            return self.schema
        return Schema(self.domain.schema.features + self.probabilities)

    def wanted(self, formula: Constraint, budget: Budget) -> Target:
        """Build the search target for the valid inputs that satisfy a formula.

        Args:
            formula: A resolved formula about the inputs and the model's answer.
            budget: The time limit for building the formula's decision diagram.

        Returns:
            The goals on the network's outputs, each with the boxes in which to search for it.
        """
        if (target := self._targets.get(formula)) is None:
            target = self._target(self._normalised(formula), budget)
            if (
                self.domain.schema.index.keys().isdisjoint(formula.features)
                and len(self._targets) < 64
            ):
                # Cache formulas such as "any other class", which recur for many rows.
                self._targets[formula] = target
        return target

    def _target(self, formula: Constraint, budget: Budget, any_answer: bool = False) -> Target:
        """Build the search target for the valid inputs that satisfy an already normalised formula.

        With `any_answer`, the model's answer is treated as free, and not tied to the network.
        """
        inputs, has_probability = self.domain.schema, self.has_probability(formula)
        ranges = [] if any_answer else list(self._output_ranges())
        admitted, found = self._implicants(formula, budget, ranges)
        sums = InputSums(self.space, [limit for _, way in found for limit in way.limits])
        cases, on_inputs = [], []
        for answers, way in found:
            limits = way.limits
            if any_answer:
                answers, limits = (
                    {},
                    [own for own in limits if own.weights.keys() <= inputs.index.keys()],
                )
                on_inputs.append(all_of(map(_as_test, limits)))
            linear = [self._condition(limit, sums) for limit in limits]
            for atoms in self._score_conditions(answers):
                conditions = [*map(self.layout.condition, atoms), *linear]
                cases.append((conditions or [Condition({}, -1)], way))
        network = self.layout.layers.blocks
        used = (block for own, _ in cases for condition in own for block in condition.weights)
        blocks = with_sources([*network, *used])
        is_plain = len(blocks) == len(network)
        assembly = self.layout.assembly if is_plain else Assembly(blocks, self.space.slots)

        def met(codes: Array, real: bool) -> Array:
            if any_answer:
                return self.domain.holds(codes) & any_of(on_inputs).holds(Rows(inputs, codes))
            rows = self._with_answers(codes, self.decide(codes, real), has_probability)
            return self.domain.holds(codes) & formula.holds(rows)

        return Target(admitted, [(assembly.goal(own), way) for own, way in cases], met, assembly)

    def _implicants(
        self, formula: Constraint, budget: Budget, facts: list[Limit]
    ) -> tuple[FormulaBoxes, list[Implicant]]:
        """Split "the input is valid and satisfies `formula`" into cases, one of which must hold.

        `facts` are linear inequalities that the model's numeric answers always meet. Return (the
        formula's decision diagram, the cases whose linear inequalities are not contradictory).
        """
        if self.has_probability(formula):
            facts = [*self._probabilities.facts, *facts]
        valid, answers = formula & self.domain.constraint, self.answers + self.probabilities
        return implicants(valid, self.schema, self.domain.schema.names, budget, answers, facts)

    def _output_ranges(self) -> Iterator[Limit]:
        """Yield the linear inequalities that a regression's last activation puts on its outputs."""
        last = self.scores.network.last_layer
        is_value = self.model.task == "value" and not self.model.link
        if is_value and last is not None and last.activation in _OUTPUT_RANGES:
            for feature in self.answers:
                yield from between([feature.name], *_OUTPUT_RANGES[last.activation])

    def _condition(self, limit: Limit, sums: InputSums) -> Condition:
        """Translate the linear inequality `limit` into a condition on the network's units.

        It may be on input features, regression outputs and probabilities. `sums` supplies the units
        that add up its terms on the inputs.
        """
        outputs = np.array([float(limit.weights.get(f.name, 0)) for f in self.answers])
        if outputs.any() and (link := self.model.link):
            if len(limit.weights) > 1:  # no unit computes the link, so only the model can tell
                return Condition({}, -1)
            value = float(limit.bound / limit.weights[self.answers[0].name])
            low, high = link.moved_back(value, self.layout.layers.network.precision)
            sign, end = (1, high) if outputs[0] > 0 else (-1, low)
            weights, shift = self.layout.layers.output(np.sign(outputs))
            return Condition(weights, shift - sign * end, min(high - low, 1))
        if outputs.any():
            return sums.condition(limit, Condition(*self.layout.layers.output(outputs)))
        if limit.weights.keys() <= self.domain.schema.index.keys():
            return sums.condition(limit)
        probabilities = self._probabilities
        if on_logit := probabilities.on_logit(limit):
            return on_logit
        total = weighted(
            (float(limit.weights[name]), probabilities.value(k))
            for k, name in enumerate(probabilities.names)
            if name in limit.weights
        )
        return sums.condition(limit, total._replace(bias=total.bias - total.clearance / 2))

    def given_rows(self, formula: Constraint) -> Array:
        """Return a mask of the `given` rows of X that, with their answers, satisfy `formula`.

        Those are the valid rows, or a sample of them, on which the model itself has been run.
        """
        rows = self._with_probabilities if self.has_probability(formula) else self._answered
        return normalised(formula, self.schema).holds(rows)

    def meets(self, formula: Constraint, codes: Array, real: bool = False) -> Array:
        """Return a mask of the encoded valid inputs that, with their answers, satisfy `formula`.

        `real` is as in `decide`.
        """
        rows = self._with_answers(codes, self.decide(codes, real), self.has_probability(formula))
        return normalised(formula, self.schema).holds(rows)

    def reads_alike(self, formula: Constraint, codes: Array) -> Array:
        """Return a mask of the encoded inputs on which `formula` does not depend on printing."""
        if next(linear_tests(formula), None) is None:
            return np.ones(len(codes), bool)
        rows = self._with_answers(codes, self.decide(codes, False), self.has_probability(formula))
        return reads_alike(formula, rows)

    def probability(self, codes: Array, decision: Any) -> float | None:
        """Return the model's own probability of its `decision` on the encoded input `codes`.

        It is None if the model gives no probabilities, or if the decision is of several outputs.
        """
        model = self.model
        if model.task == "value" or np.size(decision) > 1:
            return None
        try:
            with self._lock:
                found = self._probabilities.of(codes[None])[0]
        except InputError:  # its outputs are neither probabilities nor logits
            return None
        if model.task == "classes":
            own = found[decision] if decision < len(found) else np.nan
        else:
            own = found[0] if np.all(decision) else 1 - found[0]
        return float(own) if 0 <= own <= 1 else None

    def restricted(self, where: Constraint) -> Domain:
        """Return the valid inputs that also meet `where`, a condition on the features alone."""
        formula = self._normalised(where.resolve(self.domain.schema))
        return replace(self.domain, constraint=self.domain.constraint & formula, validity=None)

    def has_probability(self, formula: Constraint) -> bool:
        """Tell whether a resolved formula speaks of the probability of some label."""
        return not {f.name for f in self.probabilities}.isdisjoint(formula.features)

    def _with_answers(self, codes: Array, decisions: Array, probabilities: bool) -> Rows:
        """Append the model's `decisions` to the encoded rows `codes`, for formulas to test.

        With `probabilities`, the model's probability of each label is appended too.
        """
        columns = [codes, decisions]
        if probabilities:
            with self._lock:
                columns.append(self._probabilities.of(codes))
        return Rows(self.schema, np.asfortranarray(np.column_stack(columns)))

    @cached_property
    def _answered(self) -> Rows:
        return self._with_answers(self.given.codes, self.given.decisions, False)

    @cached_property
    def _with_probabilities(self) -> Rows:
        return self._with_answers(self.given.codes, self.given.decisions, True)

    def _score_conditions(self, known: Mapping[str, Part]) -> Iterator[list[Atom]]:
        """Translate a classifier's required answers into linear conditions on its network's scores.

        `known` maps the name of each constrained answer to its allowed values. Yield alternatives,
        each a list of conditions that must all hold.
        """
        scores = self.scores
        if self.model.task == "classes" and known:
            chosen = set(map(int, known[_ANSWER].codes))
            others = [k for k in range(len(self.model.labels)) if k not in chosen]
            yield from ([scores.beats(k, other) for other in others] for k in sorted(chosen))
            return
        yield [
            scores.is_on(k, bool(known[feature.name].codes[0]))
            for k, feature in enumerate(self.answers)
            if feature.name in known
        ]

    def searcher(
        self, wanted: Target, marks: Mapping[int, Iterable[float]] | None = None
    ) -> Searcher:
        """Make a branch-and-bound searcher for inputs that meet the target `wanted`.

        Its lookup tables, which bound nonlinear preprocessing, are exact at the target's thresholds
        and at the numbers that `marks` lists by feature index.
        """
        own = {i: list(cuts) for i, cuts in wanted.admitted.marks(self.domain.schema).items()}
        for i, numbers in (marks or {}).items():
            own.setdefault(i, []).extend(numbers)
        return Searcher(self.space.marked(own), wanted.assembly.net, self.start_rows)


def _answer_features(model: Model, schema: Schema) -> tuple[Feature, ...]:
    """Make pseudo-features for the model's answer, so that formulas can test it like an input.

    There is one category for a classifier, a boolean for each label of a multi-label model, or a
    number for each output of a regression.
    """
    if model.task == "classes":
        return (Feature(_ANSWER, "category", tuple(range(len(model.labels)))),)
    if model.task == "independent":
        return tuple(Feature.boolean(f"{_ANSWER} {k}") for k in range(len(model.labels)))
    names = [f"y{k}" for k in range(model.value_count)]
    while any(name in schema.index for name in names):
        names = [f"{name}_" for name in names]
    return tuple(Feature(name, range=(-inf, inf)) for name in names)


def _as_test(limit: Limit) -> Constraint:
    terms = tuple((float(weight), name) for name, weight in limit.weights.items())
    return ExactLinear(terms, "<" if limit.strict else "<=", float(limit.bound))


def round_example(
    space: Space,
    codes: Array,
    accept: Callable[[Array], Array],
    places: Sequence[int] | None = None,
) -> Array:
    """Round the real numbers of an example to few digits, while it stays acceptable.

    Args:
        space: The model's inputs.
        codes: The example, as an encoded row.
        accept: Takes encoded rows, and says for each whether it would still serve as the example.
        places: The positions of the features that may be rounded, or None for all.

    Returns:
        The rounded row.
    """
    schema, waiting = space.schema, []
    for i in range(len(schema)) if places is None else places:
        if (feature := schema.features[i]).kind == "real":
            floats = space.slots[space.slot_of[i]].floats
            options = np.array(shorter_neighbours(float(codes[i])), floats).astype(float)
            if len(options := options[feature.admits(options)]):
                waiting.append((i, options))
    for _ in range(_MOST_ROUNDS):
        if not waiting:
            break
        # The shortest rounding usually works, so try many in one call: row k rounds numbers 0 to k.
        rows = np.tile(codes, (min(len(waiting), _AT_ONCE), 1))
        for k, (i, options) in enumerate(waiting[:_AT_ONCE]):
            rows[k:, i] = options[0]
        taken = int(np.cumprod(accept(rows)).sum())
        codes, waiting = rows[taken - 1] if taken else codes, waiting[taken:]
        if taken < len(rows):
            i, options = waiting.pop(0)
            rows = np.tile(codes, (len(options), 1))
            rows[:, i] = options
            codes = next(iter(rows[accept(rows)]), codes)
    return codes
