"""What a reader hands over: how to run a model, our copy of it, and what it says about itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from pyrulex.data.schema import as_table
from pyrulex.data.values import Array
from pyrulex.errors import Error, InputError
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.columns import tabulate
from pyrulex.models.network.monotone import InnerCut, Link
from pyrulex.models.network.network import Network


@contextmanager
def as_input_error(problem: str, errors: Any = Exception, length: int = 200) -> Iterator[None]:
    """Turn another library's `errors` into an InputError that starts with `problem`.

    The library's message follows, cut to `length` characters. Our own errors pass unchanged.
    """
    try:
        yield
    except Error:
        raise
    except errors as error:
        raise InputError(f"{problem}: {' '.join(str(error).split())[:length]}") from error


@dataclass
class Source:
    """A model of any library, as its reader describes it: how to run it, and our copy of it.

    Attributes:
        call: the model's own output for a table: an array, or a DataFrame if `frame`.
        network: our copy, which follows the transformers `steps`. Without one, `obstacle` says why.
        scores: the model's own values of the network's outputs, if `call` gives something else.
        cannot_run: why the library cannot run the model, in which case `call` is our copy's.
        output: how to read the output, where the model says.
        cut: the probability at which the second of two classes begins. `inner_cut` and `link` are
            as in `Model`.
        heads: how many separate outputs the model has. `call` puts them side by side.
        keys: the names of its inputs, if it takes several by name and so in no order.
        follows_dtype: whether it computes in the precision of its input.
    """

    call: Callable[[Any], Any]
    network: Network | None = None
    obstacle: str = "the model is a plain function"
    steps: list[Any] = field(default_factory=list)
    scores: Callable[[Any], Any] | None = None
    probabilities: Callable[[Any], Any] | None = None
    cannot_run: str = ""
    output: str | None = None
    last_activation: str | None = None
    cut: float = 0.5
    inner_cut: InnerCut | None = None
    link: Link | None = None
    heads: int = 1
    classes: tuple[Any, ...] | None = None
    names: tuple[str, ...] | None = None
    keys: tuple[str, ...] = ()
    frame: bool | None = None  # None: as X came
    follows_dtype: bool = False

    def read(self, reader: Callable[[Any], Network], model: Any) -> "Source":
        """Try to read the model's layers into `network` by `reader(model)`, and return self.

        If they are not supported, the reason is stored in `obstacle` instead.
        """
        try:
            self.network = reader(model)
            self.last_activation = self.network.output_activation
        except Unsupported as error:
            self.obstacle = str(error)
        return self

    def from_weights(self, cause: str) -> "Source":
        """Make `call` run the network read from the model's weights, and return self.

        `cause` says why the model's own library cannot run it. Raise an InputError if no network
        was read.
        """
        if (network := self.network) is None:
            raise InputError(f"{cause}; and its weights alone do not serve: {self.obstacle}")

        def call(table: Any) -> Array:
            if network.columns:
                raw = np.array(table, object)
                table = np.hstack([tabulate([c], raw[:, c.raw]) for c in network.columns])
            scores = network.forward(table)
            if self.output != "label":
                return scores
            return np.array(self.classes, object)[scores.argmax(axis=1)]

        self.call, self.cannot_run = call, cause
        return self


def feed(table: Any, shapes: Mapping[str, Sequence[int]]) -> dict[str, Array]:
    """Split a table into input tensors of these `shapes`: by column name, or else in order."""
    columns = as_table(table)
    if isinstance(columns, dict):
        if shapes.keys() <= columns.keys():
            return {name: columns[name].reshape(-1, *shape) for name, shape in shapes.items()}
        columns = np.column_stack(list(columns.values()))
    if len(shapes) == 1 and not all(*shapes.values()):  # a size that the model leaves open
        return dict.fromkeys(shapes, columns)
    ends = np.cumsum([prod(shape) for shape in shapes.values()])
    if ends[-1] != columns.shape[1]:
        raise InputError(f"the rows have {columns.shape[1]} columns; the model takes {ends[-1]}")
    parts = np.split(columns, ends[:-1], axis=1)
    return {n: part.reshape(-1, *shapes[n]) for n, part in zip(shapes, parts, strict=True)}
