"""The questions of `pyrulex audit`, and their answers as plain data."""

import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex._util.options import positive
from pyrulex.cli.rows import column_named, columns_of
from pyrulex.cli.target import positions
from pyrulex.errors import InputError, listing
from pyrulex.prover.audit import Audit
from pyrulex.prover.reasons import Reason
from pyrulex.prover.searching import TIMEOUT
from pyrulex.rules.answers import Counterfactual, PairVerdict, Row, Verdict


@dataclass(frozen=True)
class Explained:
    """A row's reason, and the nearest input with another answer, or with the answer `to`.

    That input keeps the features `fixed`. The `counterfactual` is None if it is proven that there
    is none, and else may be an undecided verdict. For a regression it is `sought` only with `to`.
    """

    number: int
    row: Row
    reason: Reason
    counterfactual: Counterfactual | Verdict | None
    fixed: tuple[str, ...]
    to: Any
    sought: bool


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: Verdict


@dataclass(frozen=True)
class Independence:
    """The claim that a feature alone never changes the answer. It does on the rows `affected`."""

    feature: str
    verdict: PairVerdict
    affected: tuple[int, ...]
    total: int


@dataclass(frozen=True)
class Monotony:
    """The claim that more of a feature, or less, never loses `label`, or never lowers a number."""

    feature: str
    label: Any
    rising: bool
    verdict: PairVerdict


Finding = Explained | Claim | Independence | Monotony


def asks_nothing(options: Namespace) -> bool:
    return not (
        options.explain
        or options.claim
        or options.independent
        or options.monotone
        or options.monotone_falling
    )


def gather(audit: Audit, rows: Any, options: Namespace) -> Iterator[Finding]:
    """The answers, one by one. Names and row numbers are checked before any work is done."""
    limit = TIMEOUT if options.timeout is None else positive("--timeout", options.timeout)
    numbers = [0] if asks_nothing(options) else options.explain
    for number in numbers:
        if not 0 <= number < len(rows):
            raise InputError(f"--explain {number}: the rows are numbered from 0 to {len(rows) - 1}")
    fixed = tuple(_feature(audit, name) for name in options.fixed)
    to = _goal(audit, options.to)
    independent = [_feature(audit, name) for name in options.independent]
    monotone = [
        (*_feature_and_label(audit, words), rising)
        for rising, asked in ((True, options.monotone), (False, options.monotone_falling))
        for words in asked
    ]

    def answers() -> Iterator[Finding]:
        yield from _explained(audit, rows, numbers, fixed, to, limit)
        for text in options.claim:
            yield Claim(text, audit.holds(text, limit))
        for feature in independent:
            verdict = audit.independent(feature, limit)
            affected = np.flatnonzero(verdict.rows).tolist() if verdict.pair else []
            yield Independence(feature, verdict, tuple(affected), len(rows))
        for feature, label, rising in monotone:
            yield Monotony(feature, label, rising, audit.monotone(feature, label, rising, limit))

    return answers()


def _feature(audit: Audit, name: str) -> str:
    return column_named(audit.inputs, name)


def _goal(audit: Audit, text: str | None) -> Any:
    """The label that the text spells, or else the text."""
    if text is None or not audit.labels:
        return text
    position = positions(audit.labels, np.array([text], object))[0]
    return audit.labels[int(position)] if np.isfinite(position) else text


def _feature_and_label(audit: Audit, words: list[str]) -> tuple[str, Any]:
    if len(words) > 2:
        raise InputError(f"--monotone takes a feature and a label; found {listing(words)}")
    return _feature(audit, words[0]), _goal(audit, words[1] if words[1:] else None)


def _explained(
    audit: Audit, rows: Any, numbers: list[int], fixed: tuple[str, ...], to: Any, limit: float
) -> Iterator[Explained]:
    chosen = rows.iloc[numbers][columns_of(audit.schema, rows)]
    chosen = chosen.set_axis(audit.inputs, axis=1)
    nearest: list[Counterfactual | Verdict | None] = [Verdict("undecided")] * len(numbers)
    sought = bool(audit.labels) or to is not None
    try:
        reasons = audit.explain_all(chosen, timeout=limit)
        if sought:
            nearest = audit.counterfactual_all(chosen, fixed=fixed, to=to, timeout=limit)
    except InputError as error:  # it counts among the chosen rows
        cause = re.sub(r"^row (\d+)", lambda found: f"row {numbers[int(found[1])]}", str(error))
        raise InputError(cause) from None
    for number, row, reason, found in zip(
        numbers, chosen.to_dict("records"), reasons, nearest, strict=True
    ):
        yield Explained(number, row, reason, found, fixed, to, sought)
