"""A report in one HTML file that needs no network, and its compact form for notebooks."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, ClassVar

from pyrulex.constraints import FALSE, Constraint, all_of, word
from pyrulex.data.feature import Feature
from pyrulex.errors import InputError
from pyrulex.export.dialect import Dialect, guards, used_tests
from pyrulex.export.drawing import colours, to_svg
from pyrulex.rules.graph import Flat
from pyrulex.rules.rule import IfThen, Summary, of_every_class

MAX_RULES = 500
MAX_FORM_NODES = 300_000


@dataclass(frozen=True)
class Page:
    """What a report shows.

    Where they are known, `shares` has each rule's share of the valid inputs, `influence` each
    feature's, and `example` the codes of a valid row that is none of the user's.
    """

    flat: Flat
    summary: Summary
    shares: Sequence[float] = ()
    influence: dict[str, float] | None = None
    example: list[float] | None = None


class _Script(Dialect):
    """JavaScript on an array of codes, so that no user's text becomes part of the code."""

    true, false = "true", "false"
    negation = "!({})"
    junctions: ClassVar = {"and": " && ", "or": " || "}
    operators: ClassVar = {"=": "==="}
    indicator = "Number({})"

    def column(self, feature: Feature) -> str:
        return f"x[{self.schema.index[feature.name]}]"

    def literal(self, value: Any) -> str:
        return repr(float(value))

    def is_missing(self, feature: Feature) -> str:
        return f"Number.isNaN({self.column(feature)})"

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        return f"{[feature.code(value) for value in values]}.includes({self.column(feature)})"


def _table(rules: Sequence[IfThen], shares: Sequence[float | None], tints: dict[str, str]) -> str:
    """`shares` are of the valid inputs, for rules that have no rows to count."""
    numbers: dict[str, list[tuple[float | None, str]]] = {
        "conditions": [(len(rule.conditions), "{:,}") for rule in rules],
        "rows": [(rule.support, "{:,}") for rule in rules],
        "agreement": [(rule.agreement, "{:.1%}") for rule in rules],
        "valid inputs": [(share, "{:.2%}") for share in shares],
    }
    numbers = {
        name: cells for name, cells in numbers.items() if any(v is not None for v, _ in cells)
    }
    head = "".join(f'<th class="number">{name}</th>' for name in numbers)
    lines = [f"<table><thead><tr><th>if</th><th>then</th>{head}</tr></thead><tbody>"]
    for k, rule in enumerate(rules):
        tests = " <i>and</i> ".join(f"<code>{escape(str(c))}</code>" for c in rule.conditions)
        tint = f' style="background:{tints[rule.conclusion]}"' if rule.conclusion in tints else ""
        cells = "".join(
            f'<td class="number" data-value="{-1 if value is None else value}">'
            f"{'' if value is None else form.format(value)}</td>"
            for value, form in (column[k] for column in numbers.values())
        )
        label = f'<span class="label"{tint}>{escape(rule.conclusion)}</span>'
        lines.append(
            f'<tr data-rule="{k}"><td>{tests or "always"}</td><td>{label}</td>{cells}</tr>'
        )
    return "\n".join([*lines, "</tbody></table>"])


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines if line)


def to_notebook(summary: Summary) -> str:
    rules, hidden = of_every_class(summary.rules, 12), len(summary.rules) - 12
    closing = (
        'print() shows more, and export("html") a full report.' if hidden > 0 else summary.closing
    )
    lines = [closing]
    if hidden > 0 and summary.coverage.unseen:  # whose share must not be lost with the last rules
        lines = [f"print() shows all {len(summary.rules):,} listed rules.", summary.closing]
    return f"<div>{_paragraphs(summary.claims)}{_table(rules, [], {})}{_paragraphs(lines)}</div>"


