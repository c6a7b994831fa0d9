"""No saved file, export or report holds a value that identifies a row, or a count of cells."""

import json
import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from support import swipl

import pyrulex
from pyrulex.data.numbers import round_outward

ROWS = 60
BOSS = "marker0@example.org"
EMAIL = re.compile(r"marker\d+")
# How the model reads the column of addresses.
USES = ["dropped", "ignores unknown", "rejects unknown"]


def table():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "email": [f"marker{k}@example.org" for k in range(ROWS)],
            "team": random.choice(["red", "blue", "green"], ROWS),
            "salary": random.integers(20_000, 90_000, ROWS) + random.integers(11, 99, ROWS) / 101,
        }
    )


X = table()
NEW = X.assign(email="stranger@example.org")


@cache
def model_for(use, binned=False, boss=False, regression=False):
    """A network in which an address has a tiny effect, but for that of the `boss`."""
    steps = [(OneHotEncoder(), ["team"])]
    number = KBinsDiscretizer(3, strategy="uniform") if binned else StandardScaler()
    steps.append((number, ["salary"]))
    if use != "dropped":
        unknown = "ignore" if use == "ignores unknown" else "error"
        steps.append((OneHotEncoder(handle_unknown=unknown), ["email"]))
    network = (MLPRegressor if regression else MLPClassifier)(
        hidden_layer_sizes=(2,), max_iter=1, random_state=0
    )
    model = make_pipeline(make_column_transformer(*steps, sparse_threshold=0), network)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(X, X.salary if regression else np.where(X.team == "red", "yes", "no"))
    weights = [-1, -1, 1.5] + ([-1, 0.5, 2] if binned else [1])
    if use != "dropped":
        weights += [9 * boss, *np.linspace(-1e-4, 1e-4, ROWS - 1)]
    network.coefs_ = [np.outer(weights, [1.0, -1.0]), np.array([[1.0], [-1.0]])]
    network.intercepts_ = [np.zeros(2), np.zeros(1)]
    return model


def outputs(result, path):
    """The saved file and every export, of the result and of the result as it is loaded again."""
    result.save(path)
    texts = {"saved": path.read_text()}
    formats = ["text", "csv", "sql", "python", "prolog", "html"]
    formats += ["dot", "svg"] * (not isinstance(result, pyrulex.Scorecard))
    for name, own in ("made", result), ("loaded", pyrulex.load(path)):
        texts |= {f"{name} {format}": own.export(format) for format in formats}
    return texts


def emails_in(texts):
    return {name: found for name, text in texts.items() if (found := set(EMAIL.findall(text)))}


def salaries_in(text):
    """The salaries of X that the text has to the cent."""
    numbers = {round(float(n), 2) for n in re.findall(r"\d{5}\.\d+", text)}
    return numbers & set(X.salary.round(2))


@cache
def result_for(method, use, boss=False):
    options = {"timeout": 20, "max_rules": 4, "holdout": 0} if method == "proven" else {}
    if method in ("distil", "scorecard", "sparse"):
        options = {"holdout": 0, "max_conditions": 8}
    if method == "sparse":
        method, options = "distil", options | {"splits": "sparse"}
    model = model_for(use, method == "exact", boss)
    return model, pyrulex.extract(model, X, method=method, **options)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("method", ["exact", "proven", "distil", "sparse", "scorecard"])
def test_no_address_is_saved_or_exported(method, use, tmp_path):
    model, result = result_for(method, use)
    texts = outputs(result, tmp_path / "rules.json")
    assert emails_in(texts) == {}
    loaded, wanted = pyrulex.load(tmp_path / "rules.json"), result.predict(X, otherwise=None)
    assert (wanted == model.predict(X)).mean() > 0.7
    assert loaded.predict(X, otherwise=None).tolist() == wanted.tolist()
    exec(texts["made python"], exported := {})
    assert [exported["predict"](row) for row in X.to_dict("records")] == wanted.tolist()
    if method in ("exact", "proven"):
        rows = X if use == "rejects unknown" else pd.concat([X, NEW])
        rows = rows[loaded.covers(rows)]
        assert (loaded.predict(rows) == model.predict(rows)).all()
        assert (f"{ROWS} values of email" in str(loaded)) == (use == "rejects unknown")
        assert emails_in(outputs(result.to_ruletree(), tmp_path / "tree.json")) == {}
    else:
        assert not salaries_in("".join(texts.values()))
        assert loaded.fidelity(model, X) == (wanted == model.predict(X)).mean()


@pytest.mark.parametrize("use", USES[1:])
@pytest.mark.parametrize("method", ["exact", "proven", "distil", "scorecard"])
def test_only_the_address_that_a_rule_needs_is_kept(method, use, tmp_path):
    model, result = result_for(method, use, boss=True)
    texts = outputs(result, tmp_path / "rules.json")
    assert set(EMAIL.findall("".join(texts.values()))) <= {"marker0"}
    loaded, rows = pyrulex.load(tmp_path / "rules.json"), pd.concat([X, X.assign(email=BOSS)])
    assert loaded.predict(rows, None).tolist() == result.predict(rows, None).tolist()
    if method in ("exact", "proven"):
        rows = rows[loaded.covers(rows)]
        assert (loaded.predict(rows) == model.predict(rows)).all()
        assert method == "proven" or len(rows) == 2 * ROWS


