"""What every tree method must get right, and what distillation adds."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from support import all_rows

import pyrulex
from pyrulex import InputError, Network, extract, fidelity_curve
from pyrulex.constraints import parse
from pyrulex.constraints.formula import Linear
from pyrulex.data.numbers import short_between
from pyrulex.tree.unfolding import best_pruning

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"effort": 0.03}
METHODS = {
    "axis": {"method": "distil", **QUICK},
    "sparse": {"method": "distil", "splits": "sparse", "effort": 0.01},
    "oblique": {"method": "distil", "splits": "oblique", "effort": 0.01},
    **{
        name: {"method": name, "samples": 1500}
        for name in ("anndt", "deepred", "hypinv", "eclaire")
    },
}
every_method = pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
X, TEST = np.random.default_rng(0).normal(size=(2, 600, 4))


def people(seed, count=500):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": random.uniform(1e4, 6e4, count),
            "region": random.choice(["north", "NA", "None", "?"], count),
            "children": random.integers(0, 5, count),
            "owner": random.random(count) < 0.5,
        }
    )


@pytest.fixture(scope="module")
def pipeline():
    table = people(0, 1500)
    labels = np.where((table.income > 30000) & (table.region == "north"), "high", "low")
    columns = make_column_transformer(
        (OneHotEncoder(), ["region"]), (StandardScaler(), ["income", "children", "owner"])
    )
    mlp = MLPClassifier((8,), solver="lbfgs", alpha=0.1, random_state=0)
    return make_pipeline(columns, mlp).fit(table, labels)


def two_layers(first, bias, last="sigmoid"):
    return Network.from_layers([np.reshape(first, (-1, 1)), [[9.0]]], [[bias], [0]], ["tanh", last])


@every_method
def test_raw_rows_labels_and_names(options, pipeline):
    tree, test = extract(pipeline, people(1), max_rules=6, **options), people(2)
    predicted = tree.predict(test.assign(extra=1)[["extra", *test.columns[::-1]]])
    assert not tree.exact
    assert set(predicted) == {"low", "high"}
    assert tree.fidelity(pipeline, test) == (predicted == pipeline.predict(test)).mean() > 0.93
    rules = list(tree.rules(test))
    assert len(list(tree.rules())) <= 6
    assert (np.sum([rule.covers(test) for rule in rules], axis=0) == 1).all()
    assert all(set(predicted[rule.covers(test)]) == {rule.label} for rule in rules)
    assert tree.explain(test.iloc[3]).covers(test)[3]
    assert "region = north" in str(tree)
    assert str(extract(pipeline, people(1), max_rules=6, n_jobs=2, **options)) == str(tree)
    with pytest.raises(InputError, match="lack the column 'income'"):
        tree.predict(test.drop(columns="income"))
    with pytest.raises(InputError, match="row 0, column 'region': 'east'"):
        tree.predict(test.assign(region="east"))
    with pytest.raises(InputError, match="row 7, column 'income': the value is missing"):
        extract(pipeline, test.assign(income=test.income.mask(test.index == 7)), **options)


@every_method
@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (20, 1e9)])
def test_the_printed_rule_is_the_rule(options, scale, shift):
    x, test = (rows[:, :2] * scale + shift for rows in (X, TEST))
    x, test = (x.round(), test.round()) if shift else (x, test)
    network = two_layers([1 / scale, 0], -shift / scale - 0.31)
    tree = extract(network, x, class_names=[2, 5], **options)
    assert tree.fidelity(network, test) > 0.98
    for rule in tree.rules():
        text = " and ".join(map(str, rule.conditions))
        printed = [eval(text, {"x0": a, "x1": b}) for a, b in test.tolist()]
        assert printed == rule.covers(test).tolist()
        assert set(tree.predict(test)[printed]) <= {rule.label} <= {2, 5}
        tests = [c.name for c in rule.conditions if not isinstance(c, Linear)]
        assert len(set(tests)) == len(tests)


@every_method
def test_degenerate_models(options):
    constant = extract(two_layers([0] * 4, 1), X, class_names=["never", "always"], **options)
    assert [str(rule) for rule in constant.rules()] == ["if true then always"]
    sql = f"SELECT {constant.export('sql')} FROM (SELECT 1 x0, 1 x1, 1 x2, 1 x3)"
    assert sqlite3.connect(":memory:").execute(sql).fetchone() == ("always",)
    one_input = two_layers([1], -0.5)
    assert extract(one_input, X[:, :1], **options).fidelity(one_input, TEST[:, :1]) > 0.98
    assert extract(one_input, X[:1, :1], **options).report is None


@every_method
def test_one_output_column(options):
    logit = two_layers([1, 0, 0, 0], 0, "linear")
    with pytest.raises(InputError, match='output="logit"'):
        extract(logit, X, **options)
    tree = extract(logit, X, output="logit", **options)
    assert (tree.predict(TEST) == (TEST[:, 0] > 0)).mean() > 0.98


@pytest.mark.parametrize("method", ["distil", "anndt", "hypinv"])
def test_plain_functions(method):
    def model(rows):
        return np.where(rows[:, 1] > 0.4, "a", np.where(rows[:, 2] > 0, "b", "c"))

    assert extract(model, X, method).fidelity(model, TEST) > 0.85


def test_layers_are_needed_by_name():
    with pytest.raises(InputError, match="deepred needs the network's layers"):
        extract(lambda rows: rows[:, 0] > 0, X, "deepred")
    with pytest.raises(InputError, match="auto has no option 'depth'"):
        extract(lambda rows: rows[:, 0] > 0, X, depth=3)


def test_distil_beats_cart_and_longer_tests_beat_shorter():
    def model(rows):
        return (rows @ [1, -0.8, 0.6, 0.5] > 0.2) ^ (rows[:, 0] + rows[:, 1] > 1.5)

    trees = [
        extract(model, X, max_rules=8, splits=s, effort=0.1) for s in ("axis", "sparse", "oblique")
    ]
    rows = np.random.default_rng(1).normal(size=(5000, 4))
    cart = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(X, model(X))
    errors = [(tree.predict(rows) != model(rows)).mean() for tree in (cart, *trees)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.03
    terms = [c.terms for r in trees[1].rules() for c in r.conditions if isinstance(c, Linear)]
    assert max(map(len, terms)) == 3
    assert all(float(f"{weight:.2g}") == weight for test in terms for weight, _ in test)


def test_new_rows_respect_kinds_and_constraints():
    asked = []

    def model(table):
        asked.append(table)
        return table.income > 30000

    table = people(0).query("children < 3 or owner").assign(step=lambda t: t.children % 2 * 2 - 1)
    extract(model, table, "distil", constraint=parse("children >= 3 -> owner"), **QUICK)
    # The small batches ask which values and spellings the model takes.
    seen = pd.concat([rows for rows in asked if len(rows) > 256])
    assert len(seen) > 5000
    assert 0 < (~seen.region.isin(table.region)).mean() < 0.03
    assert seen.query("children >= 3").owner.all()
    for name in ("children", "step"):
        assert set(seen[name]) == set(table[name])
    assert table.income.min() <= seen.income.min() <= seen.income.max() <= table.income.max()


@pytest.mark.parametrize("splits", ["axis", "sparse"])
def test_regression(splits):
    model = MLPRegressor(hidden_layer_sizes=(16,), solver="lbfgs", random_state=0)
    model.fit(X, 100 * X[:, 0] + 60 * X[:, 1])
    tree = extract(model, X, max_rules=16, splits=splits, **QUICK)
    error = ((tree.predict(TEST) - model.predict(TEST)) ** 2).mean()
    assert tree.fidelity(model, TEST) == pytest.approx(1 - error / model.predict(TEST).var())
    assert tree.fidelity(model, TEST) > (0.85 if splits == "axis" else 0.97)
    assert tree.report.low < tree.report.fidelity < tree.report.high
    with pytest.raises(InputError, match="needs a classifier"):
        extract(model, X, "anndt")


def test_auto_chooses_and_says_so():
    def model(rows):
        return rows[:, 0] + rows[:, 1] > 1

    wide = np.random.default_rng(0).integers(2, size=(200, 40))
    for rows, options, exact in [
        (all_rows(5).astype(int), {}, True),
        (X, QUICK, False),
        (wide, QUICK, False),
        (wide, {"constraint": "at_most(2, inputs)"}, True),
    ]:
        result = extract(model, rows, **options)
        assert result.exact == exact
        assert str(result).startswith("Exact" if exact else "Approximate")


def test_the_report_is_on_rows_that_the_fit_did_not_use():
    memorised = {row.tobytes() for row in X[::2]}

    def noise(rows):
        return np.array([row.tobytes() in memorised for row in rows])

    tree = extract(noise, X, "distil", max_rules=200, samples=0, holdout=0.3, **QUICK)
    report = tree.report
    assert report.rows == 180
    assert report.low < 0.55 < 0.75 < tree.fidelity(noise, X)
    assert sum(share.rows for _, share in report.per_class) == 180
    rules = [rule for rule in tree.rules() if rule.unseen]
    assert sum(rule.support for rule in tree.rules()) == len(X)
    assert sum(rule.unseen for rule in rules) == 180
    assert sum(r.unseen * r.agreement for r in rules) == pytest.approx(180 * report.fidelity)


def test_fidelity_curve():
    pytest.importorskip("matplotlib").use("agg")
    curve = fidelity_curve(lambda rows: rows.sum(axis=1) > 0, X, [1, 4, 32], **QUICK)
    rules, fidelities, *_ = zip(*curve.points, strict=True)
    assert rules[:2] == (1, 4)
    assert fidelities[0] < fidelities[1] < fidelities[2]
    assert curve.plot().lines[0].get_ydata().tolist() == list(fidelities)


@pytest.mark.parametrize("seed", range(20))
def test_pruning_is_optimal(seed):
    random = np.random.default_rng(seed)
    sides = [(2 * k + 1, 2 * k + 2) if k < 7 else None for k in range(15)]
    losses = random.integers(0, 9, 15) * np.repeat([8, 4, 2, 1], [1, 2, 4, 8])

    def prunings(k):
        below = [] if k >= 7 else [a + b for a in prunings(2 * k + 1) for b in prunings(2 * k + 2)]
        return [[k], *below]

    def leaves(k, kept):
        return [leaf for side in sides[k] for leaf in leaves(side, kept)] if k in kept else [k]

    for budget in (None, 1, 3, 5):
        allowed = [p for p in prunings(0) if len(p) <= (budget or 8)]
        found = leaves(0, best_pruning(sides, losses, 0.5, budget))
        assert found in allowed
        assert (losses[found] + 0.5).sum() == min((losses[p] + 0.5).sum() for p in allowed)


def test_short_thresholds_lie_between():
    random = np.random.default_rng(0)
    for low in random.normal(size=300) * 10.0 ** random.integers(-12, 12, 300):
        for high in (np.nextafter(low, np.inf), low + abs(low) * random.random()):
            assert low <= short_between(low, high) < high
    assert [short_between(*pair) for pair in [(0.123, 0.287), (3, 4), (-1, 2)]] == [0.2, 3, 0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["RuleClassifier", "RuleRegressor"])
def test_estimator_checks(name):
    check_estimator(getattr(pyrulex, name)(options={"effort": 0.002, "samples": 500}))


def test_estimators_in_pipelines_and_searches(pipeline):
    table = people(1)
    wrapper = pyrulex.RuleClassifier(FrozenEstimator(pipeline), options=QUICK)
    search = GridSearchCV(wrapper, {"max_rules": [1, 4]}, cv=2).fit(table, pipeline.predict(table))
    assert search.best_params_ == {"max_rules": 4}
    assert search.best_score_ > 0.95
    scaled = make_pipeline(StandardScaler(), pyrulex.RuleClassifier(options=QUICK))
    assert scaled.fit(X, X[:, 0] > 0).score(TEST, TEST[:, 0] > 0) > 0.95
