"""The sections of the page that an audit, a policy and a comparison share, with its drawings."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from pyrulex.auditing.findings import Explained
from pyrulex.auditing.headlines import Headline, group_name
from pyrulex.auditing.survey import Surveyed, by_feature
from pyrulex.constraints import all_of
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.export.report.page import Section, asset, facts, paragraphs
from pyrulex.results.guarantee import percent
from pyrulex.results.row_search import FoundRows
from pyrulex.results.spelling import answer_text, inputs_table, listed_values, plural

_FRONT_FEATURES, _MOST_EFFECTS = 16, 6  # bars in the chart of the features, and in one of effects
_MEANINGS = (
    ("Proven", "True of every valid input, not only of the rows in the data."),
    ("Measured", "Counted on rows of the data, so an estimate for new ones."),
    ("Refuted", "False for some valid input, as the model itself has confirmed."),
    ("Undecided", "Neither proven nor refuted. The time ran out, or the model is a black box."),
    ("Vacuous", "True whatever the model answers, so it proves nothing about the model."),
    ("Valid input", "A row, real or not, whose values are among those listed below."),
)

Bar = tuple[str, float, str, str]  # its label, its length from 0 to 1, its figure, its CSS class


def findings_section(
    lead: str, warning: str, headlines: Sequence[Headline], surveyed: Sequence[Surveyed]
) -> Section:
    """Build the first screen: the findings in order, and a chart of how much each feature matters.

    `lead` is a sentence above them, and `warning` one on the limits of proofs. Both may be empty.
    """
    items = "".join(
        f'<li class="{own.tone}">{paragraphs([own.topic], "topic")}'
        f'<h3><a href="#finding-{k}">{escape(own.heading)}</a></h3>'
        f"{paragraphs([own.whom, ' '.join(own.notes)])}"
        f'<p class="basis">{_badge(own.guarantee)} {escape(own.basis)}</p></li>'
        for k, own in enumerate(headlines, 1)
    )
    if not items:
        items = (
            "<li>No claim was checked, and no row was found whose answer one feature changes.</li>"
        )
    return Section(
        "findings",
        "Findings",
        f"<style>\n{asset(__package__, 'report.css')}</style>"
        f"{paragraphs([lead], 'lead')}{paragraphs([warning], 'warning')}"
        f'<div class="front"><ol class="findings">{items}</ol>{_feature_chart(surveyed)}</div>',
    )


def details_section(headlines: Sequence[Headline]) -> Section:
    """Build the section that gives each finding's example, and draws whom it affects."""
    parts = []
    for k, own in enumerate(headlines, 1):
        charts = "".join([_effect_chart(own.found), _segment_chart(own.found)] if own.found else [])
        parts.append(
            f'<div class="detail" id="finding-{k}"><h3>{escape(own.heading)}</h3>'
            f'{paragraphs([" ".join(own.details)])}<div class="charts">{charts}</div></div>'
        )
    return Section("details", "Who is affected", "".join(parts))


def features_section(surveyed: Sequence[Surveyed]) -> Section:
    """Build the table of all features: how many rows each affects, and in which direction."""
    rows = "".join(
        f'<tr><td class="wide text"><b>{escape(name)}</b></td>'
        f'<td class="wide">{_badge(guarantee)} {escape(effect)}</td>'
        f'<td class="wide text">{escape(direction)}</td></tr>'
        for name, guarantee, effect, direction in feature_lines(surveyed)
    )
    head = "".join(f'<th scope="col">{text}</th>' for text in ("Feature", "Effect", "Direction"))
    lead = "Each feature is changed alone, to any valid value, while all others stay as they are."
    table = f'<table class="stack"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'
    return Section("features", "Each feature", paragraphs([lead]) + table)


def feature_lines(surveyed: Sequence[Surveyed]) -> Iterator[tuple[str, str, str, str]]:
    """Yield each feature's name, the guarantee of its effect, that effect, and its direction."""
    for check, ordered in by_feature(surveyed):
        status, counts = check.verdict.status, check.found and check.found.counts
        guarantee: str = status
        effect = "never changes the answer" if check.verdict else "not known"
        if counts and counts.checked:
            rows = plural(counts.checked, "random row" if counts.unchecked else "row")
            guarantee, effect = "measured", f"changes the answer for {counts.broken:,} of {rows}"
            effect += f", with {counts.left_open:,} more left open" * bool(counts.left_open)
        elif status == "refuted":
            guarantee, effect = "measured", "can change the answer; no time was left to count rows"
        proven = [str(own.claim) for own in ordered if own.verdict]
        direction = "Undecided."
        if check.verdict or not ordered:
            direction = ""
        elif proven:
            direction = f"Proven: {'; '.join(proven)}."
        elif all(own.verdict.status == "refuted" for own in ordered):
            direction = "Both ways, as the model itself confirms."
        yield group_name(check), guarantee, effect, direction


