"""A tree or a scorecard for any model, by the method that was asked for."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

from pyrulex._util.deadline import due_after, seconds_until_due
from pyrulex._util.parallel import job_count, one_blas_thread
from pyrulex._util.progress import phase
from pyrulex.constraints import TRUE
from pyrulex.extraction.checks import refuse_unknown
from pyrulex.extraction.request import Request
from pyrulex.methods.exact.any_model import can_prove
from pyrulex.methods.scorecard.fitting import fit_card, most_faithful, suits_card
from pyrulex.methods.surrogate.fitting import fit, pose
from pyrulex.results.guarantee import fills_of
from pyrulex.tree import RuleTree


@phase("labelling rows")
def approximate(
    request: Request,
    method: str,
    splits: str,
    random_state: Any,
    limits: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """Fit a tree or a scorecard to a model, and measure its fidelity.

    Args:
        request: the model, its rows and the options for reading them.
        method: a method of `extract`. "auto" distils a tree; under `max_conditions` it also fits
            a scorecard, and returns the more faithful of the two.
        splits: the kind of tests for "distil".
        random_state: the seed.
        limits: the values of max_rules, max_conditions and max_depth.
        options: `holdout`, and the method's own options.

    Returns:
        A RuleTree, a LabelTrees or a Scorecard.
    """
    model, automatic = request.wide, method == "auto"
    method = "distil" if automatic else method
    if method == "distil":
        options |= {"splits": splits, **limits}
    one_hot = request.one_hot(model)
    problem, held = pose(
        model, request.valid(model) & one_hot, random_state, options.pop("holdout", "auto")
    )
    problem = replace(
        problem,
        progress=request.progress,
        n_jobs=job_count(request.n_jobs),
        grouped=one_hot != TRUE,
    ).paced()
    budget = {name: limits[name] for name in ["max_conditions"] if limits[name]}
    untouched = replace(problem, random=deepcopy(problem.random))  # as method="scorecard" sees it
    try_card = automatic and budget and suits_card(problem)
    result: Any
    with one_blas_thread():
        if method == "scorecard":
            result = fit_card(problem, held, _solver(method, options | budget))
        else:
            with due_after(0.45 if try_card else 1):
                result = fit(problem, held, method, _solver(method, options), **limits)
        if try_card and seconds_until_due():
            with due_after(0.9):
                card = fit_card(untouched, held, _solver("scorecard", budget))
            result = most_faithful(problem, [result, card])
    guarantee = replace(
        result.guarantee,
        fills=fills_of(result.schema),
        groups="" if one_hot == TRUE else str(one_hot),
        provable=automatic and can_prove(model),
    )
    if isinstance(result, RuleTree):
        result.claim(guarantee, result.record.evidence if result.record else None)
    else:
        result.claim(guarantee)
    return result


def _solver(method: str, options: dict[str, Any]) -> Callable[..., Any]:
    # The methods of ruleex keep the import paths that they have there.
    """Return the method's `solve` function with `options` bound, and refuse unknown options."""
    package = "pyrulex" if method in ("anndt", "deepred", "hypinv") else "pyrulex.methods"
    solve = import_module(f"{package}.{method}.core").solve
    _, *parameters = signature(solve).parameters.values()
    if parameters[-1].kind != Parameter.VAR_KEYWORD:
        refuse_unknown(
            options, method, ["timeout", "holdout", *(parameter.name for parameter in parameters)]
        )
    return partial(solve, **options)
