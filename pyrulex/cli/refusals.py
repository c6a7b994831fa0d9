"""The rows that saved rules cannot answer, and why."""

from typing import Any

import numpy as np

from pyrulex.errors import Error, InputError


def causes(result: Any, rows: Any) -> dict[int, str]:
    """Map the number of each row that the saved rules `result` cannot answer to the reason."""
    found, known = {}, {}
    refused = np.flatnonzero(~result.covers(rows)).tolist()
    for number, row in zip(refused, rows.iloc[refused].to_dict("records"), strict=True):
        if (key := repr(row)) not in known:
            known[key] = _cause(result, row)
        found[number] = known[key]
    return found


def _cause(result: Any, row: dict[str, Any]) -> str:
    try:
        result.predict([row])
    except Error as error:
        return " ".join(str(error).split()).removeprefix("row 0").lstrip(", ").removeprefix("is ")
    return "not covered"


def refuse(found: dict[int, str], total: int, advice: str = "") -> None:
    """Raise an InputError if any rows got no answer, with their count and the first cause.

    `found` maps those rows' numbers to their causes, `total` counts all rows, and `advice` is added
    to the message.
    """
    for number, cause in found.items():
        raise InputError(
            f"no answer for {len(found):,} of {total:,} rows, such as row {number}, {cause}{advice}"
        )
