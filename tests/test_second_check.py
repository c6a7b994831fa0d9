"""No proof is returned that the model contradicts on a row of X."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import pyrulex
from pyrulex.data.feature import Feature
from pyrulex.models import as_model
from pyrulex.models.network import encoding
from pyrulex.prover.run import Run
from pyrulex.prover.searching import Outcome, Searcher

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fitted(steps, X, y):
    network = MLPClassifier((6,), solver="lbfgs", random_state=0)
    return make_pipeline(*steps, network).fit(X, y)


@pytest.fixture
def merging_reader(monkeypatch):
    """A fault in the reading of tables: two jobs get one code."""
    encode = Feature.encode

    def merged(self, column):
        return encode(self, np.where(column == "temp", "fixed", column).astype(object))

    monkeypatch.setattr(Feature, "encode", merged)


@pytest.fixture
def jobs():
    X = pd.DataFrame({"job": ["fixed", "none", "temp"] * 20}, dtype=object)
    return fitted([OneHotEncoder()], X, ["grant", "refuse", "refuse"] * 20), X


def test_merged_values_give_no_exact_rules(jobs, merging_reader):
    model, X = jobs
    for source in (model, lambda rows: model.predict(rows)):
        with pytest.raises(pyrulex.ContradictionError, match="20 of 60 rows of X, such as row 2"):
            pyrulex.extract(source, X, method="exact")
    assert pyrulex.extract(model, X).guarantee.kind == "measured"


def test_merged_values_give_no_proof(jobs, merging_reader):
    audit = pyrulex.audit(*jobs)
    assert not audit.can_prove
    assert "rows of X, such as row 2" in str(audit)


def test_rows_that_the_model_rejects_as_spelt_are_read_as_we_do(jobs):
    model, X = jobs
    dirty = X.copy()
    dirty.loc[[0, 7], "job"] = ["Fixed", "NONE"]
    assert list(pyrulex.extract(model, dirty, method="exact").predict(dirty)) == list(
        model.predict(X)
    )


def test_an_edge_that_is_one_float_off_fails_the_check(monkeypatch):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300)})
    model = fitted([KBinsDiscretizer(4, encode="onehot-dense")], X, X.x > X.x.median())
    assert as_model(model, X).network is not None
    edges = encoding._step_edges
    monkeypatch.setattr(encoding, "_step_edges", lambda *a: np.nextafter(edges(*a), np.inf))
    assert as_model(model, X).network is None


@pytest.fixture
def credulous_audit(monkeypatch):
    """An audit of `a + b > 9`, whose search has a fault: it proves that every box is empty."""
    X = pd.DataFrame(itertools.product(range(10), repeat=2), columns=["a", "b"])
    network = pyrulex.Network.from_layers([[[1.0], [1.0]]], [[-9.5]], ["sigmoid"])
    audit = pyrulex.audit(network, X, class_names=["no", "yes"])
    monkeypatch.setattr(Searcher, "find", lambda *_, **__: Outcome(proven=True))
    monkeypatch.setattr(Run, "reports", lambda self, _: setattr(self.progress, "depth", 0) or ())
    return audit


def test_a_row_refutes_what_a_faulty_search_proves(credulous_audit):
    example = credulous_audit.holds("a <= 5 -> no").counterexample
    assert example["a"] <= 5 and example["a"] + example["b"] > 9
    assert credulous_audit.independent("a").status == "refuted"
    assert credulous_audit.monotone("a", "no").status == "refuted"


def test_a_faulty_search_gives_no_reason_and_no_counterfactual_beyond_a_row(credulous_audit):
    row = {"a": 2, "b": 3}
    with pytest.raises(pyrulex.ContradictionError, match="the reason on 45 of 100 rows"):
        credulous_audit.explain(row)
    found = credulous_audit.counterfactual(row)
    assert found["a"] + found["b"] == 10
    with pytest.raises(pyrulex.ContradictionError, match="proven rules"):
        credulous_audit.rules(1, timeout=2)
