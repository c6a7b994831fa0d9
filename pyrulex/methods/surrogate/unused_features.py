"""Letting a result accept any value that the model accepts in the features that no rule uses.

Otherwise `predict` would refuse a row for a missing value, or a new category, in a column that it
ignores.

If the model refuses missing values in some of those columns, it is asked about each. In a table of
over 44 columns it is asked about only some, and the others refuse a missing value.
"""

from collections.abc import Collection
from dataclasses import replace

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, OTHER, Array
from pyrulex.models import Model
from pyrulex.models.asking import gives_answer
from pyrulex.models.form import column_dtypes
from pyrulex.models.network.columns import unchanged

_MOST_ASKED = 100  # flags that the model is asked about one by one, since each takes a call


def widen_unused_features(model: Model, row: Array, used: Collection[str]) -> Schema:
    """Return the model's schema, with more values allowed in the features outside `used`.

    As far as the model itself accepts them, a flag may then be any number, a category may have any
    value, and every feature may be missing. `row` is an encoded row that the model accepts.
    """
    features = list(model.schema.features)
    unused = [i for i, feature in enumerate(features) if feature.name not in used]
    dtypes = column_dtypes(model.view.form, model.schema.names)
    flags = [i for i in unused if features[i].kind == "boolean" and not features[i].lenient]
    flags = [i for i in flags if getattr(dtypes[i], "kind", "f") in "iuf"]
    for i in _flags_taking_numbers(model, row, flags):
        features[i] = Feature(features[i].name, missing=features[i].missing, fill=features[i].fill)
    if model.network is None or model.is_copy:  # weights alone have no answer for a gap
        gapless = [i for i in unused if not features[i].missing and features[i].fill is None]
        categories = {i for i in unused if features[i].kind == "category"}
        # Numbers are asked about apart from categories, since a model often takes gaps in all of
        # one kind.
        for special, places in (
            (MISSING, [i for i in gapless if i not in categories]),
            (MISSING, [i for i in gapless if i in categories]),
            (OTHER, [i for i in sorted(categories) if OTHER not in features[i].values]),
        ):
            for i in model.taking(places, special):
                features[i] = features[i].taking(special)
    return replace(model.schema, features=tuple(features))


def _flags_taking_numbers(model: Model, row: Array, flags: list[int]) -> list[int]:
    """Select the boolean features in which the model accepts any number, not only 0 and 1.

    `flags` and the result are feature indices. `row` is an encoded row to try the numbers in.
    """
    if model.encoding is not None:
        channels = model.encoding.channels
        return [i for i in flags if not channels[i].tabulated and unchanged in channels[i].curves]
    flags = [i for i in flags if model.schema.features[i].signals == (0, 1)]

    def takes(columns: list[int]) -> bool:
        return all(_accepts(model, row, columns, number) for number in (-1, 0.5, 2))

    return flags if takes(flags) else [i for i in flags[:_MOST_ASKED] if takes([i])]


def _accepts(model: Model, row: Array, columns: list[int], code: float) -> bool:
    """Check that the model accepts the encoded `row` with all `columns` set to the value `code`."""
    changed = row[None].copy()
    changed[0, columns] = code
    return bool(columns) and gives_answer(lambda: model.ask(changed))
