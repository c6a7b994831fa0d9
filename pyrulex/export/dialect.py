"""What the exports to programming languages share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from pyrulex.constraints.formula import (
    TRUE,
    Among,
    And,
    Constant,
    Constraint,
    Count,
    Iff,
    Implies,
    Interval,
    Linear,
    Not,
    Or,
    Variable,
    all_of,
    conjuncts,
    var,
)
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError, LimitError
from pyrulex.rules.graph import Flat, range_condition

MAX_NODES = 1_000_000
_LONGEST_CHAIN = 50  # operands in a row; parsers nest them, and limit the nesting


class Dialect(ABC):
    """Writes conditions in one language. The templates take their parts in order."""

    true: ClassVar[str]
    false: ClassVar[str]
    negation: ClassVar[str]
    junctions: ClassVar[dict[str, str]]
    operators: ClassVar[dict[str, str]] = {}
    indicator: ClassVar[str]

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def column(self, feature: Feature) -> str: ...

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def among(self, feature: Feature, values: Sequence[Any]) -> str: ...

    def compare(self, left: str, op: str, right: Any) -> str:
        return f"{left} {self.operators.get(op, op)} {self.literal(right)}"

    def is_on(self, feature: Feature) -> str:
        return self.compare(self.column(feature), ">", 0)

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        """Products added from left to right, as pyrulex adds them."""
        products = (f if w == 1 else f"{self.literal(w)} * {f}" for w, f in terms)
        return self.compare(" + ".join(products) or "0", op, bound)

    def count(self, items: Sequence[Constraint], op: str, bound: int) -> str:
        """Compare the number of items that hold. Whole numbers may be added in any order."""
        return self.compare(_chain(" + ", [self.factor(item) for item in items]) or "0", op, bound)

    def terms(self, weight: float, factor: str | Constraint) -> list[tuple[Any, str]]:
        """One product of a linear test. A flag or a category counts as its code."""
        if isinstance(factor, str):
            feature = self.schema[factor]
            if feature.kind in ("boolean", "category"):
                values = enumerate(feature.values)
                return [(weight * k, self.factor(var(factor) == v)) for k, v in values if k]
        return [(weight, self.factor(factor))]

    def condition(self, c: Constraint) -> str:
        match c:
            case Constant(value):
                return self.true if value else self.false
            case Variable(name):
                return self.is_on(self.schema[name])
            case Not() | Among(negated=True):
                return self.negation.format(self.condition(~c))
            case Among(name, values):
                return self.membership(self.schema[name], values)
            case Interval(name):
                column = self.column(self.schema[name])
                return self.junctions["and"].join(self.compare(column, *b) for b in c.comparisons)
            case And(parts) | Or(parts):
                return _chain(self.junctions[c.keyword], [self.grouped(part) for part in parts])
            case Implies((left, right)):
                return self.condition(~left | right)
            case Iff((left, right)):
                return self.total([(1, self.factor(left)), (-1, self.factor(right))], "=", 0)
            case Linear(terms, op, bound):
                return self.total([t for term in terms for t in self.terms(*term)], op, bound)
            case Count(parts):
                return self.count(parts, *c.comparison)
        raise InputError(f"the custom rule {c} cannot be exported as code")

    def membership(self, feature: Feature, values: Sequence[Any]) -> str:
        if feature.kind == "boolean" and values:
            name = var(feature.name)
            return self.condition(TRUE if len(set(values)) > 1 else name if values[0] else ~name)
        return self.among(feature, values) if values else self.false

    def grouped(self, c: Constraint) -> str:
        text = self.condition(c)
        return f"({text})" if isinstance(c, And | Or | Implies) else text

    def factor(self, factor: str | Constraint) -> str:
        if isinstance(factor, str):
            return self.column(self.schema[factor])
        return self.indicator.format(self.condition(factor))


def _chain(operator: str, parts: list[str]) -> str:
    if len(parts) <= _LONGEST_CHAIN:
        return operator.join(parts)
    chunks = (parts[i : i + _LONGEST_CHAIN] for i in range(0, len(parts), _LONGEST_CHAIN))
    return _chain(operator, [f"({operator.join(chunk)})" for chunk in chunks])


def guards(flat: Flat) -> Sequence[Constraint]:
    """What a valid row must satisfy, beyond having a possible value for each feature."""
    return conjuncts(all_of([*map(range_condition, flat.schema.ranged), flat.guard]))


def short_rules(flat: Flat) -> list[tuple[Constraint, int]] | None:
    """A (condition, leaf) for each path, unless those would outgrow the nodes."""
    if len(flat.graph) > MAX_NODES:
        raise LimitError(f"the graph has {len(flat.graph):,} nodes; an export takes {MAX_NODES:,}")
    if flat.path_counts()[1] > 12 * len(flat.graph):
        return None
    return [(all_of(conditions), leaf) for conditions, leaf, _ in flat.paths()]


def used_tests(flat: Flat) -> Iterator[tuple[int, Constraint]]:
    graph = flat.graph
    return ((k, graph.tests[k]) for k in np.unique(graph.test[graph.leaves :]).tolist())


def inner_nodes(flat: Flat) -> Iterator[tuple[int, int, int, int]]:
    """(node, test, low, high) for each decision node."""
    graph = flat.graph
    parts = (part[graph.leaves :].tolist() for part in (graph.test, graph.low, graph.high))
    return zip(range(graph.leaves, len(graph)), *parts, strict=True)
