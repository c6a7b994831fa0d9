"""If-then rules, as diagrams and trees both give them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyrulex.constraints import Constraint, all_of
from pyrulex.constraints.formula import Among
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.results.coverage import Coverage
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.spelling import answer_text

SHOWN = 40  # rules that printing a result lists at most


@dataclass(frozen=True)
class IfThen:
    """A rule: if all `conditions` hold, the answer is `label`.

    Attributes:
        support: How many rows of the data meet the conditions, if rows were given.
        agreement: For a rule that is not proven, the share of the `unseen` rows for which the model
            gives the same answer. After cross-validation, each row is judged by its own fold's
            tree.
        unseen: How many of the rows that meet the conditions were left out of the fit.
    """

    conditions: tuple[Constraint, ...]
    label: Any
    schema: Schema = field(repr=False, compare=False)
    support: int | None = None
    agreement: float | None = None
    unseen: int | None = field(default=None, kw_only=True)

    def covers(self, X: Any) -> Array:
        """Return a Boolean mask of the rows of X that meet the conditions."""
        return self.holds(self.schema.encode(X))

    def holds(self, codes: Array) -> Array:
        """Return a Boolean mask of the encoded rows that meet the conditions."""
        return all_of(self.conditions).holds(Rows(self.schema, codes))

    @property
    def conclusion(self) -> str:
        """The rule's label as text."""
        return answer_text(self.label)

    def __str__(self) -> str:
        return f"if {all_of(self.conditions)} then {self.conclusion}"

    @property
    def evidence(self) -> str:
        """The support and agreement as text, such as "120 rows, 98.0% agree"; empty if unknown."""
        if self.support is None:
            return ""
        verb = "agree when left out" if self.unseen == self.support else "agree"
        if self.unseen not in (None, self.support):
            verb = f"of {self.unseen:,} unseen agree"
        agreeing = "" if self.agreement is None else f", {self.agreement:.1%} {verb}"
        return f"{self.support:,} row{'s' * (self.support != 1)}{agreeing}"


def of_every_class(rules: Sequence[IfThen], most: int) -> tuple[IfThen, ...]:
    """Choose at most `most` of the rules, keeping their order, so that every label has some.

    Up to `most / 2` are chosen in equal numbers for each label. The rest are the earliest rules.
    """
    quota = max(1, most // max(2, 2 * len({rule.label for rule in rules})))
    earlier, turns = Counter[Any](), []
    for rule in rules:
        turns.append(min(earlier[rule.label], quota))
        earlier[rule.label] += 1
    chosen = sorted(range(len(rules)), key=turns.__getitem__)[:most]
    return tuple(rules[k] for k in sorted(chosen))


class ComparedWithModel:
    """A base for the explanations of approximate results, whose answer may not be the model's.

    `model_label` is the model's own answer for the row, or None if the model was not asked.
    """

    label: Any
    model_label: Any

    @property
    def differs(self) -> bool | None:
        """Whether the model's answer differs from `label`; None if the model was not asked."""
        return None if self.model_label is None else bool(self.model_label != self.label)

    def _caveat(self, kind: str, spell: Callable[[Any], str]) -> str:
        """Return a note that warns that an explanation is of the approximation, not of the model.

        `kind` names the approximation, such as "tree". If the model was asked, the note also says
        whether it agrees; `spell` formats its answer.
        """
        note = f"This explains the {kind}, not the model."
        if self.differs:
            note += f" The model's answer differs: {spell(self.model_label)}."
        elif self.differs is not None:
            note += " The model gives the same answer."
        return note


@dataclass(frozen=True, eq=False)
class TreeReason(IfThen, ComparedWithModel):
    """The rule behind a tree's answer for a row, with the model's answer if it was asked."""

    model_label: Any = None

    def __eq__(self, other: object) -> bool:
        """Return whether `other` is a rule whose fields all have the same values here.

        A plain `IfThen` has no `model_label`, so it can equal a `TreeReason`.
        """
        return isinstance(other, IfThen) and vars(other).items() <= vars(self).items()

    __hash__ = IfThen.__hash__

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self._caveat('tree', answer_text)}"


@dataclass(frozen=True)
class Summary:
    """What printing a result shows: its guarantee, some rules, and how much those cover."""

    guarantee: Guarantee
    rules: tuple[IfThen, ...]
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def claims(self) -> tuple[str, ...]:
        """The sentences printed above the rules, which state the guarantee."""
        return self.guarantee.claims

    @property
    def closing(self) -> str:
        """The sentences printed below the rules, which say how much they cover."""
        return self.coverage.closing(len(self.rules), self.guarantee.inputs)

    @property
    def complete(self) -> bool:
        """Whether all rules are listed or, for a list chosen to cover X, all rows are covered."""
        return self.coverage.complete

    def __str__(self) -> str:
        rules = [f"{rule}  [{rule.evidence}]".removesuffix("  []") for rule in self.rules]
        parts = ["\n".join(self.claims), "\n".join(rules), self.closing]
        return "\n\n".join(filter(None, parts))


def unnamed_values(
    values: Mapping[str, set[Any]], conditions: Iterable[Constraint]
) -> dict[str, set[Any]]:
    """Find the category values that all conditions treat like OTHER, any unlisted category.

    Args:
        values: The candidate values, by feature name.
        conditions: All conditions of a result.

    Returns:
        The candidates that can be dropped without changing any answer, by feature name.
    """
    unnamed = dict(values)

    def note(test: Constraint) -> Constraint:
        for name in unnamed.keys() & set(test.features):
            if isinstance(test, Among) and OTHER not in test.values:
                unnamed[name] = unnamed[name].difference(test.values)
            else:
                del unnamed[name]
        return test

    for condition in conditions if values else ():
        condition.substitute(note)
    return {name: own for name, own in unnamed.items() if own}
