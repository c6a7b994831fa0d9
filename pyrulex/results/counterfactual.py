"""A counterfactual, and what the user asks of one."""

from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

from pyrulex.constraints import Constraint
from pyrulex.results.spelling import Row, answer_text, in_notebook, inputs_table, listed_values


class CounterfactualGoal(NamedTuple):
    """The checked arguments of `counterfactuals`: how many to find, and what they must meet."""

    most: int
    fixed: tuple[str, ...]
    to: Any
    where: Constraint
    cost: Mapping[str, float]


class Counterfactual(dict[str, Any]):
    """A valid input, as a dict by feature name, that is near a given row and gets another answer.

    Attributes:
        original: the given row.
        changes: the new value of each feature that differs from it.
        label: the answer that this input gets.
        distance: how far it is from the row. For a diagram, that is the number of changes.
        nearest: whether the distance is proven to be the least: exactly for a diagram, and to
            within 1% for an audit.
    """

    def __init__(
        self,
        row: Row,
        changes: Row,
        label: Any,
        nearest: bool = True,
        distance: float | None = None,
    ) -> None:
        super().__init__(row | changes)
        self.original = row
        self.changes = changes
        self.label = label
        self.nearest = nearest
        self.distance = len(changes) if distance is None else distance

    def __str__(self) -> str:
        changes = listed_values(self.changes) or "no change"
        return f"with {changes} the answer is {self.label}{self._doubt}"

    def __repr__(self) -> str:
        return super().__repr__() + self._doubt

    @property
    def _doubt(self) -> str:
        return "" if self.nearest else " (this may not be the nearest change)"

    @property
    def kind(self) -> str:
        """A heading for this counterfactual, which says whether it is proven to be the nearest."""
        return "Nearest change" if self.nearest else "A change that may not be the nearest"

    def _repr_html_(self) -> str:
        table = inputs_table({"given": self.original, "changed": self})
        label = escape(answer_text(self.label))
        return in_notebook(f"<p>{self.kind}: the answer becomes <b>{label}</b>.</p>{table}")
