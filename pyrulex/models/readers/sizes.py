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
    """Raise a LimitError if `size`, the bytes that the file unpacks to, is over the limit."""
    if size > MAX_BYTES:
        raise LimitError(f"{path} unpacks to more than {MAX_BYTES:,} bytes")


def check_archive(path: Path) -> None:
    """Raise a LimitError if a zip archive would unpack to too many bytes.

    The stated sizes can be trusted, since zipfile reads no more of a member than is stated.
    """
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))


def builder_for(shapes: Sequence[Sequence[int]]) -> Builder:
    """Start building a network with inputs of these `shapes`; refuse unknown or huge sizes."""
    if any(size < 1 for shape in shapes for size in shape):
        raise Unsupported("the model's input has no fixed size")
    if sum(map(prod, shapes)) > MAX_INPUTS:
        raise LimitError(f"the model has more than {MAX_INPUTS:,} inputs")
    return Builder(shapes)
