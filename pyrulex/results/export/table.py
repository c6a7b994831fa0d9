"""Writes rules as table rows and as CSV."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from pyrulex.constraints import all_of
from pyrulex.results.rule import IfThen

COLUMNS = ("conditions", "label", "length", "support", "agreement")


def rule_rows(rules: Iterable[IfThen]) -> list[tuple[Any, ...]]:
    """Return a tuple for each rule, with the fields in `COLUMNS`."""
    return [
        (str(all_of(r.conditions)), r.label, len(r.conditions), r.support, r.agreement)
        for r in rules
    ]


def as_text_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    dangerous = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return (
        f"'{value}" if dangerous and not value.lstrip("+-").replace(".", "", 1).isdigit() else value
    )


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Return rows as CSV text in which no cell can run as a spreadsheet formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text_cell, row) for row in rows)
    return text.getvalue()


def to_csv(rules: Iterable[IfThen]) -> str:
    """Return the rules as CSV text with a header."""
    return csv_text([COLUMNS, *rule_rows(rules)])
