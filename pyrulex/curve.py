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
    """The result of `fidelity_curve`: a tree for each budget, all measured on the same rows."""

    trees: tuple[RuleTree, ...]

    @property
    def points(self) -> list[tuple[int, float, float, float]]:
        """For each tree, (its number of rules, its fidelity, the two ends of a 95% interval)."""
        reports = ((tree.guarantee.rules or 0, tree.report) for tree in self.trees)
        return [(rules, report.fidelity, report.low, report.high) for rules, report in reports]

    def __str__(self) -> str:
        lines = (f"{n:5}  {f:8.3f}  {low:.3f} to {high:.3f}" for n, f, low, high in self.points)
        return "\n".join(["rules  fidelity  95% interval", *lines])

    def plot(self, axes: Any = None) -> Any:
        """Plot fidelity against the number of rules, and return the matplotlib axes.

        New axes are made unless `axes` are given.
        """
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
    """Extract a tree for each of several budgets, to show what more rules gain in fidelity.

    Args:
        model: Any model that `extract` takes.
        X: Its rows. By default a quarter is held out to measure fidelity.
        max_rules: The budgets.
        method: A method of `extract` that gives trees.
        random_state: The seed, which is the same for every tree.
        n_jobs: How many trees to extract at once.
        **options: Further options of `extract`.

    Returns:
        A `Curve`, which prints as a table and can be plotted.

    Example:
        curve = fidelity_curve(model, X, max_rules=[4, 8, 16])
        print(curve)
        tree = curve.trees[1]
    """
    if method in ("auto", "exact"):
        raise InputError("a curve needs a method that gives trees")
    options = {"holdout": 0.25, "random_state": int(random_state), **options}
    trees = tuple(
        spread(partial(extract, model, X, method, **options), max_rules, job_count(n_jobs))
    )
    if not trees or trees[0].report is None:
        raise InputError("a curve needs some budgets, and 30 rows or more to hold some out")
    return Curve(trees)
