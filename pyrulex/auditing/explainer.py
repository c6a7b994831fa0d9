"""The reason for one row's answer: proven for a network, and measured for a black box."""

from pyrulex._util.deadline import Budget
from pyrulex.auditing import reasons
from pyrulex.auditing.measured_rule import measured_rule
from pyrulex.data.values import Array
from pyrulex.results.reason import Reason


class RowExplainer(reasons.Explainer):
    """Finds reasons for the rows of any model."""

    def explain(self, codes: Array, budget: Budget, within: float | None) -> Reason:
        """Find a reason for the encoded row `codes`, which is proven if the model allows that."""
        if not self.prover.can_prove:
            return measured_rule(self, codes, budget, within)
        return super().explain(codes, budget, within)


Explainer = RowExplainer
