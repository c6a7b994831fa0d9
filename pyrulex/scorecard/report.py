"""A scorecard in HTML: the sections of its report, and its display in a notebook."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from html import escape
from typing import Any

import numpy as np

from pyrulex.constraints import all_of, word
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import magnitude
from pyrulex.data.values import Array
from pyrulex.results.export.report.form import ReasonScript, form_around
from pyrulex.results.export.report.notebook import notebook
from pyrulex.results.export.report.page import Section, asset, paragraphs
from pyrulex.results.export.report.program import Program
from pyrulex.results.export.report.trust import bounded, inputs_section, trust_section
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.spelling import answer_text, plural
from pyrulex.scorecard.card import Card, numeral
from pyrulex.scorecard.curves import FeatureCurve

_MOST_COLUMNS = 3  # with more classes, a term lists just those that it gives points
_INKS = ("#2f66a8", "#c9600a", "#2e8b57", "#c0392b", "#7a52b3", "#7d5a44", "#c2479b", "#4a5565")
_DASHES = ("none", "6 3", "2 2", "8 2 2 2")
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 292, 8, 128


def card_sections(
    card: Card, guarantee: Guarantee, curves: Iterable[FeatureCurve], usual: Array, prefix: str
) -> list[Section]:
    """Return the sections of a scorecard's report.

    Args:
        card: The table of points.
        guarantee: What was measured about it.
        curves: The curve of each feature.
        usual: The mean multiplier of each term over X.
        prefix: The start of each section's HTML id.
    """
    explainer = ReasonScript("explainCard", asset(__package__, "reason.js"))
    form = form_around(
        card.validity, guarantee, partial(_form_data, card, usual), explainer, prefix, table="card"
    )
    return [
        trust_section(guarantee, prefix),
        _points_section(card, prefix),
        _curves_section(card, curves, prefix),
        form,
        inputs_section(guarantee, card.schema, prefix),
    ]


def card_notebook(card: Card, claims: Iterable[str]) -> str:
    """Return the HTML that a notebook shows: the sentences `claims` above the table of points."""
    names = card.score_names
    rows = ([*(numeral(p, True) for p in points), words] for points, words in card.entries)
    return notebook([*claims, card.instructions], [*names, "term"], rows, (), range(len(names)))


def _form_data(card: Card, usual: Array, program: Program) -> dict[str, Any]:
    """Describe the scorecard as JSON for reason.js, the script that explains a row in the report.

    `usual` has how often an average row gets each term's points. The terms' conditions are added to
    `program`, and the JSON refers to them by number.
    """
    program.used.update(card.features)
    terms = [
        {
            "holds": program.number(all_of(term.conditions)),
            "points": term.points,
            "slope": term.slope
            and vars(term.slope) | {"feature": card.schema.index[term.slope.feature]},
            "text": term.worded(card.schema),
            "features": " with ".join(term.features),
        }
        for term in card.terms
    ]
    unit = None if card.decimals is None else float(10**card.decimals)
    labels = list(map(answer_text, card.labels))
    return {
        "base": card.base,
        "terms": terms,
        "usual": usual.tolist(),
        "unit": unit,
        "labels": labels,
    }


def _points_section(card: Card, prefix: str) -> Section:
    """Return the report's section with the table of points."""
    names = _names(card)
    several, listed = len(names) > 1, len(names) > _MOST_COLUMNS

    def cells(points: Sequence[float]) -> str:
        pairs = [(escape(n), numeral(p, True)) for n, p in zip(names, points, strict=True)]
        if not listed:
            return "".join(f'<td class="number" data-name="{n}">{p}</td>' for n, p in pairs)
        chips = (f'<span class="label">{n}: <b>{p}</b></span>' for n, p in pairs if p != "0")
        return f'<td class="text">{" ".join(chips) or "0"}</td>'

    def line(points: str, term: str) -> str:
        """Join the two HTML parts of a scorecard's table row: its `points` and its `term`.

        The points come first, unless there is a column of points for each class.
        """
        return term + points if several else points + term

    head = "".join(f'<th class="number text">{escape(name)}</th>' for name in names)
    marks = ["", *(f' data-term="{k}"' for k in range(len(card.terms)))]
    used = set(card.features)
    absent = [name for name in card.schema.names if name not in used]
    parts = [
        paragraphs([card.instructions]),
        f'<table class="card compact{" stack" * several}"><thead><tr>',
        line("<th>points of each class</th>" if listed else head, "<th>term</th>"),
        "</tr></thead><tbody>",
        *(
            f"<tr{mark}>"
            + line(cells(points), f'<td class="text wide">{escape(words)}</td>')
            + "</tr>"
            for mark, (points, words) in zip(marks, card.entries, strict=True)
        ),
        "</tbody></table>",
        paragraphs([f"Not on the card, though the model may use them: {bounded(absent)}."], "note")
        * bool(absent),
    ]
    return Section(f"{prefix}card", "Scorecard", "\n".join(parts))


