"""From what the user passes to a Model: the features, the encoding, and how to read the output.

How each kind of model is run:
- A function, or an object with `predict`, gets a DataFrame if X has named columns, and else an
  array, with the dtypes of X.
- A PyTorch module gets one tensor of rows in eval mode, and is left as it was. If it has a
  `predict`, that gives its answer.
- After a log-softmax, in PyTorch and ONNX, the scores are the probabilities.
- Several outputs are read together only if each is a yes or no, and inputs that go by name only if
  each is one column of a DataFrame. The user must wrap any other such model in a function.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from pyrulex._util.progress import phase
from pyrulex.data.schema import Schema, as_table, default_names
from pyrulex.data.values import Array, plain
from pyrulex.errors import InputError, listing
from pyrulex.models.asking import Asker
from pyrulex.models.check import copy_mismatch
from pyrulex.models.form import form_of
from pyrulex.models.front import Front
from pyrulex.models.given import RawRows, row_taker
from pyrulex.models.inputs import accepted_schema, shown_schema, with_bins
from pyrulex.models.model import Model
from pyrulex.models.readers.keras_file import KerasFile
from pyrulex.models.readers.load import as_source, open_model
from pyrulex.models.reading import View, read_output
from pyrulex.models.threshold import at_threshold


@phase("reading the model")
def as_model(
    model: Any,
    X: Any = None,
    *,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    threshold: float | None = None,
    discrete: bool = False,
    wide: bool = False,
    other_categories: bool = False,
    several_values: bool = False,
    keep: Collection[str] = (),
    adjust: Callable[[Schema], Schema] = lambda schema: schema,
    schema: Schema | None = None,
    known: View | None = None,
) -> Model:
    """Wrap any supported model as a Model on the raw features of X.

    If its layers can be read, they are copied, and the copy is kept only if it passes its check.

    Args:
        model: a live model, a function, or the path of a model file.
        X: rows of the model's inputs, from which the features are inferred.
        encoder: what turns raw rows into the model's inputs, as in `extract`.
        class_names: names for the model's classes.
        output: what the model's output means, if the model does not say; one of OUTPUTS.
        threshold: the probability from which the second of two classes is the answer.
        discrete: give each feature finitely many cells where that is possible, for exact rules.
        wide: take missing values and other categories wherever the model does, even if X has none.
        other_categories: take other categories wherever the model does.
        several_values: accept a regression with several numeric outputs.
        keep: columns of X that are features even if the model's pipeline drops them.
        adjust: changes the features that X shows, before the model is asked which values it takes.
        schema: the features of an earlier result, for which the model is read again.
        known: how the model was read for that result.

    Returns:
        The model as a function of numerically encoded rows.

    Example:
        model = as_model(pipeline, X)
        labels = model.answers(model.decide(model.schema.encode(X)))
    """
    columns = _column_names(X, schema) if encoder is None else ()
    opened = open_model(model)
    source, known = as_source(opened, columns), known or View()
    by_name = source.names and (X is None or isinstance(as_table(X), dict))
    if source.keys and not by_name:
        raise InputError(
            f"the model takes the inputs {listing(source.keys)} by name, and X does not say which "
            "columns are which. Pass a function that gives the model its inputs, or a DataFrame "
            "if each input is one column"
        )
    front = Front.of(source, encoder, known.form if X is None else form_of(X), X, keep)
    if schema is None:
        shown = adjust(shown_schema(front, X, discrete))
        features, rows = accepted_schema(front, shown, X, wide, other_categories)
    else:
        features, rows = schema, None if X is None else schema.encode(X)
    result = unbinned = _connected(front, features, rows, X)
    if discrete and rows is not None and result.encoding and not front.passes_rows_on:
        made, _ = front.read(features, rows) or ([], None)
        if (binned := with_bins(features, result.encoding, made, rows)) != features:
            result = _connected(front, binned, rows, X)
    names = None if class_names is None else tuple(map(plain, class_names))
    sample = result.schema.example if rows is None else rows

    def read(model: Model) -> Model:
        model = replace(model)
        reading, own = read_output(model, source, sample, names, output, known)
        if model.value_count > 1 and not several_values:
            raise InputError(
                f"the model has {model.value_count} numeric outputs; pass a function for one of "
                "them, or use pyrulex.audit"
            )
        model.view = replace(model.view, output=reading, cut=model.cut, own_labels=own)
        return model if threshold is None else at_threshold(model, threshold, sample)

    view = View(encoder, names, form=front.form, threshold=plain(threshold), name=_name(opened))
    if source.cannot_run:
        view = replace(view, basis="weights", cause=source.cannot_run)
    copied = read(replace(result, view=view))
    if copied.is_copy and (difference := copy_mismatch(copied)):
        # A wrong copy may also be wrong about the bins and the outputs, so none of it is kept.
        return read(replace(unbinned, view=view).without_copy(difference))
    return copied


def _name(model: Any) -> str:
    """Return what a report calls the model: the name of its file, function or class."""
    if isinstance(model, KerasFile):
        return model.path.name
    name = str(getattr(model, "__name__", type(model).__name__))
    if name == "Pipeline" and hasattr(model, "steps"):
        return f"{_name(model.steps[-1][1])} in a Pipeline"
    return {"<lambda>": "an unnamed function", "ModelProto": "an ONNX model"}.get(name, name)


def _column_names(X: Any, schema: Schema | None) -> tuple[str, ...]:
    """Return the feature names of the schema if there is one, and else the column names of X."""
    if schema is not None or X is None:
        return () if schema is None else tuple(schema.names)
    table = as_table(X)
    return tuple(table if isinstance(table, dict) else default_names("x", table.shape[1]))


def _connected(front: Front, schema: Schema, rows: Array | None, X: Any) -> Model:
    """Build a Model that decodes numerically encoded rows, and runs the user's model on them.

    `front` holds that model and its preprocessing, and `rows` are the encoded rows of X. The caller
    must still set the kind of output and the class labels.
    """
    source, from_codes = front.source, front.feeder(schema, rows)

    def feed(codes: Array | RawRows) -> Any:
        return codes.table if isinstance(codes, RawRows) else from_codes(codes)

    def on_codes(function: Callable[[Any], Any] | None) -> Callable[[Array], Any] | None:
        return function and (lambda codes: function(feed(codes)))

    model = Model(schema, lambda codes: source.call(feed(codes)), "classes", [], rows=rows)
    model.ask_probabilities, model.obstacle = on_codes(source.probabilities), source.obstacle
    model.taking = Asker(front, schema, rows).taking
    model.take_rows = row_taker(front, schema, X)
    front.connect(model)
    is_own = source.network is None or (source.network.origin is None and front.passes_rows_on)
    if not (is_own or source.cannot_run):
        model.ask_scores = on_codes(source.scores or source.call)
    return model
