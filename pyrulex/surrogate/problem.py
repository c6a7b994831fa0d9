"""What every tree extractor is given: a model, its rows, and the means to make more."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyrulex._util.progress import Progress
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.model import Model
from pyrulex.surrogate.neighbourhood import Neighbourhood
from pyrulex.tree import AxisRule, LinearRule, Rule, SetRule
from pyrulex.tree.traversal import rewrite


@dataclass(eq=False)
class Problem:
    """A model to imitate, its rows as `codes`, and the constraint that new rows must meet.

    An extractor that cannot test categories works on `numbers(codes)`, and then calls `lift`.
    """

    model: Model
    codes: Array
    constraint: Constraint
    random: np.random.Generator
    progress: Progress | bool | None = None
    n_jobs: int | None = 1

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.schema, self.codes, self.constraint, self.random)

    def augmented(self, count: int) -> Array:
        """Return the rows, topped up to `count` with new ones near them."""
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

    def numbers(self, codes: Array) -> Array:
        """One-hot encode the categories in `codes`, with 0 and 1."""
        return Schema(tuple(replace(f, signals=(0, 1)) for f in self.schema.features)).expand(codes)

    def nearest_codes(self, numbers: Array) -> Array:
        """Undo `numbers`. A category takes the value whose column is largest."""
        schema = self.schema
        codes = numbers[:, schema.offsets[:-1]]
        for i, feature in enumerate(schema.features):
            if feature.kind == "category":
                codes[:, i] = numbers[:, schema.offsets[i] : schema.offsets[i + 1]].argmax(axis=1)
            elif feature.kind == "boolean":
                codes[:, i] = codes[:, i] > 0.5
        return codes

    def scorer(self) -> Callable[[Array], Array]:
        """Make a function from `numbers` to the model's probabilities, in at least two columns."""
        # A model that is a plain function may reveal more labels later, so fix the width now.
        classes = len(self.model.labels)

        def scores(numbers: Array) -> Array:
            found = self.model.probabilities(self.nearest_codes(numbers))[:, :classes]
            return np.pad(found, [(0, 0), (0, max(0, 2 - classes))])

        return scores

    def lift(self, root: Rule | None) -> Rule | None:
        """Rewrite tests on the columns of `numbers` as tests on the features, in place."""
        origins = self.schema.origins

        def lifted(node: Rule) -> Rule:
            if isinstance(node, LinearRule) and len(origins) > len(self.schema):
                node.columns = origins
            elif isinstance(node, AxisRule):
                i, value = origins[node.i]
                if value is not None:
                    return SetRule(i, [value], node.true_branch, node.false_branch)
                node.i = i
            return node

        return rewrite(root, lifted)

    def layer_activations(self, method: str, codes: Array) -> list[Array]:
        """List the rows as `numbers`, and then the activations of each nonlinear hidden layer."""
        network = self.model.need_network(method)
        signals = network.signals(self.model.inputs(codes))
        hidden = [units for layer, units in network.spans()[:-1] if layer.activation != "linear"]
        return [self.numbers(codes), *(signals[:, units] for units in hidden)]
