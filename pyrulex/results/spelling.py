"""Formats feature values, answers and rows for people to read, as text and as HTML tables."""

from collections.abc import Iterable, Mapping
from datetime import datetime, time
from html import escape
from typing import Any

import numpy as np

from pyrulex.constraints import word
from pyrulex.data.values import gap_kind, is_gap

Row = dict[str, Any]


def spelt(value: Any) -> str:
    """Write a feature's value as rules print it. A time at midnight is written as its date."""
    if is_gap(value):
        return "<missing>"
    if isinstance(value, np.floating):  # with the fewest digits that its own precision needs
        value = float(str(value))
    return word(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def listed_values(row: Mapping[str, Any]) -> str:
    """Write a row's values as text, such as "age = 30, job is missing"."""
    return ", ".join(
        f"{word(name)} is missing" if is_gap(value) else f"{word(name)} = {spelt(value)}"
        for name, value in row.items()
    )


def plural(count: int, noun: str) -> str:
    """Write a number with its noun, such as "1 row" or "2,500 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """Return the names of the features in which two rows differ."""
    return [name for name, value in first.items() if not _same(value, second[name])]


def _same(one: Any, other: Any) -> bool:
    if is_gap(one) or is_gap(other):
        return is_gap(one) and is_gap(other) and gap_kind(one) == gap_kind(other)
    return spelt(one) == spelt(other) or bool(one == other)


def answer_text(label: Any) -> str:
    """Write a label or a number as text without quotes. Commas separate the parts of a tuple."""
    if isinstance(label, list | tuple):
        return ", ".join(map(answer_text, label))
    return label if isinstance(label, str) else word(label)


def inputs_table(rows: Mapping[str, Mapping[str, Any]], answers: Iterable[Any] = ()) -> str:
    """Return an HTML table that compares rows, with one column for each.

    The features in which the first and last row differ come first, in bold.

    Args:
        rows: The rows, by the title of their column.
        answers: The model's answer for each row, shown at the top.
    """
    columns = list(rows.values())
    changed = differing(columns[0], columns[-1])

    def line(name: str, texts: list[str], tag: str) -> str:
        head, *cells = (f"<{tag}>{escape(text)}</{tag}>" for text in (name, *texts))
        start = f'<td colspan="{len(columns) // len(cells)}">'  # a shared value is shown once
        return f'<tr><th scope="row">{head}</th>{"".join(f"{start}{c}</td>" for c in cells)}</tr>'

    body = [line("the answer", texts, "b")] if (texts := list(map(answer_text, answers))) else []
    body += [line(name, [_cell(row[name]) for row in columns], "b") for name in changed]
    body += [line(n, [_cell(v)], "span") for n, v in columns[0].items() if n not in changed]
    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in ("feature", *rows))
    return (
        f'<table class="inputs"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(body)}</tbody></table>"
    )


def _cell(value: Any) -> str:
    """Write a value for a table cell, where text needs no quotes."""
    return value if isinstance(value, str) and value else spelt(value)


def in_notebook(html: str) -> str:
    """Wrap HTML for a notebook, so that MathJax does not read "$...$" in it as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{html}</div>'
