"""Reading a model so that a result can leave out the values that may identify a row."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.constraints.observed_pairs import mentions_observed
from pyrulex.data.identifiers import identifiers, without_values
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.models.model import Model
from pyrulex.models.network.bounds import input_weights

Adjust = Callable[[Schema], Schema]


def read_for_sharing(
    read: Callable[..., Model],
    constraint: Constraint,
    adjust: Adjust = lambda schema: schema,
    fixed: Collection[str] = (),
) -> Model:
    """Read a model for exact or proven rules, noting which rare categories they may leave out.

    Such categories may identify a row. Rules read a category that they do not list as OTHER, a
    placeholder. For them to stay true, a column of identifiers takes every value that the model
    does: all that the encoder knows, and OTHER unless the model rejects that. Only a readable
    encoder is known to treat all other values alike.

    Args:
        read: `as_model` with all its arguments but `adjust`.
        constraint: the user's. Under "observed", validity itself depends on every value.
        adjust: as in `as_model`.
        fixed: the features whose values the user has chosen.
    """
    model = read(adjust=adjust)
    if model.rows is None or mentions_observed(constraint, model.schema):
        return model
    found = removable_identifiers(model, model.rows)
    names = found.keys() - set(fixed)
    model.view = replace(model.view, identifiers={name: found[name] for name in names})
    if not names or not model.encoding:
        return model
    places = sorted(model.schema.index[name] for name in names)
    takes_other = model.taking(places, OTHER)

    def widened(shown: Schema) -> Schema:
        features = list(adjust(shown).features)
        for i in places:
            own, known = features[i], shown.features[i].listed
            values = dict.fromkeys([*own.listed, *known, *own.values])
            features[i] = replace(own, values=tuple(values))
            if i in takes_other:
                features[i] = features[i].taking(OTHER)
        return replace(shown, features=tuple(features))

    wider = read(adjust=widened)
    if wider.rows is None or not wider.encoding:  # our copy failed its check on the new values
        return model
    found = identifiers(wider.schema, wider.rows)
    wider.view = replace(
        wider.view, identifiers={name: found[name] for name in names & found.keys()}
    )
    return wider


def read_for_fitting(read: Callable[..., Model]) -> Model:
    """Read a model for fitting a tree or scorecard, hiding the identifiers that it ignores.

    Identifiers are rare categories, such as names. They are merged into one placeholder, or else
    the fitted rules could name them. `read` is `as_model` with all its arguments but `adjust`.
    """
    model = read()
    if model.rows is None:
        return model
    ignored = {}
    for name, values in removable_identifiers(model, model.rows).items():
        if OTHER in (feature := model.schema[name]).values:
            i, rows = model.schema.index[name], model.rows.copy()
            is_rare = np.array([value in values for value in feature.values])
            rows[is_rare[rows[:, i].astype(np.intp)], i] = feature.code(OTHER)
            if np.array_equal(_outputs(model, rows), _outputs(model, model.rows)):
                ignored[name] = values
    return read(adjust=lambda schema: without_values(schema, ignored)) if ignored else model


def _outputs(model: Model, codes: Array) -> Array:
    """Run the user's model on encoded rows; return its scores if it has any, else its answers."""
    return np.asarray((model.ask_scores or model.ask)(codes))


def removable_identifiers(model: Model, codes: Array) -> dict[str, set[Any]]:
    """Return, by feature name, the rare categories that may identify a row and can be unlisted.

    `codes` are the encoded rows. A feature is left out if the model may need its values to be
    listed: "one-hot" and "dummies" make their columns from them, and an encoding function may too.
    """
    encoder = model.view.encoder

    def is_removable(name: str) -> bool:
        if isinstance(encoder, str):
            return _is_unused(model, model.schema.index[name])
        is_fitted = encoder is None or hasattr(encoder, "transform")
        return is_fitted or bool(model.taking([model.schema.index[name]], OTHER))

    found = identifiers(model.schema, codes)
    return {name: values for name, values in found.items() if is_removable(name)}


def _is_unused(model: Model, i: int) -> bool:
    """Whether the network gives feature i no weight at all. False if its layers are unknown."""
    if model.encoding is None or model.network is None:
        return False
    return not input_weights(model.scorer)[slice(*model.encoding.offsets[i : i + 2])].any()
