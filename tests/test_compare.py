"""Audit.compare, against both models' own predict on every valid input."""

import copy
import pickle
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from pyrulex import InputError, audit, check

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

GRID = pd.DataFrame(
    product([*range(18, 40), np.nan], range(1, 7), ["a", "b", "c"]), columns=["age", "grade", "job"]
)
X = pd.concat([GRID.sample(150, random_state=0), GRID.iloc[[0, -1, -19]]], ignore_index=True)
SCORE = X.age.fillna(30) + 3 * X.grade + 6 * (X.job == "a")
LABELS = np.array(["low", "mid", "top"])[np.digitize(SCORE, [36, 46])]


def fitted(age, grade, job, seed, kind=MLPClassifier, y=LABELS, fill=25):
    filled = make_pipeline(SimpleImputer(strategy="constant", fill_value=fill), *age)
    columns = make_column_transformer((filled, ["age"]), (grade, ["grade"]), (job, ["job"]))
    network = kind(hidden_layer_sizes=[5], solver="lbfgs", max_iter=40, alpha=1, random_state=seed)
    return make_pipeline(columns, network).fit(X, y)


def plain(seed=0, **options):
    return fitted([StandardScaler()], StandardScaler(), OneHotEncoder(), seed, **options)


def curved(seed=1):
    steps = [FunctionTransformer(np.log), StandardScaler()]
    return fitted(steps, OneHotEncoder(), OrdinalEncoder(), seed, fill=35)


def binned():
    bins = KBinsDiscretizer(5, strategy="uniform", encode="onehot-dense")
    return fitted([bins], MinMaxScaler(), OneHotEncoder(drop="first"), 2, fill=20)


def tree():
    return make_pipeline(plain()[0], DecisionTreeClassifier(max_depth=3)).fit(X, LABELS)


@pytest.fixture(scope="module")
def old():
    return plain()


@pytest.mark.parametrize("make", [lambda: plain(3), curved, binned, tree])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_rows_effects_and_proofs_equal_enumeration(old, make, is_reversed):
    first, second = (make(), old) if is_reversed else (old, make())
    asked = audit(first, X)
    verdict, before, after = asked.compare(second), first.predict(X), second.predict(X)
    assert np.array_equal(verdict.rows, before != after) and verdict.status == "refuted"
    changed = Counter(zip(before[before != after], after[before != after], strict=True))
    assert {(a, b): rows for a, b, rows in verdict.effects.to_numpy()} == changed
    assert verdict.labels == (before[row := verdict.counterexample.row], after[row])
    differ = first.predict(GRID) != second.predict(GRID)
    for grade, job in [(1, "a"), (1, "b"), (6, "a"), (3, "c")]:
        for text, chosen in ("age <= 21", GRID.age <= 21), ("age >= 37", GRID.age >= 37):
            own = asked.compare(second, f"grade = {grade} and job = {job} and {text}")
            is_same = not differ[chosen & (GRID.grade == grade) & (GRID.job == job)].any()
            if own.status == "refuted":
                row = pd.DataFrame([own.counterexample]).astype(X.dtypes)
                assert own.labels == (first.predict(row)[0], second.predict(row)[0])
                assert own.labels[0] != own.labels[1] and row.grade[0] == grade
            else:
                assert is_same and bool(own) == (make is not tree)


def test_models_that_differ_only_in_what_they_fill_in(old):
    new = copy.deepcopy(old)
    new[0].transformers_[0][1][0].statistics_[:] = 39
    asked = audit(old, X)
    assert np.array_equal(asked.compare(new).rows, old.predict(X) != new.predict(X))
    assert pd.isna(asked.compare(new).counterexample["age"])


@pytest.mark.parametrize("make", [plain, curved, lambda: plain(kind=MLPRegressor, y=SCORE)])
def test_a_copy_is_proven_to_agree_but_not_after_a_small_change(make):
    model = make()
    asked, new = audit(model, X), copy.deepcopy(model)
    assert asked.compare(new) and "within rounding" in str(asked.compare(new))
    new[-1].intercepts_[-1][0] += 0.5
    assert (model.predict(GRID) != new.predict(GRID)).any()
    assert asked.compare(new).status == "refuted"


