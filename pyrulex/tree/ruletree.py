"""A decision tree or graph with any kind of test."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice
from typing import Any

import numpy as np

from pyrulex._util.files import FilePath
from pyrulex._util.options import count_or_none
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import Interval, Or, Variable
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array, label_array
from pyrulex.errors import InputError
from pyrulex.models import Model, View
from pyrulex.results.coverage import Coverage
from pyrulex.results.export.report.sections import Contents
from pyrulex.results.graph import Flat, Graph, refuse_undecided
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.result import Result
from pyrulex.results.rule import IfThen, Summary, TreeReason, of_every_class
from pyrulex.tree.rule import (
    AxisRule,
    GapRule,
    Leaf,
    Rule,
    SetRule,
    best_class,
    class_chances,
    node_condition,
)
from pyrulex.tree.ruleex.operations import Operations
from pyrulex.tree.traversal import bottom_up, copy_graph

Evidence = dict[str, tuple[int, float | None, int | None]]


@dataclass
class Record:
    """What an extraction measured about a tree. It is valid while the tree's hash is `shape`.

    `evidence` maps a route of `Flat.routes` to its `IfThen.support`, `agreement` and `unseen`.
    """

    shape: str
    guarantee: Guarantee
    evidence: Evidence


def _answering_leaves(flat: Flat, codes: Array) -> Array:
    """Return the leaf that each row reaches. Raise an error if such a leaf has no class."""
    leaves = flat.walk(codes)
    if any(answer is None for answer in flat.answers):
        refuse_undecided(flat.undecided(leaves), "it reaches a leaf that has no class")
    return leaves


def one_output(model: Model, k: int) -> Model:
    """Return a view of a multi-label model that has only the k-th of its outputs."""

    def column(ask: Callable[[Array], Any] | None) -> Any:
        return ask and (lambda codes: np.reshape(ask(codes), (len(codes), -1))[:, [k]])

    network = model.network and replace(
        model.network,
        outputs=model.network.outputs[k : k + 1],
        output_signals=model.network.output_signals[[k]],
    )
    names = "ask", "ask_probabilities", "ask_scores"
    asks = {name: column(getattr(model, name)) for name in names}
    return replace(model, labels=[model.labels[k]], network=network, **asks)


def _node_for(test: Constraint, schema: Schema, high: Rule, low: Rule) -> Rule:
    """Build tree nodes that go to `high` if the one-feature `test` holds, and else to `low`.

    Returns the top node. The test may ask for a set of values, a lower bound or a missing value.
    """
    (name,) = test.features
    i, feature = schema.index[name], schema[name]

    def holds(codes: Any) -> Array:
        return test.holds(Rows(Schema((feature,)), np.array(codes, float)[:, None]))

    gaps = feature.gap_is_nan and bool(holds([np.nan])[0])
    for part in test.parts if isinstance(test, Or) else (test,):
        if isinstance(part, Variable):
            return AxisRule(i, 0, high, low, gaps=gaps)
        if isinstance(part, Interval) and not feature.ranked:
            op, bound = part.code_comparisons(feature)[0]
            cut = bound if op == ">" else np.nextafter(bound, -np.inf)
            if feature.time and op != ">":  # a moment has no finer step than a microsecond
                cut = bound - (1 if feature.whole else 1e-6)
            return AxisRule(i, cut, high, low, gaps=gaps)
    codes = feature.codes if feature.values else feature.cell_codes
    codes = codes[holds(codes) & ~np.isnan(codes)]
    node = SetRule(i, codes, high, low) if len(codes) else low
    return GapRule(i, high, node) if gaps else node


class RuleTree(Operations):
    """A decision tree, or a graph with shared nodes, which the user may inspect and change.

    Args:
        num_class: The number of classes, or 0 for a regression.
        input_size: The number of features.

    Attributes:
        root: The first node, a `Rule`.
        labels: The name of each class.
        schema: The features.
        info: What the method that made the tree reports about its run.
        output: For the tree of one label of a multi-label model, that label's position.

    Example:
        tree = RuleTree(2, 1)
        tree.root = AxisRule(0, 2.5, Leaf({1}), Leaf({0}))
        tree.predict([[1], [4]])  # array([0, 1])
    """

    output: int | None = None

    def __init__(self, num_class: int, input_size: int) -> None:
        self.root = None
        self.num_of_classes = num_class
        self.input_size = input_size
        self.labels: Sequence[Any] | None = None
        self.constraint: Constraint = TRUE
        self.view = View()
        self.info: dict[str, Any] = {}
        self.record: Record | None = None
        self._schema: Schema | None = None

    @classmethod
    def of(cls, root: Rule | None, schema: Schema, labels: Sequence[Any]) -> RuleTree:
        """Make a tree from its `root` node, its features and the `labels` of its classes."""
        tree = cls(len(labels), len(schema))
        tree.root, tree.schema, tree.labels = root, schema, list(labels)
        tree.fill_class_sets()
        return tree

    @classmethod
    def from_flat(cls, flat: Flat, labels: Sequence[Any]) -> RuleTree:
        """Convert the array-based decision graph `flat` to a RuleTree with the classes `labels`.

        Each test must ask of one feature whether it is in a set, above a bound or missing.
        """
        graph, schema = flat.graph, flat.schema
        position = {label: k for k, label in enumerate(labels)}
        nodes: list[Rule] = [Leaf(set() if a is None else {position[a]}) for a in flat.answers]
        for node in range(graph.leaves, len(graph)):
            test = graph.tests[graph.test[node]]
            branches = nodes[graph.high[node]], nodes[graph.low[node]]
            nodes.append(_node_for(test, schema, *branches))
        tree = cls.of(nodes[flat.root], schema, labels)
        tree.constraint = flat.guard
        return tree

    @staticmethod
    def half_in_ruletree(number_of_classes: int) -> RuleTree:
        """Make a tree that takes a score for each class, and predicts the first class above 0.5.

        If no score is above 0.5, the tree gives the last class.
        """
        tree = RuleTree(number_of_classes, number_of_classes)
        tree.root = Leaf({number_of_classes - 1})
        for i in reversed(range(number_of_classes - 1)):
            tree.root = AxisRule(i, 0.5, Leaf({i}), tree.root)
        tree.fill_class_sets()
        return tree

    @staticmethod
    def load(filename: FilePath) -> RuleTree:
        """Open a file that `save` wrote, or a pickle that ruleex wrote, and return its tree.

        Neither kind of file can run code.
        """
        result: Any = Result.storage.load(filename)
        return result if isinstance(result, RuleTree) else result.to_ruletree()

    @property
    def schema(self) -> Schema:
        """The tree's features. Unless they are set, they are numbers named x0, x1 and so on."""
        if self._schema is None or len(self._schema) != self.input_size:
            self._schema = Schema.numeric(self.input_size)
        return self._schema

    @schema.setter
    def schema(self, schema: Schema) -> None:
        self._schema, self.input_size = schema, len(schema)

    def copy(self) -> RuleTree:
        """Return a deep copy of the tree, in which shared nodes stay shared."""
        twin = copy.copy(self)
        twin.root, twin.info = copy_graph(self.root), dict(self.info)
        return twin

    def __getstate__(self) -> tuple[list[Rule], dict[str, Any]]:
        """Return (all nodes with children first, the attributes) for pickling.

        In that order, pickle need not recurse down a deep tree.
        """
        return bottom_up(self.root), vars(self)

    def __setstate__(self, state: tuple[list[Rule], dict[str, Any]]) -> None:
        vars(self).update(state[1])

    def _adapted(self, model: Any, X: Any, schema: Schema, options: dict[str, Any]) -> Model:
        """Wrap a user's model as a `Model` with the features `schema`, to compare with the tree.

        X has rows in the form that the model takes. `options` override settings such as `encoder`
        and `threshold`. If the tree is for one label of a multi-label model, only that output is
        kept.
        """
        adapted = super()._adapted(model, X, schema, options)
        if self.output is None or adapted.task != "independent" or len(adapted.labels) == 1:
            return adapted
        return one_output(adapted, self.output)

    def _ask(self, model: Any, X: Any, rows: Array, known: bool) -> Array:
        """Predict with the user's fallback `model` the rows of X that the tree cannot answer.

        The mask `rows` selects those rows, and `known` is true if the tree's schema can encode
        them. If the tree is for one label of a multi-label model, only that label's column is
        returned.
        """
        answers = super()._ask(model, X, rows, known)
        return answers if self.output is None or answers.ndim == 1 else answers[:, self.output]

    def flat(self) -> Flat:
        """Convert the tree to a `Flat`, the array-based graph used for prediction and export."""
        return self._lowered()[0]

    def eval_all(self, x: Any, all_nodes: Any = None, prevs: Any = None) -> Array:
        """Return the predicted class index of each sample in `x`.

        A leaf with several classes predicts the one with the most samples. `all_nodes` and `prevs`
        are ignored; they are accepted for compatibility with ruleex.
        """
        flat, ends = self._lowered()
        return np.array([best_class(end) for end in ends])[flat.walk(self.schema.encode(x))]

    def _predict(self, codes: Array) -> Array:
        """Predict the label or value of each encoded row."""
        flat = self.flat()
        leaves = _answering_leaves(flat, codes)
        known = [answer for answer in flat.answers if answer is not None] or [None]
        return label_array([known[0] if a is None else a for a in flat.answers])[leaves]

    def predict_proba(self, X: Any) -> Array:
        """Return a matrix of class probabilities, with a row for each row of X.

        The columns follow `labels`, and the predicted class has the largest probability. In an
        extracted tree, they are the model's mean probabilities on the rows in the same leaf.
        """
        if not self.num_of_classes:
            raise InputError("a regression has no probabilities; use predict")
        flat, ends = self._lowered()
        leaves = _answering_leaves(flat, self.schema.encode(X))
        return np.array([class_chances(end, self.num_of_classes) for end in ends])[leaves]

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Yield an if-then rule for each feasible path of the tree, up to `limit` rules.

        Redundant conditions are left out. With X, only the rules that cover some of its rows are
        given, each with its support, the largest support first.
        """
        count_or_none("limit", limit)
        flat, record = self.flat(), self.current_record
        if X is None:
            rules = (
                self._rule(conditions, flat.answers[leaf], route, record)
                for route, conditions, leaf, _ in flat.routes()
                if flat.answers[leaf] is not None
            )
            return islice(rules, limit)
        answered = (p for p in flat.paths(self.schema.encode(X)) if flat.answers[p[1]] is not None)
        paths = sorted(answered, key=lambda path: -len(path[2]))
        return (
            IfThen(c, flat.answers[leaf], self.schema, support=len(rows))
            for c, leaf, rows in paths[:limit]
        )

    def explain(self, row: Any, model: Any = None, **options: Any) -> IfThen:
        """Return the rule that gives one `row` its prediction.

        With `model`, the rule also says whether the model predicts otherwise. The `options` are
        those of `fidelity`.
        """
        rule = super().explain(row)
        if model is None:
            approximates = self.record is not None and not self.exact  # one built by hand does not
            return TreeReason(**vars(rule)) if approximates else rule
        return TreeReason(**vars(rule), model_label=self._model_label(row, model, **options))

    def explain_all(self, X: Any) -> Iterator[IfThen]:
        """Yield, for each row of X, the rule of the path that it takes."""
        flat, codes, record = self.flat(), self.schema.encode(X), self.current_record
        _answering_leaves(flat, codes)
        rules = np.empty(len(codes), object)
        for route, conditions, leaf, rows in flat.routes(codes):
            rules[rows] = self._rule(conditions, flat.answers[leaf], route, record)
        return iter(rules)

    def claim(self, guarantee: Guarantee, evidence: Evidence | None = None) -> None:
        """Attach a guarantee to the tree, which stays valid until the tree is changed.

        `evidence` maps each path, written as a string of "1" and "0" branches, to its rule's
        (support, agreement with the model, number of held-out rows).
        """
        self.record = Record(self._shape(), guarantee, evidence or {})

    @property
    def current_record(self) -> Record | None:
        """The guarantee and per-rule statistics that were stored when the tree was extracted.

        It is None if none were stored, or if the tree has been changed since.
        """
        return self.record if self.record and self.record.shape == self._shape() else None

    @property
    def guarantee(self) -> Guarantee:
        """How far the tree can be trusted to match its model.

        It has no measured figures if the tree was built by hand, or changed after extraction.
        """
        return record.guarantee if (record := self.current_record) else Guarantee("measured")

    @property
    def method(self) -> str | None:
        """The name of the method that extracted the tree, or None if it was built by hand."""
        return self.record.guarantee.method if self.record else None

    @property
    def report(self) -> Any:
        """The fidelity on rows that the fit did not use, for a tree from `extract`."""
        return self.guarantee.report

    def listing(self, most: int) -> Summary:
        """Summarise the tree by at most `most` rules, preferring those that cover most rows."""
        looked_at = max(2000, most + 1)
        rules = sorted(self.rules(limit=looked_at), key=lambda rule: -(rule.support or 0))
        more = max(0, len(rules) - most) if len(rules) < looked_at else None
        return Summary(self.guarantee, of_every_class(rules, most), Coverage(more))

    @property
    def _classes(self) -> Sequence[Any]:
        """The labels of the classes, or their indices if they have no names."""
        return self.labels or range(self.num_of_classes or 0)

    def report_contents(self) -> Contents:
        """Collect what the HTML report shows, including each rule's measured figures."""
        record = self.current_record
        return replace(super().report_contents(), evidence=[record.evidence if record else {}])

    def __repr__(self) -> str:
        return f"<RuleTree: {len(self.get_all_nodes()):,} nodes, {self.input_size} features>"

    def indicator_graph(self) -> tuple[Graph, int, dict[Any, int]]:
        """Convert the tree to a graph with the leaves false and true, to compare with a diagram.

        Returns the graph, the root that is true of the valid inputs, and a dict with a root for
        each label that is true where the tree predicts it. The label None stands for the
        undecided inputs.
        """
        flat = self.flat()
        graph, inner = flat.graph, len(flat.graph) - flat.graph.leaves
        lows, highs, roots = [np.zeros(2, int)], [np.zeros(2, int)], {}
        answers = flat.answers
        if isinstance(answers[0], tuple):  # several outputs, which go by their positions
            marks: Any = {(k,): [a[k] for a in answers] for k in range(len(answers[0]))}
        else:
            marks = {a: [b == a for b in answers] for a in dict.fromkeys(answers)}
        for k, (label, ends) in enumerate(marks.items()):
            number = np.concatenate([np.array(ends, int), 2 + k * inner + np.arange(inner)])
            lows.append(number[graph.low[graph.leaves :]])
            highs.append(number[graph.high[graph.leaves :]])
            roots[label] = int(number[flat.root])
        test = np.r_[graph.test[:1].repeat(2), np.tile(graph.test[graph.leaves :], len(roots))]
        return Graph(graph.tests, test, np.concatenate(lows), np.concatenate(highs), 2), 1, roots

    def view_graph(self, filename: FilePath | None = None, view: bool = False) -> Any:
        """Draw the tree, and return it as a graphviz Digraph.

        With a `filename` it is also written as a PDF, which is opened if `view`.
        """
        import graphviz

        graph = graphviz.Digraph(body=self.export("dot").splitlines(keepends=True)[1:-1])
        if filename is not None:
            graph.render(str(filename).removesuffix(".pdf"), view=view, cleanup=True)
        return graph

    def _lowered(self) -> tuple[Flat, list[Rule]]:
        """Convert the tree to an array-based graph; return it and the tree node behind each leaf.

        An absent branch becomes a leaf with the classes of the node that lacks it.
        """
        if self.root is None:
            raise InputError("the tree has no root")
        nodes, schema = bottom_up(self.root), self.schema
        inner = [node for node in nodes if not isinstance(node, Leaf)]
        ends = [n for n in nodes if isinstance(n, Leaf) or None in (n.true_branch, n.false_branch)]
        end = {node: k for k, node in enumerate(ends)}
        number = end | {node: len(ends) + k for k, node in enumerate(inner)}
        low = [number[n.false_branch] if n.false_branch else end[n] for n in inner]
        high = [number[n.true_branch] if n.true_branch else end[n] for n in inner]
        try:
            tests = [node_condition(node, schema) for node in reversed(inner)]
            answers = [self._answer(node) for node in ends]
        except IndexError:
            raise InputError(
                f"a node names a feature or class beyond the tree's {self.input_size} inputs "
                f"and {self.num_of_classes} classes"
            ) from None
        test = np.r_[np.full(len(ends), len(inner)), np.arange(len(inner))[::-1]]
        sides = (np.array([0] * len(ends) + side, np.int32) for side in (low, high))
        graph = Graph(tests, test.astype(np.int32), next(sides), next(sides), len(ends))
        return Flat(schema, graph, number[self.root], answers, self.constraint), ends

    def _answer(self, node: Rule) -> Any:
        """Return the value or label that a node predicts, or None if it has no class."""
        if isinstance(node, Leaf) and node.value is not None:
            return float(node.value)
        k = best_class(node)
        return None if k < 0 else k if self.labels is None else self.labels[k]

    def _shape(self) -> str:
        """Hash the tree's tests, edges and answers, so that any later change can be detected."""
        flat = self.flat()
        tests = [vars(test) for test in flat.graph.tests]
        parts = tests, flat.graph.low.tolist(), flat.graph.high.tolist(), flat.answers
        return sha256(ascii(parts).encode()).hexdigest()

    def _rule(
        self, conditions: tuple[Constraint, ...], answer: Any, route: str, record: Record | None
    ) -> IfThen:
        """Make the if-then rule of one path, with its support and agreement if `record` has them.

        `route` identifies the path: a "1" for each test that holds on it and a "0" for each that
        fails.
        """
        rule = IfThen(conditions, answer, self.schema)
        if record is None or not record.evidence:
            return rule
        support, agreement, unseen = record.evidence.get(route, (0, None, None))
        return replace(rule, support=support, agreement=agreement, unseen=unseen)
