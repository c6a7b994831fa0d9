"""Names for formulas, as a policy defines them. Prolog unfolds them, as it does `concept/2`."""

from collections.abc import Mapping

from pyrulex import engine
from pyrulex.constraints.formula import Constraint
from pyrulex.constraints.terms import from_term
from pyrulex.engine import Term


def unfolded(text: str, definitions: Mapping[str, str]) -> Constraint:
    """Read a formula from text, with each name in `definitions` replaced by its own formula.

    Definitions may use each other. A circular one raises an InputError.
    """
    listed = [Term("-", name, formula) for name, formula in definitions.items()]
    return from_term(engine.call(Term("unfold", text, listed)))
