"""Every rule, reason, counterfactual and count, confirmed against the model by enumeration."""

from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import OWN_CASES, all_rows, assert_prime, assert_prime_cover

from pyrulex import InputError, LimitError, Network, extract, extract_bdd
from pyrulex.constraints import at_most, observed, var

DOMAINS = {
    "colour": ["blue", "green", "red", "None"],
    "size": [1, 2, 3, 4],
    "wet": [False, True],
    "shape": ["O'Neil", "<b>", "?"],
    "only": ["one"],
    "hot": [False, True],
}
SPACE = pd.DataFrame(product(*DOMAINS.values()), columns=list(DOMAINS))


def numbers(table):
    parts = [table[name].to_numpy()[:, None] == np.array(DOMAINS[name], object) for name in DOMAINS]
    return np.hstack(parts).astype(float)


def pairs_seen(rows):
    valid = np.ones(len(SPACE), bool)
    for a, b in product(DOMAINS, repeat=2):
        seen = set(zip(rows[a], rows[b], strict=True))
        valid &= [pair in seen for pair in zip(SPACE[a], SPACE[b], strict=True)]
    return valid


@pytest.fixture(scope="module", params=range(6))
def case(request):
    random = np.random.default_rng(request.param)
    labels = np.array([["low", "high"], [2, 5, 7], list("abcd")][request.param % 3])
    first, second = random.normal(size=(16, 5)), random.normal(size=(5, len(labels)))

    def model(table):
        return labels[(np.tanh(numbers(table) @ first) @ second).argmax(axis=1)]

    rows = pd.concat([SPACE.sample(14, random_state=request.param), SPACE.iloc[::47]])
    rows = pd.concat([rows, SPACE.iloc[[0, 65, 130, 191]]])
    wet_hot = (SPACE.wet & SPACE.hot).to_numpy()
    constraint, valid = [
        (None, np.ones(len(SPACE), bool)),
        (["observed", "not (wet and hot)"], pairs_seen(rows) & ~wet_hot),
    ][request.param // 3]
    diagram = extract(model, rows, "exact", constraint=constraint)
    space = SPACE[valid].reset_index(drop=True)
    return SimpleNamespace(d=diagram, model=model, valid=valid, space=space, y=model(space))


def test_predictions_and_counts(case):
    assert np.array_equal(case.d.valid(SPACE), case.valid)
    assert np.array_equal(case.d.predict(case.space), case.y)
    assert case.d.valid_count == len(case.space)
    assert case.d.verify()
    assert case.d.sift().compare(case.d).count == 0
    chosen = (case.space["size"] > 2) & (case.space.colour != "red")
    for label in case.d.outputs:
        assert case.d.count(label) == (case.y == label).sum()
        assert case.d.count(label, "size > 2 & colour != red") == (case.y[chosen] == label).sum()


def test_rules_of_all_inputs(case):
    rules = list(case.d.rules())
    for label in case.d.outputs:
        assert_prime_cover([r for r in rules if r.label == label], case.space, case.y == label)


def test_rules_of_rows(case):
    rows = case.space.iloc[::3]
    rules = list(case.d.rules(rows))
    covered = np.array([rule.covers(rows) for rule in rules])
    assert covered.any(axis=0).all()
    assert [rule.support for rule in rules] == sorted(covered.sum(axis=1), reverse=True)
    for rule, own in zip(rules, covered, strict=True):
        assert_prime(rule, case.space, case.y == rule.label)
        assert (covered.sum(axis=0)[own] == 1).any()


def test_reasons_counterfactuals_and_robustness(case):
    for i in range(0, len(case.space), 7):
        row = case.space.iloc[i]
        reason = case.d.explain(row)
        assert (reason.label, reason.covers(row)[0]) == (case.y[i], True)
        assert_prime(reason, case.space, case.y == case.y[i])
        distance = (case.space != row).sum(axis=1).to_numpy(float)
        others = case.y != case.y[i]
        assert case.d.robustness(row) == distance[others].min(initial=np.inf)
        target = case.d.outputs[0]
        for options, allowed in [
            ({"fixed": ["colour"]}, others & (case.space.colour == row.colour)),
            ({"to": target}, case.y == target),
        ]:
            found = case.d.counterfactual(row, **options)
            assert (found is None) == (not allowed.any())
            if found is not None:
                (index,) = np.flatnonzero((case.space == pd.Series(found)).all(axis=1))
                assert allowed[index]
                assert found.label == case.y[index]
                assert len(found.changes) == distance[index] == distance[allowed].min()


def test_influence(case):
    for name, share in case.d.influence().items():
        rest = [other for other in DOMAINS if other != name]
        outcomes = case.space.assign(y=case.y).groupby(rest).y.transform("nunique")
        assert share == pytest.approx((outcomes > 1).mean())


def test_influence_where_no_truth_table_fits():
    weights = np.r_[2, 1, -1, np.zeros(37)][:, None]
    diagram = extract_bdd(Network.from_layers([weights], [[-1]]), "not (x1 and x2)")
    shares = diagram.influence()
    assert [shares[name] for name in ("x0", "x1", "x2", "x9")] == pytest.approx(
        [2 / 3, 0, 1 / 3, 0]
    )


def test_properties(case):
    for label, colour, size in product(case.d.outputs, ["red", "None"], [1, 4]):
        verdict = case.d.holds(f"colour = {colour} and size = {size} -> {label}")
        chosen = (case.space.colour == colour) & (case.space["size"] == size)
        assert bool(verdict) == (chosen.any() and (case.y[chosen] == label).all())
        assert (verdict.status == "vacuous") == (not chosen.any())
        if chosen.any() and not verdict:
            row = verdict.counterexample
            assert (row["colour"], row["size"]) == (colour, size)
            assert case.d.predict(row)[0] != label


def test_compare_with_a_diagram_and_a_model(case):
    tree = DecisionTreeClassifier(max_depth=2).fit(numbers(case.space), case.y)

    def rival(table):
        return tree.predict(numbers(table))

    backwards = extract(rival, SPACE, "exact", order=list(DOMAINS)[::-1])
    for other in (backwards, rival):
        comparison = case.d.compare(other)
        assert comparison.count == (rival(case.space) != case.y).sum()
        assert comparison.total == len(case.space)
        if comparison.count:
            row = pd.DataFrame([comparison.example])
            assert rival(row) != case.model(row)


def test_queries_on_several_independent_outputs():
    network = Network.from_layers([[[1, 1], [1, 0], [0, -1]]], [[-1, 0]], outputs=["both", "other"])
    diagram = extract_bdd(network)
    assert str(diagram.explain([1, 1, 1], "both")) == "if x0 and x1 then both"
    assert str(diagram.explain([0, 1, 1])) == "if not x0 and x2 then not both, not other"
    assert diagram.counterfactual([0, 1, 1], fixed=["x0"]).changes == {"x2": False}
    assert diagram.holds("both -> other")


def test_a_threshold_network_with_its_table():
    table = pd.read_csv(OWN_CASES / "votes.csv")
    diagram = extract(OWN_CASES / "votes.json", table, constraint=observed & at_most(12))
    valid = table[diagram.valid(table)]
    assert np.array_equal(diagram.predict(valid), valid.party == "republican")
    assert diagram.verify()
    assert "proven rules cover all" in str(diagram)


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu", "threshold"])
def test_bounds_settle_blocks_without_changing_the_result(activation):
    random = np.random.default_rng(3)
    weights = [random.normal(size=shape) for shape in pairwise([18, 6, 3])]
    weights[0][:3] *= 30
    network = Network.from_layers(weights, [np.ones(6), np.zeros(3)], [activation, "softmax"])
    rows = (np.arange(1 << 18)[:, None] >> np.arange(18) & 1).astype(float)
    labelled = []
    diagram = extract(network, rows[[0, -1]], "exact", progress=lambda _, n: labelled.append(n))
    assert labelled[-1] < len(rows)
    assert np.array_equal(diagram.predict(rows), network.forward(rows).argmax(axis=1))


def test_bounds_reach_spaces_too_large_to_enumerate():
    weights = np.r_[100, 50, np.full(68, 0.01)][:, None]
    network = Network.from_layers([weights], [[-120]], ["sigmoid"])
    diagram = extract(network, np.eye(70), "exact")
    assert diagram.count(1) == 2**68
    assert [str(rule) for rule in diagram.rules() if rule.label] == ["if x0 and x1 then 1"]
    with pytest.raises(LimitError, match=f"{2**70:,}"):
        extract(lambda rows: rows[:, 0] > 0, np.eye(70), "exact")


def test_the_model_itself_decides_near_the_boundary():
    """In float32, 1 + 1e-9 is 1."""
    from sklearn.neural_network import MLPClassifier

    rows = all_rows(2).astype(np.float32)
    model = MLPClassifier((1,), "identity", max_iter=1)
    model.partial_fit(rows, [0, 0, 1, 1], classes=[0, 1])
    model.coefs_ = [np.float32([[1], [1e-9]]), np.float32([[1]])]
    model.intercepts_ = [np.float32([-1]), np.float32([0])]
    assert np.array_equal(extract(model, rows, "exact").predict(rows), model.predict(rows))


def test_degenerate_models():
    constant = extract(lambda rows: np.zeros(len(rows), int), SPACE, "exact", class_names="ab")
    assert [str(rule) for rule in constant.rules()] == ["if true then a"]
    assert [str(rule) for rule in constant.rules(SPACE)] == ["if true then a"]
    assert constant.count("b") == 0
    assert constant.counterfactual(SPACE.iloc[0]) is None
    assert constant.explain(SPACE.iloc[0]).conditions == ()
    assert set(constant.influence().values()) == {0}
    single = extract(lambda rows: rows[:, 0] > 2, np.arange(5)[:, None], "exact")
    assert [str(rule) for rule in single.rules()] == [
        "if x0 <= 2 then false",
        "if x0 >= 3 then true",
    ]


def test_a_label_that_the_rows_never_get_is_kept():
    diagram = extract(lambda rows: rows.sum(axis=1).astype(int), np.eye(3), "exact")
    assert {label: diagram.count(label) for label in diagram.outputs} == {0: 1, 1: 3, 2: 3, 3: 1}


@pytest.mark.parametrize(
    ("cell", "message"), [(np.nan, "missing"), (None, "missing"), ("pink", "'pink' is not one of")]
)
def test_missing_and_unseen_values(cell, message):
    diagram = extract(lambda rows: rows.wet, SPACE, "exact")
    rows = SPACE[:3].astype(object)
    rows.loc[2, "colour"] = cell
    with pytest.raises(InputError, match=f"row 2, column 'colour'.*{message}"):
        diagram.predict(rows)


def test_what_exact_cannot_do_is_named():
    with pytest.raises(InputError, match=r"'x0'.*distil"):
        extract(lambda rows: rows[:, 0] > 0, [[0.5], [1.5]], "exact")
    with pytest.raises(InputError, match="no value 'pink'"):
        extract(lambda rows: rows.wet, SPACE, "exact", constraint=var("colour") == "pink")
