"""Tables in CSV files, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np

from pyrulex._util.files import FilePath, existing
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing

_SEPARATORS = ",;\t|"
_CODE = re.compile(r"^0\d+$", re.MULTILINE)  # such as a postcode, which must stay text
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# Grouping that cannot be mistaken: by spaces, or beside the other mark as the decimal one.
_PLAINLY_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(\s\d{3})+([.,]\d+)?|(,\d{3})+(\.\d+)|(\.\d{3})+(,\d+))"
)


def read_table(path: FilePath) -> Any:
    """A DataFrame. Columns of numbers become numbers; `NA`, `None` and `?` stay text.

    A file without a header has the column names x0, x1, ...
    """
    import pandas

    try:
        text = existing(path).read_text(encoding="utf-8-sig")
        rows = [(line, row) for line, row in _rows(text, _separator(text)) if any(row)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {error}") from None
    if not rows:
        raise InputError(f"{path} is empty")
    names, body = _header_and_body(rows, path)
    cells = {
        name: column for name, column in zip(names, zip(*body, strict=True), strict=True) if name
    }
    commas = _has_decimal_commas(cells, path)
    return pandas.DataFrame({name: _typed(column, commas) for name, column in cells.items()})


def _rows(text: str, separator: str) -> Any:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _separator(text: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def merit(separator: str) -> tuple[int, bool]:
        rows = islice(_rows(text[:1_000_000], separator), 200)
        widths = Counter(len(row) for _, row in rows if len(row) > 1 and any(row))
        return max(widths.values(), default=0), separator != ","  # a comma may be a decimal one

    return max(_SEPARATORS, key=merit) if any(s in text for s in _SEPARATORS) else ","


def _header_and_body(
    rows: list[tuple[int, list[str]]], path: FilePath
) -> tuple[list[str], list[Any]]:
    """Titles above the header are skipped. A column without a name is an index, or padding."""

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
    """Whether the first row is like the others: numbers, and values that its columns repeat."""
    if [cell for cell in first if cell] == list(map(str, range(len(list(filter(None, first)))))):
        return False  # the names that pandas gives to unnamed columns
    others = [row for row in others if row[: len(first)] != first]
    return all(
        _typed((cell,), True).dtype != object or any(row[i] == cell for row in others)
        for i, cell in enumerate(first)
    )


def _has_decimal_commas(cells: dict[str, tuple[str, ...]], path: FilePath) -> bool:
    found = [
        (name, cell)
        for name, column in cells.items()
        if "," in "".join(column) and _typed(column, True).dtype != object
        for cell in set(column)
        if "," in cell
        and not (_PLAINLY_GROUPED.fullmatch(cell) and cell.rfind(".") > cell.rfind(","))
    ]
    if found and all(_GROUPED.fullmatch(cell) for _, cell in found):
        name, cell = min(found)
        raise InputError(
            f"{path}, column {name!r}: the comma in {cell!r} may mark decimals or thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    for name, column in cells.items() if found else ():
        for cell in filter(_GROUPED.fullmatch, (cell for cell in column if "." in cell)):
            raise InputError(
                f"{path}, column {name!r}: {cell!r} has a point, but other numbers a decimal comma"
            )
    return bool(found)


def _number(cell: str, commas: bool) -> float:
    if match := _PLAINLY_GROUPED.fullmatch(cell):
        decimals = match[2] or match[4] or match[6] or ""
        return float(
            re.sub(r"[\s.,]", "", cell.removesuffix(decimals)) + decimals.replace(",", ".")
        )
    return float(cell.replace(",", ".") if commas and _COMMA_DECIMAL.fullmatch(cell) else cell)


def _typed(column: tuple[str, ...], commas: bool) -> Array:
    """An empty cell among numbers is NaN, so that the error can name its row."""
    joined = "\n".join(column)
    if "_" in joined or _CODE.search(joined):
        return np.array(column, object)
    try:
        array = np.array(column, float)
    except ValueError:
        try:
            numbers = {cell: _number(cell, commas) for cell in set(column) - {""}}
        except ValueError:
            return np.array(column, object)
        array = np.array([numbers.get(cell, np.nan) for cell in column])
    whole = np.isfinite(array).all() and not (array % 1).any() and abs(array).max() < 2**53
    return array.astype(np.int64) if whole else array
