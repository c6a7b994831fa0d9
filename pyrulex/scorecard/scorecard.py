"""The `Scorecard` result: a card of points, with the methods that users call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from pyrulex._util.options import count_or_none, positive
from pyrulex.constraints import TRUE
from pyrulex.constraints.formula import condition_size
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array, label_array, plain
from pyrulex.errors import InputError
from pyrulex.models import View
from pyrulex.models.network.activations import sigmoid, softmax
from pyrulex.results.export.report.page import Section
from pyrulex.results.export.table import csv_text
from pyrulex.results.graph import refuse_invalid
from pyrulex.results.guarantee import Guarantee, spans_of
from pyrulex.results.result import Result
from pyrulex.scorecard.card import Card, CardTerm, Slope, wrapped
from pyrulex.scorecard.code import CODE
from pyrulex.scorecard.curves import FeatureCurve, breakpoints, curve_of, plot_curves
from pyrulex.scorecard.reason import CardExplainer
from pyrulex.scorecard.report import card_notebook, card_sections


class Scorecard(Result):
    """A result that approximates a model by adding up points, exactly as they are printed.

    Args:
        card: The table of points.
        schema: The features.
        labels: The classes. A regression has none.
        view: How the model was read, for later comparisons with it.
        guarantee: What was measured about the card.

    Attributes:
        card: The table of points, with its terms in their printed order.
        usual: For each term, how many times a row of X gets its points on average.
        spans: For each numeric feature, its encoded range in X, rounded outward.

    Example:
        >>> result = pyrulex.extract(model, X, method="scorecard", max_conditions=10)
        >>> print(result.explain(X.iloc[0]))
    """

    def __init__(
        self,
        card: Card,
        schema: Schema,
        labels: Iterable[Any] = (),
        view: View | None = None,
        guarantee: Guarantee | None = None,
    ) -> None:
        self.labels = tuple(map(plain, labels))
        self.card = _checked(card, schema, self.labels)
        self.view, self.constraint = view or View(), TRUE
        self._guarantee = guarantee or Guarantee("measured")
        self.usual: Array = np.zeros(len(card.terms))
        self.spans: dict[str, tuple[float, float]] = {}

    def observe(self, codes: Array) -> None:
        """Store the data statistics that the scorecard's explanations and plots need.

        From the encoded rows `codes`, it sets `self.usual` to the mean multiplier of each term's
        points, and `self.spans` to the range of each numeric feature on the card.
        """
        rows = Rows(self.schema, codes)
        self.usual = np.array([term.times(rows).mean() for term in self.card.terms])
        spans, used = spans_of(self.schema, codes), self.card.features
        self.spans = {name: (low, high) for name, low, high in spans if name in used}

    def claim(self, guarantee: Guarantee) -> None:
        """Replace the scorecard's guarantee, once its fidelity has been measured."""
        self._guarantee = replace(guarantee, terms=len(self.card.terms))

    @property
    def schema(self) -> Schema:
        return self.card.schema

    @property
    def guarantee(self) -> Guarantee:
        return self._guarantee

    @property
    def report(self) -> Any:
        """A Report of the scorecard's fidelity on unseen rows, or None if that was not measured."""
        return self.guarantee.report

    @property
    def condition_count(self) -> int:
        """The scorecard's size in conditions, as limited by `max_conditions`.

        Each interval, each value in a set test and each per-unit (linear) term counts as one.
        """
        conditions = (c for term in self.card.terms for c in term.conditions)
        return len(self.card.slopes) + sum(map(condition_size, conditions))

    def scores(self, X: Any) -> Array:
        """Return the total of each row of X; with more than two classes, a column for each."""
        totals = self._totals(self.schema.encode(X))
        return totals if totals.shape[1] > 1 else totals[:, 0]

    def predict_proba(self, X: Any) -> Array:
        """Return class probabilities for X, using each total divided by `card.scale` as a logit."""
        if not self.labels:
            raise InputError("a regression has no probabilities; use predict")
        logits = self._totals(self.schema.encode(X)) / self.card.scale
        return sigmoid(logits * [-1, 1]) if len(self.labels) == 2 else softmax(logits)

    def _totals(self, codes: Array) -> Array:
        refuse_invalid(self.card.validity.guard, self.schema, codes, self._answered(codes))
        return self.card.totals(codes)

    def _predict(self, codes: Array) -> Array:
        totals = self._totals(codes)
        return label_array(self.labels)[self.card.choices(totals)] if self.labels else totals[:, 0]

    def _answered(self, codes: Array) -> Array:
        return self.card.validity.valid(codes)

    def explain_all(self, X: Any) -> Iterator[Any]:
        """Yield a `CardReason` for each row of X, with the points that add up to its total."""
        codes = self.schema.encode(X)
        answers, totals = self._predict(codes).tolist(), self._totals(codes)
        times = np.zeros((len(codes), len(self.card.terms)))
        for k, term in enumerate(self.card.terms):
            times[:, k] = term.times(Rows(self.schema, codes))
        return map(CardExplainer(self.card, self.usual).of, answers, totals, times)

    def explain(self, row: Any, model: Any = None, **options: Any) -> Any:
        """Explain the answer for one row by the points that add up to its total.

        Args:
            row: The row, in any form that `predict` takes.
            model: If given, the model is asked too, and the reason says whether it agrees.
            **options: How to read the model, as for `fidelity`.

        Returns:
            A `CardReason`.
        """
        reason: Any = super().explain(row)
        if model is None:
            return reason
        return replace(reason, model_label=self._model_label(row, model, **options))

    def curves(self) -> dict[str, FeatureCurve]:
        """Return a `FeatureCurve` for each feature on the card, by the feature's name."""
        return {name: curve_of(self.card, name, self.spans) for name in self.card.features}

    def plot(self) -> Any:
        """Draw the `curves` in a new matplotlib figure, and return it."""
        return plot_curves(list(self.curves().values()), self.card.score_names)

    def table(self, X: Any = None, limit: int | None = None) -> Any:
        """Return a DataFrame with the base points and the terms, cut to `limit` lines.

        With X, the column `support` counts the rows of X that get each term's points.
        """
        import pandas

        header, *lines = self.card.table()
        table = pandas.DataFrame(lines, columns=header)
        if X is not None:
            rows = Rows(self.schema, self.schema.encode(X))
            counts = (np.count_nonzero(term.times(rows)) for term in self.card.terms)
            table["support"] = [len(rows), *counts]
        return table.iloc[: count_or_none("limit", limit)]

    @property
    def _title(self) -> str:
        return "Scorecard"

    @property
    def _classes(self) -> Sequence[Any]:
        return self.labels

    def report_sections(self, prefix: str = "") -> list[Section]:
        return card_sections(self.card, self.guarantee, self.curves().values(), self.usual, prefix)

    def _exported(self, format: str) -> str:
        if format == "text":
            return f"{self}\n"
        if format == "csv":
            return csv_text(self.card.table())
        if format not in CODE:
            raise InputError(
                f'a scorecard is no graph, so it has no "{format}". Export it as "html", or draw '
                "its points with plot()"
            )
        return CODE[format](self.card)

    def _has_no_rules(self, *arguments: Any, **options: Any) -> NoReturn:
        """Raise an InputError: a scorecard has neither if-then rules nor a graph."""
        raise InputError(
            "a scorecard adds points, and has neither if-then rules nor a graph. Print it, see "
            'table(), or extract a tree with method="distil"'
        )

    rules = listing = flat = _has_no_rules

    def __str__(self) -> str:
        return "\n".join([*wrapped(" ".join(self.guarantee.claims)), "", str(self.card)])

    def __repr__(self) -> str:
        return f"<Scorecard: {len(self.card.terms)} terms, {self.condition_count} conditions>"

    def _repr_html_(self) -> str:
        return card_notebook(self.card, self.guarantee.claims)


