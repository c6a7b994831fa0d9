"""Limits on the sizes that a model file states. A file of a few bytes can state any."""

import zipfile
from collections.abc import Sequence
from math import prod
from pathlib import Path

from pyrulex._util.files import MAX_BYTES
from pyrulex.errors import LimitError
from pyrulex.models.network.builder import Builder, Unsupported

MAX_INPUTS = 10_000_000


def check_unpacked(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{path} unpacks to more than {MAX_BYTES:,} bytes")


def check_archive(path: Path) -> None:
    """zipfile gives no more of a member than the archive's directory states."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))


def builder_for(shapes: Sequence[Sequence[int]]) -> Builder:
    """A builder for inputs of these shapes."""
    if any(size < 1 for shape in shapes for size in shape):
        raise Unsupported("the model's input has no fixed size")
    if sum(map(prod, shapes)) > MAX_INPUTS:
        raise LimitError(f"the model has more than {MAX_INPUTS:,} inputs")
    return Builder(shapes)
