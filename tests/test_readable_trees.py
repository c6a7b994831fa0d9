"""Trees that are short to read, their probabilities, and their figures on small tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex
from pyrulex import InputError, extract
from pyrulex.constraints import all_of, parse
from pyrulex.data.schema import Rows
from pyrulex.methods.distil import core as distil
from pyrulex.tree import AxisRule, Leaf, RuleTree
from pyrulex.tree.unfolding import best_pruning

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"effort": 0.03, "holdout": 0}
X = np.random.default_rng(0).uniform(-1, 1, (300, 3))


def table(seed, rows=500):
    random = np.random.default_rng(seed)
    age = random.integers(18, 70, rows).astype(float)
    return pd.DataFrame(
        {
            "age": np.where(random.random(rows) < 0.1, np.nan, age),
            "debt": random.normal(size=rows),
            "shop": random.choice(list("abcdefgh"), rows),
            "size": pd.Categorical(random.choice(list("SML"), rows), list("SML"), ordered=True),
        }
    )


def score(rows):
    shop = rows["shop"].isin(list("aceg")) * 1.5 - (rows["size"] == "M")
    return (np.sin(rows["age"].fillna(5) / 8) + rows["debt"] + shop).to_numpy(float)


def depth(node):
    below = () if isinstance(node, Leaf) else (node.true_branch, node.false_branch)
    return max((1 + depth(child) for child in below), default=0)


@pytest.fixture(scope="module")
def network():
    return MLPClassifier((6,), solver="lbfgs", random_state=0).fit(X, X[:, 0] + X[:, 1] ** 2 > 0.3)


@pytest.mark.parametrize("seed", range(10))
def test_pruning_to_a_sum_of_sizes_is_optimal(seed):
    random = np.random.default_rng(seed)
    sides = [(2 * k + 1, 2 * k + 2) if k < 7 else None for k in range(15)]
    losses = random.integers(0, 9, 15) * np.repeat([8, 4, 2, 1], [1, 2, 4, 8])
    sizes = np.r_[0, random.integers(0, 6, 14)]

    def prunings(k):
        below = [] if k >= 7 else [a + b for a in prunings(2 * k + 1) for b in prunings(2 * k + 2)]
        return [[k], *below]

    def leaves(k, kept):
        return [leaf for side in sides[k] for leaf in leaves(side, kept)] if k in kept else [k]

    for budget in (0, 1, 4, 9, 15, 50):
        allowed = [p for p in prunings(0) if sizes[p].sum() <= budget]
        found = leaves(0, best_pruning(sides, losses, 0.5, budget, sizes.tolist()))
        assert found in allowed
        assert (losses[found] + 0.5).sum() == min((losses[p] + 0.5).sum() for p in allowed)


@pytest.mark.parametrize("seed", range(8))
def test_a_mixed_table_keeps_to_the_budget_and_its_rules_parse_back(seed):
    rows, budget = table(seed), (1, 6, 17, 40)[seed // 2]
    model, output = ((lambda r: score(r) > 0.5), "label") if seed % 2 else (score, "value")
    splits = "sparse" if seed > 5 else "axis"
    tree = extract(
        model, rows, "distil", None, splits, output=output, max_conditions=budget, **QUICK
    )
    assert budget // 3 <= tree.condition_count <= budget
    codes = Rows(tree.schema, tree.schema.encode(rows))
    for rule in tree.rules():
        read = parse(str(all_of(rule.conditions))).resolve(tree.schema)
        assert (read.holds(codes) == rule.covers(rows)).all()


@pytest.mark.parametrize("method", ["distil", "anndt", "deepred", "eclaire"])
def test_every_method_keeps_to_both_limits(network, method):
    options = QUICK if method == "distil" else {"holdout": 0}
    short = extract(network, X, method, max_conditions=12, **options)
    assert depth(extract(network, X, method, **options).root) > 2
    assert 2 <= short.condition_count <= 12
    assert short.fidelity(network, X) > 0.8
    assert depth(extract(network, X, method, max_depth=2, **options).root) in (1, 2)


def test_labels_share_the_budget():
    result = extract(
        lambda rows: rows[:, :2] + rows[:, 2:] > 0,
        X,
        "distil",
        output="independent",
        max_conditions=20,
        effort=0.03,
    )
    assert 10 <= sum(tree.condition_count for tree in result.trees.values()) <= 20
    assert ((result.predict_proba(X) > 0.5) == result.predict(X)).all()
    assert (result.report.rows, result.report.folds) == (300, 3)


def test_an_interval_counts_once():
    tree = extract(lambda rows: abs(rows[:, 0]) < 0.5, X, "distil", max_conditions=3, **QUICK)
    assert tree.condition_count == 3
    assert tree.fidelity(lambda rows: abs(rows[:, 0]) < 0.5, X) > 0.99


def shop_model(common, rare):
    """A model in which each rare shop has one row. The dicts give what a shop adds to x."""
    random = np.random.default_rng(0)
    shops = [*random.choice(list(common), 6000), *rare]
    rows = pd.DataFrame({"shop": shops, "x": random.normal(size=len(shops))})
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["shop"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(rows, rows["x"] > 0)
    model[-1].coef_[0] = [*(effect for _, effect in sorted((common | rare).items())), 1]
    model[-1].intercept_[0] = -1
    return model, rows


def test_rare_categories_get_no_lists():
    rare = {f"rare{k}": k / 20 for k in range(40)}
    model, rows = shop_model({"north": 2, "south": 0}, rare)
    tree = extract(model, rows, "distil", effort=0.1)
    assert tree.fidelity(model, rows) > 0.99
    assert "rare" not in tree.export()


def test_an_unknown_category_keeps_its_answer_where_that_takes_the_longer_list():
    model, rows = shop_model({"a": 4, "b": 4, "c": 4, "d": 0}, {})
    tree = extract(model, rows, "distil", effort=0.1)
    unknown = rows.assign(shop="new")
    assert (tree.predict(unknown) == model.predict(unknown)).mean() > 0.97


def test_support_counts_all_rows_and_agreement_the_unseen_ones(tmp_path):
    rows = table(0, 2500)
    tree = extract(lambda r: score(r) > 0.5, rows, "distil", effort=0.03)
    rules = list(tree.rules())
    assert [rule.support for rule in rules] == [rule.covers(rows).sum() for rule in rules]
    assert min(rule.support for rule in rules) > 0
    assert sum(rule.unseen or 0 for rule in rules) == tree.report.rows == 250
    assert not tree.report.folds
    tree.save(tmp_path / "tree.json")
    assert str(pyrulex.load(tmp_path / "tree.json")) == str(tree)


def test_a_small_table_is_cross_validated_and_fitted_whole(tmp_path):
    memorised = {row.tobytes() for row in X[::2]}

    def noise(rows):
        return np.array([row.tobytes() in memorised for row in rows])

    options = {"max_rules": 200, "samples": 0, "effort": 0.03}
    tree = extract(noise, X, "distil", **options)
    assert (tree.report.rows, tree.report.folds) == (300, 3)
    assert tree.report.fidelity < 0.6 < 0.95 < tree.fidelity(noise, X)
    assert "3-fold cross-validation" in str(tree)
    assert tree.to_string() == extract(noise, X, "distil", holdout=0, **options).to_string()
    tree.save(tmp_path / "tree.json")
    assert pyrulex.load(tmp_path / "tree.json").guarantee == tree.guarantee


@pytest.mark.parametrize("output", ["label", "value"])
def test_good_folds_do_not_flatter_a_bad_final_fit(output, monkeypatch):
    solve = distil.solve

    def model(rows):
        return rows[:, 0] if output == "value" else rows[:, 0] > 0

    def bad_on_all_rows(problem, **options):
        return solve(problem, **options | {"max_rules": 1 if len(problem.codes) == len(X) else 8})

    assert extract(model, X, "distil", output=output, effort=0.03).report.fidelity > 0.9
    monkeypatch.setattr(distil, "solve", bad_on_all_rows)
    report = extract(model, X, "distil", output=output, effort=0.03).report
    assert report.folds and report.fidelity < 0.6


def test_probabilities_follow_the_model_and_survive_saving(tmp_path):
    model = LogisticRegression(C=0.1).fit(X, np.array(["b", "c", "a"])[X.argmax(axis=1)])
    tree = extract(model, X, "distil", **QUICK)
    chances = tree.predict_proba(X)
    assert np.allclose(chances.sum(axis=1), 1)
    assert (np.array(tree.labels)[chances.argmax(axis=1)] == tree.predict(X)).all()
    assert abs(chances - model.predict_proba(X)).mean() < 0.08
    tree.save(tmp_path / "tree.json")
    assert (pyrulex.load(tmp_path / "tree.json").predict_proba(X) == chances).all()


def test_probabilities_of_a_tree_built_by_hand():
    tree = RuleTree(2, 1)
    tree.root = AxisRule(0, 0, Leaf({1}), Leaf({0}))
    assert tree.predict_proba([[-1], [1]]).tolist() == [[1, 0], [0, 1]]
    tree.fill_hits([[-1]] * 4 + [[1]] * 3, [0, 0, 0, 1, 0, 0, 1])
    low, high = tree.predict_proba([[-1], [1]])
    assert low.tolist() == [0.75, 0.25]
    assert 0.5 < high[1] < 0.51  # its hits favour the other class


def test_a_regression_has_no_probabilities():
    tree = extract(lambda rows: rows[:, 0], X, "distil", output="value", **QUICK)
    with pytest.raises(InputError, match="regression"):
        tree.predict_proba(X)
