"""Diagrams on gaps, other categories, orders, bins and dates, against enumeration."""

import subprocess
from datetime import date
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import pyrulex
from pyrulex.constraints import MISSING, OTHER, TRUE, all_of, parse, var
from pyrulex.constraints.groups import one_hot_groups
from pyrulex.constraints.region import Region
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.diagram.joined import join_rules
from pyrulex.methods.exact.any_model import extract_labelled
from pyrulex.methods.surrogate.neighbourhood import GroupedNeighbourhood
from pyrulex.models import as_model

pytestmark = pytest.mark.filterwarnings("ignore")
LEVELS = pd.CategoricalDtype(["low", "mid", "high", "top"], ordered=True)
VALUES = {
    "flag": [0, 1, np.nan],
    "kids": [0, 1, 2, 3, np.nan],
    "age": [20, 35, 45, 60, np.nan],
    "town": ["missing", "<missing>", "c", np.nan, "new"],
    "income": [*LEVELS.categories, np.nan],
}
SPACE = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES)).astype({"income": LEVELS})


def small_network(seed=0):
    return MLPClassifier((8,), solver="lbfgs", max_iter=60, random_state=seed)


@cache
def case(seed):
    X = SPACE[SPACE.town != "new"].sample(300, random_state=seed)
    bins = KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")
    hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["flag", "kids"]),
        (make_pipeline(SimpleImputer(strategy="constant", fill_value=45), bins), ["age"]),
        (hot, ["town", "income"]),
    )
    y = (X.kids.fillna(3) > 1) * 1 + (X.age > 30) + (X.income >= "mid") + X.flag.isna()
    y += X.town.isin(["missing", "c"]) * (seed + 1)
    model = make_pipeline(steps, small_network(seed)).fit(X, np.where(y > 2, "yes", "no"))
    return model, X, pyrulex.extract(model, X, "exact", other_categories=True), model.predict(SPACE)


@pytest.mark.parametrize("seed", range(2))
def test_rules_are_true_and_read_back(seed):
    _, X, d, y = case(seed)
    assert (d.predict(SPACE) == y).all()
    assert d.valid_count == len(SPACE) * 6 // 5  # SPACE has no other income
    assert d.count("yes", "income != <other>") == (y == "yes").sum()
    rules, cover = list(d.rules()), list(d.rules(X))
    assert np.any([rule.covers(SPACE) for rule in rules], axis=0).all()
    assert np.any([rule.covers(X) for rule in cover], axis=0).all()
    for rule in [*rules, *cover, *d.explain_all(SPACE[::97])]:
        assert (y[rule.covers(SPACE)] == rule.label).all()
        body = all_of(rule.conditions)
        assert parse(str(body)).resolve(d.schema) == body
        assert "9999" not in str(body) and all(
            OTHER not in vars(c).get("values", ()) or c.name == "income" for c in rule.conditions
        )
    assert "income >= mid" in "".join(map(str, rules))
    assert "May be missing: flag, kids, age, town, income." in str(d)
    assert d.guarantee.inputs.others == ("town", "income")


def test_counterfactuals_are_rows_that_the_model_takes():
    model, _, d, y = case(0)
    cells = d.schema.encode(SPACE)
    cells = np.column_stack([f.cells(c) for f, c in zip(d.schema.features, cells.T, strict=True)])
    for i in range(0, len(SPACE), 83):
        found = d.counterfactual(SPACE.iloc[[i]])
        assert len(found.changes) == (cells != cells[i]).sum(axis=1)[y != y[i]].min()
        row = pd.DataFrame([found]).astype({"town": object, "income": object})
        assert model.predict(row)[0] == found.label != y[i]


def test_other_forms_agree(tmp_path):
    model, X, d, y = case(0)
    d.save(tmp_path / "d.json")
    joined = join_rules(d.schema, [(all_of(r.conditions), r.label) for r in d.rules()])
    for other in pyrulex.load(tmp_path / "d.json"), d.sift(), joined, d.to_ruletree():
        assert (other.predict(SPACE) == y).all()
        assert (d.compare(other).count, d.compare(other).total) == (0, d.valid_count)
    assert d.verify() and d.compare(model).count == 0
    tree = pyrulex.extract(model, X, "distil", max_rules=6, effort=0.05)
    assert 0 < d.compare(tree).count < d.valid_count / 2


