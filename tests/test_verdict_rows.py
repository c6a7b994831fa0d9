"""What a verdict says of the rows of X, against brute force with the model's own predict."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pyrulex import InputError, audit, extract

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

VALUES = {
    "age": range(20, 40),
    "pay": range(0, 200),
    "sex": ["f", "m"],
    "role": ["husband", "single", "wife"],
}


def table(count, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: random.choice(list(own), count) for name, own in VALUES.items()})
    X["role"] = np.where(X.role == "single", X.role, np.where(X.sex == "m", "husband", "wife"))
    X.loc[0, ["age", "pay"]], X.loc[1, ["age", "pay"]] = (20, 0), (39, 199)
    return X


X = table(300, 0)


@pytest.fixture(scope="module")
def model():
    score = X.pay + 30 * (X.sex == "m") - 25 * (X.role == "husband") - abs(X.age - 30) * 4
    columns = make_column_transformer(
        (StandardScaler(), ["age", "pay"]), (OneHotEncoder(), ["sex", "role"])
    )
    network = MLPClassifier([6], solver="lbfgs", max_iter=60, alpha=1, random_state=0)
    labels = np.array(["low", "mid", "top"])[np.digitize(score, [60, 120])]
    return make_pipeline(columns, network).fit(X, labels)


@pytest.fixture(scope="module", params=["network", "black box"])
def asked(request, model):
    given = model if request.param == "network" else lambda rows: model.predict(rows)
    return audit(given, X, favourable="top")


def partners(names):
    """Each row of X with each combination of these features' values."""
    values = pd.DataFrame(product(*(VALUES[name] for name in names)), columns=names)
    return X.drop(columns=names).reset_index().merge(values, how="cross").set_index("index")[[*X]]


def check_pairs(verdict, model, others, names, is_pair=True):
    own, theirs = model.predict(X)[others.index], model.predict(others)
    flips = (own != theirs) & np.asarray(is_pair)
    found = set(zip(others.index[flips], own[flips], theirs[flips], strict=True))
    is_broken = np.isin(X.index, [row for row, *_ in found])
    assert is_broken.any() and (verdict.rows == is_broken).all()
    first, second = verdict.pair
    assert tuple(model.predict(pd.DataFrame([first, second]))) == verdict.labels
    assert verdict.counterexample == X.iloc[first.row].to_dict() and is_broken[first.row]
    if np.ma.is_masked(verdict.rows):  # a black box is not tried on every number
        return
    values = list(X[names].itertuples(index=False, name=None)) if names[1:] else X.get(*names, 0)
    expected = Counter((values[row] if names else None, a, b) for row, a, b in found)
    effects = verdict.effects.to_dict("records")
    assert {(e.get("value"), e["answer"], e["becomes"]): e["rows"] for e in effects} == expected


@pytest.mark.parametrize("names", [["sex"], ["sex", "role"], ["pay"], ["age", "sex"]])
def test_independent_equals_brute_force(asked, model, names):
    verdict = asked.independent(names if names[1:] else names[0])
    check_pairs(verdict, model, partners(names), names)


def test_where_holds_of_both_inputs(asked, model):
    others, where = partners(["age"]), "age < 30 and sex = f"
    is_pair = (others.age < 30) & X.eval("age < 30 and sex == 'f'")[others.index].to_numpy()
    verdict = asked.independent("age", where=where)
    check_pairs(verdict, model, others, ["age"], is_pair)
    assert verdict.counts.relevant == X.eval("age < 30 and sex == 'f'").sum()


def test_an_exchange_changes_all_at_once(asked, model):
    swaps = {"f": "m", "m": "f", "husband": "wife", "wife": "husband"}
    verdict = asked.independent({"sex": ("f", "m"), "role": ("husband", "wife")})
    check_pairs(verdict, model, X.replace(swaps), ["sex", "role"])


def test_monotone_counts_a_row_at_either_end_of_a_pair(asked, model):
    others = partners(["age"])
    rise = others.age - X.age[others.index].to_numpy()
    own, theirs = model.predict(X)[others.index], model.predict(others)
    is_pair = ((rise > 0) & (own == "top")) | ((rise < 0) & (theirs == "top"))
    verdict = asked.monotone("age", "top")
    assert list(verdict.effects) == ["answer", "becomes", "rows"] and verdict.labels[0] == "top"
    check_pairs(verdict, model, others, [], is_pair)


def test_gain_and_loss_need_a_favourable_label(asked, model):
    text, plain = str(asked.independent("sex")), str(audit(model, X).independent("sex"))
    assert "favour sex = m" in text and "(a loss)" in text
    assert "would become" in plain and not any(word in plain for word in ("favour", "gain", "loss"))


def test_sex_is_tied_to_the_role_but_not_to_age(asked):
    assert asked.independent("sex").tied == ("role",)
    assert asked.independent("age").tied == ()
    assert asked.independent({"sex": ("f", "m"), "role": ("husband", "wife")}).tied == ()


