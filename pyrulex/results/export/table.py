"""Rules as a table."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from pyrulex.constraints import all_of
from pyrulex.results.rule import IfThen

COLUMNS = ("conditions", "label", "length", "support", "agreement")


def rule_rows(rules: Iterable[IfThen]) -> list[tuple[Any, ...]]:
    return [
        (str(all_of(r.conditions)), r.label, len(r.conditions), r.support, r.agreement)
        for r in rules
    ]


def as_text_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    dangerous = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return (
        f"'{value}" if dangerous and not value.lstrip("+-").replace(".", "", 1).isdigit() else value
    )


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text_cell, row) for row in rows)
    return text.getvalue()


def to_csv(rules: Iterable[IfThen]) -> str:
    return csv_text([COLUMNS, *rule_rows(rules)])
