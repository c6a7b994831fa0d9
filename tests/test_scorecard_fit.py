"""The fit of a scorecard: what it finds, its budget, and awkward tables."""

import numpy as np
import pandas as pd
import pytest

from pyrulex import extract
from pyrulex.constraints import MISSING, OTHER, var
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.methods.scorecard import core, sample
from pyrulex.methods.scorecard.atoms import Atoms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SIZES = ["xs", "s", "m", "l", "xl", "xxl"]


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    monkeypatch.setattr(sample, "_POOL", 10_000)
    monkeypatch.setattr(sample, "_ROWS", 3000)
    monkeypatch.setattr(core, "_ROUNDS", 15)


def table(count=1500, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, count),
            "x": random.normal(size=count),
            "noise": random.normal(size=count),
            "job": random.choice(list("abcde"), count),
            "on": random.random(count) < 0.4,
            "debt": np.where(random.random(count) < 0.2, np.nan, random.random(count) * 100),
            "size": pd.Categorical(random.choice(SIZES, count), SIZES, ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, count), "D"),
        }
    )


def planted(X):
    return (
        0.2 * np.maximum(X["age"] - 40, 0)
        + 4 * (X["job"] == "b")
        - 5 * (X["on"] & (X["x"] > 0))
        - 1.5
    ).to_numpy()


def tangled(X):
    rank = X["size"].map(SIZES.index).astype(float)
    return (
        np.sin(2 * X["x"]) * X["age"] / 30
        + np.cos(rank)
        + X["job"].isin(["a", "c"]) * X["noise"]
        + X["debt"].fillna(150) / 70 * (rank > 2)
        - X["on"]
    ).to_numpy()


def fitted(model, X, budget=10, **options):
    return extract(model, X, "scorecard", max_conditions=budget, holdout=0, **options)


def agreement(card, model, X):
    return np.mean(card.predict(X) == np.asarray(model(X)))


def unexplained(card, model, X):
    wanted = np.asarray(model(X))
    return np.mean(((card.predict(X) - wanted) / np.ptp(wanted)) ** 2) / np.var(
        wanted / np.ptp(wanted)
    )


def printed_conditions(card):
    """Count from the terms' words alone."""
    count = 0
    for term in card.card.terms:
        slope, _, tests = term.worded(card.schema).partition("if ")
        count += bool(slope) + bool(tests)
        count += sum(map(tests.count, (" and ", " or ", ", ")))
    return count


def test_a_planted_regression_is_recovered():
    card = fitted(planted, table(), 4, output="value")
    assert set(card.card.features) == {"age", "job", "on", "x"}
    assert unexplained(card, planted, table(seed=1)) < 0.01
    points = {term.features: term.points[0] for term in card.card.terms}
    assert points["age",] == pytest.approx(0.2, rel=0.1)
    assert abs(points["job",]) == pytest.approx(4, rel=0.1)


def test_planted_classes_are_recovered():
    def model(X):
        return np.where(planted(X) > 0, "yes", "no")

    assert agreement(fitted(model, table()), model, table(seed=1)) > 0.98


@pytest.mark.parametrize("budget", [1, 2, 5, 40])
@pytest.mark.parametrize("edges", [None, [0], [-0.5, 1]])
def test_the_budget_holds_as_printed(budget, edges):
    def model(X):
        return tangled(X) if edges is None else np.digitize(tangled(X), edges)

    card = fitted(model, table(), budget, output="label" if edges else "value")
    assert budget / 2 <= printed_conditions(card) == card.condition_count <= budget


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("debt", lambda X: X["debt"].isna()),
        ("debt", lambda X: X["debt"].isna() | (X["debt"] > 70)),
        ("size", lambda X: X["size"].isin(["m", "l", "xl"])),
        ("day", lambda X: X["day"] > pd.Timestamp("2024-02-10")),
        ("on", lambda X: ~X["on"]),
    ],
)
def test_each_kind_of_feature_gets_its_term(name, model):
    card = fitted(model, table(), 2)
    assert name in card.card.features
    assert agreement(card, model, table(seed=1)) > 0.97


def test_constant_columns_get_no_points():
    X = table()[["x"]].assign(same=3.5, word="a", never=False, empty=np.nan)
    assert fitted(lambda X: X["x"] > 0.5, X).card.features == ("x",)


@pytest.mark.parametrize(("answer", "output"), [("no", "label"), (1, "label"), (0.123456, "value")])
def test_a_constant_model_has_no_terms(answer, output):
    card = fitted(lambda X: np.full(len(X), answer), table(), output=output)
    assert not card.card.terms
    assert set(card.predict(table(seed=1))) == {answer}


