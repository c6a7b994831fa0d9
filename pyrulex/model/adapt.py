"""From what the user passes to a Model: the features, the encoding, and how to read the output."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex.data.schema import Array, Feature, Schema, as_table, plain
from pyrulex.errors import InputError, listing
from pyrulex.model.check import mismatch, trial_rows
from pyrulex.model.features import align_signs, categories, infer, table_columns
from pyrulex.model.form import form_of, in_form, precision_of
from pyrulex.model.model import Model
from pyrulex.model.reading import View, read_output
from pyrulex.readers.load import as_source, open_model
from pyrulex.readers.sklearn import Preprocessing
from pyrulex.readers.source import Source


def as_model(
    model: Any,
    X: Any = None,
    *,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    discrete: bool = False,
    schema: Schema | None = None,
    known: View | None = None,
) -> Model:
    """The model on the raw features of X. Our copy of it is kept only if it passes its check.

    `discrete` reads small whole-number columns as booleans and ordinals. `schema` and `known` are
    those of a result, for which the model is read again.
    """
    source = as_source(open_model(model))
    one_hot = isinstance(encoder, str) and bool(choice("encoder", encoder, ["one-hot"]))
    before = [] if encoder is None or one_hot else [encoder]
    if one_hot and source.steps:
        raise InputError('the pipeline takes raw rows itself; leave out encoder="one-hot"')
    preprocessing = Preprocessing(before + source.steps) if before or source.steps else None
    if source.keys and not (source.names and (X is None or isinstance(as_table(X), dict))):
        raise InputError(
            f"the model takes the inputs {listing(source.keys)} by name, and X does not say which "
            "columns are which. Pass a function that gives the model its inputs, or a DataFrame "
            "if each input is one column"
        )
    features = schema or _schema(source, preprocessing, one_hot, X, discrete)
    known = known or View()
    form = known.form if X is None else form_of(X)
    if preprocessing is not None:
        frame = preprocessing.named
    elif source.frame is not None:
        frame = source.frame
    else:
        frame = features.named if form is None else hasattr(form, "columns")
    # scikit-learn computes in the precision of its input, so its decision depends on that.
    precision = precision_of(form) if source.follows_dtype else 0
    encoding = Preprocessing(before) if before else None

    def raw(codes: Array) -> Any:
        if source.network is not None and preprocessing is None and not precision:
            return features.decode(codes, frame)
        return in_form(features, codes, form, frame)

    def table(codes: Array) -> Any:
        """The rows as the source takes them."""
        if one_hot:
            return features.expand(codes).astype(np.float32 if precision else float)
        if encoding is None:
            return raw(codes)
        return encoding.transform(raw(codes), dense=not source.follows_dtype and not plain_function)

    def on_codes(function: Callable[[Any], Any] | None) -> Callable[[Array], Any] | None:
        return function and (lambda codes: function(table(codes)))

    plain_function = source.frame is None
    result = Model(features, lambda codes: source.call(table(codes)), "classes", [])
    result.ask_probabilities = on_codes(source.probabilities)
    result.obstacle = source.obstacle
    if (network := source.network) is not None:
        result.network = replace(network, precision=max(precision, network.precision))
        _attach(result, preprocessing, one_hot, raw)
        if (network.origin is not None or preprocessing is not None) and not source.cannot_run:
            result.ask_scores = on_codes(source.scores or source.call)
    names = None if class_names is None else tuple(map(plain, class_names))
    rows = features.encode(X) if X is not None and (result.is_copy or network is None) else None
    sample = np.array([[f.codes[0] if f.discrete else 0 for f in features.features]], float)
    sample = sample if rows is None else rows

    def read(model: Model) -> Model:
        model = replace(model)
        reading, own = read_output(model, source, sample, names, output, known)
        model.view = replace(model.view, output=reading, cut=model.cut, own_labels=own)
        return model

    result.view = View(encoder, names, form=form)
    if source.cannot_run:
        result.view = replace(result.view, basis="weights", cause=source.cannot_run)
    copied = read(result)
    if copied.is_copy and (difference := mismatch(copied, trial_rows(copied, rows))):
        # A wrong copy may also be wrong about the outputs, so they are read again without it.
        return read(result.without_copy(difference))
    return copied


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
    if (
        declared is None
        and not hasattr(X, "keys")
        and np.ndim(X) == 1
        and not isinstance(X[0], dict)
    ):
        raise InputError("X must be rows of features; for a single feature, pass X[:, None]")
    if one_hot:
        return _one_hot_schema(X, columns, named, source.names)
    if network is not None and switches and network.origin is None:
        booleans = [Feature.boolean(name, network.input_values, lenient=True) for name in columns]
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
    model: Model, preprocessing: Preprocessing | None, one_hot: bool, raw: Callable[[Array], Any]
) -> None:
    """Connect the model's network to its raw features."""
    network, schema = model.need_network("this"), model.schema
    if preprocessing is not None:
        if preprocessing.obstacle:
            model.transform = lambda codes: preprocessing.transform(raw(codes))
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


def _one_hot_schema(X: Any, columns: dict[str, Array], named: bool, inputs: Any) -> Schema:
    """Categories go in sorted order, unless the names of the model's `inputs` show another."""
    features = [categories(name, column) for name, column in columns.items()]
    for mark in "_=":
        spelt = {f"{f.name}{mark}{value}": (f.name, value) for f in features for value in f.values}
        if inputs and spelt.keys() == set(inputs):
            runs = groupby((spelt[name] for name in inputs), key=lambda pair: pair[0])
            return Schema(
                tuple(Feature(n, "category", tuple(v for _, v in run)) for n, run in runs), named
            )
    for label, dtype in getattr(X, "dtypes", {}).items():
        if (own := list(getattr(dtype, "categories", ()))) != sorted(own):
            raise InputError(
                f'column {label!r} has its own order of categories, and encoder="one-hot" sorts '
                "them. Pass the fitted encoder, or plain values if the model sorts them too"
            )
    return Schema(tuple(features), named)
