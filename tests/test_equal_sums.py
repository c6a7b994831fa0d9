"""An equation is two opposite conditions, whose weighted sum in a bound is nothing but rounding."""

import numpy as np
import pandas as pd

import pyrulex


def test_an_equation_on_fixed_features_rules_out_no_input_that_meets_it():
    X = pd.DataFrame(np.random.default_rng(0).random((40, 3), np.float32), columns=list("abc"))
    network = pyrulex.Network.from_layers([[[1.0], [1.0], [1.0]]], [[0.0]], ["linear"])
    a, rows = pyrulex.audit(network, X, output="value"), X[X.c < 0.8]
    goal, where = "y0 >= row.a + row.b + row.c + 0.05", "a + b = row.a + row.b"
    found = a.counterfactual_all(rows, fixed=["a", "b"], to=goal, where=where).table()
    assert found.status.tolist() == ["nearest"] * len(rows)
    assert np.allclose(found.distance, 0.05 / X.c.std(ddof=0), rtol=0.01)
