"""Proven rules as a result: search on most rows, join the rules, and measure them on the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

from pyrulex._util.deadline import Budget
from pyrulex._util.parallel import one_blas_thread
from pyrulex._util.progress import Progress
from pyrulex.auditing import covering
from pyrulex.constraints import TRUE, Constraint, all_of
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
from pyrulex.results.rule import IfThen

Rule = tuple[tuple[Constraint, ...], Any]
_ALWAYS_JOINED = 20  # rules
_MOST_NODES = 4_000_000  # that a join may make, which take some seconds and some hundred MB


def find_rules(
    prover: Prover,
    asked: Constraint,
    max_rules: int,
    budget: Budget,
    holdout: float,
    random_state: Any,
    report: Progress | None,
) -> ProvenRules:
    """Search for proven rules that cover many rows of X, and join them into a diagram.

    Args:
        prover: the audit's prover.
        asked: the constraint as the user gave it.
        max_rules: the most rules to find.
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
    problem, held = pose(model, TRUE, random_state, holdout)
    wanted, valid = problem.codes[domain.holds(problem.codes)], prover.valid
    if not len(wanted):
        raise InputError("no row of X is left to cover: none is within the ranges and constraint")
    # No cut comes from a held-out row.
    seen = Prover(replace(model, rows=problem.codes), domain, prover.given)
    seconds = budget.seconds
    covering.prepare_rules(seen, wanted)
    budget = Budget.of(seconds)  # compiling the search takes none of its time
    with one_blas_thread():
        found = covering.proven_rules(
            seen, wanted, max_rules, _before_join(budget), problem.random, report
        )
    joined, count = _joined(domain, found, model.labels, budget)
    prover.given.require_rules(joined.nodes, model, "the proven rules")
    rows = prover.rows[valid]
    rules = [IfThen(tuple(body), plain(label), joined.schema) for body, label in found[:count]]
    rules = [replace(rule, support=int(rule.holds(rows).sum())) for rule in rules]
    if len(held):
        decisions = model.itself().decide(held)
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
