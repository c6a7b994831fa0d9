"""Proven rules as a result, against the real model on every input of a small space."""

import itertools
import json
import pickle
import sqlite3
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pyrulex
from pyrulex import InputError, LimitError, UndecidedError, engine
from pyrulex._util.deadline import Budget
from pyrulex.auditing import rule_boxes
from pyrulex.auditing import rules as joining
from pyrulex.cli import main
from pyrulex.constraints import all_of

VALUES = {"age": range(20, 32), "debt": range(5), "job": ["a", "b", "O'c"], "town": ["x", "y"]}
ALL = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
X = ALL.sample(250, random_state=0).reset_index(drop=True)


def trained(network=MLPClassifier, target=None):
    score = (X.age - 25) / 3 - X.debt + 2 * (X.job == "a") + (X.town == "x")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "debt"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "town"]),
    )
    labels = np.array(["low", "mid", "top"])[np.digitize(score, [-1.5, 0.7])]
    model = make_pipeline(
        columns, network(hidden_layer_sizes=(6,), solver="lbfgs", max_iter=60, random_state=0)
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, target(score) if target else labels)


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def audited(model):
    return pyrulex.audit(model, X)


@pytest.fixture(scope="module", params=[None, "debt <= 3 or town = x"])
def made(request, model):
    """A result, and by its listed rules alone, which of all inputs are valid and covered."""
    options = {"max_rules": 4, "timeout": 1, "constraint": request.param}
    result = pyrulex.extract(model, X, "proven", **options)
    valid = ((ALL.debt <= 3) | (ALL.town == "x") | (request.param is None)).to_numpy()
    covered = valid & np.any([rule.covers(ALL) for rule in result.rules()], axis=0)
    assert 0 < covered.sum() < valid.sum()
    return result, valid, covered


def wanted(model, covered):
    return np.where(covered, model.predict(ALL), None).tolist()


def test_answers_and_counts_are_those_of_the_model_where_a_rule_applies(model, made):
    result, valid, covered = made
    assert result.guarantee.kind == "proven" and len(list(result.rules())) <= 4
    assert (result.covers(ALL) == covered).all()
    assert result.predict(ALL, otherwise=None).tolist() == wanted(model, covered)
    assert (result.predict(ALL, otherwise=model) == model.predict(ALL)).all()
    assert (result.valid_count, result.undecided_count) == (valid.sum(), (valid & ~covered).sum())
    for label in model.classes_:
        assert result.count(label) == wanted(model, covered).count(label)
    for rule in result.rules():
        assert set(model.predict(ALL[valid & rule.covers(ALL)])) == {rule.label}
        assert rule.support == (rule.covers(X) & result.valid(X)).sum()
        assert str(rule) in str(result)
    assert [r.support for r in result.rules(ALL)] == [
        (valid & r.covers(ALL)).sum() for r in result.rules()
    ]
    assert result.verify()
    tree = result.to_ruletree()
    assert tree.predict(ALL, otherwise=None).tolist() == wanted(model, covered)


def test_an_undecided_row_has_no_answer_or_reason(made):
    result, valid, covered = made
    row = ALL[valid & ~covered].head(1)
    for ask in (result.predict, result.explain, result.counterfactual, result.evaluate):
        with pytest.raises(UndecidedError):
            ask(row)
    for k, reason in zip(np.flatnonzero(covered), result.explain_all(ALL[covered]), strict=True):
        assert reason in result.listed_rules() and reason.covers(ALL)[k]
    for k in np.flatnonzero(covered)[::20]:
        reason = result.explain(ALL.iloc[[k]], output="mid")
        assert covered[valid & reason.covers(ALL)].all()


def test_rows_outside_what_x_shows_are_not_covered(made):
    result, _, covered = made
    rows = ALL[covered]
    for change in ({"age": 32}, {"age": 19}, {"age": 25.5}, {"job": "new"}, {"debt": np.nan}):
        changed = rows.assign(**change)
        assert not result.covers(changed).any()
        assert set(exported_python(result, changed)) == {None}
        assert set(exported_sql(result, changed)) == {None}


def exported_python(result, rows):
    space = {}
    exec(result.export("python"), space)
    return [space["predict"](row) for row in rows.to_dict("records")]


def exported_sql(result, rows):
    connection = sqlite3.connect(":memory:")
    rows.to_sql("t", connection, index=False)
    answers = connection.execute(f"SELECT {result.export('sql')} FROM t").fetchall()
    connection.close()
    return [answer for (answer,) in answers]


