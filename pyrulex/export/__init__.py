"""Results in other languages and formats, each written once from plain data."""

from collections.abc import Callable

from pyrulex.export.drawing import to_dot, to_svg
from pyrulex.export.prolog import to_prolog
from pyrulex.export.python import to_python
from pyrulex.export.sql import to_sql
from pyrulex.rules.graph import Flat

FROM_GRAPH: dict[str, Callable[[Flat], str]] = {
    "prolog": to_prolog,
    "sql": to_sql,
    "python": to_python,
    "dot": to_dot,
    "svg": to_svg,
}
FORMATS = ("text", "csv", *FROM_GRAPH, "html")