def test_a_change_that_no_row_shows_is_found_near_one():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(40, 3)), columns=list("abc"))
    model = MLPClassifier([6], "tanh", max_iter=30, random_state=0).fit(rows, rows.a > rows.b)
    moved = FixedThresholdClassifier(model, threshold=0.5001)
    verdict = audit(model, rows).compare(moved)
    example = verdict.counterexample
    assert not verdict.rows.any() and example == rows.iloc[example.row].to_dict() | example.changes
    assert model.predict(pd.DataFrame([example])) != moved.predict(pd.DataFrame([example]))
    assert str(pickle.loads(pickle.dumps(verdict))) == str(verdict)


def test_regressions_within_a_tolerance():
    first, second = (plain(seed, kind=MLPRegressor, y=SCORE) for seed in (0, 1))
    asked, largest = audit(first, X), abs(first.predict(GRID) - second.predict(GRID)).max()
    assert asked.compare(second, within=1.01 * largest)
    assert asked.compare(second, within=0.99 * largest).status == "refuted"
    effects = asked.compare(second).effects.set_index("becomes").rows
    assert effects["higher"] == (second.predict(X) > first.predict(X) + 1e-3).sum()


def test_a_network_and_its_export_are_proven_to_agree():
    from skl2onnx import to_onnx

    rows = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    network = MLPClassifier([16, 8], max_iter=20, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(rows, np.where(rows[:, 0] > 0, "a", "b"))
    exported = to_onnx(model, rows[:1])
    assert audit(model, rows).compare(exported)
    change = audit(exported, rows).counterfactual(rows[:1], to="p(a) >= 0.6")
    own = model.predict_proba(np.array([list(change.values())], np.float32))[0, 0]
    assert own == pytest.approx(change.probability) and own >= 0.6 - 1e-6


def test_no_input_meets_where(old):
    assert audit(old, X).compare(curved(), "age > 100").status == "vacuous"


def test_answers_that_cannot_be_matched(old):
    asked = audit(old, X)
    with pytest.raises(InputError, match="class_names"):
        asked.compare(plain(y=np.char.upper(LABELS)))
    with pytest.raises(InputError, match="numbers"):
        asked.compare(plain(kind=MLPRegressor, y=SCORE))
    with pytest.raises(InputError, match="no option"):
        asked.compare(old, encoding="dummies")
    assert asked.compare(plain(y=np.searchsorted(["low", "mid", "top"], LABELS)))


def test_the_report_of_a_comparison(old):
    new = plain(3)
    count = (old.predict(X) != new.predict(X)).sum()
    assert f"changes the answer for {count} of" in audit(old, X).export(compare=new, parts=[])


def test_a_column_that_a_pipeline_drops_can_be_asked_about_and_compared():
    rows = pd.DataFrame(product(range(12), range(6), "fm"), columns=["pay", "debt", "sex"])
    labels = np.where(rows.pay - rows.debt + 3 * (rows.sex == "m") > 5, "yes", "no")
    parts = (StandardScaler(), ["pay", "debt"]), (OneHotEncoder(), ["sex"])
    full, blind = (
        make_pipeline(
            make_column_transformer(*own), MLPClassifier((4,), solver="lbfgs", random_state=0)
        ).fit(rows, labels)
        for own in (parts, parts[:1])
    )
    asked, changed = audit(blind, rows), full.predict(rows) != blind.predict(rows)
    assert asked.inputs == ("pay", "debt") and changed.any()
    assert asked.independent("sex").status == "proven"
    refused = (rows.sex == "f") & (blind.predict(rows) == "no")
    assert (asked.holds("sex = f -> yes").rows == refused).all()
    assert (asked.compare(full).rows == changed).all()
    assert (audit(full, rows).compare(blind).rows == changed).all()
    assert asked.compare(full, where="sex = m and pay >= 11").status == "proven"
    report = asked.export("html", claims=["sex = f -> yes"], independent=["sex"], parts=[])
    assert "Changing sex alone never changes the answer" in report
    policy = {"check": [{"name": "Blind", "independent": "sex"}]}
    (result,) = check(blind, rows, policy, against=full)
    assert result.passed and not result.old.passed
