"""Policies, on a model whose answer is known for every valid input."""

import json
import random
from xml.etree import ElementTree

import pytest
import skops.io
from support import OWN_CASES
from test_cli_audit import GRID, MODEL

import pyrulex
from pyrulex.cli import main

ROWS = GRID.sample(frac=1, random_state=0).reset_index(drop=True)
ANSWERS = MODEL.predict(ROWS)
SEX_SHARE = (MODEL.predict(ROWS.assign(sex="f")) != MODEL.predict(ROWS.assign(sex="m"))).mean()
POLICY = """
favourable = 5
constraint = "debt <= 4"
ranges = { pay = [0, 20] }

[define]
rich = "pay >= 19"
safe = "rich or (pay >= 11 and debt = 0)"

[[check]]
name = "The safe are granted <always> & \\u0007"
claim = "safe -> 5"

[[check]]
name = "Sex never matters"
independent = "sex"

[[check]]
name = "More pay never hurts"
monotone = ["pay", 5]
"""


def run(*checks, model=MODEL, rows=ROWS, against=None, **policy):
    listed = [{"name": f"check {k}", **check} for k, check in enumerate(checks)]
    return pyrulex.check(model, rows, {"check": listed, **policy}, against)


@pytest.fixture
def policy(tmp_path):
    (path := tmp_path / "policy.toml").write_text(POLICY)
    return path


def test_results_keep_their_order_but_print_failures_first(policy):
    results = pyrulex.check(MODEL, ROWS, policy)
    assert [result.passed for result in results] == [True, False, True]
    assert not results.passed and not results and results[1].verdict.status == "refuted"
    assert str(results).index("Sex never matters") < str(results).index("The safe are granted")


def test_allow_is_a_share_of_the_rows_that_meet_the_premise():
    share = (ANSWERS[(ROWS.pay >= 15) & (ROWS.sex == "f")] != 5).mean()
    claim = {"claim": "pay >= 15 -> 5", "where": "sex = f"}
    checks = [claim | {"allow": share + step} for step in (1e-9, -1e-3)]
    checks += [{"independent": "sex", "allow": SEX_SHARE + step} for step in (1e-9, -1e-3)]
    assert [result.passed for result in run(*checks)] == [True, False, True, False]


@pytest.mark.parametrize(
    "check",
    [
        {"claim": "pay > 30 -> 5"},
        {"claim": "(pay > 30 -> 5) and (pay >= 18 -> 5)"},
        {"claim": "(pay > 30 -> 5) and (pay >= 19 -> 5)", "where": "sex = m"},
        {"independent": "sex", "where": "sex = f"},
        {"claim": "pay = 18 and debt = 4 -> 5"},  # which no row meets, and which is false
    ],
)
def test_allow_lets_no_empty_check_pass(check):
    rows = ROWS.query("not (pay == 18 and debt == 4)")
    assert not run(check | {"allow": 1}, rows=rows).passed


def test_a_black_box_passes_only_with_allow():
    claim = {"claim": "pay >= 19 -> 5"}
    proven, allowed = run(claim, claim | {"allow": 0}, model=lambda rows: MODEL.predict(rows))
    assert not proven.passed and "black box" in proven.why and allowed.passed


def test_rows_left_open_count_as_breaking():
    def model(rows):
        return (rows.x > 0.5).astype(int)

    rows = ROWS.assign(x=ROWS.pay / 21, z=ROWS.debt / 7)
    assert not run({"independent": "z", "allow": 0.5}, model=model, rows=rows).passed


def test_against_shows_the_old_result_and_what_changed():
    def old(rows):
        return MODEL.predict(rows.assign(sex="f"))

    checks = {"independent": "sex", "allow": 0}, {"unchanged": True, "where": "sex = m"}
    fair, same = run(*checks, against=old)
    assert not fair.passed and fair.old.passed and "The old model passed" in str(fair)
    assert same.verdict.effects.to_numpy().tolist() == [[2, 5, (old(ROWS) != ANSWERS).sum()]]


