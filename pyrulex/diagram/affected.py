"""The inputs that belong to a pair that refutes a claim: which rows of X, and what share."""

from dataclasses import dataclass

from pyrulex.diagram.nodes import Nodes, output_key
from pyrulex.engine import Term
from pyrulex.errors import LimitError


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
