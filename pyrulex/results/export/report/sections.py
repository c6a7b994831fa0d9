"""Assembles the report of a result that has if-then rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyrulex.data.schema import Schema
from pyrulex.results.export.report.form import form_section, picture_section
from pyrulex.results.export.report.page import Section
from pyrulex.results.export.report.rules import features_section, rules_section
from pyrulex.results.export.report.trust import inputs_section, trust_section
from pyrulex.results.graph import Flat
from pyrulex.results.listed import RuleChain
from pyrulex.results.rule import Summary


@dataclass(frozen=True)
class Contents:
    """What a diagram or a tree supplies for its report.

    Attributes:
        source: Its decision graph, or one for each label.
        summary: Its guarantee and its listed rules.
        shares: Each rule's share of the valid inputs, if that is known.
        influence: For each feature, the share of valid inputs on which it alone can change the
            answer.
        example: See `form_section`, as for `evidence` and `indicators`.
    """

    source: Flat | Mapping[Any, Flat]
    summary: Summary
    shares: Sequence[float] = ()
    influence: Mapping[str, float] | None = None
    example: list[float] | None = None
    evidence: Sequence[Any] = ()
    indicators: Any = None


def rule_sections(contents: Contents, schema: Schema, prefix: str = "") -> list[Section]:
    """Return the sections of the report of if-then rules. Their ids start with `prefix`."""
    source, summary = contents.source, contents.summary
    guarantee, flat = summary.guarantee, source if isinstance(source, Flat) else None
    covered = replace(summary.coverage, more=0, only_active=False)  # the table says those itself
    coverage = replace(summary, coverage=covered).closing.splitlines()
    form = form_section(
        source,
        guarantee,
        summary.rules,
        contents.example,
        contents.evidence,
        contents.indicators,
        prefix,
    )
    headline = summary.coverage.headline if guarantee.kind == "proven" else ""
    is_list = isinstance(source, RuleChain)  # whose picture would only repeat the table
    return [
        trust_section(guarantee, prefix, coverage, headline),
        rules_section(summary, schema, flat, contents.shares, prefix),
        features_section(summary, contents.influence, prefix),
        form,
        *([] if is_list else [picture_section(source, prefix)]),
        inputs_section(guarantee, schema, prefix),
    ]
