"""Our reading of each column's preprocessing, judged by the model's own library on raw rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pyrulex.network.encoding import tabulate
from pyrulex.readers.sklearn import Preprocessing


def text_column(cells):
    return np.array(cells, object)[:, None]


@pytest.mark.parametrize("unknown", ["ignore", "error"])
@pytest.mark.parametrize("marker", ["no imputer", np.nan, None, "", pd.NA], ids=repr)
def test_each_kind_of_gap_is_read_as_scikit_learn_reads_it(marker, unknown):
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value="filled")
    steps = [imputer] * (str(marker) != "no imputer")
    seen = ["a", "b", None, "", *[np.nan] * (marker not in {None, ""})]
    encoder = OneHotEncoder(handle_unknown=unknown, sparse_output=False)
    pipeline = make_pipeline(*steps, encoder).fit(text_column(seen))
    columns, _ = Preprocessing([pipeline]).read(None)
    expected = pipeline.transform(text_column(seen))
    assert np.array_equal(tabulate(columns, np.array(seen, object)), expected)
