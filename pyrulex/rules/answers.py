"""The answers to exact questions about a diagram."""

from dataclasses import dataclass
from typing import Any, Literal

from pyrulex.constraints import word
from pyrulex.data.values import is_gap

Row = dict[str, Any]


def _listed(row: Row) -> str:
    return ", ".join(
        f"{word(name)} is missing" if is_gap(value) else f"{word(name)} = {word(value)}"
        for name, value in row.items()
    )


class Counterfactual(dict[str, Any]):
    """A valid row, by name, that gets `label`. It differs from the given one in `changes` only.

    It is not proven to be the `nearest` if fewer changes lead to an undecided input.
    """

    def __init__(self, row: Row, changes: Row, label: Any, nearest: bool = True) -> None:
        super().__init__(row | changes)
        self.changes = changes
        self.label = label
        self.nearest = nearest

    def __str__(self) -> str:
        return f"with {_listed(self.changes) or 'no change'} the answer is {self.label}"


@dataclass(frozen=True)
class Verdict:
    """What is known of a claim about all valid inputs. It is true only if the claim is proven.

    A refuted claim has a `counterexample`. An undecided one may have an `open_input`, whose answer
    it depends on.
    """

    status: Literal["proven", "refuted", "undecided"]
    counterexample: Row | None = None
    open_input: Row | None = None

    def __bool__(self) -> bool:
        return self.status == "proven"

    def __str__(self) -> str:
        if self.counterexample is not None:
            return f"fails on {_listed(self.counterexample)}"
        if self.open_input is not None:
            return f"undecided: there is no answer for {_listed(self.open_input)}"
        return "holds on every valid input" if self else self.status


@dataclass(frozen=True)
class Comparison:
    """Of the `total` inputs that both answer, two results differ on `count`, such as `example`.

    `undecided` more inputs are valid for both, but lack the answer of one or both.
    """

    count: int
    total: int
    example: Row | None
    undecided: int = 0

    def __str__(self) -> str:
        inputs = f"{self.total:,} {'inputs that both answer' if self.undecided else 'valid inputs'}"
        rest = f"; {self.undecided:,} more are undecided" if self.undecided else ""
        if self.example is None:
            return f"they agree on all {inputs}{rest}"
        return f"they disagree on {self.count:,} of {inputs}, such as {_listed(self.example)}{rest}"
