"""The inputs that belong to a pair that refutes a claim: which rows of X, and what share."""

from dataclasses import dataclass

import numpy as np

from pyrulex._util.deadline import TimeUp
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import Nodes, output_key
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError, UndecidedError, listing
from pyrulex.results.answers import FoundRows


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

    def among(self, codes: Array | None, timeout: float | None) -> FoundRows:
        """Find the rows whose answer one feature changes, against independence or monotonicity.

        Returns a `FoundRows` with a flag for each of the encoded rows `codes`; an invalid row's
        flag is false. If `timeout` seconds pass first, all flags are masked.
        """
        if codes is None:
            raise InputError(
                "this diagram has no rows: it was made without X, or loaded from a file, "
                "which never keeps them"
            )
        if self.proven:
            return FoundRows.of(np.zeros(len(codes), bool))
        try:
            affected = self._diagram(timeout)
        except TimeUp:
            none = np.zeros(len(codes), bool)
            return FoundRows(np.ma.array(none, mask=True), none)
        if left_open := np.flatnonzero(affected.holds(affected.undecided, codes)).tolist():
            raise UndecidedError(
                f"the rows {listing(left_open)} are undecided: whether they are one of such a "
                "pair depends on inputs without an answer"
            )
        return FoundRows.of(affected.holds(affected.roots[0], codes))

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
