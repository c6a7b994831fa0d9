"""What a model's output means: its task, where its scores are cut, and its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex.data.schema import default_names
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models.model import Model
from pyrulex.models.readers.source import Source

OUTPUTS = ("label", "probability", "logit", "value", "independent")


@dataclass(frozen=True)
class View:
    """How a model was read. A result keeps it, to read the model alike on other rows.

    `own_labels` are what a function itself calls the classes, and `form` is that of X. `name` is
    what a report calls the model: its file, function or class. `identifiers` has the rare values
    that a diagram need not list, and is never saved.

    `basis` says whose answers the result stands on, and `cause` says why, as a clause:

    - "model": the model's. Our copy of its weights, if one was used, was checked against it.
    - "mismatch": the model's, as a black box, because our copy failed that check.
    - "weights": our copy's alone, because the model's library could not run it.
    """

    encoder: Any = None
    class_names: tuple[Any, ...] | None = None
    output: str | None = None
    cut: float | None = None
    own_labels: tuple[Any, ...] | None = None
    form: Any = field(default=None, compare=False)
    threshold: float | None = None
    basis: str = "model"
    cause: str = ""
    name: str | None = field(default=None, compare=False)
    identifiers: Mapping[str, set[Any]] = field(default_factory=dict, compare=False, repr=False)


def read_output(
    model: Model,
    source: Source,
    sample: Array,
    names: tuple[Any, ...] | None,
    asked: str | None,
    known: View,
) -> tuple[str, tuple[Any, ...]]:
    """Work out what a model's output means, and set its task, decision threshold and labels.

    Args:
        model: the model to complete.
        source: what its library says about it.
        sample: encoded rows to run a black box on.
        names: the user's `class_names`.
        asked: the user's `output` option.
        known: how the model was read for an earlier result.

    Returns:
        Which of the OUTPUTS the model gives, and its own labels, before any renaming.
    """
    network, activation = model.network, source.last_activation
    seen = np.zeros((1, len(network.outputs))) if network else model.in_batches(model.ask, sample)
    width = seen.shape[1] if seen.ndim > 1 else 1
    scores = seen.dtype.kind == "f"
    if network:
        unit_range = activation in ("sigmoid", "softmax")
    else:
        unit_range = scores and 0 <= seen.min() <= seen.max() <= 1
        if activation in ("sigmoid", "softmax") and not unit_range:
            activation = None  # something follows the last layer
    output = _stated(source, asked, activation, width, names)
    if source.heads > 1 and not (asked or known.output):
        output = _of_heads(source, output, activation, width)
    if output is None and known.output:
        gives_labels = not network and width == 1 and (not scores or known.output == "label")
        if gives_labels == (known.output == "label") or known.output in ("value", "independent"):
            output = known.output
    output = output or _evident(
        width, activation, seen, not network, unit_range, names or source.classes
    )
    model.gives_labels = output == "label"
    model.task = output if output in ("value", "independent") else "classes"
    squashed = unit_range or source.output in ("binary probability", "independent")
    model.cut = (
        0.5 if output in ("probability", "label") or (output == "independent" and squashed) else 0.0
    )
    if network and (network.is_threshold or activation == "threshold"):
        model.cut = sum(network.unit_values) / 2
    elif not network and output == known.output and known.cut is not None:
        model.cut = known.cut
    if network:
        model.inner_cut, model.link = source.inner_cut, source.link
        if source.cut != 0.5:
            model.cut, model.is_probability = source.cut, True
    if output == "value":
        model.value_count = width
        return output, ()
    own = source.classes
    if output == "label":
        own = own or _function_labels(tuple(np.unique(seen).tolist()), names, known.own_labels)
    elif output == "independent":
        own = own or default_names("y", width)
    elif own is None or len(own) != max(2, width):
        own = tuple(range(max(2, width)))
    model.labels = list(own)
    if names is not None:
        _rename(model, names)
    return output, own


def _stated(
    source: Source,
    asked: str | None,
    activation: str | None,
    width: int,
    names: tuple[Any, ...] | None,
) -> str | None:
    """Return the kind of output, such as "logit", that the user or the model declares, or None.

    `asked` is the user's `output` option. A kind implied by the training loss is refined by the
    last `activation`, the number of outputs (`width`) and the user's class `names`.
    """
    if asked and choice("output", asked, OUTPUTS) and source.output != "label":
        return asked
    match source.output:
        case "mean":  # a regression loss, which classifiers with squashed outputs use too
            return None if activation in ("sigmoid", "softmax", "tanh") or names else "value"
        case "binary logit" | "binary probability" as loss:
            if width > 1 and activation != "softmax":
                return "independent"
            return "probability" if activation == "sigmoid" else loss.removeprefix("binary ")
        case "independent" if width == 1 and len(names or ()) == 2:
            return "logit"
    return source.output


def _of_heads(source: Source, stated: str | None, activation: str | None, width: int) -> str:
    """Check that each output of a multi-output model is a yes or no, and return "independent".

    That holds if it is the `stated` kind of output, or if each output is one unit with the
    `activation` sigmoid (`width` counts the units). Otherwise raise an InputError.
    """
    if stated == "independent" or (activation == "sigmoid" and width == source.heads):
        return "independent"
    raise InputError(
        f"the model has {source.heads} outputs, and does not say which is its answer. Pass a model "
        'or a function that gives just that one, or output="independent" if each is a yes or no'
    )


def _evident(
    width: int, activation: str | None, seen: Array, opaque: bool, unit_range: bool, names: Any
) -> str:
    """Infer whether a model gives labels, probabilities or logits, or raise an InputError.

    `width` is its number of outputs, `activation` its last one, and `seen` its outputs on a sample.
    `opaque` says that it is a black box, and `unit_range` that its outputs lie in [0, 1]. `names`
    are the user's class names.
    """
    if width > 1 and not names and (activation == "sigmoid" or seen.dtype.kind == "b"):
        raise InputError(
            f'the model has {width} outputs that can be on together. Pass output="independent" to '
            'read each by itself, or output="probability" to take the largest'
        )
    if width > 1 or activation in ("sigmoid", "softmax"):
        return "probability"
    if opaque and (seen.dtype.kind != "f" or np.isin(seen, (-1, 0, 1)).all()):
        return "label"
    if names and unit_range:
        return "probability"
    if activation == "threshold" or names:
        return "logit"
    raise InputError(
        'the model gives one number, and does not say what it means. Pass output="probability" '
        '(two classes at 0.5), output="logit" (two classes at 0) or output="value" (a regression)'
    )


def _function_labels(
    seen: tuple[Any, ...], names: tuple[Any, ...] | None, known: tuple[Any, ...] | None
) -> tuple[Any, ...]:
    """Choose the class labels of a model that is a plain function, given the answers `seen`.

    They are the first of these that includes all of `seen`: the labels `known` from an earlier
    result, the user's class `names`, the indices of those names, and `seen` itself.
    """
    for labels in (known, names, range(len(names or ()))):
        if labels and set(seen) <= set(labels):
            return tuple(labels)
    return seen


def _rename(model: Model, names: tuple[Any, ...]) -> None:
    """Replace the model's labels by the user's class `names`, in place."""
    if len(names) != len(model.labels) or len(set(names)) < len(names):
        raise InputError(
            f"the model has {len(model.labels)} classes, but class_names is {listing(names)}"
        )
    if model.gives_labels:
        if set(names) == set(model.labels):
            return  # the model's own labels in another order
        ask, renamed = model.ask, dict(zip(model.labels, names, strict=True))
        model.ask = lambda codes: np.array(
            [renamed.get(label, label) for label in np.ravel(ask(codes)).tolist()], object
        )
    model.labels = list(names)
