"""Sparse and oblique tests on tables with categories, whole numbers and gaps."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex.data.schema import Rows, Schema
from pyrulex.methods.distil import linear
from pyrulex.methods.distil.sample import LinearTest, Sample
from pyrulex.tree import Leaf

both = pytest.mark.parametrize("splits", ["sparse", "oblique"])


def staff(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "region": random.choice(["north", "O'Neil", "south"], 1500),
            "age": random.uniform(20, 60, 1500),
            "hours": random.uniform(10, 50, 1500),
        }
    )


def bonus(rows):
    return np.where(rows.age + rows.hours + 25 * (rows.region == "O'Neil") > 80, "yes", "no")


@both
def test_one_sum_takes_numbers_and_a_category(splits, tmp_path):
    tree = pyrulex.extract(bonus, staff(0), max_rules=2, splits=splits, effort=0.02)
    test = staff(1)
    answers = tree.predict(test)
    assert np.mean(answers == bonus(test)) > 0.98
    tree.save(tmp_path / "tree.json")
    assert list(pyrulex.load(tmp_path / "tree.json").predict(test)) == list(answers)
    database = sqlite3.connect(":memory:")
    test.to_sql("staff", database)
    found = database.execute(f"SELECT {tree.export('sql')} FROM staff").fetchall()
    assert [answer for (answer,) in found] == list(answers)


@both
def test_one_sum_takes_categories_alone(splits):
    def majority(rows):
        return (rows == "a").sum(axis=1) >= 2

    values = np.random.default_rng(0).choice(list("abc"), (600, 3))
    X = pd.DataFrame(values, columns=list("xyz"))
    tree = pyrulex.extract(majority, X, "distil", 2, splits, effort=0.02)
    assert list(tree.predict(X)) == list(majority(X))


@both
def test_a_sum_leaves_out_a_weak_number_with_many_gaps(splits):
    def model(rows):
        return np.nan_to_num(rows) @ [1, 1, 0.1] > 0

    random = np.random.default_rng(0)
    X, test = rows = random.normal(size=(2, 1500, 3))
    rows[random.random((2, 1500)) < 0.4, 2] = np.nan
    tree = pyrulex.extract(model, X, max_rules=2, splits=splits, effort=0.02)
    assert np.mean(tree.predict(test) == model(test)) > 0.96


@pytest.mark.parametrize("seed", range(20))
def test_the_search_and_the_rule_agree_on_sums_of_whole_numbers(seed):
    random = np.random.default_rng(seed)
    codes, schema = random.integers(0, 6, (800, 3)).astype(float), Schema.numeric(3)
    weights = random.choice([-1, -0.7, -0.1, 0.2, 0.3, 1], 3)
    wanted = codes @ weights > np.median(codes @ weights) + 0.05
    sample, rows = Sample(schema, codes, wanted.astype(int), 2), np.arange(800)
    sample.standardise(dense=True)
    direction = LinearTest(np.arange(3), weights)
    for test in (
        linear.best_gain_threshold(sample, direction, rows, wanted - 0.5),
        linear.purest_threshold(sample, direction, rows, entropy=True)[0],
    ):
        assert list(test.passes(sample, rows)) == list(wanted)
        above = test.rule(sample, Leaf({1}), Leaf({0})).condition(schema).holds(Rows(schema, codes))
        assert list(above == (weights[0] > 0)) == list(wanted)
