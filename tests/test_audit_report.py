"""An audit's report, its exit code and its notebook forms, against the model itself."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.neural_network import MLPClassifier, MLPRegressor
from test_cli_audit import GRID, MODEL, pipeline

import pyrulex
from pyrulex._util.deadline import Budget
from pyrulex.auditing.survey import survey
from pyrulex.cli import main
from pyrulex.results.answers import Verdict

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = pd.concat([GRID.sample(120, random_state=0), GRID.iloc[[0, -1]]], ignore_index=True)


@pytest.fixture(scope="module")
def audited():
    return pyrulex.audit(MODEL, ROWS)


@pytest.fixture(scope="module")
def report(audited):
    claims = ["pay >= 19 -> 5", "pay >= 12 -> 5"]
    return audited.export("html", claims=claims, explain=[3], timeout=4, model="<b>m</b>")


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def test_the_survey_agrees_with_enumeration(audited):
    checks = survey(audited.prover, Budget.of(60))
    alone = {check.feature: check for check in checks if check.claim.rising is None}
    assert list(alone) == list(GRID)
    for name, check in alone.items():
        answers = np.array([MODEL.predict(ROWS.assign(**{name: v})) for v in GRID[name].unique()])
        flips = np.flatnonzero((answers != answers[0]).any(axis=0)).tolist()
        assert np.flatnonzero(check.verdict.rows).tolist() == flips
        assert bool(check.verdict) == (not flips)
    monotone = {
        (c.feature, c.claim.rising): c.verdict.status for c in checks if c.claim.rising is not None
    }
    assert monotone == {
        ("pay", True): "proven",
        ("pay", False): "refuted",
        ("debt", True): "refuted",
        ("debt", False): "proven",
    }


def test_a_share_is_among_the_valid_rows():
    a, valid = pyrulex.audit(MODEL, ROWS, constraint="pay >= 10"), ROWS[ROWS.pay >= 10]
    flips = (MODEL.predict(valid.assign(sex="f")) != MODEL.predict(valid.assign(sex="m"))).sum()
    text = a.export("text", independent="sex", parts=["features"])
    assert text.count(f"on {flips} of the {len(valid)} rows checked") == 1


def test_without_time_every_check_is_undecided(audited):
    assert {check.verdict.status for check in survey(audited.prover, Budget(0))} == {"undecided"}


def test_an_example_gives_a_rows_number_and_only_the_features_involved():
    X = pd.DataFrame(np.random.default_rng(0).integers(10**6, 10**7, (200, 3)), columns=list("abc"))
    model = pyrulex.Network.from_layers([[[1e-6], [1e-6], [-2e-6]]], [[0.0]], ["sigmoid"])
    a = pyrulex.audit(model, X, class_names=["no", "yes"])
    html = a.export("html", claims="a >= 5e6 -> yes", independent="a", parts=["features"])
    examples = a.holds("a >= 5e6 -> yes").counterexample, a.independent("a").pair[0]
    assert all(f"row {example.row}" in html for example in examples)
    inner = set(X.to_numpy().ravel()) - {*X.min(), *X.max()}
    shown = inner & set(map(int, re.findall(r"\d{7}", html)))
    assert shown == {X.a[example.row] for example in examples}


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_in_a_browser(open_report, report, audited, width):
    page = open_report(report, width)
    assert "<b>m</b>" in page.inner_text("header")
    first, second = page.locator(".findings h3").all_inner_texts()[:2]
    broken = ((ROWS.pay >= 12) & (MODEL.predict(ROWS) != 5)).sum()
    assert first.startswith(f"{broken} of {(ROWS.pay >= 12).sum()} rows") and "not get 5" in first
    assert second == "Every valid input with pay >= 19 gets 5"
    badges = page.locator(".findings .badge")
    assert badges.all_inner_texts() == ["Measured", "Proven", "Measured"]
    assert badges.last.bounding_box()["y"] < 780
    assert all(name in page.inner_text("#findings .chart") for name in GRID)
    assert all(str(c) in page.inner_text("#rows") for c in audited.explain(ROWS[3:4]).conditions)
    for part in ("#card-card", "#card-curves", "#proven-rules"):
        assert page.locator(part).is_visible()
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")
    assert len(ids) == len(set(ids))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_rows_are_chosen_by_position_or_given(audited, tmp_path):
    by_position = audited.export("text", tmp_path / "a.txt", explain=0, parts=[])
    assert "Proven rule:" in by_position
    assert by_position == (tmp_path / "a.txt").read_text()
    given = audited.export("text", explain=ROWS.head(1), parts=[])
    assert given == by_position.replace("Row 0:", "given row 0:")
    assert "Row 0" not in audited.export("text", parts=[])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"explain": [500]}, "0 to 121"),
        ({"parts": ["curves"]}, "curves"),
        ({"independent": ["age"]}, "age"),
        ({"monotone": ["pay"]}, "label"),
        ({"timeout": 0}, "timeout"),
    ],
)
def test_bad_options_name_the_cause(audited, options, cause):
    with pytest.raises(pyrulex.InputError, match=cause):
        audited.export("html", **options)


def test_a_regression_has_a_scorecard_but_no_rules():
    a = pyrulex.audit(pipeline(MLPRegressor, GRID.pay), ROWS)
    html = a.export("html", monotone=["debt"], explain=[0], timeout=4)
    assert 'id="card-card"' in html
    assert "Proven rules Left out: they need classes" in words(html)
    assert "Proven: more pay never lowers the answer" in words(html)


def test_several_outputs_have_checks_for_each():
    X = GRID[["pay", "debt"]][::12]
    model = MLPClassifier([2], max_iter=1).fit(X, np.column_stack([X.pay > 9, X.debt > 1]))
    model.coefs_, model.intercepts_ = [np.eye(2)] * 2, [np.zeros(2), np.array([-9.5, -1.5])]
    a = pyrulex.audit(model, X, class_names=["rich", "owing"])
    text = words(a.export("html", explain=[0], timeout=4))
    assert "Scorecard Left out: they need one answer a row" in text
    assert "less pay never turns rich into" not in text and "more pay never turns rich into" in text
    assert "less pay never turns owing into" in text


@pytest.fixture
def run(tmp_path):
    skops.io.dump(MODEL, tmp_path / "loans.skops")
    ROWS.assign(y=MODEL.predict(ROWS)).to_csv(tmp_path / "rows.csv", index=False)
    files = tmp_path / "loans.skops", tmp_path / "rows.csv", "--target", "y"
    return lambda command, *more: main(list(map(str, (command, *files, *more))))


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--claim", "pay >= 19 -> 5", "--independent", "region"], 0),
        (["--claim", "pay >= 19 -> 5", "--independent", "sex"], 4),
        (["--monotone", "pay", 5, "--timeout", 1e-9], 4),
        (["--claim", "age > 3 -> 5"], 2),
        (["--explain", 0], 2),
        (["-o", "report.pdf", "--independent", "region"], 2),
    ],
)
def test_strict_fails_unless_every_claim_is_proven(run, arguments, code):
    assert run("audit", "--strict", *arguments) == code


def test_each_command_names_what_its_report_is_about(run, tmp_path):
    out, saved = tmp_path / "report.html", tmp_path / "rules.json"

    def check_heading():
        assert "Model loans.skops Data rows.csv Target y" in words(out.read_text())
        assert "Row 0:" not in out.read_text()
        out.unlink()

    quick = "--skip", "scorecard", "--skip", "rules"
    assert run("audit", "-o", out, *quick, "--strict", "--independent", "sex") == 4
    check_heading()
    assert run("extract", "-o", out) == run("extract", "-o", saved) == 0
    check_heading()
    names = "--model", "loans.skops", "--data", "rows.csv", "--target", "y"
    assert main(["export", str(saved), "-o", str(out), *names]) == 0
    check_heading()


def test_notebook_forms_keep_text_as_text():
    X = pd.DataFrame({"<i>pay": range(21), "b": [0, 1, 2] * 7})
    model = pyrulex.Network.from_layers([[[1.0], [0.0]]], [[-10.5]], ["sigmoid"])
    a, row = pyrulex.audit(model, X, class_names=["<i>no", "yes"]), X.head(1)
    for shown, expected in (
        (a, "<i>pay 0 to 20"),
        (a.explain(row), "the answer is <i>no"),
        (a.counterfactual(row), "<i>pay 0 11"),
        (a.independent("<i>pay"), "gives <i>no"),
        (a.holds("yes"), "Refuted."),
        (a.independent("b"), "Proven."),
        (Verdict("undecided"), "Undecided."),
    ):
        assert expected in words(shown._repr_html_())
        assert "<i>" not in shown._repr_html_()


def test_a_feature_with_one_value_has_no_effect_and_no_direction():
    X = pd.DataFrame({"a": range(21), "constant": 7})
    model = pyrulex.Network.from_layers([[[1.0], [1.0]]], [[-10.5]], ["sigmoid"])
    checks = survey(pyrulex.audit(model, X).prover, Budget.of(60))
    assert [bool(check.verdict) for check in checks if check.feature == "constant"] == [True]
