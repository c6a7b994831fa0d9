"""Proving or refuting a claim about every valid input of an audit."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import Budget
from pyrulex._util.lazy import Lazy
from pyrulex.auditing.claim_rows import ClaimRows
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import conjuncts
from pyrulex.data.schema import Schema
from pyrulex.diagram.nodes import feature_term, formula_term
from pyrulex.diagram.scope import Scope
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.prover.black_box import NO_PROOF
from pyrulex.prover.prover import Prover
from pyrulex.prover.sampling import confirmed
from pyrulex.prover.searching import Outcome
from pyrulex.prover.sums import RankedSums
from pyrulex.results.answers import Verdict

_FIRST_NODES = 2000  # in the search for a valid input, if the constraint has linear conditions


def has_no_input(prover: Prover) -> bool:
    """Tell whether the prover can show that no input is valid."""
    # With linear conditions the search may never end, and it need not succeed.
    budget = Budget(steps=_FIRST_NODES if prover.linear_constraint is not None else inf)
    wanted = prover.wanted(TRUE, budget)
    return prover.searcher(wanted).rules_out(wanted, budget)


def holds(prover: Prover, claim: Constraint, budget: Budget) -> Verdict:
    """Prove or refute that `claim` holds for all valid inputs, and return the verdict.

    A claim that is not refuted is also checked for vacuity: whether it holds whatever the model
    answers.
    """
    formula = prover.formula(claim)
    rows = ClaimRows(prover, formula)
    # Time is kept for the rows beyond the sample that the model has answered. Sampling cannot end
    # early with a proof, so it must also leave time to check for a vacuous claim.
    is_sampled = len(prover.given.codes) < prover.valid.sum()
    part = budget if prover.can_prove and not is_sampled else budget.share(0.8)
    try:
        codes, is_proven = _searched(prover, ~formula, part)
        if codes is None and not is_proven and is_sampled:
            codes = rows.confirmed_row(budget.share(0.8))
        if codes is not None:
            verdict = Verdict("refuted", Lazy(lambda: (rows.example(codes),)))
        else:
            cause = None if prover.can_prove else NO_PROOF
            verdict = Verdict("proven" if is_proven else "undecided", cause=cause)
            if is_proven or not budget.is_spent:
                verdict = _scoped(prover, claim, verdict, budget)
    except LimitError:
        verdict = Verdict("undecided")
    return replace(verdict, find_rows=rows.within)


def _scoped(prover: Prover, claim: Constraint, verdict: Verdict, budget: Budget) -> Verdict:
    """Check whether an unrefuted `claim` is vacuous, and return its updated `verdict`.

    The verdict becomes "vacuous" if the claim holds whatever the model answers, and "undecided" if
    `budget` runs out in that check. If the claim also speaks of values beyond a feature's range, a
    proven verdict notes that the proof stops there.
    """
    schema, domain = prover.schema, prover.domain
    formulas = [prover.formula(conjunct) for conjunct in conjuncts(claim)]
    parts = _linked(conjuncts(domain.formula), {name for f in formulas for name in f.features})
    answers = prover.answers + prover.probabilities
    sums = RankedSums([*formulas, *parts], schema, {f.name for f in answers if not f.discrete})
    names = {name for formula in sums.formulas for name in formula.features}
    inputs = [feature for feature in domain.schema.features if feature.name in names]
    free = [feature for feature in answers if feature.discrete]
    for feature in sums.features:
        is_input = all(name in domain.schema.index for _, name in sums.terms[feature.name])
        (inputs if is_input else free).append(feature)
    ranked = Schema((*inputs, *free))
    terms = [formula_term(formula, ranked) for formula in sums.formulas]
    request = Term(
        "scope",
        list(map(feature_term, inputs)),
        list(map(feature_term, free)),
        terms[: len(formulas)],
        terms[len(formulas) :],
    )
    reply = _without_sums(engine.call(request, budget.seconds), sums)
    for number, formula in enumerate(formulas if reply.name != "vacuous" else (), 1):
        if _needs_search(prover, formula):
            if prover.is_impossible(~formula, budget, any_answer=True):
                reply = Term("vacuous", number, ["sums"])
                break
            if budget.is_spent:
                return Verdict("undecided")
    return Scope(schema, conjuncts(claim), parts, takes_ranges=True).applied(verdict, reply)


def _without_sums(reply: Term, sums: RankedSums) -> Term:
    """Remove auxiliary variables from Prolog's `reply` to a check of a claim for vacuity.

    For that check, `sums` replaced each linear sum in the claim by such a variable. The reply's
    last argument lists the limits on valid inputs to tell the user of, and must name only real
    features.
    """
    *start, items = reply.args
    kept = [own for own in items if isinstance(own, str) or own.args[0] not in sums.terms]
    return Term(reply.name, *start, kept)


def _needs_search(prover: Prover, formula: Constraint) -> bool:
    """Tell whether checking `formula` for vacuity needs a search, and not just Prolog's logic.

    Prolog treats each linear sum as free to take any value. That is not enough if the formula
    mentions the model's answer, and its sums may depend on each other or on a linear constraint.
    """
    if prover.domain.schema.index.keys() >= set(formula.features):
        return False
    if prover.linear_constraint is not None:
        return True
    numbers = [f.name for f in prover.answers + prover.probabilities if not f.discrete]
    sums = RankedSums([formula], prover.schema, numbers).terms.values()
    if not sums or prover.model.task != "value":
        return bool(sums)
    weights = [[sum(w for w, name in terms if name == own) for own in numbers] for terms in sums]
    return bool(np.linalg.matrix_rank(weights) < len(weights))


def _linked(parts: Sequence[Constraint], names: set[str]) -> list[Constraint]:
    """Select the parts of a constraint that involve these features, directly or through other
    parts.
    """
    features, reached = [set(part.features) for part in parts], set(names)
    while more := set().union(*(own for own in features if own & reached)) - reached:
        reached |= more
    return [part for part, own in zip(parts, features, strict=True) if own & reached]


def _searched(prover: Prover, formula: Constraint, budget: Budget) -> Outcome:
    """Search for a valid input that meets `formula`, starting with the rows of X."""
    breaking = prover.given.codes[prover.given_rows(formula)]
    if len(breaking) and prover.can_prove:  # which refutes the claim, whatever bounds would say
        return Outcome(breaking[0])
    wanted = prover.wanted(formula, budget)
    if (row := confirmed(wanted.met, breaking, budget)) is not None:
        return Outcome(row)
    searcher = prover.searcher(wanted)
    return searcher.find(wanted, searcher.space.everything, budget)
