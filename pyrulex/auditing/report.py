"""The sections of an audit's report: its checks, its features, and the rows that it explains."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape

from pyrulex.auditing.findings import Check, Explained
from pyrulex.auditing.survey import Surveyed
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.export.report.page import Section, facts, paragraphs
from pyrulex.results.guarantee import Guarantee, some
from pyrulex.results.spelling import inputs_table

_STATUSES = ("proven", "refuted", "undecided", "vacuous")
_WAYS = ("Proven monotone", "Monotone for some answers", "Not monotone", "Undecided if monotone")
_FOLDED = 4  # checks of one number, beyond which they share a box
_MEANINGS = (
    ("Proven", "True of every valid input, not only of the rows in the data."),
    ("Refuted", "False for some valid input, as the model itself has confirmed."),
    ("Undecided", "Neither was shown in the time. It may be true or false."),
    ("Vacuous", "True whatever the model answers, so it proves nothing about the model."),
    ("Measured", "Counted on rows of the data, so an estimate for new ones."),
)
_STYLE = """<style>
table.inputs { width: auto; font-size: 13px; background: white; }
.inputs th, .inputs td { padding: 2px 10px; overflow-wrap: anywhere; }
.inputs td, .inputs thead th + th { text-align: center; }
.inputs tbody th { font-weight: normal; background: none; }
.check { margin: 6px 0; overflow-wrap: anywhere; }
.check summary { cursor: pointer; }
.share { display: block; height: 6px; margin-top: 4px; background: #4878b0; }
@media screen and (max-width: 640px) {
  table.inputs { width: 100%; table-layout: fixed; }
  .inputs th, .inputs td { padding: 2px 4px; }
  .inputs thead th:first-child { width: 40%; }
  #effects > .stack > thead { display: none; }
}
</style>"""
# A closed <details> would not be printed.
_OPEN_TO_PRINT = """<script>
addEventListener("beforeprint", () => {
  for (const check of document.querySelectorAll(".check")) check.open = true;
});
</script>"""


def overview(
    guarantee: Guarantee,
    asked: Sequence[Check],
    surveyed: Sequence[Surveyed],
    parts: Iterable[tuple[str, str]],
    inputs: str,
) -> Section:
    """Build the summary section at the top of an audit's HTML report.

    `asked` are the checks that the user requested, and `surveyed` the automatic checks of each
    feature. `parts` has (name, summary) for the report's other parts, and `inputs` is the HTML that
    describes the valid inputs. `guarantee` supplies any warning about what the proofs are of.
    """
    found = [("Claims asked for", _tally(asked))] if asked else []
    alone = [check for check in surveyed if check.claim.rising is None]
    for name, own in (
        ("Can alone change the answer", [c for c in alone if c.verdict.status == "refuted"]),
        ("Proven to have no effect", [c for c in alone if c.verdict]),
        ("Effect undecided", [c for c in alone if c.verdict.status == "undecided"]),
    ):
        if own:
            names = some([check.feature for check in sorted(own, key=by_share)])
            found.append((name, f"{len(own):,} of {len(alone):,} features: {names}"))
    ways: dict[str, list[str]] = {}
    for name, checks in _by_feature(surveyed).items():
        ways.setdefault(_monotony(checks), []).append(name)
    found += [(way, some(ways[way])) for way in _WAYS if way in ways]
    caveat = paragraphs(guarantee.claims[-1:] * (guarantee.basis != "model"), "warning")
    return Section(
        "summary",
        "Summary",
        f"{_STYLE}{_OPEN_TO_PRINT}{caveat}{facts([*found, *parts])}"
        f"<h3>What the words mean</h3>{facts(_MEANINGS)}"
        f'<div id="inputs"><h3>The valid inputs</h3>{inputs}</div>',
    )


def claims_section(checks: Sequence[Check]) -> Section:
    """Build the section that shows each check that the user asked for, with its example."""
    return Section("claims", "Claims", "".join(_check(check) for check in checks))


def features_section(checks: Sequence[Surveyed]) -> Section:
    """Build the section on the features: a table, most influential first, and then each check."""
    alone = sorted((c for c in checks if c.claim.rising is None), key=by_share)
    rows, details, monotone = [], [], _by_feature(checks)
    for check in alone:
        own = monotone.get(check.feature, [])
        name = f"one-hot: {some(list(check.group))}" if check.group else check.feature
        effect = {"proven": "no (proven)", "refuted": "yes", "undecided": "undecided"}
        share, direction = "", "" if check.verdict else _direction(own)
        if check.found:
            counts = check.found.counts
            share = f'{counts}<span class="share" style="width:{counts.rate:.1%}"></span>'
        rows.append(
            f'<tr><td class="wide text"><b>{escape(name)}</b></td>'
            f'<td data-name="Can change the answer:">{effect[check.verdict.status]}</td>'
            f'<td class="wide">{share}</td>'
            f'<td class="wide text">{escape(direction)}</td></tr>'
        )
        details += [f"<h3>{escape(name)}</h3>", _check(check), _checks(own)]
    heads = "Feature", "Can alone change the answer", "Found to do so on", "Direction"
    head = "".join(f'<th scope="col">{text}</th>' for text in heads)
    lead = (
        "Each feature is changed alone, to any valid value, while all others stay as they are. "
        "A number is monotone if more of it moves the answer in one direction only."
    )
    return Section(
        "effects",
        "Each feature",
        f'{paragraphs([lead])}<table class="stack"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
        f"{''.join(details)}",
    )


def rows_section(rows: Sequence[Explained]) -> Section:
    """Build the section that shows the reason and the counterfactual of each chosen row."""
    return Section("rows", "Chosen rows", "".join(map(_row, rows)))


def by_share(check: Surveyed) -> tuple[float, bool]:
    """Return a sort key that puts first the features that change the answer on most rows."""
    if check.claim.rising is not None:
        return 1, False
    return -(check.found.counts.rate if check.found else 0), check.verdict.status != "refuted"


def _by_feature(checks: Sequence[Surveyed]) -> dict[str, list[Surveyed]]:
    found: dict[str, list[Surveyed]] = {}
    for check in checks:
        if check.claim.rising is not None:
            found.setdefault(check.feature, []).append(check)
    return found


def _tally(checks: Sequence[Check | Surveyed]) -> str:
    counts = Counter[str](check.verdict.status for check in checks)
    return ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])


def _monotony(checks: Sequence[Surveyed]) -> str:
    """Sum up one feature's monotonicity checks as a phrase for the report's table.

    It says that the feature is monotone for all labels (each has a proven direction), for some, for
    none (all checks are refuted), or that this is undecided.
    """
    always, partly, never, perhaps = _WAYS
    if proven := {check.claim.label for check in checks if check.verdict}:
        return always if proven == {check.claim.label for check in checks} else partly
    return never if all(check.verdict.status == "refuted" for check in checks) else perhaps


def _direction(checks: Sequence[Surveyed]) -> str:
    proven = [str(check.claim) for check in checks if check.verdict]
    if proven and len(checks) <= _FOLDED:
        return f"Proven: {'; '.join(proven)}"
    return _monotony(checks) if checks else ""


def _checks(checks: Sequence[Surveyed]) -> str:
    html = "".join(map(_check, checks))
    if len(checks) <= _FOLDED:
        return html
    summary = f"<summary>Monotone, for each answer and direction: {_tally(checks)}</summary>"
    return f'<details class="check">{summary}{html}</details>'


def survey_lines(check: Surveyed) -> list[str]:
    """Write one check of the survey as lines of text: the claim, its status, and its rows."""
    found = [f"Claim: {check.claim}", f"{check.verdict.status.capitalize()}."]
    if check.found:
        found += [f"Measured on the data: {check.found.counts}.", *check.found.effects.lines()]
    return found


def _check(check: Check | Surveyed) -> str:
    verdict, is_asked = check.verdict, isinstance(check, Check)
    if isinstance(check, Check):
        statement, lines = check.statement, [verdict.sentence, *verdict.details()]
    else:
        statement, lines = str(check.claim), survey_lines(check)[2:]
    return (
        f'<details class="check box {verdict.status}"{" open" * is_asked}><summary>'
        f"<b>{verdict.status.capitalize()}:</b> {escape(statement)}</summary>"
        f"{paragraphs(lines)}</details>"
    )


def _row(found: Explained) -> str:
    columns, nearest = {f"row {found.number}": found.row}, found.counterfactual
    if isinstance(nearest, Counterfactual):
        columns["changed"] = nearest
    answer = escape(found.reason.conclusion)
    parts = found.reason.parts(whole=True)
    boxes = "".join(f'<div class="box {part.guarantee} text">{part.html}</div>' for part in parts)
    return (
        f'<h3>Row {found.number}: <span class="label">{answer}</span></h3>{boxes}'
        f"{paragraphs([found.change], 'text')}{inputs_table(columns)}"
    )
