"""CSV files with gaps and dates, and rows that the rules cannot answer."""

import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from test_cli import TREE, run  # noqa: F401

import pyrulex
from pyrulex import InputError
from pyrulex.data.cells import Typing
from pyrulex.data.table_file import read_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FRUIT = "id,colour,size,wet,weight\n007,red,3,true,0.9\n1.50,red,3,true,n/a\n-x,red,3,true,?\n"


def column(*cells, **options):
    values = Typing(**options).table({"c": cells}, "t.csv").c
    return values.astype(object).where(values.notna(), None).tolist()


def test_empty_cells_are_read_as_pandas_reads_them(tmp_path):
    (tmp_path / "t.csv").write_text("n,text,flag,whole\n1,a,True,1\n,,,2\n2.5,b,false,3\n")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), pd.read_csv(tmp_path / "t.csv"))


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "null", "None", "#N/A", "\\N"])
def test_the_usual_spellings_are_gaps_except_in_text(gap):
    assert column("1,5", gap, "2") == [1.5, None, 2]
    assert column("true", gap) == [True, None]
    assert column("2024-01-31", gap) == [datetime(2024, 1, 31), None]
    assert column("red", gap, "?") == ["red", gap or None, "?"]


@pytest.mark.parametrize("cell", ["(20.5)", "20.5-", "\N{MINUS SIGN}20.5", "\uff0d\uff120\uff0e5"])
def test_negative_numbers_in_other_signs(cell):
    assert column("1", cell) == [1, -20.5]


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3"])
def test_a_slip_among_measurements_is_named(cell):
    with pytest.raises(InputError, match=f"row 2: '{cell}' is not a number"):
        column("1.5", "2", cell)
    assert column("2", "3", "4", "5more") == ["2", "3", "4", "5more"]


def test_a_row_of_totals_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("name,n\na,1\nb,2\nTotal,3\n")
    with pytest.raises(InputError, match="line 4: this row is a total"):
        read_table(tmp_path / "t.csv")


def test_another_spelling_needs_its_option():
    with pytest.raises(InputError, match=r"column 'c', row 1: '\?' is not a number.*--missing"):
        column("1", "?")
    assert column("1", "?", missing=["?"]) == [1, None]
    assert column("a", "?", missing=["?"]) == ["a", None]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%a, %B %d, %Y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates_without_doubt(form, clock):
    times = [datetime(2024, 2, 1, 0, 5), datetime(2023, 12, 31, 12, 30)]
    wanted = [time if clock else time.replace(hour=0, minute=0) for time in times]
    assert column(*(time.strftime(form + clock) for time in times)) == wanted


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "--date-format %d/%m/%Y or %m/%d/%Y"),
        (["13/02/2024", "02/13/2024"], "has the day first, but"),
        (["31/01/24"], "century"),
        (["2024-01-31", "2024-02-30"], "row 1: '2024-02-30' is not a date"),
        (["2024-01-31 10:00Z", "2024-01-31 10:00"], "zone"),
    ],
)
def test_dates_in_doubt_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells)


def test_a_date_format_settles_the_doubt():
    assert column("01/02/24 10:30", date_format="%d/%m/%y") == [datetime(2024, 2, 1, 10, 30)]
    assert column("20240201", date_format="%Y%m%d") == [datetime(2024, 2, 1)]


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_as_the_data(name):
    command = [sys.executable, "-m", "pyrulex", "predict", TREE, name, "--otherwise", "none"]
    done = subprocess.run(command, input=FRUIT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "prediction\nripe\nnone\nnone\n")


def test_rows_without_an_answer_are_marked(run, tmp_path):  # noqa: F811
    (tmp_path / "t.csv").write_text(FRUIT)
    code, out, error = run("predict", TREE, tmp_path / "t.csv", "--keep", "id")
    assert (code, "2 of 3 rows, such as row 1" in error) == (2, True)
    assert out.splitlines() == [
        "id,prediction,problem",
        "007,ripe,",
        "1.50,,column 'weight': the value is missing",
        "-x,,column 'weight': '?' is not a finite number",
    ]
    code, out, _ = run("explain", TREE, tmp_path / "t.csv")
    assert code == 2
    assert ["no answer" in line for line in out.splitlines()] == [False, True, True]


