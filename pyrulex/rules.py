"""One if-then rule, as diagrams and trees both give it."""

from dataclasses import dataclass, field
from typing import Any

from pyrulex.constraints import Constraint, all_of, word
from pyrulex.schema import Array, Rows, Schema


@dataclass(frozen=True)
class IfThen:
    """If all `conditions` hold, the answer is `label`.

    `support` counts the rows that it covers, where rows were given.
    """

    conditions: tuple[Constraint, ...]
    label: Any
    schema: Schema = field(repr=False, compare=False)
    support: int | None = None

    def covers(self, X: Any) -> Array:
        """Which raw rows meet the conditions."""
        return self.holds(self.schema.encode(X))

    def holds(self, codes: Array) -> Array:
        return all_of(self.conditions).holds(Rows(self.schema, codes))

    def __str__(self) -> str:
        return f"if {all_of(self.conditions)} then {word(self.label)}"
