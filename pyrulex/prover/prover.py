"""A model on its valid inputs, ready to be searched for the inputs that meet a formula."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint, all_of, as_constraint, var, word
from pyrulex.constraints.formula import Count, Variable, conjuncts
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import shorter_neighbours
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models import Model
from pyrulex.models.form import raw_row
from pyrulex.models.given import GivenAnswers
from pyrulex.prover.admitted import Admitted
from pyrulex.prover.inputs import Domain
from pyrulex.prover.scores import Atom, Layout, Scores
from pyrulex.prover.searching import Searcher, Wanted
from pyrulex.prover.space import Part, Space, make_slots
from pyrulex.results.answers import FoundRows

_ANSWER = "\0answer"  # no feature has a name like it
_AT_ONCE = 64  # numbers that are shortened in one try


class Prover:
    """In formulas, the model's answer is one more feature: a category for classes, a number for a
    regression, and a flag for each of several independent outputs. `schema` has those at its
    end. `given` has the model's own answers on the rows of X, which no proof may contradict."""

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
        self._admitted: dict[Constraint, Admitted] = {}
        self._lock = threading.Lock()

    @cached_property
    def spreads(self) -> Array:
        """Each feature's standard deviation in X; 1 where that is 0."""
        present = (column[~np.isnan(column)] for column in self.rows.T)
        return np.array([(own.std() if len(own) else 0) or 1 for own in present])

    @cached_property
    def valid(self) -> Array:
        """Which rows of X are valid inputs."""
        return self.domain.holds(self.rows)

    @cached_property
    def shuffled(self) -> Array:
        """The positions of the rows, in a random order that is always the same."""
        return np.random.default_rng(0).permutation(len(self.rows))

    def no_rows(self, timeout: float | None) -> FoundRows:
        """The `find_rows` of a verdict that is proven."""
        return FoundRows.of(np.zeros(len(self.rows), bool))

    def decide(self, codes: Array, real: bool) -> Array:
        """The model's decisions: by its own library if `real`, and else only where ours is
        unsure. Our copy is never sure of a regression's answer, which it only approximates."""
        real = real or self.model.task == "value"
        with self._lock:  # a model need not be safe in threads
            return (self.model.itself() if real else self.model).decide(codes)

    def label(self, decisions: Array) -> Any:
        """One row's decision as the user's answer."""
        return self.model.answers(decisions).tolist()[0]

    def row(self, codes: Array) -> dict[str, Any]:
        return raw_row(self.model.schema, codes[None], self.model.view.form)

    def position(self, label: Any) -> int:
        """The place of a label, or of its text, among the model's."""
        labels = self.model.labels
        for known, given in (
            (labels, label),
            *((list(map(f, labels)), str(label)) for f in (str, word)),
        ):
            if given in known:
                return known.index(given)
        raise InputError(f"unknown label {label!r}; the choices are {listing(labels)}")

    def is_label(self, label: Any) -> Constraint:
        """That the answer is this class, or that this output is on."""
        k = self.position(label)
        return var(self.answers[k].name) if self.model.task == "independent" else var(_ANSWER) == k

    def is_decision(self, decision: Any) -> Constraint:
        """That the answer is that of one row."""
        if self.model.task == "classes":
            return var(_ANSWER) == int(decision)
        return all_of(var(f.name) == bool(on) for f, on in zip(self.answers, decision, strict=True))

    def formula(self, claim: Any) -> Constraint:
        """A claim, resolved. A name that is no feature may be a label."""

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
        """The features that a claim can name."""
        return self.schema if self.model.task == "value" else self.domain.schema

    def wanted(self, formula: Constraint, budget: Budget) -> Wanted:
        """The valid inputs that, with their answers, meet a resolved formula."""
        formula = all_of([formula, self.domain.constraint])
        names = [feature.name for feature in self.answers]
        if (admitted := self._admitted.get(formula)) is None:
            order = [*names, *self.domain.schema.names]
            admitted = Admitted(formula, self.schema, order, budget.seconds)
            if (
                set(formula.features) <= {*names, *self.domain.constraint.features}
                and len(self._admitted) < 64
            ):
                self._admitted[formula] = admitted  # such as "another class", which many rows ask
        cases, stack = [], [(admitted.root, dict[str, Part]())] * (admitted.root > 0)
        while stack:
            node, known = stack.pop()
            if node > 1 and (name := admitted.name(node)) in names:
                stack += [(child, known | {name: part}) for part, child in admitted.branches(node)]
            else:
                cases += [(self.layout.goal(atoms), node) for atoms in self._ways(known)]

        def met(codes: Array, real: bool) -> Array:
            answered = np.column_stack([codes, self.decide(codes, real)])
            return self.domain.holds(codes) & formula.holds(Rows(self.schema, answered))

        return Wanted(admitted, cases, met)

    def given_rows(self, formula: Constraint) -> Array:
        """Which of the `given` rows meet a resolved formula, by the model's own answers on them."""
        return formula.holds(self._answered)

    @cached_property
    def _answered(self) -> Rows:
        given = self.given
        return Rows(self.schema, np.asfortranarray(np.column_stack([given.codes, given.decisions])))

    def _ways(self, known: Mapping[str, Part]) -> Iterator[list[Atom]]:
        """The ways to have an answer among `known`, each as atoms that must all hold."""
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
        """A search that knows each number exactly at the formula's cuts, and at `marks`."""
        own = {i: list(cuts) for i, cuts in wanted.admitted.marks(self.domain.schema).items()}
        for i, numbers in (marks or {}).items():
            own.setdefault(i, []).extend(numbers)
        return Searcher(self.space.marked(own), self.layout.net)


def _answer_features(model: Model, schema: Schema) -> tuple[Feature, ...]:
    if model.task == "classes":
        return (Feature(_ANSWER, "category", tuple(range(len(model.labels)))),)
    if model.task == "independent":
        return tuple(Feature.boolean(f"{_ANSWER} {k}") for k in range(len(model.labels)))
    name = "y0"
    while name in schema.index:
        name += "_"
    return (Feature(name, range=(-inf, inf)),)


def tidy(
    space: Space,
    codes: Array,
    accept: Callable[[Array], Array],
    places: Sequence[int] | None = None,
) -> Array:
    """The row with as few digits in each real number, or in those at `places`, as `accept`
    allows."""
    schema, waiting = space.schema, []
    for i in range(len(schema)) if places is None else places:
        if (feature := schema.features[i]).kind == "real":
            floats = space.slots[space.slot_of[i]].floats
            options = np.array(shorter_neighbours(float(codes[i])), floats).astype(float)
            if len(options := options[feature.admits(options)]):
                waiting.append((i, options))
    while waiting:
        # Most take their shortest, so one call tries that for many, each on top of those before.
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
