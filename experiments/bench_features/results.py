"""Proven rules, scorecards and trees for a mixed table, and what can be done with each."""

from pathlib import Path
from typing import Any

import pyrulex
from experiments.bench_features.audits import warm_up
from experiments.bench_features.clock import CODE, PICTURES, Clock
from experiments.bench_features.mixed import sized_case

RULE_SECONDS = 4


def run_proven(clock: Clock, large: bool, seed: int) -> None:
    """3,000 rows, or 30,000."""
    warm_up(seed)
    model, X = case = sized_case(large, seed)
    name = f"proven rules: find in {RULE_SECONDS} s"
    rules = clock(name, pyrulex.extract, model, X, "proven", timeout=RULE_SECONDS)
    model_file, rows = case.saved(clock.folder)
    clock.achieved(f"{rules.covers(X).mean():.0%} of rows")
    covered = X[clock("proven rules: covers", rules.covers, X)]
    saved = _uses(clock, "proven rules", rules, covered, (*CODE, *PICTURES))
    clock("proven rules: predict, else ask the model", rules.predict, X, otherwise=model)
    _in_repl(clock, "proven rules", saved)
    clock.command(
        name, "extract", model_file, rows, "--method", "proven", "--timeout", RULE_SECONDS
    )


def run_scorecards(clock: Clock, large: bool, seed: int) -> None:
    """3,000 rows, or 30,000."""
    model, X = case = sized_case(large, seed)
    pyrulex.extract(model, X[:100], max_conditions=2, effort=0.01)  # which loads compiled loops
    card = clock("scorecard: fit", pyrulex.extract, model, X, "scorecard")
    clock.achieved(f"fidelity {card.fidelity(model, X):.1%}")
    _uses(clock, "scorecard", card, X, CODE)
    best = clock("best form in 40 conditions", pyrulex.extract, model, X, max_conditions=40)
    clock.achieved(f"fidelity {best.fidelity(model, X):.1%}")
    clock.command("scorecard: fit", "extract", *case.saved(clock.folder), "--method", "scorecard")


def run_trees(clock: Clock, large: bool, seed: int) -> None:
    """3,000 rows, or 30,000; a tree for one answer, and trees for three labels."""
    model, X = sized_case(large, seed)
    pyrulex.extract(model, X[:40], effort=0.01)  # which loads compiled loops
    tree = clock("mixed tree: fit", pyrulex.extract, model, X)
    clock.achieved(f"fidelity {tree.fidelity(model, X):.1%}")
    diagram = clock("mixed tree: to_diagram", pyrulex.to_diagram, tree)
    clock.achieved(f"{diagram.node_count:,} nodes")
    _in_repl(clock, "mixed tree", _uses(clock, "mixed tree", tree, X, ("html",)))
    model, X = sized_case(large, seed, labels=3)
    trees = clock("label trees: fit", pyrulex.extract, model, X)
    _in_repl(clock, "label trees", _uses(clock, "label trees", trees, X, ("sql", "html")))


def _uses(clock: Clock, name: str, result: Any, X: Any, forms: tuple[str, ...]) -> Path:
    """Time what every result can do, on rows that it answers. It returns the saved file."""
    saved, rows = clock.folder / "result.json", clock.folder / "answered.csv"
    X.to_csv(rows, index=False)
    clock(f"{name}: print", str, result)
    clock(f"{name}: predict", result.predict, X)
    clock(f"{name}: explain a row", result.explain, X.iloc[0])
    clock(f"{name}: explain all rows", lambda: list(map(str, result.explain_all(X))))
    clock(f"{name}: save", result.save, saved)
    clock(f"{name}: load", pyrulex.load, saved)
    for form in ("csv", *forms):
        clock(f"{name}: export {form}", result.export, form)
    clock.command(f"{name}: predict", "predict", saved, rows)
    clock.command(f"{name}: explain all rows", "explain", saved, rows)
    clock.command(f"{name}: export html", "export", saved, "-f", "html")
    return saved


def _in_repl(clock: Clock, name: str, saved: Path) -> None:
    goals = {
        "load": "Files = [File], load_diagram(File, D)",
        "print": "with_output_to(string(_), print_rules(D, 20))",
        "find a row with an answer": "bdd_evaluate(D, Row, [_|_])",
        "explain a row": "bdd_explain(D, Row, _)",
    }
    clock.repl([saved], {f"{name}: {what}": goal for what, goal in goals.items()})
