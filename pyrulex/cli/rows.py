"""The rows of a CSV file, typed as a model or saved rules expect them."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pyrulex.data.cells import Cells, Sort, Typing
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.errors import InputError, listing
from pyrulex.models.form import form_of
from pyrulex.models.front import Front
from pyrulex.models.readers.load import as_source


def column_named(columns: Any, name: str, role: str = "") -> str:
    """Return the name among `columns` that equals `name`, or differs only in letter case.

    If there is none, raise an InputError. `role`, such as "target ", precedes "column" in it.
    """
    matches = [name] if name in columns else [c for c in columns if c.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"the rows lack the {role}column {name!r}; found {listing(columns, 30)}")
    return matches[0]


def _sort(feature: Feature) -> Sort:
    """Choose how to read a feature's CSV column: as times, flags, text or numbers."""
    if feature.time:
        return "time"
    if feature.is_listed_flag:
        return "flag"
    return "text" if any(isinstance(value, str) for value in feature.listed) else "number"


def columns_of(schema: Schema, cells: Mapping[str, Cells]) -> list[str]:
    """List the name of the CSV column that holds each feature of the schema."""
    return [column[0] for column in schema.columns({n: np.array([n], object) for n in cells})]


def _table(cells: Mapping[str, Cells], sorts: Mapping[str, Sort], options: Namespace) -> Any:
    return Typing(options.missing, options.date_format, sorts).table(cells, options.data)


def for_rules(schema: Schema, cells: Mapping[str, Cells], options: Namespace) -> Any:
    """Parse a CSV file's text `cells` into the DataFrame that saved rules take.

    It has one column for each feature of `schema`, in that feature's type. The command-line
    `options` say how missing values and dates are written.
    """
    names = columns_of(schema, cells)
    sorts = dict(zip(names, map(_sort, schema.features), strict=True))
    return _table({name: cells[name] for name in names}, sorts, options)


def for_model(model: Any, cells: Mapping[str, Cells], options: Namespace) -> Any:
    """Parse all columns of a CSV file's text `cells` into a DataFrame for `model`.

    Columns that the model takes as text stay text, even if they look like numbers or dates. The
    command-line `options` name the targets and the encoder.
    """
    source = as_source(model)
    sorts: dict[str, Sort] = dict.fromkeys(
        cells if options.encoder == "one-hot" else (), "category"
    )
    targets = [column_named(cells, name, "target ") for name in options.target]
    sorts |= dict.fromkeys(targets, "category")
    features = {name: column for name, column in cells.items() if name not in targets}
    start = {name: column[:50] for name, column in features.items()}
    text = _table(start, dict.fromkeys(start, "text"), options)
    encoded: dict[str, Feature] = {}  # the columns whose categories the model's encoder knows
    with suppress(InputError):  # extraction names the cause
        declared = Front.of(source, options.encoder, form_of(text), text).declared
        if declared is not None:
            named = zip(columns_of(declared, features), declared.features, strict=True)
            encoded = {name: feature for name, feature in named if feature.values}
    sorts |= {name: _sort(feature) for name, feature in encoded.items()}
    sorts |= {column_named(cells, name): "text" for name in options.text}
    if options.encoder:  # which has no use for a date but as a category
        typing = Typing(options.missing, options.date_format)
        dated = (name for name in features if typing.has_dates(set(cells[name])))
        sorts |= dict.fromkeys(dated, "text")
    rows = _table(cells, sorts, options)
    dates = [name for name in features if rows[name].dtype.kind == "M"]
    if dates and _wants_text(source, rows[list(features)][:50], text[dates]):
        rows = _table(cells, sorts | dict.fromkeys(dates, "text"), options)
    for name, feature in encoded.items():
        _refuse_only_unknown(name, set(rows[name].dropna()), feature.listed)
    return rows


def _refuse_only_unknown(name: str, found: set[Any], known: Sequence[Any]) -> None:
    """Raise an InputError if the model's encoder knows none of the values `found` in a column.

    The file then spells them otherwise than the training data did. An encoder that ignores unknown
    values would hide that, and the column would seem to have no effect.
    """
    if found and known and found.isdisjoint(known):
        raise InputError(
            f"the model's encoder knows none of the values in the column {name!r}. The file has "
            f"{listing(sorted(found, key=str), 4)}, and the encoder {listing(known, 4)}"
        )


def _wants_text(source: Any, rows: Any, text: Any) -> bool:
    """Tell whether the model `source` must be given its date columns as text.

    `rows` has them parsed as dates, and `text` maps their names to the original text. It is true if
    the model runs on the text, and fails or answers differently on the parsed dates.
    """

    def answers(table: Any) -> Any:
        with suppress(Exception):  # whatever the model's library raises
            return np.asarray((source.probabilities or source.call)(table)).tolist()
        return None

    return answers(rows.assign(**text)) not in (None, answers(rows))
