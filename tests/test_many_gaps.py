"""On a table with many columns of gaps, the last ones are read as the model reads them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

from pyrulex import InputError
from pyrulex.models import as_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("strategy", ["constant", "mean"])
def test_none_is_read_as_nan_only_if_the_model_reads_it_so(strategy):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(60, 9)), columns=list("abcdefghi"))
    rows.iloc[::4] = np.nan
    first = SimpleImputer(strategy=strategy, fill_value=9.0)
    steps = make_column_transformer(
        (SimpleImputer(), list("abcdefgh")), (make_pipeline(first, SimpleImputer()), ["i"])
    )
    network = MLPRegressor(hidden_layer_sizes=(3,), max_iter=5, random_state=0)
    model = make_pipeline(steps, network).fit(rows.astype({"i": object}), random.normal(size=60))
    with_none = rows[:1].assign(i=pd.Series([None], dtype=object))
    is_alike = model.predict(with_none) == model.predict(rows[:1].astype({"i": object}))
    assert is_alike == (strategy == "mean")
    schema = as_model(model, rows).schema
    if is_alike:
        assert np.isnan(schema.encode(with_none)).all()
    else:
        with pytest.raises(InputError):
            schema.encode(with_none)
