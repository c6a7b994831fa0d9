"""The result for a multi-label model: a separate tree for each label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from typing import Any

import numpy as np

from pyrulex._util.options import count_or_none
from pyrulex.constraints import TRUE, word
from pyrulex.constraints.region import Region
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.results.coverage import Coverage
from pyrulex.results.export.report.rules import MAX_RULES
from pyrulex.results.export.report.sections import Contents
from pyrulex.results.graph import Flat, Graph
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.result import Result
from pyrulex.results.rule import SHOWN, IfThen, Summary, TreeReason, of_every_class
from pyrulex.tree.ruletree import RuleTree

NO_LABEL = "no label"
MAX_JOINED = 100_000  # nodes of the one graph that answers for all labels


class _LabelsRule(IfThen):
    """A rule whose `label` is a tuple of all the labels that are on, which may be none."""

    @property
    def conclusion(self) -> str:
        """The labels that are on as text, or "no label" if none is."""
        return super().conclusion or NO_LABEL


class _LabelsReason(TreeReason, _LabelsRule):
    """The rule that explains one row's labels, together with the model's own labels for it."""

    pass


class LabelTrees(Result):
    """The rules of a multi-label model: for each label, a tree that says whether it is on.

    `trees` maps each label to its RuleTree, and `result[label]` gives the same tree. `predict`
    returns a bool for each row and label, in the order of `outputs`.
    """

    def __init__(self, trees: Mapping[Any, RuleTree]) -> None:
        self.trees = dict(trees)
        self.view, self.constraint = self._first.view, TRUE
        self._claim: tuple[list[Guarantee], Guarantee] | None = None

    @property
    def _first(self) -> RuleTree:
        """The first label's tree, which supplies the features and model settings that all share."""
        return next(iter(self.trees.values()))

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The labels, in the order of the columns of `predict`."""
        return tuple(self.trees)

    @property
    def schema(self) -> Schema:
        """The features, which all the trees share."""
        return self._first.schema

    def __getitem__(self, label: Any) -> RuleTree:
        if label not in self.trees:
            raise InputError(f"unknown label {label!r}; the choices are {listing(self.trees)}")
        return self.trees[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.trees)

    def claim(self, guarantee: Guarantee) -> None:
        """Store the `guarantee` (measured fidelity) of the whole multi-label result.

        It is reported only as long as none of the labels' trees is changed.
        """
        self._claim = [tree.guarantee for tree in self.trees.values()], guarantee

    @property
    def guarantee(self) -> Guarantee:
        """The measured fidelity to the model of all the trees together, as a `Guarantee`.

        A row counts as agreeing only if all its labels do. There are no figures if a tree was
        changed after the measurement.
        """
        if self._claim and self._claim[0] == [tree.guarantee for tree in self.trees.values()]:
            return self._claim[1]
        return Guarantee("measured")

    @property
    def report(self) -> Any:
        """The fidelity on rows that the fit did not use, or None if it is unknown."""
        return self.guarantee.report

    def _predict(self, codes: Array) -> Array:
        """Predict encoded rows, as a bool matrix with a column for each label."""
        return np.column_stack([tree._predict(codes) for tree in self.trees.values()]).astype(bool)

    def predict_proba(self, X: Any) -> Array:
        """Return the probability that each label is on, in the shape (rows of X, labels)."""
        return np.column_stack([tree.predict_proba(X)[:, 1] for tree in self.trees.values()])

    def _answered(self, codes: Array) -> Array:
        """Return a mask of the encoded rows for which every tree has a prediction."""
        return np.logical_and.reduce([tree._answered(codes) for tree in self.trees.values()])

    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Yield at most `limit` rules that each turn a label on, label by label.

        A label is off where none of its rules holds. With X, only rules that cover some of its
        rows are given.
        """
        count_or_none("limit", limit)
        rules = (
            replace(rule, label=label)
            for label, tree in self.trees.items()
            for rule in tree.rules(X)
            if rule.label
        )
        return islice(rules, limit)

    def explain_all(self, X: Any) -> Iterator[IfThen]:
        """Yield, for each row of X, one rule that explains all the labels predicted for it.

        Its conditions are those on the row's paths through all the trees.
        """
        # A tree gives the same object for all rows of a leaf, and its array keeps that alive.
        joined: dict[tuple[int, ...], IfThen] = {}
        for reasons in zip(*(tree.explain_all(X) for tree in self.trees.values()), strict=True):
            if (key := tuple(map(id, reasons))) not in joined:
                joined[key] = self._joined(reasons)
            yield joined[key]

    def _joined(self, reasons: Sequence[IfThen]) -> IfThen:
        """Merge one rule from each tree into a single rule, without redundant conditions."""
        region = Region(self.schema)
        for condition in chain(*(reason.conditions for reason in reasons)):
            region = region.split(condition)[1] or region
        on = self._named([reason.label for reason in reasons])
        return _LabelsRule(region.conditions(), on, self.schema)

    def explain(self, row: Any, model: Any = None, **options: Any) -> IfThen:
        """Return the rule that gives one `row` its labels.

        With `model`, the rule also says whether the model's labels differ. The `options` are
        those of `fidelity`.
        """
        theirs = None
        if model is not None:
            reasons = (tree.explain(row, model, **options) for tree in self.trees.values())
            theirs = self._named([vars(reason)["model_label"] for reason in reasons])
        return _LabelsReason(**vars(super().explain(row)), model_label=theirs)

    def _named(self, answers: list[Any]) -> tuple[Any, ...]:
        """Return the predicted labels, given a true or false answer from each label's tree."""
        return tuple(label for label, on in zip(self.trees, answers, strict=True) if on)

    def listing(self, most: int) -> Summary:
        """Summarise the trees by at most `most` rules, preferring those that cover most rows."""
        rules = sorted(self.rules(), key=lambda rule: -(rule.support or 0))
        coverage = Coverage(max(0, len(rules) - most), only_active=True)
        return Summary(self.guarantee, of_every_class(rules, most), coverage)

    @property
    def _classes(self) -> Sequence[Any]:
        """The labels that a report lists."""
        return self.outputs

    def report_contents(self) -> Contents:
        """Collect what the HTML report shows.

        Each label keeps its own graph, since a joint graph doubles in size with each label.
        """
        records = (tree.current_record for tree in self.trees.values())
        return Contents(
            {label: tree.flat() for label, tree in self.trees.items()},
            self.listing(MAX_RULES),
            evidence=[record.evidence if record else {} for record in records],
        )

    def __str__(self) -> str:
        most = max(4, SHOWN // len(self.trees))
        start = f"A tree for each of {len(self.trees)} labels. A row agrees if all its labels do."
        parts = (f"Label {word(k)}\n{tree.listing(most)}" for k, tree in self.trees.items())
        return "\n\n".join(["\n".join([start, *self.guarantee.claims]), *parts])

    def __repr__(self) -> str:
        return f"<LabelTrees: {listing(self.trees)}>"

    def flat(self) -> Flat:
        """Join the labels' trees into one decision graph, whose leaves have a bool for each label.

        Each tree is copied for every combination of answers of the trees before it. Raises a
        LimitError if that needs more than `MAX_JOINED` nodes.
        """
        flats = [tree.flat() for tree in self.trees.values()]
        sizes = [len(flat.graph) - flat.graph.leaves for flat in flats]
        if 2 ** len(flats) + sum(size << k for k, size in enumerate(sizes)) > MAX_JOINED:
            raise LimitError(
                f"one graph for all {len(flats)} labels would be too large; export each label's "
                f"tree, as in result[{self.outputs[0]!r}].export(...)"
            )
        if any(answer is None for flat in flats for answer in flat.answers):
            raise InputError("a label's tree has a leaf without a class")
        tests = [test for flat in flats for test in flat.graph.tests]
        answers = list(product((False, True), repeat=len(flats)))
        # entries[p] is where to go on, once the earlier trees have answered with the bits of p.
        entries, first_test = np.arange(len(answers)), len(tests)
        rows = [(len(tests), 0, 0)] * len(answers)
        for flat, size in zip(flats[::-1], sizes[::-1], strict=True):
            graph, roots = flat.graph, []
            first_test -= len(graph.tests)
            for pair in entries.reshape(-1, 2):
                number = np.r_[pair[np.array(flat.answers, int)], len(rows) + np.arange(size)]
                nodes = np.c_[first_test + graph.test, number[graph.low], number[graph.high]]
                rows += nodes[graph.leaves :].tolist()
                roots.append(number[flat.root])
            entries = np.array(roots)
        test, low, high = np.array(rows, np.int32).T
        graph, root = Graph(tests, test, low, high, len(answers)).below(int(entries[0]))
        return Flat(self.schema, graph, root, answers, outputs=tuple(map(str, self.trees)))
