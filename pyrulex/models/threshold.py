"""Moving a two-class model's decision to a probability threshold of the user's choice."""

from dataclasses import replace
from math import log, nextafter
from numbers import Real

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.model import Model, is_distribution
from pyrulex.models.network.combining import one_output


def at_threshold(model: Model, threshold: float, sample: Array) -> Model:
    """Return the two-class model changed to predict its second class at `threshold` or above.

    `threshold` is a probability. The encoded rows `sample` show whether the model's scores are
    probabilities or logits.
    """
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise InputError(f"threshold must be a probability between 0 and 1, found {threshold!r}")
    model = model.with_one_answer() if len(model.labels) == 1 else model
    scores = (
        model.ask_probabilities or model.ask_scores or (None if model.gives_labels else model.ask)
    )
    if model.task != "classes" or len(model.labels) != 2 or scores is None:
        raise InputError("threshold is for a model with two classes that gives scores for them")
    seen = np.asarray(scores(sample[:1000]), float).reshape(len(sample[:1000]), -1)
    is_probability = model.cut == 0.5 if seen.shape[1] == 1 else is_distribution(seen)

    def second(codes: Array) -> Array:
        found = np.asarray(scores(codes), float).reshape(len(codes), -1)
        return found[:, -1:] if is_probability or seen.shape[1] == 1 else np.diff(found)

    cut = float(threshold) if is_probability else log(threshold / (1 - float(threshold)))
    return replace(
        model,
        ask=second,
        ask_scores=model.ask_scores and second,
        ask_probabilities=None,
        gives_labels=False,
        cut=nextafter(cut, -np.inf),
        is_probability=is_probability,
        inner_cut=None,
        network=model.network and one_output(model.network, is_probability),
    )
