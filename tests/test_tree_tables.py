"""Trees on tables as people have them: gaps, other categories, orders, dates and several labels."""

import copy
import os
import pickle
import sqlite3
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from test_trees import METHODS, QUICK, every_method

import pyrulex
from pyrulex import InputError, LimitError, RuleClassifier, RuleTree, extract
from pyrulex.constraints import TRUE
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER
from pyrulex.methods.surrogate.neighbourhood import Neighbourhood
from pyrulex.tree import AxisRule, Leaf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LEVELS = ["low", "mid", "high", "top"]
black_box_methods = pytest.mark.parametrize("method", ["axis", "sparse", "anndt", "hypinv"])


def network(*steps):
    return make_pipeline(*steps, MLPClassifier((8,), solver="lbfgs", alpha=1, random_state=0))


def table(seed, count=900):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": random.integers(18, 80, count).astype(float),
            "debt": random.normal(size=count),
            "owner": random.integers(2, size=count).astype(float),
            "region": random.choice(["north", "south", "west"], count).astype(object),
            "income": pd.Categorical(random.choice(LEVELS, count), LEVELS, ordered=True),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=count), "D"),
        }
    )
    for name in ("age", "debt", "owner", "region", "income"):
        rows.loc[random.random(count) < 0.12, name] = np.nan
    return rows


def days(rows):
    return (rows - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=1)


def python_answers(tree, rows):
    scope = {}
    exec(tree.export("python"), scope)
    cells = rows.astype(object)
    return [scope["predict"](row) for row in cells.to_dict("records")]


@pytest.fixture(scope="module")
def lender():
    rows = table(0)
    steps = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            ["age", "debt", "owner"],
        ),
        (OneHotEncoder(handle_unknown="ignore"), ["region", "income"]),
        (make_pipeline(FunctionTransformer(days), StandardScaler()), ["day"]),
    )
    score = (rows.age.fillna(110) - 55) / 20 - rows.debt.fillna(0) + days(rows.day) / 600
    return network(steps).fit(rows, score - 2 * (rows.region == "north") > 0)


@every_method
def test_every_method_answers_gaps_and_other_categories(options, lender, tmp_path):
    fit, test = partial(extract, lender, table(0), **options | {"samples": 5000}), table(1)
    seeds = (1, 2) if options["method"] == "deepred" else ()  # its trees vary much with the seed
    tree, others = fit(), [fit(random_state=seed, holdout=0) for seed in seeds]
    for rows in (test, test.assign(age=np.nan), test.assign(region="east")):
        shares = [(one.predict(rows) == lender.predict(rows)).mean() for one in (tree, *others)]
        assert np.median(shares) > 0.8
    answers, fired = tree.predict(test), np.zeros(len(test), int)
    for rule in tree.rules():
        fired += (covered := rule.covers(test))
        assert (answers[covered] == rule.label).all()
    assert (fired == 1).all()
    assert "<other>" not in "".join(map(str, tree.rules()))
    tree.save(tmp_path / "tree.json")
    loaded = pyrulex.load(tmp_path / "tree.json")
    assert str(loaded) == str(tree)
    assert (loaded.predict(test) == answers).all()
    assert python_answers(tree, test) == answers.tolist()
    assert [tree.eval_one(row) for _, row in test[:60].iterrows()] == [{a} for a in answers[:60]]
    with sqlite3.connect(":memory:") as database:
        test.assign(day=test.day.dt.date).to_sql("t", database)
        found = database.execute(f"SELECT {tree.export('sql')} FROM t").fetchall()
    assert [answer for (answer,) in found] == answers.tolist()


@pytest.mark.parametrize(
    ("model", "condition"),
    [
        (lambda t: ~(t.age <= 50), "age > 50 or age is missing"),
        (lambda t: t.age > 50, "age > 50"),
        (lambda t: t.age.isna(), "age is missing"),
        (lambda t: t.owner == 1, "owner"),
        (lambda t: t.income >= "mid", "income >= mid"),
        (lambda t: t.day > "2020-03-01", "day > 2020-03-01"),
    ],
)
def test_a_test_reads_as_the_model_wrote_it(model, condition):
    rows = table(0, 3000)
    tree = extract(model, rows[rows.day < "2020-08-01"], "distil", **QUICK)
    (rule,) = (rule for rule in tree.rules() if rule.label)
    assert str(rule).replace("(", "").replace(")", "") == f"if {condition} then true"


