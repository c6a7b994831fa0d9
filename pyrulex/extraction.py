"""One call from a model and its data to rules."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time, time_limit
from pyrulex._util.options import choice, count_or_none, positive
from pyrulex._util.parallel import job_count, one_blas_thread
from pyrulex._util.progress import Progress
from pyrulex.bdd import Diagram
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.constraints.groups import one_hot_groups
from pyrulex.constraints.pairs import (
    mentions_observed,
    new_invalid_share,
    pair_count,
    with_observed,
)
from pyrulex.data.schema import as_table
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.exact.labelled import can_prove, extract_labelled
from pyrulex.exact.threshold import extract_bdd
from pyrulex.model import Model, as_model
from pyrulex.readers.load import open_model
from pyrulex.rules.guarantee import fills_of
from pyrulex.surrogate.cards import fit_card, most_faithful, suits_card
from pyrulex.surrogate.fitting import fit, pose
from pyrulex.surrogate.grouped import GroupedProblem
from pyrulex.surrogate.width import WIDE, check_width
from pyrulex.tree import RuleTree

METHODS = (
    "auto",
    "exact",
    "proven",
    "distil",
    "scorecard",
    "anndt",
    "deepred",
    "hypinv",
    "eclaire",
)
SPLITS = ("axis", "sparse", "oblique")
AUTO_INPUTS = 2_000_000  # valid inputs up to which "auto" is exact, which takes seconds
AUTO_PAIRS = 100_000  # pairs of values up to which "auto" spells out "observed" for a wide table
_EXACT_OPTIONS = ("order", "max_nodes", "max_inputs", "timeout")
_PROVEN_OPTIONS = ("timeout", "ranges", "holdout")
_DISTIL_OPTIONS = ("holdout", "samples", "effort")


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
    max_conditions: int | None = None,
    max_depth: int | None = None,
    output: str | None = None,
    threshold: float | None = None,
    other_categories: bool = False,
    groups: bool = True,
    allow_pickle: bool = False,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Any:
    """Rules for a model: a Diagram if they are exact or proven, and else a RuleTree or Scorecard.

    For several independent labels, the trees come as a LabelTrees, with one for each label.

    Args:
        model: a Network; a Keras, scikit-learn or ONNX model or its file; or a function of rows.
        X: rows of raw inputs, as a DataFrame or an array. A threshold network needs none.
        method: "exact", "proven", "distil", "scorecard", "anndt", "deepred", "hypinv" or "eclaire".
            "auto" is exact where the inputs are discrete and few enough, and else distils.
        max_rules: the most rules. By default 20 for proven, 32 for distil, and else unlimited.
        splits: for distil, "axis", "sparse" (at most 3 features a test) or "oblique".
        constraint: which inputs are valid: a constraint, its text, "observed", or a list of these.
        encoder: "one-hot" (every column, categories sorted), "dummies" (the text columns only, as
            `pandas.get_dummies` does), the model's fitted transformer, or a function of rows.
        class_names: the labels of the model's classes, in its order.
        random_state: the seed. The same one gives the same rules, for any `n_jobs`.
        n_jobs: how many processes share the work, as in joblib.
        max_conditions: the most conditions that a tree or a scorecard prints; by default 40 for a
            scorecard. With it, "auto" is exact only if those rules fit, and else gives the more
            faithful of a tree and a scorecard.
        max_depth: the most tests on a path of a tree.
        output: how to read the model's output, where it does not say: "probability", "logit",
            "label", "value" or "independent".
        threshold: the probability from which the second of two classes is the answer.
        other_categories: let exact rules also hold for any category that X and the encoder lack.
        groups: keep to the groups of columns that X shows to be one-hot already.
        allow_pickle: open a pickled model, which runs code from the file.
        progress: True, False, or a function of (what, count). By default, on a terminal.
        options: for exact rules `order`, `max_nodes`, `max_inputs` and `timeout`. For proven ones
            `timeout` and `holdout`, as in `Audit.rules`, and `ranges`, as in `audit`. For a tree
            or a scorecard, the method's own and `holdout`, the share of X that only measures
            fidelity: by default a tenth, but a small table is cross-validated.
    """
    choice("method", method, METHODS)
    choice("splits", splits, SPLITS)
    if max_rules is not None:
        max_rules = max(1, int(positive("max_rules", max_rules)))
    limits = {"max_conditions": max_conditions, "max_depth": max_depth}
    _check_limits(method, {"max_rules": max_rules, **limits})
    names = None if class_names is None else tuple(class_names)
    if method == "proven":
        _refuse_unknown(options, method, _PROVEN_OPTIONS)
        _refuse_splits(splits, method)
        reading = {
            "constraint": constraint,
            "ranges": options.pop("ranges", None),
            "encoder": encoder,
            "class_names": names,
            "output": output,
            "threshold": threshold,
            "n_jobs": n_jobs,
            "groups": groups,
            "other_categories": other_categories,
            "allow_pickle": allow_pickle,
            "progress": progress,
        }
        return _proven(model, X, reading, max_rules or 20, random_state=random_state, **options)
    automatic = method == "auto"
    started = time.monotonic()
    if method != "exact" and X is not None:
        table = as_table(X)
        check_width(len(table) if isinstance(table, dict) else table.shape[1])
    opened = open_model(model, allow_pickle)
    adapt = partial(
        as_model, opened, X, encoder=encoder, class_names=names, output=output, threshold=threshold
    )
    for_trees = cache(partial(adapt, wide=True))  # reading a model takes a while
    approximate = method not in ("auto", "exact") or (
        method == "auto" and _has_fractions(X) and _is_continuous(for_trees())
    )
    adapted = (
        for_trees() if approximate else adapt(discrete=True, other_categories=other_categories)
    )
    if constraint is None and adapted.network is not None:
        constraint = adapted.network.constraint
    valid = as_constraint(constraint)
    if method in ("auto", "exact"):
        hot = one_hot_groups(adapted.schema, adapted.rows) if groups else TRUE
        own = {name: options.pop(name) for name in _EXACT_OPTIONS if name in options}
        _refuse_unknown(options, method, (*_EXACT_OPTIONS, *_DISTIL_OPTIONS * (method == "auto")))
        exact = partial(
            _exact, adapted, valid, hot, started, progress=progress, n_jobs=n_jobs, **own
        )
        if method == "exact":
            return exact()
        if X is None:
            return _within(exact(), max_conditions)
        if not approximate and _is_worth_trying(adapted, valid):
            several = adapted.task == "independent" and len(adapted.labels) > 1
            few = (valid & hot) != TRUE or adapted.schema.size <= AUTO_INPUTS
            with suppress(LimitError):
                if several:
                    return _within(exact(), max_conditions)
                if few or _has_tuned_path(adapted):
                    return _within(exact(max_valid=AUTO_INPUTS), max_conditions)
        method = "distil"
    if X is None:
        raise InputError(f"{method} needs X, some rows of the model's inputs")
    if method == "distil":
        options |= {"max_rules": max_rules, "splits": splits, **limits}
    else:
        _refuse_splits(splits, method)
    hot = one_hot_groups(for_trees().schema, for_trees().rows) if groups else TRUE
    problem, held = pose(for_trees(), valid & hot, random_state, options.pop("holdout", "auto"))
    problem = replace(problem, progress=progress, n_jobs=job_count(n_jobs))
    problem = problem if hot == TRUE else GroupedProblem.of(problem)
    budget = {"max_conditions": max_conditions} if max_conditions else {}
    untouched = replace(problem, random=deepcopy(problem.random))  # for the same card either way
    result: Any
    with one_blas_thread():
        if method == "scorecard":
            result = fit_card(problem, held, _solver(method, options | budget))
        else:
            result = fit(problem, held, method, _solver(method, options), max_rules, **limits)
        if automatic and budget and suits_card(problem):
            card = fit_card(untouched, held, _solver("scorecard", budget))
            result = most_faithful(problem, [result, card])
    guarantee = replace(
        result.guarantee,
        fills=fills_of(result.schema),
        groups="" if hot == TRUE else str(hot),
        provable=automatic and can_prove(for_trees()),
    )
    if isinstance(result, RuleTree):
        result.claim(guarantee, result.record.evidence if result.record else None)
    else:
        result.claim(guarantee)
    return result


def _proven(
    model: Any,
    X: Any,
    reading: dict[str, Any],
    max_rules: int,
    timeout: float | None = 60,
    **options: Any,
) -> Diagram:
    """Reading the model counts towards the timeout, up to half: the first time, it compiles."""
    if X is None:
        raise InputError("proven needs X, some rows of the model's inputs")
    end = None if timeout is None else time.monotonic() + positive("timeout", timeout)
    from pyrulex.prover.audit import audit  # which brings in numba

    audited = audit(model, X, **reading)
    left = end and timeout and max(end - time.monotonic(), timeout / 2)
    return audited.rules(max_rules, left, **options)


def _check_limits(method: str, limits: dict[str, Any]) -> None:
    """A limit that the method cannot keep to is an error, for the result would ignore it."""
    foreign = {
        "exact": ("max_conditions", "max_depth"),
        "proven": ("max_conditions", "max_depth"),
        "scorecard": ("max_rules", "max_depth"),
    }
    for name, limit in limits.items():
        if limit is None:
            continue
        count_or_none(name, positive(name, limit))
        if name in foreign.get(method, ()):
            forms = "trees and scorecards" if name == "max_conditions" else "trees"
            hint = "; a scorecard has max_conditions" * (method == "scorecard")
            raise InputError(f'{name} limits {forms}, not method="{method}"{hint}')


def _within(diagram: Diagram, max_conditions: int | None) -> Diagram:
    """The diagram, or a LimitError if its rules have more conditions."""
    if max_conditions is None or (
        diagram.listing(max_conditions + 1).complete and diagram.condition_count <= max_conditions
    ):
        return diagram
    raise LimitError(
        f"the exact rules have more than {max_conditions} conditions. For a tree or a scorecard "
        "within that, pass X, some rows of the model's inputs"
    )


def _refuse_splits(splits: str, method: str) -> None:
    if splits != "axis":
        raise InputError(f'splits="{splits}" is for method="distil"; {method} has its own tests')


def _refuse_unknown(options: dict[str, Any], method: str, known: Iterable[str]) -> None:
    if unknown := options.keys() - set(known):
        raise InputError(
            f"{method} has no option {listing(sorted(unknown))}; it has {listing(known)}"
        )


def _is_worth_trying(model: Model, constraint: Constraint) -> bool:
    """Whether exact rules may be in reach, as far as that shows before any work on them."""
    schema = model.schema
    if not schema.finite or model.task == "value":
        return False
    costly = len(schema) > WIDE and pair_count(schema) > AUTO_PAIRS
    return not (costly and mentions_observed(constraint, schema))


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


def _exact(model, constraint, groups, started, timeout=None, **options):  # type: ignore
    with time_limit(timeout and max(1e-9, timeout + started - time.monotonic())):
        check_time()
        return _diagram(model, constraint, groups, **options)


def _diagram(model: Model, constraint: Constraint, groups: Constraint, **options: Any) -> Diagram:
    schema, codes = model.schema, model.rows
    if not _has_tuned_path(model):
        return extract_labelled(model, codes, constraint, groups=groups, **options)
    for name in ("max_inputs", "max_valid"):  # it labels nothing one by one
        options.pop(name, None)
    valid, description = with_observed(constraint, schema, list(schema.names), codes)
    diagram = extract_bdd(
        replace(model.need_network("exact"), inputs=schema.names),
        valid,
        **options,
    )
    return replace(
        diagram,
        outputs=tuple(model.labels),
        validity=description,
        rows=codes,
        view=model.view,
        new_invalid=new_invalid_share(constraint, schema, codes),
    )


def _solver(method: str, options: dict[str, Any]) -> Callable[..., Any]:
    solve = import_module(f"pyrulex.{method}.core").solve
    _, *parameters = signature(solve).parameters.values()
    if parameters[-1].kind != Parameter.VAR_KEYWORD:
        _refuse_unknown(options, method, ["holdout", *(parameter.name for parameter in parameters)])
    return partial(solve, **options)


def _has_fractions(X: Any) -> bool:
    """Whether X has a number that is not whole, which makes a tree the likely result."""
    table = np.zeros(0) if X is None else as_table(X)
    with np.errstate(invalid="ignore"):
        return any(
            part.dtype.kind == "f" and (part[:1000] % 1 > 0).any()
            for part in (table.values() if isinstance(table, dict) else [table])
        )


def _is_continuous(model: Model) -> bool:
    """Whether the model sees a real number other than through bins, so that no diagram fits it."""
    reals = [i for i, feature in enumerate(model.schema.features) if feature.kind == "real"]
    return any(model.encoding is None or model.encoding.channels[i].curves for i in reals)
