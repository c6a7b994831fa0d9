"""Which rows of X, and what share of the valid inputs, break a claim about a diagram."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import Among, Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import Nodes, output_key
from pyrulex.engine import Term
from pyrulex.errors import LimitError
from pyrulex.results.affected_rows import AffectedRows
from pyrulex.results.pairing import Pairing
from pyrulex.results.row_search import Checked, DataRows, RowSearch, premise_of

_COMBINATIONS = 100_000  # of several features' values, up to which all are tried on each row


class BreakingRows(RowSearch):
    """Finds the rows of X that break `claim`, a resolved formula over features and output keys."""

    def __init__(self, data: DataRows, nodes: Nodes, claim: Constraint) -> None:
        super().__init__(data)
        self.nodes, self.claim = nodes, claim
        outputs = (Feature.boolean(output_key(k)) for k in range(len(nodes.roots)))
        self._schema = Schema((*nodes.schema.features, *outputs))

    def check(self, positions: Array, budget: Budget) -> Checked:
        codes = self.data.codes[positions]
        relevant, breaks = (
            self._holds(own, codes) for own in (premise_of(self.claim), ~self.claim)
        )
        return Checked(relevant.max(axis=0), breaks.min(axis=0), breaks.max(axis=0))

    def refutes(self, codes: Array) -> Array:
        """Return a mask of the encoded inputs that are valid, and surely break the claim."""
        return is_valid(self.nodes, codes) & self._holds(~self.claim, codes).all(axis=0)

    def _holds(self, formula: Constraint, codes: Array) -> Array:
        """Evaluate a formula on encoded inputs, for each answer that an uncovered one may have.

        The result has a row for each such answer: any one class, even one that no rule gives.
        """
        nodes, count = self.nodes, len(self.nodes.roots)
        active, is_open = nodes.evaluate(codes), nodes.holds(nodes.undecided, codes)
        guesses = np.eye(count + 1, count) if is_open.any() else np.zeros((1, count))
        tables = (np.c_[codes, np.where(is_open[:, None], own, active)] for own in guesses)
        return np.array([formula.holds(Rows(self._schema, table)) for table in tables])


class PairedRows(AffectedRows):
    """Finds the rows of X that are in a pair which breaks a claim, by trying every other cell."""

    def __init__(self, data: DataRows, nodes: Nodes, pairing: Pairing, is_proven: bool) -> None:
        self.nodes, self.where = nodes, pairing.claim.where
        super().__init__(data, pairing, pairing.variants(self._values, _COMBINATIONS))
        self.is_proven = is_proven

    def admits(self, codes: Array) -> Array:
        return is_valid(self.nodes, codes) & self.where.holds(Rows(self.nodes.schema, codes))

    def decide(self, codes: Array) -> Array:
        active = self.nodes.evaluate(codes)
        return active.argmax(axis=1) if self.nodes.classes else active

    def has_answer(self, codes: Array) -> Array:
        return ~self.nodes.holds(self.nodes.undecided, codes)

    def may_break(self, rows: Array, others: Array) -> Array:
        def guesses(codes: Array) -> list[Array]:
            """Fill in each class, and one that no rule gives, where an input has no answer."""
            is_answered, decided = self.has_answer(codes), self.decide(codes)
            return [np.where(is_answered, decided, k) for k in range(len(self.nodes.roots) + 1)]

        both = product(guesses(rows), guesses(others))
        return np.any([self.pairing.breaks(rows, others, *own) for own in both], axis=0)

    def _values(self, feature: Feature) -> tuple[Array, bool]:
        """List a value from each of a feature's cells, and from each side of `where`'s bounds."""
        ends: list[float] = []

        def note(test: Constraint) -> Constraint:
            if isinstance(test, Interval) and test.name == feature.name:
                ends.extend(code for _, code in test.code_comparisons(feature))
            elif isinstance(test, Among) and test.name == feature.name:
                ends.extend(map(feature.code, test.values))
            return test

        if feature.range is None:
            return feature.cell_codes, True
        self.where.substitute(note)
        if self.nodes.undecided:  # where no rule applies, two values of one cell may differ
            ends.extend(filter(np.isfinite, (*feature.cuts, *feature.range)))
        near = np.r_[ends, np.nextafter(ends, np.inf), np.nextafter(ends, -np.inf)]
        near = np.r_[np.floor(near), np.ceil(near)] if feature.whole else near
        return np.unique(np.r_[feature.cell_codes, near[feature.admits(near)]]), True


def is_valid(nodes: Nodes, codes: Array) -> Array:
    """Return a mask of the encoded inputs that meet a diagram's ranges and constraint."""
    return nodes.schema.in_range(codes) & nodes.holds(nodes.valid, codes)


@dataclass
class AffectedInputs:
    """The inputs that belong to a pair that refutes an independence or monotonicity claim.

    Prolog builds their diagram in reply to `question`. That costs more than the verdict, so it is
    done on first use, and not at all if the claim is `proven`.
    """

    nodes: Nodes
    question: Term
    proven: bool
    found: Nodes | None = None

    def _diagram(self, timeout: float | None) -> Nodes:
        if self.found is None:
            flat = self.nodes.ask(self.question, timeout)
            self.found = Nodes.from_term(flat, self.nodes.schema, classes=True)
        return self.found

    def share(self, timeout: float) -> tuple[float, float]:
        """Bound the share of valid inputs on which the independence claim fails.

        These are the inputs whose answer can be changed by the claim's feature alone. Returns
        (lower, upper), which are 0 and 1 if `timeout` seconds pass first.
        """
        if self.proven:
            return 0.0, 0.0
        try:
            with self.nodes.timed(timeout):
                low, high = self._diagram(None).ask(Term("share", output_key(0)))
        except LimitError:
            return 0.0, 1.0
        return low, high