def test_a_claim_counts_its_rows_and_leaves_out_invalid_ones(model):
    verdict = audit(model, X, ranges={"age": (22, 39)}).holds("pay > 100 -> top")
    is_relevant = (X.age >= 22) & (X.pay > 100)
    is_broken = is_relevant & (model.predict(X) != "top")
    assert np.array_equal(verdict.rows, is_broken)
    invalid = (X.age < 22).sum()
    assert verdict.counts == (300, invalid, 300 - invalid, is_relevant.sum(), is_broken.sum(), 0)
    example = verdict.counterexample
    assert is_broken[example.row] and example == X.iloc[example.row].to_dict()
    assert verdict.segments and not example.changes
    for segment in verdict.segments:
        assert segment.rate == is_broken[segment.covers(X)].mean() > is_broken.mean()


def test_without_a_breaking_row_the_example_is_a_small_change_of_one(asked, model):
    least = X.pay[(model.predict(X) == "top") & (X.sex == "f")].min()
    verdict = asked.holds(f"sex = f and pay < {least} -> not top")
    example = verdict.counterexample
    assert not verdict.rows.any() and len(example.changes) == 1
    assert example == X.iloc[example.row].to_dict() | example.changes
    assert model.predict(pd.DataFrame([example])) == ["top"] and example["pay"] < least


@pytest.mark.parametrize("where", ["sex = f", "age > 50", "age + pay > 1000"])
def test_a_claim_about_no_pair_is_vacuous(asked, where):
    verdict = asked.independent("sex", where=where)
    assert verdict.status == "vacuous" and not verdict and "no two valid inputs" in verdict.cause
    assert asked.monotone("age", "top", where="age = 25").status == "vacuous"


def test_a_proof_under_where_is_right(model):
    where = "pay <= 5"
    inputs = pd.DataFrame(
        product(VALUES["age"], range(6), *list(VALUES.values())[2:]), columns=[*X]
    )
    assert set(model.predict(inputs)) == {"low"}
    verdict = audit(model, X).independent(["sex", "role", "age"], where=where)
    assert verdict and verdict.counts.relevant == (X.pay <= 5).sum() and verdict.effects.empty


@pytest.mark.parametrize(
    ("feature", "cause"),
    [
        ([], "a list of names"),
        (["sex", "height"], "height"),
        ({"sex": "f"}, "two values"),
        ({"sex": ("f", "x")}, "'x'"),
        ({"sex": ("f", "f")}, "must all differ"),
        ({"pay": (1, 2)}, "more values"),
    ],
)
def test_bad_features_name_the_cause(model, feature, cause):
    with pytest.raises(InputError, match=cause):
        audit(model, X).independent(feature)


@pytest.mark.parametrize("seed", range(3))
def test_a_diagram_gives_the_same_verdicts_as_enumeration(seed):
    random = np.random.default_rng(seed)
    values = {"n": range(6), "sex": VALUES["sex"], "role": VALUES["role"], "k": range(3)}
    grid = pd.DataFrame(product(*values.values()), columns=list(values))
    answers = random.choice(list("abc"), len(grid), p=[0.9, 0.05, 0.05])

    def model(rows):
        return answers[rows.merge(grid.reset_index(), how="left")["index"]]

    rows = pd.concat([grid.sample(30, random_state=seed), grid.iloc[[0, -1, 4, 20, 40, 60, 80]]])
    diagram, swaps = extract(model, rows, method="exact"), {"f": "m", "m": "f", 1: 2, 2: 1}
    both = grid.reset_index().merge(grid.reset_index(), how="cross", suffixes=("", "_"))
    stays = {name: both[name] == both[f"{name}_"] for name in values}
    exchanged = {name: both[name].replace(swaps) == both[f"{name}_"] for name in ("sex", "n")}
    for where, (feature, is_pair) in product(
        ["n >= 0", "n <= 2 and k = 0", "n = 1 and role = single", "n = 3 and sex = f and k = 1"],
        [
            (["sex", "n"], stays["role"] & stays["k"]),
            ("n", stays["role"] & stays["k"] & stays["sex"]),
            (
                {"sex": ("f", "m"), "n": (1, 2)},
                stays["role"] & stays["k"] & exchanged["sex"] & exchanged["n"],
            ),
        ],
    ):
        meets = grid.eval(
            where.replace(" = ", " == "), local_dict={}, resolvers=[{"single": "single", "f": "f"}]
        ).to_numpy()
        pairs = both[
            is_pair & meets[both["index"]] & meets[both.index_] & (both["index"] != both.index_)
        ]
        flips = pairs[answers[pairs["index"]] != answers[pairs.index_]]
        verdict = diagram.independent(feature, where=where)
        assert verdict.status == (
            "refuted" if len(flips) else "proven" if len(pairs) else "vacuous"
        )
        assert np.array_equal(verdict.rows, rows.index.isin(flips["index"]))
        if verdict.pair:
            example = verdict.counterexample
            assert tuple(model(pd.DataFrame(verdict.pair))) == verdict.labels
            assert example == rows.iloc[example.row].to_dict() | example.changes
            assert bool(example.changes) != verdict.rows.any()
    for n in values["n"]:
        verdict, is_broken = diagram.holds(f"n = {n} -> a"), (rows.n == n) & (model(rows) != "a")
        assert np.array_equal(verdict.rows, is_broken)
        if example := verdict.counterexample:
            assert bool(example.changes) != is_broken.any() and example["n"] == n
            assert model(pd.DataFrame([example]))[0] == example.label != "a"
    assert diagram.explain(rows[:1]).main.covers(rows[:1])[0]
