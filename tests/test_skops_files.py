"""Files of skops: usual models open, and nothing that could run code does."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import all_rows

from pyrulex import InputError, extract, load_network

io = pytest.importorskip("skops.io")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TABLE = pd.DataFrame(all_rows(6).astype(int), columns=list("abcdef"))
LABELS = (TABLE.a + TABLE.b + TABLE.c > 1) * 1
MLP = MLPClassifier((4,), learning_rate_init=0.1, max_iter=30, random_state=0)
BY_TYPE = make_column_transformer(
    (OneHotEncoder(), make_column_selector("[ab]", dtype_exclude=[object, bool, "category"])),
    ("passthrough", make_column_selector("[cd]", dtype_include=[np.number, np.int64, float])),
    remainder="passthrough",
)
MODELS = {
    "search": GridSearchCV(MLP, {"alpha": [0.1, 0.01]}, cv=2),
    "scored search": GridSearchCV(
        MLP, {"alpha": [0.1]}, cv=KFold(2, shuffle=True), scoring=["f1", "roc_auc"], refit="f1"
    ),
    "selection": make_pipeline(SelectKBest(k=5), SelectKBest(chi2, k=4), MLP),
    "selector": make_pipeline(BY_TYPE, MLP),
    "threshold": TunedThresholdClassifierCV(MLP, cv=2),
    "logarithm": make_pipeline(FunctionTransformer(np.log1p, np.expm1), MLP),
}


@pytest.mark.parametrize("name", MODELS)
def test_usual_models_open(name, tmp_path):
    io.dump(model := MODELS[name].fit(TABLE, LABELS), path := tmp_path / "model.skops")
    assert len(set(wanted := model.predict(TABLE))) == 2
    assert np.array_equal(extract(path, TABLE, "exact").predict(TABLE), wanted)


@pytest.mark.parametrize(
    "model",
    [
        FunctionTransformer(os.getcwd),
        FunctionTransformer(np.load),
        RandomizedSearchCV(MLP, {"alpha": loguniform(0.1, 1)}),
    ],
    ids=["os", "np.load", "distribution"],
)
def test_other_types_are_refused(model, tmp_path):
    io.dump(model, path := tmp_path / "model.skops")
    with pytest.raises(InputError, match="could run code"):
        load_network(path)
