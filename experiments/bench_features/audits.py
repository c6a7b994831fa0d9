"""The audit's questions and its report."""

from typing import Any

import pyrulex
from experiments.bench_features.clock import Clock
from experiments.bench_features.mixed import COLUMNS, mixed_case, sized_case

NARROW_CLAIM = "real0 >= 150 and whole2 >= 70 -> yes"
BROAD_CLAIM = "real0 >= 100 -> yes"
REPORT_SECONDS = 4


def warm_up(seed: int) -> None:
    """Load the compiled loops, which a process does once."""
    a = pyrulex.audit(*(case := mixed_case(seed, 100, 5, (2,))))
    a.counterfactual(case.X[:1])
    a.independent("real0").share(0.01)
    a.rules(timeout=0.01)


def run(clock: Clock, large: bool, seed: int) -> None:
    """3,000 rows, or 30,000; the forms for many rows take 10, or 100."""
    warm_up(seed)
    case = sized_case(large, seed)
    a, some = _questions(clock, *case), case.X[: 100 if large else 10]
    reasons = clock("audit: explain_all", a.explain_all, some)
    clock.achieved(f"{sum(reason.minimal for reason in reasons)} minimal")
    found = clock("audit: counterfactual_all", a.counterfactual_all, some)
    clock.achieved(f"{sum(getattr(own, 'nearest', False) for own in found)} nearest")
    for form in ("text", "html"):
        options = {"claims": [BROAD_CLAIM], "explain": [0], "timeout": REPORT_SECONDS}
        text = clock(f"audit: {form} report in {REPORT_SECONDS} s", a.export, form, **options)
        clock.achieved(f"{len(text) // 1000} kB")
    files = case.saved(clock.folder)
    clock.command("audit: holds, a narrow claim", "audit", *files, "--claim", NARROW_CLAIM)
    clock.command("audit: explain", "audit", *files, "--explain", 0)
    clock.command("audit: rows that a real sways", "audit", *files, "--independent", "real5")
    report = "-o", clock.folder / "audit.html", "--report-time", REPORT_SECONDS
    clock.command(f"audit: html report in {REPORT_SECONDS} s", "audit", *files, *report)


def run_wide(clock: Clock, large: bool, seed: int) -> None:
    """20 columns, or 200, with a second for each question."""
    warm_up(seed)
    case = mixed_case(seed, columns=2 * COLUMNS * (10 if large else 1))
    _questions(clock, *case, name="wide audit", timeout=1)


def _questions(clock: Clock, model: Any, X: Any, name: str = "audit", **limit: float) -> Any:
    a, row = clock(f"{name}: prepare", pyrulex.audit, model, X), X.iloc[0]

    def verdict(what: str, ask: Any, *arguments: Any) -> Any:
        found = clock(f"{name}: {what}", ask, *arguments, **limit)
        clock.achieved(found.status)
        return found

    verdict("holds, a narrow claim", a.holds, NARROW_CLAIM)
    verdict("holds, a broad claim", a.holds, BROAD_CLAIM)
    verdict("monotone", a.monotone, "real0", "yes")
    for kind, feature in (("category", "kind4"), ("real", "real5")):
        pairs = verdict(f"independent of a {kind}", a.independent, feature)
        rows = clock(f"{name}: rows that a {kind} sways", getattr, pairs, "rows")
        clock.achieved(f"{rows.mean():.1%}")
    low, high = clock(f"{name}: share in 1 s", pairs.share, 1)
    clock.achieved(f"{low:.0%} to {high:.0%}")
    reason = clock(f"{name}: explain", a.explain, row, **limit)
    clock.achieved(f"{len(reason.conditions)} conditions")
    nearest = clock(f"{name}: counterfactual", a.counterfactual, row, **limit)
    clock.achieved(f"distance {nearest.distance:.2f}")
    clock.achieved(str(len(clock(f"{name}: 3 counterfactuals", a.counterfactuals, row, **limit))))
    return a
