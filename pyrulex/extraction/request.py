"""What the caller of `extract` gave, with the model read only as far as a method needs it."""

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
    """`reading` has the options of `as_model` that every method takes."""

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
        return open_model(self.model, self.allow_pickle)

    @cached_property
    def discrete(self) -> Model:
        """The model for exact rules, with finitely many cells for each feature that can have so."""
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
        """The model for a tree or a scorecard, with every gap and category that it takes."""
        return read_for_fitting(partial(as_model, self.opened, self.X, wide=True, **self.reading))

    def valid(self, model: Model) -> Constraint:
        """The caller's constraint, or else the network's own."""
        if self.constraint is None and model.network is not None:
            return as_constraint(model.network.constraint)
        return self.asked

    @cached_property
    def asked(self) -> Constraint:
        return as_constraint(self.constraint)

    def hot(self, model: Model) -> Constraint:
        """The one-hot groups that valid inputs keep to."""
        return one_hot_groups(model.schema, model.rows) if self.groups else TRUE

    @cached_property
    def discrete_hot(self) -> Constraint:
        """Those of the `discrete` model, which "auto" needs before the extraction does."""
        return self.hot(self.discrete)
