"""Reading and writing files, with the limits and errors that all formats share."""

import json
import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyrulex.errors import Error, InputError, LimitError

FilePath = str | os.PathLike[str]
MAX_BYTES = 2_000_000_000


def existing(path: FilePath) -> Path:
    """Return `path` as a Path, after checking that it is a file of at most `MAX_BYTES`."""
    found = Path(path)
    if not found.is_file():
        raise InputError(f"no such file: {found}")
    if found.stat().st_size > MAX_BYTES:
        raise LimitError(f"{found} has more than {MAX_BYTES:,} bytes")
    return found


def read_stream(path: FilePath) -> bytes:
    """Read all bytes of the file or pipe at `path`, up to `MAX_BYTES`. `-` is standard input."""
    found = Path(path)
    if path != "-" and (found.is_file() or found.is_dir() or not found.exists()):
        return existing(path).read_bytes()
    content = bytearray()
    with nullcontext(sys.stdin.buffer) if path == "-" else found.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            content += chunk
            if len(content) > MAX_BYTES:
                raise LimitError(f"{path} has more than {MAX_BYTES:,} bytes")
    return bytes(content)


def write_atomically(path: FilePath, text: str) -> None:
    """Write `text` to `path` through a temporary file, so that a failure leaves it unchanged."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    """Parse the JSON file at `path` and return its value. Raise InputError if it is malformed."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not complete, valid JSON: {error}") from None
