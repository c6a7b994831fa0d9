"""The points that each feature gives by itself, as data and as a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np

from pyrulex.constraints.formula import Among, Compound, Constraint, Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, require
from pyrulex.results.guarantee import some
from pyrulex.results.spelling import answer_text
from pyrulex.scorecard.card import Card, CardTerm

_NAMED = 3  # values that the label of the largest group names at most


@dataclass(frozen=True, eq=False)
class FeatureCurve:
    """The points that one feature gives by itself, as a function of its value.

    Attributes:
        feature: The feature's name.
        values: Its categories, or the corners of the curve for a number. A number at which the
            curve jumps is listed several times.
        points: For each of the values, the points of each score.
        line: Whether the curve is a straight line between consecutive values, as for a number.
        gap: The points for a missing number or flag, or None if it cannot be missing.
        joint: How many terms are left out because they also read another feature.
    """

    feature: str
    values: tuple[Any, ...]
    points: Array
    line: bool
    gap: Array | None
    joint: int

    def groups(self) -> list[tuple[str, tuple[float, ...]]]:
        """Return (label, points) for each group of a category's values that get equal points.

        The largest group comes last as "any other", unless it has few values.
        """
        alike: dict[tuple[float, ...], list[str]] = {}
        for value, points in zip(self.values, self.points.tolist(), strict=True):
            alike.setdefault(tuple(points), []).append(answer_text(value))
        largest = max(alike, key=lambda points: len(alike[points]))
        if len(alike[largest]) > _NAMED:
            del alike[largest]
            alike[largest] = ["any other" if alike else "any value"]
        return [(some(names), points) for points, names in alike.items()]


def breakpoints(condition: Constraint, feature: Feature) -> list[float]:
    """Return the encoded values of the feature at which the condition's truth may change."""
    match condition:
        case Interval(feature.name):
            return [code for _, code in condition.code_comparisons(feature)]
        case Among(feature.name, values):
            return [code for code in map(feature.code, values) if code == code]
        case Compound(parts):
            return [code for part in parts for code in breakpoints(part, feature)]
    return []


def curve_of(card: Card, name: str, spans: Mapping[str, tuple[float, float]]) -> FeatureCurve:
    """Compute the points that the feature `name` gives by itself, as a function of its value.

    `spans` maps each numeric feature to the range of values to cover.
    """
    feature, width = card.schema[name], len(card.base)
    reading = [term for term in card.terms if name in term.features]
    terms = tuple(term for term in reading if term.features == (name,))
    own = Card((0.0,) * width, terms, 1.0, Schema((feature,)), card.labels)

    def points(codes: Any) -> Array:
        return own.totals(np.array(codes, float)[:, None])

    shown = asked = feature.codes
    if not feature.discrete:
        shown, asked = _corners(feature, own.terms, spans.get(name, ()))
    values = tuple(map(feature.value, shown.tolist()))
    gap = points([np.nan])[0] if feature.gap_is_nan else None
    joint = len(reading) - len(own.terms)
    return FeatureCurve(name, values, points(asked), not feature.discrete, gap, joint)


def _corners(
    feature: Feature, terms: Sequence[CardTerm], span: Sequence[float]
) -> tuple[Array, Array]:
    """Find the corners of the piecewise linear curve of points that `terms` give a numeric feature.

    `span` is the range of values to cover, and may be empty. Returns the x of each corner, and the
    x at which to evaluate the scorecard for it. A jump has three corners with the same x, which are
    evaluated just below it, at it and just above it.
    """
    jumps = {code for term in terms for c in term.conditions for code in breakpoints(c, feature)}
    corners = {*jumps, *(term.slope.knot for term in terms if term.slope), *span} or {0.0}
    if not span:
        room = (max(corners) - min(corners)) / 4 or 1
        corners |= {min(corners) - room, max(corners) + room}
    pairs = [
        (code, np.nextafter(code, side))
        for code in sorted(corners)
        for side in ((-np.inf, code, np.inf) if code in jumps else (code,))
    ]
    shown, asked = np.array(pairs, float).T
    return shown, asked


def plot_curves(curves: Sequence[FeatureCurve], names: Sequence[str]) -> Any:
    """Return a matplotlib figure with a panel for each curve. `names` label the scores."""
    if not curves:
        raise InputError("the scorecard has no terms, so there is nothing to plot")
    columns = min(4, len(curves))
    lines = ceil(len(curves) / columns)
    figure, panels = require("matplotlib.pyplot", "plots").subplots(
        lines,
        columns,
        sharey=True,
        squeeze=False,
        figsize=(3.2 * columns, 2.8 * lines),
        layout="constrained",
    )
    for axes, curve in zip(panels.flat, curves, strict=False):
        axes.axhline(0, color="0.8", linewidth=0.8)
        (_draw_line if curve.line else _draw_bars)(axes, curve, names)
        for k, level in enumerate(() if curve.gap is None else curve.gap):
            axes.axhline(level, color=f"C{k}", linestyle=":")
        notes = ["dotted: if missing"] * (curve.gap is not None)
        notes += [f"without {curve.joint} joint term{'s' * (curve.joint > 1)}"] * (curve.joint > 0)
        axes.set_title(curve.feature, parse_math=False)
        axes.set_xlabel("; ".join(notes))
    for axes in panels.flat[len(curves) :]:
        axes.remove()
    figure.supylabel("points")
    if len(names) > 1:
        handles = panels[0, 0].get_legend_handles_labels()[0]
        for text in figure.legend(handles, names, loc="outside right upper").get_texts():
            text.set_parse_math(False)
    return figure


def _draw_line(axes: Any, curve: FeatureCurve, names: Sequence[str]) -> None:
    axes.plot(curve.values, curve.points, label=["score"] * len(names))
    if isinstance(curve.values[0], int | float):
        axes.locator_params(axis="x", nbins=4)
    else:  # dates are long
        axes.tick_params(axis="x", labelrotation=45)


def _draw_bars(axes: Any, curve: FeatureCurve, names: Sequence[str]) -> None:
    """Draw a bar for each of a category's groups of values; `names` has one name for each score."""
    groups = curve.groups()
    labels, points = [fill(label, 24) for label, _ in groups], np.array([own for _, own in groups])
    places, width = np.arange(len(labels)), 0.8 / len(names)
    for k, heights in enumerate(points.T):
        axes.bar(places - 0.4 + (k + 0.5) * width, heights, width, label="score")
    axes.set_xticks(places, labels, rotation=45, ha="right", parse_math=False)
