"""The scope of a claim: whether it is vacuous, and which ranges limit its proof.

Prolog decides both, in queries/claim_scope.pl. This module puts its reply into the user's terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

from pyrulex.constraints import Constraint, word
from pyrulex.constraints.formula import Count
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.engine import Term
from pyrulex.results.answers import ProofEnd, Verdict
from pyrulex.results.guarantee import some
from pyrulex.results.spelling import spelt

_LONGEST_FORMULA = 200  # characters, in a message


@dataclass(frozen=True)
class Scope:
    """A question to Prolog about a claim's scope, kept so that the reply can be put into words.

    Attributes:
        schema: the features.
        conjuncts: the claim's conjuncts, as the user wrote them.
        parts: the conjuncts of the constraint that were sent along.
        takes_ranges: whether the user can widen the valid inputs with `ranges=`.
    """

    schema: Schema
    conjuncts: Sequence[Constraint]
    parts: Sequence[Constraint]
    takes_ranges: bool

    def applied(self, verdict: Verdict, reply: Term) -> Verdict:
        """Update an unrefuted claim's `verdict` with Prolog's `reply` to a check for vacuity.

        The verdict becomes "vacuous" if the claim holds whatever the model answers. If the claim
        also speaks of values beyond a feature's range, a proven verdict notes that the proof stops
        there.
        """
        if reply.name == "vacuous":
            return Verdict("vacuous", cause=self._cause(*reply.args))
        if not verdict:
            return verdict
        return replace(verdict, ends=tuple(map(self._end, reply.args[0])))

    def _end(self, end: Term) -> ProofEnd:
        feature, (low, high) = self.schema[end.args[0]], _ends(self.schema[end.args[0]])
        if end.name == "above":
            return ProofEnd(feature.name, "above", high)
        return ProofEnd(feature.name, "below", low)

    def _cause(self, number: int, limits: list[Any]) -> str:
        """Write the message that tells the user why a claim is vacuous, and what to do about it.

        The claim's conjunct `number` (from 1) holds whatever the model answers. `limits` has
        Prolog's terms for the restrictions on valid inputs, such as ranges, that make it so.
        """
        part = _brief(self.conjuncts[number - 1])
        subject = "it" if len(self.conjuncts) == 1 else f"its part ({part})"
        start = f"{subject} holds whatever the model answers, because"
        if not limits:
            return (
                f"{start} no input can meet its premise, or its conclusion allows every answer. "
                "Check the claim itself"
            )
        facts, remedies = zip(*map(self._limit, limits), strict=True)
        advice = ", or ".join(dict.fromkeys(remedies))
        return f"{start} {' and '.join(facts)}. To widen the valid inputs, {advice}"

    def _limit(self, limit: Any) -> tuple[str, str]:
        """Put into words a restriction on the valid inputs that makes a claim vacuous.

        `limit` is Prolog's term for it, such as a feature's range. Returns two phrases for a
        message: what the restriction is, and how the user can lift it.
        """
        if limit == "sums":
            fact = "its linear conditions leave no valid input that could break it"
            return fact, "give wider ranges= or loosen the constraint"
        if limit == "constraint":
            return "of the constraint on the valid inputs", "loosen the constraint"
        if limit.name == "constraint":
            return self._part(self.parts[limit.args[0] - 1])
        feature = self.schema[limit.args[0]]
        name = word(feature.name)
        if limit.name == "range":
            low, high = map(spelt, _ends(feature))
            return f"the range of {name} is {low} to {high}", self._remedy(feature, "a wider range")
        if limit.name == "whole":
            remedy = self._remedy(feature, "a range with a fraction at one end")
            return f"{name} takes only whole numbers", remedy
        values = some([spelt(value) for value in feature.listed])
        return f"{name} takes only the values {values}", self._remedy(feature, "more values")

    def _part(self, part: Constraint) -> tuple[str, str]:
        """Put into words a conjunct of the constraint on valid inputs that makes a claim vacuous.

        Returns two phrases for a message: what it requires, and how the user can lift it.
        """
        remedy = "loosen the constraint"
        if isinstance(part, Count) and part.k == 1 and part.kind in ("exactly", "at_most"):
            remedy += ", or pass groups=False (--no-groups) if this one-hot group was found in X"
        elif self.takes_ranges and len(part.features) == 1:
            remedy += f", or what ranges= gives for {word(part.features[0])}"
        return f"every valid input meets ({_brief(part)})", remedy

    def _remedy(self, feature: Feature, what: str) -> str:
        if not self.takes_ranges:
            return f"extract the rules again from data with more values of {word(feature.name)}"
        option = "" if feature.kind == "category" else " (--range)"
        return f"give {word(feature.name)} {what} with ranges={option}"


def _ends(feature: Feature) -> tuple[Any, Any]:
    """Return the lowest and the highest valid value of a numeric feature."""
    if feature.range is None:
        return feature.listed[0], feature.listed[-1]
    low, high = (end if abs(end) == float("inf") else feature.value(end) for end in feature.range)
    return low, high


def _brief(formula: Constraint) -> str:
    return shorten(str(formula), _LONGEST_FORMULA, placeholder=" ...")