def _curves_section(card: Card, curves: Iterable[FeatureCurve], prefix: str) -> Section:
    """Return the HTML report's section with a chart of each feature's points.

    The features whose points vary most come first. `prefix` starts the section's HTML id.
    """
    curves = list(curves)
    joint = [curve.feature for curve in curves if not _levels(curve).any()]
    curves = [curve for curve in curves if _levels(curve).any()]
    curves.sort(key=lambda curve: -np.ptp(_levels(curve), axis=0).max())
    every = np.concatenate([[0.0], *(_levels(curve).ravel() for curve in curves)])
    scale = float(every.min()), float(every.max())
    note = "The points that each feature gives by itself, all on one scale."
    if len(card.labels) == 2:
        note += f" More points favour {word(card.labels[1])}."
    figures = "\n".join(_figure(card, curve, scale) for curve in curves)
    html = paragraphs([note if curves else "No feature gives points by itself."])
    html += f'<div class="curves">{figures}</div>'
    if joint:
        html += paragraphs(
            [f"These give points only together with other features: {bounded(joint)}."], "note"
        )
    return Section(f"{prefix}curves", "Points by feature", html)


def _names(card: Card) -> Sequence[str]:
    """Return the headings of a scorecard's columns: unquoted class names, or just "points"."""
    return list(map(answer_text, card.labels)) if len(card.labels) > 2 else card.score_names


def _levels(curve: FeatureCurve) -> Array:
    """Return all the y values (scorecard points) in a feature's chart, to scale its axis.

    They include the points for a missing value, if the feature can have one.
    """
    return curve.points if curve.gap is None else np.vstack([curve.points, curve.gap])


def _short(number: float, signed: bool = False) -> str:
    """Write a number with at most four significant digits, for a chart."""
    rounded = float(f"{number:.4g}")
    return (
        numeral(rounded, signed) if 1e-4 <= abs(rounded) < 1e7 or not rounded else f"{number:.3g}"
    )


def _figure(card: Card, curve: FeatureCurve, scale: tuple[float, float]) -> str:
    names = _names(card)
    notes = []
    if curve.line:
        chart = _lines(curve, card.schema[curve.feature], names, scale)
    else:
        chart = _bars(curve, names, scale)
    if curve.gap is not None:
        points = (
            _short(p, True) + f" for {name}" * (len(names) > 1)
            for name, p in zip(names, curve.gap, strict=True)
            if p
        )
        notes.append(f"If missing: {', '.join(points) or 0}.")
    if curve.joint:
        notes.append(f"Not drawn: {plural(curve.joint, 'term')} shared with other features.")
    caption = f"<figcaption>{escape(curve.feature)}</figcaption>"
    return f"<figure>{caption}{chart}{paragraphs([' '.join(notes)], 'note')}</figure>"


