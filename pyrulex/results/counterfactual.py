"""A counterfactual, and what the user asks of one."""

from collections.abc import Callable, Mapping
from html import escape
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.lazy import Lazy
from pyrulex._util.options import positive
from pyrulex.constraints import Constraint, word
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.results.spelling import Row, answer_text, in_notebook, inputs_table, spelt

# The prover's bounds put a price of up to 1e100 on the distance, which must outweigh every slope of
# the network and must not overflow. Costs within these limits leave ample room for both.
_LEAST_COST, _MOST_COST = 1e-12, 1e12


def checked_cost(name: str, factor: Any) -> float:
    """Return the cost `factor` of the feature `name` as a float, or raise an InputError."""
    what = f"the cost of {name!r}"
    if isinstance(factor, Real) and float(factor) > _MOST_COST:
        raise InputError(
            f"{what} must be at most {_MOST_COST:g}, found {factor!r}. To forbid any change of it, "
            f"pass fixed=[{name!r}]"
        )
    if positive(what, factor) < _LEAST_COST:
        raise InputError(f"{what} must be at least {_LEAST_COST:g}, found {factor!r}")
    return float(factor)


class CounterfactualGoal(NamedTuple):
    """The checked arguments of `counterfactuals`: how many to find, and what they must meet."""

    most: int
    fixed: tuple[str, ...]
    to: Any
    where: Constraint
    cost: Mapping[str, float]

    def factors(self, schema: Schema) -> Array:
        """Return the cost of each feature of `schema`, which is 1 unless the user gave another."""
        factors = np.ones(len(schema))
        for name, factor in self.cost.items():
            factors[schema.index[name]] = factor
        return factors


class Counterfactual(dict[str, Any]):
    """A valid input, as a dict by feature name, that is near a given row and gets another answer.

    Attributes:
        original: the given row.
        changes: the new value of each feature that differs from it. The change that adds most to
            the distance comes first.
        label: the answer that this input gets.
        distance: how far it is from the row. For a diagram, that is the number of changes, each
            multiplied by its cost.
        nearest: whether the distance is proven to be the least, to within `tolerance`.
        tolerance: by what share the distance of a nearest one may exceed the least: 0 for a
            diagram, and 1% for an audit.
    """

    def __init__(
        self,
        row: Row,
        changes: Row,
        label: Any,
        nearest: bool = True,
        distance: float | None = None,
        *,
        find_probability: Callable[[], float | None] | None = None,
        tolerance: float = 0,
    ) -> None:
        super().__init__(row | changes)
        self.original = row
        self.changes = changes
        self.label = label
        self._probability = Lazy(find_probability or (lambda: None))
        self.nearest = nearest
        self.tolerance = tolerance
        self.distance = len(changes) if distance is None else distance

    @property
    def probability(self) -> float | None:
        """The model's own probability of `label`, for which it is asked when this is first read.

        It is None for a diagram, a regression, several outputs that can be on together, and a model
        that gives only labels.
        """
        return self._probability()

    def __str__(self) -> str:
        return f"{self.kind}: {self.summary}.\n{self.distance_text}"

    def __repr__(self) -> str:
        return super().__repr__() + (
            "" if self.nearest else " (this may not be the nearest change)"
        )

    @property
    def kind(self) -> str:
        """A heading for this counterfactual, which says whether it is proven to be the nearest."""
        return "Nearest change" if self.nearest else "A change that may not be the nearest"

    @property
    def change_texts(self) -> list[str]:
        """Each of the changes as text, such as "age from 30 to 34"."""
        return [
            f"{word(name)} from {spelt(self.original[name])} to {spelt(value)}"
            for name, value in self.changes.items()
        ]

    @property
    def summary(self) -> str:
        """The changes and their result, as in "age from 30 to 34 gives yes (probability 0.6)"."""
        changes = ", ".join(self.change_texts) or "no change"
        return f"{changes} gives {answer_text(self.label)}{self._probability_text}"

    @property
    def distance_text(self) -> str:
        """A sentence that gives the distance, and says whether it is proven to be the least."""
        distance = f"{self.distance:,.0f}" if self.distance >= 100 else f"{self.distance:.3g}"
        if not self.nearest:
            return f"Its distance, {distance}, is not proven to be the least."
        within = f", to within {self.tolerance:.0%}" if self.tolerance else ""
        return f"Its distance, {distance}, is proven to be the least{within}."

    @property
    def _probability_text(self) -> str:
        if self.probability is None:
            return ""
        shown = "above 0.9999" if self.probability > 0.9999 else f"{self.probability:.4f}"
        return f" (probability {shown})"

    def _repr_html_(self) -> str:
        label = f"<b>{escape(answer_text(self.label))}</b>{self._probability_text}"
        items = "".join(f"<li>{escape(text)}</li>" for text in self.change_texts)
        table = inputs_table({"given": self.original, "changed": self})
        return in_notebook(
            f"<p>{self.kind}: the answer becomes {label}.</p><ol>{items}</ol>"
            f"<p>{self.distance_text}</p><details><summary>All features</summary>{table}</details>"
        )