def test_the_repl_has_the_same_terms(tmp_path):
    _, _, d, y = case(0)
    d.save(tmp_path / "d.json")
    goal = (
        "load_diagram('d.json', D), "
        "bdd_count(D, yes, [age is missing, kids is not(missing), income >= mid], N), "
        "print(N), nl, "
        "bdd_evaluate(D, [special(missing), 1, 35, new, mid], [A]), print(A), nl, print_rules(D)"
    )
    library = Path(__file__).parents[1] / "prolog" / "pyrulex.pl"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", str(library)]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    chosen = SPACE.age.isna() & SPACE.kids.notna() & (SPACE.income >= "mid")
    assert int(lines[0]) == (y[chosen] == "yes").sum()
    assert lines[1] == d.predict([[None, 1, 35, "new", "mid"]])[0]


def test_a_constraint_may_cut_a_bin():
    model, X, _, y = case(0)
    d = pyrulex.extract(model, X, "exact", constraint="age >= 33 or age is missing")
    valid = (SPACE.town != "new") & ~(SPACE.age < 33)
    assert (d.covers(SPACE) == valid).all() and (d.predict(SPACE[valid]) == y[valid]).all()
    assert d.verify() and "9999" not in d.export("text") + d.to_ruletree().export("text")


def test_observed_and_its_share_of_new_rows(tmp_path):
    model, X, _, y = case(0)
    X = X[:60]
    d = pyrulex.extract(model, X, "exact", constraint="observed")

    def observed(row, rows):
        same = (rows == row).astype(int)
        return (same.T @ same).all()

    text, space = (np.asarray(table, object).astype(str) for table in (X, SPACE))
    assert d.covers(SPACE).tolist() == [observed(row, text) for row in space]
    share = np.mean([not observed(row, np.delete(text, i, 0)) for i, row in enumerate(text)])
    d.save(tmp_path / "d.json")
    for result in d, pyrulex.load(tmp_path / "d.json"):
        assert result.guarantee.inputs.new_invalid == pytest.approx(share)
        assert f"About {share:.1%} of new rows" in str(result)
    assert (d.predict(SPACE, otherwise=model) == y).all()
    assert (d.predict(SPACE, otherwise="?") == np.where(d.covers(SPACE), y, "?")).all()
    assert d.predict(SPACE[SPACE.town == "new"][:2], otherwise=None).tolist() == [None, None]
    with pytest.raises(pyrulex.InputError, match="row 0, column 'town'"):
        d.predict(SPACE[SPACE.town == "new"])


def test_dates(tmp_path):
    day = Feature("day", "integer", range=(19723, 19753), time="date", missing=True)
    rules = [("day >= 2024-01-20 or day is missing", "late"), ("day < 2024-01-20", "early")]
    d = join_rules(Schema((day,)), rules, "day != 2024-01-02")
    d.save(tmp_path / "d.json")
    rows = {"day": ["2024-01-19", "2024-01-20", None, "2024-02-05", "2024-01-02"]}
    for result in d, pyrulex.load(tmp_path / "d.json"):
        assert result.predict(rows, otherwise="?").tolist() == ["early", "late", "late", "?", "?"]
        assert (result.count("late"), result.count("early", "day > 2024-01-10")) == (13, 9)
        assert "if day > 2024-01-19 or day is missing then late" in map(str, result.rules())
    assert d.counterfactual({"day": date(2024, 1, 25)}).label == "early"
    assert "day from 2024-01-01 to 2024-01-31" in str(d)


def test_a_model_is_labelled_on_dates_with_cuts():
    def model(rows):
        return np.where(rows.day >= "2024-01-11", "late", "early")

    day = Feature("day", "integer", range=(19723, 19753), cuts=(19732,), time="date", missing=True)
    X = pd.DataFrame({"day": [*pd.date_range("2024-01-01", periods=31), pd.NaT]})
    adapted = as_model(model, X, schema=Schema((day,)))
    d = extract_labelled(adapted, adapted.rows, ["observed", "not day > 2024-01-25"])
    assert (d.predict(X, otherwise=model) == model(X)).all() and d.verify()
    assert (d.count("late"), d.count("early")) == (15, 11)
    assert str(d.explain(X[12:13])) == "if day > 2024-01-10 then late"
    assert model(pd.DataFrame([d.counterfactual(X[-1:])])) == "late"


def test_the_intervals_of_cut_are_ordered():
    X = pd.DataFrame({"size": pd.cut([1, 2, 3] * 9, [0, 1, 2, 3])})
    model = make_pipeline(OneHotEncoder(), small_network()).fit(X, X["size"].cat.codes > 0)
    d = pyrulex.extract(model, X)
    assert 'if size >= "(1, 2]" then true' in map(str, d.rules())
    assert model.predict(pd.DataFrame([d.counterfactual(X[:1])]))[0]


