"""Proven rules as a result: search on most rows, join the rules, and measure them on the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import Any, NamedTuple

from pyrulex._util.deadline import Budget
from pyrulex._util.parallel import one_blas_thread
from pyrulex._util.progress import Progress
from pyrulex.auditing import covering
from pyrulex.constraints import TRUE, Constraint, all_of, word
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.formula import conjuncts
from pyrulex.constraints.observed_pairs import new_invalid_share
from pyrulex.data.schema import Schema
from pyrulex.data.values import plain
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.joined import join_rules
from pyrulex.diagram.proven import ProvenRules
from pyrulex.errors import InputError, LimitError
from pyrulex.methods.surrogate.fitting import pose
from pyrulex.models import Model
from pyrulex.prover.prover import Prover
from pyrulex.results.coverage import Coverage, RowCover
from pyrulex.results.guarantee import Report
from pyrulex.results.questions import one_or_many
from pyrulex.results.rule import IfThen

Rule = tuple[tuple[Constraint, ...], Any]
_ALWAYS_JOINED = 20  # rules
_MOST_NODES = 4_000_000  # that a join may make, which take some seconds and some hundred MB


class RuleRequest(NamedTuple):
    """The options of `Audit.rules` that say which rules are wanted, as the user gave them."""

    max_rules: int
    label: Any = None
    without: Iterable[str] = ()
    max_length: int | None = None


def find_rules(
    prover: Prover,
    asked: Constraint,
    request: RuleRequest,
    budget: Budget,
    holdout: float,
    random_state: Any,
    report: Progress | None,
) -> ProvenRules:
    """Search for proven rules that cover many rows of X, and join them into a diagram.

    Args:
        prover: the audit's prover.
        asked: the constraint as the user gave it.
        request: which rules are wanted.
        budget: the time for the search and the join.
        holdout: the share of rows kept from the search, to measure coverage.
        random_state: the seed of that split, and of the search.
        report: a callback for progress.
    """
    model, domain = _classifier(prover.model), prover.domain
    if prover.linear_constraint is not None:
        raise InputError(
            "proven rules are a diagram, which cannot take the linear constraint "
            f"{prover.linear_constraint}. Audit without it, or use explain(row)"
        )
    limits = _limits(prover, request)
    problem, held = pose(model, TRUE, random_state, holdout)
    wanted, valid = problem.codes[domain.holds(problem.codes)], prover.valid
    if not len(wanted):
        raise InputError("no row of X is left to cover: none is within the ranges and constraint")
    # No cut comes from a held-out row.
    seen = Prover(replace(model, rows=problem.codes), domain, prover.given)
    seconds, only = budget.seconds, None
    covering.prepare_rules(seen, wanted)
    if request.label is not None:
        only = seen.position(request.label)
        wanted = wanted[seen.decide(wanted, False) == only]
    budget = Budget.of(seconds)  # compiling the search takes none of its time
    with one_blas_thread():
        found = covering.proven_rules(
            seen, wanted, limits, _before_join(budget), problem.random, report
        )
    joined, count = _joined(domain, found, model.labels, budget)
    prover.given.require_rules(joined.nodes, model, "the proven rules")
    rows = prover.rows[valid]
    rules = [IfThen(tuple(body), plain(label), joined.schema) for body, label in found[:count]]
    rules = [replace(rule, support=int(rule.holds(rows).sum())) for rule in rules]
    decisions = model.itself().decide(held) if len(held) else held[:, 0]
    if only is not None and len(own := rows[seen.decide(rows, False) == only]):
        among = f"{'' if valid.all() else 'valid '}class {word(plain(model.labels[only]))}"
        cover = RowCover(int(joined._answered(own).sum()), len(own), among)
        hits = joined._answered(held[(decisions == only) & domain.holds(held)])
        inputs = joined.valid_count - joined.undecided_count
        coverage = Coverage(
            None, cover, inputs, unseen=Report.by_class(hits, ()) if len(hits) else None
        )
    elif len(held):
        classes = ((plain(label), decisions == k) for k, label in enumerate(model.labels))
        coverage = Coverage(unseen=Report.by_class(joined._answered(held), classes))
    else:
        among = "all" if valid.all() else "valid"
        cover = RowCover(int(joined._answered(rows).sum()), len(rows), among)
        coverage = Coverage(None, cover, joined.valid_count - joined.undecided_count)
    discrete = [i for i, feature in enumerate(domain.schema.features) if feature.discrete]
    observable = Schema(tuple(domain.schema.features[i] for i in discrete))
    return ProvenRules(
        joined.nodes,
        joined.outputs,
        joined.constraint,
        domain.description,
        truth=model.itself().active,
        rows=prover.rows,
        view=model.view,
        kept=joined.stored_summary((tuple(rules), coverage)),
        new_invalid=new_invalid_share(asked, observable, prover.rows[:, discrete]),
    )


def _limits(prover: Prover, request: RuleRequest) -> covering.RuleLimits:
    """Check the limits that `request` sets on the rules, and convert them for the search."""
    schema, space, length = prover.domain.schema, prover.space, request.max_length
    if length is None:
        length = len(space.slots)
    elif isinstance(length, bool) or not isinstance(length, Integral) or length < 1:
        raise InputError(f"max_length must be a whole number of 1 or more, found {length!r}")
    is_listed = request.without is None or isinstance(request.without, Iterable)
    names = one_or_many(request.without) if is_listed else (request.without,)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"without takes the names of features, found {name!r}")
    unnamed = {space.slot_of[schema.index[schema[name].name]] for name in names}
    return covering.RuleLimits(request.max_rules, min(int(length), len(space.slots)), unnamed)


def _classifier(model: Model) -> Model:
    """Return the model as one that gives one label a row, or raise an InputError if it cannot."""
    if model.task == "value":
        raise InputError(
            'proven rules need a classifier. For a regression, use method="distil", or '
            "pyrulex.audit(model, X).explain(row) for a proven rule around one row"
        )
    if model.task == "independent" and len(model.labels) > 1:
        raise InputError(
            f"proven rules give one answer a row, but the model has {len(model.labels)} outputs "
            'that can be on together. Use method="distil" for a tree for each, or '
            "pyrulex.audit(model, X).explain(row) for a proven rule around one row"
        )
    return model.with_one_answer()


def _before_join(budget: Budget) -> Budget:
    """Return the part of `budget` for finding rules, saving the rest to build their diagram.

    The time saved is 1.5 s of 60 s, and never more than a quarter.
    """
    return budget.share(max(3 / 4, 59 / 60 - 0.5 / (budget.seconds or inf)))


def _joined(
    domain: Domain, rules: Sequence[Rule], labels: Sequence[Any], budget: Budget
) -> tuple[Diagram, int]:
    """Build one decision diagram from as many of the first `rules` as time and memory allow.

    Return the diagram, and the number of rules in it.
    """
    schema, valid, count = domain.schema, domain.formula, len(rules)
    while True:
        # Few rules join in a moment, so a limit would only lose them on a busy machine.
        limits: dict[str, Any] = {}
        if count > _ALWAYS_JOINED:
            limits = {"max_nodes": _MOST_NODES, "timeout": budget.seconds and budget.seconds / 2}
        pairs = [(all_of(body), label) for body, label in rules[:count]]
        order = _order(domain, [body for body, _ in pairs])
        try:
            return join_rules(schema, pairs, valid, labels, order, **limits), count
        except LimitError:
            if not limits:
                raise
            count = max(_ALWAYS_JOINED, count * 2 // 3)


def _order(domain: Domain, bodies: Sequence[Constraint]) -> list[str]:
    """Choose a variable order for a diagram of rules, with the most often tested features first.

    `bodies` has each rule's conditions. The features of the domain's constraint precede all others,
    in the schema's order. A one-hot group stays together.
    """
    uses = Counter(name for body in bodies for name in body.features)
    names, bound = domain.schema.names, set(domain.constraint.features)
    parts = [list(dict.fromkeys(group.features)) for group in conjuncts(domain.groups)]
    grouped = {name for part in parts for name in part}
    parts += [[name] for name in names if name not in grouped]

    def place(part: list[str]) -> tuple[int, int]:
        if bound.intersection(part):
            return 0, domain.schema.index[part[0]]
        return 1, -sum(uses[name] for name in part)

    return [name for part in sorted(parts, key=place) for name in part]
