"""A short rule that covers a row, measured on the rows of X and not proven."""

from collections.abc import Iterator

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.reasons import Explainer, slot_condition
from pyrulex.constraints import Constraint, all_of
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.results.guarantee import Share
from pyrulex.results.reason import Reason

_MOST_CONDITIONS = 4
_HELD_OUT = 0.3  # the share of the rows on which the agreement is measured
_MOST_FITTED = 10_000  # rows
_ENOUGH = 0.99  # the lower confidence bound on the agreement, at which a rule stops growing


def measured_rule(
    explainer: Explainer, codes: Array, budget: Budget, within: float | None
) -> Reason:
    """Find an unproven rule that explains a black box's answer on the encoded row `codes`.

    Conditions are added greedily, to raise a lower confidence bound on the agreement: the share of
    covered rows of X that get the same answer. For a regression, answers up to `within` away count
    as the same. The rule reports its agreement on held-out rows, or None if it covers none.
    """
    prover, schema = explainer.prover, explainer.prover.domain.schema
    same, label = explainer.same_answer(prover.decide(codes[None], True), within)
    rows, agrees = prover.given.codes, prover.given_rows(same)
    order = np.random.default_rng(0).permutation(len(rows))
    held, fitted = np.split(order, [int(_HELD_OUT * len(rows))])
    fitted, candidates = fitted[:_MOST_FITTED], list(_conditions(explainer, codes))
    conditions: list[Constraint] = []
    while candidates and len(conditions) < _MOST_CONDITIONS and not budget.is_spent:
        table, hits = Rows(schema, np.asfortranarray(rows[fitted])), agrees[fitted]
        bounds = [_lower_bound(hits[own.holds(table)]) for own in candidates]
        if not _lower_bound(hits) < min(max(bounds), _ENOUGH):
            break
        conditions.append(candidates[int(np.argmax(bounds))])
        fitted = fitted[conditions[-1].holds(table)]
    unseen = agrees[held][all_of(conditions).holds(Rows(schema, rows[held]))]
    return Reason(
        tuple(conditions),
        label,
        schema,
        int(all_of(conditions).holds(Rows(schema, explainer.valid_rows)).sum()),
        float(unseen.mean()) if len(unseen) else None,
        unseen=len(unseen),
        proven=False,
        minimal=False,
        domain=prover.domain,
    )


def _lower_bound(agrees: Array) -> float:
    return Share.of(agrees).low if len(agrees) else 0


def _conditions(explainer: Explainer, codes: Array) -> Iterator[Constraint]:
    """Yield conditions that the row meets: its own discrete values, and bounds on its numbers."""
    space = explainer.prover.space
    box = space.box_of(space.point(codes))
    for s, slot in enumerate(space.slots):
        members, number = space.members(box, s), codes[slot.features[0]]
        if slot.range is None or np.isnan(number):
            yield slot_condition(space.schema, slot, members, np.inf, -np.inf)
            continue
        (low, high), cuts = slot.range, explainer.cuts[s]
        ends = [(cut, high) for cut in cuts if low < cut <= number]
        ends += [(low, cut) for cut in cuts[::-1] if number <= cut < high]
        yield from (slot_condition(space.schema, slot, members, *own) for own in ends)
