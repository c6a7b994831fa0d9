"""`extract`: one call from a model and its data to rules, by any method.

A model that is too slow to label X and a few hundred more rows within the `timeout` raises a
LimitError in every method. With method="auto", exact rules get all of the time but the last 30%, or
the last 5 seconds if that is less. A pass over X cannot be interrupted; for 20 million cells those
take about 2 seconds in all. On a diagram of a million nodes, printing and saving need about 2
seconds even if none are left, and the first export several more.
"""

from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import Any

from pyrulex._util.deadline import Budget, seconds_left, time_limit
from pyrulex._util.options import choice, positive
from pyrulex._util.progress import Progress, phase, quiet_if_asked
from pyrulex.constraints import Constraint
from pyrulex.diagram.diagram import Diagram
from pyrulex.errors import ContradictionError, InputError, LimitError
from pyrulex.extraction.approximate import approximate
from pyrulex.extraction.checks import check_limits, refuse_splits, refuse_unknown
from pyrulex.extraction.exact import exact_if_in_reach, exact_rules, require_short
from pyrulex.extraction.request import Request
from pyrulex.methods.surrogate.width import check_width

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
_EXACT_OPTIONS = ("order", "max_nodes", "max_inputs")
_PROVEN_OPTIONS = ("timeout", "ranges", "holdout", "label", "without", "max_length")
_DISTIL_OPTIONS = ("holdout", "samples", "effort")
_TREE_SHARE, _TREE_SECONDS = 0.3, 5  # the most of a timeout that "auto" keeps back for a tree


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
    """Extract rules from a model.

    Args:
        model: a Network; a Keras, scikit-learn or ONNX model or its file; or a function of rows.
        X: rows of raw inputs, as a DataFrame or an array. A threshold network needs none.
        method: "exact", "proven", "distil", "scorecard", "anndt", "deepred", "hypinv" or "eclaire".
            "auto" is exact where the inputs are discrete and few enough, and else distils.
        max_rules: the most rules. By default 20 for proven, 32 for distil, and else unlimited.
        splits: for distil, "axis", "sparse" (at most 3 features a test) or "oblique".
        constraint: which inputs are valid: a constraint, its text, "observed", or a list of these.
        encoder: "one-hot" (every column, categories sorted), "dummies" (the text columns only,
            as `pandas.get_dummies` does), the model's fitted transformer, or a function of rows.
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
        options: `timeout`, the seconds for the whole call: 60 for proven, and else no limit. For
            exact rules `order`, `max_nodes` and `max_inputs`. For proven ones `holdout`, `label`,
            `without` and `max_length`, as in `Audit.rules`, and `ranges`, as in `audit`. For a
            tree or a scorecard, the method's own and `holdout`, the share of X that only measures
            fidelity: by default a tenth, but a small table is cross-validated.

    Returns:
        A Diagram if the rules are exact or proven, and else a RuleTree or a Scorecard. For several
        independent labels the trees come as a LabelTrees, with one tree for each label.

    Example:
        >>> rules = extract(model, X, max_rules=8)
        >>> print(rules)
        >>> rules.predict(X)
    """
    choice("method", method, METHODS)
    choice("splits", splits, SPLITS)
    if max_rules is not None:
        max_rules = max(1, int(positive("max_rules", max_rules)))
    limits = {"max_rules": max_rules, "max_conditions": max_conditions, "max_depth": max_depth}
    check_limits(method, limits)
    if method not in ("auto", "exact", "distil"):
        refuse_splits(splits, method)
    if X is None and method not in ("auto", "exact"):
        raise InputError(f"{method} needs X, some rows of the model's inputs")
    names = None if class_names is None else tuple(class_names)
    reading = {"encoder": encoder, "class_names": names, "output": output, "threshold": threshold}
    request = Request(
        model, X, constraint, reading, other_categories, groups, allow_pickle, n_jobs, progress
    )
    with quiet_if_asked(progress), phase("extracting rules"):
        if method == "proven":
            refuse_unknown(options, method, _PROVEN_OPTIONS)
            return _proven(request, max_rules or 20, random_state=random_state, **options)
        with time_limit(options.pop("timeout", None)):
            if method == "exact":
                refuse_unknown(options, method, ("timeout", *_EXACT_OPTIONS))
                return exact_rules(request, **options)
            if X is not None:
                check_width(X)
            if method == "auto":
                refuse_unknown(options, method, ("timeout", *_EXACT_OPTIONS, *_DISTIL_OPTIONS))
                own = {name: options.pop(name) for name in _EXACT_OPTIONS if name in options}
                if (diagram := _exact_for_auto(request, max_conditions, own)) is not None:
                    return diagram
            return approximate(request, method, splits, random_state, limits, options)


def _exact_for_auto(
    request: Request, max_conditions: int | None, options: dict[str, Any]
) -> Diagram | None:
    """Try to extract exact rules for method="auto", keeping back time to fit a tree instead.

    Returns None if they would take too long or print over `max_conditions` conditions. Without rows
    X no tree can be fitted, so a failure then raises its error.
    """
    if request.X is None:
        return require_short(exact_rules(request, **options), max_conditions)
    left = seconds_left()
    with suppress(LimitError, ContradictionError):
        if left > 0:
            kept = min(_TREE_SHARE * left, _TREE_SECONDS)
            with time_limit(None if left == inf else left - kept):
                return require_short(exact_if_in_reach(request, **options), max_conditions)
    return None


def _proven(
    request: Request,
    max_rules: int,
    timeout: float | None = 60,
    ranges: Any = None,
    **options: Any,
) -> Diagram:
    """Audit the model, and return at most `max_rules` rules that are each proven to hold for it.

    `ranges` goes to `audit`, and `options` to `Audit.rules`. The search gets at least half of
    `timeout`, even if the set-up took longer, as it may when the prover is first compiled.
    """
    budget = Budget.of(timeout)
    from pyrulex.auditing.audit import audit  # which brings in numba

    audited = audit(
        request.opened,
        request.X,
        request.constraint,
        ranges,
        n_jobs=request.n_jobs,
        groups=request.groups,
        other_categories=request.other_categories,
        progress=request.progress,
        **request.reading,
    )
    left = None if timeout is None else max(budget.left, budget.timeout / 2)
    return audited.rules(max_rules, left, **options)