def test_a_result_gives_only_the_features_that_its_check_names():
    rows = ROWS.query("pay != 18").replace({"region": {"north": "south"}})
    results = run({"claim": "pay >= 18 -> 5"}, {"independent": "sex"}, rows=rows)
    assert results[0].verdict.counterexample.changes
    for format in "text", "json", "junit":
        text = results.export(format)
        assert "row " in text and "south" not in text and "debt =" not in text


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({}, "no checks"),
        ({"checks": []}, "did you mean 'check'"),
        ({"check": [{"claim": "5"}]}, "check 1: it needs a name"),
        ({"check": [{"name": "a", "claim": "5"}] * 2}, "two checks"),
        ({"check": [{"name": "a", "claim": "5", "alow": 1}]}, "'a'.*did you mean 'allow'"),
        ({"check": [{"name": "a", "claim": "5", "allow": 5}]}, "'a'.*share"),
        ({"check": [{"name": "a", "claim": "5", "ranges": {}}]}, "'a'.*above the first"),
        ({"check": [{"name": "a", "claim": "5", "independent": "sex"}]}, "'a'.*exactly one"),
        ({"check": [{"name": "a", "claim": "age > 3 -> 5"}]}, "'a'.*'age'"),
        ({"check": [{"name": "a", "monotone": ["pay", "yes"]}]}, "'a'.*'yes'"),
        ({"check": [{"name": "a", "unchanged": True}]}, "'a'.*against"),
        ({"check": [{"name": "a", "claim": "x"}], "define": {"x": "y", "y": "x"}}, "'a'.*circular"),
        ({"check": [{"name": "a", "claim": "5"}], "define": {"x": "pay >"}}, "definition 'x'"),
        ({"check": [{"name": "a", "claim": "5"}], "define": {"x": "age > 3"}}, "'x'.*'age'"),
        ({"check": [{"name": "a", "claim": "5"}], "define": {"pay": "debt > 1"}}, "of a feature"),
    ],
)
def test_a_mistake_names_its_check_before_any_is_run(policy, cause, monkeypatch):
    monkeypatch.delattr("pyrulex.auditing.policy.running._run")
    with pytest.raises(pyrulex.InputError, match=cause):
        pyrulex.check(MODEL, ROWS, policy)


def test_a_policy_saved_on_windows(policy):
    clean = str(pyrulex.check(MODEL, ROWS, policy))
    policy.write_text(POLICY, encoding="utf-8-sig", newline="\r\n")
    assert str(pyrulex.check(MODEL, ROWS, policy)) == clean
    policy.write_text(POLICY, encoding="utf-16")
    with pytest.raises(pyrulex.InputError, match="UTF-8"):
        pyrulex.check(MODEL, ROWS, policy)


def test_a_damaged_policy_is_read_or_refused_with_a_cause(policy):
    generator, refused = random.Random(0), 0
    pieces = [*"\"'[]{}=,#\n.-0", "true", "[[check]]", "allow = ", "where = ", "p(5)", "1e999"]
    for _ in range(150):
        start = generator.randrange(len(POLICY))
        end = start + generator.choice([0, 1, 5, 20])
        policy.write_text(POLICY[:start] + generator.choice(pieces) + POLICY[end:])
        try:
            pyrulex.check(MODEL, ROWS[:40], policy)
        except pyrulex.InputError:
            refused += 1
    assert 0 < refused < 150


def test_the_command_writes_each_format(policy, tmp_path, capsys):
    skops.io.dump(MODEL, model := tmp_path / "model.skops")
    ROWS.assign(code=[f"c{k}" for k in ROWS.index]).to_csv(tmp_path / "rows.csv", index=False)
    command = ["check", model, tmp_path / "rows.csv", policy, "--against", model, "--id", "code"]
    outs = [part for suffix in ("xml", "json", "html") for part in ("-o", tmp_path / f"r.{suffix}")]
    assert main(list(map(str, command + outs))) == 4
    checks = json.loads((tmp_path / "r.json").read_text())["checks"]
    assert [(own["passed"], own["old"]["passed"]) for own in checks[:2]] == [
        (True, True),
        (False, False),
    ]
    assert f"code c{checks[1]['example_row']}:" in capsys.readouterr().out
    first = ElementTree.parse(tmp_path / "r.xml").find(".//testcase")
    assert first.get("name").startswith("The safe are granted <always> &")
    assert "<always>" not in (tmp_path / "r.html").read_text()
    assert main(list(map(str, [*command, "-o", tmp_path / "r.pdf"]))) == 2


def test_the_policy_of_the_adult_network(tmp_path):
    files = [str(OWN_CASES / f"adult.{suffix}") for suffix in ("onnx", "csv", "toml")]
    assert main(["check", *files, "--target", "income", "-o", str(tmp_path / "r.xml")]) == 4
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == ["Race matters for few", "Sex matters for few"]
    assert (suite.get("tests"), suite.get("failures"), len(suite)) == ("8", "2", 8)
