"""Moving a two-class model's decision to a probability threshold of the user's choice."""

from dataclasses import replace
from math import log, nextafter
from numbers import Real
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.model import Model, is_distribution
from pyrulex.models.network import Network
from pyrulex.models.network.builder import Affine, Builder


def at_threshold(model: Model, threshold: float, sample: Array) -> Model:
    """Return a two-class model that picks its second class from the probability `threshold` on.

    `sample` has rows of codes, which show whether the model's scores are probabilities or logits.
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
        network=model.network and _one_output(model.network, is_probability),
    )


def _one_output(network: Network, is_probability: bool) -> Network:
    """Reduce a two-class network to the second class's score. A softmax becomes a sigmoid."""
    if len(network.outputs) == 1:
        return network
    last, weights, activation = network.last_layer, np.array([[-1], [1]]), "linear"
    layers: Any = network.layers
    if last is not None and last.activation == "softmax":
        layers, activation = (*layers[:-1], replace(last, activation="linear")), "sigmoid"
    elif is_probability:
        weights = weights.clip(0)
    builder = Builder([[len(network.inputs)]])
    builder.layers, builder.end = list(layers), network.signal_count
    y = builder.activate(builder.dense(Affine.of(network.output_signals), weights), activation)
    return replace(network, layers=tuple(builder.layers), outputs=("y0",), output_signals=y.sources)
