"""The exact diagram of any classifier on discrete inputs.

tanh and ReLU units are never read as thresholds. Sign layers are, but the model's library still
decides where a sum is 0.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.constraints.observed_pairs import new_invalid_share, with_observed
from pyrulex.data.values import Array
from pyrulex.diagram.diagram import Diagram
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.methods.exact.labelling import label_nodes
from pyrulex.models import Model
from pyrulex.models.features import MAX_ORDINAL
from pyrulex.models.network.bounds import input_weights


def extract_labelled(
    model: Model,
    codes: Array | None,
    constraint: Any,
    order: str | Iterable[str] = "auto",
    groups: Constraint = TRUE,
    **options: Any,
) -> Diagram:
    """Build the exact diagram of a model from its answers to the valid inputs.

    Args:
        model: a classifier whose features are all discrete.
        codes: the rows of X as codes, if there are any.
        constraint: which inputs are valid; it may mention "observed".
        order: "auto", "given", or all feature names from the top of the diagram down.
        groups: the one-hot groups found in the rows, which valid inputs must respect too.
        options: the limits and options of `label_nodes`.

    Returns:
        The diagram, which equals the model on every valid input.
    """
    schema = model.schema
    advice = (
        '; method="proven" gives rules that are each proven, for a part of the inputs'
        if codes is not None and can_prove(model)
        else ""
    )
    if continuous := [feature.name for feature in schema.features if not feature.cell_count]:
        raise InputError(
            f"exact rules need categories, booleans, or whole numbers within a range of "
            f"{MAX_ORDINAL}; {listing(continuous, 4)} is none of these. Train the model on bins "
            f'of such a number, as from KBinsDiscretizer, or use method="distil"{advice}'
        )
    if model.task == "value":
        raise InputError('exact rules need a classifier; for a regression, use method="distil"')
    names = _order(model, order)
    asked = as_constraint(constraint)
    valid, description = with_observed(asked, schema, names, codes)
    if groups != TRUE:
        shown = f"the one-hot groups that the data shows, {groups}"
        valid, description = (
            valid & groups,
            shown if asked == TRUE else f"{description}; and {shown}",
        )
    try:
        nodes, model = label_nodes(model, valid, names, **options)
    except LimitError as error:
        raise type(error)(str(error).removesuffix(".") + advice) from None
    truth, labels = model.itself().active, tuple(model.labels)
    return Diagram(
        nodes,
        labels,
        valid,
        description,
        truth=truth,
        rows=codes,
        view=model.view,
        new_invalid=new_invalid_share(asked, schema, codes),
    )


def can_prove(model: Model) -> bool:
    """Whether method="proven" applies: the model has known layers and picks one class a row."""
    one_output = model.task == "independent" and len(model.labels) == 1
    return model.additive and (model.task == "classes" or one_output)


def _order(model: Model, order: str | Iterable[str]) -> list[str]:
    """Choose the BDD's variable order, and return it as feature names from the top down.

    `order` is a list of names, "given" for the model's own order, or "auto". "auto" starts with the
    features that affect the first layer most, so that interval bounds decide the answer early.
    """
    schema, encoding = model.schema, model.encoding
    if not isinstance(order, str):
        names = [schema[name].name for name in order]
        if sorted(names) != sorted(schema.names):
            raise InputError("the order must name every input once")
        return names
    if choice("order", order, ["auto", "given"]) == "given" or not (encoding and model.network):
        return list(schema.names)
    weights = input_weights(model.scorer)

    def spread(i: int) -> float:
        channel, own = encoding.channels[i], weights[encoding.offsets[i] : encoding.offsets[i + 1]]
        terms = own if channel.tabulated else channel.expand(channel.feature.cell_codes) @ own
        return terms.var(axis=0).sum() / max(1, np.log2(channel.feature.cell_count))

    return [schema.names[i] for i in sorted(range(len(schema)), key=spread, reverse=True)]
