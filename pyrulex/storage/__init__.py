"""The JSON format of saved results, which docs/formats.md describes."""

import json
from dataclasses import replace
from typing import Any

from pyrulex._util.files import FilePath, existing, read_json, write_atomically
from pyrulex.bdd import Diagram
from pyrulex.errors import InputError
from pyrulex.model import View
from pyrulex.points import Scorecard
from pyrulex.result import Result, Storage
from pyrulex.storage.card import card_fields, read_card
from pyrulex.storage.diagram import diagram_fields, read_diagram
from pyrulex.storage.fields import (
    check,
    feature_fields,
    frozen,
    jsonable,
    read_constraint,
    read_schema,
)
from pyrulex.storage.labels import labels_fields, read_label_trees
from pyrulex.storage.migration import from_version_1
from pyrulex.storage.tree import read_tree, tree_fields
from pyrulex.tree import RuleTree
from pyrulex.tree.labels import LabelTrees
from pyrulex.tree.ruleex.pickles import load_ruleex

VERSION = 2


def save(result: Result, path: FilePath) -> None:
    kinds: dict[type, Any] = {
        Diagram: diagram_fields,
        RuleTree: tree_fields,
        LabelTrees: labels_fields,
        Scorecard: card_fields,
    }
    own_fields = next(fields for kind, fields in kinds.items() if isinstance(result, kind))
    view = (
        result.view if isinstance(result.view.encoder, str) else replace(result.view, encoder=None)
    )
    document = {
        "format": "pyrulex",
        "version": VERSION,
        "features": list(map(feature_fields, result.schema.features)),
        "named": result.schema.named,
        "constraint": result.constraint,
        "view": {key: value for key, value in vars(view).items() if key != "form"},
        **own_fields(result),
    }
    try:
        text = json.dumps(document, default=jsonable, allow_nan=False, separators=(",", ":"))
    except ValueError as error:
        raise InputError(f"cannot save the result: {error}") from None
    write_atomically(path, text + "\n")


def load(path: FilePath) -> Any:
    """Open a saved result, or a tree that ruleex saved. It needs neither Prolog nor TensorFlow."""
    file = existing(path)
    with file.open("rb") as stream:
        if stream.read(1) == b"\x80":
            return load_ruleex(file)
    document = read_json(file)
    if not isinstance(document, dict) or document.get("format") != "pyrulex":
        raise InputError(f"{path} is not a result that pyrulex saved")
    if document.get("version") not in (1, VERSION):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this pyrulex reads "
            f"versions 1 and {VERSION}; a newer file needs a newer pyrulex"
        )
    try:
        readers = {
            "diagram": read_diagram,
            "tree": read_tree,
            "labels": read_label_trees,
            "scorecard": read_card,
        }
        check(document["kind"] in readers, "it is neither a diagram nor a tree nor a scorecard")
        if document["version"] == 1:
            document = from_version_1(document)
        view = View(**{key: frozen(value) for key, value in document["view"].items()})
        check(view.basis in ("model", "mismatch", "weights"), "an unknown basis")
        schema = read_schema(document)
        read = readers[document["kind"]]
        return read(document, schema, read_constraint(document["constraint"], schema), view)
    except (
        KeyError,
        TypeError,
        ValueError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause!s:.200}") from None


Result.storage = Storage(save, load)
