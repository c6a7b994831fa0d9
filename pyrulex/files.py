"""Reading and writing files, with the limits and errors that all formats share."""

import json
import os
from pathlib import Path
from typing import Any

from pyrulex.errors import InputError, LimitError

FilePath = str | os.PathLike[str]
MAX_BYTES = 2_000_000_000


def existing(path: FilePath) -> Path:
    found = Path(path)
    if not found.is_file():
        raise InputError(f"no such file: {found}")
    if found.stat().st_size > MAX_BYTES:
        raise LimitError(f"{found} has more than {MAX_BYTES:,} bytes")
    return found


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not complete, valid JSON: {error}") from None
