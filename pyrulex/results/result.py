"""`Result`, the base class of diagrams, trees and scorecards."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pyrulex._util.files import FilePath
from pyrulex._util.options import choice
from pyrulex._util.progress import phase
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import condition_size
from pyrulex.data.identifiers import with_values_of
from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import Array, plain
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.models import Model, View, as_model
from pyrulex.models.readers.keras import is_keras
from pyrulex.results.coverage import Coverage
from pyrulex.results.export import FORMATS, FROM_GRAPH
from pyrulex.results.export.report.notebook import rules_notebook
from pyrulex.results.export.report.page import About, Section, document
from pyrulex.results.export.report.rules import MAX_RULES
from pyrulex.results.export.report.sections import Contents, rule_sections
from pyrulex.results.export.table import COLUMNS, rule_rows, to_csv
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.rule import SHOWN, IfThen, Summary

MAX_LISTED = 20_000  # rules in a text or a table
_TITLES = {"exact": "Exact rules", "proven": "Proven rules", "measured": "Approximate rules"}
_VIEW_OPTIONS = ("encoder", "class_names", "threshold")


class Storage(NamedTuple):
    """The functions that save and load results.

    `pyrulex.storage` sets them when it is imported, because only it knows every kind of result.
    """

    save: Callable[["Result", FilePath], None]
    load: Callable[[FilePath], "Result"]


def _needs_proof(question: str) -> Callable[..., Any]:
    """Make a placeholder for the method named `question`, such as "holds", that only raises.

    Its InputError says that this kind of result cannot prove claims. `Diagram` overrides it.
    """

    def refuse(self: "Result", *arguments: Any, **options: Any) -> Any:
        """Raise an InputError: only a `Diagram` or `pyrulex.audit` can answer this query."""
        asked = "counterfactual" if question == "robustness" else question
        raise InputError(
            f"a {type(self).__name__} cannot answer {question}(), which needs a proof about the "
            f"model. Ask pyrulex.audit(model, X).{asked}(...)"
        )

    return refuse


class Result(ABC):
    """Rules or points that stand for a model. `guarantee` says how far they can be trusted.

    Example:
        >>> result = pyrulex.extract(model, X)
        >>> result.predict(X, otherwise=model)
        >>> result.export("sql")
    """

    view: View
    constraint: Constraint
    storage: ClassVar[Storage]

    holds = _needs_proof("holds")
    independent = _needs_proof("independent")
    monotone = _needs_proof("monotone")
    counterfactual = _needs_proof("counterfactual")
    counterfactuals = _needs_proof("counterfactuals")
    robustness = _needs_proof("robustness")

    @property
    @abstractmethod
    def guarantee(self) -> Guarantee:
        """Whether the result is exact, proven or measured, with the figures behind that."""

    @property
    def exact(self) -> bool:
        """Whether the result equals the model on every valid input."""
        return self.guarantee.kind == "exact"

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The features that the result reads, with their kinds and values."""

    def predict(self, X: Any, otherwise: Any = ...) -> Array:
        """Return the answer for each row of X.

        Args:
            X: The rows, as they were given to `extract`.
            otherwise: The answer for a row that has a bad value, is invalid or is undecided. It is
                a value, such as text, None or NaN, or a model to ask. By default such a row raises
                an InputError.

        Returns:
            An array with each row's label or value, or with whether each output is active.
        """
        if otherwise is ...:
            return self._predict(self.schema.encode(X))
        readable, covered, codes = self._answerable_rows(X)
        answers = self._predict(codes)
        if covered.all():
            return answers
        parts = [(covered, answers)]
        if not _is_model(otherwise):
            return _merged([*parts, (~covered, np.asarray(otherwise))])
        for rows, known in (readable & ~covered, True), (~readable, False):
            if rows.any():
                parts.append((rows, self._ask(otherwise, X, rows, known)))
        return _merged(parts)

    @abstractmethod
    def _predict(self, codes: Array) -> Array:
        """Return the answers for encoded rows, and raise for an invalid or undecided one."""

    def _ask(self, model: Any, X: Any, rows: Array, known: bool) -> Array:
        """Predict with the user's fallback `model` the rows of X that the rules cannot answer.

        The mask `rows` selects those rows. `known` is true if all their values can be encoded with
        this result's features, which are then used to pass the rows to the model.
        """
        view, own = self.view, _select_rows(self.schema, X, rows)
        if not known and isinstance(view.encoder, str):
            self.schema.encode(X)  # raises: such an encoder has columns for our values only
        try:
            if isinstance(model, Result):
                return model.predict(own)
            options = {name: getattr(view, name) for name in _VIEW_OPTIONS}
            asked = as_model(
                model, own, schema=self._schema_for(own) if known else None, known=view, **options
            )
            assert asked.rows is not None
            return asked.answers(asked.itself().decide(asked.rows))
        except InputError as error:
            numbers = listing(np.flatnonzero(rows).tolist())
            raise InputError(
                f"the model was asked about the rows {numbers}; of those, {error}"
            ) from error

    def covers(self, X: Any) -> Array:
        """Return a Boolean mask of the rows of X that `predict` answers: valid and decided ones."""
        return self._answerable_rows(X)[1]

    def _answerable_rows(self, X: Any) -> tuple[Array, Array, Array]:
        """Find the rows of X that the result can predict.

        Returns a mask of the rows that can be encoded, a mask of those that are also valid and
        decided, and the encoded rows of the second mask.
        """
        readable, codes = self.schema.encode_readable(X)
        covered = readable.copy()
        covered[readable] = answered = self._answered(codes)
        return readable, covered, codes[answered]

    def _answered(self, codes: Array) -> Array:
        """Return a Boolean mask of the encoded rows that are valid and not undecided."""
        flat = self.flat()
        return flat.valid(codes) & ~flat.undecided(flat.graph.walk(flat.root, flat.schema, codes))

    @abstractmethod
    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]:
        """Yield at most `limit` rules; with X, those that cover its rows."""

    @abstractmethod
    def explain_all(self, X: Any) -> Iterator[IfThen]:
        """Yield the rule behind the prediction for each row of X."""

    def explain(self, row: Any) -> IfThen:
        """Return the rule behind the prediction for one row."""
        self.schema.encode_one(row)
        return next(self.explain_all(row))

    def _model_label(self, row: Any, model: Any, **options: Any) -> Any:
        """Run `model` on one raw row, and return its predicted label or value.

        `options` (`encoder`, `class_names`, `threshold`, `output`) change how the model is read.
        """
        schema = self._schema_for(row)
        codes = schema.encode_one(row)
        # A lone row need not have the form of X, so the model gets it as it got those rows.
        rows = None if self.view.form is not None else schema.decode(codes, schema.named)
        asked = self._adapted(model, rows, schema, options).itself()
        answer = asked.answers(asked.decide(codes))[0]
        return tuple(answer.tolist()) if np.ndim(answer) else plain(answer)

    @abstractmethod
    def flat(self) -> Flat:
        """Return the result as one decision graph, from which exports and drawings are made."""

    @abstractmethod
    def listing(self, most: int) -> Summary:
        """Return a `Summary` with the guarantee and at most `most` of the main rules."""

    @property
    def summary(self) -> Summary:
        """The guarantee and the rules that printing the result shows."""
        return self.listing(SHOWN)

    def listed_rules(self) -> tuple[IfThen, ...]:
        """Return all rules for a table, or raise a LimitError if there are too many.

        If the rules were chosen to cover rows and the search stopped early, this warns and returns
        those that were found.
        """
        rules, coverage = self._tabled()
        if coverage.complete:
            return rules
        if rows := coverage.rows:
            warnings.warn(
                f"the search for rules stopped at its limit: these {len(rules):,} cover "
                f"{rows.covered:,} of {rows.total:,} rows. table(X) and rules(X) have no limit",
                stacklevel=3,
            )
            return rules
        cause = (
            "the timeout left too little time" if coverage.timed_out else "there are too many rules"
        )
        raise LimitError(
            f"{cause} for a table. Pass X or a limit to table(), or export "
            "as sql, python or prolog, which grow only with the nodes"
        )

    def _tabled(self) -> tuple[tuple[IfThen, ...], Coverage]:
        """Choose the rules for a table or text export, at most `MAX_LISTED` of them.

        Returns the rules, and a `Coverage` that says how many rows or inputs they cover.
        """
        listing = self.listing(MAX_LISTED)
        return listing.rules, listing.coverage

    @property
    def condition_count(self) -> int:
        """The total number of conditions in the listed rules.

        An interval counts as 1, a linear test as its number of terms, and a set test as its number
        of values.
        """
        return sum(condition_size(c) for rule in self.listed_rules() for c in rule.conditions)

    def table(self, X: Any = None, limit: int | None = None) -> Any:
        """Return the rules as a DataFrame: all listed ones, or else those of `rules(X, limit)`."""
        import pandas

        rules = self.listed_rules() if X is None and limit is None else self.rules(X, limit)
        return pandas.DataFrame(rule_rows(rules), columns=COLUMNS)

    def __str__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return rules_notebook(self.summary)

    def export(
        self,
        format: str = "text",
        *,
        model: str | None = None,
        data: str | None = None,
        target: str | None = None,
    ) -> str:
        """Write the result in another format.

        Args:
            format: "text", "csv", "prolog", "sql", "python", "dot", "svg" or "html".
            model: The model's name, for the heading of the HTML report.
            data: The data's name, likewise.
            target: The name of what is predicted, likewise.

        Returns:
            The contents of the file, as text.
        """
        shared = self.shareable
        if choice("format", format, FORMATS) != "html":
            return shared._exported(format)
        with phase("making the report"):
            return document(self._title, self.about(model, data, target), shared.report_sections())

    @property
    def shareable(self) -> "Result":
        """The version of this result that is safe to save and export.

        A subclass may drop category values that could identify rows, if no rule needs them.
        """
        return self

    def _exported(self, format: str) -> str:
        if format == "text":
            return f"{self.listing(MAX_LISTED)}\n"
        if format == "csv":
            return to_csv(self.listed_rules())
        with phase("exporting"):
            return FROM_GRAPH[format](self.flat())

    @property
    def _title(self) -> str:
        return _TITLES[self.guarantee.kind]

    @property
    def _classes(self) -> Sequence[Any]:
        """The names of the classes or outputs, for a report's heading. A regression has none."""
        return ()

    def about(
        self, model: str | None = None, data: str | None = None, target: str | None = None
    ) -> About:
        """Return the names of the model, data and target for the heading of the HTML report.

        A name that is None is replaced by a default, such as the number of features for the data.
        """
        return About(model, data, target).or_else(self.view.name, len(self.schema), self._classes)

    def report_sections(self, prefix: str = "") -> list[Section]:
        """Return the sections of the result's HTML report, whose ids start with `prefix`."""
        return rule_sections(self.report_contents(), self.schema, prefix)

    def report_contents(self) -> Contents:
        """Return the graph, rules and figures that the report of if-then rules shows."""
        return Contents(self.flat(), self.listing(MAX_RULES))

    def save(self, path: FilePath) -> None:
        """Write a JSON file for `pyrulex.load`. The old file stays whole if this fails."""
        self.storage.save(self, path)

    def fidelity(self, model: Any, X: Any, **options: Any) -> float:
        """Measure how well the result agrees with a model.

        Args:
            model: The model, which is read as it was in `extract`.
            X: The rows to compare on.
            **options: `encoder`, `class_names`, `threshold` or `output`, to read the model
                differently.

        Returns:
            The share of rows with the same answer, or R² for a regression.
        """
        adapted = self._adapted(model, X, self._schema_for(X), options).itself()
        ours = self.predict(X)
        if not len(ours):
            raise InputError("X has no rows")
        theirs = adapted.answers(adapted.decide(adapted.schema.encode(X)))
        if adapted.task == "value":
            return r_squared(theirs, ours)
        return float(np.mean((ours == theirs).reshape(len(ours), -1).all(axis=1)))

    def adapt(self, model: Any, X: Any, **options: Any) -> Model:
        """Wrap a user's model as a `Model` with this result's features and labels.

        X has rows in the form that the model takes, or is None. `options` (`encoder`,
        `class_names`, `threshold`, `output`) override how the model was read in `extract`.
        """
        return self._adapted(model, X, self.schema, options)

    def _schema_for(self, X: Any) -> Schema:
        """Return the result's schema, extended by the category values that are new in X.

        A model that is run on X then gets those values unchanged. If the model's inputs come from a
        built-in encoding such as "one-hot", new values would shift its columns, so none are added.
        """
        return self.schema if isinstance(self.view.encoder, str) else with_values_of(self.schema, X)

    def _adapted(self, model: Any, X: Any, schema: Schema, options: dict[str, Any]) -> Model:
        view = self.view
        if unknown := options.keys() - {*_VIEW_OPTIONS, "output"}:
            raise InputError(f"unknown option {listing(sorted(unknown))}")
        options = {name: getattr(view, name) for name in _VIEW_OPTIONS} | options
        return as_model(model, X, schema=schema, known=view, **options)


