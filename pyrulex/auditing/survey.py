"""The survey of all features: whether each alone can change the answer, and in which direction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyrulex._util.deadline import Budget
from pyrulex._util.progress import Progress
from pyrulex.auditing.pair_verdicts import pair_verdict, pairs_for
from pyrulex.prover.prover import Prover
from pyrulex.results.answers import PairVerdict
from pyrulex.results.pairing import PairClaim
from pyrulex.results.row_search import FoundRows


@dataclass(frozen=True)
class Surveyed:
    """What the survey found about one claim of independence or monotonicity.

    Attributes:
        claim: the claim, which is about one feature.
        group: all columns of that feature's one-hot group, if it has one.
        verdict: what is known of the claim. Its example has not been chosen, which takes time.
        found: the rows of X that break a refuted claim of independence, if there was time for them.
    """

    claim: PairClaim
    group: tuple[str, ...]
    verdict: PairVerdict
    found: FoundRows | None = None

    @property
    def feature(self) -> str:
        """The name of the feature under test."""
        return self.claim.features[0]


def survey(
    prover: Prover, budget: Budget, favourable: Any = None, report: Progress | None = None
) -> list[Surveyed]:
    """Check each feature for independence and monotonicity, within the budget.

    Each check first gets a short time slice. Then the affected rows are counted, and the checks
    that are still undecided share the remaining time. `favourable` is the label that people want.
    """
    checks = list(_checks(prover))

    def settle(budget: Budget) -> None:
        waiting = [k for k, check in enumerate(checks) if check.verdict.status == "undecided"]
        waiting.sort(key=lambda k: checks[k].claim.rising is not None)
        for done, (k, time_slice) in enumerate(_time_slices(waiting, budget)):
            verdict = pair_verdict(pairs_for(prover, checks[k].claim, favourable), time_slice)
            checks[k] = replace(checks[k], verdict=verdict)
            if report:
                report("checks", done + 1)

    settle(budget.share(1 / 2))
    refuted = [
        k
        for k, check in enumerate(checks)
        if check.claim.rising is None and check.verdict.status == "refuted"
    ]
    # Categories are quick, and leave their time to the numbers.
    refuted.sort(key=lambda k: not prover.domain.schema[checks[k].feature].discrete)
    for k, time_slice in _time_slices(refuted, budget.share(2 / 3)):
        checks[k].verdict.rows_within(time_slice.seconds)
        checks[k] = replace(checks[k], found=checks[k].verdict.found)
    settle(budget)
    return checks


def by_feature(checks: Sequence[Surveyed]) -> list[tuple[Surveyed, list[Surveyed]]]:
    """Pair each feature's check of independence with its checks of monotonicity.

    The features that change the answer for the largest share of rows come first.
    """
    ordered: dict[str, list[Surveyed]] = {}
    for check in (check for check in checks if check.claim.rising is not None):
        ordered.setdefault(check.feature, []).append(check)
    alone = sorted(
        (check for check in checks if check.claim.rising is None),
        key=lambda own: (-own.found.counts.rate if own.found else 0, bool(own.verdict)),
    )
    return [(check, ordered.get(check.feature, [])) for check in alone]


def _time_slices(places: list[int], budget: Budget) -> Iterator[tuple[int, Budget]]:
    """Yield each item of `places` with an equal share of the time left, until the time runs out."""
    for done, place in enumerate(places):
        if not budget.is_spent:
            yield place, budget.share(1 / (len(places) - done))


def _checks(prover: Prover) -> Iterator[Surveyed]:
    """Yield the independence and monotonicity checks that a report makes for every feature.

    They are not run yet, so their verdicts are "undecided". The exception is a feature with only
    one valid value, whose independence is proven at once.
    """
    schema, unknown = prover.domain.schema, PairVerdict("undecided")
    labels: list[Any] = list(prover.model.labels) or [None]
    if prover.model.value_count > 1:
        labels = [answer.name for answer in prover.answers]
    if prover.model.task == "classes" and len(labels) == 2:
        del labels[0]  # whose claims are those of the second, the other way round
    for slot in prover.space.slots:
        name, *others = names = tuple(schema.names[i] for i in slot.features)
        numbers = 0 if slot.range is None else len(set(slot.range))
        if numbers + len(slot.members) == 1 and prover.can_prove:
            yield Surveyed(PairClaim((name,)), (), PairVerdict("proven"))
            continue
        yield Surveyed(PairClaim((name,)), names if others else (), unknown)
        for label in labels if schema[name].ordered and not others else ():
            for rising in (True, False):
                yield Surveyed(PairClaim((name,), label, rising), (), unknown)
