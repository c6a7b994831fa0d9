"""The entry point `check`, which runs a policy on a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyrulex._util.files import FilePath
from pyrulex.auditing.audit import Audit, audit
from pyrulex.auditing.findings import Check, SameAnswer
from pyrulex.auditing.pair_verdicts import pairs_for
from pyrulex.auditing.policy.reading import Policy, PolicyCheck, blaming, read_policy
from pyrulex.auditing.policy.results import CheckResult, PolicyResults
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.constraints.formula import conjuncts
from pyrulex.errors import InputError
from pyrulex.results.answers import Verdict
from pyrulex.results.guarantee import percent
from pyrulex.results.pairing import PairClaim

_ROW_SECONDS = 60.0  # at least, for the rows of a check with `allow`, since they decide it


def check(
    model: Any,
    X: Any,
    policy: FilePath | Mapping[str, Any],
    against: Any = None,
    **options: Any,
) -> PolicyResults:
    """Run a policy's checks on a model.

    A check passes if it is proven or, with `allow`, if few enough rows of X break it. A vacuous
    check never passes.

    Args:
        model: any model that `audit` takes.
        X: rows of its inputs.
        policy: a TOML file, or a dict of the same form.
        against: the old model. Each check then also has its result for that one.
        options: those of `audit`, for both models. A constraint is added to the policy's.

    Returns:
        The results, in the order of the policy. Their `passed` says whether all checks passed.

    Raises:
        InputError: for a mistake in the policy, before any check is run.

    Example:
        `assert pyrulex.check(model, X, "policy.toml", against=old_model).passed`
    """
    read = read_policy(policy)
    for own in (
        own for own in read.checks if isinstance(own.claim, SameAnswer) and against is None
    ):
        raise InputError(f"the check {own.name!r}: unchanged needs the old model (against=)")
    options = _audit_options(read, options)
    new = audit(model, X, **options)._with_columns(read.named)
    _validate(read, new, "")
    old = None if against is None else audit(against, X, **options)._with_columns(read.named)
    if old is not None:
        _validate(read, old, " for the old model")
    results = []
    for own in read.checks:
        result = _run(own, new, old)
        if old is not None and not isinstance(own.claim, SameAnswer):
            result = replace(result, old=_run(own, old, None))
        results.append(result)
    return PolicyResults(results, new)


def _audit_options(policy: Policy, options: dict[str, Any]) -> dict[str, Any]:
    """Add what a policy says of the valid inputs to the caller's options for `audit`."""
    ranges, favourable = dict(options.get("ranges") or {}), options.get("favourable")
    for name in ranges.keys() & policy.ranges.keys():
        raise InputError(f"the range of {name!r} is given both in the policy and as an option")
    return options | {
        "constraint": policy.constraint & as_constraint(options.get("constraint")),
        "ranges": ranges | dict(policy.ranges),
        "favourable": policy.favourable if favourable is None else favourable,
    }


def _validate(policy: Policy, asked: Audit, whose: str) -> None:
    """Raise an InputError if the policy names a feature, value or label that the model lacks."""
    prover, taken = asked.prover, {*asked.inputs, *map(str, asked.labels)}
    for name in taken.intersection(policy.definitions):
        raise InputError(f"the definition {name!r} has the name of a feature or a label")
    for own in policy.checks:
        with blaming(f"the check {own.name!r}{whose}"):
            if isinstance(own.claim, PairClaim):
                pairs_for(prover, own.claim)
            elif isinstance(own.claim, SameAnswer):
                prover.restricted(own.claim.where)
            else:
                prover.formula(own.claim)
    for name, formula in policy.definitions.items():
        with blaming(f"the definition {name!r}{whose}"):
            prover.formula(formula)


def _run(own: PolicyCheck, asked: Audit, old: Audit | None) -> CheckResult:
    """Run one check on the audit `asked`. For "unchanged", `old` is that of the old model."""
    verdict: Verdict
    if isinstance(own.claim, PairClaim):
        verdict = asked._prove_pairs(own.claim, own.timeout)
    elif isinstance(own.claim, Constraint):
        verdict = asked.holds(own.claim, own.timeout)
    else:
        assert old is not None
        verdict = old.compare(asked, own.claim.where, own.timeout)
    verdict.rows_within(own.timeout if own.allow is None else max(own.timeout, _ROW_SECONDS))
    for example in verdict.examples() if verdict.examples else ():
        example.private = set(example).difference(example.involved)  # for these end up in logs
    passed, why = _judged(own, verdict, asked.can_prove)
    if passed and not verdict and isinstance(own.claim, Constraint) and conjuncts(own.claim)[1:]:
        # A refuted claim is not checked for a vacuous conjunct, so check each by itself.
        parts = (asked.holds(part, own.timeout) for part in conjuncts(own.claim))
        for part in (part for part in parts if part.status == "vacuous"):
            passed, why = False, f"A part of it is vacuous: {part.cause}."
    return CheckResult(own.name, passed, why, Check(own.statement, verdict, own.claim), own.allow)


def _judged(own: PolicyCheck, verdict: Verdict, can_prove: bool) -> tuple[bool, str]:
    """Decide whether a check passes, given its verdict, and say why in a sentence."""
    counts = verdict.counts
    if verdict:
        return True, "It is proven."
    if verdict.status == "vacuous":
        return False, "It is vacuous, so it says nothing about the model."
    if own.allow is None:
        hint = (
            ""
            if can_prove
            else " A black box allows no proof, so only a check with allow can pass."
        )
        return False, f"It must be proven, but it is {verdict.status}.{hint}"
    if not counts.relevant:
        return False, f"It applies to no row, so it must be proven, but it is {verdict.status}."
    unsure = counts.left_open + counts.unchecked
    broken, among = counts.broken + unsure, counts.relevant + counts.unchecked
    doubt = f", counting {unsure:,} that were not decided" if unsure else ""
    return bool(broken / among <= own.allow), (
        f"{broken:,} of {among:,} rows break it ({percent(broken, among)}){doubt}, and at most "
        f"{100 * own.allow:g}% may."
    )
