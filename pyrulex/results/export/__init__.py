"""Exports a result to other languages and formats. Each is written once, for any decision graph.

Exported code has a branch for each rule while that stays small. Otherwise it steps through a table
of nodes, so that its size grows with the nodes and not with the paths. Several outputs give a tuple
of bools, or in SQL the names of the active ones.

The code reads a row as `predict` does:
- A missing value is NULL, None, NaN or empty text; in Prolog it is '' or NaN. If the feature may be
  missing, `x > 5` is then false and `not x > 5` is true. If the model imputes it, so does the code.
- If the model tells kinds of missing value apart, the Python export keeps them all apart. NULL in
  SQL, and NaN in Prolog, stand for the one kind among NaN, None and pandas.NA that X has, and ''
  stands for empty text. If X has two such kinds that differ, those two exports are refused.
- Categories must match in letter case. An interval of `pandas.cut` is its text, such as "(0, 5]".
- A date is a date, a time or ISO text, in UTC unless it has a zone. Prolog takes only the text.
- A flag takes true, false, and the two numbers that the model was given: 0 and 1, or -1 and 1. The
  flags of threshold networks and of version 1 files take both 0 and -1 for false.

A row is invalid if it breaks the constraint, or has a missing value or unknown category that its
feature does not take, infinity, a number outside its range, or a fraction in a range of whole
numbers. SQL and Prolog also give no answer for a number so near 1e308 that a weighted sum could
overflow.
"""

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