@pytest.mark.parametrize("method", ["auto", "distil", "scorecard"])
def test_a_column_that_a_function_ignores_is_not_listed(method, tmp_path):
    rows = X[["email", "team"]]
    result = pyrulex.extract(lambda t: np.where(t.team == "red", "yes", "no"), rows, method=method)
    assert emails_in(outputs(result, tmp_path / "rules.json")) == {}
    loaded = pyrulex.load(tmp_path / "rules.json")
    assert ((loaded.predict(rows) == "yes") == (rows.team == "red")).all()
    # A function might treat a new address differently, so the guarantee must not cover one.
    assert ("nothing is claimed" in str(loaded)) == (method == "auto") == loaded.exact


@pytest.mark.parametrize("method", ["distil", "anndt"])
def test_a_tree_does_not_fit_noise_with_addresses(method):
    def model(rows):
        return np.where(np.sin(rows.salary) > 0, "yes", "no")

    tree = pyrulex.extract(model, X, method=method, max_rules=16, holdout=0)
    assert not EMAIL.findall(tree.export("python"))


def test_the_model_is_asked_about_the_address_that_a_tree_left_out():
    def model(rows):
        return np.where((rows.team == "red") | (rows.email == "marker7@example.org"), "yes", "no")

    rows = X.assign(team=X.team.where(X.index != 7, "blue"))
    tree = pyrulex.extract(model, rows, method="distil", max_rules=2, holdout=0)
    assert "marker" not in tree.export("python")
    assert tree.fidelity(model, rows) == (ROWS - 1) / ROWS


@pytest.mark.parametrize("method", ["distil", "scorecard", "anndt", "eclaire"])
def test_a_measured_result_holds_no_salary(method, tmp_path):
    model = model_for("dropped", regression=method in ("distil", "scorecard"))
    result = pyrulex.extract(model, X, method=method, holdout=0)
    texts = outputs(result, tmp_path / "rules.json")
    assert not salaries_in("".join(texts.values())) and not emails_in(texts)
    ((_, low, high),) = result.guarantee.spans
    assert low % 1000 == high % 1000 == 0
    assert X.salary.min() - 1000 < low < X.salary.min() < X.salary.max() < high


@pytest.mark.parametrize(
    ("time", "span", "wanted"),
    [
        (None, (18_250.37, 187_654.32), (10_000, 190_000)),
        (None, (0.1, 0.3), (0.1, 0.3)),
        (None, (-4321.5, -4321.5), (-4400, -4300)),
        (None, (0.0, 0.0), (0, 0)),
        (None, (-1.79e308, 1.79e308), (-np.finfo(float).max, np.finfo(float).max)),
        ("date", (19_723.0, 2_932_896.0), (0, 2_932_896)),
    ],
)
def test_spans_are_rounded_outward(time, span, wanted):
    assert round_outward(*span, time) == wanted


@pytest.mark.parametrize("use", USES)
def test_an_audits_report_holds_no_address(use):
    audit = pyrulex.audit(model_for(use), X)
    html = audit.export("html", claims=['team = "red" -> yes'], timeout=4)
    assert not EMAIL.findall(html)
    assert use == "dropped" or f"{ROWS} rare values that are not shown" in html
    # The guarantee is about the exact range, so its ends are there.
    assert salaries_in(html) <= {round(X.salary.min(), 2), round(X.salary.max(), 2)}


@pytest.mark.parametrize("method", ["exact", "proven"])
def test_inputs_with_a_real_number_are_not_counted(method, tmp_path):
    _, result = result_for(method, "dropped")
    texts = outputs(result, tmp_path / "rules.json")
    printed = swipl(f"load_diagram('{tmp_path / 'rules.json'}', D), print_rules(D)")
    assert "yes: some valid inputs" in printed
    for text in str(result), texts["loaded text"], texts["made html"], printed:
        assert not re.search(r"\d (valid )?inputs|\d of them|gives \S+ on \d", text)
    assert ">valid inputs<" not in texts["made html"]  # the heading of each rule's share


def test_observed_says_what_it_ties_and_what_it_reveals():
    audit = pyrulex.audit(model_for("ignores unknown"), X, constraint="observed")
    assert "for email, team only; the numbers are free" in str(audit)
    html = audit.export("html", parts=["features"], timeout=2)
    assert "can be read from a saved result" in html and "holds none" not in html


def test_a_saved_file_says_how_many_values_it_leaves_out(tmp_path):
    result_for("exact", "rejects unknown", boss=True)[1].save(tmp_path / "rules.json")
    document = json.loads((tmp_path / "rules.json").read_text())
    assert document["features"][0]["values"] == [BOSS, {"special": ["<other>"]}]
    assert document["unlisted"] == [["email", ROWS - 1]]
