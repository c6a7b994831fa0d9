"""Results in other languages and formats. Each is written once, from the flat graph."""

from collections.abc import Callable

from pyrulex._util.options import choice
from pyrulex.export.drawing import to_dot, to_svg
from pyrulex.export.html import to_html
from pyrulex.export.prolog import to_prolog
from pyrulex.export.python import to_python
from pyrulex.export.sql import to_sql
from pyrulex.export.table import to_csv
from pyrulex.result import MAX_LISTED, Result

FORMATS: dict[str, Callable[[Result], str]] = {
    "text": lambda result: f"{result.listing(MAX_LISTED)}\n",
    "csv": lambda result: to_csv(result.listed_rules()),
    "prolog": lambda result: to_prolog(result.flat()),
    "sql": lambda result: to_sql(result.flat()),
    "python": lambda result: to_python(result.flat()),
    "dot": lambda result: to_dot(result.flat()),
    "svg": lambda result: to_svg(result.flat()),
    "html": to_html,
}


def export(result: Result, format: str) -> str:
    return FORMATS[choice("format", format, FORMATS)](result)
