"""The table of rules, which can be searched, filtered and sorted, and the features that matter."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape
from numbers import Real

from pyrulex.constraints import Constraint, all_of
from pyrulex.constraints.formula import Among, Interval
from pyrulex.data.schema import Schema
from pyrulex.results.export.drawing import colours
from pyrulex.results.export.report.page import Section, asset, paragraphs
from pyrulex.results.export.report.program import doubt
from pyrulex.results.export.report.trust import bounded
from pyrulex.results.graph import Flat
from pyrulex.results.rule import IfThen, Summary

MAX_RULES = 5000
_FIRST = 25  # rules that are shown and printed, until more are asked for
_SHORT = 100  # a table of at most so many rules is shown whole
_MOST_BARS = 25
_MARKED = "A rule on yellow applies to the row in the form."
_COLUMNS = {
    "rows": "“Rows” counts the rows of the data that meet the rule.",
    "agreement": "“Agreement” is how often the model says the same, on those of them that were "
    "left out of the fit; it is blank where none was.",
    "valid inputs": "“Valid inputs” is the share of all valid inputs that meet the rule.",
}

Cell = tuple[float, str] | None  # what it sorts by, and what it shows


def figures(rules: Sequence[IfThen], shares: Sequence[float] = ()) -> dict[str, list[Cell]]:
    """Return the numeric columns of the report's table of rules, as a dict by column title.

    A cell is (number, its text), or None if unknown; columns without any number are left out.
    `shares` has the share of the valid inputs that each rule covers, if known.
    """

    def column(values: Iterable[float | None], form: str) -> list[Cell]:
        return [None if value is None else (value, format(value, form)) for value in values]

    columns: dict[str, list[Cell]] = {
        "conditions": column((len(rule.conditions) for rule in rules), ","),
        "rows": column((rule.support for rule in rules), ","),
        "agreement": column((rule.agreement for rule in rules), ".1%"),
        "valid inputs": [(s, "<0.01%" if 0 < s < 1e-4 else f"{s:.2%}") for s in shares],
    }
    return {name: cells for name, cells in columns.items() if any(cells)}


def rules_section(
    summary: Summary, schema: Schema, flat: Flat | None, shares: Sequence[float], prefix: str
) -> Section:
    """Return the section with the table of rules, which can be searched and sorted.

    Args:
        summary: The rules, with their guarantee and coverage.
        schema: The features.
        flat: The result's graph, if it has just one. It gives the answers their colours.
        shares: Each rule's share of the valid inputs, or empty if those are not known.
        prefix: The start of the section's HTML id.
    """
    rules = summary.rules
    otherwise = f"<p><b>Where no rule applies:</b> {escape(_otherwise(summary, flat))}</p>"
    if not rules:
        return Section(f"{prefix}rules", "Rules", paragraphs(["There are no rules."]) + otherwise)
    columns = figures(rules, shares)
    tested = [all_of(rule.conditions).features for rule in rules]
    used = {name for names in tested for name in names}
    features = {name: k for k, name in enumerate(n for n in schema.names if n in used)}
    numeric = all(isinstance(rule.label, Real) for rule in rules)
    ranked = sorted(rules, key=lambda rule: rule.label if numeric else rule.conclusion)
    answers = {text: k for k, text in enumerate(dict.fromkeys(r.conclusion for r in ranked))}
    first = _FIRST if len(rules) > _SHORT else _SHORT
    tints = {}
    if flat is not None:
        tints = dict(zip(map(flat.caption, range(flat.graph.leaves)), colours(flat), strict=True))

    def row(k: int, rule: IfThen) -> str:
        tests = " <i>and</i> ".join(f"<code>{escape(str(c))}</code>" for c in rule.conditions)
        tint = f' style="background:{tints[rule.conclusion]}"' if rule.conclusion in tints else ""
        then = f'<span class="label"{tint}>{escape(rule.conclusion)}</span>'
        if warning := doubt(rule.support, rule.agreement):
            then += f' <div class="warning">{warning}</div>'
        parts = "; ".join(_single_tests(rule))
        also = f' data-also="{escape(parts)}"' * bool(parts)
        later, own = ' class="later"' * (k >= first), (str(features[n]) for n in tested[k])
        return (
            f'<tr data-rule="{k}" data-features="{" ".join(own)}"{also}{later}>'
            f"{_cell('rule', (k, str(k + 1)))}"
            f'<td class="text wide" data-name="if">{tests or "always"}</td>'
            f'<td class="text" data-name="then" data-value="{answers[rule.conclusion]}">{then}</td>'
            f"{''.join(_cell(name, cells[k]) for name, cells in columns.items())}</tr>"
        )

    head = '<th class="number" aria-sort="ascending"><button>rule</button></th><th>if</th>'
    head += "<th><button>then</button></th>"
    head += "".join(f'<th class="number"><button>{name}</button></th>' for name in columns)
    parts = [
        paragraphs([_extent(summary)]),
        otherwise,
        '<div class="rule-list"><div class="filters" role="search">',
        '<label>Search <input type="search" name="words"></label>',
        _choice("Answer", "answer", {} if is_regression(summary) else answers),
        _choice("Feature", "feature", features),
        '<input name="order" hidden><button class="clear">Clear</button></div>',
        '<p class="note" role="status"></p>',
        f'<table class="rules stack" data-first="{first}"><thead><tr>{head}</tr></thead><tbody>',
        *(row(k, rule) for k, rule in enumerate(rules)),
        '</tbody></table><button class="more screen" hidden>Show more</button></div>',
        "<noscript><style>.rules tr.later { display: table-row !important }</style></noscript>",
        paragraphs([" ".join([*filter(None, map(_COLUMNS.get, columns)), _MARKED])], "note"),
    ]
    return Section(f"{prefix}rules", "Rules", "\n".join(parts), (asset(__package__, "rules.js"),))


def _single_tests(rule: IfThen) -> list[str]:
    """Write each value of the rule's sets, and each lower bound of its ranges, as a test by itself.

    With these, a search for "odor = p" finds "odor in {c, p}", and "age > 3" finds "3 < age <= 9".
    """
    parts: list[Constraint] = []

    def split(test: Constraint) -> Constraint:
        if isinstance(test, Among) and len(test.values) > 1:
            parts.extend(replace(test, values=(value,)) for value in test.values)
        elif isinstance(test, Interval) and len(test.comparisons) > 1:
            parts.append(replace(test, high=None))
        return test

    for condition in rule.conditions:
        condition.substitute(split)
    return list(map(str, parts))


def is_regression(summary: Summary) -> bool:
    """Return whether the rules predict numbers rather than classes."""
    report = summary.guarantee.report
    of_classes = summary.guarantee.kind != "measured" or (report and report.per_class)
    return not of_classes and all(isinstance(rule.label, float) for rule in summary.rules)


def _cell(name: str, cell: Cell) -> str:
    if cell is None:
        return "<td></td>"
    return f'<td class="number" data-name="{name}" data-value="{cell[0]}">{escape(cell[1])}</td>'


def _choice(title: str, name: str, options: Mapping[str, int]) -> str:
    listed = "".join(f'<option value="{k}">{escape(text)}</option>' for text, k in options.items())
    return (
        f'<label{" hidden" * (len(options) < 2)}>{title} <select name="{name}">'
        f'<option value="">any</option>{listed}</select></label>'
    )


def _extent(summary: Summary) -> str:
    """Return the sentence that says how many of the result's rules the table holds."""
    count, coverage = len(summary.rules), summary.coverage
    if summary.complete:
        text = "There is one rule." if count == 1 else f"All {count:,} rules are listed."
        if coverage.only_active:
            text = f"The table has every rule that turns an output on: {count:,} in all."
        if coverage.rows:
            text = "The table has all the rules that it takes to cover the rows of the data."
        return text
    if coverage.rows and summary.guarantee.kind == "proven":
        return f"{count:,} rule{' is' if count == 1 else 's are'} listed."
    if coverage.timed_out or (coverage.rows and coverage.rows.stopped):
        return f"The table has the {count:,} rules that were found before the search's limit."
    total = "more" if coverage.more is None else f"{count + coverage.more:,}"
    return (
        f"The table has {count:,} of {total} rules, and the search sees only these. A report holds "
        f"at most {MAX_RULES:,}, with room kept for each answer."
    )


