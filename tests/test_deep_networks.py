"""Claims and counterfactuals on networks that are deep or wide, against scikit-learn's answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import pyrulex

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = pd.DataFrame(np.random.default_rng(3).normal(size=(800, 5)), columns=list("abcde"))
X = X.astype(np.float32)


@pytest.fixture(scope="module", params=[(128,) * 5, (256, 128, 64), (50,) * 8], ids=str)
def audited(request):
    y = np.where(X.a * X.b > 1.5, "rare", np.where(X.c > 0, "high", "low"))
    model = MLPClassifier(request.param, max_iter=12, random_state=0).fit(X, y)
    return model, pyrulex.audit(model, X)


def test_a_counterfactual_is_no_further_than_a_change_of_one_feature(audited):
    model, audit = audited
    values = np.linspace(X.c.min(), X.c.max(), 500, dtype=np.float32)
    for k in range(2):
        label = model.predict(X.iloc[[k]])[0]
        flips = model.predict(X.iloc[[k] * len(values)].assign(c=values)) != label
        found = audit.counterfactual(X.iloc[k], timeout=1)
        assert found.distance <= 1.01 * abs(values - X.c[k])[flips].min() / X.c.std(ddof=0)
        assert model.predict(pd.DataFrame([dict(found)]).astype(np.float32))[0] != label


def test_a_claim_that_few_rows_break_is_refuted(audited):
    model, audit = audited
    edge = np.sort(X.c[model.predict(X) == "low"])[-5]
    verdict = audit.holds(f"c >= {edge:.9g} -> not low")
    assert verdict.status == "refuted"
    assert model.predict(pd.DataFrame([dict(verdict.counterexample)]).astype(np.float32)) == ["low"]


def test_a_claim_with_room_to_spare_is_proven(audited):
    model, audit = audited
    near = [f"{name} >= -0.1 and {name} <= 0.1" for name in "abde"]
    assert model.predict(X[:1] * 0 + [0, 0, 2, 0, 0]) == ["high"]
    assert (
        audit.holds(" and ".join([*near, "c >= 1.9 and c <= 2.1 -> high"]), 30).status == "proven"
    )
