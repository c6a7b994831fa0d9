"""Running the standard parts of an audit's report within one time limit, and laying it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

from pyrulex._util.deadline import Budget, due_after, time_limit
from pyrulex._util.parallel import one_blas_thread
from pyrulex._util.progress import Progress, reporter
from pyrulex.auditing import report as sections
from pyrulex.auditing.findings import Explained, Finding, lines
from pyrulex.auditing.headlines import Headline, feature_headline, headline
from pyrulex.auditing.survey import Surveyed, by_feature, survey
from pyrulex.constraints import TRUE
from pyrulex.constraints.observed_pairs import is_observed
from pyrulex.data.identifiers import identifiers
from pyrulex.diagram.proven import ProvenRules
from pyrulex.errors import InputError, LimitError
from pyrulex.methods.scorecard.core import solve
from pyrulex.methods.scorecard.fitting import fit_card
from pyrulex.methods.surrogate.fitting import pose
from pyrulex.prover.prover import Prover
from pyrulex.results.export.report.page import About, Section, document
from pyrulex.results.export.report.trust import inputs_html
from pyrulex.results.guarantee import Guarantee, fills_of
from pyrulex.results.result import Result
from pyrulex.scorecard.scorecard import Scorecard

PARTS = ("features", "scorecard", "rules")
SECONDS = 60.0  # for all parts together, by default
_FEWEST_FINDINGS = 3  # on the first screen, which the weightiest features fill up
_NOT_ASKED = "Left out, as asked."
_TITLES = {
    ("Scorecard", "card"): "Scorecard: points",
    ("Proven rules", "rules"): "Proven rules: list",
}
Made = TypeVar("Made")


@dataclass(frozen=True)
class Review:
    """Everything that the report of an audit, a policy or a comparison shows.

    Attributes:
        asked: the findings on the claims that the user asked about.
        rows: the rows that the user asked to explain.
        surveyed: the checks of each feature.
        card, rules: the scorecard and the proven rules, or a sentence on why there are none.
        lead: a sentence that sums up the findings.
    """

    prover: Prover
    guarantee: Guarantee
    asked: Sequence[Headline]
    rows: Sequence[Explained] = ()
    surveyed: Sequence[Surveyed] = ()
    card: Scorecard | str = ""
    rules: ProvenRules | str = ""
    lead: str = ""

    @cached_property
    def headlines(self) -> list[Headline]:
        """The user's own findings in order of weight, and then the features that matter most."""
        asked = sorted(self.asked, key=lambda own: own.rank)
        headings = {own.heading for own in asked}
        counted = (c for c, _ in by_feature(self.surveyed) if c.found and c.found.counts.broken)
        others = (own for own in map(feature_headline, counted) if own.heading not in headings)
        return [*asked, *islice(others, max(1, _FEWEST_FINDINGS - len(asked)))]

    def text(self) -> str:
        """Write the report as plain text."""
        features = [
            f"{name}: {effect} ({guarantee}). {direction}".strip()
            for name, guarantee, effect, direction in sections.feature_lines(self.surveyed)
        ]
        rules = self.rules if isinstance(self.rules, str) else self.rules.shareable
        parts = [
            *map(str, self.headlines),
            *("\n  ".join(lines(row)) for row in self.rows),
            "\n  ".join(["Each feature alone", *features]) if features else "",
            f"Scorecard\n{self.card}",
            f"Proven rules\n{rules}",
            f"{self.guarantee}\n{self.prover.data.numbering}",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def html(self, about: About, title: str = "Audit") -> str:
        """Write the report as an HTML page, with the names in `about` in its heading."""
        prover, guarantee, schema = self.prover, self.guarantee, self.prover.domain.schema
        held = f"This report shows {len(self.rows):,} of them whole, as asked."
        if is_observed(prover.domain.validity):
            held += " The observed constraint can reveal others."
        facts = [
            (
                "Rows of the data",
                f"The audit saw {len(prover.rows):,}. {held} {prover.data.numbering}",
            ),
            ("Scorecard", _card_summary(self.card)),
            ("Proven rules", _rules_summary(self.rules)),
        ]
        warning = "" if guarantee.basis == "model" else guarantee.claims[-1]
        inputs = inputs_html(guarantee, schema, identifiers(schema, prover.rows))
        found = [
            sections.findings_section(self.lead, warning, self.headlines, self.surveyed),
            *([sections.details_section(self.headlines)] if self.headlines else []),
            *([sections.rows_section(self.rows)] if self.rows else []),
            *([sections.features_section(self.surveyed)] if self.surveyed else []),
            *_result_sections(self.card, "card-", "Scorecard"),
            *_result_sections(self.rules, "proven-", "Proven rules"),
            sections.closing_section([fact for fact in facts if fact[1]], inputs),
        ]
        model = prover.model
        return document(title, about.or_else(model.view.name, len(schema), model.labels), found)


def review(
    prover: Prover,
    guarantee: Guarantee,
    findings: Sequence[Finding],
    find_rules: Callable[..., ProvenRules],
    parts: Sequence[str],
    timeout: float,
    progress: Progress | bool | None,
    favourable: Any,
) -> Review:
    """Compute the optional parts of an audit's report, and bundle them with the `findings`.

    `parts` has any of "scorecard", "features" (independence and monotonicity checks) and "rules"
    (proven rules, made by `find_rules`). The scorecard gets a third of `timeout` seconds unless it
    is the only part, and the others share the rest. Returns a `Review`.
    """
    budget, model = Budget.of(timeout), prover.model
    card: Scorecard | str = _NOT_ASKED
    rules: ProvenRules | str = _NOT_ASKED
    if (model.task == "independent" and len(model.labels) > 1) or model.value_count > 1:
        card = rules = "Left out: they need one answer a row, and this model has several outputs."
    elif model.task == "value":
        rules = "Left out: they need classes, and this model is a regression."
    has_rules = "rules" in parts and rules == _NOT_ASKED
    if "scorecard" in parts and card == _NOT_ASKED:
        with time_limit(timeout), due_after(1 / 3 if set(parts) != {"scorecard"} else 1):
            card = _attempt(partial(_scorecard, prover, progress))
    surveyed = []
    if "features" in parts:
        with one_blas_thread(), reporter(progress, "checking the features") as report:
            surveyed = survey(
                prover, budget.share(0.5) if has_rules else budget, favourable, report
            )
    if has_rules:
        rules = _attempt(partial(find_rules, timeout=max(budget.seconds or 0, timeout / 4)))
    asked = [headline(own) for own in findings if not isinstance(own, Explained)]
    rows = [own for own in findings if isinstance(own, Explained)]
    return Review(prover, guarantee, asked, rows, surveyed, card, rules)


def _attempt(make: Callable[[], Made]) -> Made | str:
    """Return `make()`, or a sentence for the report if it raises an InputError or LimitError."""
    try:
        return make()
    except (InputError, LimitError) as error:
        return f"Left out: {error}."


def _scorecard(prover: Prover, progress: Progress | bool | None) -> Scorecard:
    domain = prover.domain
    problem, held = pose(prover.model, domain.formula, 0, "auto")
    problem = replace(problem, progress=progress, grouped=domain.groups != TRUE).paced()
    with one_blas_thread():
        card = fit_card(problem, held, solve)
    card.claim(replace(card.guarantee, fills=fills_of(card.schema)))
    return card


def _card_summary(card: Scorecard | str) -> str:
    return card if isinstance(card, str) else " ".join(card.guarantee.claims[:2])


def _rules_summary(rules: ProvenRules | str) -> str:
    if isinstance(rules, str):
        return rules
    count = len(rules.summary.rules)
    coverage = rules.summary.closing.partition("\n")[0]
    return f"{count:,} rule{'s' * (count != 1)}. {coverage}"


def _result_sections(result: Result | str, prefix: str, name: str) -> Iterator[Section]:
    """Yield the report sections of a scorecard or rule set, for inclusion in an audit's report.

    Their ids start with `prefix`, and their titles with `name`. Sections on the features, picture
    and inputs are left out. If `result` is an error message, nothing is yielded.
    """
    if isinstance(result, str):
        return
    for section in result.shareable.report_sections(prefix):
        own = section.id.removeprefix(prefix)
        if own not in ("features", "picture", "inputs"):
            title = f"{name}: {section.title[0].lower()}{section.title[1:]}"
            yield replace(section, title=_TITLES.get((name, own), title))
