"""From what the user passes to a Model: the features, the encoding, and how to read the output."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrulex.errors import InputError, listing
from pyrulex.model.features import align_signs, categories, infer, table_columns
from pyrulex.model.model import Model
from pyrulex.model.sources import Source, as_source
from pyrulex.network.from_sklearn import Preprocessing
from pyrulex.network.load import open_model
from pyrulex.options import choice
from pyrulex.schema import Array, Feature, Schema, default_names, plain

OUTPUTS = ("label", "probability", "logit", "value", "independent")


@dataclass(frozen=True)
class View:
    """The options under which a model was read. A result keeps them, to read it again."""

    encoder: Any = None
    class_names: tuple[Any, ...] | None = None
    output: str | None = None


def as_model(
    model: Any,
    X: Any = None,
    *,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    discrete: bool = False,
    schema: Schema | None = None,
) -> Model:
    """`discrete` reads small whole-number columns as booleans and ordinals."""
    if isinstance(model, Model):
        return model
    source = as_source(open_model(model))
    one_hot = isinstance(encoder, str) and bool(choice("encoder", encoder, ["one-hot"]))
    steps = ([] if encoder is None or one_hot else [encoder]) + source.steps
    if one_hot and steps:
        raise InputError('the pipeline takes raw rows itself; leave out encoder="one-hot"')
    preprocessing = Preprocessing(steps) if steps else None
    if schema is None:
        schema = _schema(source, preprocessing, one_hot, X, discrete)
    features = schema
    frame = hasattr(X, "columns") if source.frame is None else source.frame

    # scikit-learn computes in the precision of its input, so its decision depends on that.
    single = getattr(X, "dtype", None) == np.float32 and source.follows_dtype

    def table(codes: Array) -> Any:
        """The rows as the source takes them."""
        if preprocessing is not None:
            return preprocessing.transform(features, codes, source.network is not None, single)
        rows = features.expand(codes) if one_hot else features.decode(codes, frame)
        return rows.astype(np.float32) if single else rows

    result = Model(schema, lambda codes: source.call(table(codes)), "classes", [])
    result.obstacle, result.network = source.obstacle, source.network
    if single and source.network is not None:
        result.network = replace(source.network, precision=2.0**-24)
    if (probabilities := source.probabilities) is not None:
        result.ask_probabilities = lambda codes: probabilities(table(codes))
    if source.network is not None:
        _attach(result, preprocessing, one_hot, table)
    names = None if class_names is None else tuple(map(plain, class_names))
    sample = np.array([[f.codes[0] if f.discrete else 0 for f in schema.features]], float)
    reading = _read_output(result, source, sample if X is None else schema.encode(X), names, output)
    result.view = View(encoder, names, reading)
    return result


def _schema(
    source: Source, preprocessing: Preprocessing | None, one_hot: bool, X: Any, discrete: bool
) -> Schema:
    network, declared = source.network, None
    if preprocessing is not None:
        declared = preprocessing.schema
    elif source.names and not one_hot:
        declared = Schema.of_numbers(source.names)
    elif network is not None and not one_hot and X is None:
        declared = Schema.numeric(len(network.inputs))
    switches = network is not None and network.is_threshold and not (one_hot or preprocessing)
    if X is None:
        if network is not None and switches:
            return network.boolean_schema
        if declared is None or not declared.discrete:
            raise InputError("pass X, some rows of the model's inputs")
        return declared
    columns, named = table_columns(X, declared)
    if not columns or not len(next(iter(columns.values()))):
        raise InputError("X has no rows")
    if one_hot:
        return Schema(tuple(categories(name, column) for name, column in columns.items()), named)
    if network is not None and switches and network.origin is None:
        booleans = [Feature.boolean(name, network.input_values) for name in columns]
        if all(np.isfinite(f.encode(columns[f.name])).all() for f in booleans):
            return Schema(tuple(booleans), named)
    known = declared.features if declared else [Feature(name) for name in columns]
    numeric = network is not None and not (preprocessing and preprocessing.obstacle)
    features = [
        replace(feature, name=name) if feature.discrete else infer(name, column, discrete, numeric)
        for feature, (name, column) in zip(known, columns.items(), strict=True)
    ]
    return Schema(tuple(align_signs(features, columns)), named)


def _attach(
    model: Model, preprocessing: Preprocessing | None, one_hot: bool, table: Callable[[Array], Any]
) -> None:
    """Connect the model's network to its raw features."""
    network, schema = model.need_network("this"), model.schema
    if preprocessing is not None:
        if preprocessing.obstacle:
            model.transform = table
        else:
            model.network = preprocessing.fold(network, schema)
        return
    text = [feature for feature in schema.features if feature.kind == "category"]
    if text and not one_hot:
        raise InputError(
            f"the network takes numbers, but column {text[0].name!r} holds "
            f'{listing(text[0].values, 3)}. Pass encoder="one-hot", or the fitted encoder'
        )
    width = len(network.inputs)
    if one_hot and schema.offsets[-1] != width:
        raise InputError(
            f"the one-hot code of the rows has {schema.offsets[-1]} columns, but the network takes "
            f"{width}. Leave the target out, give rows that have every category, or pass the "
            "fitted encoder"
        )
    if schema.offsets[-1] != width:
        raise InputError(f"the rows have {len(schema)} columns, but the network takes {width}")


