"""Tables in CSV files, as people and spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from pyrulex._util.files import FilePath, read_stream
from pyrulex.data.cells import Cells, Typing, ends_in_total, is_gap_word, is_value
from pyrulex.errors import InputError, listing

_SEPARATORS = ",;\t|"


def read_table(path: FilePath) -> Any:
    """Read a CSV file as a DataFrame, inferring the type of each column from its cells."""
    return Typing().table(read_cells(path), path)


def read_cells(path: FilePath) -> dict[str, Cells]:
    """Read a CSV file as columns of text by name. Without a header, the names are x0, x1, ..."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_stream(path)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {error}") from None
    if not (rows := _filled_rows(text, path)):
        raise InputError(f"{path} is empty")
    names, body = _header_and_body(rows, path)
    cells = {
        name: column for name, column in zip(names, zip(*body, strict=True), strict=True) if name
    }
    if ends_in_total(cells.values()):
        raise InputError(
            f"{path}, line {rows[-1][0]}: this row is a total of the others; remove it"
        )
    return cells


def _filled_rows(text: str, path: FilePath) -> list[tuple[int, list[str]]]:
    """Parse CSV text into its non-blank rows, each with the number of its last line."""
    lines, separator = [*io.StringIO(text), "\n"], _separator(text)
    rows, done = [], 0
    try:
        for line, row in _rows(lines, separator):
            if line > done + 1:  # a stray quote would swallow the rows that follow it
                list(_rows(lines[done:line], separator, strict=True))
            if any(row):
                rows.append((line, row))
            done = line
    except csv.Error as error:
        raise InputError(
            f"{path}, line {done + 1}: a quote is not closed, or a cell is too long ({error})"
        ) from None
    return rows


def _rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """Yield (line number, stripped cells) for each row of these CSV lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _separator(text: str) -> str:
    """Guess the CSV separator: the one that splits the most rows into equally many cells."""

    def merit(separator: str) -> tuple[int, bool]:
        rows, widths = islice(_rows(io.StringIO(text[:1_000_000]), separator), 200), Counter[int]()
        with suppress(csv.Error):  # a wide row is one overlong cell to the wrong separator
            widths.update(len(row) for _, row in rows if len(row) > 1 and any(row))
        return max(widths.values(), default=0), separator != ","  # a comma may be a decimal one

    return max(_SEPARATORS, key=merit) if any(s in text for s in _SEPARATORS) else ","


def _header_and_body(
    rows: list[tuple[int, list[str]]], path: FilePath
) -> tuple[list[str], list[Any]]:
    """Split CSV rows, given as (line number, cells), into (column names, data rows).

    Titles above the header are skipped. Without a header, the names are x0, x1, and so on. A column
    with an empty name is an index, or padding. `path` names the file in errors.
    """

    def filled(row: list[str]) -> set[int]:
        return {i for i, cell in enumerate(row) if cell}

    counts = Counter(i for _, row in rows[-200:] for i in filled(row))
    used = sorted(i for i, count in counts.items() if 2 * count > min(len(rows), 200))
    needed = set(used[1:] or used)
    start = next((i for i, (_, row) in enumerate(rows[:50]) if needed <= filled(row)), 0)
    if any(len(filled(row)) > max(2, len(used) // 2) for _, row in rows[:start]):
        raise InputError(f"{path}, line {rows[0][0]}: the header lacks a name for some column")
    header = rows[start][1]
    width = max(filled(header)) + 1
    body = []
    for line, row in rows[start + 1 :]:
        if len(row) < width or any(row[width:]):
            raise InputError(f"{path}, line {line}: {len(row)} cells, but the header has {width}")
        if row != header:
            body.append(row[:width])
    if _is_data(header[:width], [row for _, row in rows[start + 1 :]]):
        body = [row[:width] for _, row in rows[start:]]
        return [f"x{i}" for i in range(width)], body
    if not body:
        raise InputError(f"{path} has a header but no rows")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path}: the column name {listing(twice)} is given twice")
    return header[:width], body


def _is_data(first: list[str], others: list[list[str]]) -> bool:
    """Tell whether the `first` row of a CSV file is data, and not a header.

    It is if each cell is a number, a date or missing, or recurs in its column in the `others`.
    """
    if [cell for cell in first if cell] == list(map(str, range(len(list(filter(None, first)))))):
        return False  # the names that pandas gives to unnamed columns
    others = [row for row in others if row[: len(first)] != first]
    return all(
        is_value(cell) or is_gap_word(cell) or any(row[i] == cell for row in others)
        for i, cell in enumerate(first)
    )
