"""What a result says of itself is true, and stays the same when it is saved."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier
from support import ROOT, swipl

import pyrulex
from pyrulex import InputError, extract
from pyrulex.constraints import TRUE
from pyrulex.methods.exact.any_model import extract_labelled
from pyrulex.methods.surrogate.omissions import find_omissions
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.models import as_model

FILES = ROOT / "tests" / "files"
OLD = json.loads((FILES / "v1_expected.json").read_text())
BITS = pd.DataFrame(product([0, 1], repeat=7), columns=list("abcdefg"))
RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "pay": RANDOM.random(1000),
        "sex": RANDOM.choice(["f", "m"], 1000),
        "shoe": RANDOM.random(1000),
    }
)


def parity(rows):
    return np.asarray(rows).sum(axis=1) % 2


def hiring(rows):
    return np.where(rows.pay + 0.1 * (rows.sex == "m") > 0.5, "yes", "no")


def reopened(result, folder):
    result.save(folder / "rules.json")
    return pyrulex.load(folder / "rules.json")


def test_an_exact_claim_states_its_ranges():
    X = pd.DataFrame(product(range(20, 41), range(3)), columns=["age", "kids"])
    diagram = extract(lambda rows: rows.age >= 30, X)
    assert diagram.guarantee.inputs.ranges == (("age", 20, 40), ("kids", 0, 2))
    for result in (diagram, diagram.to_ruletree()):
        assert result.guarantee.kind == "exact"
        assert "age from 20 to 40; kids from 0 to 2" in str(result)


@pytest.mark.parametrize("seed", range(6))
def test_coverage_and_overlap_equal_enumeration(seed):
    random = np.random.default_rng(seed)
    weights, X = random.normal(size=7), BITS.sample(30, random_state=seed)
    model = parity if seed == 0 else lambda rows: np.asarray(rows) @ weights > weights.sum() / 2
    summary = extract(model, X, constraint="a -> b").summary
    hits = sum(rule.covers(BITS[BITS.a <= BITS.b]).astype(int) for rule in summary.rules)
    assert summary.coverage.inputs == (hits > 0).sum()
    assert summary.coverage.overlap == (hits.max() > 1) == ("overlap" in summary.closing)
    assert ("all 96 valid" if hits.all() else f"{(hits > 0).sum()} of the 96") in summary.closing


@pytest.mark.parametrize("options", [{}, {"method": "distil", "max_rules": 50}])
def test_a_long_table_is_the_same_after_saving(options, tmp_path):
    X = PEOPLE[["pay", "shoe"]] if options else BITS[::-1][:100]
    model = (lambda rows: (rows.pay * 60).astype(int) % 2) if options else parity
    result = extract(model, X, **options)
    loaded = reopened(reopened(result, tmp_path), tmp_path)
    assert len(result.table()) > 40
    pd.testing.assert_frame_equal(loaded.table(), result.table())
    assert (loaded.export("csv"), str(loaded)) == (result.export("csv"), str(result))
    assert loaded.guarantee == result.guarantee


def test_a_tree_names_what_it_leaves_out_and_explains_only_itself(tmp_path):
    tree = extract(hiring, PEOPLE, max_rules=2)
    ((name, share),) = tree.guarantee.omissions.shares
    flips = hiring(PEOPLE.assign(sex="f")) != hiring(PEOPLE.assign(sex="m"))
    assert (name, share) == ("sex", pytest.approx(flips.mean(), abs=0.02))
    assert "The rules leave out sex, but changing it alone changes the answer" in str(tree)
    assert f"for {share:.1%} of" in str(tree)
    wrong = tree.predict(PEOPLE) != hiring(PEOPLE)
    row = PEOPLE[wrong].iloc[0]
    assert "explains the tree" in str(tree.explain(row))
    assert tree.explain(row) in list(tree.rules())
    for result in (tree, reopened(tree, tmp_path)):
        reason = result.explain(row, model=hiring)
        assert reason.model_label == hiring(PEOPLE[wrong])[0] != reason.label
        assert "answer differs" in str(reason)
        assert result.explain(PEOPLE[~wrong].iloc[0], model=hiring).differs is False


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_checks_ask_the_model_and_not_our_copy(monkeypatch):
    X = BITS.to_numpy()
    model = MLPClassifier((4,), solver="lbfgs", random_state=0).fit(X, X[:, 0] & X[:, 1])
    right, copy = extract(model, X), as_model(model, X, discrete=True)
    assert right.verify()
    assert not replace(right, nodes=replace(right.nodes, roots=right.nodes.roots[::-1])).verify()
    first, *rest = copy.network.layers
    layers = (replace(first, weights=first.weights[::-1]), *rest)
    corrupted = replace(copy, network=replace(copy.network, layers=layers), ask_scores=None)
    wrong = extract_labelled(corrupted, None, None)
    errors = (wrong.predict(X) != model.predict(X)).sum()
    assert errors
    assert not wrong.verify()
    monkeypatch.setattr("pyrulex.results.result.as_model", lambda *_, **__: corrupted)
    assert not wrong.verify(model)
    assert wrong.compare(model).count == errors
    assert wrong.fidelity(model, X) == 1 - errors / len(X)


@pytest.mark.parametrize("method", ["exact", "distil"])
@pytest.mark.parametrize("basis", ["weights", "mismatch"])
def test_a_result_says_whose_answers_it_stands_on(basis, method, monkeypatch, tmp_path):
    def adapted(*args, **options):
        model = as_model(*args, **options)
        return replace(model, view=replace(model.view, basis=basis, cause="a cause"))

    monkeypatch.setattr("pyrulex.extraction.request.as_model", adapted)
    result = extract(lambda rows: rows.a > 0, BITS, method=method)
    text = str(reopened(result, tmp_path))
    assert "a cause" in text
    assert ("was not run" in text) == (basis == "weights") != ("itself was asked" in text)
    assert ("to the model" in text or "with the model" in text) == (basis == "mismatch")
    if result.exact:
        assert ("was not run" in str(result.verify())) == (basis == "weights")


@pytest.mark.parametrize("name", OLD)
def test_version_1_opens_whole_and_saves_as_version_3(name, tmp_path):
    old, loaded = OLD[name], pyrulex.load(FILES / f"{name}_v1.json")
    # Version 1 counted a node for each value of an ordinal; now a threshold is one node.
    text = old["text"].replace("has 17 nodes", "has 13 nodes") if name == "cover" else old["text"]
    text = text.replace(" by distil", ', fitted by the method "distil"')
    text = text.replace(", with 3 terms in all tests", ". Their tests have 3 terms in all")
    for result in (loaded, reopened(loaded, tmp_path)):
        assert result.predict(old["rows"]).tolist() == old["answers"]
        assert set(text.splitlines()) <= set(str(result).splitlines())
        assert all(f.lenient for f in result.schema.features if f.kind == "boolean")
    assert json.loads((tmp_path / "rules.json").read_text())["version"] == 3


@pytest.mark.parametrize(("off", "other"), [(0, -1), (-1, 0)])
def test_a_saved_flag_takes_only_its_own_numbers(off, other, tmp_path):
    X = pd.DataFrame({"a": [off, 1]})
    loaded = reopened(extract(lambda rows: np.where(rows.a > 0, "on", "off"), X), tmp_path)
    with pytest.raises(InputError, match="not one of"):
        loaded.predict([[other]])
    printed = swipl(
        f"load_diagram('{tmp_path / 'rules.json'}', D), bdd_evaluate(D, [{off}], A),"
        f"bdd_evaluate(D, [false], A), catch(bdd_evaluate(D, [{other}], _), error(E, _), true),"
        "print(A-E)"
    )
    assert printed.startswith("[off]-pyrulex_input(unknown_value(a,")


def test_the_table_of_a_diagram_without_rows_is_the_same_after_saving(tmp_path):
    network = pyrulex.Network.from_layers([np.arange(3, 13)[:, None]], [[0]], ["threshold"])
    diagram = pyrulex.extract_bdd(network)
    assert len(diagram.table()) > 40
    assert reopened(diagram, tmp_path).export("csv") == diagram.export("csv")


def test_a_wide_table_costs_few_questions():
    X, asked = np.random.default_rng(0).random((200, 400)), []
    model = as_model(lambda rows: asked.append(len(rows)) or rows[:, 0] > 0.5, X)
    found = find_omissions(Problem(model, X, TRUE, np.random.default_rng(0)), used=["x0"])
    assert sum(asked) < 45_000
    assert (found.shares, found.absent) == ((), 399)
    assert 0 < found.tried < found.absent
