"""One call from a model and its data to rules."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pyrulex.bdd import Diagram, extract_bdd
from pyrulex.bdd.labelled import extract_labelled
from pyrulex.bdd.observed import with_observed
from pyrulex.constraints import as_constraint
from pyrulex.model import Model, as_model
from pyrulex.network.load import open_model
from pyrulex.options import choice
from pyrulex.schema import Array


def extract(
    model: Any,
    X: Any = None,
    method: str = "auto",
    *,
    constraint: Any = None,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    **options: Any,
) -> Any:
    choice("method", method, ["auto", "exact"])
    adapted = as_model(
        open_model(model), X, encoder=encoder, class_names=class_names, output=output, discrete=True
    )
    return _exact(adapted, None if X is None else adapted.schema.encode(X), constraint, **options)


def _exact(model: Model, codes: Array | None, constraint: Any, **options: Any) -> Diagram:
    network, schema = model.network, model.schema
    if constraint is None and network is not None:
        constraint = network.constraint
    if (
        network is None
        or not network.is_threshold
        or network.origin is not None
        or model.view.encoder is not None
        or model.task != "independent"
        or any(feature.kind != "boolean" for feature in schema.features)
    ):
        return extract_labelled(model, codes, constraint, **options)
    options.pop("max_inputs", None)
    valid, description = with_observed(as_constraint(constraint), schema, list(schema.names), codes)
    diagram = extract_bdd(replace(network, inputs=schema.names), valid, **options)
    return replace(
        diagram, outputs=tuple(model.labels), validity=description, rows=codes, view=model.view
    )
