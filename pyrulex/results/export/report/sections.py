"""Which sections the report of each kind of result has, in the order of a reader's questions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyrulex.data.schema import Schema
from pyrulex.results.export.report.form import form_section, picture_section
from pyrulex.results.export.report.page import Section
from pyrulex.results.export.report.rules import features_section, rules_section
from pyrulex.results.export.report.trust import inputs_html, trust_section
from pyrulex.results.graph import Flat
from pyrulex.results.guarantee import Guarantee
from pyrulex.results.listed import RuleChain
from pyrulex.results.rule import Summary
from pyrulex.scorecard.card import FeatureCurve
from pyrulex.scorecard.report import card_section, curves_section
from pyrulex.scorecard.sheet import Sheet


@dataclass(frozen=True)
class Contents:
    """What the report of some rules shows. `source` is their graph, or one for each label.

    Where they are known, `shares` has each rule's share of the valid inputs, and `influence` each
    feature's. The other fields are those of `form_section`.
    """

    source: Flat | Mapping[Any, Flat]
    summary: Summary
    shares: Sequence[float] = ()
    influence: Mapping[str, float] | None = None
    example: list[float] | None = None
    evidence: Sequence[Any] = ()
    indicators: Any = None


def rule_sections(contents: Contents, schema: Schema, prefix: str = "") -> list[Section]:
    source, summary = contents.source, contents.summary
    guarantee, flat = summary.guarantee, source if isinstance(source, Flat) else None
    covered = replace(summary.coverage, more=0, only_active=False)  # the table says those itself
    coverage = replace(summary, coverage=covered).closing.splitlines()
    form = form_section(
        source,
        guarantee,
        summary.rules,
        example=contents.example,
        evidence=contents.evidence,
        indicators=contents.indicators,
        id=f"{prefix}try",
        rules_id=f"{prefix}rules",
        picture_id=f"{prefix}picture",
    )
    is_list = isinstance(source, RuleChain)  # whose picture would only repeat the table
    return [
        trust_section(guarantee, schema, f"{prefix}trust", coverage),
        rules_section(summary, schema, flat, contents.shares, f"{prefix}rules"),
        features_section(summary, contents.influence, f"{prefix}features"),
        form,
        *([] if is_list else [picture_section(source, id=f"{prefix}picture")]),
        _inputs(guarantee, schema, prefix),
    ]


def card_sections(
    sheet: Sheet, guarantee: Guarantee, curves: Iterable[FeatureCurve], usual: Any, prefix: str = ""
) -> list[Section]:
    return [
        trust_section(guarantee, sheet.schema, f"{prefix}trust"),
        card_section(sheet, f"{prefix}card"),
        curves_section(sheet, curves, f"{prefix}curves"),
        form_section(sheet, guarantee, usual=usual, id=f"{prefix}try", rules_id=f"{prefix}card"),
        _inputs(guarantee, sheet.schema, prefix),
    ]


def _inputs(guarantee: Guarantee, schema: Schema, prefix: str) -> Section:
    return Section(f"{prefix}inputs", "Valid inputs", inputs_html(guarantee, schema))
