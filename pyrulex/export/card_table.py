"""A scorecard as a table: rows, CSV and HTML."""

from collections.abc import Iterable
from html import escape
from typing import Any

from pyrulex.constraints import word
from pyrulex.export.table import csv_text
from pyrulex.rules.card import numeral
from pyrulex.rules.sheet import Sheet


def card_rows(sheet: Sheet) -> list[tuple[Any, ...]]:
    """A header, the base, and a row for each term."""
    names = sheet.score_names
    features = ["", *(", ".join(map(word, term.features)) for term in sheet.card.terms)]
    entries = zip(features, sheet.entries, strict=True)
    return [
        ("features", "term", *(names if len(names) == 1 else (f"points for {n}" for n in names))),
        *((own, words, *points) for own, (points, words) in entries),
    ]


def card_csv(sheet: Sheet) -> str:
    return csv_text(card_rows(sheet))


def card_html(sheet: Sheet, claims: Iterable[str]) -> str:
    def line(tag: str, numbers: Iterable[str], words: str) -> str:
        cells = [*((own, "right") for own in numbers), (words, "left")]
        row = (f'<{tag} style="text-align:{side}">{escape(own)}</{tag}>' for own, side in cells)
        return f"<tr>{''.join(row)}</tr>"

    lines = [
        *(f"<p>{escape(text)}</p>" for text in (*claims, sheet.instructions)),
        "<table>",
        line("th", sheet.score_names, "term"),
        *(line("td", (numeral(p, True) for p in own), words) for own, words in sheet.entries),
        "</table>",
    ]
    return "\n".join(["<div>", *lines, "</div>"])


def card_page(sheet: Sheet, claims: Iterable[str]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Scorecard</title>\n'
        "<style>body { font-family: sans-serif } td, th { padding: 0.1em 0.5em }</style>\n"
        f"<h1>Scorecard</h1>\n{card_html(sheet, claims)}\n</html>\n"
    )
