"""Saving a result as one JSON object, and loading it.

These keys identify the file:
- `format` is "pyrulex", and `version` is the format's version.
- `kind` is "diagram", "tree", "labels" or "scorecard".
- `checksum`, in a diagram, is the SHA-256 of `valid`, `undecided`, `roots`, `test`, `low`, `high`
  and each feature's number of cells, written as decimals and joined by commas. If it is there,
  Python and the REPL refuse a file that does not match it.

results/saved.py describes the keys that all kinds share. Each kind's own keys are described in
diagram/saved.py, tree/saved.py, tree/saved_labels.py and scorecard/saved.py.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex._util.files import FilePath, existing, read_json, write_atomically
from pyrulex._util.progress import phase
from pyrulex.data.schema import Schema
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.saved import diagram_fields, read_diagram
from pyrulex.errors import InputError
from pyrulex.migration import from_version_1
from pyrulex.results.result import Result, Storage
from pyrulex.results.saved import (
    Document,
    check,
    feature_fields,
    jsonable,
    long_counts_as_text,
    read_constraint,
    read_schema,
    read_view,
)
from pyrulex.scorecard.saved import card_fields, read_card
from pyrulex.scorecard.scorecard import Scorecard
from pyrulex.tree import RuleTree
from pyrulex.tree.labels import LabelTrees
from pyrulex.tree.ruleex.pickles import load_ruleex
from pyrulex.tree.saved import read_tree, tree_fields
from pyrulex.tree.saved_labels import labels_fields, read_label_trees

VERSION = 3
_UNSAVED = ("form", "identifiers")  # these fields of a View hold data from X
_PIECE = 1 << 16  # the checksum converts this many numbers to text at a time, to bound its memory
# For each "kind" in a file: the result's class, and the functions that write and read its fields.
_KINDS: dict[str, tuple[type, Callable[..., Document], Callable[..., Result]]] = {
    "diagram": (Diagram, diagram_fields, read_diagram),
    "tree": (RuleTree, tree_fields, read_tree),
    "labels": (LabelTrees, labels_fields, read_label_trees),
    "scorecard": (Scorecard, card_fields, read_card),
}


@phase("saving")
def save(result: Result, path: FilePath) -> None:
    """Write a result to `path` as JSON. An existing file is left whole if that fails."""
    result = result.shareable
    own_fields = next(write for kind, write, _ in _KINDS.values() if isinstance(result, kind))
    view = result.view
    if not isinstance(view.encoder, str):  # an encoder of the user's own is code
        view = replace(view, encoder=None)
    document = {
        "format": "pyrulex",
        "version": VERSION,
        "features": list(map(feature_fields, result.schema.features)),
        "named": result.schema.named,
        "constraint": result.constraint,
        "view": {key: value for key, value in vars(view).items() if key not in _UNSAVED},
        **own_fields(result),
    }
    if isinstance(result, Diagram):
        document["checksum"] = _checksum(document, result.schema)
    for key in document.keys() & {"cover", "proven", "guarantee"}:
        document[key] = long_counts_as_text(document[key])
    try:
        text = json.dumps(document, default=jsonable, allow_nan=False, separators=(",", ":"))
    except ValueError as error:
        raise InputError(f"cannot save the result: {error}") from None
    write_atomically(path, text + "\n")


def _checksum(document: Document, schema: Schema) -> str:
    """Return the SHA-256 of a diagram's nodes, so that loading can detect a corrupted number."""
    parts = [document[key] for key in ("valid", "undecided", "roots", "test", "low", "high")]
    numbers = np.hstack([*parts, [feature.cell_count for feature in schema.features]]).astype(int)
    pieces = np.split(numbers, range(_PIECE, len(numbers), _PIECE))
    text = ",".join(",".join(map(str, piece.tolist())) for piece in pieces)
    return hashlib.sha256(text.encode()).hexdigest()


@phase("loading")
def load(path: FilePath) -> Any:
    """Open a saved result, or a tree that ruleex saved. It needs neither Prolog nor TensorFlow.

    Args:
        path: The file that `save` wrote, in any format version.

    Returns:
        A `Diagram`, `RuleTree`, `LabelTrees` or `Scorecard`.

    Raises:
        InputError: If the file is not a saved result, is damaged, or is too new.

    Example:
        >>> pyrulex.load("rules.json").predict(X)
    """
    file = existing(path)
    with file.open("rb") as stream:
        if stream.read(1) == b"\x80":
            return load_ruleex(file)
    document = read_json(file)
    if not isinstance(document, dict) or document.get("format") != "pyrulex":
        raise InputError(f"{path} is not a result that pyrulex saved")
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this pyrulex reads "
            f"versions 1 to {VERSION}; a newer file needs a newer pyrulex"
        )
    try:
        check(document["kind"] in _KINDS, "it is neither a diagram nor a tree nor a scorecard")
        if document["version"] == 1:
            document = from_version_1(document)
        view, schema = read_view(document["view"]), read_schema(document)
        *_, read = _KINDS[document["kind"]]
        result = read(document, schema, read_constraint(document["constraint"], schema), view)
        if "checksum" in document:
            check(document["checksum"] == _checksum(document, schema), "its checksum is wrong")
        return result
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause!s:.200}") from None


Result.storage = Storage(save, load)
