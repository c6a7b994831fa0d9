"""Proving or refuting a claim about every valid input of an audit."""

from collections.abc import Sequence

from pyrulex import engine
from pyrulex._util.deadline import Budget
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import conjuncts
from pyrulex.diagram.nodes import feature_term, formula_term
from pyrulex.diagram.scope import Scope
from pyrulex.engine import Term
from pyrulex.prover.prover import Prover, round_example
from pyrulex.results.answers import Verdict


def has_no_input(prover: Prover) -> bool:
    """Tell whether the prover can show that no input is valid."""
    budget = Budget.of(None)
    searcher = prover.searcher(wanted := prover.wanted(TRUE, budget))
    return searcher.find(wanted, searcher.space.everything, budget, confirm=False).proven


def holds(prover: Prover, claim: Constraint, budget: Budget) -> Verdict:
    """Search for an input that breaks the claim and, if none is found, check whether it is vacuous.

    Returns the verdict, or raises a LimitError if Prolog runs out of the budget's time.
    """
    verdict = _searched(prover, ~prover.formula(claim), budget)
    if verdict.status == "refuted" or (not verdict and budget.is_spent):
        return verdict
    return _scoped(prover, claim, verdict, budget)


def _scoped(prover: Prover, claim: Constraint, verdict: Verdict, budget: Budget) -> Verdict:
    """Ask Prolog whether an unrefuted claim is vacuous and which ranges limit its proof."""
    schema, domain = prover.schema, prover.domain
    formulas = [prover.formula(conjunct) for conjunct in conjuncts(claim)]
    names = {name for formula in formulas for name in formula.features}
    parts = _linked(conjuncts(domain.formula), names)
    names.update(name for part in parts for name in part.features)
    request = Term(
        "scope",
        [feature_term(feature) for feature in domain.schema.features if feature.name in names],
        [feature_term(feature) for feature in prover.answers],
        [formula_term(formula, schema) for formula in formulas],
        [formula_term(part, schema) for part in parts],
    )
    scope = Scope(schema, conjuncts(claim), parts, takes_ranges=True)
    return scope.applied(verdict, engine.call(request, budget.seconds))


def _linked(parts: Sequence[Constraint], names: set[str]) -> list[Constraint]:
    """Select the parts of a constraint that involve these features, directly or through other
    parts.
    """
    features, reached = [set(part.features) for part in parts], set(names)
    while more := set().union(*(own for own in features if own & reached)) - reached:
        reached |= more
    return [part for part, own in zip(parts, features, strict=True) if own & reached]


def _searched(prover: Prover, formula: Constraint, budget: Budget) -> Verdict:
    """Search for a valid input that meets `formula`, a claim's negation, and return the claim's
    verdict.
    """
    breaking = prover.given.codes[prover.given_rows(formula)]
    if len(breaking):  # a row of X refutes the claim, whatever the bounds would say
        return Verdict("refuted", prover.row(breaking[0]))
    wanted = prover.wanted(formula, budget)
    searcher = prover.searcher(wanted)
    codes, proven = searcher.find(wanted, searcher.space.everything, budget)
    if codes is None:
        return Verdict("proven" if proven else "undecided")
    short = round_example(prover.space, codes, lambda rows: wanted.met(rows, False))
    is_new = short is not codes and wanted.met(short[None], True)[0]
    return Verdict("refuted", prover.row(short if is_new else codes))
