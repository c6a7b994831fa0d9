"""The bounds on the share of affected inputs, against enumeration with the model's own library."""

import numpy as np
import pandas as pd
import pytest
from audit_cases import DUMMIES, FUNCTIONS, HEADS, STEPS, onnx_case, plain_case, sklearn_case

import pyrulex
from pyrulex.auditing import share


def assert_exact(case):
    for name in (name for name in case.X if name not in DUMMIES[1:]):
        rest = [n for n in case.grid if n not in (DUMMIES if name in DUMMIES else [name])]
        grid = case.grid.assign(answer=pd.factorize(case.answers)[0])
        if case.head == "value":
            grid["answer"] = case.answers
        answers = grid.groupby(rest, dropna=False, observed=True).answer
        truth = (answers.transform("max") - answers.transform("min") > 1e-10).mean()
        low, high = case.audit.independent(name).share(timeout=60)
        assert low <= truth <= high, name
        assert high - low < 0.02, name


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_each_activation(activation):
    assert_exact(plain_case(1, activation, "logit"))


@pytest.mark.parametrize("limit", [None, "constraint"])
@pytest.mark.parametrize("head", HEADS)
def test_each_kind_of_answer(head, limit):
    assert_exact(plain_case(len(head), "relu", head, limit=limit, depth=2))


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_pipelines_with_tables_gaps_and_constraints(seed):
    limit = [None, "constraint", "observed"][seed % 3]
    assert_exact(sklearn_case(seed, STEPS[seed], ["logit", "several"][seed % 2], limit=limit))


def test_a_model_in_float32():
    assert_exact(onnx_case(0))


def test_bounds_hold_when_memory_is_short(monkeypatch):
    case = plain_case(3, "tanh", "several", depth=2)
    exact = case.audit.independent("age").share()
    monkeypatch.setattr(share, "_LEAF_NUMBERS", 1)
    low, high = case.audit.independent("age").share()
    assert low <= exact[1]
    assert exact[0] <= high < 1


@pytest.mark.parametrize("steps", ["scaled", "log1p", "bins"])
@pytest.mark.parametrize("name", ["region", "income"])
def test_real_numbers_and_their_gaps_against_a_sample(steps, name):
    case, random = sklearn_case(2, steps, "logit", real=True, gaps=True), np.random.default_rng(0)
    rows = case.grid.sample(3000, replace=True, random_state=0).reset_index(drop=True)
    for real in case.reals:
        rows[real] = random.uniform(case.X[real].min(), case.X[real].max(), len(rows))
    rows.loc[random.random(len(rows)) < case.X.income.isna().mean(), "income"] = np.nan
    values = case.grid[name].drop_duplicates()
    columns = (values.iloc[[k] * len(rows)].set_axis(rows.index) for k in range(len(values)))
    answers = np.array([case.run(rows.assign(**{name: column}))[0] for column in columns])
    sampled = (answers != answers[0]).any(axis=0).mean()
    low, high = case.audit.independent(name).share(timeout=0.3)
    assert low - 0.03 <= sampled <= high + 0.03
    assert high - low < 0.5


@pytest.mark.parametrize(("constraint", "truth"), [(None, 0.3), ("x <= 0.5", 0.2), ("flag", 0)])
def test_a_known_volume(constraint, truth):
    """The answer is x + 0.3 flag > 0.7, so the flag matters for x from 0.4 to 0.7."""
    X = pd.DataFrame({"x": [0, 0.5, 1], "flag": [False, True, True]})
    model = pyrulex.Network.from_layers([[[1], [0.3]]], [[-0.7]], ["sigmoid"])
    low, high = pyrulex.audit(model, X, constraint).independent("flag").share()
    assert low <= truth <= high < low + 1e-6
