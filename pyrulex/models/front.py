"""The preprocessing between raw rows and a model's first layer, by an encoder or by the model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models.encoders import NAMED, indicator_columns, steady
from pyrulex.models.form import column_dtypes, float_type, in_form, precision_of
from pyrulex.models.model import Model
from pyrulex.models.network import Network
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.columns import Column, tabulate, unchanged
from pyrulex.models.network.encoding import Encoding, fold
from pyrulex.models.readers.sklearn import Preprocessing
from pyrulex.models.readers.sklearn_steps import dense
from pyrulex.models.readers.source import Source


@dataclass(eq=False)
class Front:
    """The preprocessing in front of a model: the user's encoder, and then the model's own steps.

    At most one of `named`, `function` and `transformer` is set.

    Attributes:
        source: the model.
        form: the container and dtypes of X, from `form_of`.
        named: the encoder, if it is "one-hot" or "dummies".
        function: the encoder, if it is a function.
        transformer: the encoder, if it is a fitted transformer.
        steps: that transformer, followed by the transformers of the model's own pipeline.
    """

    source: Source
    form: Any
    named: str | None = None
    function: Callable[[Any], Any] | None = None
    transformer: Preprocessing | None = None
    steps: Preprocessing | None = None

    @classmethod
    def of(
        cls, source: Source, encoder: Any, form: Any, X: Any, keep: Collection[str] = ()
    ) -> "Front":
        """Bundle the model `source` with the preprocessing that turns raw rows into its inputs.

        That comes from the user's `encoder` option and from the model's own pipeline. `form`
        describes the container and dtypes of X. `keep` is as in `as_model`.
        """
        front, dtypes = cls(source, form), partial(column_dtypes, form)
        if isinstance(encoder, str):
            front.named = choice("encoder", encoder, NAMED)
        elif hasattr(encoder, "transform"):
            front.transformer = Preprocessing([encoder], X, keep=keep)
            front.steps = Preprocessing([encoder, *source.steps], X, dtypes, keep)
        elif callable(encoder):
            front.function = encoder
        elif encoder is not None:
            raise InputError(
                f"encoder must be {listing(NAMED)}, a fitted transformer or a function"
            )
        elif source.steps:
            front.steps = Preprocessing(source.steps, X, dtypes, keep)
        if front.named and source.steps and Preprocessing(source.steps).categories:
            raise InputError(f'the pipeline takes raw rows itself; leave out encoder="{encoder}"')
        return front

    @property
    def passes_rows_on(self) -> bool:
        """Whether raw rows reach the model unchanged, with no encoder or other preprocessing."""
        own = self.source.network and self.source.network.columns
        return not (self.named or self.function or self.steps or own)

    @cached_property
    def declared(self) -> Schema | None:
        """The features that the model or its encoder names, without X; None if neither does."""
        if self.steps is not None:
            return self.steps.schema
        if self.named or self.function:
            return None
        network, names = self.source.network, self.source.names
        if network is not None and network.columns:
            return network.raw_schema
        return Schema.of_numbers(names) if names else None

    def read(
        self, schema: Schema, codes: Array | None
    ) -> tuple[list[Column], Network | None] | None:
        """Describe each input of the network as a function of one raw feature of `schema`.

        Return (a Column for each input, the network that takes them or None for a black box), or
        None if the preprocessing cannot be described so. The encoded rows `codes` serve only for
        errors.
        """
        source, network = self.source, self.source.network
        if self.function or (network and network.columns and (self.named or self.steps)):
            return None
        if self.steps is not None:
            return self.steps.read(network)
        if self.named is None:
            own = network and network.columns
            return (list(own or map(Column, range(len(schema)))), network) if network else None
        later = Preprocessing(source.steps) if source.steps else None
        columns = self._indicators(schema, codes)
        if later is None:
            return columns, network
        return later.read(network, [column.cast(self._named_type) for column in columns])

    def connect(self, model: Model) -> None:
        """Attach the network read from the user's model to `model`, with the way to compute inputs.

        If the preprocessing can be folded into the first layer, `model.encoding` turns encoded rows
        into inputs. Otherwise the function `model.transform` does, or the network is dropped, and
        `model.obstacle` says why.
        """
        network, schema, codes = self.source.network, model.schema, model.rows
        if network is None:
            return
        precision = max(network.precision, self._precision)
        model.network = replace(network, precision=precision)
        if self.passes_rows_on:
            _check_numbers(schema, network)
            if all(feature.kind != "category" for feature in schema.features):
                model.encoding = Encoding.plain(schema)
                return
        if (found := self.read(schema, codes)) and found[1] is not None:
            columns, fed = found[0], replace(found[1], precision=max(precision, found[1].precision))
            try:
                model.network, model.encoding = fold(fed, columns, schema, self.float_types(schema))
            except Unsupported as error:
                model.network, model.transform = fed, partial(_run, columns, schema)
                model.obstacle = str(error)
                if any(column.has_bands for column in columns):  # only channels keep to those
                    model.network = model.transform = None
        elif network.columns:
            model.network, model.obstacle = None, "it looks up values that an encoder has made"
        else:
            encode, rest = self.feeder(schema, codes), self.source.steps
            finish = Preprocessing(rest).transform if rest else unchanged
            model.transform = lambda rows: dense(finish(encode(rows)))
            step = f"the step {self.steps.obstacle}" if self.steps else "its encoder"
            model.obstacle = f"pyrulex cannot read {step}"

    def float_types(self, schema: Schema) -> list[Any]:
        """Return the float dtype in which each feature enters the preprocessing or the model."""
        if self.steps is not None:
            return list(map(float_type, self.steps.dtypes))
        if not self.source.follows_dtype:
            return [np.dtype(float)] * len(schema)
        return list(map(float_type, column_dtypes(self.form, schema.names)))

    def takes_frame(self, schema: Schema) -> bool:
        """Whether the first preprocessing step, or else the model, takes a DataFrame."""
        if self.steps:
            return self.steps.names is not None
        frame = None if self.function else self.source.frame
        if frame is None:
            return schema.named if self.form is None else hasattr(self.form, "columns")
        return frame

    def feeder(self, schema: Schema, codes: Array | None) -> Callable[[Array], Any]:
        """Return a function that turns encoded rows into the table that the user's model takes.

        It decodes them by `schema`, and applies the user's encoder. `codes` are the encoded rows of
        X, if any, on which that encoder is checked.
        """
        source, form = self.source, self.form
        if self.named:
            columns, dtype = self._indicators(schema, codes), self._named_type
            names = Preprocessing(source.steps).names if source.steps else None
            return lambda rows: _named(_run(columns, schema, rows).astype(dtype), names)
        frame = self.takes_frame(schema)
        if self.passes_rows_on and source.network is not None and not self._precision:
            return lambda rows: schema.decode(rows, frame)

        def raw(rows: Array) -> Any:
            return in_form(schema, rows, form, frame)

        if self.function is not None:
            encode = steady(self.function, schema, raw, schema.example if codes is None else codes)
        elif (transformer := self.transformer) is not None:
            encode = lambda rows: transformer.transform(raw(rows))  # noqa: E731
        else:
            return raw
        return lambda rows: self.for_model(encode(rows))

    def for_model(self, encoded: Any) -> Any:
        """Convert an encoder's output, which may be sparse, to what the user's model takes.

        That is a dense array, except for scikit-learn models and functions, which get it unchanged.
        """
        return encoded if self.source.follows_dtype or self.source.frame is None else dense(encoded)

    @property
    def _precision(self) -> float:
        """The unit roundoff of the coarsest float type in X, if the model computes in that type.

        scikit-learn's models and transformers do. It is 0 for other models, and if X has doubles.
        """
        return precision_of(self.form) if self.source.follows_dtype or self.steps else 0

    @property
    def _named_type(self) -> Any:
        """The float type in which "one-hot" or "dummies" columns are handed to the model."""
        return np.float32 if self._precision else float

    def _indicators(self, schema: Schema, codes: Array | None) -> list[Column]:
        """Describe the model's inputs under `encoder="one-hot"` or `"dummies"`, as Columns.

        They match the names or the number of the model's inputs. The encoded rows `codes` serve
        only to explain a mismatch.
        """
        source = self.source
        names, width = source.names, len(source.network.inputs) if source.network else None
        if source.steps:
            names, width = (first := Preprocessing(source.steps)).names, first.width
        return indicator_columns(str(self.named), schema, codes, names, width)


def _named(table: Array, names: Any) -> Any:
    """Wrap an array in a DataFrame with these column names, if there are any."""
    if not names:
        return table
    import pandas

    return pandas.DataFrame(table, columns=names)


def _run(columns: list[Column], schema: Schema, codes: Array) -> Array:
    """Evaluate the preprocessing `columns` on encoded rows, giving a (rows, columns) matrix."""
    table = np.empty((len(codes), len(columns)), order="F")
    places = np.array([column.raw for column in columns])
    for i, feature in enumerate(schema.features):
        chosen = np.flatnonzero(places == i)
        own = [columns[k] for k in chosen]
        if feature.kind == "category":
            table[:, chosen] = tabulate(own, feature.decode(feature.codes))[codes[:, i].astype(int)]
        else:
            table[:, chosen] = tabulate(own, feature.numbers(codes[:, i]))
    return table


def _check_numbers(schema: Schema, network: Network) -> None:
    """Raise an InputError unless the features are numbers, one for each input of the network."""
    for feature in schema.features:
        if feature.time or not all(isinstance(value, int | float) for value in feature.listed):
            held = "dates" if feature.time else listing(feature.values, 3)
            raise InputError(
                f"the network takes numbers, but column {feature.name!r} holds {held}. Pass "
                'encoder="one-hot", "dummies", the fitted encoder or a function'
            )
    if len(schema) != len(network.inputs):
        raise InputError(
            f"the rows have {len(schema)} columns, but the network takes {len(network.inputs)}"
        )
