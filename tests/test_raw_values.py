"""Two raw values are one to us only if they are one to the model. Its own predict is the judge."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from support import swipl

import pyrulex

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

METHODS = ["exact", "proven", "distil"]
NAN = np.nan
SPLIT_GAPS = {
    "None and NaN": ([None, NAN], False),
    "NaN and empty": ([NAN, ""], False),
    "NaN filled, empty not": ([NAN, ""], True),
    "NaN filled, None not": ([NAN, None], True),
}


def jobs(*cells):
    return pd.DataFrame({"job": pd.Series(list(cells), dtype=object)})


def fitted(X, y, *steps):
    network = MLPClassifier((6,), solver="lbfgs", random_state=0)
    return make_pipeline(*steps, network).fit(X, y)


def granting_first(cells, unknown="ignore"):
    """A model that knows three values, and grants only the first."""
    model = fitted(
        jobs(*cells * 20), ["grant", "refuse", "refuse"] * 20, OneHotEncoder(handle_unknown=unknown)
    )
    network = model[-1]
    network.coefs_[0][:], network.intercepts_[0][:] = 0, 0
    network.coefs_[0][list(model[0].categories_[0]).index(cells[0]), 0] = 1
    network.coefs_[1][0], network.intercepts_[1][:] = -4, 2
    return model


def gap_model(gaps, imputes):
    X = jobs(*["a", "b", *gaps] * 30)
    steps = [SimpleImputer(strategy="constant", fill_value="zz")] * imputes
    return fitted(X, ["no", "yes", "yes", "no"] * 30, *steps, OneHotEncoder()), X


def in_python(result, X):
    module = {}
    exec(result.export("python"), module)
    return [module["predict"]({"job": cell}) for cell in X.job]


def in_sql(result, X):
    query = f"SELECT {result.export('sql')} FROM (SELECT ? AS job)"
    database = sqlite3.connect(":memory:")
    answers = [database.execute(query, [cell]).fetchone()[0] for cell in X.job]
    database.close()
    return answers


def in_prolog(result, X, folder):
    (folder / "rules.pl").write_text(result.export("prolog"))
    cells = ", ".join("1.5NaN" if pd.isna(cell) else repr(cell) for cell in X.job)
    goal = f"forall(member(V, [{cells}]), ((predict([job=V], A) -> true ; A = none), writeln(A)))"
    answers = swipl(goal, folder / "rules.pl").split()
    return [None if answer == "none" else answer for answer in answers]


def reopened(result, folder):
    result.save(folder / "result.json")
    return pyrulex.load(folder / "result.json")


def assert_never_wrong(answers, model, X):
    predict = getattr(model, "predict", model)
    assert all(ours in (None, own) for ours, own in zip(answers, predict(X), strict=True))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("known", "variants"),
    [(["fixed", "none", "temp"], ["Fixed", "NONE"]), (["2", "1", "3"], [2, "02"])],
)
def test_spellings_in_x_that_the_model_does_not_know_stay_apart(method, known, variants, tmp_path):
    model, rows = granting_first(known), jobs(*known, *variants)
    wanted = list(model.predict(rows))
    assert wanted[0] != wanted[3]
    result = pyrulex.extract(model, jobs(*list(rows.job) * 30), method=method)
    assert result.guarantee.basis == "model"
    for own in result, reopened(result, tmp_path):
        assert list(own.predict(rows)) == in_python(own, rows) == wanted
    assert in_prolog(result, rows, tmp_path) == wanted


@pytest.mark.parametrize(
    ("method", "black_box"), [*((method, False) for method in METHODS), ("exact", True)]
)
@pytest.mark.parametrize(
    ("known", "variants"),
    [
        (["fixed", "none", "temp"], ["Fixed", "FIXED"]),
        (["2", "1", "3"], [2, 2.0, "02", "2.0"]),
        ([2, 1, 3], ["2", "02", "2.0"]),
        ([2**53, 1, 3], [2**53 + 1]),
    ],
)
def test_new_spellings_are_not_read_as_known_values(method, black_box, known, variants, tmp_path):
    model, rows = granting_first(known), jobs(*variants)
    given = (lambda table: model.predict(table.astype(object))) if black_box else model
    X = jobs(*known * 30)
    X = X.astype("category") if black_box and 2**53 in known else X
    result = pyrulex.extract(given, X, method=method)
    if method == "distil" and isinstance(known[0], str):  # a tree guesses for other categories
        assert (result.schema.encode(rows) == result.schema.encode(jobs("?"))).all()
        return
    for own in result, reopened(result, tmp_path):
        assert_never_wrong(own.predict(rows, otherwise=None), model, rows)
        assert_never_wrong(in_python(own, rows), model, rows)


def test_a_spelling_that_the_model_rejects_is_still_read():
    model = granting_first(["fixed", "none", "temp"], unknown="error")
    result = pyrulex.extract(model, jobs("fixed", "none", "Temp"), method="exact")
    assert list(result.predict(jobs("FIXED", "None"))) == ["grant", "refuse"]


def test_an_audit_explains_a_new_spelling_as_the_model_reads_it():
    for known, variant in (["fixed", "none", "temp"], "Fixed"), (["2", "1", "3"], 2):
        model = granting_first(known)
        reason = pyrulex.audit(model, jobs(*known)).explain({"job": variant})
        assert reason.label == model.predict(jobs(variant))[0] != model.predict(jobs(known[0]))[0]


@pytest.mark.parametrize(
    ("cells", "function", "variants"),
    [
        ([True, False], lambda table: table.job.isin([True]), ["yes", "true", "1"]),
        ([1, 0], lambda table: table.job.astype(str) == "1", [True, 1.0]),
        ([2, 3, 4], lambda table: table.job.astype(str) == "2", [2.0]),
    ],
)
def test_a_function_may_tell_types_apart(cells, function, variants):
    X = pd.DataFrame({"job": cells * 5})
    result = pyrulex.extract(lambda table: function(table).to_numpy(), X, method="exact")
    assert list(result.predict(X)) == list(function(X))
    for variant in variants:
        row = pd.DataFrame({"job": [variant]})
        assert_never_wrong(result.predict(row, otherwise=None), function, row)
        assert_never_wrong(in_python(result, row), function, row)
    other = result.counterfactual(X[:1])
    assert function(pd.DataFrame([other]))[0] == other.label


@pytest.mark.parametrize("method", [*METHODS, "black box"])
@pytest.mark.parametrize("case", SPLIT_GAPS)
def test_kinds_of_gap_that_the_model_tells_apart_stay_apart(method, case, tmp_path):
    model, X = gap_model(*SPLIT_GAPS[case])
    rows, wanted = X[:4], list(model.predict(X[:4]))
    assert wanted[2] != wanted[3]
    if method == "black box":
        result = pyrulex.extract(lambda table: model.predict(table), X, method="exact")
    else:
        result = pyrulex.extract(model, X, method=method)
    assert result.guarantee.basis == "model"
    for own in result, reopened(result, tmp_path):
        assert list(own.predict(rows)) == in_python(own, rows) == wanted
    if None in SPLIT_GAPS[case][0]:
        for language in "sql", "prolog":
            with pytest.raises(pyrulex.InputError, match=r"the model tells <N.*> from <N"):
                result.export(language)
    else:
        assert in_sql(result, rows) == in_prolog(result, rows, tmp_path) == wanted


@pytest.mark.parametrize("case", SPLIT_GAPS)
def test_is_missing_means_every_kind_of_gap(case):
    model, X = gap_model(*SPLIT_GAPS[case])
    for asked in pyrulex.audit(model, X), pyrulex.extract(model, X, method="exact"):
        for label in "yes", "no":
            verdict = asked.holds(f"job is missing -> {label}")
            assert verdict.status == "refuted"
            assert model.predict(pd.DataFrame([verdict.counterexample], dtype=object))[0] != label
        assert asked.holds("job is not missing and job != a -> yes")


def test_the_repl_reads_is_missing_as_every_kind_of_gap(tmp_path):
    model, X = gap_model([None, NAN], False)
    pyrulex.extract(model, X, method="exact").save(tmp_path / "d.json")
    verdicts = (
        f"bdd_verdict(D, {claim}, V{k}), functor(V{k}, Name{k}, _), writeln(Name{k})"
        for k, claim in enumerate(
            [
                "(job is missing) implies yes",
                "(job is missing) implies no",
                "(job = '<None>') implies yes",
            ]
        )
    )
    printed = swipl(f"load_diagram('{tmp_path / 'd.json'}', D), {', '.join(verdicts)}")
    assert printed.split() == ["refuted", "refuted", "proven"]


def test_long_whole_numbers_are_refused_only_where_their_last_digits_matter():
    X = pd.DataFrame({"id": 2**60 + np.arange(200), "x": np.linspace(0, 1, 200)})
    with pytest.raises(pyrulex.InputError, match=r"above 2\*\*53"):
        pyrulex.extract(lambda table: (table.id % 2).to_numpy(), X, method="distil")
    tree = pyrulex.extract(lambda table: (table.x > 0.5).to_numpy(), X, method="distil")
    assert (tree.predict(X) == (X.x > 0.5)).mean() > 0.98


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gap", [None, NAN, ""])
def test_one_kind_of_gap_does_not_answer_for_the_others(method, gap, tmp_path):
    model = granting_first([gap, "a", "b"])
    result = pyrulex.extract(model, jobs(*[gap, "a", "b"] * 30), method=method)
    assert result.guarantee.basis == "model"
    assert "<N" not in str(result)
    rows = jobs(gap, None, NAN, "")
    for answers in result.predict(rows, otherwise=None), in_python(result, rows):
        assert answers[0] == "grant"
        assert_never_wrong(answers, model, rows)
    rows = jobs(gap, NAN if gap == "" else "")
    for answers in in_sql(result, rows), in_prolog(result, rows, tmp_path):
        assert answers[0] == "grant"
        assert_never_wrong(answers, model, rows)


def test_an_audit_explains_a_kind_of_gap_that_x_lacks():
    model = granting_first([NAN, "a", "b"])
    audit = pyrulex.audit(model, jobs(NAN, "a", "b"))
    assert [audit.explain(jobs(gap)).label for gap in (NAN, None, "")] == list(
        model.predict(jobs(NAN, None, ""))
    )


def test_kinds_of_gap_that_the_model_reads_alike_are_one():
    X = jobs(*["a", "b", None, NAN, pd.NA] * 5)
    result = pyrulex.extract(lambda table: table.job.isna().to_numpy(), X, method="exact")
    assert result.schema["job"].cell_count == 3
    assert list(result.predict(X)) == list(X.job.isna())
    assert not result.covers(jobs(""))[0]


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_a_counterfactual_on_float32_gets_its_label_as_it_is_returned(steps):
    numbers = np.random.default_rng(3).integers(0, 50, (400, 2)) / 10
    X = pd.DataFrame(numbers, columns=["x", "z"]).astype("float32")
    model = fitted(X, X.x + X.z > 5, *steps, KBinsDiscretizer(4, encode="onehot-dense"))
    diagram = pyrulex.extract(model, X, method="exact")
    found = list(pyrulex.audit(model, X).counterfactual_all(X[:30]))
    found += [diagram.counterfactual(X.iloc[k]) for k in range(10)]
    labels = [row.label for row in found]
    assert [model.predict(pd.DataFrame([row]))[0] for row in found] == labels
    assert list(model.predict(pd.DataFrame(found).astype(X.dtypes))) == labels
    assert "np." not in str(found[0])


def test_a_returned_flag_is_the_number_that_the_model_takes():
    X = pd.DataFrame(np.random.default_rng(0).choice([-1, 1], (60, 3)), columns=list("abc"))
    model = fitted(X, X.sum(axis=1) > 0)
    found = pyrulex.audit(model, X).counterfactual_all(X[:20])
    assert list(model.predict(pd.DataFrame(found))) == [row.label for row in found]
    assert set(pd.DataFrame(found).to_numpy().ravel().tolist()) == {-1, 1}
