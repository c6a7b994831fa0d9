"""`pyrulex audit`, checked against the model on every valid input."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pyrulex.auditing.findings import Check, Explained
from pyrulex.cli import main
from pyrulex.cli.wording import worded, wrapped
from pyrulex.results.answers import Verdict

GRID = pd.DataFrame(
    product(range(21), range(5), ["f", "m"], ["north", "south"]),
    columns=["pay", "debt", "sex", "region"],
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def pipeline(kind, target):
    """Its score is pay - 2 * debt + 3 * (sex = m) - 10.5."""
    columns = make_column_transformer(
        ("passthrough", ["pay", "debt"]), (OneHotEncoder(), ["sex", "region"])
    )
    with warnings.catch_warnings(action="ignore"):
        model = make_pipeline(columns, kind(hidden_layer_sizes=[1], max_iter=1)).fit(GRID, target)
    model[-1].coefs_ = [np.array([[1.0], [-2], [0], [3], [0], [0]]), np.ones((1, 1))]
    model[-1].intercepts_ = [np.array([20.0]), np.array([-30.5])]
    return model


MODEL = pipeline(MLPClassifier, np.resize([2, 5], len(GRID)))


@pytest.fixture
def audit(tmp_path, capsys):
    def audit(*arguments, model=MODEL, rows=GRID, command="audit"):
        skops.io.dump(model, tmp_path / "model.skops")
        rows.assign(y=model.predict(rows)).to_csv(tmp_path / "rows.csv", index=False)
        files = [str(tmp_path / name) for name in ("model.skops", "rows.csv")]
        code = main([command, *files, "--target", "y", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert all(len(line) <= 100 for line in out.splitlines()) or command != "audit"
        return code, [" ".join(part.split()) for part in out.split("\n\n")], err

    return audit


def statuses(parts):
    return re.findall(r"(Proven|Refuted|Undecided)[.:] ", " ".join(parts))


def test_each_question_can_be_repeated(audit):
    code, parts, _ = audit(
        *("--claim", "pay >= 19 -> 5", "--claim", "pay >= 18 -> 5"),
        *("--independent", "region", "--independent", "Sex"),
        *("--monotone", "pay", 5, "--monotone", "debt", 5, "--monotone-falling", "debt", 5),
    )
    assert code == 0
    assert statuses(parts) == "Proven Refuted Proven Refuted Proven Refuted Proven".split()  # noqa: SIM905
    number = int(re.search(r"fails on row (\d+) \(pay = 18\), whose answer is 2", parts[-6])[1])
    assert GRID.iloc[number].tolist()[:3] == [18, 4, "f"]
    flips = MODEL.predict(GRID.assign(sex="f")) != MODEL.predict(GRID.assign(sex="m"))
    assert f"on {flips.sum()} of the 420 rows checked ({flips.mean():.1%})" in parts[-4]
    assert flips[int(re.search(r"fails on row (\d+)", parts[-4])[1])]


def test_several_features_an_exchange_and_where(audit):
    questions = "--independent", "sex,region", "--exchange", "sex", "f", "m", "--favourable", 5
    *_, together, exchanged = audit(*questions)[1]
    assert together.startswith("Claim: changing sex and region never changes the answer Refuted")
    assert "100.0% of these favour sex = m" in exchanged
    assert statuses(audit(*questions, "--where", "pay >= 19")[1]) == ["Proven", "Proven"]


def test_recourse_with_a_probability_a_cost_and_a_limit(audit):
    row = GRID.query("pay == 10 and debt == 2 and sex == 'm'").index[0]
    asked = "--explain", row, "--to", "p(5) >= 0.9"
    assert "debt from" not in audit(*asked, "--cost", "debt", 100)[1][-1]
    assert "pay from" not in audit(*asked, "--new-row", "pay <= row.pay")[1][-1]


def test_reasons_and_changes_as_a_table_by_id(audit, tmp_path):
    rows, out = GRID.assign(code=[f"={k}a" for k in GRID.index]), tmp_path / "reasons.csv"
    assert audit("--explain", "3-5", "--id", "code", "-o", out, rows=rows)[0] == 0
    table = pd.read_csv(out)
    assert table.row.tolist() == ["'=3a", "'=4a", "'=5a"] and set(table.new_answer) == {5}
    assert table.reason_1.str.startswith("pay").all() and table.change_1.notna().all()


def test_proven_rules_take_a_label_and_limits(audit):
    limits = "--label", 5, "--without", "sex", "--max-length", 1, "--timeout", 2
    parts = audit("--method", "proven", *limits, command="extract")[1]
    assert re.findall(r"if (.*?) then (\d)", " ".join(parts)) == [("pay >= 19", "5")]


def test_counterfactuals_keep_what_is_fixed(audit):
    last = audit("--explain", 0, "--explain", 419, "--fixed", "sex", "--fixed", "debt")[1][-2:]
    assert last[0].startswith("Row 0: pay = 0, debt = 0, sex = f, region = north For this row")
    assert "keeping sex, debt: pay from 0 to 11 gives 5" in last[0]
    assert "pay from 20 to 15 gives 2" in last[1]
    assert "no change gives 5" in audit("--explain", 0, "--fixed", "pay", "--to", 5)[1][-1]


@pytest.mark.parametrize(
    "option", [("--range", "debt", 0, 3), ("--constraint", "debt <= 3 or sex = m")]
)
def test_options_narrow_the_valid_inputs(audit, option):
    assert statuses(audit("--claim", "pay >= 18 -> 5", *option)[1]) == ["Proven"]


def test_without_a_question_it_explains_the_first_row(audit):
    code, parts, _ = audit()
    assert code == 0
    assert parts[-2].startswith("Row 0:")
    assert "--claim" in parts[-1]


def test_a_regression(audit):
    model = pipeline(MLPRegressor, GRID.pay)
    questions = "--claim", "y0 <= 13", "--monotone", "pay", "--monotone", "debt"
    assert statuses(audit(*questions, model=model)[1]) == ["Proven", "Proven", "Refuted"]
    assert audit(model=model)[0] == 0
    fixed = "--fixed", "sex"
    assert (
        "pay from 0 to 14" in audit("--explain", 0, *fixed, "--to", "y0 >= 3", model=model)[1][-1]
    )


def test_no_groups(audit):
    rows = pd.DataFrame(np.tile(np.eye(3, dtype=int), (40, 1)), columns=["c_a", "c_b", "c_c"])
    model = MLPClassifier([1], max_iter=1).fit(rows, np.resize(["no", "yes"], len(rows)))
    model.coefs_ = [np.ones((3, 1)), np.ones((1, 1))]
    model.intercepts_ = [np.zeros(1), np.array([-0.5])]
    for option, status, count in (([], "Proven", 3), (["--no-groups"], "Refuted", 8)):
        case = {"model": model, "rows": rows}
        assert statuses(audit("--claim", "yes", *option, **case)[1]) == [status]
        assert f"all {count} " in audit(*option, command="extract", **case)[1][0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--explain", 420], "0 to 419"),
        (["--explain", -1], "0 to 419"),
        (["--independent", "age"], "'age'"),
        (["--fixed", "age"], "'age'"),
        (["--range", "age", 0, 1], "'age'"),
        (["--range", "pay", "low", 1], "pay"),
        (["--monotone", "pay", "maybe"], "maybe"),
        (["--monotone", "pay", 2, 5], "a feature and a label"),
        (["--claim", "age > 3 -> 5"], "age"),
        (["--explain", 0, "--explain", 419, "--constraint", "pay < 20"], "row 419"),
        (["--timeout", 0], "timeout"),
        (["--exchange", "sex", "f", "x"], "'x'"),
        (["--explain", 0, "--cost", "pay", "high"], "--cost"),
        (["--explain", 0, "--where", "pay > 3"], "--new-row"),
        (["--favourable", "maybe"], "maybe"),
    ],
)
def test_bad_questions_name_the_cause(audit, arguments, cause):
    code, _, err = audit(*arguments)
    assert code == 2
    assert cause in err


def test_what_is_not_proven_is_not_called_so():
    text = worded(Explained(0, "row 0", {"a": 1}, "a reason", Verdict("undecided"), (), None, True))
    assert "Undecided whether" in text
    assert statuses([worded(Check("yes", Verdict("undecided"), None))]) == ["Undecided"]


def test_wrapping_loses_nothing():
    random = np.random.default_rng(0)
    for _ in range(50):
        text = " ".join(random.choice(["and", "a-b,", "x = 1", "w" * 130, "then"], 40))
        lines = wrapped(text, "  ").splitlines()
        assert max(map(len, lines)) <= 100
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_flag_that_the_model_one_hot_encodes_is_read_as_a_flag(audit):
    rows = GRID.assign(sex=GRID.sex == "m")
    columns = make_column_transformer(
        ("passthrough", ["pay"]), (OneHotEncoder(handle_unknown="ignore"), ["sex"])
    )
    network = MLPClassifier((4,), solver="lbfgs", random_state=0)
    model = make_pipeline(columns, network).fit(rows, np.where(rows.sex, 5, 2))
    assert (model.predict(rows) != model.predict(rows.assign(sex=~rows.sex))).all()
    asked = "--independent", "sex", "--claim", "not sex -> 2"
    for spelt in rows.sex, rows.sex.astype(int):
        _, parts, _ = audit(*asked, model=model, rows=rows.assign(sex=spelt))
        assert statuses(parts) == ["Proven", "Refuted"] and "420 of the 420 rows" in parts[-1]
    assert statuses(audit("--independent", "Region", model=model, rows=rows)[1]) == ["Proven"]
    numbered = clone(model).fit(rows.assign(sex=rows.sex + 1), model.predict(rows))
    code, _, error = audit(model=numbered, rows=rows.assign(sex=rows.sex + 7))
    assert code == 2 and "knows none of the values in the column 'sex'" in error


def test_a_row_can_be_chosen_by_its_id(audit):
    rows = GRID.assign(case=[f"C-{k}" for k in range(len(GRID))])
    _, parts, _ = audit("--id", "case", "--explain", "C-419", rows=rows)
    assert "C-419" in parts[-1] and "pay = 20, debt = 4" in parts[-1]
