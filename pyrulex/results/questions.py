"""The questions about all valid inputs that both a Diagram and an Audit answer.

This front end checks the arguments of each question. A subclass supplies only the three searches.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from types import EllipsisType
from typing import Any, ClassVar

from pyrulex._util.options import positive
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError
from pyrulex.results.answers import PairVerdict, Verdict
from pyrulex.results.counterfactual import Counterfactual, CounterfactualGoal, checked_cost
from pyrulex.results.pairing import PairClaim

Timeout = float | EllipsisType | None  # seconds; `...` is the default, and None is no limit


class Queryable(ABC):
    """The base class of objects that prove or refute claims and find counterfactuals.

    Each question takes a `timeout` in seconds, or None for no limit. By default a Diagram has no
    limit, and an Audit has 5 seconds. A time limit may cost an answer, but never its truth.
    """

    _default_timeout: ClassVar[float | None] = None

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The features, with the values or the range of each."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the features."""
        return self.schema.names

    def holds(self, claim: Constraint | str, timeout: Timeout = ...) -> Verdict:
        """Prove or refute a claim about every valid input.

        Args:
            claim: a formula or its text, over features and labels. The answer of a regression is
                named `y0`.
            timeout: the seconds after which the verdict is undecided.

        Returns:
            A verdict, which is true only if the claim is proven. A claim that names the answer,
            but would hold whatever the answer is, is vacuous and not proven.

        Example:
            `rules.holds("odor = f -> poisonous").status` is "proven" if no such input is edible.
        """
        if claim is None:
            raise InputError("expected a claim or its text, found None")
        return self._prove(as_constraint(claim), self._seconds(timeout))

    def independent(
        self,
        feature: str | Sequence[str] | Mapping[str, Any],
        timeout: Timeout = ...,
        *,
        where: Constraint | str | None = None,
    ) -> PairVerdict:
        """Prove or refute that changing only this feature never changes the answer.

        Args:
            feature: a feature's name; or a list of names, for any change of those together; or a
                dict from names to two values each, which are exchanged all at once while other
                values stay. A column of a one-hot group stands for the whole group.
            timeout: the seconds after which the verdict is undecided.
            where: a condition that both inputs of a pair meet.

        Returns:
            A verdict, with the `rows` of X whose answer changes, their `effects` and `segments`,
            and the features that are `tied` to this one. If it is refuted, its `pair` has two
            inputs that get different answers.

        Example:
            `audit.independent({"sex": ("Male", "Female"), "relationship": ("Husband", "Wife")})`
        """
        claim = PairClaim.of_independence(feature, as_constraint(where))
        return self._prove_pairs(claim, self._seconds(timeout))

    def monotone(
        self,
        feature: str,
        label: Any = None,
        rising: bool = True,
        timeout: Timeout = ...,
        *,
        where: Constraint | str | None = None,
    ) -> PairVerdict:
        """Prove or refute that raising only this feature never turns `label` into another answer.

        Args:
            feature: the name of an ordered feature, or of a flag, where true is more than false.
                A missing value is outside the order.
            label: the answer that must not be lost. A regression takes none: the claim is then
                that its answer never falls.
            rising: False makes the claim about lowering the feature.
            timeout: the seconds after which the verdict is undecided.
            where: a condition that both inputs of a pair meet.

        Returns:
            A verdict, with the `rows` of X that are in such a pair, their `effects` and
            `segments`. If it is refuted, the first input of its `pair` gets `label`.
        """
        claim = PairClaim.of_monotonicity(feature, label, rising, as_constraint(where))
        return self._prove_pairs(claim, self._seconds(timeout))

    def counterfactual(
        self,
        row: Any,
        fixed: Iterable[str] = (),
        to: Any = None,
        where: Constraint | str | None = None,
        timeout: Timeout = ...,
        *,
        cost: Mapping[str, float] | None = None,
    ) -> Counterfactual | None:
        """Find the valid input that is nearest to a row and gets another answer.

        A Diagram's distance is the number of changed features. An Audit's adds each number's
        change over its standard deviation in X, and 1 for each other changed feature.

        Args:
            row: one raw row.
            fixed: the features that may not change.
            to: the label to reach. An Audit also takes a claim, such as "p(grant) >= 0.6" or
                "y0 >= 300".
            where: a constraint that the new input must meet. In it, `row.age` is the given row's
                own age, as in "age >= row.age".
            timeout: the seconds for the search.
            cost: by feature name, a positive factor on that feature's part of the distance.

        Returns:
            The counterfactual, or None if it is proven that there is none.

        Raises:
            UndecidedError: if none was found, but one may exist. A Diagram whose time runs out
                raises a LimitError.

        Example:
            `audit.counterfactual(row, fixed=["sex"], to="grant").changes` has the new values.
        """
        return next(iter(self.counterfactuals(row, 1, fixed, to, where, timeout, cost=cost)), None)

    def counterfactuals(
        self,
        row: Any,
        count: int = 3,
        fixed: Iterable[str] = (),
        to: Any = None,
        where: Constraint | str | None = None,
        timeout: Timeout = ...,
        *,
        cost: Mapping[str, float] | None = None,
    ) -> list[Counterfactual]:
        """Find up to `count` different counterfactuals for a row, and list the nearest first.

        For each earlier counterfactual, a later one leaves alone at least one feature that the
        earlier one changed. The other arguments are those of `counterfactual`.
        """
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be a whole number of 1 or more, found {count!r}")
        names = tuple(self.schema[name].name for name in one_or_many(fixed))
        if not isinstance(cost, Mapping | None):
            raise InputError(f"cost must be a dict from feature names to numbers, found {cost!r}")
        costs = {
            self.schema[name].name: checked_cost(name, factor)
            for name, factor in (cost or {}).items()
        }
        goal = CounterfactualGoal(int(count), names, to, as_constraint(where), costs)
        return self._find_counterfactuals(row, goal, self._seconds(timeout))

    def _seconds(self, timeout: Timeout) -> float | None:
        if timeout is ...:
            return self._default_timeout
        return None if timeout is None else positive("timeout", timeout)

    @abstractmethod
    def _prove(self, claim: Constraint, timeout: float | None) -> Verdict:
        """Prove `claim` for all valid inputs or find a counterexample, and return the verdict."""

    @abstractmethod
    def _prove_pairs(self, claim: PairClaim, timeout: float | None) -> PairVerdict:
        """Prove an independence or monotonicity claim, or find two inputs that refute it."""

    @abstractmethod
    def _find_counterfactuals(
        self, row: Any, goal: CounterfactualGoal, timeout: float | None
    ) -> list[Counterfactual]:
        """List valid inputs that are near the raw `row` but get another answer, the nearest first.

        `goal` says how many to find, which features are fixed, which answer to reach and which
        constraint they must meet. `timeout` is in seconds, or None for no limit.
        """


def one_or_many(items: Any) -> tuple[Any, ...]:
    """Make a tuple of an argument that may be one name or formula, several of them, or None."""
    if isinstance(items, str | Constraint):
        return (items,)
    return () if items is None else tuple(items)
