"""Writes and reads the fields that a scorecard adds to a saved file.

Beside the keys in results/saved.py, a saved scorecard has these:
- `labels` lists the classes, and is empty for a regression.
- `base` has the points that each score starts with. `scale` is the points that make one logit.
- `terms` lists the terms. Each has its `conditions`, its `points` for each score, and a `slope`
  (`feature`, `knot`, `above`) or null. Its `usual` is how many times a row of X gets those points
  on average.
- `spans` has the ends of each number's plot: its 0.1% and 99.9% quantiles in X, rounded outward.
- `guarantee` has the measured fidelity and the number of `conditions`.
"""

from dataclasses import asdict

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.models import View
from pyrulex.results.saved import (
    Document,
    check,
    flag,
    guarantee_fields,
    items,
    optional,
    read_constraint,
    read_guarantee,
    read_labels,
    read_span,
    real,
)
from pyrulex.scorecard.card import Card, CardTerm, Slope
from pyrulex.scorecard.scorecard import Scorecard


def card_fields(result: Scorecard) -> Document:
    """Return the JSON fields that are particular to a saved scorecard."""
    card, guarantee = result.card, result.guarantee
    return {
        "kind": "scorecard",
        "labels": result.labels,
        "base": card.base,
        "scale": card.scale,
        "terms": [
            vars(term) | {"slope": optional(asdict, term.slope), "usual": usual}
            for term, usual in zip(card.terms, result.usual, strict=True)
        ],
        "spans": result.spans,
        "guarantee": guarantee_fields(guarantee) if guarantee.method else None,
    }


def read_card(document: Document, schema: Schema, constraint: Constraint, view: View) -> Scorecard:
    """Rebuild a scorecard from the JSON `document` of a saved file.

    `schema` and `view` (how the model was read) come from the same file. `constraint` is unused.
    """
    terms = tuple(
        CardTerm(
            tuple(read_constraint(condition, schema) for condition in items(entry["conditions"])),
            tuple(map(real, entry["points"])),
            optional(lambda slope: _slope(slope, schema), entry["slope"]),
        )
        for entry in items(document["terms"])
    )
    card = Card(tuple(map(real, document["base"])), terms, real(document["scale"]))
    result = Scorecard(card, schema, read_labels(document["labels"]), view)
    usual = {term: real(e["usual"]) for term, e in zip(terms, document["terms"], strict=True)}
    result.usual = np.array([usual[term] for term in result.card.terms])
    result.spans = {
        name: read_span(schema, name, *ends) for name, ends in document["spans"].items()
    }
    if entry := document["guarantee"]:
        check(entry["kind"] == "measured", "a bad guarantee")
        result.claim(read_guarantee(entry, result))
    return result


def _slope(entry: Document, schema: Schema) -> Slope:
    name, knot = entry["feature"], entry["knot"]
    return Slope(name, read_span(schema, name, knot, knot)[0], flag(entry["above"]))
