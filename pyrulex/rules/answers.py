"""The answers to exact questions about a diagram."""

from dataclasses import dataclass
from typing import Any

from pyrulex.constraints import word

Row = dict[str, Any]


def _listed(row: Row) -> str:
    return ", ".join(f"{word(name)} = {word(value)}" for name, value in row.items())


class Counterfactual(dict[str, Any]):
    """A valid row, by name, that gets `label`. It differs from the given one in `changes` only."""

    def __init__(self, row: Row, changes: Row, label: Any) -> None:
        super().__init__(row | changes)
        self.changes = changes
        self.label = label

    def __str__(self) -> str:
        return f"with {_listed(self.changes) or 'no change'} the answer is {self.label}"


@dataclass(frozen=True)
class Verdict:
    """True if a property holds on every valid input; else `counterexample` is one without it."""

    counterexample: Row | None

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __str__(self) -> str:
        if self.counterexample is None:
            return "holds on every valid input"
        return f"fails on {_listed(self.counterexample)}"


@dataclass(frozen=True)
class Comparison:
    """Of the `total` inputs that both accept, two results differ on `count`, such as `example`."""

    count: int
    total: int
    example: Row | None

    def __str__(self) -> str:
        if self.example is None:
            return f"they agree on all {self.total:,} valid inputs"
        return (
            f"they disagree on {self.count:,} of {self.total:,} valid inputs, "
            f"such as {_listed(self.example)}"
        )