def test_a_tree_says_how_it_fills_gaps(tmp_path):
    X = pd.DataFrame({"age": np.arange(21.0)})
    model = make_pipeline(SimpleImputer(), small_network()).fit(X, X.age > 5)
    pyrulex.extract(model, X, "distil", effort=0.05).save(tmp_path / "tree.json")
    assert "as the model reads them: age as 10." in str(pyrulex.load(tmp_path / "tree.json"))


def test_a_tree_marks_bad_rows():
    X = pd.DataFrame({"x": np.linspace(0, 1, 50)})
    tree = pyrulex.extract(lambda rows: (rows.x > 0.5) * 1, X, effort=0.05, output="label")
    rows = pd.DataFrame({"id": [7, 8, 9], "x": [0.1, np.nan, 0.9]})
    assert np.array_equal(tree.predict(rows, otherwise=np.nan), [0, np.nan, 1], equal_nan=True)
    assert tree.predict(rows, otherwise="?").tolist() == [0, "?", 1]
    assert tree.predict(rows[1:2], otherwise=None).tolist() == [None]
    assert tree.predict(rows, otherwise=lambda rows: rows.x.isna() * 1).tolist() == [0, 1, 1]


def test_the_parser_keeps_text_apart():
    assert parse("x=<missing>") == parse("x is missing") == var("x").is_missing()
    assert parse("x is not missing") == ~var("x").is_missing()
    assert parse('x in {missing, "<missing>", <missing>, <other>}').values == (
        ("missing", "<missing>", MISSING, OTHER)
    )


def test_regions_hold_just_the_rows_of_their_path():
    schema = Schema((Feature("x", missing=True), Feature("y", missing=True)))
    rows = Rows(schema, np.array(list(product([*np.arange(0, 7, 0.5), np.nan], repeat=2))))
    forms = ["x > {}", "x > {} or x is missing", "x <= {}", "x = {}", "x is missing", "x + y > {}"]
    forms += ["2 < x <= {}", "not x + y <= {}", "x in {{{}, <missing>}}"]
    tests = [parse(form.format(k)).resolve(schema) for form in forms for k in (3, 5)]
    random = np.random.default_rng(0)
    for _ in range(300):
        region, inside = Region(schema), np.ones(len(rows), bool)
        for k, side in zip(
            random.integers(len(tests), size=4), random.integers(2, size=4), strict=True
        ):
            region, inside = region.split(tests[k])[side], inside & (tests[k].holds(rows) == side)
            if region is None:
                assert not inside.any()
                break
            assert (all_of(region.conditions()).holds(rows) == inside).all()
    region = Region(schema).split(tests[2])[1].split(tests[1])[0]
    assert list(map(str, region.conditions())) == ["3 < x <= 5 or x is missing"]


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_one_hot_columns_are_groups(drop_first, named, tmp_path):
    random = np.random.default_rng(0)
    raw = pd.DataFrame(
        {name: random.choice(["a_1", "a_2", "b", "c"], 400) for name in ("p", "q_r")}
    )
    X = pd.get_dummies(raw, drop_first=drop_first, dtype=int)
    X = X if named else X.to_numpy()
    model = small_network().fit(X, (raw.p == "b") | (raw.q_r == "c"))
    assert pyrulex.extract(model, X, groups=False).valid_count == 2 ** X.shape[1]
    for constraint in None, "observed":
        d = pyrulex.extract(model, X, constraint=constraint)
        assert d.valid_count == 16 and "one-hot groups" in str(d)
        for i in range(8):
            found = list(d.counterfactual(X[i : i + 1]).values())
            assert (np.asarray(X) == found).all(axis=1).any()
    pyrulex.extract(model, X, "distil", effort=0.05).save(tmp_path / "tree.json")
    assert "one-hot groups" in str(pyrulex.load(tmp_path / "tree.json"))


def test_many_groups_leave_rows_to_sample():
    random = np.random.default_rng(0)
    X = pd.get_dummies(pd.DataFrame(random.choice(list("abcde"), (300, 22))), dtype=float)
    schema, codes = Schema(tuple(map(Feature.boolean, X.columns))), X.to_numpy()
    rows = GroupedNeighbourhood(schema, codes, one_hot_groups(schema, codes), random).sample(500)
    assert (rows.reshape(500, 22, 5).sum(axis=2) == 1).all()
    assert len(np.unique(rows, axis=0)) > len(codes)


def test_a_chance_pair_is_no_group():
    flags = tuple(map(Feature.boolean, ["has_car", "has_dog"]))
    codes = np.array([[1, 0], [0, 1], [0, 0], [1, 0], [0, 0], [0, 1]] * 2, float)
    assert one_hot_groups(Schema(flags), codes) == TRUE
    assert one_hot_groups(Schema(flags, named=False), codes) == TRUE
