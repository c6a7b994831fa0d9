"""The nodes of a RuleTree."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyrulex.constraints import FALSE, Constraint, any_of, var, word
from pyrulex.constraints.builders import value_test
from pyrulex.constraints.formula import Linear
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import OTHER, Array, plain
from pyrulex.tree.ruleex.spelling import any_spelling


class Rule:
    """A decision node. A subclass overrides `eval_rule` or `eval_all`, and `to_string`.

    `class_set` holds the classes that the node stands for. `class_hits`, `num_true` and
    `num_false` count samples, once `RuleTree.fill_hits` has run.
    """

    true_branch: Rule | None = None
    false_branch: Rule | None = None
    class_hits: Any = None
    num_true = 0
    num_false = 0

    @any_spelling
    def __init__(
        self,
        true_branch: Rule | None = None,
        false_branch: Rule | None = None,
        class_set: Iterable[int] | None = None,
    ) -> None:
        self.true_branch = true_branch
        self.false_branch = false_branch
        self.class_set = set() if class_set is None else set(map(plain, class_set))

    def eval_rule(self, x: Any) -> bool:
        """Return whether the one sample `x` meets the node's condition."""
        if type(self).eval_all is Rule.eval_all:
            raise NotImplementedError(f"{type(self).__name__} needs eval_rule or eval_all")
        return bool(self.eval_all(np.asarray(x)[None])[0])

    def eval_all(self, x: Any) -> Array:
        """Return a mask of the samples, the rows of `x`, that meet the node's condition."""
        return np.array([self.eval_rule(row) for row in x], bool)

    def eval_rows(self, x: Array, rows: Array) -> Array:
        """Return a mask that says, for each index in `rows`, whether that row of `x` passes."""
        return np.asarray(self.eval_all(x[rows]), bool)

    def to_string(self) -> str:
        """Describe the node's condition in one line."""
        return type(self).__name__

    def copy(self) -> Self:
        """Return a copy of this node alone, whose branches lead to the same child nodes."""
        twin = copy.copy(self)
        twin.class_set, twin.class_hits = set(self.class_set), copy.copy(self.class_hits)
        return twin

    def condition(self, schema: Schema) -> Constraint:
        """Express the node's test as a constraint on the named features of `schema`."""
        return Opaque(self)

    def __repr__(self) -> str:
        return f"<{self.to_string()}>"


@dataclass(frozen=True, repr=False)
class Opaque(Constraint):
    """The condition of a user's own Rule, which can be evaluated and printed but not translated."""

    node: Rule

    def __str__(self) -> str:
        return f"({self.node.to_string()})"

    def holds(self, rows: Rows) -> Array:
        """Return a mask of the `rows` that pass the user's node."""
        return np.asarray(self.node.eval_all(rows.matrix()), bool)


