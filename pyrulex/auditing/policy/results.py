"""The results of a policy, and their forms as text, JSON, JUnit XML and HTML.

These end up in the logs of CI. So of a row they give only its number, and the features that the
check names.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pyrulex._util.files import FilePath, write_atomically
from pyrulex._util.options import choice
from pyrulex.auditing.audit import Audit
from pyrulex.auditing.findings import Check
from pyrulex.auditing.headlines import Headline, headline
from pyrulex.auditing.review import Review
from pyrulex.errors import InputError
from pyrulex.results.answers import Verdict
from pyrulex.results.export.report.notebook import notebook
from pyrulex.results.export.report.page import About
from pyrulex.results.spelling import plural

FORMATS = {".txt": "text", ".json": "json", ".xml": "junit", ".html": "html", ".htm": "html"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def format_of(path: FilePath) -> str:
    """Return the format of a policy's results that the suffix of `path` stands for."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise InputError(f"results are written as .xml, .json, .html or .txt; found {path}")
    return FORMATS[suffix]


@dataclass(frozen=True)
class CheckResult:
    """The result of one check of a policy.

    Attributes:
        name: the check's name.
        passed: whether it passed.
        why: a sentence that says why.
        finding: its claim, with the verdict.
        allow: the share of rows that may break it, or None if it must be proven.
        old: the result of the same check for the old model, if there is one.
    """

    name: str
    passed: bool
    why: str
    finding: Check
    allow: float | None
    old: CheckResult | None = None

    @property
    def verdict(self) -> Verdict:
        """The verdict on the check's claim."""
        return self.finding.verdict

    @property
    def outcome(self) -> str:
        """The word for the result, Passed or Failed."""
        return "Passed" if self.passed else "Failed"

    @property
    def history(self) -> list[str]:
        """A sentence on the old model's result, if there is one."""
        return [f"The old model {self.old.outcome.lower()}: {self.old.why}"] if self.old else []

    def lines(self) -> list[str]:
        """Say in a few lines why the check passed or failed, with its example and its rows."""
        verdict = self.verdict
        return [
            self.why,
            f"Claim: {self.finding.statement}",
            f"{verdict.status.capitalize()}. {verdict.sentence}",
            f"Measured on the data: {verdict.counts}.",
            *verdict.found.effects.lines(),
            *self.history,
        ]

    def __str__(self) -> str:
        return "\n  ".join([f"{self.outcome}: {self.name}", *self.lines()])

    def as_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as it is written in JSON."""
        verdict, example = self.verdict, self.verdict.counterexample
        return {
            "name": self.name,
            "passed": self.passed,
            "why": self.why,
            "claim": self.finding.statement,
            "status": verdict.status,
            "allow": self.allow,
            "rows": verdict.counts._asdict(),
            "example_row": example and example.row,
            "details": [verdict.sentence, *verdict.found.effects.lines()],
            "old": self.old and self.old.as_dict(),
        }

    def headline(self) -> Headline:
        """Sum up the result for the report."""
        own = headline(self.finding)
        return own._replace(
            topic=f"{self.outcome}: {self.name}",
            tone="good" if self.passed else "bad",
            notes=(self.why, *self.history),
        )


class PolicyResults(Sequence[CheckResult]):
    """The results of a policy's checks, in the policy's order. They print with failures first."""

    def __init__(self, results: Sequence[CheckResult], audit: Audit) -> None:
        self._results, self._audit = tuple(results), audit

    def __getitem__(self, index: Any) -> Any:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def passed(self) -> bool:
        """Whether every check passed. The results themselves are true only then."""
        return all(result.passed for result in self)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def summary(self) -> str:
        """A sentence that says how many checks failed."""
        failed, checks = sum(not result.passed for result in self), plural(len(self), "check")
        return f"{failed:,} of {checks} failed." if failed else f"{len(self):,} of {checks} passed."

    def __repr__(self) -> str:
        return f"<PolicyResults: {self.summary}>"

    def _repr_html_(self) -> str:
        ranked = sorted(self, key=lambda result: result.passed)
        rows = [(own.name, own.outcome, " ".join([own.why, *own.history])) for own in ranked]
        return notebook([self.summary], ("check", "result", "why"), rows)

    def __str__(self) -> str:
        failed = [str(result) for result in self if not result.passed]
        passed = [" ".join([f"Passed: {r.name}\n  {r.why}", *r.history]) for r in self if r.passed]
        return "\n\n".join(filter(None, [self.summary, *failed, "\n".join(passed)]))

    def export(self, format: str = "text", path: FilePath | None = None, **names: Any) -> str:
        """Return the results as "text", "json", "junit" or "html", and write them to any `path`.

        `names` are `model`, `data` and `target`, for the heading of the HTML page.
        """
        choice("format", format, ("text", "json", "junit", "html"))
        if format == "html":
            audit, headlines = self._audit, [result.headline() for result in self]
            page = Review(audit.prover, audit.guarantee, headlines, lead=self.summary)
            text = page.html(About(**names), "Policy check")
        elif format == "json":
            document = {"passed": self.passed, "checks": [result.as_dict() for result in self]}
            text = json.dumps(document, indent=2) + "\n"
        else:
            text = self._junit() if format == "junit" else f"{self}\n"
        if path is not None:
            write_atomically(path, text)
        return text

    def save(self, path: FilePath, **names: Any) -> None:
        """Write the results in the format that the suffix names: .xml, .json, .html or .txt."""
        self.export(format_of(path), path, **names)

    def _junit(self) -> str:
        totals = {"tests": str(len(self)), "failures": str(sum(not r.passed for r in self))}
        root = ElementTree.Element("testsuites", totals)
        suite = ElementTree.SubElement(root, "testsuite", totals, name="pyrulex", errors="0")
        for result in self:
            case = ElementTree.SubElement(suite, "testcase", name=result.name, classname="pyrulex")
            if result.passed:
                details = ElementTree.SubElement(case, "system-out")
            else:
                details = ElementTree.SubElement(case, "failure", message=result.why)
            details.text = "\n".join(result.lines())
        ElementTree.indent(root)
        text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
        return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
