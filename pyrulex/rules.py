"""If-then rules, as diagrams and trees both give them."""

from dataclasses import dataclass, field
from typing import Any

from pyrulex.constraints import Constraint, all_of, word
from pyrulex.schema import Array, Rows, Schema

SHOWN = 40  # rules that printing a result lists at most


@dataclass(frozen=True)
class IfThen:
    """If all `conditions` hold, the answer is `label`.

    Where rows were given, `support` counts those that it covers. For a rule that is not proven,
    `agreement` is the share of them on which the model says the same.
    """

    conditions: tuple[Constraint, ...]
    label: Any
    schema: Schema = field(repr=False, compare=False)
    support: int | None = None
    agreement: float | None = None

    def covers(self, X: Any) -> Array:
        """Which raw rows meet the conditions."""
        return self.holds(self.schema.encode(X))

    def holds(self, codes: Array) -> Array:
        return all_of(self.conditions).holds(Rows(self.schema, codes))

    @property
    def conclusion(self) -> str:
        parts = self.label if isinstance(self.label, tuple) else (self.label,)
        return ", ".join(part if isinstance(part, str) else word(part) for part in parts)

    def __str__(self) -> str:
        return f"if {all_of(self.conditions)} then {self.conclusion}"

    @property
    def evidence(self) -> str:
        if self.support is None:
            return ""
        agreeing = "" if self.agreement is None else f", {self.agreement:.1%} agree"
        return f"{self.support:,} row{'s' * (self.support != 1)}{agreeing}"


@dataclass(frozen=True)
class Summary:
    """What printing a result shows: what is claimed, some rules, and what they leave out."""

    claims: tuple[str, ...]
    rules: tuple[IfThen, ...]
    closing: str
    complete: bool = True

    def __str__(self) -> str:
        rules = [f"{rule}  [{rule.evidence}]".removesuffix("  []") for rule in self.rules]
        parts = ["\n".join(self.claims), "\n".join(rules), self.closing]
        return "\n\n".join(filter(None, parts))