def _influence(page: Page) -> str:
    rules = page.summary.rules
    if page.influence is not None:
        note = "The share of valid inputs on which that feature alone can change the answer."
        if (inputs := page.summary.guarantee.inputs) and inputs.undecided:
            note += " Undecided inputs are left out."
        shares = page.influence
    else:
        by_rows = page.summary.guarantee.kind == "measured" and any(rule.support for rule in rules)
        what = "held-out rows whose rule tests" if by_rows else "the rules above that test"
        note, weights = f"The share of {what} the feature.", Counter[str]()
        counts = [rule.support or 0 if by_rows else 1 for rule in rules]
        for rule, count in zip(rules, counts, strict=True):
            weights.update(dict.fromkeys(all_of(rule.conditions).features, count))
        shares = {name: weight / max(1, sum(counts)) for name, weight in weights.items()}
    ranked = sorted(((share, name) for name, share in shares.items() if share), key=lambda p: -p[0])
    if not ranked:
        return _paragraphs(["No feature matters."])
    bars = "".join(
        f'<span>{escape(name)}</span><meter value="{share}" max="{ranked[0][0]}"></meter>'
        f'<span class="number">{share:.1%}</span>'
        for share, name in ranked[:25]
    )
    rest = f"{len(ranked) - 25} more features have less." if len(ranked) > 25 else ""
    return f'{_paragraphs([note])}<div class="bars">{bars}</div>{_paragraphs([rest])}'


def _field(feature: Feature) -> dict[str, Any]:
    """What the form needs to read a feature. `gap` is the code of a gap, as text for NaN's sake."""
    return {
        "name": feature.name,
        "values": [v if isinstance(v, str) else word(v) for v in feature.values],
        "codes": feature.codes.tolist(),
        "whole": feature.whole,
        "unit": {None: None, "date": 86400, "datetime": 1}[feature.time],
        "gap": _gap_code(feature),
    }


def _gap_code(feature: Feature) -> str | None:
    """None unless a gap needs an entry of its own; a category lists MISSING among its values."""
    if feature.fill is not None:
        return repr(float(feature.code(feature.fill)))
    return "NaN" if feature.gap_is_nan else None


def _program(flat: Flat, rules: Sequence[IfThen]) -> str:
    """The data and the tests that the form needs, or null."""
    script, graph = _Script(flat.schema), flat.graph
    if len(graph) > MAX_FORM_NODES:
        return "null"
    with suppress(InputError):  # a custom rule
        tests = dict(used_tests(flat))

        def functions(conditions: Iterable[Constraint]) -> str:
            return f"[{','.join(f'x => {script.condition(c)}' for c in conditions)}]"

        code = (
            f"tests: {functions(tests.get(k, FALSE) for k in range(len(graph.tests)))},\n"
            f"guards: {functions(guards(flat))},\n"
            f"covers: {functions(all_of(rule.conditions) for rule in rules)}"
        )
        data = {
            "features": list(map(_field, flat.schema.features)),
            "root": flat.root,
            "undecided": [answer is None for answer in flat.answers],
            "answers": [flat.caption(leaf) for leaf in range(graph.leaves)],
            **{part: getattr(graph, part).tolist() for part in ("test", "low", "high")},
            "wording": {k: [str(~test), str(test)] for k, test in tests.items()},
            "guardTexts": [f"{guard!s:.400}" for guard in guards(flat)],
            "ruleTexts": list(map(str, rules)),
        }
        safe = json.dumps(json.dumps(data, separators=(",", ":"))).replace("<", "\\u003c")
        return f"{{...JSON.parse({safe}),\n{code}}}"
    return "null"


def to_html(page: Page) -> str:
    flat, summary = page.flat, page.summary
    exact = summary.guarantee.kind != "measured"
    captions = map(flat.caption, range(flat.graph.leaves))
    tests = len(flat.graph) - flat.graph.leaves
    whole = flat.path_counts()[0] <= 41
    folder = files("pyrulex.export")
    return Template((folder / "report.html").read_text("utf-8")).substitute(
        title="Proven rules" if exact else "Approximate rules",
        kind="exact" if exact else "approximate",
        claims=_paragraphs(summary.claims),
        rules=_table(summary.rules, page.shares, dict(zip(captions, colours(flat), strict=True))),
        closing=_paragraphs([summary.closing]),
        influence=_influence(page),
        graph_note=_paragraphs(
            ["" if whole else f"The top of a graph of {tests:,} tests. The DOT export has all."]
        ),
        graph=to_svg(flat, 40 if whole else 15),
        program=_program(flat, summary.rules),
        example=json.dumps(page.example),
        script=(folder / "report.js").read_text("utf-8"),
    )
