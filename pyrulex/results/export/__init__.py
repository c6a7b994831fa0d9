"""Exports a result to other languages and formats. Each is written once, for any decision graph."""

from collections.abc import Callable

from pyrulex.results.export.drawing import to_dot, to_svg
from pyrulex.results.export.prolog import to_prolog
from pyrulex.results.export.python import to_python
from pyrulex.results.export.sql import to_sql
from pyrulex.results.graph import Flat

FROM_GRAPH: dict[str, Callable[[Flat], str]] = {
    "prolog": to_prolog,
    "sql": to_sql,
    "python": to_python,
    "dot": to_dot,
    "svg": to_svg,
}
FORMATS = ("text", "csv", *FROM_GRAPH, "html")