def _bars(curve: FeatureCurve, names: Sequence[str], scale: tuple[float, float]) -> str:
    low, high = scale
    several = len(names) > 1
    levels = [
        (label + f", for {names[k]}" * (several and any(points)), points[k], k)
        for label, points in curve.groups()
        for k in np.flatnonzero(points).tolist() or [0]
    ]
    rows = (
        f'<span class="text">{escape(text)}</span><div class="axis"><div class="bar" style="'
        f"margin-left:{(min(p, 0) - low) / (high - low):.1%};width:{abs(p) / (high - low):.1%};"
        f'background:{_INKS[k % len(_INKS)]}"></div></div>'
        f'<span class="number">{_short(p, True)}</span>'
        for text, p, k in levels
    )
    return f'<div class="levels" style="--zero:{-low / (high - low):.1%}">{"".join(rows)}</div>'


def _stroke(k: int) -> str:
    dashes = _DASHES[k // len(_INKS) % len(_DASHES)]
    return (
        f'fill="none" stroke="{_INKS[k % len(_INKS)]}" stroke-width="2" stroke-dasharray="{dashes}"'
    )


def _tick(value: Any) -> str:
    return value.isoformat()[:10] if isinstance(value, date) else word(value)


def _lines(
    curve: FeatureCurve, feature: Feature, names: Sequence[str], scale: tuple[float, float]
) -> str:
    codes = np.array([feature.code(v) if feature.time else v for v in curve.values], float)
    xs = np.interp(codes, (codes[0], codes[-1]), (_LEFT, _RIGHT))
    parts = []
    zero = np.interp(0, scale, (_BOTTOM, _TOP))
    for level in dict.fromkeys((0.0, *scale)):
        y = np.interp(level, scale, (_BOTTOM, _TOP))
        ink = "#dde1e7" if level else "#98a2b3"
        parts.append(f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{ink}"/>')
        if not level or abs(y - zero) > 12:
            text = _short(level, True)
            parts.append(f'<text x="{_LEFT - 5}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
    parts += _ticks(xs, [_tick(v) if feature.time else _label(v, codes) for v in curve.values])
    drawn = [k for k in range(len(names)) if len(names) == 1 or curve.points[:, k].any()]
    for k in drawn:
        ys = np.interp(curve.points[:, k], scale, (_BOTTOM, _TOP))
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        parts.append(f'<polyline points="{corners}" {_stroke(k)}/>')
    keys = (
        f'<span class="text"><svg width="22" height="6"><path d="M0 3H22" {_stroke(k)}/></svg>'
        f"{escape(names[k])}</span>"
        for k in drawn
    )
    return (
        '<svg viewBox="0 0 300 150" font-size="11" fill="#4a5565" role="img" '
        f'aria-label="Points against {escape(curve.feature)}">{"".join(parts)}</svg>'
    ) + f'<div class="legend">{"".join(keys)}</div>' * (len(names) > 1)


def _label(value: float, codes: Array) -> str:
    """Format `value` as an axis label, rounded to about a thousandth of the axis's length.

    `codes` are the values plotted along the axis.
    """
    span = float(np.ptp(codes))
    return word(round(value, 3 - magnitude(span)) if span else value)


def _ticks(xs: Array, texts: Sequence[str]) -> list[str]:
    """Return SVG tick marks at the x positions `xs`, labelled with `texts`.

    The two ends are placed first, and a tick whose label would overlap another is left out.
    """
    taken: list[tuple[float, float]] = []
    marks = []
    for k in (0, len(xs) - 1, *range(1, len(xs) - 1)):
        width = 7.2 * len(texts[k])
        start = min(max(xs[k] - width / 2, 0), 300 - width)
        if all(start > end + 6 or start + width < begin - 6 for begin, end in taken):
            taken.append((start, start + width))
            marks.append(
                f'<path d="M{xs[k]:.1f} {_BOTTOM}v5" stroke="#98a2b3"/><text text-anchor="middle" '
                f'x="{start + width / 2:.1f}" y="{_BOTTOM + 17}">{escape(texts[k])}</text>'
            )
    return marks
