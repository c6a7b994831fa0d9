"""An exact result. It predicts from its own arrays, and puts all other questions to Prolog."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.options import count_or_none
from pyrulex.bdd.labelling import label_nodes
from pyrulex.bdd.listing import Lister, Listing
from pyrulex.bdd.nodes import Nodes, feature_term, formula_term, output_key, pack
from pyrulex.bdd.verify import Verification, verify
from pyrulex.constraints import TRUE, Constraint, as_constraint, var
from pyrulex.constraints.formula import FALSE, Among, Interval, Linear, Variable, all_of
from pyrulex.constraints.terms import value_term
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema, as_table
from pyrulex.data.values import MISSING, Array, Special, label_array, plain
from pyrulex.engine import Term
from pyrulex.errors import InputError, UndecidedError, listing
from pyrulex.export.html import Page
from pyrulex.model import Model, View
from pyrulex.model.form import raw_row
from pyrulex.result import Result
from pyrulex.rules.answers import Comparison, Counterfactual, Row, Verdict
from pyrulex.rules.graph import Flat, refuse_invalid, refuse_undecided
from pyrulex.rules.guarantee import Coverage, Guarantee, Inputs
from pyrulex.rules.rule import SHOWN, IfThen, Summary
from pyrulex.tree import RuleTree

_MOST_ASKED = 1_000_000  # valid inputs that `compare` puts to a model one by one
_MOST_QUERY_WORK = 500_000  # nodes times features, up to which a report's queries take seconds
COUNTED_OUTPUTS = 20


@dataclass(frozen=True)
class Kept:
    """What a saved file keeps in the place of the rows, and to be printed without Prolog.

    `counts` are those of the guarantee, `shown` is what printing lists, and `whole` the table.
    """

    valid_count: int
    counts: tuple[int, ...]
    shown: Listing
    whole: Listing | None
    undecided_count: int = 0


@dataclass(eq=False, repr=False)
class Diagram(Result):
    """A binary decision diagram that equals a model on every valid input that it answers.

    `outputs` are a classifier's labels, or the names of outputs that are on or off by themselves.
    Each one's diagram is "output and constraint". `validity` describes the constraint briefly.
    Under "observed", `new_invalid` estimates the share of new rows that will be invalid.
    A diagram that was joined from rules may leave some valid inputs undecided.
    """

    nodes: Nodes
    outputs: Sequence[Any]
    constraint: Constraint = TRUE
    validity: str | None = None
    _: KW_ONLY
    truth: Callable[[Array], Array] | None = None
    rows: Array | None = None
    view: View = field(default_factory=View)
    kept: Kept | None = None
    new_invalid: float | None = None

    @property
    def exact(self) -> bool:
        return not self.nodes.undecided

    @property
    def method(self) -> str:
        return "exact" if self.exact else "proven"

    @property
    def schema(self) -> Schema:
        return self.nodes.schema

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def order(self) -> tuple[str, ...]:
        """The inputs from the top of the diagram down."""
        return self.nodes.order

    @cached_property
    def node_count(self) -> int:
        """Nodes of the shared diagram: no complement edges, the sinks it reaches included."""
        return int(self.nodes.shown().sum())

    @property
    def constructed(self) -> int | None:
        """How many decision nodes the extraction made, intermediate ones included."""
        return self.nodes.constructed

    @cached_property
    def valid_count(self) -> int:
        """The number of valid inputs. A real number counts each of its cells once."""
        if self.kept:
            return self.kept.valid_count
        return self.schema.size if self.nodes.valid == 1 else self.nodes.ask("valid")

    @cached_property
    def undecided_count(self) -> int:
        """The number of valid inputs that have no answer."""
        if self.kept:
            return self.kept.undecided_count
        return self.nodes.ask("undecided") if self.nodes.undecided else 0

    @property
    def undecided_root(self) -> int:
        """The node that holds on the valid inputs that have no answer; 0 if there are none."""
        return int(self.nodes.lean[1][self.nodes.undecided])

    @property
    def roots(self) -> dict[Any, int]:
        """Each output's node. 0 and 1 are the sinks."""
        roots = self.nodes.lean[1][list(self.nodes.roots)].tolist()
        return dict(zip(self.outputs, roots, strict=True))

    def decision_nodes(self) -> Iterator[tuple[int, Constraint, int, int]]:
        """(node, test, high, low) for each decision node of the shared diagram, children first."""
        graph = self.nodes.lean[0]
        for node in np.flatnonzero(self.nodes.shown()).tolist():
            if node > 1:
                yield (
                    node,
                    graph.tests[graph.test[node]],
                    int(graph.high[node]),
                    int(graph.low[node]),
                )

    def valid(self, X: Any) -> Array:
        """Which rows are within the ranges and satisfy the constraint."""
        return self.nodes.holds(self.nodes.valid, self.schema.encode(X))

    def evaluate(self, X: Any) -> Array:
        """Which outputs are active, as a bool array (rows, outputs). None is on an invalid row.

        An undecided row is an error, since it is not known that no output is active there.
        """
        return self.nodes.evaluate(self._decided(self.schema.encode(X)))

    def _predict(self, codes: Array) -> Array:
        return self._answers(self._checked(codes))

    def count(self, output: Any, where: Constraint | str | None = None) -> int:
        """The exact number of valid inputs that get `output`, among those that meet `where`.

        A real number counts each of its cells once, after `where` has added its own cuts.
        """
        condition = [] if where is None else [self._property(where)]
        return self.nodes.ask(Term("count", self._key(output), *condition))

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Proven rules, lazily. Invalid inputs are don't-cares, and no condition can be dropped.

        Without X they cover every answered input. With X they are a short cover of its answered
        rows, the widest first, each with its support.
        """
        count_or_none("limit", limit)
        if X is None:
            return islice(self._lister.all_rules(limit), limit)
        return iter(self._lister.cover(self.schema.encode(X), limit))

    def explain(self, row: Any, output: Any = None) -> IfThen:
        """A minimal sufficient reason for the row's prediction, or for one output's value."""
        codes = self._checked(self.schema.encode_one(row))
        return self._reason(codes, self.nodes.evaluate(codes)[0], output)

    def explain_all(self, X: Any) -> Iterator[IfThen]:
        codes = self._checked(self.schema.encode(X))
        return map(self._reason, codes[:, None], self.nodes.evaluate(codes))

    def _reason(self, codes: Array, flags: Array, output: Any = None) -> IfThen:
        chosen = [] if output is None else [self._key(output)]
        conditions = self.nodes.ask(Term("explain", self._values(codes), chosen))
        active = dict(zip(self.outputs, flags, strict=True))
        if self.nodes.classes and output is None:
            return self._lister.rule(conditions, self.outputs[int(flags.argmax())])
        names = self.outputs if output is None else [self.outputs[self._position(output)]]
        parts = [name if active[name] else f"not {name}" for name in names]
        return self._lister.rule(conditions, parts[0] if len(parts) == 1 else tuple(parts))

    def counterfactual(
        self, row: Any, fixed: Iterable[str] = (), to: Any = None
    ) -> Counterfactual | None:
        """The nearest valid row with another prediction, or with the output `to`; or None.

        The features `fixed` may not change. If only undecided inputs could be such a row, it
        raises an UndecidedError.
        """
        codes = self._checked(self.schema.encode_one(row))
        options = [Term("fixed", [fixed] if isinstance(fixed, str) else list(fixed))]
        if to is not None:
            options.append(Term("to", self._key(to)))
        answer = self.nodes.ask(Term("counterfactual", self._values(codes), options))
        if answer == "none":
            return None
        if answer == "undecided":
            raise UndecidedError(
                "the counterfactual is undecided: only undecided inputs could be one"
            )
        given, changes = self._raw(codes), self._row(answer.args[0])
        cells = self.schema.columns(as_table(row))
        for (name, value), own in zip(self.schema.row(codes[0]).items(), cells, strict=True):
            if isinstance(value, Special):
                given[name] = plain(own[0])
        label = self.predict(given | changes).tolist()[0]
        return Counterfactual(given, changes, label, nearest=answer.args[1] == "true")

    def robustness(self, row: Any) -> float:
        """The fewest features that must change to change the prediction; inf if none can.

        It raises an UndecidedError if fewer changes than that lead to an undecided input.
        """
        found = self.counterfactual(row)
        if found is not None and not found.nearest:
            raise UndecidedError(
                f"the robustness is undecided: {len(found.changes)} changes give another answer, "
                "and fewer lead to an undecided input"
            )
        return inf if found is None else len(found.changes)

    def influence(self) -> dict[str, float]:
        """For each feature, the share of answered inputs where it alone can give another answer."""
        if not any(self.nodes.roots) and self.nodes.undecided:
            raise UndecidedError("the influence is undecided: no input has an answer")
        return dict(zip(self.inputs, self.nodes.ask("influence"), strict=True))

    def holds(self, claim: Constraint | str) -> Verdict:
        """Whether every valid input has a property, such as "odor = f -> poisonous"."""
        verdict = self.nodes.ask(Term("verdict", self._property(claim)))
        if verdict == "proven":
            return Verdict("proven")
        row = self._row(verdict.args[0])
        return (
            Verdict("refuted", row)
            if verdict.name == "refuted"
            else Verdict("undecided", None, row)
        )

    def compare(self, other: Any) -> Comparison:
        """On how many answered inputs this disagrees with a diagram, a tree or any other model."""
        if not hasattr(other, "indicator_graph"):
            model = self.adapt(other, None)
            # Beyond that many inputs, only the bounds of our checked copy make it affordable.
            model = model.itself() if self.valid_count <= _MOST_ASKED else model
            if model.task == "value":
                raise InputError("exact rules can be compared with a classifier only")
            other = Diagram(label_nodes(model, self.constraint, self.order)[0], tuple(model.labels))
        graph, valid, roots = other.indicator_graph()
        undecided = roots.pop(None, 0)
        if not self.nodes.classes and len(self.outputs) == 1 and roots.keys() <= {False, True}:
            roots = {self.outputs[0]: roots.get(True, 0)}
        elif not self.nodes.classes and list(roots) == [(k,) for k in range(len(self.outputs))]:
            roots = dict(zip(self.outputs, roots.values(), strict=True))
        outputs = []
        for label, root in roots.items():
            known = str(label) in map(str, self.outputs) or label in self.outputs
            outputs.append(Term("-", self._key(label) if known else str(label), root))
        if not any(output.args[0].startswith("\0") for output in outputs):
            raise InputError(f"no label is shared: {listing(self.outputs)} and {listing(roots)}")
        ours = (self._translated(test, other.schema) for test in graph.tests)
        tests = [formula_term(test, self.schema) for test in ours]
        theirs = Term("other", Term("graph", pack(graph)), tests, valid, undecided, outputs)
        ranged = [feature_term(f) for f in map(self._accepted, other.schema.features) if f]
        count, total, example, left_open = self.nodes.ask(Term("compare", theirs, ranged)).args
        return Comparison(
            count, total, None if example == "none" else self._row(example), left_open
        )

    def indicator_graph(self) -> tuple[Any, int, dict[Any, int]]:
        """A graph with the leaves false and true, its root for validity, and one a label.

        The label None has the undecided inputs.
        """
        graph, stand_in = self.nodes.lean
        return graph, int(stand_in[self.nodes.valid]), self.roots | {None: self.undecided_root}

    def flat(self) -> Flat:
        graph, root, marks = self.nodes.merged
        flags = [row[1:] for row in marks]
        if self.nodes.classes:
            answers = [None if row[0] else self.outputs[row.index(1) - 1] for row in marks]
        else:
            answers = [bool(row[0]) if len(row) == 1 else tuple(map(bool, row)) for row in flags]
        names = () if self.nodes.classes else tuple(self.outputs)
        return Flat(self.schema, graph, root, answers, self.constraint, names)

    def page(self) -> Page:
        example = self.schema.encode(self.holds(FALSE).counterexample)[0].tolist()
        page = Page(self.flat(), self.summary, example=example)
        if self.node_count * len(self.schema) > _MOST_QUERY_WORK or not any(self.nodes.roots):
            return page
        counts = (self.count(rule.label, all_of(rule.conditions)) for rule in self.summary.rules)
        shares = [count / self.valid_count for count in counts]
        return replace(page, shares=shares, influence=self.influence())

    def to_ruletree(self) -> RuleTree:
        """The same predictions as a RuleTree with shared nodes. It refuses the same rows."""
        flat = self.flat()
        labels = list(self.outputs) if self.nodes.classes else sorted(set(flat.answers))
        tree = RuleTree.from_flat(flat, [False, True] if len(flat.outputs) == 1 else labels)
        tree.view = self.view
        tree.claim(replace(self.guarantee, nodes=None, counts=()))
        return tree

    def sift(self) -> Diagram:
        """The same function in an order found by sifting. It never has more nodes."""
        flat = self.nodes.ask("sift")
        return replace(self, nodes=Nodes.from_term(flat, self.schema, self.nodes.classes))

    def verify(self, model: Any = None) -> Verification:
        """Cross-check with pyeda. The result is true if they agree, and says what was checked."""
        truth, basis = self.truth, self.view.basis
        if model is not None:
            asked = self.adapt(model, None).itself()
            truth, basis = partial(self._agreeing, asked), asked.view.basis
        if truth is None:
            raise InputError("this diagram no longer has its model; pass it to verify()")
        return replace(verify(self.nodes, self.constraint, truth), basis=basis)

    @property
    def has_row_rules(self) -> bool:
        """Whether the summary covers rows. A saved file keeps those rules, and never the rows."""
        return self.rows is not None or self.kept is not None

    @cached_property
    def guarantee(self) -> Guarantee:
        outputs = self.outputs[:COUNTED_OUTPUTS]
        counts = self.kept.counts if self.kept else map(self.count, outputs)
        return Guarantee(
            "exact" if self.exact else "proven",
            self.method,
            Inputs.of(
                self.valid_count,
                self.schema,
                self.constraint,
                self.validity,
                self.undecided_count,
                self.new_invalid,
            ),
            self.view.basis,
            self.view.cause,
            nodes=self.node_count,
            counts=tuple(zip(outputs, counts, strict=True)),
        )

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.guarantee, *(self.kept.shown if self.kept else self._listed(SHOWN)))

    def listing(self, most: int) -> Summary:
        if most == SHOWN or (self.kept and most < SHOWN):
            return self.summary
        if most > SHOWN and self.has_row_rules and self.summary.complete:
            return self.summary
        return Summary(self.guarantee, *self._listed(most))

    def _listed(self, most: int) -> Listing:
        if self.kept and self.kept.whole:
            rules = self.kept.whole[0]
            return (rules[:most], Coverage(len(rules) - most)) if rules[most:] else self.kept.whole
        if self.rows is None:
            return self._lister.preview(most)
        return self._lister.rows_preview(self.rows, most)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the model behind, as a saved file does."""
        return vars(self) | {"truth": None}

    def __repr__(self) -> str:
        return (
            f"<Diagram: {self.node_count:,} nodes, {len(self.schema)} inputs, "
            f"outputs {listing(self.outputs, 6)}>"
        )

    @property
    def _lister(self) -> Lister:
        return Lister(self.nodes, self.outputs)

    def _agreeing(self, model: Model, codes: Array) -> Array:
        """A model's outputs in the order of ours, for it may number its labels in another."""
        decisions = model.decide(codes)
        if not self.nodes.classes:
            return model.indicators(decisions)
        return model.answers(decisions)[:, None] == np.array(self.outputs, object)

    def _position(self, output: Any) -> int:
        for names, name in (self.outputs, output), (list(map(str, self.outputs)), str(output)):
            if name in names:
                return names.index(name)
        raise InputError(f"unknown output {output!r}; the choices are {listing(self.outputs)}")

    def _key(self, output: Any) -> str:
        return output_key(self._position(output))

    def _property(self, claim: Constraint | str) -> Any:
        """A name that is not a feature may be an output."""

        def resolve(test: Constraint) -> Constraint:
            is_output = isinstance(test, Variable) and test.name in map(str, self.outputs)
            if is_output and test.features[0] not in self.inputs:
                return var(self._key(test.features[0]))
            return test.resolve(self.schema)

        return formula_term(as_constraint(claim).substitute(resolve), self.schema)

    def _accepted(self, theirs: Feature) -> Feature | None:
        """Another result's feature, if it may refuse some of our values."""
        theirs = theirs if theirs.fill is None else theirs.taking(MISSING)
        if theirs.ordered and theirs.cell_count:
            return theirs
        if theirs.name in self.inputs and self.schema[theirs.name].missing and not theirs.missing:
            return Feature(theirs.name, range=(-inf, inf))
        return None

    def _translated(self, test: Constraint, theirs: Schema) -> Constraint:
        """Another result's test on our features. A gap goes where that result sends it."""

        def ours(part: Constraint) -> Constraint:
            if isinstance(part, Among):
                cells = self.schema[part.name].cell_values
                kept = (v for v in part.values if not isinstance(v, Special) or v in cells)
                part = replace(part, values=tuple(kept))
            return self._discrete(part)

        translated = test.substitute(ours)
        for feature in (theirs[name] for name in test.features):
            if feature.fill is not None and self.schema[feature.name].missing:
                filled = Rows(Schema((feature,)), np.array([[feature.code(feature.fill)]]))
                gap = var(feature.name).is_missing()
                translated = translated | gap if test.holds(filled)[0] else translated & ~gap
        return translated

    def _discrete(self, test: Constraint) -> Constraint:
        """Another result's test of one feature, as the set of our values that pass it."""
        if len(test.features) != 1:
            raise InputError(f"only tests of one feature can be compared exactly, not {test}")
        feature = self.schema[test.features[0]]
        if not isinstance(test, Interval | Linear) or feature.ordered:
            return test.resolve(self.schema)
        if feature.kind == "category":
            raise InputError(f"{feature.name!r} is a category, which {test} treats as a number")
        rows = Rows(Schema((Feature(feature.name),)), np.array(feature.signals)[:, None])
        return var(feature.name).isin(np.array(feature.values)[test.holds(rows)])

    def _answers(self, codes: Array) -> Array:
        active = self.nodes.evaluate(codes)
        if self.nodes.classes:
            return label_array(self.outputs)[active.argmax(axis=1)]
        return active[:, 0] if active.shape[1] == 1 else active

    def _checked(self, codes: Array) -> Array:
        refuse_invalid(
            self.constraint, self.schema, codes, self.nodes.holds(self.nodes.valid, codes)
        )
        return self._decided(codes)

    def _decided(self, codes: Array) -> Array:
        if self.nodes.undecided:
            refuse_undecided(self.nodes.holds(self.nodes.undecided, codes), "no rule applies to it")
        return codes

    def _answered(self, codes: Array) -> Array:
        nodes = self.nodes
        return nodes.holds(nodes.valid, codes) & ~nodes.holds(nodes.undecided, codes)

    def _values(self, codes: Array) -> list[Any]:
        pairs = zip(self.schema.features, codes[0].tolist(), strict=True)
        return [value_term(c if f.time and c == c else f.value(c)) for f, c in pairs]

    def _row(self, equations: Any) -> Row:
        """The raw values that the engine gives for some features."""
        codes = self.schema.example
        for name, value in (term.args for term in equations):
            feature = self.schema[name]
            own = Special[value.args[0].upper()] if isinstance(value, Term) else value
            is_code = feature.time and own is not MISSING
            codes[0, self.schema.index[name]] = own if is_code else feature.code(own)
        row = self._raw(codes)
        return {term.args[0]: row[term.args[0]] for term in equations}

    def _raw(self, codes: Array) -> Row:
        return raw_row(self.schema, codes, self.view.form)
