"""The benchmark's search refutes rules that are a little too wide, and no true rule."""

import numpy as np
import pandas as pd
import pytest

from experiments.rule_search import counterexample
from pyrulex.constraints import var
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.results.rule import IfThen

NUMBERS = [f"n{i}" for i in range(8)]
SCHEMA = Schema(
    (*map(Feature, [*NUMBERS, "x", "age"]), Feature("colour", "category", tuple("rgb")))
)
RNG = np.random.default_rng(0)
PEAK = RNG.uniform(0.1, 0.9, len(NUMBERS))
X = pd.DataFrame(RNG.random((200, 9)), columns=[*NUMBERS, "x"]).assign(
    age=np.resize(np.arange(101), 200), colour=RNG.choice(list("rgb"), 200)
)


class Tent:
    """It says "on" where x + age / 100 > 1, but only near a peak inside the other numbers."""

    classes_ = ("off", "on")

    def score(self, rows):
        away = np.abs(rows[NUMBERS].to_numpy() - PEAK).sum(axis=1) + (rows["colour"] != "g")
        return (rows["x"] + rows["age"] / 100 - 1 - away).to_numpy()

    def predict_proba(self, rows):
        return 1 / (1 + np.exp(np.outer(self.score(rows), [1, -1])))

    def predict(self, rows):
        return np.where(self.score(rows) > 0, "on", "off")


def rule(*conditions):
    return IfThen(tuple(condition.resolve(SCHEMA) for condition in conditions), "off", SCHEMA)


@pytest.mark.parametrize(
    "wide",
    [rule(var("x") < 0.502, var("age") <= 50), rule(var("x") <= 0.499, var("age") < 51.5)],
    ids=str,
)
def test_a_rule_that_is_a_little_too_wide_is_refuted(wide):
    found = pd.DataFrame([counterexample(Tent(), X, wide)])
    assert wide.covers(found)[0] and Tent().predict(found)[0] == "on"
    assert found["age"][0] % 1 == 0


@pytest.mark.parametrize(
    "true", [rule(var("x") <= 0.499, var("age") < 51), rule(var("colour") != "g")], ids=str
)
def test_a_true_rule_is_not(true):
    assert counterexample(Tent(), X, true, restarts=1) is None
