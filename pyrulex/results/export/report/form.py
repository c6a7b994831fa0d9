"""The parts of a report that say why a row gets its answer: a form, and a picture of its path."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from itertools import zip_longest
from math import isfinite
from typing import Any

from pyrulex.constraints import word
from pyrulex.constraints.builders import value_test
from pyrulex.data.cells import GAP_WORDS
from pyrulex.data.feature import TRUTH_WORDS, Feature
from pyrulex.data.values import MISSING, OTHER
from pyrulex.errors import InputError, LimitError
from pyrulex.results.export.drawing import to_outline, to_svg
from pyrulex.results.export.report.page import Section, paragraphs
from pyrulex.results.export.report.program import Evidence, Indicators, Program
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.rule import IfThen
from pyrulex.scorecard.sheet import Sheet

Graphs = Flat | Mapping[Any, Flat]  # a mapping has a tree for each label
_SCRIPTS = ("fields.js", "paste.js", "reasons.js", "form.js")
_FAR = 0.1  # of the width of the data's range: a number further beyond it gets a warning
_WIDEST = 1200  # pixels of a picture, which still reads when shrunk to a page
_MOST_PICTURES = 12


def form_section(
    source: Graphs | Sheet,
    guarantee: Guarantee,
    rules: Sequence[IfThen] = (),
    *,
    example: Sequence[float] | None = None,
    evidence: Sequence[Evidence] = (),
    indicators: Indicators | None = None,
    usual: Iterable[float] = (),
    id: str = "try",
    title: str = "Try a row",
    rules_id: str = "rules",
    picture_id: str = "picture",
) -> Section:
    """A form that answers a row as `predict` does, and says why.

    It marks the listed `rules` that apply in the section `rules_id`, and the row's path in
    `picture_id`. It starts with the codes `example`. Trees have `evidence`, one for each; a
    diagram's `indicators` let a reason ignore invalid inputs; `usual` is that of a scorecard.
    """
    graphs = _by_label(source.gate if isinstance(source, Sheet) else source)
    first = graphs[0][1]
    schema, program = first.schema, Program(first.schema)
    style = f"<style>\n{(files(__package__) / 'form.css').read_text('utf-8')}</style>"
    data: dict[str, Any] = {"id": id, "rulesId": rules_id, "pictureId": picture_id}
    try:
        data |= {"checks": program.checks(first), "rules": program.rules(rules)}
        if isinstance(source, Sheet):
            data["card"] = program.card(source, usual)
        else:
            data["parts"] = [
                program.part(flat, label, own or {})
                for (label, flat), own in zip_longest(graphs, evidence)
            ]
            data["rivals"] = program.rivals(first, indicators)
            data["severalOutputs"] = len(first.outputs) > 1 or not isinstance(source, Flat)
        spans = {name: (low, high) for name, low, high in guarantee.spans}
        data["features"] = [
            _reading(f, spans.get(f.name)) | {"needed": f.name in program.used}
            for f in schema.features
        ]
        data |= {"gapWords": sorted(GAP_WORDS), "certain": guarantee.kind != "measured"}
        script = program.script(data)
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
    html = _form(needed, others, len(schema), example is not None)
    start = f'<script>addEventListener("DOMContentLoaded", () => startForm({script}));</script>'
    return Section(id, title, style + html + start, _SCRIPTS)


def picture_section(
    source: Graphs, *, id: str = "picture", title: str = "Decision graph"
) -> Section:
    """The top of each graph, wide and narrow, in which the form marks the path of its row.

    Its styles come with the form.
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
    return Section(id, title, paragraphs(lines, "note") + "".join(figures))


def _by_label(source: Graphs) -> list[tuple[str | None, Flat]]:
    if isinstance(source, Flat):
        return [(None, source)]
    return [(_shown(label), flat) for label, flat in source.items()]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else word(value)


def _typed(feature: Feature, code: float) -> str:
    """A number or a date, as its field takes it."""
    return str(feature.value(code)) if feature.time else word(float(code))


def _between(feature: Feature, ends: tuple[float, float] | None) -> str:
    if ends is None or not all(map(isfinite, ends)):
        return ""
    return " to ".join(_typed(feature, end) for end in ends)


def _gap_code(feature: Feature) -> float | None:
    """The code that a gap is read as, if the feature takes one."""
    if feature.fill is None and not feature.missing:
        return None
    return float(feature.code(MISSING if feature.fill is None else feature.fill))


def _reading(feature: Feature, span: tuple[float, float] | None) -> dict[str, Any]:
    """What the scripts need to read a feature, and to word its value. Codes are text for NaN."""
    gap = _gap_code(feature)
    reading: dict[str, Any] = {
        "name": feature.name,
        "whole": feature.whole,
        "unit": {None: None, "date": 86400, "datetime": 1}[feature.time],
        "gap": None if gap is None else json.dumps(gap),
    }
    if span and not feature.discrete:
        room = _FAR * span[1] - _FAR * span[0]
        near = [json.dumps(span[0] - room), json.dumps(span[1] + room)]
        reading |= {"near": near, "span": _between(feature, span)}
    if not feature.discrete:
        return reading
    places = {code: k for k, code in enumerate(feature.codes.tolist())}
    texts = [text for value in feature.listed for text in (str(value), _shown(value))]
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
    """The browser itself resets the fields of the page, and refills them after Back."""
    takes_gap = _gap_code(feature) is not None
    if feature.discrete:
        options = [("", "", False)] + [
            (str(k), _shown(value), feature.codes[k] == code)
            for k, value in enumerate(feature.values)
            if value is not MISSING
        ]
        if takes_gap:
            chosen = code is not None and not any(on for _, _, on in options)
            options.append(("gap", _shown(MISSING), chosen))
        items = (f'<option value="{k}"{" selected" * bool(on)}>{escape(t)}' for k, t, on in options)
        control = f'<select data-column="{column}">{"".join(items)}</select>'
    else:
        # A field of type "number" drops the keys that it dislikes, so that 711,2 becomes 7112, and
        # the mouse wheel changes it.
        value = "" if code is None or code != code else _typed(feature, code)
        empty = _shown(MISSING) if takes_gap and not optional else _between(feature, hint)
        control = (
            f'<input type="text" data-column="{column}" spellcheck="false" '
            f'value="{escape(value)}" placeholder="{escape(empty)}">'
        )
    name = escape(feature.name).replace("_", "_<wbr>")
    return f'<label><span>{name}</span>{control}<b class="printed"></b></label>'


def _form(needed: Sequence[str], others: Sequence[str], features: int, filled: bool) -> str:
    lines = [
        f"An answer needs {len(needed):,} of the {features:,} features." * (len(needed) < features),
        "The form starts with a made-up valid row." * filled,
        "What you enter stays in your browser.",
    ]
    rest = (
        "<details><summary>Other features, which only decide whether the row is valid</summary>"
        f'<div class="fields">{"".join(others)}</div></details>'
    )
    return (
        f'{paragraphs([" ".join(filter(None, lines))], "note screen")}<form class="try">'
        '<div class="paste screen"><label><span>Paste a row from a spreadsheet or a CSV file, '
        'with or without its header</span><textarea rows="3" wrap="off" spellcheck="false">'
        '</textarea></label><button type="reset">Reset</button></div>'
        '<p class="pasted screen" role="status"></p>'
        f'<div class="fields needed">{"".join(needed)}</div>{rest * bool(others)}'
        '<div class="outcome box" aria-live="polite"><p class="answer lead"></p>'
        '<div class="warnings"></div><div class="reason"></div><div class="notes note"></div></div>'
        "<noscript>The form needs JavaScript.</noscript></form>"
    )
