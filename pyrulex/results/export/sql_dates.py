"""A date or time as its days or seconds since 1970, in SQL that all three databases run.

They share no date function, but each casts a date to ISO text, so the text is taken apart.
"""

from pyrulex.data.values import Time
from pyrulex.results.export.sql_numbers import as_double

_DIGITS = "0123456789"
# Where each part starts in 2024-01-31T10:30:00.000000+01:00, and its length.
_PARTS = {
    "y": (1, 4),
    "m": (6, 2),
    "d": (9, 2),
    "h": (12, 2),
    "mi": (15, 2),
    "s": (18, 2),
    "us": (21, 6),
    "zh": (28, 2),
    "zm": (31, 2),
}
_DAYS_FROM_MARCH = "306337000031061092122153184214245275"  # to each month's start, in 3 digits
_MONTH_LENGTH = (
    "CASE WHEN m IN (4, 6, 9, 11) THEN 30 WHEN m <> 2 THEN 31 "
    "WHEN y % 4 = 0 AND (y % 100 <> 0 OR y % 400 = 0) THEN 29 ELSE 28 END"
)


def _padded(text: str, zero: str) -> str:
    return f"{text} || SUBSTR('{zero}', LENGTH({text}) + 1)"


def time_table(text: str, time: Time, name: str, scratch: str) -> str:
    """Return a one-row query that converts an ISO date to days or seconds since 1970.

    Args:
        text: The SQL expression for the date as text.
        time: "date" for days, or "datetime" for seconds.
        name: The name of the result's column, which is NULL if the text is not a date.
        scratch: An identifier that no feature has.
    """
    rest = f"SUBSTR({scratch}, 12)"
    zone = f"LTRIM({rest}, '{_DIGITS}:.')"
    clock = f"SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({zone}))"
    digits = {part: f"SUBSTR(iso, {start}, {size})" for part, (start, size) in _PARTS.items()}
    seconds = f"86400 * {as_double('days')} + 3600 * h + 60 * mi + s - east * (3600 * zh + 60 * zm)"
    steps = [
        f"SUBSTR({scratch}, 1, 11) AS head, {clock} AS clock, {zone} AS tail",
        f"{_padded('head', '0000-00-00T')} || SUBSTR({_padded('clock', '00:00:00.000000')}, 1, 15)"
        f" || CASE WHEN tail = 'Z' THEN '+00:00' ELSE {_padded('tail', '+00:00')} END AS iso, head",
        "CASE WHEN LENGTH(head) >= 10 AND iso LIKE '____-__-_____:__:__._________:__'"
        f" AND SUBSTR(iso, 27, 1) IN ('+', '-') AND LTRIM({' || '.join(digits.values())},"
        f" '{_DIGITS}') = '' THEN iso END AS iso",
        ", ".join(f"CAST({own} AS INTEGER) AS {part}" for part, own in digits.items())
        + ", CASE WHEN SUBSTR(iso, 27, 1) = '-' THEN -1 ELSE 1 END AS east",
        # A year that starts in March has its leap day last.
        f"*, CASE WHEN y > 0 AND m BETWEEN 1 AND 12 AND d BETWEEN 1 AND {_MONTH_LENGTH}"
        " AND h < 24 AND mi < 60 AND s < 60 THEN y - CASE WHEN m < 3 THEN 1 ELSE 0 END END AS n",
        "*, CASE WHEN n >= 0 THEN 365 * n + (n - n % 4) / 4 - (n - n % 100) / 100"
        f" + (n - n % 400) / 400 + CAST(SUBSTR('{_DAYS_FROM_MARCH}', 3 * m - 2, 3) AS INTEGER)"
        " + d - 719469 END AS days",
        f"(({seconds}) * 1000000 + us) / {10**6 * (86400 if time == 'date' else 1)} AS {name}",
    ]
    query = f"SELECT {text} AS {scratch}"
    for step in steps:  # without DISTINCT, a planner copies each step into every use of it
        query = f"SELECT DISTINCT {step}\n    FROM ({query}) AS step"
    return query
