"""Parsing the text of a CSV file's cells as numbers, booleans, dates, categories and gaps."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, Literal

import numpy as np

from pyrulex.data.date_text import check_form, looks_like_date, read_dates
from pyrulex.data.values import Array
from pyrulex.errors import InputError

Cells = tuple[str, ...]
Sort = Literal["text", "number", "flag", "time", "category"]

GAP_WORDS = {
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "#na",
    "<na>",
    "nan",
    "-nan",
    "nat",
    "null",
    "none",
    "\\n",
}
_FLAGS = {"true": True, "false": False}
_CODE = re.compile(r"0\d+")  # such as a postcode, which must stay text
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_ACCOUNTED = re.compile(r"\((\d[\d.]*|[\d.,]+[.,]\d+)\)|(\d[\d.,]*)-")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# Grouping that cannot be mistaken: by spaces, or beside the other mark as the decimal one.
_PLAINLY_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(\s\d{3})+([.,]\d+)?|(,\d{3})+(\.\d+)|(\.\d{3})+(,\d+))"
)


@dataclass(frozen=True)
class Typing:
    """Hints for choosing the type of each column of a table of text cells.

    Attributes:
        missing: further spellings of a missing value (a gap).
        date_format: a `strptime` format to try first on dates.
        sorts: what some columns are known to hold. A cell that does not fit a "number", "flag" or
            "time" column stays text, so that only its own row is refused. A "flag" is true, false
            or a number. A "category" column becomes numbers if all its cells are numbers, and text
            otherwise.
    """

    missing: Collection[str] = ()
    date_format: str | None = None
    sorts: Mapping[str, Sort] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.date_format is not None:
            check_form(self.date_format)

    def table(self, cells: Mapping[str, Cells], source: Any) -> Any:
        """Parse columns of text into a DataFrame, with NaN or NaT for each missing value.

        `source` is the name of the file, for error messages.
        """
        import pandas

        if self.missing:
            blank = dict.fromkeys(self.missing, "")
            cells = {name: tuple(map(blank.get, own, own)) for name, own in cells.items()}
        numeric = {name: own for name, own in cells.items() if self.sorts.get(name) != "text"}
        commas = _has_decimal_commas(numeric, source)
        return pandas.DataFrame(
            {
                name: self._column(own, self.sorts.get(name), commas, f"{source}, column {name!r}")
                for name, own in cells.items()
            }
        )

    def _column(self, column: Cells, sort: Sort | None, commas: bool, place: str) -> Any:
        """Parse one column of text into numbers, dates, booleans or categories.

        `sort` is the wanted type, or None to infer it.
        `commas` says whether a comma is a decimal mark, and `place` names the column in errors.
        """
        if sort in (None, "number", "flag") and not self.date_format:
            with suppress(ValueError):  # the usual column, at NumPy's speed
                array = np.array(column, float)
                if not re.search(r"_|^0\d+$", "\n".join(column), re.MULTILINE):
                    return _narrowed(array, column)
        distinct = set(column) - {""}
        text = {cell: cell for cell in distinct}
        if sort == "text":
            return _objects(column, text)
        given = {cell for cell in distinct if not is_gap_word(cell)}
        if distinct and not given and sort in (None, "category"):
            return _objects(column, text)
        if sort == "time" or (sort is None and self.has_dates(given)):
            times = read_dates(given, self.date_format, place)
            if sort is None:
                _refuse(column, given - times.keys(), place, "is not a date, as the others are")
            return _times(column, given, times, place)
        flags = {cell: _FLAGS[cell.lower()] for cell in given if cell.lower() in _FLAGS}
        if sort in (None, "flag") and given and len(flags) == len(given):
            values = _objects(column, flags)
            return values.astype(bool) if given.issuperset(column) else values
        numbers = _numbers(given, commas, codes=sort == "number")
        if sort == "flag":
            return _objects(column, {cell: cell for cell in given} | numbers | flags)
        strays = given - numbers.keys()
        if sort == "category" and numbers and given != distinct and not strays:
            # As text or as a gap, the word must come last among the same categories.
            if sorted(distinct) != [
                *sorted(numbers, key=numbers.__getitem__),
                min(distinct - given),
            ]:
                _refuse(column, distinct - given, place, "may be a gap or a category")
            return _objects(column, text)
        if not strays:
            return _narrowed(_objects(column, numbers).astype(float), column)
        if sort == "number":
            return _objects(column, {cell: numbers.get(cell, cell) for cell in given})
        if sort is None and numbers and _are_strays(strays, numbers.values()):
            _refuse(column, strays, place, "is not a number, as the others are")
        return _objects(column, text)

    def has_dates(self, cells: Collection[str]) -> bool:
        """Whether most of these distinct cells look like dates."""
        sample = sorted(cells)[:: len(cells) // 100 + 1]
        return 2 * sum(looks_like_date(cell, self.date_format) for cell in sample) > len(sample)


def is_gap_word(cell: str) -> bool:
    """Whether the text, such as "NA", means a missing value among numbers, booleans or dates."""
    return cell.lower() in GAP_WORDS


def is_value(cell: str) -> bool:
    """Tell whether a CSV cell is a number, a date or empty, and so hardly a column name."""
    return not cell or bool(_numbers([cell], True)) or looks_like_date(cell)


def ends_in_total(columns: Collection[Cells]) -> bool:
    """Whether the last row is labelled as a total, and holds the sum of some column."""
    if not any(re.match(r"(grand )?(total|sum)", column[-1].lower()) for column in columns):
        return False
    for column in columns:
        numbers = _numbers(set(column), True)
        above = [numbers[cell] for cell in column[:-1] if numbers.get(cell)]
        if len(above) > 1 and np.isclose(sum(above), numbers.get(column[-1], np.nan)):
            return True
    return False


def _refuse(column: Cells, cells: Collection[str], place: str, cause: str) -> None:
    """Raise an InputError for the first row of `column` that holds one of `cells`, if any.

    In the message, `place` names the column, and `cause` says what is wrong with the cell.
    """
    for row, cell in enumerate(column if cells else ()):
        if cell in cells:
            raise InputError(
                f"{place}, row {row}: {cell!r} {cause}. Pass --missing {cell!r} if it marks a gap, "
                "or keep the column as text with --text"
            )


def _objects(column: Cells, values: Mapping[str, Any]) -> Array:
    """Look up each text of `column` in `values`; return an object array, with NaN if absent."""
    return np.array([values.get(cell, np.nan) for cell in column], object)


def _times(column: Cells, given: set[str], times: Mapping[str, Any], place: str) -> Any:
    """Build a datetime column from a column of text, using `times`, a map from text to datetime.

    `given` are the distinct texts that are not missing values. If some are no dates, the result is
    an object array that keeps them as text. `place` names the column in errors.
    """
    import pandas

    offsets = {time.utcoffset() for time in times.values()}
    if None in offsets and len(offsets) > 1:
        raise InputError(f"{place}: some times have a zone, and others have none")
    if len(times) < len(given):
        return _objects(column, {cell: times.get(cell, cell) for cell in given})
    # pandas 2 would choose nanoseconds, which end before the usual "never" of 9999-12-31.
    zone = UTC if len(offsets) > 1 else next((time.tzinfo for time in times.values()), None)
    dtype = "datetime64[us]" if zone is None else pandas.DatetimeTZDtype("us", zone)
    return pandas.DatetimeIndex([times.get(cell) for cell in column], dtype=dtype)


def _has_decimal_commas(cells: Mapping[str, Cells], path: Any) -> bool:
    """Whether the table's numbers use a decimal comma. Raises InputError if that is ambiguous."""

    def numbers(column: Cells) -> Collection[str]:
        """Return the column's numeric cells, or none if most of its cells are other text."""
        given = {cell for cell in set(column) if cell and not is_gap_word(cell)}
        own = _numbers(given, True)
        return own if 2 * len(own) >= len(given) else ()

    found = [
        (name, cell)
        for name, column in cells.items()
        if "," in "".join(column)
        for cell in numbers(column)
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
    """Parse a number that may have thousands separators, or a decimal comma if `commas`."""
    if match := _PLAINLY_GROUPED.fullmatch(cell):
        decimals = match[2] or match[4] or match[6] or ""
        return float(
            re.sub(r"[\s.,]", "", cell.removesuffix(decimals)) + decimals.replace(",", ".")
        )
    return float(cell.replace(",", ".") if commas and _COMMA_DECIMAL.fullmatch(cell) else cell)


def _numbers(cells: Collection[str], commas: bool, codes: bool = False) -> dict[str, float]:
    """Map each text in `cells` that is a number to its value, and leave the others out.

    `commas` says that a comma is the decimal mark. Text with a leading zero, such as 007, is taken
    as an identifier and left out, unless `codes` is true.
    """
    numbers = {}
    for cell in cells:
        if "_" not in cell and (codes or not _CODE.fullmatch(cell)):
            with suppress(ValueError):
                numbers[cell] = _number(_signed(cell), commas)
    return numbers


def _signed(cell: str) -> str:
    """Rewrite full-width characters and accounting negatives, so that (20) and 20- become -20."""
    if not cell.isascii():
        cell = cell.replace("\N{MINUS SIGN}", "-")
        cell = re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    match = _ACCOUNTED.fullmatch(cell)
    return f"-{match[1] or match[2]}" if match else cell


def _are_strays(others: Collection[str], numbers: Collection[float]) -> bool:
    """Tell whether the non-numeric texts `others` of a column look like placeholders or typos.

    `numbers` are the column's distinct numbers. If the answer is no, the column holds categories.
    """
    if all(cell.startswith("#") or not any(map(str.isalnum, cell)) for cell in others):
        return True
    measured = len(numbers) > 32 or any(number % 1 for number in numbers)
    return measured and len(others) < min(4, len(numbers))


def _narrowed(array: Array, column: Cells) -> Array:
    """Convert the floats `array` to int64 if all are whole, and else return them unchanged.

    Integers beyond 2**53 are parsed again from `column`, the original text, to keep all digits.
    """
    if not np.isfinite(array).all() or (array % 1).any():
        return array
    if abs(array).max() < 2**53:
        return array.astype(np.int64)
    with suppress(ValueError, OverflowError):
        return np.array(column, np.int64)
    return array
