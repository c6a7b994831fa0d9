"""The sections that say how far a result can be trusted, and on which inputs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape
from math import isfinite
from typing import Any

from pyrulex.constraints import TRUE, word
from pyrulex.constraints.observed_pairs import is_observed
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.results.export.report.page import Section, facts, paragraphs
from pyrulex.results.guarantee import BY_CLASS, Guarantee, Report
from pyrulex.results.spelling import answer_text

_OBSERVED = (
    "The observed constraint lists which values occur together in the data. Where only one row has "
    "some value, that row's other tied values can be read from a saved result, an export or this "
    "report."
)
_MOST_NAMES = 200  # values of one feature, or features with the same values


def trust_section(
    guarantee: Guarantee, prefix: str, coverage: Iterable[str] = (), headline: str = ""
) -> Section:
    """Return the HTML report's section that states the guarantee.

    `prefix` starts its HTML id, and `coverage` has sentences on how much the rules cover. A
    `headline` stands with the guarantee itself.
    """
    # A reviewer has no use for advice on options, nor for the nodes behind a list of proven rules.
    nodes = guarantee.nodes if guarantee.kind == "exact" else None
    claims = replace(guarantee, provable=False, nodes=nodes).claims
    lead, *rest = (line for line in claims if not line.startswith(BY_CLASS))
    figure = [rest.pop(0)] if guarantee.report and guarantee.inputs is None and rest else []
    box = paragraphs([lead, *figure, headline], "lead") + paragraphs([guarantee.meaning])
    parts = [f'<div class="box {guarantee.kind}">{box}</div>', paragraphs(rest)]
    if guarantee.report and guarantee.report.per_class:
        parts.append(_by_class(guarantee.report))
    if lines := paragraphs(coverage):
        covered = f"<h3>How much the listed rules cover</h3>{lines}"
        if headline:  # its details come before those of the inputs
            parts.insert(1, f"{covered}<h3>On which inputs the proof holds</h3>")
        else:
            parts.append(covered)
    return Section(f"{prefix}trust", "What is certain", "\n".join(parts))


def _by_class(report: Report) -> str:
    rows = (
        f'<tr><td class="text">{escape(answer_text(label))}</td>'
        f'<td class="number">{share.rows:,}</td><td class="number">{share.fidelity:.1%}</td>'
        f'<td class="number span">{share.low:.0%} to {share.high:.0%}</td></tr>'
        for label, share in report.per_class
    )
    head = "".join(f'<th class="number">{n}</th>' for n in ("rows", "agreement", "95% interval"))
    return (
        f'<table class="compact"><thead><tr><th>the model\'s answer</th>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


def inputs_section(guarantee: Guarantee, schema: Schema, prefix: str) -> Section:
    """Return the section that lists the valid inputs. Its id starts with `prefix`."""
    return Section(f"{prefix}inputs", "Valid inputs", inputs_html(guarantee, schema))


def inputs_html(
    guarantee: Guarantee, schema: Schema, hidden: Mapping[str, set[Any]] | None = None
) -> str:
    """Return HTML that lists each feature's values. Features with equal values share a line.

    `hidden` has, by feature, the category values that are counted but not named.
    """
    alike: dict[str, list[str]] = {}
    for feature in schema.features:
        text = _values(feature, (hidden or {}).get(feature.name, set()))
        alike.setdefault(text, []).append(feature.name)
    inputs = guarantee.inputs
    if inputs is None:
        note = "A row gets an answer if it has these values, even one unlike any in the data."
    else:
        note = "A valid input has one of these values for each feature"
        if inputs.constraint != TRUE:
            note += f", and meets this: {inputs.validity or inputs.constraint!s:.2000}"
        note += ". Nothing is claimed about any other input."
    reveals = _OBSERVED * bool(inputs and is_observed(inputs.validity))
    return paragraphs([note, reveals]) + facts(
        ((bounded(names), text) for text, names in alike.items()), "facts values"
    )


def bounded(names: list[str]) -> str:
    """Join names with commas. Beyond the first 200, say only how many more there are."""
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + f", and {rest:,} more" * (rest > 0)


def _values(feature: Feature, hidden: set[Any]) -> str:
    if feature.discrete and feature.kind != "ordinal":
        text = bounded(
            [f"{len(hidden):,} rare values that are not shown"] * bool(hidden)
            + [word(value) for value in feature.values if value not in hidden]
        )
    else:
        times = {"date": "a date", "datetime": "a date and time"}
        whole = "a whole number" if feature.kind != "real" else "a number"
        text = times[feature.time] if feature.time else whole
        if ends := feature.range or feature.values:
            for start, end in ("from", ends[0]), ("up to", ends[-1]):
                if isfinite(end):
                    text += f" {start} {word(feature.value(end) if feature.time else end)}"
    if feature.fill is not None and feature.fill not in hidden:
        return f"{text}; a missing value is read as {word(feature.fill)}"
    return text + ", or missing" * feature.gap_is_nan