class AxisRule(Rule):
    """A node that tests `x[i] > b`. A missing value fails, or with `gaps` passes.

    Example:
        AxisRule(0, 2.5, Leaf({1}), Leaf({0}))  # class 1 if x[0] > 2.5, and else class 0
    """

    gaps = False

    def __init__(self, i: int, b: float, *args: Any, gaps: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        self.i = int(i)
        self.b = float(b)
        self.gaps = bool(gaps)

    def eval_all(self, x: Any) -> Array:
        return self._passes(np.asarray(x, float)[:, self.i])

    def eval_rows(self, x: Array, rows: Array) -> Array:
        return self._passes(x[rows, self.i])

    def _passes(self, column: Array) -> Array:
        """Return a mask of the values of feature i that pass the test."""
        return ~(column <= self.b) if self.gaps else column > self.b

    def to_string(self) -> str:
        return f"x[{self.i}] > {word(float(self.b))}" + " or missing" * self.gaps

    def condition(self, schema: Schema) -> Constraint:
        feature = schema.features[self.i]
        gaps = self.gaps and feature.gap_is_nan
        if feature.kind == "boolean" and gaps:
            return value_test(feature, np.flatnonzero(self._passes(feature.cell_codes)).tolist())
        if feature.kind in ("boolean", "category"):
            return SetRule(self.i, np.flatnonzero(feature.codes > self.b)).condition(schema)
        above = var(feature.name) > (feature.value(self.b) if feature.time else float(self.b))
        return above | var(feature.name).is_missing() if gaps else above


class GapRule(Rule):
    """A node that tests whether `x[i]`, a number or a flag, is missing.

    For a category, use a SetRule: its missing value is one of its values.
    """

    def __init__(self, i: int, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.i = int(i)

    def eval_all(self, x: Any) -> Array:
        return np.isnan(np.asarray(x, float)[:, self.i])

    def to_string(self) -> str:
        return f"x[{self.i}] is missing"

    def condition(self, schema: Schema) -> Constraint:
        feature = schema.features[self.i]
        return var(feature.name).is_missing() if feature.gap_is_nan else FALSE


class SetRule(Rule):
    """A node that tests whether `x[i]` is in `values`: for a category, positions of its values."""

    def __init__(self, i: int, values: Iterable[int], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.i = int(i)
        self.values = tuple(sorted(map(int, values)))

    def eval_all(self, x: Any) -> Array:
        return np.isin(np.asarray(x, float)[:, self.i], self.values)

    def to_string(self) -> str:
        return f"x[{self.i}] in {set(self.values)}"

    def condition(self, schema: Schema) -> Constraint:
        feature = schema.features[self.i]
        if feature.values and (len(self.values) > 1 or OTHER in feature.values):
            return value_test(feature, np.flatnonzero(np.isin(feature.codes, self.values)))
        if feature.kind == "boolean" and self.values == (1,):
            return var(feature.name)
        return var(feature.name).isin(map(feature.value, self.values)) if self.values else FALSE


class LinearRule(Rule):
    """A node that tests `a @ x > b`, with the terms added from left to right.

    With `columns`, a[k] belongs to columns[k] = (i, value): to x[i] if the value is None, and else
    to the 0 or 1 of x[i] == value. A missing value in one of the x[i] fails the test, or with
    `gaps` passes.
    """

    columns: Sequence[tuple[int, int | None]] | None = None
    gaps = False

    def __init__(
        self, a: Any, b: float, *args: Any, columns: Any = None, gaps: bool = False, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.a = np.array(a, float).ravel()
        self.b = float(b)
        self.columns = columns
        self.gaps = bool(gaps)

    def terms(self) -> list[tuple[float, int, int | None]]:
        """List (weight, feature index, value) for each term of the sum with a nonzero weight.

        If the value is None, the weight multiplies the feature itself. Otherwise it multiplies the
        0/1 indicator that the feature has that encoded value.
        """
        columns = self.columns or [(i, None) for i in range(len(self.a))]
        return [(float(a), i, value) for a, (i, value) in zip(self.a, columns, strict=True) if a]

    def eval_all(self, x: Any) -> Array:
        x = np.asarray(x, float)
        schema = Schema.numeric(x.shape[1])
        above = LinearRule.condition(self, schema).holds(Rows(schema, x))
        if self.gaps:
            return above | np.isnan(x[:, [i for _, i, _ in self.terms()]]).any(axis=1)
        return above

    def to_string(self) -> str:
        width = max((i for _, i, _ in self.terms()), default=0) + 1
        return str(LinearRule.condition(self, Schema.numeric(width))) + " or missing" * self.gaps

    def condition(self, schema: Schema) -> Constraint:
        def factor(i: int, value: int | None) -> str | Constraint:
            feature = schema.features[i]
            if value is None and feature.kind != "boolean":
                return feature.name
            return SetRule(i, [1 if value is None else value]).condition(schema)

        terms = tuple((a, factor(i, value)) for a, i, value in self.terms())
        above = Linear(terms, ">", float(self.b))
        summed = (schema.features[i] for _, i, value in self.terms() if value is None)
        # A sum says nothing of a gap, so the tests for gaps come first and settle such a row.
        absent = [var(feature.name).is_missing() for feature in summed if feature.gap_is_nan]
        if not absent:
            return above
        return any_of([*absent, above]) if self.gaps else ~any_of([*absent, above.opposite()])


class Leaf(Rule):
    """The end of a path: a set of classes, or in a regression a `value`.

    An extracted leaf also has the model's mean `probabilities` on the rows that reach it.
    """

    value: float | None = None
    probabilities: tuple[float, ...] | None = None
    description = ""

    @any_spelling
    def __init__(
        self, class_set: Iterable[int] = (), description: str = "", value: float | None = None
    ) -> None:
        super().__init__(class_set=class_set)
        self.description = description
        self.value = value

    def eval_all(self, x: Any) -> Array:
        return np.ones(len(x), bool)

    def to_string(self) -> str:
        answer = f"class {sorted(self.class_set)}" if self.value is None else word(self.value)
        return f"{answer} {self.description}".strip()


def best_class(node: Rule) -> int:
    """Return the class that a node predicts: the one in its `class_set` with the most samples.

    Without sample counts it is the lowest class, and -1 if the set is empty.
    """
    classes = sorted(map(int, node.class_set))
    if len(classes) > 1 and node.class_hits is not None:
        return max(classes, key=lambda k: node.class_hits[k])
    return classes[0] if classes else -1


def class_chances(node: Rule, classes: int) -> Array:
    """Return the class probabilities, an array of length `classes`, at a node that ends a path.

    They are the node's stored probabilities, or else the class shares of its samples. If the class
    that the node predicts would not have the largest, it is given just enough to put it ahead.
    """
    known = getattr(node, "probabilities", None) or node.class_hits
    own = np.asarray(() if known is None else known, float)[:classes]
    chances, answer = np.pad(own, (0, classes - len(own))), np.eye(1, classes, best_class(node))[0]
    if not chances.sum():
        return answer
    chances /= chances.sum()
    lead = (chances * (1 - answer)).max() - chances @ answer
    return chances if lead < 0 else (chances + (lead + 1e-6) * answer) / (1 + lead + 1e-6)


def node_condition(node: Rule, schema: Schema) -> Constraint:
    """Express any node's test as a constraint on the features of `schema`.

    If a subclass overrides how the node is evaluated, the inherited `condition` would be wrong,
    so the constraint is `Opaque`.
    """
    kind = next(c for c in type(node).mro() if "condition" in vars(c))
    unchanged = all(getattr(type(node), m) is getattr(kind, m) for m in ("eval_rule", "eval_all"))
    return node.condition(schema) if unchanged else Rule.condition(node, schema)
