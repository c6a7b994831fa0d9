"""Parsing dates and times as people write them. An ambiguous column is refused."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from pyrulex.errors import InputError

_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<date>\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}"
    r"|\d{1,4}(?:st|nd|rd|th|\.)?[-/ ]?MONTH[-/, ]*\d{2,4}"
    r"|MONTH[-/ ]\d\d?(?:st|nd|rd|th)?[-/, ]+\d{2,4})"
    r"(?:(?:T|,? )(?P<hour>\d\d?)(?P<clock>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?".replace(
        "MONTH", r"(?a:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\.?"
    ),
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def check_form(form: str) -> None:
    """Raise an InputError unless `form` is a format with which `strptime` can parse a date."""
    try:
        datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(form), form)
    except (ValueError, re.error):
        raise InputError(
            f"{form!r} is no date format; write one such as %d/%m/%Y, with each part once"
        ) from None


def looks_like_date(cell: str, form: str | None = None) -> bool:
    """Whether the text has a common date layout, or matches the `strptime` format `form`."""
    match = _DATE.fullmatch(cell)
    has_year = match and max(len(_parts(match)[k]) for k in (0, 2)) > 1 and len(match["date"]) > 5
    return bool(has_year or _in_form(cell, form))


def read_dates(cells: Collection[str], form: str | None, place: str) -> dict[str, datetime]:
    """Parse the cells of one column as dates, all with the same order of day and month.

    Args:
        cells: the column's distinct texts.
        form: a `strptime` format to try first.
        place: names the column in errors.

    Returns:
        The time of each cell that is a date.
    """
    given = {cell: time for cell in cells if (time := _in_form(cell, form))}
    matches = [
        match for cell in sorted(set(cells) - set(given)) if (match := _DATE.fullmatch(cell))
    ]
    for match in matches:
        if not re.search(r"\d{4}", match["date"]) and looks_like_date(match[0]):
            raise InputError(
                f"{place}: {match[0]!r} does not say its century. Give the form, as in "
                "--date-format %d/%m/%y, or keep the column as text with --text"
            )
    year_first = [match for match in matches if match[0][:4].isdigit()]  # read alike either way
    given |= {match[0]: time for match in year_first if (time := _time(match, False))}
    others = [match for match in matches if not match[0][:4].isdigit()]
    by_day, by_month = (
        {match[0]: time for match in others if (time := _time(match, day_first))}
        for day_first in (True, False)
    )
    only_day, only_month = by_day.keys() - by_month.keys(), by_month.keys() - by_day.keys()
    if only_day and only_month:
        raise InputError(
            f"{place}: {min(only_day)!r} has the day first, but {min(only_month)!r} the month"
        )
    if not (only_day or only_month) and by_day != by_month:
        cell = next(cell for cell in by_day if by_day[cell] != by_month[cell])
        mark = cell.lstrip("0123456789")[0]
        raise InputError(
            f"{place}: {cell!r} may have the day or the month first. Give the form, as in "
            f"--date-format %d{mark}%m{mark}%Y or %m{mark}%d{mark}%Y"
        )
    return given | (by_month if only_month else by_day)


def _in_form(cell: str, form: str | None) -> datetime | None:
    """Parse a text as a datetime with the `strptime` format `form`; None if it does not fit.

    The format need not cover a time of day that follows the date.
    """
    if form is None:
        return None
    with suppress(ValueError):
        return datetime.strptime(cell, form)
    if match := _DATE.fullmatch(cell):
        with suppress(ValueError):
            return _at(datetime.strptime(match["date"], form), match)
    return None


def _parts(match: re.Match[str]) -> list[str]:
    """Split a regex match of a date into the texts of its day, month and year, as written."""
    return re.findall(r"\d+|[a-z]{3,}", match["date"].lower())


def _time(match: re.Match[str], day_first: bool) -> datetime | None:
    """Convert a regex match of a date to a datetime; None if impossible or its year is short.

    `day_first` says whether 01/02/2024 is the first of February.
    """
    first, second, third = _parts(match)
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (day_first and first.isdigit()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    with suppress(ValueError):
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return _at(datetime(int(year), number, int(day)), match) if len(year) == 4 else None
    return None


def _at(day: datetime, match: re.Match[str]) -> datetime:
    """Return the datetime on `day` at the time of day and time zone found by a regex `match`."""
    hour = int(match["hour"] or 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    zone = match["zone"] or ""
    clock = f"{hour:02}{match['clock'] or ''}{'Z' if zone.isalpha() else zone}"
    return datetime.fromisoformat(f"{day.date()}T{clock}")
