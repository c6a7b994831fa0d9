"""A scorecard as a table: rows and CSV."""

from typing import Any

from pyrulex.constraints import word
from pyrulex.results.export.table import csv_text
from pyrulex.scorecard.sheet import Sheet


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