def net():
    return MLPClassifier((8,), solver="lbfgs", max_iter=100, random_state=0)


@pytest.fixture
def shops():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "pay": random.choice([1, 2, 3, np.nan], 200),
            "job": random.choice(["a", "NA", "?"], 200),
            "day": random.choice(["01/02/2024", "02/03/2024", "03/01/2024"], 200),
            "shop": random.choice(["1.50", "7", "NA"], 200),
        }
    )


@pytest.fixture
def extracted(run, tmp_path):  # noqa: F811
    def extracted(model, table, *options):
        """What extract prints, and the predictions of the saved rules."""
        files = [tmp_path / name for name in ("m.pkl", "t.csv", "r.json")]
        pd.to_pickle(model, files[0])
        table.to_csv(files[1], index=False)
        code, out, error = run("extract", *files[:2], "--allow-pickle", "-o", files[2], *options)
        if code:
            return error, None
        return out, pd.read_csv(io.StringIO(run("predict", files[2], files[1])[1]))

    return extracted


def test_a_model_keeps_its_own_categories_and_its_gaps(shops, extracted):
    y = np.where(shops.pay.isna() | (shops.day == "01/02/2024") | (shops.shop == "NA"), "p", "q")
    steps = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["pay"]), (OneHotEncoder(), ["job", "day", "shop"])
    )
    model = make_pipeline(steps, net()).fit(shops, y)
    out, found = extracted(model, shops.assign(y=y), "--target", "y")
    assert "Accuracy on 200 rows: the model 100.0%" in out
    assert found.prediction.tolist() == model.predict(shops).tolist()


def month_of_text(table):
    return table.day.str[5:7].astype(int).to_frame()


def month_of_date(table):
    return table.day.dt.month.to_frame()


@pytest.mark.parametrize("month", [month_of_text, month_of_date])
def test_a_model_gets_dates_or_their_text_as_it_was_trained(month, extracted):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=12, freq="MS").repeat(10)})
    y = np.where(X.day.dt.month > 6, "late", "early")
    X = X.astype(str) if month is month_of_text else X
    model = make_pipeline(FunctionTransformer(month), net()).fit(X, y)
    assert extracted(model, X)[1].prediction.tolist() == model.predict(X).tolist()


def test_dummies_and_a_threshold(shops, extracted):
    X = shops.dropna()[["pay", "job", "day"]]
    coded = pd.get_dummies(X).astype(float)
    model = net().fit(coded, np.random.default_rng(1).integers(2, size=len(X)))
    wanted = model.predict_proba(coded)[:, 1] >= 0.7
    assert (wanted != model.predict(coded)).any()
    found = extracted(model, X, "--encoder", "dummies", "--threshold", 0.7)[1]
    assert found.prediction.tolist() == wanted.tolist()


def test_other_categories(shops, extracted, tmp_path):
    X, new = shops[["job"]], pd.DataFrame({"job": ["new", "A"]})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), net()).fit(X, X.job == "a")
    extracted(model, X, "--other-categories")
    assert pyrulex.load(tmp_path / "r.json").predict(new).tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("values", [[1, 2, 3], [1, 2, 10], ["a", "b", "c"]])
def test_a_stray_cell_under_one_hot_names_its_column(values, extracted):
    X = pd.DataFrame({"a": values * 4, "b": ["x", "y"] * 6}).astype(object)
    model = net().fit(OneHotEncoder().fit_transform(X), X.b)
    X.loc[4, "a"] = "n/a"
    error, found = extracted(model, X, "--encoder", "one-hot")
    assert found is None
    assert all(words in error for words in ("row 4", "column 'a'", "'n/a'"))


def test_several_labels(extracted):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    labels = pd.DataFrame({"hot": X.a > 0, "wet": X.b > 0})
    model = net().fit(X, labels.astype(int))
    options = ["--target", "hot", "--target", "wet", "--max-rules", 4]
    out, found = extracted(model, X.join(labels), *options)
    assert "Accuracy of wet on 200 rows" in out
    assert list(found) == ["hot", "wet"]
    assert (found == labels).mean().min() > 0.95