def test_a_table_of_constants_has_no_terms():
    X = pd.DataFrame({"a": [2.5] * 40, "b": ["x"] * 40})
    card = fitted(lambda X: X["a"] * 0 + 7, X, output="value")
    assert not card.card.terms
    assert set(card.predict(X)) == {7}


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_handful_of_rows(count):
    def model(X):
        return X["x"] > 0

    X = table(count)[["x", "job"]]
    assert agreement(fitted(model, X), model, X) == 1


def test_a_category_of_many_values():
    def model(X):
        return (X["shop"] == "s7") | (X["x"] > 1)

    X = table(4000)[["x"]].assign(shop=[f"s{k}" for k in range(2000)] + ["s7", "s8"] * 1000)
    card = fitted(model, X, 5)
    assert card.condition_count <= 5
    assert agreement(card, model, X) > 0.99


@pytest.mark.parametrize(("unit", "offset"), [(1e-7, 0), (1e-30, 0), (1e30, 0), (1, 1e9)])
def test_one_feature_of_any_size(unit, offset):
    def value(X):
        return np.maximum((X["x"] - offset) / unit, 0)

    def label(X):
        return value(X) > 0.5

    X = table()[["x"]] * unit + offset
    assert unexplained(fitted(value, X, 3, output="value"), value, X) < 0.01
    assert agreement(fitted(label, X, 3), label, X) > 0.98


@pytest.mark.parametrize(("unit", "offset"), [(1, 1e9), (1e-12, 0), (1e15, 0), (1e-3, -5e4)])
def test_a_regression_of_any_size(unit, offset):
    def model(X):
        return planted(X) * unit + offset

    assert unexplained(fitted(model, table(), 6, output="value"), model, table(seed=1)) < 0.01


def test_only_valid_rows_shape_the_card():
    valid = (var("age") <= 50) | (var("job") != "b")

    def model(X):
        return np.where((X["age"] > 50) & (X["job"] == "b"), 1000, planted(X))

    X = table().query("age <= 50 or job != 'b'")
    assert unexplained(fitted(model, X, 6, output="value", constraint=valid), model, X) < 0.01


def test_the_seed_decides_the_card():
    first, again, other = (
        fitted(tangled, table(), output="value", random_state=seed).card for seed in (3, 3, 4)
    )
    assert first == again != other


@pytest.fixture(scope="module")
def atoms_and_codes():
    schema = Schema(
        (
            Feature("real", missing=True),
            Feature("whole", "integer"),
            Feature("day", time="date"),
            Feature("job", "category", ("a", "b", "c", OTHER, MISSING)),
            Feature("size", "category", (*SIZES, OTHER, MISSING), ranked=True),
            Feature("grade", "ordinal", (1, 2, 5, 9)),
            Feature("stars", "ordinal", (1, 2, 3, 4), missing=True),
            Feature.boolean("on"),
        )
    )
    random = np.random.default_rng(0)
    columns = [
        np.where(random.random(300) < 0.1, np.nan, random.normal(50, 9, 300)),
        random.integers(-5, 6, 300),
        random.integers(19_000, 19_010, 300),
        *(random.choice(feature.cell_codes, 300) for feature in schema.features[3:]),
    ]
    codes = np.column_stack(columns).astype(float)
    return Atoms(schema, codes), codes


@pytest.mark.parametrize("power", [1, 2])
def test_sums_equal_those_of_the_columns(atoms_and_codes, power):
    atoms, codes = atoms_and_codes
    vectors = np.random.default_rng(1).normal(size=(len(codes), 3))
    columns = np.array([atoms.column(k) for k in range(len(atoms))])
    assert np.allclose(atoms.sums(vectors, squared=power == 2), columns**power @ vectors)


def test_an_atom_prints_as_one_condition_with_its_column(atoms_and_codes):
    atoms, codes = atoms_and_codes
    rows = Rows(atoms.schema, codes)
    assert set(atoms.feature) == set(range(len(atoms.schema)))
    for k in range(len(atoms)):
        if atoms.sign[k]:
            wanted = atoms.slope(k).units(rows) / atoms.spread[atoms.feature[k]]
        else:
            wanted = atoms.condition(k).holds(rows)
            assert not any(joint in str(atoms.condition(k)) for joint in (", ", " or ", " and "))
        assert np.allclose(atoms.column(k), wanted)
