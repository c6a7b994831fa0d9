"""A Diagram and an Audit check the arguments of their questions in the same way."""

from itertools import product

import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import pyrulex

X = pd.DataFrame(product([False, True], repeat=3), columns=["a", "b", "c"])


@pytest.fixture(scope="module", params=[pyrulex.extract, pyrulex.audit])
def asked(request):
    model = MLPClassifier((4,), solver="lbfgs", random_state=0)
    return request.param(model.fit(X, X.a.map({False: "no", True: "yes"})), X)


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("expected a claim", lambda q: q.holds(None)),
        ("timeout must be a positive", lambda q: q.holds("a -> yes", timeout=0)),
        ("the name of one feature", lambda q: q.monotone(["a", "b"], "yes")),
        ("a list of names", lambda q: q.independent(3)),
        ("rising must be True or False", lambda q: q.monotone("a", "yes", "down")),
        ("count must be a whole number", lambda q: q.counterfactuals(X[:1], count=True)),
        ("nothing", lambda q: q.counterfactual(X[:1], fixed="nothing")),
    ],
)
def test_a_bad_argument_gets_the_same_error(asked, message, question):
    with pytest.raises(pyrulex.InputError, match=message):
        question(asked)


def test_both_give_the_same_verdicts(asked):
    assert asked.holds("a -> yes", timeout=None)
    assert asked.independent("a").status == "refuted"
    assert asked.monotone("a", "yes", timeout=None)
    assert asked.counterfactual(X[:1], fixed=None, timeout=None).changes == {"a": True}