def rows_section(rows: Sequence[Explained]) -> Section:
    """Build the section that shows the reason and the counterfactual of each chosen row."""
    return Section("rows", "Chosen rows", "".join(map(_row, rows)))


def closing_section(about: Iterable[tuple[str, str]], inputs: str) -> Section:
    """Build the last section: facts `about` the report, what its words mean, and the `inputs`."""
    return Section(
        "inputs",
        "Terms and valid inputs",
        f"{facts(about)}<h3>What the words mean</h3>{facts(_MEANINGS)}"
        f"<h3>The valid inputs</h3>{inputs}",
    )


def _feature_chart(surveyed: Sequence[Surveyed]) -> str:
    """Draw, for each feature, the share of rows whose answer it alone can change."""
    bars: list[Bar] = []
    for check, _ in by_feature(surveyed):
        figure = "never (proven)" if check.verdict else "not counted"
        if (counts := check.found and check.found.counts) and counts.relevant:
            doubt = "about " if counts.unchecked else "at least " if counts.left_open else ""
            figure = doubt + percent(counts.broken, counts.relevant)
        bars.append((group_name(check), counts.rate if counts else 0, figure, ""))
    rest = len(bars) - _FRONT_FEATURES
    note = f'"Each feature" below has the {rest:,} others.' if rest > 0 else ""
    return _chart("Rows whose answer one feature alone can change", bars[:_FRONT_FEATURES], note)


def _effect_chart(found: FoundRows) -> str:
    """Draw which answer becomes which, and for whom."""
    effects = found.effects.summed()[:_MOST_EFFECTS]
    bars = [
        (
            f"{listed_values(own.value)}: " * bool(own.value)
            + f"{answer_text(own.answer)} \u2192 {answer_text(own.becomes)}",
            own.rows / effects[0].rows,
            f"{own.rows:,}{('', ' would gain', ' would lose')[own.gain]}",
            ("", "gain", "loss")[own.gain],
        )
        for own in effects
    ]
    return _chart("Whose answer would change, and which way, in rows", bars)


def _segment_chart(found: FoundRows) -> str:
    """Draw the share of affected rows in each segment, beside that of all rows."""
    if not (segments := found.segments()):
        return ""
    counts = found.counts
    shares = [(str(all_of(own.conditions)), own.broken, own.checked, "") for own in segments]
    shares.append(("all rows", counts.broken, counts.checked, "overall"))
    top = max(broken / rows for _, broken, rows, _ in shares)
    bars = [
        (label, broken / rows / top, f"{percent(broken, rows)} of {rows:,}", css)
        for label, broken, rows, css in shares
    ]
    return _chart("Where it is most common", bars)


def _chart(title: str, bars: Sequence[Bar], note: str = "") -> str:
    """Draw measured figures as labelled bars; or nothing, if there are none."""
    cells = "".join(
        f'<span>{escape(label)}</span><span><span class="bar {css}" style="display:block;'
        f'width:{length:.1%}"></span></span><span class="number">{escape(figure)}</span>'
        for label, length, figure, css in bars
    )
    return cells and (
        f'<figure class="chart"><figcaption>{title} {_badge("measured")}</figcaption>'
        f'<div class="bars">{cells}</div>{paragraphs([note], "note")}</figure>'
    )


def _badge(guarantee: str) -> str:
    return f'<span class="badge {guarantee}">{guarantee.capitalize()}</span>'


def _row(found: Explained) -> str:
    columns, nearest = {found.name: found.row}, found.counterfactual
    if isinstance(nearest, Counterfactual):
        columns["changed"] = nearest
    answer, parts = escape(found.reason.conclusion), found.reason.parts(whole=True)
    boxes = "".join(f'<div class="box {part.guarantee} text">{part.html}</div>' for part in parts)
    return (
        f'<h3>{escape(found.title)}: <span class="label">{answer}</span></h3>{boxes}'
        f"{paragraphs([found.change], 'text')}{inputs_table(columns)}"
    )
