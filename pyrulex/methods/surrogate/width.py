"""Limiting the work on wide tables, so that time and memory stay bounded."""

from typing import Any

from pyrulex.data.schema import as_table
from pyrulex.errors import LimitError

WIDE = 128  # columns, beyond which a table gets fewer new rows
MAX_COLUMNS = 10_000


def affordable(rows: int, columns: int) -> int:
    """Return how many synthetic rows to use for a table with this number of `columns`.

    That is `rows`, scaled down in proportion if there are more than WIDE columns, to limit the
    work.
    """
    return rows if columns <= WIDE else max(1, rows * WIDE // columns)


def column_count(X: Any) -> int:
    """Count the columns of a table as the user gave it."""
    table = as_table(X)
    return len(table) if isinstance(table, dict) else int(table.shape[1])


def check_width(X: Any) -> None:
    """Raise a LimitError if a table has too many columns for a tree or a scorecard."""
    if (columns := column_count(X)) > MAX_COLUMNS:
        raise LimitError(
            f"X has {columns:,} columns, and a tree or a scorecard takes at most {MAX_COLUMNS:,}. "
            "Pass the columns that matter, and a function that fills in the others for the model"
        )
