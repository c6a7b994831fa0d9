"""One call from a model and its data to rules."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from inspect import Parameter, signature
from numbers import Real
from typing import Any

import numpy as np

from pyrulex._util.options import choice, count_or_none, positive
from pyrulex._util.parallel import job_count
from pyrulex._util.progress import Progress
from pyrulex.bdd import Diagram
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.constraints.pairs import with_observed
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.exact.labelled import extract_labelled
from pyrulex.exact.threshold import extract_bdd
from pyrulex.model import Model, as_model
from pyrulex.readers.load import open_model
from pyrulex.surrogate.assessment import assess
from pyrulex.surrogate.omissions import find_omissions
from pyrulex.surrogate.problem import Problem
from pyrulex.tree import RuleTree
from pyrulex.tree.unfolding import unfold

METHODS = ("auto", "exact", "distil", "anndt", "deepred", "hypinv", "eclaire")
SPLITS = ("axis", "sparse", "oblique")
AUTO_INPUTS = 2_000_000  # valid inputs up to which "auto" is exact, which takes seconds
_EXACT_OPTIONS = ("order", "max_nodes", "max_inputs", "timeout")
_DISTIL_OPTIONS = ("holdout", "samples", "effort")
_MOST_HELD_OUT = 2000


def extract(
    model: Any,
    X: Any = None,
    method: str = "auto",
    max_rules: int | None = None,
    splits: str = "axis",
    constraint: Constraint | str | list[Constraint | str] | None = None,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = 1,
    *,
    output: str | None = None,
    threshold: float | None = None,
    other_categories: bool = False,
    allow_pickle: bool = False,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Any:
    """Rules for a model: a Diagram if they are exact, and else a RuleTree. Both say which they are.

    Args:
        model: a Network; a Keras, scikit-learn or ONNX model or its file; or a function of rows.
        X: rows of raw inputs, as a DataFrame or an array. A threshold network needs none.
        method: "exact", "distil", "anndt", "deepred", "hypinv" or "eclaire". "auto" is exact where
            the inputs are discrete and few enough, and else distils.
        max_rules: the most rules of a tree. By default 32 for distil, and unlimited for the others.
        splits: for distil, "axis", "sparse" (at most 3 features a test) or "oblique".
        constraint: which inputs are valid: a constraint, its text, "observed", or a list of these.
        encoder: "one-hot" (every column, categories sorted), "dummies" (the text columns only, as
            `pandas.get_dummies` does), the model's fitted transformer, or a function of rows.
        class_names: the labels of the model's classes, in its order.
        random_state: the seed. The same one gives the same rules, for any `n_jobs`.
        n_jobs: how many processes share the work, as in joblib.
        output: how to read the model's output, where it does not say: "probability", "logit",
            "label", "value" or "independent".
        threshold: the probability from which the second of two classes is the answer.
        other_categories: let exact rules also hold for any category that X and the encoder lack.
        allow_pickle: open a pickled model, which runs code from the file.
        progress: True, False, or a function of (what, count). By default, on a terminal.
        options: for exact rules `order`, `max_nodes`, `max_inputs` and `timeout`. For a tree
            `holdout`, the share of X that only measures fidelity, and the method's own.
    """
    choice("method", method, METHODS)
    choice("splits", splits, SPLITS)
    if max_rules is not None:
        max_rules = max(1, int(positive("max_rules", max_rules)))
    names = None if class_names is None else tuple(class_names)
    opened = open_model(model, allow_pickle)
    adapt = partial(
        as_model, opened, X, encoder=encoder, class_names=names, output=output, threshold=threshold
    )
    adapted = (
        adapt(discrete=True, other_categories=other_categories)
        if method in ("auto", "exact")
        else adapt(wide=True)
    )
    if constraint is None and adapted.network is not None:
        constraint = adapted.network.constraint
    valid = as_constraint(constraint)
    if method in ("auto", "exact"):
        own = {name: options.pop(name) for name in _EXACT_OPTIONS if name in options}
        _refuse_unknown(options, method, (*_EXACT_OPTIONS, *_DISTIL_OPTIONS * (method == "auto")))
        exact = partial(_exact, adapted, valid, progress=progress, n_jobs=n_jobs, **own)
        if (
            method == "exact"
            or X is None
            or (adapted.task == "independent" and len(adapted.labels) > 1)
        ):
            return exact()
        countable = valid != TRUE or adapted.schema.size <= AUTO_INPUTS or _has_tuned_path(adapted)
        if adapted.schema.finite and adapted.task != "value" and countable:
            with suppress(LimitError):
                return exact(max_valid=AUTO_INPUTS)
        method, adapted = "distil", adapt(wide=True)
    if X is None:
        raise InputError(f"{method} needs X, some rows of the model's inputs")
    if method == "distil":
        options |= {"max_rules": max_rules or 32, "splits": splits}
    elif splits != "axis":
        raise InputError(f'splits="{splits}" is for method="distil"; {method} has its own tests')
    problem, held = _problem(adapted, valid, random_state, options.pop("holdout", 0.1))
    return _tree(
        replace(problem, progress=progress, n_jobs=job_count(n_jobs)),
        held,
        method,
        max_rules,
        options,
    )


def _refuse_unknown(options: dict[str, Any], method: str, known: Iterable[str]) -> None:
    if unknown := options.keys() - set(known):
        raise InputError(
            f"{method} has no option {listing(sorted(unknown))}; it has {listing(known)}"
        )


def _has_tuned_path(model: Model) -> bool:
    network = model.network
    return (
        network is not None
        and network.is_threshold
        and network.origin is None
        and model.view.encoder is None
        and not model.is_copy
        and model.task == "independent"
        and all(feature.kind == "boolean" for feature in model.schema.features)
    )


def _exact(model: Model, constraint: Constraint, **options: Any) -> Diagram:
    schema, codes = model.schema, model.rows
    if not _has_tuned_path(model):
        return extract_labelled(model, codes, constraint, **options)
    for name in ("max_inputs", "max_valid"):  # it labels nothing one by one
        options.pop(name, None)
    valid, description = with_observed(constraint, schema, list(schema.names), codes)
    diagram = extract_bdd(
        replace(model.need_network("exact"), inputs=schema.names), valid, **options
    )
    return replace(
        diagram, outputs=tuple(model.labels), validity=description, rows=codes, view=model.view
    )


def _problem(
    model: Model, constraint: Constraint, random_state: Any, holdout: float
) -> tuple[Problem, Array]:
    """The problem on most rows, and the others, which are held out to measure fidelity."""
    if not isinstance(holdout, Real) or not 0 <= float(holdout) < 1:
        raise InputError(f"holdout must be at least 0 and below 1, found {holdout!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not isinstance(random_state, np.random.Generator):
        count_or_none("random_state", random_state)
    random, schema = np.random.default_rng(random_state), model.schema
    codes = model.rows
    assert codes is not None
    discrete = [feature.name for feature in schema.features if feature.discrete]
    valid, _ = with_observed(constraint, schema, discrete, codes)
    if not valid.holds(Rows(schema, codes)).any():
        raise InputError("the constraint is unsatisfiable, or at least no row of X satisfies it")
    count = min(_MOST_HELD_OUT, int(holdout * len(codes))) if len(codes) >= 30 else 0
    held = np.zeros(len(codes), bool)
    held[random.choice(len(codes), count, replace=False)] = True
    return Problem(model.with_one_answer(), codes[~held], valid, random), codes[held]


def _tree(
    problem: Problem, held: Array, method: str, max_rules: int | None, options: dict[str, Any]
) -> RuleTree:
    model, solve = problem.model, import_module(f"pyrulex.{method}.core").solve
    _, *parameters = signature(solve).parameters.values()
    if parameters[-1].kind != Parameter.VAR_KEYWORD:
        _refuse_unknown(options, method, ["holdout", *(parameter.name for parameter in parameters)])
    found = solve(problem, **options)
    root = found.root
    if (
        max_rules is not None
        and RuleTree.of(root, model.schema, model.labels).flat().path_counts()[0] > max_rules
    ):
        rows = problem.augmented(20_000)
        root = unfold(root, rows, model.decide(rows), budget=max_rules)
    fitted, unseen = (
        model.decide(problem.codes, exactly=False),
        model.answers(model.itself().decide(held)),
    )
    tree = RuleTree.of(root, model.schema, model.labels)
    if model.task == "classes":
        tree.count_hits(problem.codes, fitted)
    tree.delete_interval_redundancy()
    tree.delete_class_redundancy()
    tree.view, tree.info = model.view, found.info
    used = {name for test in tree.flat().graph.tests for name in test.features}
    omissions = find_omissions(model, problem.codes, problem.constraint, used)
    assess(tree, method, held, unseen, omissions)
    return tree
