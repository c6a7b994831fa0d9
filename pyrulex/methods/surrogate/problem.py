"""The input of every fitted method: a model, its rows, and a sampler of more rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyrulex._util.deadline import seconds_until_due
from pyrulex._util.progress import Progress
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.methods.surrogate.neighbourhood import BASES, GroupedNeighbourhood, Neighbourhood
from pyrulex.methods.surrogate.numeric_columns import NumericColumns
from pyrulex.methods.surrogate.width import affordable
from pyrulex.models import Model

_CELL_SECONDS = 3e-7  # about what it takes us to draw, bin and first fit one number of a new row
_ROW_SHARE = 0.3  # of the time until a search is due, that its rows may cost
_FEWEST_ROWS = 300  # however short the time is


@dataclass(eq=False)
class Problem:
    """A model to imitate, with the rows and the settings to do it with.

    Attributes:
        model: The model.
        codes: The rows to fit to.
        constraint: What new rows must satisfy.
        random: The source of all random choices.
        progress: Where to report progress.
        n_jobs: How many threads a method may use.
        folds: The number of folds if fidelity is cross-validated, and else 0.
        effort: A factor on a method's work, which is below 1 for the fit of a fold.
        grouped: Whether the constraint has one-hot groups, which new rows must keep.
        pace: The model's seconds for each row. It is measured only if time is limited.
    """

    model: Model
    codes: Array
    constraint: Constraint
    random: np.random.Generator
    progress: Progress | bool | None = None
    n_jobs: int | None = 1
    folds: int = 0
    effort: float = 1.0
    grouped: bool = False
    pace: float = 0.0

    @property
    def schema(self) -> Schema:
        """The model's features."""
        return self.model.schema

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        """The sampler of valid new rows near the given ones."""
        kind = GroupedNeighbourhood if self.grouped else Neighbourhood
        return kind(self.schema, self.codes, self.constraint, self.random, self.in_time(BASES))

    def paced(self) -> "Problem":
        """Time the model on a few rows, and return a copy of the problem that records its speed.

        The copy's `pace` is the seconds per row, which limits how many rows are later labelled.
        Without a time limit, the problem is returned as it is.
        """
        if (before := seconds_until_due()) == np.inf:
            return self
        rows = self.codes[:128]
        self.model.decide(rows, exactly=False)
        return replace(self, pace=(before - seconds_until_due()) / len(rows))

    def in_time(self, rows: int) -> int:
        """Reduce a wanted number of training `rows` to what the remaining time allows.

        Each row costs the time for the model to label it, and for the fit to process it.
        """
        cost = self.pace + _CELL_SECONDS * len(self.schema)
        return int(min(rows, max(_FEWEST_ROWS, _ROW_SHARE * seconds_until_due() / cost)))

    def affordable(self, rows: int) -> int:
        """Reduce a wanted number of training `rows` if features are many or time is short."""
        return self.in_time(affordable(rows, len(self.schema)))

    def augmented(self, count: int) -> Array:
        """Return the problem's encoded rows, with nearby synthetic ones added to reach `count`."""
        if count <= len(self.codes):
            return self.codes
        return np.concatenate([self.codes, self.neighbourhood.sample(count - len(self.codes))])

    def need_classes(self, method: str) -> None:
        """Raise an InputError if the model is a regression."""
        if self.model.task == "value":
            raise InputError(f'{method} needs a classifier; for a regression, use method="distil"')

    def seed(self) -> int:
        """Draw a seed for a learner that has its own generator."""
        return int(self.random.integers(2**31))

    @cached_property
    def numbers(self) -> NumericColumns:
        """The encoder that turns the features into finite numeric columns, for threshold tests."""
        mixed = any(feature.kind == "category" for feature in self.schema.features)
        answers = self.model.decide(self.codes, exactly=False) if mixed else None
        return NumericColumns(self.schema, self.codes, answers)

    def scorer(self, numbers: NumericColumns) -> Callable[[Array], Array]:
        """Make a function that gives the model's class probabilities for rows of numeric columns.

        `numbers` is the encoder that made those columns from the features, and is used to decode
        them. The function returns a matrix with at least two columns, one for each class.
        """
        # A model that is a plain function may reveal more labels later, so fix the width now.
        classes = len(self.model.labels)

        def scores(x: Array) -> Array:
            codes = self.neighbourhood.clip(numbers.decode(x))
            found = self.model.probabilities(codes)[:, :classes]
            return np.pad(found, [(0, 0), (0, max(0, 2 - classes))])

        return scores

    def layer_activations(self, method: str, codes: Array) -> list[Array]:
        """Run the network on the encoded rows `codes`, and list a matrix of values for each layer.

        The inputs come first, as numeric columns, and then each nonlinear hidden layer. `method` is
        named in the error if the model's layers are unknown.
        """
        network = self.model.need_network(method)
        signals = network.signals(self.model.inputs(codes))
        hidden = [units for layer, units in network.spans()[:-1] if layer.activation != "linear"]
        return [self.numbers.encode(codes), *(signals[:, units] for units in hidden)]
