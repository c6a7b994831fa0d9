"""Whether a claim holds on every valid input."""

from typing import Any

from pyrulex.constraints import TRUE
from pyrulex.errors import LimitError
from pyrulex.prover.prover import Prover, tidy
from pyrulex.prover.searching import Budget
from pyrulex.rules.answers import Verdict


def has_no_input(prover: Prover) -> bool:
    """Whether it is proven that no input is valid."""
    budget = Budget.of(None)
    searcher = prover.searcher(wanted := prover.wanted(TRUE, budget))
    return searcher.find(wanted, searcher.space.everything, budget, confirm=False).proven


def holds(prover: Prover, claim: Any, budget: Budget) -> Verdict:
    formula = ~prover.formula(claim)
    try:
        wanted = prover.wanted(formula, budget)
    except LimitError:
        return Verdict("undecided")
    searcher = prover.searcher(wanted)
    codes, proven = searcher.find(wanted, searcher.space.everything, budget)
    if codes is None:
        return Verdict("proven" if proven else "undecided")
    short = tidy(prover.domain.schema, codes, lambda rows: wanted.met(rows, False))
    is_new = short is not codes and wanted.met(short[None], True)[0]
    return Verdict("refuted", prover.row(short if is_new else codes))
