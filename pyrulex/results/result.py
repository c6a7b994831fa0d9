"""What diagrams, trees and scorecards have in common."""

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
    """How results are saved and opened. `pyrulex.storage`, which knows every kind, supplies it."""

    save: Callable[["Result", FilePath], None]
    load: Callable[[FilePath], "Result"]


def _needs_proof(question: str) -> Callable[..., Any]:
    """The method of a result that cannot answer this question. A Diagram has its own."""

    def refuse(self: "Result", *arguments: Any, **options: Any) -> Any:
        """Raise an InputError: a tree proves nothing about its model. Ask `pyrulex.audit`."""
        asked = "counterfactual" if question == "robustness" else question
        raise InputError(
            f"a {type(self).__name__} cannot answer {question}(), which needs a proof about the "
            f"model. Ask pyrulex.audit(model, X).{asked}(...)"
        )

    return refuse


class Result(ABC):
    """Rules that stand for a model. `guarantee` says how far they can be trusted."""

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
    def guarantee(self) -> Guarantee: ...

    @property
    def exact(self) -> bool:
        return self.guarantee.kind == "exact"

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    def predict(self, X: Any, otherwise: Any = ...) -> Array:
        """Each row's label or value, or else whether each output is active.

        A row that has a bad value, is invalid or is undecided gets `otherwise`: a value, such as
        text, None or NaN, or the answer of a model object. By default it raises an InputError.
        """
        if otherwise is ...:
            return self._predict(self.schema.encode(X))
        readable, covered, codes = self._covered_rows(X)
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
        """The answers for rows of codes. An invalid or undecided one is an error."""

    def _ask(self, model: Any, X: Any, rows: Array, known: bool) -> Array:
        """A model's answers for some rows. If `known`, our features have all their values."""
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
        """Which rows `predict` answers: those that are valid, and not undecided."""
        return self._covered_rows(X)[1]

    def _covered_rows(self, X: Any) -> tuple[Array, Array, Array]:
        """Which rows have no bad value, which are covered, and the codes of the covered ones."""
        readable, codes = self.schema.encode_readable(X)
        covered = readable.copy()
        covered[readable] = answered = self._answered(codes)
        return readable, covered, codes[answered]

    def _answered(self, codes: Array) -> Array:
        flat = self.flat()
        return flat.valid(codes) & ~flat.undecided(flat.graph.walk(flat.root, flat.schema, codes))

    @abstractmethod
    def rules(self, X: Any = None, limit: int | None = None) -> Iterator[IfThen]: ...

    @abstractmethod
    def explain_all(self, X: Any) -> Iterator[IfThen]:
        """The rule behind each row's prediction."""

    def explain(self, row: Any) -> IfThen:
        """The rule behind one row's prediction."""
        self.schema.encode_one(row)
        return next(self.explain_all(row))

    def _model_label(self, row: Any, model: Any, **options: Any) -> Any:
        """The model's own answer for one row. The options are those of `fidelity`."""
        schema = self._schema_for(row)
        codes = schema.encode_one(row)
        # A lone row need not have the form of X, so the model gets it as it got those rows.
        rows = None if self.view.form is not None else schema.decode(codes, schema.named)
        asked = self._adapted(model, rows, schema, options).itself()
        answer = asked.answers(asked.decide(codes))[0]
        return tuple(answer.tolist()) if np.ndim(answer) else plain(answer)

    @abstractmethod
    def flat(self) -> Flat:
        """The result as one decision graph, which every export and drawing starts from."""

    @abstractmethod
    def listing(self, most: int) -> Summary:
        """What is claimed, and at most so many of the most telling rules."""

    @property
    def summary(self) -> Summary:
        return self.listing(SHOWN)

    def listed_rules(self) -> tuple[IfThen, ...]:
        """All rules of the listing, or an error if there are too many.

        Of a cover of rows that is not complete, it gives the rules that there are, and warns.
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
        """The longest listing, for a table. That shows no figure of the rules as a whole."""
        listing = self.listing(MAX_LISTED)
        return listing.rules, listing.coverage

    @property
    def condition_count(self) -> int:
        """The size of the listed rules: 1 for each interval, term of a sum, and value of a set."""
        return sum(condition_size(c) for rule in self.listed_rules() for c in rule.conditions)

    def table(self, X: Any = None, limit: int | None = None) -> Any:
        """The rules that printing starts to list, or else `rules(X, limit)`, as a DataFrame."""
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
        """The result as "text", "csv", "prolog", "sql", "python", "dot", "svg" or "html".

        `model`, `data` and `target` are names, for the heading of the "html" report.
        """
        shared = self.shareable
        if choice("format", format, FORMATS) != "html":
            return shared._exported(format)
        with phase("making the report"):
            return document(self._title, self.about(model, data, target), shared.report_sections())

    @property
    def shareable(self) -> "Result":
        """What is saved and exported: the result without the identifiers that no rule needs."""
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
        """The labels or outputs. A regression has none."""
        return ()

    def about(
        self, model: str | None = None, data: str | None = None, target: str | None = None
    ) -> About:
        """The names for a report's heading. What is not named is described."""
        return About(model, data, target).or_else(self.view.name, len(self.schema), self._classes)

    def report_sections(self, prefix: str = "") -> list[Section]:
        """The sections of the report. Their ids start with `prefix`."""
        return rule_sections(self.report_contents(), self.schema, prefix)

    def report_contents(self) -> Contents:
        return Contents(self.flat(), self.listing(MAX_RULES))

    def save(self, path: FilePath) -> None:
        """Write a JSON file for `pyrulex.load`. The old file stays whole if this fails."""
        self.storage.save(self, path)

    def fidelity(self, model: Any, X: Any, **options: Any) -> float:
        """The share of rows on which the rules and the model agree; for a regression, R².

        The model is read as in `extract`, unless `encoder`, `class_names` or `output` is given.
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
        """The model on this result's features and labels. `itself()` leaves out our copy."""
        return self._adapted(model, X, self.schema, options)

    def _schema_for(self, X: Any) -> Schema:
        """The features through which a model gets these rows with their own values.

        A named encoder has a column for each listed value, so its features must stay as they are.
        """
        return self.schema if isinstance(self.view.encoder, str) else with_values_of(self.schema, X)

    def _adapted(self, model: Any, X: Any, schema: Schema, options: dict[str, Any]) -> Model:
        view = self.view
        if unknown := options.keys() - {*_VIEW_OPTIONS, "output"}:
            raise InputError(f"unknown option {listing(sorted(unknown))}")
        options = {name: getattr(view, name) for name in _VIEW_OPTIONS} | options
        return as_model(model, X, schema=schema, known=view, **options)


def _is_model(candidate: Any) -> bool:
    """ONNX has a model's `graph`, and a session that can `run` it."""
    runs = any(hasattr(candidate, name) for name in ("predict", "forward", "graph", "run"))
    return runs or callable(candidate) or is_keras(candidate)


def _select_rows(schema: Schema, X: Any, rows: Array) -> Any:
    """Some raw rows, with the features' columns only. A DataFrame keeps its dtypes."""
    table = as_table(X)
    if not isinstance(table, dict):
        return table[rows]
    columns = schema.columns(table)
    if not hasattr(X, "iloc") or not hasattr(X, "columns"):
        return {name: column[rows] for name, column in zip(schema.names, columns, strict=True)}
    place = {id(column): k for k, column in enumerate(table.values())}
    return X.iloc[rows, [place[id(column)] for column in columns]]


def _merged(parts: list[tuple[Array, Array]]) -> Array:
    """One array from (rows, answers). Numbers never become text, nor truth values numbers."""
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
    error, spread = np.mean((wanted - found) ** 2), np.var(wanted)
    return float(1 - error / spread) if spread > 0 else float(np.allclose(wanted, found))
