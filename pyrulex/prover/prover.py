"""A model and its valid inputs, prepared for searches for inputs that satisfy a formula."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint, all_of, as_constraint, var, word
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.formula import Count, Variable, conjuncts
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import shorter_neighbours
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models import Model
from pyrulex.models.form import raw_row
from pyrulex.models.given import GivenAnswers
from pyrulex.prover.formula_boxes import FormulaBoxes
from pyrulex.prover.scores import Atom, Layout, Scores
from pyrulex.prover.searching import Searcher, Wanted
from pyrulex.prover.space import Part, Space, make_slots
from pyrulex.results.answers import FoundRows

_ANSWER = "\0answer"  # the NUL character keeps it apart from the user's feature names
_AT_ONCE = 64  # how many numbers are rounded with one call of the model


class Prover:
    """Translates formulas about a model's inputs and answers into searches on its network.

    In a formula, the model's answer is one more feature: a category for a classifier, a number for
    a regression, and a flag for each of several independent outputs. `schema` lists these answer
    features after the inputs.

    Args:
        model: The model, with its network and the encoded rows of X.
        domain: The valid inputs.
        given: The model's own answers on the rows of X, which no proof may contradict.
    """

    def __init__(self, model: Model, domain: Domain, given: GivenAnswers) -> None:
        assert model.encoding is not None and model.rows is not None
        self.model, self.domain, self.rows = model, domain, model.rows
        self.given = given.among(domain.holds(given.codes))
        groups = [
            (c.features, c.kind == "at_most")
            for c in conjuncts(domain.groups)
            if isinstance(c, Count)
        ]
        self.space = Space(
            domain.schema, make_slots(domain.schema, model.encoding, groups, model.view.form)
        )
        self.scores = Scores.of(model)
        self.layout = Layout(self.scores, self.space.slots, model.encoding.offsets)
        self.answers = _answer_features(model, domain.schema)
        self.schema = Schema(domain.schema.features + self.answers)
        self._admitted: dict[Constraint, FormulaBoxes] = {}
        self._lock = threading.Lock()

    @cached_property
    def spreads(self) -> Array:
        """Each feature's standard deviation in X, or 1 for a constant feature."""
        present = (column[~np.isnan(column)] for column in self.rows.T)
        return np.array([(own.std() if len(own) else 0) or 1 for own in present])

    @cached_property
    def valid(self) -> Array:
        """For each row of X, whether it is a valid input."""
        return self.domain.holds(self.rows)

    @cached_property
    def shuffled(self) -> Array:
        """The positions of the rows of X, in a random order that is the same on every run."""
        return np.random.default_rng(0).permutation(len(self.rows))

    def start_rows(self) -> Array:
        """Return some valid rows of X, from which an attack may start."""
        return self.rows[self.shuffled[self.valid[self.shuffled]][:256]]

    def no_rows(self, timeout: float | None) -> FoundRows:
        """Report that no row of X breaks a claim, as the `find_rows` of a proven verdict.

        `timeout` is ignored.
        """
        return FoundRows.of(np.zeros(len(self.rows), bool))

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
            return test if test.features[:1] == (_ANSWER,) else test.resolve(self._named)

        return as_constraint(claim).substitute(resolve)

    @cached_property
    def _named(self) -> Schema:
        """The features that a claim can name: the inputs, and a regression's answer."""
        return self.schema if self.model.task == "value" else self.domain.schema

    def wanted(self, formula: Constraint, budget: Budget) -> Wanted:
        """Build the search target for the valid inputs that satisfy a formula.

        Args:
            formula: A resolved formula about the inputs and the model's answer.
            budget: The time limit for building the formula's decision diagram.

        Returns:
            The goals on the network's outputs, each with the boxes in which to search for it.
        """
        formula = all_of([formula, self.domain.constraint])
        names = [feature.name for feature in self.answers]
        if (admitted := self._admitted.get(formula)) is None:
            order = [*names, *self.domain.schema.names]
            admitted = FormulaBoxes(formula, self.schema, order, budget.seconds)
            if (
                set(formula.features) <= {*names, *self.domain.constraint.features}
                and len(self._admitted) < 64
            ):
                # Cache formulas such as "any other class", which recur for many rows.
                self._admitted[formula] = admitted
        cases, stack = [], [(admitted.root, dict[str, Part]())] * (admitted.root > 0)
        while stack:
            node, known = stack.pop()
            if node > 1 and (name := admitted.name(node)) in names:
                stack += [(child, known | {name: part}) for part, child in admitted.branches(node)]
            else:
                cases += [
                    (self.layout.goal(atoms), node) for atoms in self._score_conditions(known)
                ]

        def met(codes: Array, real: bool) -> Array:
            answered = np.column_stack([codes, self.decide(codes, real)])
            return self.domain.holds(codes) & formula.holds(Rows(self.schema, answered))

        return Wanted(admitted, cases, met)

    def given_rows(self, formula: Constraint) -> Array:
        """Return, for each `given` row, whether it and its answer satisfy a resolved `formula`."""
        return formula.holds(self._answered)

    @cached_property
    def _answered(self) -> Rows:
        """The `given` rows, with the model's own answers as extra columns."""
        given = self.given
        return Rows(self.schema, np.asfortranarray(np.column_stack([given.codes, given.decisions])))

    def _score_conditions(self, known: Mapping[str, Part]) -> Iterator[list[Atom]]:
        """Translate limits on the answer features into linear conditions on the scores.

        Yield alternatives, each a list of conditions that must all hold.
        """
        scores, atoms = self.scores, list[Atom]()
        if self.model.task == "classes" and known:
            chosen = set(map(int, known[_ANSWER].codes))
            others = [k for k in range(len(self.model.labels)) if k not in chosen]
            yield from ([scores.beats(k, other) for other in others] for k in sorted(chosen))
            return
        for k, feature in enumerate(self.answers):
            if (part := known.get(feature.name)) and feature.discrete:
                atoms.append(scores.is_on(k, bool(part.codes[0])))
            elif part:
                ends = (-1.0, part.low), (1.0, -part.high)
                atoms += [(np.array([sign]), end) for sign, end in ends if abs(end) < inf]
        yield atoms or [(np.zeros(len(scores.network.outputs)), -1.0 - 4 * scores.margin)]

    def searcher(
        self, wanted: Wanted, marks: Mapping[int, Iterable[float]] | None = None
    ) -> Searcher:
        """Make a searcher for `wanted`, whose lookup tables are exact at the formula's thresholds.

        `marks` gives further numbers at which they must be exact, by the feature's position.
        """
        own = {i: list(cuts) for i, cuts in wanted.admitted.marks(self.domain.schema).items()}
        for i, numbers in (marks or {}).items():
            own.setdefault(i, []).extend(numbers)
        return Searcher(self.space.marked(own), self.layout.net, self.start_rows)


def _answer_features(model: Model, schema: Schema) -> tuple[Feature, ...]:
    """Make the extra features that stand for the model's answer in formulas."""
    if model.task == "classes":
        return (Feature(_ANSWER, "category", tuple(range(len(model.labels)))),)
    if model.task == "independent":
        return tuple(Feature.boolean(f"{_ANSWER} {k}") for k in range(len(model.labels)))
    name = "y0"
    while name in schema.index:
        name += "_"
    return (Feature(name, range=(-inf, inf)),)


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
    while waiting:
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
