"""Cells that look like one value, but that the model tells apart: 2 and "2", or None and NaN."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_union
from test_raw_values import fitted, granting_first, in_python, jobs, reopened

import pyrulex
from pyrulex.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_a_number_beside_its_text(tmp_path):
    model, X = granting_first(["2", "1", "3"]), jobs(*["1", "2", "3", 2] * 10)
    with pytest.raises(InputError, match="ambiguous"):
        pyrulex.extract(model, X, method="exact", constraint='job in ["1", 2]')
    result = pyrulex.extract(model, X, method="exact", constraint="job not in [1, 3]")
    assert result.counterfactual(jobs("2"))["job"] == 2
    for own in result, reopened(result, tmp_path):
        with pytest.raises(InputError, match="SQL cannot"):
            own.export("sql")
    assert pyrulex.audit(model, X).explain({"job": 2}).label == "refuse"


@pytest.mark.parametrize("cells", [[True, False], [2, 3]])
@pytest.mark.parametrize(("gap", "other"), [(None, np.nan), (np.nan, None), (None, "")])
def test_a_function_may_tell_the_gaps_of_a_number_apart(cells, gap, other, tmp_path):
    def model(table):
        return np.array([str(cell) == str(gap) for cell in table.job])

    with pytest.raises(InputError, match="kinds of gap"):
        pyrulex.extract(model, jobs(*cells, gap, other), method="exact")
    X = jobs(*cells, gap)
    result = pyrulex.extract(model, X, method="exact")
    for own in result, reopened(result, tmp_path):
        assert list(own.predict(X)) == in_python(own, X) == list(model(X))
        for row in jobs(other), pd.DataFrame({"job": [other]}):
            assert not own.covers(row)[0]
            assert in_python(own, row) == [None]
    query = f"SELECT {result.export('sql')} FROM (SELECT ? AS job)"
    database = sqlite3.connect(":memory:")
    assert [database.execute(query, [cell]).fetchone()[0] for cell in (None, "")] == [1, None]
    database.close()


def test_a_pipeline_may_tell_the_gaps_of_a_number_apart():
    X = jobs(*[2, 3, np.nan] * 20)
    steps = make_union(SimpleImputer(), MissingIndicator())
    model, rows = fitted(X, [0, 0, 1] * 20, steps), jobs(np.nan, None)
    answers = pyrulex.extract(model, X, method="exact").predict(rows, otherwise=None)
    assert answers[0] == 1
    assert answers[1] in (None, model.predict(rows)[1])