def _checked(card: Card, schema: Schema, labels: tuple[Any, ...]) -> Card:
    """Validate a scorecard's table of points, and return a normalised copy.

    The copy has the given `schema` and class `labels`, and its terms are sorted by feature. All
    numbers become plain finite floats, because the exports write them into code.
    """
    width = len(labels) if len(labels) > 2 else 1

    def numbers(given: Sequence[float], count: int = width) -> tuple[float, ...]:
        if len(given) != count or not np.isfinite(given).all():
            raise InputError(f"a scorecard needs {count} finite number(s) here, found {given!r}")
        return tuple(float(number) + 0.0 for number in given)

    def slope(given: Slope) -> Slope:
        if schema[given.feature].kind in ("boolean", "category"):
            raise InputError(f"{given.feature!r} is not a number, so it can have no slope")
        return Slope(given.feature, numbers([given.knot], 1)[0], bool(given.above))

    terms = tuple(
        CardTerm(
            tuple(condition.resolve(schema) for condition in term.conditions),
            numbers(term.points),
            term.slope and slope(term.slope),
        )
        for term in card.terms
    )
    scale = float(positive("scale", card.scale))
    return Card(numbers(card.base), _grouped(terms, schema), scale, schema, labels)


def _grouped(terms: Sequence[CardTerm], schema: Schema) -> tuple[CardTerm, ...]:
    """Sort terms by feature and then by threshold. Terms with several features come last."""

    def place(term: CardTerm) -> tuple[Any, ...]:
        names = term.features
        codes = [term.slope.knot] if term.slope else []
        if names and schema[names[0]].ordered:
            codes += [code for c in term.conditions for code in breakpoints(c, schema[names[0]])]
        return len(names) > 1, [schema.index[name] for name in names], codes[:1], -term.points[0]

    return tuple(sorted(terms, key=place))
