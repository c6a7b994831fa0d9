"""How faithful a tree is, measured on rows that its fit did not use."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from pyrulex.constraints import word
from pyrulex.result import r_squared
from pyrulex.rules import IfThen
from pyrulex.schema import Array, label_array
from pyrulex.tree.ruletree import RuleTree


@dataclass(frozen=True)
class Share:
    """A fidelity on so many rows, with its 95% interval."""

    fidelity: float
    low: float
    high: float
    rows: int

    @classmethod
    def of(cls, agreeing: Array) -> Share:
        """Wilson's interval."""
        n, p, z = len(agreeing), float(agreeing.mean()), 1.96
        centre = (p + z * z / (2 * n)) / (1 + z * z / n)
        radius = z * sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n)
        return cls(p, max(0.0, min(p, centre - radius)), min(1.0, max(p, centre + radius)), n)

    @classmethod
    def of_values(cls, wanted: Array, found: Array) -> Share:
        """R², with a bootstrap interval."""
        draws = np.random.default_rng(0).integers(len(wanted), size=(400, len(wanted)))
        low, high = np.quantile([r_squared(wanted[d], found[d]) for d in draws], [0.025, 0.975])
        return cls(r_squared(wanted, found), float(low), float(high), len(wanted))


@dataclass(frozen=True)
class Report(Share):
    """`per_class` has, for each label that the model gave, the fidelity on those rows."""

    per_class: tuple[tuple[Any, Share], ...] = ()

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Report:
        def numbers(entry: dict[str, Any]) -> tuple[float, float, float, int]:
            return (
                float(entry["fidelity"]),
                float(entry["low"]),
                float(entry["high"]),
                int(entry["rows"]),
            )

        return cls(*numbers(fields), tuple((k, Share(*numbers(s))) for k, s in fields["per_class"]))


def assess(tree: RuleTree, method: str, codes: Array, wanted: Array) -> None:
    """Record on the tree how well it gives the model's answers, `wanted`, on held-out rows."""
    flat = tree.flat()
    paths, _ = flat.path_counts()
    size = f"{paths:,} rule{'s' * (paths > 1)} by {method}"
    terms = [len(test.args[0]) if test.op == "linear" else 1 for test in flat.graph.tests]
    if sum(terms) > len(terms):
        size += f", with {sum(terms):,} terms in all tests"
    if not len(codes):
        return tree.claim(
            method, [f"Approximate: {size}. There were too few rows to measure fidelity."]
        )
    found = label_array(flat.answers)[flat.walk(codes)]
    unseen = f"{len(codes):,} rows that the fit did not use"
    if tree.num_of_classes:
        agreeing = found == wanted
        groups = ((label, agreeing[wanted == label]) for label in tree.labels or ())
        report = Report(
            **vars(Share.of(agreeing)),
            per_class=tuple((k, Share.of(g)) for k, g in groups if len(g)),
        )
        classes = [
            f"{word(k)}: {s.fidelity:.0%} ({s.low:.0%} to {s.high:.0%})"
            for k, s in report.per_class
        ]
        lines = [
            f"They agree with the model on {report.fidelity:.1%} of {unseen} "
            f"(95% interval {report.low:.1%} to {report.high:.1%}).",
            f"By the model's class, {'; '.join(classes[:10])}{'; ...' * (len(classes) > 10)}.",
        ]
    else:
        report = Report(**vars(Share.of_values(wanted, found)))
        lines = [
            f"R² against the model is {report.fidelity:.3f} on {unseen} "
            f"(95% interval {report.low:.3f} to {report.high:.3f})."
        ]
    evidence = {
        str(IfThen(conditions, flat.answers[leaf], tree.schema)): (
            len(rows),
            float(agreeing[rows].mean()) if tree.num_of_classes else None,
        )
        for conditions, leaf, rows in flat.paths(codes)
    }
    tree.claim(method, [f"Approximate: {size}.", *lines], evidence=evidence, report=report)
