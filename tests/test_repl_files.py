"""The REPL answers as Python does for the trees and proven rules that Python saved."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import pyrulex
from pyrulex.tree import AxisRule, Leaf, LinearRule, RuleTree

FILES = Path(__file__).parent / "files"
LIBRARY = Path(__file__).parents[1] / "prolog" / "pyrulex.pl"


def ask(path, goal, text=""):
    script = f"use_module('{LIBRARY}'), load_diagram('{path}', D), {goal}"
    command = ["swipl", "-q", "-g", script, "-t", "halt"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def lines(path, goal, text=""):
    done = ask(path, goal, text)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def term(value):
    if pd.isna(value):
        return "special(missing)"
    return f"date('{value.date()}')" if isinstance(value, pd.Timestamp) else str(value).lower()


def answers(path, X):
    """The active outputs for each row, joined by commas, or "undecided"."""
    rows = ",".join(f"[{','.join(map(term, row))}]" for row in X.itertuples(index=False))
    goal = (
        "read(Rows), forall(member(R, Rows), (bdd_evaluate(D, R, undecided) -> writeln(undecided)"
        " ; bdd_evaluate(D, R, A), atomic_list_concat(A, ',', Text), writeln(Text)))"
    )
    return lines(path, goal, f"[{rows}].")


def table(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 70, 300),
            "debt": np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300).round(1)),
            "colour": rng.choice(["red", "green", "blue", None], 300),
            "wet": rng.random(300) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 300), "D"),
        }
    )


def score(X):
    late = X.day > pd.Timestamp("2024-02-10")
    return (X.age - 40) / 20 + X.debt.fillna(2) + (X.colour == "red") - X.wet + 2 * late - 1


MODELS = {
    "classes": lambda X: np.select([score(X) > 1.5, score(X) > 0], ["high", "mid"], "low"),
    "regression": lambda X: score(X).to_numpy(float),
    "labels": lambda X: np.column_stack([score(X) > 0, X.age > 30]),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_tree_answers_as_in_python(kind, tmp_path):
    output = {"regression": "value", "labels": "independent"}.get(kind)
    options = {"output": output, "max_rules": 16, "effort": 0.05}
    tree = pyrulex.extract(MODELS[kind], table(0), "distil", **options)
    tree.save(tmp_path / "tree.json")
    found, expected = answers(tmp_path / "tree.json", table(1)), tree.predict(table(1))
    if kind == "labels":
        expected = [",".join(map(str, np.array(tree.outputs)[row > 0])) for row in expected]
    assert list(map(float, found) if kind == "regression" else found) == list(expected)
    assert len(set(found)) > 2
    shown, heading, *_ = lines(tmp_path / "tree.json", "print(D), nl, print_rules(D, 1)")
    assert "measured and not exact" in shown and heading.startswith("Measured, not exact")


def test_dates_print_as_dates(tmp_path):
    def model(X):
        return np.where(X.day > pd.Timestamp("2024-02-10"), "late", "early")

    pyrulex.extract(model, table(0)[["day"]], "distil", effort=0.05).save(tmp_path / "tree.json")
    goal = (
        "bdd_rule(D, late, R), print(R), nl, bdd_explain(D, [date('2024-03-01')], R), "
        "bdd_counterfactual(D, [date('2024-01-01')], C), C = [day = date(_)], "
        "bdd_evaluate(D, C, [late])"
    )
    assert lines(tmp_path / "tree.json", goal) == ["[day>date('2024-02-10')]"]


def test_a_leaf_without_a_class_is_undecided(tmp_path):
    tree = RuleTree(2, 1)
    inner = AxisRule(0, 2, true_branch=Leaf([]), class_set=[1])  # its false branch is missing
    tree.root = AxisRule(0, 1, true_branch=inner, false_branch=Leaf([0]))
    tree.save(tmp_path / "tree.json")
    X = pd.DataFrame([1, np.nextafter(1, 2), 2, 3])
    assert answers(tmp_path / "tree.json", X) == ["0", "1", "1", "undecided"]


def test_a_tree_of_version_1():
    X = pd.DataFrame(
        [(c, s, w, 1.5) for c in ("red", "blue") for s in range(5) for w in (False, True)],
        columns=["colour", "size", "wet", "weight"],
    )
    path = FILES / "tree_v1.json"
    assert answers(path, X) == list(pyrulex.load(path).predict(X))


@pytest.mark.parametrize("gaps", [False, True])
def test_a_tree_with_sums_answers_whole_rows_only(gaps, tmp_path):
    tree = pyrulex.extract(MODELS["classes"], table(0), "distil", max_rules=3, effort=0.05)
    columns = [(0, None), (1, None), (2, 1), (3, None), (4, None)]
    weights = [0.1, 0.7, 1.3, -0.9, 0.01]
    tree.root = LinearRule(weights, 202, tree.root, Leaf([1]), columns=columns, gaps=gaps)
    path = tmp_path / "tree.json"
    tree.save(path)
    assert answers(path, table(1)) == list(tree.predict(table(1)))
    assert "measured and not exact" in lines(path, "print(D)")[0]
    for goal in ("bdd_evaluate(D, _, _)", "print_rules(D)", "bdd_holds(D, low)"):
        assert "weighted sum" in ask(path, goal).stderr


@pytest.mark.parametrize(
    "damage", [{"true_branch": 99}, {"kind": "axis", "i": 99}, {"kind": "odd"}]
)
def test_a_damaged_tree_is_refused(damage, tmp_path):
    document = json.loads((FILES / "tree_v1.json").read_text())
    document["nodes"][-1] |= damage
    (tmp_path / "tree.json").write_text(json.dumps(document))
    assert "undamaged" in ask(tmp_path / "tree.json", "true").stderr


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_proven_rules_are_listed_as_saved(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(2), columns=[*"abc"])
    y = np.where(X.a + X.b * X.c > 0, "yes", "no")
    model = MLPClassifier((6,), solver="lbfgs", max_iter=60, random_state=0).fit(X, y)
    result, path = pyrulex.extract(model, X, "proven", max_rules=4, timeout=5), tmp_path / "p.json"
    result.save(path)
    assert answers(path, X) == list(result.predict(X, otherwise="undecided"))
    goal = (
        "bdd_property(D, guarantee(proven)), "
        "forall(bdd_rule(D, L, R), (bdd_holds(D, implies(R, L)), writeln(L)))"
    )
    assert lines(path, goal) == [rule.label for rule in result.rules()] != []


def test_listed_rules_are_not_planned_again(tmp_path):
    document = json.loads((FILES / "diagram_v1.json").read_text())
    narrow = [{"=": ["colour", "red"]}, {"and": [{">": ["size", 2]}, {"<=": ["size", 3]}]}]
    document["proven"] = {"rules": [[[*narrow, {"not": [{"var": ["wet"]}]}], "ripe", 7]]}
    (tmp_path / "p.json").write_text(json.dumps(document))
    shown = lines(tmp_path / "p.json", "print_rules(D)")
    assert [line for line in shown if line.startswith(" ")] == [
        "  if colour=red and size>2 and size=<3 and not wet"
    ]


@pytest.mark.parametrize("name", ["applicants.pl", "knowledge.pl"])
def test_the_manual_shows_the_file_that_its_example_loads(name):
    root = LIBRARY.parents[1]
    clauses = (root / "experiments" / "cases" / name).read_text()
    assert clauses in (root / "docs" / "repl.md").read_text(encoding="utf-8")
