"""The class Diagram: an exact result with its nodes, its guarantee and its listed rules."""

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
    """Counts and rules that are stored with a diagram, so that it prints without X or Prolog.

    Attributes:
        valid_count: the number of valid inputs.
        counts: how many of them get each of the first outputs.
        shown: the rules that printing lists.
        whole: the rules of the full table, if they are stored and are more than those shown.
        undecided_count: the number of valid inputs without an answer.
    """

    valid_count: int
    counts: tuple[int, ...]
    shown: Listing
    whole: Listing | None
    undecided_count: int = 0


@dataclass(eq=False, repr=False)
class Diagram(DiagramQueries, Comparing):
    """A binary decision diagram (BDD) that equals a model on every valid input that it answers.

    Attributes:
        nodes: the BDD. Each output's root stands for "output and constraint".
        outputs: a classifier's labels, or the names of outputs that are each on or off.
        constraint: the formula that valid inputs meet.
        validity: a short text for the constraint.
        truth: computes the model's outputs for rows of codes, for `verify`.
        rows: the codes of X, which the listed rules are chosen to cover.
        view: how the model was read, and the form in which it takes rows.
        kept: the counts and rules from a saved file, or from a search for proven rules.
        new_invalid: the estimated share of new rows that break the constraint "observed".
        unlisted: as in `Inputs`.
        cover_seconds: the time that a timeout leaves for choosing the rules to print and save.

    Example:
        `d = pyrulex.extract(model, X, method="exact")`; then `print(d)` lists rules, and
            `d.holds("odor = f -> poisonous")` proves or refutes a claim.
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
        """Whether the diagram gives the model's answer on every valid input."""
        return not self.nodes.undecided

    @property
    def method(self) -> str:
        """The name of the method: "exact", or "proven" if some inputs may be undecided."""
        return "exact" if self.exact else "proven"

    @property
    def order(self) -> tuple[str, ...]:
        """The names of the features, in the variable order from the top of the diagram down."""
        return self.nodes.order

    @cached_property
    def node_count(self) -> int:
        """The number of distinct nodes in the BDDs of all outputs and of the undecided inputs.

        A node that several of them use counts once, and sinks count. There are no complement edges.
        """
        return int(self.nodes.shown().sum())

    @property
    def constructed(self) -> int | None:
        """How many decision nodes the extraction made, intermediate ones included."""
        return self.nodes.constructed

    @cached_property
    def valid_count(self) -> int:
        """The number of valid inputs.

        For a real-valued feature, each interval between its thresholds counts as one value.
        """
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
        """The root of the BDD of the valid inputs that have no answer; 0 if there are none."""
        return int(self.nodes.lean[1][self.nodes.undecided])

    @property
    def roots(self) -> dict[Any, int]:
        """A dict from each output to its root node. Nodes 0 and 1 are the sinks."""
        roots = self.nodes.lean[1][list(self.nodes.roots)].tolist()
        return dict(zip(self.outputs, roots, strict=True))

    def decision_nodes(self) -> Iterator[tuple[int, Constraint, int, int]]:
        """Yield (node, test, high child, low child) for each decision node, children first."""
        graph = self.nodes.lean[0]
        for node in np.flatnonzero(self.nodes.shown()).tolist():
            if node > 1:
                test = graph.tests[graph.test[node]]
                yield node, test, int(graph.high[node]), int(graph.low[node])

    def with_time_left(self) -> Diagram:
        """Return a copy of the diagram that limits how long choosing its printed rules may take.

        The limit is what now remains of the running call's timeout. With no timeout, this returns
        `self`.
        """
        return self if (left := seconds_left()) == inf else replace(self, cover_seconds=left)

    def valid(self, X: Any) -> Array:
        """Return a bool array of which rows of X are within the ranges and meet the constraint."""
        return self.nodes.holds(self.nodes.valid, self.schema.encode(X))

    def evaluate(self, X: Any) -> Array:
        """Compute which of the diagram's outputs (classes or labels) are true for each row of X.

        Returns a bool array of shape (rows, outputs). A row that is not a valid input is all false.
        A valid row for which the diagram has no answer raises an UndecidedError.
        """
        return self.nodes.evaluate(self._decided(self.schema.encode(X)))

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Iterate over if-then rules that are proven true of every valid input that they cover.

        Invalid inputs are don't-cares, and no condition can be dropped from a rule.

        Args:
            X: rows to cover with few rules, which come widest first, each with its support. Without
                X, the rules cover every input that has an answer.
            limit: the most rules to give, or None for all.
        """
        count_or_none("limit", limit)
        if X is None:
            return islice(self._lister.all_rules(limit), limit)
        with phase("choosing rules"):
            return iter(RowLister(self._lister, self.schema.encode(X)).cover(limit))

    def compare(self, other: Any, timeout: float | None = None) -> Comparison:
        """Count the inputs on which this diagram disagrees with another result or a model.

        A model is run by its own library. Only beyond a million valid inputs is the checked copy of
        its weights used instead.

        Args:
            other: a diagram, a tree, or any classifier.
            timeout: the seconds after which a LimitError is raised, or None for no limit.

        Returns:
            The count among the inputs that both answer, with an example.
        """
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
        """Raise an InputError if the diagram cannot be checked exhaustively against a model.

        Such a check tries one value in each interval between a numeric feature's thresholds. That
        is sound only if the thresholds are the model's own, so that its answer is constant in
        between.
        """
        if self.schema.ranged and not self._cut_by_model:
            raise InputError(
                "a model cannot be asked about every number of a range. Compare with its rules, "
                "use fidelity(model, X), or ask pyrulex.audit(model, X).holds(...) about a rule"
            )

    def indicator_graph(self) -> tuple[Any, int, dict[Any, int]]:
        """Return the BDDs as (graph, root of the valid inputs, dict of each label's root).

        The graph's two leaves are false and true. In the dict, the key None has the root of the
        valid inputs that have no answer.
        """
        graph, stand_in = self.nodes.lean
        return graph, int(stand_in[self.nodes.valid]), self.roots | {None: self.undecided_root}

    def flat(self) -> Flat:
        """Return the diagram as one decision graph with the answers at its leaves, for exports."""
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
        """Collect the graph, the rules and an example input for the HTML report.

        Each rule's share of the inputs and each feature's influence are added, if the inputs can be
        counted and that is quick enough.
        """
        made_up = replace(self, rows=None).holds(FALSE).counterexample  # never a row of X
        example = self.schema.encode(made_up)[0].tolist()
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
        """Map each feature to the share of inputs whose answer it alone can change.

        Returns None if that takes longer than what is left of the time budget for listing rules.
        """
        seconds = self._lister.seconds(1)
        try:
            return self.influence(None if seconds == inf else max(seconds, _LEAST_FOR_INFLUENCE))
        except TimeUp:
            return None

    @property
    def shareable(self) -> Diagram:
        """The diagram without the category values that may identify rows and that no rule needs."""
        return self._without_identifiers or self

    @cached_property
    def _without_identifiers(self) -> Diagram | None:
        """A copy of the diagram without category values that could identify rows, such as IDs.

        Only values that no rule needs are removed, by merging them into OTHER, the catch-all
        category. The property is None if there is nothing to remove.
        """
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
        """Update a stored list of rules after identifying category values were removed.

        `shown` is the (rules, coverage) pair of the diagram before the removal. Returns a
        `StoredSummary` in which the rules have this diagram's schema, and the inputs are counted
        again.
        """
        rules, coverage = shown
        if coverage.inputs is not None:
            coverage = replace(coverage, inputs=self.valid_count - self.undecided_count)
        own = tuple(replace(rule, schema=self.schema) for rule in rules), coverage
        return self.stored_summary(own)

    def stored_summary(self, shown: Listing) -> StoredSummary:
        """Return a `StoredSummary`, with which the diagram can be printed without X or Prolog.

        It has the numbers of valid inputs, of undecided ones and of those that get each output, and
        `shown`, the (rules, coverage) pair to print.
        """
        counts = tuple(map(self.count, self.outputs[:COUNTED_OUTPUTS]))
        return StoredSummary(self.valid_count, counts, shown, None, self.undecided_count)

    @phase("making the tree")
    def to_ruletree(self) -> RuleTree:
        """Convert to a RuleTree with shared nodes, which predicts and refuses the same rows."""
        if self.shareable is not self:
            return self.shareable.to_ruletree()
        flat = self.flat()
        labels = list(self.outputs) if self.nodes.classes else sorted(set(flat.answers))
        tree = RuleTree.from_flat(flat, [False, True] if len(flat.outputs) == 1 else labels)
        tree.view = self.view
        tree.claim(replace(self.guarantee, nodes=None, counts=()))
        return tree

    def sift(self) -> Diagram:
        """Return an equivalent diagram, reordered by sifting. It never has more nodes."""
        flat = self.nodes.ask("sift")
        return replace(self, nodes=Nodes.from_term(flat, self.schema, self.nodes.classes))

    def verify(self, model: Any = None) -> Verification:
        """Cross-check the diagram against a model with pyeda, an independent BDD library.

        All inputs are checked if there are at most 2**20, and at most 12,000 nodes. Otherwise
        random sub-cubes are.

        Args:
            model: by default, the model that the diagram was extracted from.

        Returns:
            A record of what was checked, which is true if the two agree.
        """
        truth, basis = self.truth, self.view.basis
        if model is not None:
            asked = self.adapt(model, None).itself()
            truth, basis = partial(self._model_outputs, asked), asked.view.basis
        if truth is None:
            raise InputError("this diagram no longer has its model; pass it to verify()")
        return replace(verify(self.nodes, self.constraint, truth), basis=basis)

    @property
    def has_row_rules(self) -> bool:
        """Whether the printed rules are chosen to cover rows of data, or were stored earlier.

        A diagram that was loaded from a file never has the rows, but may have stored rules.
        """
        return self.rows is not None or self.kept is not None

    @cached_property
    def guarantee(self) -> Guarantee:
        """What the diagram promises: its kind, its valid inputs and their counts."""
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
        """The guarantee and the rules that printing shows."""
        listed = self.kept.shown if self.kept else self._listed(SHOWN)
        return Summary(self.guarantee, *listed)

    def listing(self, most: int) -> Summary:
        """Return the guarantee with at most `most` rules, and how much those rules cover."""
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
        """Choose at most `most` rules to print; return them and a `Coverage` of what they cover.

        They come from the rules stored with the diagram, if it has a full list. Otherwise they are
        chosen to cover the rows of the data or, if there are no rows, to be short.
        """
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
        """Leave the model and the time limit out of a pickle, as a saved file does."""
        state = vars(self) | {"truth": None, "cover_seconds": None}
        return {name: value for name, value in state.items() if not name.endswith("_lister")}

    def __repr__(self) -> str:
        return (
            f"<Diagram: {self.node_count:,} nodes, {len(self.schema)} inputs, "
            f"outputs {listing(self.outputs, 6)}>"
        )

    def _model_outputs(self, model: Model, codes: Array) -> Array:
        """Run `model` on encoded rows, and return a (rows, outputs) mask of active outputs."""
        decisions = model.decide(codes)
        if not self.nodes.classes:
            return model.indicators(decisions)
        return model.answers(decisions)[:, None] == np.array(self.outputs, object)
