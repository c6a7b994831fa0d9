"""One call from a model and its data to rules."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from pyrulex.bdd import Diagram, extract_bdd
from pyrulex.bdd.labelled import extract_labelled
from pyrulex.bdd.observed import with_observed
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.engine import Progress
from pyrulex.errors import InputError
from pyrulex.model import Model, as_model
from pyrulex.network.load import open_model
from pyrulex.options import choice, positive
from pyrulex.problem import Problem
from pyrulex.schema import Array
from pyrulex.tree import RuleTree
from pyrulex.tree.assessment import assess
from pyrulex.tree.unfolding import unfold

TREE_METHODS = ("anndt", "deepred", "hypinv")
METHODS = ("auto", "exact", *TREE_METHODS)


def extract(
    model: Any,
    X: Any = None,
    method: str = "auto",
    max_rules: int | None = None,
    *,
    constraint: Constraint | str | None = None,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    random_state: Any = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Any:
    choice("method", method, METHODS)
    if max_rules is not None:
        max_rules = int(positive("max_rules", max_rules))
    exact = method in ("auto", "exact")
    adapted = as_model(
        open_model(model),
        X,
        encoder=encoder,
        class_names=class_names,
        output=output,
        discrete=exact,
    )
    codes = None if X is None else adapted.schema.encode(X)
    if constraint is None and adapted.network is not None:
        constraint = adapted.network.constraint
    if exact:
        return _exact(adapted, codes, constraint, progress=progress, **options)
    random = np.random.default_rng(random_state)
    return _tree(adapted, codes, method, max_rules, constraint, random, progress, **options)


def _exact(model: Model, codes: Array | None, constraint: Any, **options: Any) -> Diagram:
    network, schema = model.network, model.schema
    if (
        network is None
        or not network.is_threshold
        or network.origin is not None
        or model.view.encoder is not None
        or model.task != "independent"
        or any(feature.kind != "boolean" for feature in schema.features)
    ):
        return extract_labelled(model, codes, constraint, **options)
    options.pop("max_inputs", None)
    valid, description = with_observed(as_constraint(constraint), schema, list(schema.names), codes)
    diagram = extract_bdd(replace(network, inputs=schema.names), valid, **options)
    return replace(
        diagram, outputs=tuple(model.labels), validity=description, rows=codes, view=model.view
    )


def _tree(
    model: Model,
    codes: Array | None,
    method: str,
    max_rules: int | None,
    constraint: Any,
    random: np.random.Generator,
    progress: Progress | bool | None,
    holdout: float = 0.15,
    **options: Any,
) -> RuleTree:
    if codes is None:
        raise InputError(f"{method} needs X, some rows of the model's inputs")
    if not 0 <= holdout < 1:
        raise InputError(f"holdout must be at least 0 and below 1, found {holdout!r}")
    model, schema = model.with_one_answer(), model.schema
    discrete = [feature.name for feature in schema.features if feature.discrete]
    valid, _ = with_observed(as_constraint(constraint), schema, discrete, codes)
    held = np.zeros(len(codes), bool)
    held[
        random.permutation(len(codes))[: min(2000, int(holdout * len(codes))) * (len(codes) >= 30)]
    ] = True
    problem = Problem(model, codes[~held], valid, random, progress)
    found = import_module(f"pyrulex.{method}.core").solve(problem, **options)
    tree = RuleTree.of(found.root, schema, model.labels)
    if max_rules is not None and tree.root is not None and tree.flat().path_counts()[0] > max_rules:
        rows = problem.augmented(20_000)
        tree = RuleTree.of(
            unfold(tree.root, rows, model.decide(rows), budget=max_rules), schema, model.labels
        )
    tree.delete_interval_redundancy()
    tree.delete_class_redundancy()
    if model.task == "classes":
        decisions = model.decide(problem.codes)
        tree.labels, tree.num_of_classes = list(model.labels), len(model.labels)
        tree.count_hits(problem.codes, decisions)
    tree.view, tree.info = model.view, found.info
    assess(
        tree,
        method,
        codes[held],
        model.answers(model.decide(codes[held])) if held.any() else codes[:0],
    )
    return tree
