"""The arguments of `extract`, with the model read lazily in the form that a method needs."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pyrulex._util.progress import Progress
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.constraints.groups import one_hot_groups
from pyrulex.models import Model, as_model
from pyrulex.models.identifiers import read_for_fitting, read_for_sharing
from pyrulex.models.readers.load import open_model


@dataclass(eq=False)
class Request:
    """The model, the rows and the options that all methods of `extract` share.

    `reading` holds the options that are passed on to `as_model`.
    """

    model: Any
    X: Any
    constraint: Any
    reading: dict[str, Any]
    other_categories: bool
    groups: bool
    allow_pickle: bool
    n_jobs: int | None
    progress: Progress | bool | None

    @cached_property
    def opened(self) -> Any:
        """The user's model, loaded from its file if a path was given."""
        return open_model(self.model, self.allow_pickle)

    @cached_property
    def discrete(self) -> Model:
        """The user's model, wrapped for exact extraction, with discrete features where possible."""
        read = partial(
            as_model,
            self.opened,
            self.X,
            discrete=True,
            other_categories=self.other_categories,
            **self.reading,
        )
        return read_for_sharing(read, self.asked)

    @cached_property
    def wide(self) -> Model:
        """The user's model, wrapped for fitting a tree or a scorecard to it.

        Its features allow missing values and unknown categories wherever the model accepts them.
        """
        return read_for_fitting(partial(as_model, self.opened, self.X, wide=True, **self.reading))

    def valid(self, model: Model) -> Constraint:
        """Return the caller's constraint on valid inputs, or else that of the model's network."""
        if self.constraint is None and model.network is not None:
            return as_constraint(model.network.constraint)
        return self.asked

    @cached_property
    def asked(self) -> Constraint:
        """The user's constraint on which inputs are valid, parsed into a `Constraint`."""
        return as_constraint(self.constraint)

    def one_hot(self, model: Model) -> Constraint:
        """Return a constraint that columns which are one-hot in the model's rows stay one-hot.

        It is TRUE if the caller switched the option `groups` off.
        """
        return one_hot_groups(model.schema, model.rows) if self.groups else TRUE

    @cached_property
    def discrete_one_hot(self) -> Constraint:
        """The constraint that the one-hot columns of X stay one-hot, for exact extraction."""
        return self.one_hot(self.discrete)