def test_exports_answer_just_the_covered_inputs(model, made, tmp_path):
    result, _, covered = made
    assert exported_python(result, ALL) == exported_sql(result, ALL) == wanted(model, covered)
    facts = "".join(
        f"row([age = {a}, debt = {d}, job = {json.dumps(j)}, town = {t}]).\n"
        for a, d, j, t in ALL.to_numpy()
    )
    (tmp_path / "r.pl").write_text(result.export("prolog") + facts)
    goal = "forall(row(R), ((predict(R, A) -> true ; A = 'None'), writeln(A)))"
    command = [engine.swipl_path(), "-q", "-g", goal, "-t", "halt", tmp_path / "r.pl"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.split() == list(map(str, wanted(model, covered)))
    assert len(result.table()) == result.export("csv").count("\n") - 1 == len(list(result.rules()))
    assert result.export("dot").count("dashed") == len(list(result.rules()))
    assert all("not covered" in result.export(form) for form in ("dot", "svg", "html"))


def test_verdicts_never_rest_on_an_undecided_input(model, made):
    result, valid, covered = made
    answers = model.predict(ALL)
    statuses = set()
    for label, age, debt in itertools.product(model.classes_, (20, 25, 31), (0, 4)):
        inside = valid & (ALL.age == age) & (ALL.debt == debt)
        refuted = (answers[inside & covered] != label).any()
        status = "refuted" if refuted else "proven" if covered[inside].all() else "undecided"
        status = status if inside.any() else "vacuous"
        assert result.holds(f"age = {age} and debt = {debt} -> {label}").status == status
        statuses.add(status)
    assert len(statuses) > 1
    known = ALL.assign(answer=wanted(model, covered))[valid]
    for name in VALUES:
        differs = known.groupby([n for n in VALUES if n != name]).answer.nunique().max() > 1
        assert result.independent(name).status == ("refuted" if differs else "undecided")
    for rule in result.rules():
        assert result.holds(f"{all_of(rule.conditions)} -> {rule.label}")


def test_a_counterfactual_is_an_answered_input(model, made):
    result, valid, covered = made
    answers = model.predict(ALL)
    for k in np.flatnonzero(covered)[::15]:
        found, changes = result.counterfactual(ALL.iloc[[k]]), (ALL.iloc[k] != ALL).sum(axis=1)
        assert result.covers([found])[0]
        assert model.predict(pd.DataFrame([found]))[0] == found.label != answers[k]
        possible = valid & (~covered | (answers != answers[k]))
        assert found.nearest == (len(found.changes) == changes[possible].min())


def test_copies_keep_the_rules_and_figures(made, tmp_path):
    result = made[0]
    result.save(tmp_path / "r.json")
    for copy in (pyrulex.load(tmp_path / "r.json"), pickle.loads(pickle.dumps(result))):
        assert str(copy) == str(result) and copy.summary.coverage == result.summary.coverage
        assert copy.export("sql") == result.export("sql")
        assert (copy.covers(ALL) == made[2]).all()
    assert result.sift().listed_rules() == result.listed_rules()


def test_unseen_rows_are_kept_from_the_search(model, audited, monkeypatch):
    seen, search = [], joining.covering.proven_rules
    monkeypatch.setattr(
        joining.covering, "proven_rules", lambda *given: seen.append(given[1]) or search(*given)
    )
    result = audited.rules(3, timeout=1, holdout=0.2)
    used = set(map(tuple, seen[0]))
    held = X[[tuple(codes) not in used for codes in audited.schema.encode(X)]]
    unseen = result.summary.coverage.unseen
    assert len(held) == unseen.rows == 50 and unseen.fidelity == result.covers(held).mean()
    for label, share in unseen.per_class:
        assert share.fidelity == result.covers(held[model.predict(held) == label]).mean()


def test_no_time_gives_no_rules_and_every_export(audited, monkeypatch, tmp_path):
    monkeypatch.setattr(joining.covering, "proven_rules", lambda *_: [])
    result = audited.rules(holdout=0)
    assert result.undecided_count == len(ALL) and result.condition_count == 0
    assert set(exported_python(result, ALL)) == set(exported_sql(result, ALL)) == {None}
    assert all(result.export(form) for form in ("text", "csv", "prolog", "dot", "svg", "html"))
    result.save(tmp_path / "r.json")
    assert str(pyrulex.load(tmp_path / "r.json")) == str(result)


def test_rules_that_cannot_be_joined_are_left_out(model, audited, monkeypatch):
    found = [(r.conditions, r.label) for r in audited.explain_all(X.head(30))]
    monkeypatch.setattr(joining.covering, "proven_rules", lambda *_: found)
    monkeypatch.setattr(joining, "_MOST_NODES", 10)
    result = audited.rules(30)
    assert [(r.conditions, r.label) for r in result.rules()] == found[:20]
    assert (result.covers(ALL) == np.any([r.covers(ALL) for r in result.rules()], axis=0)).all()


def test_one_output_has_rules_for_on_and_off():
    network = pyrulex.Network.from_layers([[[1], [0]]], [[-2.5]], ["sigmoid"])
    rows = pd.DataFrame(itertools.product(range(6), range(6)), columns=["a", "b"])
    result = pyrulex.extract(network, rows, "proven", output="independent", timeout=1, holdout=0)
    assert result.undecided_count == 0 and result.guarantee.kind == "proven" and not result.exact
    assert result.predict(rows).tolist() == (rows.a > 2).tolist()
    assert result.condition_count == 2 and result.verify(network)


def test_one_hot_columns_keep_to_their_group():
    rows = pd.get_dummies(X, dtype=int).set_axis([*"ab", "j_1", "j_2", "j_3", "t_1", "t_2"], axis=1)
    weights = [[[0.3], [-1], [2], [0], [-1], [1], [0]]]
    network = pyrulex.Network.from_layers(weights, [[-6.05]], ["sigmoid"])
    result = pyrulex.extract(network, rows, "proven", timeout=1)
    covered = rows[result.covers(rows)]
    assert result.valid_count == len(ALL) and len(covered)
    assert (result.predict(covered) == (network.forward(covered.to_numpy())[:, 0] > 0.5)).all()
    assert not result.covers(covered.assign(t_1=1, t_2=1)).any()
    mixed = result.predict(rows, otherwise=network)
    assert (mixed == (network.forward(rows.to_numpy())[:, 0] > 0.5)).all()


def test_other_models_are_refused_with_advice(model):
    several = trained(target=lambda score: np.c_[score > 0, score > 1])
    for refused in (trained(MLPRegressor, lambda score: score), several):
        with pytest.raises(InputError, match='method="distil"'):
            pyrulex.extract(refused, X, "proven")
    for options in ({"timeout": 0}, {"holdout": 1}, {"order": "given"}, {"splits": "sparse"}):
        with pytest.raises(InputError, match=next(iter(options))):
            pyrulex.extract(model, X, "proven", **options)


def test_other_methods_point_here_only_for_a_network(model):
    real = X.assign(age=X.age + 0.5)
    for asked, points in (model, True), (lambda rows: model.predict(rows), False):
        with pytest.raises(InputError) as refusal:
            pyrulex.extract(asked, real, "exact")
        with pytest.raises(LimitError) as limit:
            pyrulex.extract(asked, X, "exact", max_nodes=3)
        for text in (refusal.value, limit.value, pyrulex.extract(asked, real, samples=300)):
            assert ('method="proven"' in str(text)) == points


def test_the_estimator_asks_the_model_about_the_rest(model):
    options = {"method": "proven", "max_rules": 2, "options": {"timeout": 1}}
    fitted = pyrulex.RuleClassifier(model, **options).fit(X)
    assert not fitted.rules_.covers(ALL).all()
    assert (fitted.predict(ALL) == model.predict(ALL)).all()


def test_the_command_line(model, tmp_path, capsys):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    X.assign(y=model.predict(X)).to_csv(tmp_path / "x.csv", index=False)
    files = [str(tmp_path / name) for name in ("m.pkl", "x.csv", "r.json")]
    flags = "--allow-pickle --target y --method proven --timeout 1 --range age 18 40 --verify -o"
    assert not main(["extract", *files[:2], *flags.split(), files[2]])
    said = capsys.readouterr().out
    assert "age from 18 to 40" in said and str(pyrulex.load(files[2])) in said


def test_a_spent_budget_stops_the_walk_through_a_constraint():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(60, 8))
    model = MLPClassifier((4,), solver="lbfgs", random_state=0).fit(X, X[:, 0])
    claim = " and ".join(f"(x{k} or x{k + 4})" for k in range(4))
    prover = pyrulex.audit(model, X, claim).prover
    wanted = prover.wanted(prover.is_label(1), Budget.of(None))
    searcher, box = prover.searcher(wanted), prover.space.everything
    searcher._is_hopeless = lambda *_: False
    whole, spent = (
        list(searcher.tasks(wanted, box, budget)) for budget in (Budget.of(None), Budget(0.0))
    )
    assert len(whole) == 16 and len(spent) == 1
    assert not searcher.find(wanted, box, Budget(0.0)).proven


def test_a_local_search_in_slices_finds_the_same_boxes(audited, monkeypatch):
    def boxes():
        prover, endless = audited.prover, Budget.of(None)
        cover = joining.covering._Cover(prover, prover.rows, endless, np.random.default_rng(0))
        changes = [cover._propose(True, None, endless) for _ in range(8)]
        return [change.new.box.tolist() for change in changes if change]

    at_once = boxes()
    monkeypatch.setattr(rule_boxes, "_SLICE", 1)
    assert at_once and boxes() == at_once