@black_box_methods
def test_times_get_round_thresholds(method):
    seconds = np.random.default_rng(0).integers(10**8, size=500)
    rows = pd.DataFrame({"at": pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")})
    tree = extract(lambda t: t["at"] > "2021-06-01", rows, **METHODS[method])
    assert (tree.predict(rows) == (rows["at"] > "2021-06-01")).mean() > 0.98
    bounds = [test.low for test in tree.flat().graph.tests]
    assert bounds
    assert all(bound.second == 0 for bound in bounds)


@pytest.mark.parametrize("method", ["axis", "anndt"])
def test_shop_numbers_are_sets(method):
    random = np.random.default_rng(0)
    kinds = random.integers(3, size=60)
    rows = pd.DataFrame(
        {"shop": pd.Categorical(random.integers(60, size=2000)), "x": random.random(2000)}
    )
    tree = extract(lambda t: kinds[t.shop.astype(int)], rows, **METHODS[method])
    assert tree.guarantee.rules == 3
    assert (tree.predict(rows) == kinds[rows.shop.astype(int)]).all()


def test_intervals_of_cut_keep_their_order(tmp_path):
    x = np.random.default_rng(0).uniform(0, 100, (2, 600))
    rows = pd.DataFrame({"band": pd.cut(x[0], [0, 5, 20, 50, 100]), "x": x[1]})
    tree = extract(lambda t: t.band.cat.codes >= 1, rows, **QUICK)
    assert 'if band >= "(5, 20]" then true' in str(tree)
    tree.save(tmp_path / "tree.json")
    assert (pyrulex.load(tmp_path / "tree.json").predict(rows) == (x[0] > 5)).all()
    assert python_answers(tree, rows) == (x[0] > 5).tolist()


def test_gaps_that_x_lacks_are_read_as_the_imputer_fills_them():
    rows = table(0)[["age", "debt"]].dropna()
    model = network(SimpleImputer(), StandardScaler()).fit(rows, rows.age / 20 + rows.debt > 2.5)
    tree, gappy = extract(model, rows, **QUICK), rows.assign(age=np.nan)
    assert (tree.predict(gappy) == model.predict(gappy)).mean() > 0.9
    assert "missing" not in "".join(map(str, tree.rules()))


def test_new_rows_have_gaps_at_their_rate():
    random = np.random.default_rng(0)
    codes = np.c_[random.normal(size=2000), random.integers(2, size=2000)]
    codes[:400, 0] = np.nan
    schema = Schema((Feature("x", missing=True), Feature("c", "category", ("a", "b", OTHER))))
    new = Neighbourhood(schema, codes, TRUE, random).sample(20_000)
    assert np.isnan(new[:, 0]).mean() == pytest.approx(0.2, abs=0.02)
    assert 0.003 < (new[:, 1] == 2).mean() < 0.03


def test_of_equally_near_rows_the_earlier_are_the_neighbours():
    random = np.random.default_rng(0)
    schema = Schema(tuple(Feature(name, "category", ("a", "b", "c")) for name in "uvwxyz"))
    near = Neighbourhood(schema, random.integers(3, size=(500, 6)).astype(float), TRUE, random)
    differences = (near.codes[:, None] != near.codes).sum(axis=2)
    nearest = np.argsort(differences, kind="stable")[:, : near.neighbours.shape[1]]
    assert (near.neighbours == np.sort(nearest)).all()


def test_an_untested_column_takes_what_the_model_takes():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": random.random(300), "y": random.random(300), "flag": np.arange(300) % 2}
    )
    lenient = extract(lambda t: t.x > 0.5, rows, **QUICK)
    assert (lenient.predict(rows.assign(y=np.nan, flag=7)) == lenient.predict(rows)).all()
    shops = extract(lambda t: t.x > 0.5, rows.astype({"flag": "category"}), **QUICK)
    assert shops.covers(rows.assign(flag=7)).all()
    with pytest.raises(InputError, match="row 0, column 'x'"):
        lenient.predict(rows.assign(x=np.nan))
    strict = extract(network().fit(rows, rows.x > 0.5), rows, max_rules=2, **QUICK)
    assert strict.covers(rows.assign(flag=7)).all()
    with pytest.raises(InputError, match="row 0, column 'y'"):
        strict.predict(rows.assign(y=np.nan))


def test_a_diagram_with_gaps_and_orders_becomes_the_same_tree():
    def model(t):
        return (t.income >= "high") ^ t.owner.isna() ^ ~(t.children <= 1) ^ (t.owner == 1)

    rows = table(0)[["income", "owner", "age"]].assign(children=lambda t: t.pop("age") % 4)
    diagram = extract(model, rows, "exact")
    assert (diagram.to_ruletree().predict(rows) == model(rows)).all()


@pytest.fixture(scope="module")
def tagger():
    rows, test = np.random.default_rng(0).normal(size=(2, 500, 3))
    tags = np.c_[rows[:, 0] > 0, rows[:, 1] > 0.5, rows[:, 0] + rows[:, 2] < 0]
    return network().fit(rows, tags), rows, test


@pytest.mark.parametrize("options", [QUICK, *METHODS.values()], ids=["auto", *METHODS])
def test_each_label_gets_a_tree(options, tagger):
    model, rows, test = tagger
    result = extract(model, rows, class_names=["a", "b", "c"], **options)
    agreeing = result.predict(test) == model.predict(test)
    assert result.predict(test).dtype == bool
    assert agreeing.mean(axis=0).min() > 0.88
    assert result.fidelity(model, test) == agreeing.all(axis=1).mean()
    assert result["b"].fidelity(model, test) == agreeing[:, 1].mean()


def test_label_trees_do_what_every_result_does(tagger, tmp_path):
    model, rows, test = tagger
    result = extract(model, rows, class_names=["a", "b", "c"], max_rules=6, **QUICK)
    answers = result.predict(test)
    assert "R²" not in str(result)
    result.save(tmp_path / "tags.json")
    for twin in (pyrulex.load(tmp_path / "tags.json"), pickle.loads(pickle.dumps(result))):
        assert str(twin) == str(result)
        assert twin["c"].fidelity(model, test) == result["c"].fidelity(model, test)
    for k, label in enumerate(result):
        assert f"Label {label}" in str(result)
        fired = sum(rule.covers(test) for rule in result.rules() if rule.label == label)
        assert (fired == answers[:, k]).all()
    for row, own, theirs in zip(test[:8], answers, model.predict(test), strict=False):
        reason = result.explain(row, model)
        assert reason.label == tuple(np.array(["a", "b", "c"])[own])
        assert (answers[reason.covers(test)] == own).all()
        assert reason.differs == (own != theirs).any()
    frame = pd.DataFrame(test, columns=result.schema.names)
    assert python_answers(result, frame) == list(map(tuple, answers.tolist()))
    for form in ("text", "csv", "sql", "prolog", "dot", "svg", "html"):
        assert "x0" in result.export(form)
    assert result.covers([[0, 0, 0], [np.nan, 0, 0]]).tolist() == [True, False]
    assert not result.predict([[np.nan, 0, 0]], otherwise=False).any()
    with pytest.raises(LimitError, match="each label"):
        pyrulex.LabelTrees(dict.fromkeys(range(30), result["a"])).export("sql")
    result["a"].root = Leaf({0})
    assert result.report is None


@pytest.mark.parametrize("form", ["text", "list", "sparse", "gaps", "one-hot", "dummies"])
def test_the_classifier_takes_rows_in_any_form(form):
    random = np.random.default_rng(0)
    colours, x = random.choice(["red", "green", "blue"], (200, 2)), random.random((200, 2))
    red, options = colours[:, 0] == "red", {}
    if form in ("one-hot", "dummies"):
        options = {"estimator": network()[-1], "encoder": form}
    rows = {
        "list": [[colour, number] for colour, number in zip(colours[:, 0], x[:, 0], strict=True)],
        "sparse": sparse.csr_matrix(x * red[:, None] + red[:, None]),
        "gaps": np.where(red[:, None], np.nan, x),
        "dummies": pd.DataFrame({"colour": colours[:, 0], "x": x[:, 0]}),
    }.get(form, colours)
    assert RuleClassifier(options=QUICK, **options).fit(rows, red).score(rows, red) > 0.97


def test_the_classifier_trains_on_a_table_with_gaps_and_dates():
    rows = table(0, 400)
    late = rows.day > "2021-03-01"
    assert RuleClassifier(options=QUICK).fit(rows, late).score(rows, late) > 0.93


def test_the_classifier_takes_a_threshold():
    random = np.random.default_rng(0)
    x = random.random((500, 1))
    fitted = RuleClassifier(threshold=0.8, options=QUICK).fit(x, x[:, 0] > random.random(500))
    assert (fitted.predict(x) == (fitted.estimator_.predict_proba(x)[:, 1] >= 0.8)).mean() > 0.98


def test_a_deep_tree_can_be_pickled_and_copied():
    root = Leaf({0})
    for k in range(3000):
        root = AxisRule(0, k, Leaf({k % 2}), root)
    tree, rows = RuleTree.of(root, Schema.numeric(1), [0, 1]), np.arange(3000)[:, None] + 0.5
    for twin in (pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree)):
        assert twin.root is not root
        assert (twin.predict(rows) == np.arange(3000) % 2).all()


