"""The survey of all features: whether each alone can change the answer, and whether it is
monotone.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.progress import Progress
from pyrulex.auditing.affected_rows import AffectedRows
from pyrulex.auditing.findings import Independence, Monotonicity
from pyrulex.auditing.pairs import Pairs
from pyrulex.auditing.sampled_pairs import pairs_for
from pyrulex.prover.prover import Prover
from pyrulex.results.answers import FoundRows, PairVerdict


def independence(prover: Prover, name: str, verdict: PairVerdict) -> Independence:
    """Wrap the `verdict` on whether the model ignores feature `name` as a finding for a report.

    The rows of X whose answer the feature can change are not counted yet.
    """
    schema, space, valid = prover.domain.schema, prover.space, int(prover.valid.sum())
    places = space.slots[space.slot_of[schema.index[name]]].features
    group = tuple(schema.names[i] for i in places) if len(places) > 1 else ()
    return Independence(name, verdict, total=valid, group=group, invalid=len(prover.rows) - valid)


def survey(
    prover: Prover, budget: Budget, report: Progress | None = None
) -> list[Independence | Monotonicity]:
    """Check each feature for independence and monotonicity within the budget, and list the
    findings.

    Each check first gets a short time slice. Then the affected rows are counted, and the checks
    that are still undecided share the remaining time.
    """
    checks = list(_checks(prover))

    def settle(budget: Budget) -> None:
        waiting = [k for k, check in enumerate(checks) if check.verdict.status == "undecided"]
        waiting.sort(key=lambda k: isinstance(checks[k], Monotonicity))
        for done, (k, time_slice) in enumerate(_time_slices(waiting, budget)):
            pairs = _pairs(prover, checks[k])
            checks[k] = replace(
                checks[k], verdict=pairs.verdict(time_slice, AffectedRows(pairs).within)
            )
            if report:
                report("checks", done + 1)

    settle(budget.share(1 / 2))
    refuted = [k for k, c in enumerate(checks) if isinstance(c, Independence) and c.verdict.pair]
    # Categories are quick, and leave their time to the numbers.
    refuted.sort(key=lambda k: not prover.domain.schema[checks[k].feature].discrete)
    for k, time_slice in _time_slices(refuted, budget.share(2 / 3)):
        if isinstance(check := checks[k], Independence):
            checks[k] = counted(prover, check, time_slice.seconds)
    settle(budget)
    return checks


def _time_slices(places: list[int], budget: Budget) -> Iterator[tuple[int, Budget]]:
    """Yield each item of `places` with an equal share of the time left, until the time runs out."""
    for done, place in enumerate(places):
        if not budget.is_spent:
            yield place, budget.share(1 / (len(places) - done))


def _checks(prover: Prover) -> Iterator[Independence | Monotonicity]:
    """Yield the independence and monotonicity checks that a report makes for every feature.

    They are not run yet, so their verdicts are "undecided". The exception is a feature with only
    one valid value, whose independence is proven at once.
    """
    unknown = PairVerdict("undecided", find_rows=lambda _: FoundRows.of(np.zeros(0, bool)))
    for slot in prover.space.slots:
        feature = prover.domain.schema.features[slot.features[0]]
        name = feature.name
        numbers = 0 if slot.range is None else len(set(slot.range))
        if numbers + len(slot.members) == 1 and prover.can_prove:
            yield Independence(name, PairVerdict("proven", find_rows=prover.no_rows))
            continue
        yield independence(prover, name, unknown)
        if feature.ordered and len(slot.features) == 1:
            labels: list[Any] = list(prover.model.labels) or [None]
            if prover.model.value_count > 1:
                labels = [answer.name for answer in prover.answers]
            if prover.model.task == "classes" and len(labels) == 2:
                del labels[0]  # whose claims are those of the second, the other way round
            for label in labels:
                yield from (Monotonicity(name, label, rising, unknown) for rising in (True, False))


def _pairs(prover: Prover, check: Independence | Monotonicity) -> Pairs:
    if isinstance(check, Monotonicity):
        return pairs_for(prover, check.feature, check.label, check.rising)
    return pairs_for(prover, check.feature)


def counted(prover: Prover, check: Independence, timeout: float | None) -> Independence:
    """Return an independence `check` with the rows of X whose answer its feature can change.

    The valid rows are searched in random order, for up to `timeout` seconds.
    """
    rows, reached = check.verdict.find_rows(timeout)
    affected = tuple(np.flatnonzero(rows.filled(False)).tolist())
    is_tried = reached & prover.valid
    left_open = int((is_tried & np.ma.getmaskarray(rows)).sum())
    return replace(check, affected=affected, tried=int(is_tried.sum()), left_open=left_open)