def _otherwise(summary: Summary, flat: Flat | None) -> str:
    """Return the words for what happens to a valid input that meets no listed rule."""
    coverage, inputs = summary.coverage, summary.guarantee.inputs
    undecided = inputs.undecided if inputs else flat is not None and None in flat.answers
    whole = coverage.more == 0 and coverage.rows is None
    if inputs and coverage.inputs == inputs.count - inputs.undecided:
        whole = True
    elif whole and coverage.only_active:
        if flat is not None and len(flat.outputs) == 1:
            return f"the answer is “not {flat.outputs[0]}”."
        return "a label is off unless one of its own rules applies."
    if whole and undecided:
        return "the input is not covered, so it gets no answer. Ask the model itself."
    if whole:
        return "that never happens, since every valid input meets a rule."
    if undecided:
        return "a rule that is not listed may cover the input. Try it in the form."
    exact = " exact" * (summary.guarantee.kind == "exact")
    return f"a valid input still has an{exact} answer, by a rule not listed. Try it in the form."


def features_section(
    summary: Summary, influence: Mapping[str, float] | None, prefix: str
) -> Section:
    """Return the HTML report's section that ranks the features by importance.

    `influence` maps each feature to the share of inputs whose answer it alone can change. Without
    it, features are ranked by how often the rules in `summary` test them. `prefix` starts the
    section's HTML id.
    """
    rules = summary.rules
    if influence is not None:
        note = "The share of valid inputs on which that feature alone can change the answer."
        shares = influence
    else:
        by_rows = summary.guarantee.kind == "measured" and any(rule.support for rule in rules)
        by_rows = by_rows and not summary.coverage.only_active
        what = "rows whose rule tests" if by_rows else "the listed rules that test"
        note = f"The share of {what} the feature. The model may also use features not named here."
        counts, weights = [rule.support or 0 if by_rows else 1 for rule in rules], Counter[str]()
        for rule, count in zip(rules, counts, strict=True):
            weights.update(dict.fromkeys(all_of(rule.conditions).features, count))
        shares = {name: weight / max(1, sum(counts)) for name, weight in weights.items()}
    ranked = sorted(((share, name) for name, share in shares.items() if share), key=lambda p: -p[0])
    bars = "".join(
        f'<span>{escape(name)}</span><div class="bar" style="width:{share / ranked[0][0]:.1%}">'
        f'</div><span class="number">{"&lt;0.1%" if share < 1e-3 else f"{share:.1%}"}</span>'
        for share, name in ranked[:_MOST_BARS]
    )
    rest = [name for _, name in ranked[_MOST_BARS:]]
    html = f'{paragraphs([note], "note")}<div class="bars">{bars}</div>'
    html += paragraphs([f"Less important, in order: {bounded(rest)}." * bool(rest)], "note")
    if not ranked:
        none = "No rule tests a feature." if influence is None else "No feature alone changes it."
        html = paragraphs([note * (influence is not None), none])
    return Section(f"{prefix}features", "Features that matter", html)
