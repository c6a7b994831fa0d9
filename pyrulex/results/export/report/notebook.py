"""Shows results in a notebook, without scripts or style sheets that could affect other cells."""

from collections.abc import Iterable, Sequence
from html import escape

from pyrulex.constraints import all_of
from pyrulex.results.export.report.page import paragraphs
from pyrulex.results.export.report.program import doubt
from pyrulex.results.export.report.rules import figures
from pyrulex.results.rule import Summary, of_every_class
from pyrulex.results.spelling import in_notebook

_SHOWN = 12


def notebook(
    lines: Iterable[str],
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    closing: Iterable[str] = (),
    numbers: Iterable[int] = (),
) -> str:
    """Return the HTML for a table with text above and below it. All arguments are plain text.

    Args:
        lines: The paragraphs above the table. The first is bold.
        header: The column titles.
        rows: The cells of each row.
        closing: The paragraphs below the table.
        numbers: The indices of the columns to align right.
    """
    right, (lead, *rest) = set(numbers), list(lines) or [""]

    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ("right" if k in right else "left" for k in range(len(cells)))
        own = (
            f'<{tag} style="text-align:{side};vertical-align:top">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(own)}</tr>"

    body = "\n".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>" * bool(body)
    return in_notebook(
        f"<p><b>{escape(lead)}</b></p>{paragraphs(rest)}{table}{paragraphs(closing)}"
    )


def rules_notebook(summary: Summary) -> str:
    """Return the HTML that a notebook shows for a result: its guarantee and first rules."""
    rules, closing = of_every_class(summary.rules, _SHOWN), summary.closing.splitlines()
    if len(summary.rules) > _SHOWN:  # the closing words are about all the listed rules
        listed = f"{len(summary.rules):,} listed rules"
        more = (
            f'Above are {_SHOWN} of the {listed}, which print() shows; export("html") is a report.'
        )
        closing = [more, *closing]
    columns = figures(rules)
    columns.pop("conditions", None)
    rows = (
        [
            str(all_of(rule.conditions)) if rule.conditions else "always",
            f"{rule.conclusion} ({doubt(rule.support, rule.agreement)})".removesuffix(" ()"),
            *((cells[k] or (0, ""))[1] for cells in columns.values()),
        ]
        for k, rule in enumerate(rules)
    )
    header = ["if", "then", *columns]
    return notebook(summary.claims, header, rows, closing, range(2, len(header)))