def _is_model(candidate: Any) -> bool:
    """Return whether `candidate` is a model that can be run, rather than a constant answer.

    An ONNX model or session is recognised by its attribute `graph` or `run`.
    """
    runs = any(hasattr(candidate, name) for name in ("predict", "forward", "graph", "run"))
    return runs or callable(candidate) or is_keras(candidate)


def _select_rows(schema: Schema, X: Any, rows: Array) -> Any:
    """Return the rows of X in a mask, with only the schema's columns and their own dtypes."""
    table = as_table(X)
    if not isinstance(table, dict):
        return table[rows]
    columns = schema.columns(table)
    if not hasattr(X, "iloc") or not hasattr(X, "columns"):
        return {name: column[rows] for name, column in zip(schema.names, columns, strict=True)}
    place = {id(column): k for k, column in enumerate(table.values())}
    return X.iloc[rows, [place[id(column)] for column in columns]]


def _merged(parts: list[tuple[Array, Array]]) -> Array:
    """Assemble one array of predictions from (row mask, predictions for those rows) pairs.

    Its dtype is object unless the predictions are all numbers or all bools.
    """
    kinds = {answers.dtype.kind for _, answers in parts}
    alike = kinds <= set("iuf") or kinds == {"b"}
    dtype = np.result_type(*(answers for _, answers in parts)) if alike else object
    covered, ours = parts[0]
    merged = np.empty((len(covered), *ours.shape[1:]), dtype)
    for rows, answers in parts:
        if merged.ndim == 1 and answers.ndim == 2:  # a tree gives several outputs as one tuple
            answers = np.fromiter(map(tuple, answers.tolist()), object)
        merged[rows] = answers
    return merged


def r_squared(wanted: Array, found: Array) -> float:
    """Return the coefficient of determination of the predictions `found` for `wanted`."""
    error, spread = np.mean((wanted - found) ** 2), np.var(wanted)
    return float(1 - error / spread) if spread > 0 else float(np.allclose(wanted, found))
