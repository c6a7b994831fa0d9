"""The reason for one row's answer, as an audit gives it."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

from pyrulex.constraints.domain import Domain
from pyrulex.data.values import Array
from pyrulex.results.measured_rules import MainRule
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import in_notebook


@dataclass(frozen=True, eq=False, kw_only=True)
class Reason(IfThen):
    """A rule that explains one row's answer.

    Attributes:
        proven: Whether it is proven for every valid input that meets it. If not, it is measured:
            see its `agreement`.
        minimal: Whether it is also proven that no condition can be dropped.
        domain: The valid inputs, on which the proof holds.
    """

    main: MainRule | None = None
    proven: bool = True
    minimal: bool
    domain: Domain = field(repr=False)

    def covers(self, X: Any) -> Array:
        """Return, for each row of `X`, whether it is a valid input that meets all conditions."""
        covered, codes = self.schema.encode_readable(X)
        covered[covered.copy()] = self.holds(codes) & self.domain.holds(codes)
        return covered

    def __str__(self) -> str:
        return super().__str__() + ("" if self.proven else f" (only measured: {self.evidence})")

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(str(condition))}</li>" for condition in self.conditions)
        if not self.proven:
            return in_notebook(
                f"<p>Only measured: a rule for the answer <b>{escape(self.conclusion)}</b>.</p>"
                f"<ul>{items}</ul><p>It covers {self.evidence}.</p>"
            )
        doubt = "No condition can be dropped." if self.minimal else "Perhaps not minimal."
        return in_notebook(
            f"<p>Proven: the answer is <b>{escape(self.conclusion)}</b> for every valid input"
            f"{' with' if items else '.'}</p><ul>{items}</ul>"
            f"<p>It covers {self.evidence}. {doubt}</p>"
        )