@pytest.mark.parametrize("trouble", ["none", "nowhere to write", "full"])
def test_compiled_loops_run_without_a_cache(trouble, tmp_path):
    """Files stand in the way of the folders, since permissions do not stop root."""
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))" if trouble == "full" else ""
    (tmp_path / "loop.py").write_text(
        f"import resource\nfrom pyrulex._util.compiled import compiled\n{limit}\n"
        "@compiled(nogil=True)\ndef double(x): return 2 * x\nprint(double(21))"
    )
    if trouble == "nowhere to write":
        (tmp_path / "__pycache__").touch()
        (tmp_path / "home").touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    environment = os.environ | folders | {"NUMBA_CACHE_DIR": ""}
    run = subprocess.run(
        [sys.executable, tmp_path / "loop.py"], env=environment, capture_output=True
    )
    assert run.stdout == b"42\n", run.stderr
    assert any(tmp_path.rglob("*.nbc")) == (trouble == "none")


def test_a_rare_count_is_no_flag():
    X = np.random.default_rng(0).poisson([3, 2, 4, 0, 0], (300, 5))
    X[:6, 3], X[::2, 4] = 1, 1

    def model(rows):
        return (rows[:, 0] + 9 * rows[:, 3] > 3).astype(int)

    tree = extract(model, X, method="distil", samples=3000, effort=0.01, holdout=0)
    assert [feature.kind for feature in tree.schema.features[:4]] == ["integer"] * 4
    assert tree.predict(np.array([[0, 0, 0, 2, 0]])).tolist() == [1]