def _read_output(
    model: Model, source: Source, sample: Array, names: tuple[Any, ...] | None, asked: str | None
) -> str:
    """Set the model's task, cut and labels, and return the reading that was used."""
    network = model.network
    last = network.last_layer if network else None
    activation = last.activation if last else source.last_activation
    seen = np.zeros((1, len(network.outputs))) if network else np.asarray(model.ask(sample))
    width = seen.shape[1] if seen.ndim > 1 else 1
    numeric = seen.dtype.kind == "f"
    unit_range = (
        activation == "sigmoid" if network else numeric and 0 <= seen.min() <= seen.max() <= 1
    )
    output = choice("output", asked, OUTPUTS) if asked else source.output
    if output == "mean":  # a regression loss, which classifiers with squashed outputs use too
        output = None if activation in ("sigmoid", "softmax", "tanh") or names else "value"
    elif output and output.startswith("binary"):
        output = "independent" if width > 1 and activation != "softmax" else output.split()[1]
    if output is None:
        output = _evident_output(
            width, activation, seen, network is None, unit_range, names or source.classes
        )
    model.gives_labels = output == "label"
    model.task = output if output in ("value", "independent") else "classes"
    own_range = unit_range or source.output == "binary probability"
    model.cut = (
        0.5 if output in ("probability", "label") or (output == "independent" and own_range) else 0
    )
    if network is not None and (network.is_threshold or activation == "threshold"):
        model.cut = sum(network.unit_values) / 2
    if output == "value":
        if width > 1:
            raise InputError(
                f"the model has {width} numeric outputs; pass a function for one of them"
            )
        return output
    own = source.classes
    if output == "label" and own is None:
        own = tuple(np.unique(seen).tolist())
        if names and set(own) <= set(range(len(names))):
            own = tuple(range(len(names)))
        elif names and set(own) <= set(names):
            own = names
    elif output == "independent":
        own = own or default_names("y", width)
    elif output != "label" and (own is None or len(own) != max(2, width)):
        own = tuple(range(max(2, width)))
    model.labels = list(own or ())
    if names is not None:
        if len(names) != len(model.labels) or len(set(names)) < len(names):
            raise InputError(
                f"the model has {len(model.labels)} classes, but class_names is {listing(names)}"
            )
        _rename(model, names)
    return output


def _evident_output(
    width: int, activation: str | None, seen: Array, opaque: bool, unit_range: bool, names: Any
) -> str:
    if width > 1 and not names and (activation == "sigmoid" or seen.dtype.kind == "b"):
        raise InputError(
            f'the model has {width} outputs that can be on together. Pass output="independent" to '
            'read each by itself, or output="probability" to take the largest'
        )
    if width > 1:
        return "probability"
    if opaque and (seen.dtype.kind != "f" or np.isin(seen, (-1, 0, 1)).all()):
        return "label"
    if activation == "sigmoid" or (names and unit_range):
        return "probability"
    if activation == "threshold" or names:
        return "logit"
    raise InputError(
        'the model gives one number, and does not say what it means. Pass output="probability" '
        '(two classes at 0.5), output="logit" (two classes at 0) or output="value" (a regression)'
    )


def _rename(model: Model, names: tuple[Any, ...]) -> None:
    if model.gives_labels and set(names) != set(model.labels):
        ask, renamed = model.ask, dict(zip(model.labels, names, strict=True))
        model.ask = lambda codes: np.array(
            [renamed.get(label, label) for label in np.ravel(ask(codes)).tolist()], object
        )
    elif model.gives_labels:
        return  # the model's own labels in another order
    model.labels = list(names)
