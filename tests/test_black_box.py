"""Audits of models whose layers we cannot use, checked against the models themselves."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import pyrulex
from pyrulex.cli import main

JOBS = ["fixed", "none", "temporary"]
GRID = pd.DataFrame(
    product(range(18, 61), range(10, 61), range(11), JOBS), columns=["age", "income", "debt", "job"]
)
X = GRID.sample(600, random_state=0).reset_index(drop=True)
ROW = {"age": 30, "income": 25, "debt": 6, "job": "temporary"}


def score(rows):
    return (rows["income"] - 30) / 5 - rows["debt"] / 3 + 1.5 * (rows["job"] == "fixed") + 0.01


def labels(rows):
    return np.where(score(rows) > 0, "grant", "refuse")


def probability(rows):
    return 1 / (1 + np.exp(-score(rows).to_numpy()))


def one(row):
    return pd.DataFrame([dict(row)])


@pytest.fixture(scope="module")
def trees():
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    return make_pipeline(steps, HistGradientBoostingClassifier(max_iter=15)).fit(X, labels(X))


@pytest.fixture(scope="module")
def audit():
    return pyrulex.audit(probability, X, class_names=["refuse", "grant"])


def test_it_says_why_it_cannot_prove(audit):
    assert not audit.can_prove
    assert "black box" in str(audit)
    assert "a plain function" in str(audit)
    assert not pickle.loads(pickle.dumps(audit)).can_prove
    with pytest.raises(pyrulex.InputError, match="black box"):
        audit.rules()
    with pytest.raises(pyrulex.InputError, match="black box"):
        audit.independent("job").share()


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ("income >= 50 -> grant", "undecided"),
        ("age >= 18", "undecided"),
        ("income >= 3 * debt + 31 -> p(grant) >= 0.5", "undecided"),
        ("debt / income <= 0.01 and income > 35 -> grant", "undecided"),
        ("age > 60 -> grant", "vacuous"),
        ("grant or refuse", "vacuous"),
        ("p(grant) <= 1", "vacuous"),
        ("income + debt > 100 -> grant", "vacuous"),
    ],
)
def test_a_true_claim_is_never_proven(audit, claim, status):
    assert audit.holds(claim, timeout=None).status == status


@pytest.mark.parametrize(
    ("claim", "breaks"),
    [
        ("income >= 35 -> grant", lambda r: r.income >= 35 and labels(r) == "refuse"),
        (
            "income >= 46 and age = 41 -> grant",
            lambda r: r.income >= 46 and r.age == 41 and labels(r) == "refuse",
        ),
        (
            "income + age = 106 -> grant",
            lambda r: r.income + r.age == 106 and labels(r) == "refuse",
        ),
        ("age = 20 -> p(grant) < 0.9994", lambda r: r.age == 20 and probability(one(r)) >= 0.9994),
    ],
)
def test_a_false_claim_is_refuted(audit, claim, breaks):
    assert breaks(pd.Series(audit.holds(claim, timeout=None).counterexample))


def test_descent_finds_what_random_points_miss():
    rows = np.random.default_rng(0).uniform(-1, 1, (200, 30))
    audit = pyrulex.audit(lambda x: ((x - 0.3) ** 2).sum(axis=1), rows, output="value")
    example = audit.holds("y0 >= 0.5", timeout=None).counterexample
    assert ((np.array(list(example.values())) - 0.3) ** 2).sum() < 0.5


def test_pairs_and_their_rows(trees):
    audit = pyrulex.audit(trees, X)
    verdict = audit.independent("job", timeout=None)
    assert tuple(trees.predict(one(row))[0] for row in verdict.pair) == verdict.labels
    assert len(set(verdict.labels)) == 2
    flips = np.any([trees.predict(X.assign(job=job)) != trees.predict(X) for job in JOBS], axis=0)
    assert np.array_equal(verdict.rows, flips)


def test_true_claims_about_pairs_are_undecided(audit):
    assert audit.independent("age").status == "undecided"
    assert audit.monotone("income", "grant").status == "undecided"
    first, second = audit.monotone("debt", "grant").pair
    assert first["debt"] < second["debt"]
    assert [labels(one(first))[0], labels(one(second))[0]] == ["grant", "refuse"]


@pytest.mark.parametrize("kind", ["labels", "trees"])
def test_counterfactuals_are_near_but_never_called_nearest(kind, trees):
    predict = labels if kind == "labels" else trees.predict
    audit, answers = pyrulex.audit(labels if kind == "labels" else trees, X), predict(GRID)
    numbers = ["age", "income", "debt"]
    for _, row in X[:6].iterrows():
        found = audit.counterfactual(dict(row), timeout=None)
        distances = (abs(GRID[numbers] - row[numbers]) / X[numbers].std(ddof=0)).sum(axis=1)
        least = (distances + (GRID.job != row.job))[answers != predict(one(row))[0]].min()
        assert predict(one(found))[0] == found.label != predict(one(row))[0]
        assert least - 1e-9 <= found.distance <= 1.1 * least
        assert not found.nearest


def test_a_counterfactual_keeps_to_its_conditions(audit):
    found = audit.counterfactual(ROW, ["job"], "p(grant) >= 0.9", "income + 10 * debt >= 90")
    assert found["job"] == ROW["job"]
    assert probability(one(found))[0] >= 0.9
    assert found["income"] + 10 * found["debt"] >= 90
    with pytest.raises(pyrulex.UndecidedError, match="black box"):
        audit.counterfactual(ROW, fixed=list(ROW))


def test_an_example_holds_alone_even_if_the_batch_matters():
    def quantised(rows):
        step = abs(rows).max() / 7
        return (np.round(rows / step) * step).sum(axis=1) > 0.5

    rows = np.random.default_rng(0).normal(size=(300, 4))
    audit = pyrulex.audit(quantised, rows)
    for row in rows[:5, None]:
        found = np.array([list(audit.counterfactual(row).values())])
        assert quantised(found)[0] != quantised(row)[0]


def test_a_reason_is_measured(audit):
    reason = audit.explain(ROW)
    assert not reason.proven
    assert "measured" in str(reason)
    assert reason.covers(one(ROW))[0]
    assert 0 < reason.unseen < reason.support == reason.covers(X).sum()
    agreement = (labels(GRID)[reason.covers(GRID)] == reason.label).mean()
    assert abs(reason.agreement - agreement) < 0.05


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_with_unknown_preprocessing():
    numbers = X[["income", "debt"]]
    step = FunctionTransformer(lambda rows: np.sin(np.asarray(rows) / 20))
    network = MLPClassifier([4], solver="lbfgs", random_state=0)
    model = make_pipeline(step, network).fit(numbers, labels(X))
    audit = pyrulex.audit(model, numbers)
    assert not audit.can_prove
    assert model.predict(one(audit.counterfactual(numbers[:1]))) != model.predict(numbers[:1])


@pytest.mark.parametrize("format", ["text", "html"])
def test_the_report(audit, format):
    text = audit.export(format, claims=["income >= 50 -> grant"], explain=[0], timeout=4)
    assert "measured, not proven" in text and "Proven rule:" not in text
    assert "a black box allows no proof" in text
    assert "Proven reason" not in text
    assert "Nearest change" not in text


def test_the_command(trees, tmp_path, capsys):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(trees))
    X.to_csv(tmp_path / "rows.csv", index=False)
    files = [str(tmp_path / "model.pkl"), str(tmp_path / "rows.csv"), "--allow-pickle"]
    assert main(["audit", *files, "--claim", "income >= 55 -> grant", "--strict"]) == 4
    assert "Undecided" in capsys.readouterr().out


def test_the_compiled_search_is_not_needed(monkeypatch):
    monkeypatch.setattr("pyrulex.prover.run.search", None)
    monkeypatch.setattr("pyrulex.prover.nearest.move_into", None)
    audit = pyrulex.audit(labels, X, "debt / income <= 0.5")
    assert audit.holds("income + debt > 100 -> grant").status == "vacuous"
    assert audit.counterfactual(ROW).label == "grant"
    assert audit.independent("debt").rows.any()
