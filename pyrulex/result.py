"""What diagrams and trees have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pyrulex._util.files import FilePath
from pyrulex._util.options import choice
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.export import FORMATS, FROM_GRAPH
from pyrulex.export.html import MAX_RULES, Page, to_html, to_notebook
from pyrulex.export.table import COLUMNS, rule_rows, to_csv
from pyrulex.model import Model, View, as_model
from pyrulex.rules.graph import Flat
from pyrulex.rules.guarantee import Guarantee
from pyrulex.rules.rule import SHOWN, IfThen, Summary

MAX_LISTED = 20_000  # rules in a text or a table


class Storage(NamedTuple):
    """How results are saved and opened. `pyrulex.storage`, which knows every kind, supplies it."""

    save: Callable[["Result", FilePath], None]
    load: Callable[[FilePath], "Result"]


class Result(ABC):
    """Rules that stand for a model. `guarantee` says how far they can be trusted."""

    view: View
    constraint: Constraint
    storage: ClassVar[Storage]

    @property
    @abstractmethod
    def guarantee(self) -> Guarantee: ...

    @property
    def exact(self) -> bool:
        return self.guarantee.kind == "exact"

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def predict(self, X: Any) -> Array: ...

    def covers(self, X: Any) -> Array:
        """Which rows `predict` answers: those that are valid, and not undecided."""
        covered, codes = self.schema.encode_readable(X)
        covered[covered.copy()] = self._answered(codes)
        return covered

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
        """All rules of the listing, or an error if there are too many."""
        listing = self.listing(MAX_LISTED)
        if not listing.complete:
            raise LimitError(
                "there are too many rules for a table. Pass X or a limit to table(), or export "
                "as sql, python or prolog, which grow only with the nodes"
            )
        return listing.rules

    def table(self, X: Any = None, limit: int | None = None) -> Any:
        """The rules that printing starts to list, or else `rules(X, limit)`, as a DataFrame."""
        import pandas

        rules = self.listed_rules() if X is None and limit is None else self.rules(X, limit)
        return pandas.DataFrame(rule_rows(rules), columns=COLUMNS)

    def __str__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return to_notebook(self.summary)

    def export(self, format: str = "text") -> str:
        """The result as "text", "csv", "prolog", "sql", "python", "dot", "svg" or "html"."""
        match choice("format", format, FORMATS):
            case "text":
                return f"{self.listing(MAX_LISTED)}\n"
            case "csv":
                return to_csv(self.listed_rules())
            case "html":
                return to_html(self.page())
        return FROM_GRAPH[format](self.flat())

    def page(self) -> Page:
        """What the HTML report shows."""
        return Page(self.flat(), self.listing(MAX_RULES))

    def save(self, path: FilePath) -> None:
        """Write a JSON file for `pyrulex.load`. The old file stays whole if this fails."""
        self.storage.save(self, path)

    def fidelity(self, model: Any, X: Any, **options: Any) -> float:
        """The share of rows on which the rules and the model agree; for a regression, R².

        The model is read as in `extract`, unless `encoder`, `class_names` or `output` is given.
        """
        adapted = self.adapt(model, X, **options).itself()
        ours = self.predict(X)
        if not len(ours):
            raise InputError("X has no rows")
        theirs = adapted.answers(adapted.decide(self.schema.encode(X)))
        if adapted.task == "value":
            return r_squared(theirs, ours)
        return float(np.mean((ours == theirs).reshape(len(ours), -1).all(axis=1)))

    def adapt(self, model: Any, X: Any, **options: Any) -> Model:
        """The model on this result's features and labels. `itself()` leaves out our copy."""
        view = self.view
        if unknown := options.keys() - {"encoder", "class_names", "output", "threshold"}:
            raise InputError(f"unknown option {listing(sorted(unknown))}")
        options = {
            "encoder": view.encoder,
            "class_names": view.class_names,
            "threshold": view.threshold,
            **options,
        }
        return as_model(model, X, schema=self.schema, known=view, **options)


def r_squared(wanted: Array, found: Array) -> float:
    error, spread = np.mean((wanted - found) ** 2), np.var(wanted)
    return float(1 - error / spread) if spread > 0 else float(np.allclose(wanted, found))
