"""An exact result: its nodes, its guarantee, and its rules as they are listed and exported."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from math import inf
from typing import Any, ClassVar

import numpy as np

from pyrulex._util.deadline import TimeUp, seconds_left
from pyrulex._util.options import count_or_none
from pyrulex._util.progress import phase
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import FALSE
from pyrulex.data.identifiers import recoded
from pyrulex.data.values import OTHER, Array
from pyrulex.diagram.comparing import Comparing
from pyrulex.diagram.identifiers import interchangeable, merged_into_other
from pyrulex.diagram.listing import Listing
from pyrulex.diagram.nodes import Nodes
from pyrulex.diagram.questions import DiagramQueries
from pyrulex.diagram.row_cover import RowLister
from pyrulex.diagram.verify import Verification, verify
from pyrulex.errors import InputError, listing
from pyrulex.models import Model, View
from pyrulex.results.answers import Comparison
from pyrulex.results.coverage import Coverage
from pyrulex.results.export.report.rules import MAX_RULES
from pyrulex.results.export.report.sections import Contents
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee, Inputs
from pyrulex.results.result import MAX_LISTED
from pyrulex.results.rule import SHOWN, IfThen, Summary, of_every_class, unnamed_values
from pyrulex.tree import RuleTree

_MOST_ASKED = 1_000_000  # valid inputs that `compare` puts to a model one by one
_MOST_QUERY_WORK = 500_000  # nodes times features, up to which a report's queries take seconds
_LEAST_FOR_INFLUENCE = 0.5  # seconds
COUNTED_OUTPUTS = 20


@dataclass(frozen=True)
class StoredSummary:
    """What a saved file keeps in the place of the rows, and to be printed without Prolog.

    `counts` are those of the guarantee, `shown` is what printing lists, and `whole` the table.
    """

    valid_count: int
    counts: tuple[int, ...]
    shown: Listing
    whole: Listing | None
    undecided_count: int = 0


@dataclass(eq=False, repr=False)
class Diagram(DiagramQueries, Comparing):
    """A binary decision diagram that equals a model on every valid input that it answers.

    `outputs` are a classifier's labels, or the names of outputs that are on or off by themselves.
    Each one's diagram is "output and constraint". `validity` describes the constraint briefly.
    Under "observed", `new_invalid` estimates the share of new rows that will be invalid.
    A diagram that was joined from rules may leave some valid inputs undecided.
    `unlisted` is as in `Inputs`.
    `cover_seconds` is what a timeout leaves for choosing the rules that are printed and saved.
    """

    nodes: Nodes
    outputs: Sequence[Any]
    constraint: Constraint = TRUE
    validity: str | None = None
    _: KW_ONLY
    truth: Callable[[Array], Array] | None = None
    rows: Array | None = None
    view: View = field(default_factory=View)
    kept: StoredSummary | None = None
    new_invalid: float | None = None
    unlisted: tuple[tuple[str, int], ...] = ()
    cover_seconds: float | None = field(default=None, compare=False)
    _cut_by_model: ClassVar[bool] = True  # whether the cuts of its numbers are the model's own
    # Builds the nodes of (model, constraint, order). The package `extraction` supplies it.
    label_inputs: ClassVar[Callable[..., tuple[Nodes, Model]]]

    @property
    def exact(self) -> bool:
        return not self.nodes.undecided

    @property
    def method(self) -> str:
        return "exact" if self.exact else "proven"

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
                test = graph.tests[graph.test[node]]
                yield node, test, int(graph.high[node]), int(graph.low[node])

    def with_time_left(self) -> Diagram:
        """The diagram, whose listings get what is left of the call's time limit."""
        return self if (left := seconds_left()) == inf else replace(self, cover_seconds=left)

    def valid(self, X: Any) -> Array:
        """Which rows are within the ranges and satisfy the constraint."""
        return self.nodes.holds(self.nodes.valid, self.schema.encode(X))

    def evaluate(self, X: Any) -> Array:
        """Which outputs are active, as a bool array (rows, outputs). None is on an invalid row.

        An undecided row is an error, since it is not known that no output is active there.
        """
        return self.nodes.evaluate(self._decided(self.schema.encode(X)))

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Proven rules, lazily. Invalid inputs are don't-cares, and no condition can be dropped.

        Without X they cover every answered input. With X they are a short cover of its answered
        rows, the widest first, each with its support.
        """
        count_or_none("limit", limit)
        if X is None:
            return islice(self._lister.all_rules(limit), limit)
        with phase("choosing rules"):
            return iter(RowLister(self._lister, self.schema.encode(X)).cover(limit))

    def compare(self, other: Any, timeout: float | None = None) -> Comparison:
        """On how many answered inputs this disagrees with a diagram, a tree or any other model."""
        with self.nodes.timed(timeout):
            if not hasattr(other, "indicator_graph"):
                self._require_discrete()
                model = self.adapt(other, None)
                # Beyond that many inputs, only the bounds of our checked copy make it affordable.
                model = model.itself() if self.valid_count <= _MOST_ASKED else model
                if model.task == "value":
                    raise InputError("exact rules can be compared with a classifier only")
                nodes = self.label_inputs(model, self.constraint, self.order)[0]
                other = Diagram(nodes, tuple(model.labels))
            return self._compared(other)

    def _require_discrete(self) -> None:
        """Refuse to check this against a model, if that may differ within a cell of a number."""
        if self.schema.ranged and not self._cut_by_model:
            raise InputError(
                "a model cannot be asked about every number of a range. Compare with its rules, "
                "use fidelity(model, X), or ask pyrulex.audit(model, X).holds(...) about a rule"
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

    @property
    def _classes(self) -> Sequence[Any]:
        return self.outputs

    def report_contents(self) -> Contents:
        example = self.schema.encode(self.holds(FALSE).counterexample)[0].tolist()
        summary = self.listing(MAX_RULES)
        if (more := summary.coverage.more) and len(summary.rules) + more <= MAX_RULES:
            # Each output had an equal part of the room, but together all their rules fit.
            summary = self.listing(MAX_RULES * max(2, len(self.outputs)))
        contents = Contents(
            self.flat(), summary, example=example, indicators=self.indicator_graph()
        )
        if not all(feature.counts_values for feature in self.schema.features):
            return contents  # a share of the cells would be no share of the inputs
        if self.node_count * len(self.schema) > _MOST_QUERY_WORK or not any(self.nodes.roots):
            return contents
        with self._lister.running():
            shares = [n / self.valid_count for n in self._lister.input_counts(summary.rules)]
            # Between the few inputs that some rules decide, a feature's influence would mislead.
            influence = self._influence_in_time() if self.exact else None
        return replace(contents, shares=shares, influence=influence)

    def _influence_in_time(self) -> dict[str, float] | None:
        seconds = self._lister.seconds(1)
        try:
            return self.influence(None if seconds == inf else max(seconds, _LEAST_FOR_INFLUENCE))
        except TimeUp:
            return None

    @property
    def shareable(self) -> Diagram:
        return self._without_identifiers or self

    @cached_property
    def _without_identifiers(self) -> Diagram | None:
        """The diagram in which OTHER stands for the identifiers that no rule needs, if any."""
        if self.rows is None or not self.view.identifiers:
            return None
        rules = self.kept.shown[0] if self.kept else ()
        named = [self.constraint, *(condition for rule in rules for condition in rule.conditions)]
        hidden = {
            name: alike
            for name, values in unnamed_values(self.view.identifiers, named).items()
            if (alike := interchangeable(self.nodes, name, values))
        }
        if not hidden:
            return None
        nodes = replace(merged_into_other(self.nodes, hidden), constructed=self.constructed)
        closed = [
            name for name in self.inputs if name in hidden and OTHER not in self.schema[name].values
        ]
        shared = replace(
            self,
            nodes=nodes,
            truth=None,
            rows=recoded(self.rows, self.schema, nodes.schema),
            view=replace(self.view, identifiers={}),
            kept=None,
            unlisted=tuple((name, len(hidden[name])) for name in closed),
        )
        return replace(shared, kept=shared._recounted(self.kept.shown)) if self.kept else shared

    def _recounted(self, shown: Listing) -> StoredSummary:
        """Rules that cover all answered inputs, with the counts of this diagram."""
        rules, coverage = shown
        if coverage.inputs is not None:
            coverage = replace(coverage, inputs=self.valid_count - self.undecided_count)
        own = tuple(replace(rule, schema=self.schema) for rule in rules), coverage
        return self.stored_summary(own)

    def stored_summary(self, shown: Listing) -> StoredSummary:
        """Count this diagram's inputs, and bundle the counts with the listing `shown`."""
        counts = tuple(map(self.count, self.outputs[:COUNTED_OUTPUTS]))
        return StoredSummary(self.valid_count, counts, shown, None, self.undecided_count)

    @phase("making the tree")
    def to_ruletree(self) -> RuleTree:
        """The same predictions as a RuleTree with shared nodes. It refuses the same rows."""
        if self.shareable is not self:
            return self.shareable.to_ruletree()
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
            Inputs(
                self.schema,
                self.constraint,
                validity=self.validity,
                count=self.valid_count,
                undecided=self.undecided_count,
                new_invalid=self.new_invalid,
                unlisted=self.unlisted,
            ),
            self.view.basis,
            self.view.cause,
            nodes=self.node_count,
            counts=tuple(zip(outputs, counts, strict=True)),
        )

    @cached_property
    def summary(self) -> Summary:
        listed = self.kept.shown if self.kept else self._listed(SHOWN)
        return Summary(self.guarantee, *listed)

    def listing(self, most: int) -> Summary:
        if most == SHOWN or (self.kept and most < SHOWN):
            return self.summary
        if most > SHOWN and self.has_row_rules and self.summary.complete:
            return self.summary
        return Summary(self.guarantee, *self._listed(most))

    def _tabled(self) -> Listing:
        if self.kept or self.rows is None or self.summary.complete:
            return super()._tabled()
        with self._lister.running():
            return self._row_lister.rules(MAX_LISTED)

    @cached_property
    def _row_lister(self) -> RowLister:
        assert self.rows is not None
        return RowLister(self._lister, self.rows)

    def _listed(self, most: int) -> Listing:
        if self.kept and self.kept.whole:
            rules = self.kept.whole[0]
            if len(rules) <= most:
                return self.kept.whole
            more = len(rules) - most if self.kept.whole[1].complete else None
            return of_every_class(rules, most), Coverage(more)
        with self._lister.running():
            # Its counts send the nodes to the engine, which must not add to a search's time.
            inputs = self.guarantee.inputs
            assert inputs is not None
            if self.rows is None:
                return self._lister.preview(most)
            return self._row_lister.listing(most, inputs.count)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the model and the timeout behind, as a saved file does."""
        state = vars(self) | {"truth": None, "cover_seconds": None}
        return {name: value for name, value in state.items() if not name.endswith("_lister")}

    def __repr__(self) -> str:
        return (
            f"<Diagram: {self.node_count:,} nodes, {len(self.schema)} inputs, "
            f"outputs {listing(self.outputs, 6)}>"
        )

    def _agreeing(self, model: Model, codes: Array) -> Array:
        """A model's outputs in the order of ours, for it may number its labels in another."""
        decisions = model.decide(codes)
        if not self.nodes.classes:
            return model.indicators(decisions)
        return model.answers(decisions)[:, None] == np.array(self.outputs, object)
