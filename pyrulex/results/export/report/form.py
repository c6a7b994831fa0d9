"""The report's "Try a row" form, and the picture in which it marks the row's path.

The form answers once every field that it needs is filled. In a field that is marked <missing>, a
blank is a missing value. Dates are typed in ISO form, and numbers with a decimal point and no
thousands marks.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import zip_longest
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints import word
from pyrulex.constraints.builders import value_test
from pyrulex.data.cells import GAP_WORDS
from pyrulex.data.feature import TRUTH_WORDS, Feature
from pyrulex.data.values import MISSING, OTHER
from pyrulex.errors import InputError, LimitError
from pyrulex.results.export.dialect import takes_gap
from pyrulex.results.export.drawing import to_outline, to_svg
from pyrulex.results.export.report.page import Section, asset, paragraphs
from pyrulex.results.export.report.program import Evidence, Indicators, Program
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import answer_text

Graphs = Flat | Mapping[Any, Flat]  # a mapping has a tree for each label
_SCRIPTS = ("fields.js", "paste.js", "repair.js", "form.js")
_FAR = 0.1  # of the width of the data's range: a number further beyond it gets a warning
_WIDEST = 1200  # pixels of a picture, which still reads when shrunk to a page
_MOST_PICTURES = 12


class ReasonScript(NamedTuple):
    """The JavaScript that answers a row in the form: a function's name, and the code defining
    it."""

    function: str
    script: str


def form_section(
    source: Graphs,
    guarantee: Guarantee,
    rules: Sequence[IfThen] = (),
    example: Sequence[float] | None = None,
    evidence: Sequence[Evidence] = (),
    indicators: Indicators | None = None,
    prefix: str = "",
) -> Section:
    """Return the HTML report's input form, which predicts a typed-in row and shows its rule.

    Args:
        source: The decision graph, or one for each label.
        guarantee: The result's guarantee.
        rules: The listed rules. The form highlights those that apply.
        example: An encoded row with which the form starts.
        evidence: For each tree, how many rows of the data take each route.
        indicators: A diagram's BDD for each label, which lets a reason ignore invalid inputs.
        prefix: The start of the HTML ids of this result's sections.
    """
    graphs = _by_label(source)
    first = graphs[0][1]

    def describe(program: Program) -> dict[str, Any]:
        pairs = zip_longest(graphs, evidence)
        return {
            "rules": program.rules(rules),
            "parts": [program.part(flat, label, own or {}) for (label, flat), own in pairs],
            "rivals": program.rivals(first, indicators),
            "severalOutputs": len(first.outputs) > 1 or not isinstance(source, Flat),
        }

    explainer = ReasonScript("explainGraphs", asset(__package__, "reasons.js"))
    return form_around(first, guarantee, describe, explainer, prefix, example=example)


def form_around(
    flat: Flat,
    guarantee: Guarantee,
    describe: Callable[[Program], dict[str, Any]],
    explainer: ReasonScript,
    prefix: str,
    table: str = "rules",
    example: Sequence[float] | None = None,
) -> Section:
    """Return the form for any kind of result: it reads a row, checks it and shows the answer.

    Args:
        flat: A graph that gives the features and says which rows are valid.
        guarantee: The result's guarantee.
        describe: Returns the JSON data that the explainer needs, and registers its conditions with
            the given `Program`.
        explainer: The JavaScript that computes the answer and its reason.
        prefix: The start of the HTML ids of this result's sections.
        table: The id, without the prefix, of the section whose rules or terms are highlighted.
        example: An encoded row with which the form starts.
    """
    id, title = f"{prefix}try", "Try a row"
    schema, program = flat.schema, Program(flat.schema)
    style = f"<style>\n{asset(__package__, 'form.css')}</style>"
    data: dict[str, Any] = {"id": id, "rulesId": prefix + table, "pictureId": f"{prefix}picture"}
    try:
        data |= {"checks": program.checks(flat), **describe(program)}
        spans = {name: (low, high) for name, low, high in guarantee.spans}
        checked = {k for check in data["checks"] for k in check["columns"]}
        data["features"] = [
            _reading(f, spans.get(f.name))
            | {"needed": f.name in program.used, "tries": _tries(f) if k in checked else []}
            for k, f in enumerate(schema.features)
        ]
        data["error"] = guarantee.report.error if guarantee.report else ""
        data |= {"gapWords": sorted(GAP_WORDS), "certain": guarantee.kind != "measured"}
        script = program.script(data, explainer.function)
    except (InputError, LimitError) as error:  # a custom rule, or too many nodes
        refusal = paragraphs([f"These rules cannot run in a page: {error}."])
        return Section(id, title, style + refusal)

    needed: list[str] = []
    others: list[str] = []
    for k, feature in enumerate(schema.features):
        hint = spans.get(feature.name) or feature.range
        if feature.name in program.used:
            needed.append(_field(feature, k, None if example is None else example[k], hint))
        elif data["certain"] or feature.range:  # it has a say in whether the row is valid
            others.append(_field(feature, k, None, hint, optional=True))
    html = _form(id, needed, others, len(schema), example is not None)
    start = f'<script>addEventListener("DOMContentLoaded", () => startForm({script}));</script>'
    scripts = (*(asset(__package__, name) for name in _SCRIPTS), explainer.script)
    return Section(id, title, style + html + start, scripts)


def picture_section(source: Graphs, prefix: str) -> Section:
    """Return the HTML report's section that draws the top of each decision graph.

    `source` is one graph, or one for each label, and `prefix` starts the HTML ids. There are
    drawings for wide and narrow screens. The report's input form styles them, and marks in them the
    path of the row that is typed in.
    """
    graphs, figures = _by_label(source), []
    for k, (label, flat) in enumerate(graphs[:_MOST_PICTURES]):
        heading = "" if label is None else f"<h3>Label {escape(label)}</h3>"
        most = 40 if flat.path_counts()[0] <= 41 else 15
        figures.append(
            f'{heading}<figure class="graph" data-part="{k}">'
            f'<div class="across">{to_svg(flat, most, _WIDEST)}</div>'
            f'<div class="down">{to_outline(flat)}</div><div class="path"></div></figure>'
        )
    hidden = len(graphs) - _MOST_PICTURES
    lines = [
        "The path of the entered row is blue. A box with … stands for more tests.",
        f"The trees of {hidden:,} more labels are not drawn." * (hidden > 0),
    ]
    return Section(
        f"{prefix}picture", "Decision graph", paragraphs(lines, "note") + "".join(figures)
    )


def _by_label(source: Graphs) -> list[tuple[str | None, Flat]]:
    if isinstance(source, Flat):
        return [(None, source)]
    return [(answer_text(label), flat) for label, flat in source.items()]


def _typed(feature: Feature, code: float) -> str:
    """Write an encoded value as a user would type or choose it in the form."""
    if feature.discrete or code != code:
        return answer_text(feature.value(code))
    return str(feature.value(code)) if feature.time else word(float(code))


def _between(feature: Feature, ends: tuple[float, float] | None) -> str:
    if ends is None or not all(map(isfinite, ends)):
        return ""
    return " to ".join(_typed(feature, end) for end in ends)


def _gap_code(feature: Feature) -> float | None:
    """Return the number that encodes a missing value of a feature, or None if it accepts none."""
    if not takes_gap(feature):
        return None
    return float(feature.code(MISSING if feature.fill is None else feature.fill))


def _tries(feature: Feature) -> list[tuple[str, str]]:
    """List the values that the form may propose for a feature, to make an invalid row valid.

    Each is (its code as JSON, its text). A number has the ends of its range, and values at and
    between its cuts.
    """
    codes = feature.cell_codes.tolist()
    if feature.range:
        edges = [*feature.range, *feature.cuts, *(cut + 1 for cut in feature.cuts if feature.whole)]
        codes += [code for code in edges if feature.admits(np.array(code))]
    return [(json.dumps(code), _typed(feature, code)) for code in dict.fromkeys(codes)]


def _reading(feature: Feature, span: tuple[float, float] | None) -> dict[str, Any]:
    """Describe a feature as JSON, so that the report's input form can parse and print its values.

    `span` is a numeric feature's range in the data, if known, which lets the form notice values far
    outside it. Encoded values are written as strings, because JSON has no NaN.
    """
    gap = _gap_code(feature)
    reading: dict[str, Any] = {
        "name": feature.name,
        "whole": feature.whole,
        "unit": {None: None, "date": 86400, "datetime": 1}[feature.time],
        "gap": None if gap is None else json.dumps(gap),
    }
    if span and not feature.discrete:
        room = _FAR * span[1] - _FAR * span[0]
        # Where the data has no negative number, any is suspect.
        low = max(span[0] - room, 0) if span[0] >= 0 else span[0] - room
        near = [json.dumps(low), json.dumps(span[1] + room)]
        reading |= {"near": near, "span": _between(feature, span)}
    if not feature.discrete:
        return reading
    places = {code: k for k, code in enumerate(feature.codes.tolist())}
    texts = [text for value in feature.listed for text in (str(value), answer_text(value))]
    texts += [*map(str.lower, texts), *[*TRUTH_WORDS, "-1", "0", "1"] * (feature.kind == "boolean")]
    codes = {text: feature.code(text) for text in texts}
    return reading | {
        "codes": list(map(json.dumps, feature.cell_codes.tolist())),
        "says": [str(value_test(feature, [cell])) for cell in range(feature.cell_count)],
        "spellings": [(text, places[code]) for text, code in codes.items() if code in places],
        "numbered": not all(isinstance(value, str) for value in feature.listed),
        "other": feature.values.index(OTHER) if OTHER in feature.values else None,
        "category": feature.kind == "category",
        "anyCase": feature.any_case,
    }


def _field(
    feature: Feature,
    column: int,
    code: float | None,
    hint: tuple[float, float] | None,
    optional: bool = False,
) -> str:
    """Return the HTML control for one feature in the report's input form.

    `column` is the feature's index, `code` its encoded initial value, and `hint` a range to show
    with it. `optional` marks a feature that the prediction does not need. The initial value is in
    the HTML so that the browser can reset the field, and restore it after Back.
    """
    if feature.discrete:
        options = [("", "", False)] + [
            (str(k), answer_text(value), feature.codes[k] == code)
            for k, value in enumerate(feature.values)
            if value is not MISSING
        ]
        if takes_gap(feature):
            chosen = code is not None and not any(on for _, _, on in options)
            options.append(("gap", answer_text(MISSING), chosen))
        items = (f'<option value="{k}"{" selected" * bool(on)}>{escape(t)}' for k, t, on in options)
        control = f'<select data-column="{column}">{"".join(items)}</select>'
    else:
        # A field of type "number" drops the keys that it dislikes, so that 711,2 becomes 7112, and
        # the mouse wheel changes it.
        value = "" if code is None or code != code else _typed(feature, code)
        empty = (
            answer_text(MISSING) if takes_gap(feature) and not optional else _between(feature, hint)
        )
        control = (
            f'<input type="text" data-column="{column}" spellcheck="false" '
            f'value="{escape(value)}" placeholder="{escape(empty)}">'
        )
    name = escape(feature.name).replace("_", "_<wbr>")
    warning, printed = '<small class="warning"></small>', '<b class="printed"></b>'
    return f"<label><span>{name}</span>{warning}{control}{printed}</label>"


def _form(
    id: str, needed: Sequence[str], others: Sequence[str], features: int, filled: bool
) -> str:
    lines = [
        f"An answer needs {len(needed):,} of the {features:,} features." * (len(needed) < features),
        "What you enter stays in your browser.",
    ]
    rest = (
        "<details><summary>Other features, which only decide whether the row is valid</summary>"
        f'<div class="fields">{"".join(others)}</div></details>'
    )
    return (
        f"{paragraphs([' '.join(filter(None, lines))], 'note screen')}"
        f"{paragraphs(['The form starts with a made-up valid row.' * filled], 'note')}"
        '<form class="try">'
        '<div class="paste screen"><label><span>Paste a row from a spreadsheet or a CSV file, '
        'with or without its header</span><textarea rows="3" wrap="off" spellcheck="false">'
        '</textarea></label><button type="reset">Reset</button></div>'
        '<p class="pasted screen" role="status"></p>'
        f'<p class="brief box screen"><strong></strong> <a href="#{id}-outcome"></a></p>'
        f'<div class="fields needed">{"".join(needed)}</div>{rest * bool(others)}'
        f'<div class="outcome box" id="{id}-outcome" aria-live="polite">'
        '<p class="answer lead"></p><p class="error"></p>'
        '<div class="warnings"></div><div class="reason"></div><div class="notes note"></div></div>'
        "<noscript>The form needs JavaScript.</noscript></form>"
    )
