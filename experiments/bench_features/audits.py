"""The audit's questions and its report, a black box, and a policy."""

import pickle
from typing import Any

import numpy as np
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import pyrulex
from experiments.bench_features.clock import Clock
from experiments.bench_features.mixed import COLUMNS, ROWS, Case, mixed_case, sized_case

NARROW_CLAIM = "real0 >= 150 and whole2 >= 70 -> yes"
BROAD_CLAIM = "real0 >= 100 -> yes"
EXCHANGE, WHERE = {"kind3": ("a", "b"), "kind4": ("a", "b")}, "whole2 < 50"
COSTS = {"real0": 10}
REPORT_SECONDS = 4
POLICY = f"""
[[check]]
name = "narrow"
claim = "{NARROW_CLAIM}"

[[check]]
name = "broad"
claim = "{BROAD_CLAIM}"
allow = 0.5

[[check]]
name = "category"
independent = "kind4"
allow = 0.01

[[check]]
name = "real"
independent = "real5"
where = "{WHERE}"
allow = 0.5
"""


def warm_up(seed: int) -> None:
    """Load the compiled loops, which a process does once."""
    a = pyrulex.audit(*(case := mixed_case(seed, 100, 5, (2,))))
    a.counterfactual(case.X[:1])
    a.independent("real0").share(0.01)
    a.rules(timeout=0.01)


def run(clock: Clock, large: bool, seed: int) -> None:
    """3,000 rows, or 30,000; the forms for many rows take 10, or 100."""
    warm_up(seed)
    case, count = sized_case(large, seed), 100 if large else 10
    a, some, row = _questions(clock, "audit", case), case.X[:count], case.X.iloc[0]
    _search_whole_boundary(clock, "audit", a)
    exchange = "audit: exchange with where, and its rows"
    clock(exchange, _with_rows, a.independent, EXCHANGE, where=WHERE)
    target = f"p({next(own for own in a.labels if own != case.model.predict(some)[0])}) >= 0.8"
    costly = "audit: counterfactual with a probability and costs"
    found = clock(costly, a.counterfactual, row, to=target, cost=COSTS)
    clock.achieved(f"probability {found.probability:.2f}")
    reasons = clock("audit: explain_all", lambda: a.explain_all(some).table())
    clock.achieved(f"{reasons.proven_rule.count()} proven")
    changes = clock("audit: counterfactual_all", lambda: a.counterfactual_all(some).table())
    clock.achieved(f"{(changes.status == 'nearest').sum()} nearest")
    options = {"claims": [BROAD_CLAIM], "explain": [0], "timeout": REPORT_SECONDS}
    report = f"audit: report in {REPORT_SECONDS} s"
    clock.achieved(f"{len(clock(report, a.export, 'html', **options)) // 1000} kB")

    files, table, page = case.saved(clock.folder), clock.folder / "a.csv", clock.folder / "a.html"
    swaps = [word for name, values in EXCHANGE.items() for word in ("--exchange", name, *values)]
    commands = {
        **_commands("audit"),
        "audit: a narrow claim": ("--claim", NARROW_CLAIM),
        "audit: independent of a real, and its rows": ("--independent", "real5"),
        exchange: (*swaps, "--where", WHERE),
        costly: ("--explain", 0, "--to", target, "--cost", "real0", COSTS["real0"]),
        "audit: explain_all": ("--explain", f"0-{count - 1}", "-o", table),
        report: ("-o", page, "--report-time", REPORT_SECONDS),
    }
    for name, arguments in commands.items():
        clock.command(name, "audit", *files, *arguments)

    each_row = f"forall((between(1, {count}, K), N is K - 1, audit_row(A, N, Own)), {{}})"
    goals = {
        **_goals("audit"),
        "audit: a narrow claim": f'audit_verdict(A, "{NARROW_CLAIM}", _)',
        "audit: independent of a real, and its rows": "audit_independent(A, real5, _)",
        exchange: (
            f"audit_independent(A, exchange([kind3-(a-b), kind4-(a-b)]), _, [where({WHERE})])"
        ),
        costly: f"audit_counterfactual(A, Row, _, [to({target}), cost([real0-{COSTS['real0']}])])",
        "audit: explain_all": each_row.format("audit_explain(A, Own, _)"),
        "audit: counterfactual_all": each_row.format("audit_counterfactual(A, Own, _)"),
    }
    clock.live_repl("audit: prepare", files, goals)


