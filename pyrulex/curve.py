"""Fidelity against the number of rules, to choose a budget by."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyrulex._util.parallel import job_count, spread
from pyrulex.errors import InputError, require
from pyrulex.extraction import extract
from pyrulex.tree import RuleTree


@dataclass(frozen=True)
class Curve:
    """A tree for each budget. All were measured on the same held-out rows."""

    trees: tuple[RuleTree, ...]

    @property
    def points(self) -> list[tuple[int, float, float, float]]:
        """(rules, fidelity, low, high) for each tree, with the 95% interval."""
        reports = ((tree.guarantee.rules or 0, tree.report) for tree in self.trees)
        return [(rules, report.fidelity, report.low, report.high) for rules, report in reports]

    def __str__(self) -> str:
        lines = (f"{n:5}  {f:8.3f}  {low:.3f} to {high:.3f}" for n, f, low, high in self.points)
        return "\n".join(["rules  fidelity  95% interval", *lines])

    def plot(self, axes: Any = None) -> Any:
        """Draw on matplotlib axes, or on new ones, and return them."""
        axes = axes or require("matplotlib.pyplot", "plots").subplots(layout="constrained")[1]
        rules, fidelity, low, high = zip(*sorted(self.points), strict=True)
        axes.fill_between(rules, low, high, alpha=0.2, label="95% interval")
        axes.plot(rules, fidelity, marker="o", label="fidelity")
        axes.set_xscale("log", base=2)
        axes.set_xticks(rules, map(str, rules))
        axes.set(xlabel="rules", ylabel=f"fidelity on {self.trees[0].report.rows:,} held-out rows")
        axes.legend()
        return axes


def fidelity_curve(
    model: Any,
    X: Any,
    max_rules: Iterable[int] = (2, 4, 8, 16, 32, 64),
    method: str = "distil",
    random_state: int = 0,
    n_jobs: int | None = 1,
    **options: Any,
) -> Curve:
    """Extract a tree for each budget. The other options are those of `extract`."""
    if method in ("auto", "exact"):
        raise InputError("a curve needs a method that gives trees")
    options = {"holdout": 0.25, "random_state": int(random_state), **options}
    trees = tuple(
        spread(partial(extract, model, X, method, **options), max_rules, job_count(n_jobs))
    )
    if not trees or trees[0].report is None:
        raise InputError("a curve needs some budgets, and 30 rows or more to hold some out")
    return Curve(trees)
