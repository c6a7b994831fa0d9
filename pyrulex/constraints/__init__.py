"""Constraints as data: formulas over the inputs, which also serve as the conditions of rules.

>>> print(at_most(1, ["a", "b"]) & ~var("c") | (var("odor") == "f"))
at most 1 of (a, b) and not c or odor = f
"""

from pyrulex.constraints.arithmetic import p
from pyrulex.constraints.builders import (
    at_least,
    at_most,
    exactly,
    iff,
    implies,
    observed,
    one_hot,
    within,
)
from pyrulex.constraints.formula import FALSE, TRUE, Constraint, all_of, any_of, var, word
from pyrulex.constraints.terms import as_constraint, parse
from pyrulex.data.values import MISSING, OTHER

__all__ = [
    "FALSE",
    "MISSING",
    "OTHER",
    "TRUE",
    "Constraint",
    "all_of",
    "any_of",
    "as_constraint",
    "at_least",
    "at_most",
    "exactly",
    "iff",
    "implies",
    "observed",
    "one_hot",
    "p",
    "parse",
    "var",
    "within",
    "word",
]
