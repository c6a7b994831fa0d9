"""An audit's verdict on a claim of independence or monotonicity, with its rows and its example."""

from functools import partial
from typing import Any

from pyrulex._util.deadline import Budget
from pyrulex._util.lazy import Lazy
from pyrulex.auditing.affected_rows import SearchedRows
from pyrulex.auditing.near_examples import near_rows
from pyrulex.auditing.pairs import Pairs
from pyrulex.auditing.sampled_pairs import SampledPairs
from pyrulex.auditing.share import affected_share
from pyrulex.constraints import TRUE
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.prover.black_box import NO_PROOF, refusal
from pyrulex.prover.prover import Prover, round_example
from pyrulex.prover.sampling import confirmed
from pyrulex.results.answers import PairVerdict
from pyrulex.results.examples import EXAMPLE_SECONDS, Example
from pyrulex.results.pairing import PairClaim
from pyrulex.results.ties import tied_features


def pairs_for(prover: Prover, claim: PairClaim, favourable: Any = None) -> Pairs:
    """Check a claim about pairs against the model, and make the search for a pair that breaks it.

    A black box gets a sampling search, which can only refute.
    """
    return (Pairs if prover.can_prove else SampledPairs)(prover, claim, favourable)


def pair_verdict(pairs: Pairs, budget: Budget) -> PairVerdict:
    """Prove or refute the claim of `pairs`. The verdict is undecided if the budget runs out."""
    prover, pairing, rows = pairs.prover, pairs.pairing, SearchedRows(pairs)
    is_independence = pairing.rising is None
    make = partial(
        PairVerdict,
        ignores_rounding=prover.can_prove,
        find_rows=rows.within,
        find_share=partial(_share, pairs, rows) if pairing.has_share else None,
        find_tied=Lazy(partial(tied_features, pairing, prover.rows)) if is_independence else None,
    )
    try:
        is_limited = pairing.claim.where != TRUE or pairing.partners is not None
        has_pair = pairs.has_pair(budget.share(0.5)) if is_limited else True
        if has_pair is False:
            rows.is_proven = True
            return make("vacuous", cause=pairing.without_pairs())
        codes, is_proven = pairs.find(budget.share(0.9))
    except LimitError:
        codes, is_proven = None, False
    if codes is None and not is_proven and (own := _from_row(pairs, rows, budget)) is not None:
        codes = own[1]
    if codes is not None:
        return make("refuted", Lazy(partial(_example, pairs, rows, codes)))
    rows.is_proven = is_proven
    status: Any = "proven" if is_proven and has_pair else "undecided"
    return make(status, cause=None if prover.can_prove else NO_PROOF)


def _share(pairs: Pairs, rows: SearchedRows, timeout: float) -> tuple[float, float]:
    """Bound the share of the valid inputs whose answer the one feature under test can change."""
    if not pairs.prover.can_prove:
        raise refusal(pairs.prover, "a share needs", "use the verdict's rows")
    if rows.is_proven:
        return 0.0, 0.0
    return affected_share(pairs.prover, pairs.domain, pairs.slots[0], timeout)


def _from_row(pairs: Pairs, rows: SearchedRows, budget: Budget) -> tuple[int, Array] | None:
    """Find a row of X and a near partner that break the claim, as the model itself confirms.

    Returns the row's position and the encoded pair, or None if none is found within the budget.
    """
    for position, trials in rows.example_pairs(budget):
        if (found := confirmed(pairs.met, trials, budget)) is not None:
            second = list(range(len(pairs.domain.schema), len(found)))
            short = round_example(pairs.space, found, lambda own: pairs.met(own, False), second)
            return position, short if pairs.met(short[None], True)[0] else found
    return None


def _example(pairs: Pairs, rows: SearchedRows, found: Array) -> tuple[Example, ...]:
    """Choose the pair to show: a row of X with a partner, or else a small change of a row.

    `found` is the encoded pair that the search gave.
    """
    prover, pairing, budget = pairs.prover, pairs.pairing, Budget.of(EXAMPLE_SECONDS)
    if (chosen := _from_row(pairs, rows, budget.share(0.6))) is None:
        blocks = pairing.moving([slot.features for slot in prover.space.slots])
        extended = partial(pairing.as_pairs, like=found)
        positions, moved = near_rows(
            prover, pairs.space, found, pairs.met, budget, extended, blocks
        )
        chosen = positions[0], moved[0]
    return rows.examples(*chosen, lambda codes: prover.label(prover.decide(codes[None], True)))