def run_black_box(clock: Clock, large: bool, seed: int) -> None:
    """A random forest of 30 trees that imitates the network, on 3,000 rows or 30,000."""
    warm_up(seed)
    network, X = sized_case(large, seed)
    forest = RandomForestClassifier(30, max_depth=8, random_state=seed)
    forest.fit(network[0].transform(X[:ROWS]), network.predict(X[:ROWS]))
    case = Case(make_pipeline(network[0], forest), X)
    _questions(clock, "black box", case, timeout=1)
    pickled, rows = clock.folder / "forest.pkl", clock.folder / "mixed.csv"
    pickled.write_bytes(pickle.dumps(case.model))  # a .skops file with trees is not trusted
    X.to_csv(rows, index=False)
    files = pickled, rows, "--allow-pickle"
    for name, arguments in _commands("black box").items():
        clock.command(name, "audit", *files, *arguments)
    clock.live_repl("black box: prepare", files, _goals("black box"))


def run_policy(clock: Clock, large: bool, seed: int) -> None:
    """Four checks, and a comparison with a network of another shape, on 3,000 rows or 30,000."""
    warm_up(seed)
    case, old = sized_case(large, seed), mixed_case(seed, hidden=(24, 12)).model
    policy, old_file = clock.folder / "policy.toml", clock.folder / "old.skops"
    policy.write_text(POLICY)
    skops.io.dump(old, old_file)
    files = case.saved(clock.folder)
    results = clock("check a policy of 4 checks", pyrulex.check, *case, policy)
    clock.achieved(f"{sum(own.passed for own in results)} pass")
    clock.command("check a policy of 4 checks", "check", *files, policy)
    name = "compare two models, and the rows"
    verdict = clock(name, _with_rows, pyrulex.audit(*case).compare, old)
    clock.achieved(f"{verdict.rows.mean():.1%} of rows")
    clock.command(name, "audit", *files, "--compare", old_file)


def run_wide(clock: Clock, large: bool, seed: int) -> None:
    """20 columns, or 200, with a second for each question."""
    warm_up(seed)
    case = mixed_case(seed, columns=2 * COLUMNS * (10 if large else 1))
    a = _questions(clock, "wide audit", case, timeout=1)
    _search_whole_boundary(clock, "wide audit", a)


def _with_rows(ask: Any, *arguments: Any, **options: Any) -> Any:
    """Put a question, and work out its verdict's rows, example, segments and any effects."""
    verdict = ask(*arguments, **options)
    for part in ("rows", "counterexample", "segments", "effects"):
        getattr(verdict, part, None)
    return verdict


def _questions(clock: Clock, name: str, case: Case, **limit: float) -> Any:
    """Time the questions that any model can be asked, and return the audit."""
    a, row = clock(f"{name}: prepare", pyrulex.audit, *case), case.X.iloc[0]
    clock.achieved(clock(f"{name}: a narrow claim", a.holds, NARROW_CLAIM, **limit).status)
    for what, ask, argument in (
        ("a broad claim", a.holds, BROAD_CLAIM),
        ("independent of a category", a.independent, "kind4"),
        ("independent of a real", a.independent, "real5"),
    ):
        verdict = clock(f"{name}: {what}, and its rows", _with_rows, ask, argument, **limit)
        clock.achieved(f"{np.ma.filled(verdict.rows, False).mean():.1%} of rows")
    reason = clock(f"{name}: explain", a.explain, row, **limit)
    clock.achieved(f"{len(reason.conditions)} conditions")
    nearest = clock(f"{name}: counterfactual", a.counterfactual, row, **limit)
    clock.achieved(f"distance {nearest.distance:.2f}")
    several = clock(f"{name}: 3 counterfactuals", a.counterfactuals, row, **limit)
    clock.achieved(str(len(several)))
    return a


def _search_whole_boundary(clock: Clock, name: str, a: Any) -> None:
    """Time the two questions that usually use up their time limit."""
    verdict = clock(f"{name}: monotone in 1 s", a.monotone, "real0", "yes", timeout=1)
    clock.achieved(verdict.status)
    low, high = clock(f"{name}: share in 1 s", a.independent("real5").share, 1)
    clock.achieved(f"{low:.0%} to {high:.0%}")


def _commands(name: str) -> dict[str, tuple[Any, ...]]:
    """The options of `pyrulex audit` for questions that any model can be asked."""
    return {
        f"{name}: a broad claim, and its rows": ("--claim", BROAD_CLAIM),
        f"{name}: explain": ("--explain", 0),
    }


def _goals(name: str) -> dict[str, str]:
    """The REPL's goals for questions that any model can be asked."""
    return {
        f"{name}: a broad claim, and its rows": (
            f'findall(Own, audit_counterexample(A, "{BROAD_CLAIM}", Own), _)'
        ),
        f"{name}: independent of a category, and its rows": "audit_independent(A, kind4, _)",
        f"{name}: explain": "audit_explain(A, Row, _)",
        f"{name}: counterfactual": "audit_counterfactual(A, Row, _)",
        f"{name}: 3 counterfactuals": "findall(C, limit(3, audit_counterfactual(A, Row, C)), _)",
    }
