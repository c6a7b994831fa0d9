"""Our reading of each column's preprocessing, judged by the model's own library on raw rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pyrulex
from pyrulex.data.feature import Feature
from pyrulex.models import as_model
from pyrulex.models.network.columns import tabulate
from pyrulex.models.network.encoding import Channel
from pyrulex.models.readers.keras_layers import _CURVE_ERROR
from pyrulex.models.readers.sklearn import Preprocessing
from pyrulex.models.readers.sklearn_steps import _scaler_rounds_early
from pyrulex.prover.space import Slot

pytestmark = pytest.mark.filterwarnings("ignore")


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


def network(seed=0):
    return MLPClassifier((6,), solver="lbfgs", max_iter=80, random_state=seed)


def assert_claims_follow(model, X, rows):
    """No claim about a row's first column is proven against `predict`, and most are proven."""
    checked, proven = pyrulex.audit(model, X), 0
    for (_, row), label in zip(rows.iterrows(), model.predict(rows), strict=True):
        premise = " and ".join(f"{name} = {float(value)!r}" for name, value in row.items())
        assert checked.holds(f"{premise} -> not {label}").status == "refuted"
        proven += bool(checked.holds(f"{premise} -> {label}"))
    assert proven > len(rows) / 2


def days_table(code):
    days = np.r_[np.full(40, code), np.arange(200)]
    return pd.DataFrame({"days": days}), np.where((days >= 0) & (days < 60), "yes", "no")


LAST_STEPS = [
    pre.QuantileTransformer(n_quantiles=50),
    pre.PowerTransformer(),
    pre.MinMaxScaler(clip=True),
    pre.StandardScaler(),
    pre.KBinsDiscretizer(8, strategy="uniform"),
]
FILLED_CODES = {
    "root": (-1, [pre.FunctionTransformer(np.sqrt), SimpleImputer()]),
    "flagged root": (-1, [pre.FunctionTransformer(np.sqrt), SimpleImputer(add_indicator=True)]),
    "marker": (-999, [SimpleImputer(missing_values=-999)]),
    "flagged marker": (-999, [SimpleImputer(missing_values=-999, add_indicator=True)]),
}


@pytest.mark.parametrize("last", LAST_STEPS, ids=lambda step: type(step).__name__)
@pytest.mark.parametrize("case", FILLED_CODES)
def test_a_code_that_an_imputer_fills_can_be_audited(case, last):
    code, steps = FILLED_CODES[case]
    X, y = days_table(code)
    model = make_pipeline(*map(clone, [*steps, last]), network()).fit(X, y)
    everything = pd.DataFrame({"days": np.arange(code, 200)})
    answers, checked = model.predict(everything), pyrulex.audit(model, X)
    for low, high in [(code, 199), (code, code), (code, 20), (0, 20), (100, 199), (30, 150)]:
        for label in ("yes", "no"):
            is_true = (answers[everything.days.between(low, high)] == label).all()
            verdict = checked.holds(f"days >= {low} and days <= {high} -> {label}")
            assert verdict.status == ("proven" if is_true else "refuted")


def test_a_range_with_a_number_that_the_steps_reject_is_named():
    X, y = days_table(-9)
    steps = pre.FunctionTransformer(np.log1p), SimpleImputer(), clone(LAST_STEPS[0])
    model = make_pipeline(*steps, network()).fit(X, y)
    with pytest.raises(pyrulex.InputError, match="no number for days = -1;"):
        pyrulex.audit(model, X).holds("no")
    assert pyrulex.audit(model, X, ranges={"days": (0, 199)}).holds("days >= 100 -> no")


def test_the_prover_refuses_a_table_that_is_not_monotone():
    feature = Feature("x", range=(0, 6))
    slot = Slot((0,), (Channel(feature, curves=(np.sin,)),), np.zeros((0, 1)), (0, 6), False)
    with pytest.raises(pyrulex.InputError, match="steps on 'x' were read as monotone"):
        slot.table(slot.starts([]))


@pytest.mark.parametrize("beside", ["int64", "int8", "float32"])
@pytest.mark.parametrize("own, dtype", [("float32", None), ("float64", np.float32)])
def test_an_edge_is_where_the_types_of_the_whole_table_put_it(own, dtype, beside):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(50, 10, 401), "k": random.integers(0, 40, 401)})
    X = X.astype({"x": own, "k": beside})
    bins = pre.KBinsDiscretizer(5, encode="onehot-dense", dtype=dtype)
    steps = make_pipeline(pre.StandardScaler(), bins).fit(X)
    made = steps.transform(X)
    model = make_pipeline(
        steps, network().fit(made, np.where(made[:, 1] + made[:, 3], "on", "off"))
    )
    edges = bins.bin_edges_[0][1:-1] * steps[0].scale_[0] + steps[0].mean_[0]
    near = (edges[:, None] * (1 + np.arange(-40, 41) * 2.0**-26)).ravel()
    rows = pd.DataFrame({"x": near, "k": 2}).astype(X.dtypes)
    assert_claims_follow(model, X, rows.iloc[32:49:4])
    if (own, beside) == ("float32", "int8"):  # a k that is no int8 would move the edges of x
        with pytest.raises(pyrulex.InputError, match="exact rules need"):
            pyrulex.extract(model, X, "exact")
    else:
        rules = pyrulex.extract(model, X, "exact")
        assert np.array_equal(rules.predict(rows), model.predict(rows))


@pytest.mark.parametrize("threshold", [0.1, np.float64(0.1)], ids=["float", "float64"])
def test_a_binarizer_on_single_precision(threshold):
    X = pd.DataFrame({"rate": np.linspace(0, 1, 101)}, dtype="float32")
    model = make_pipeline(pre.Binarizer(threshold=threshold), network())
    model.fit(X, np.where(X.rate > 0.105, "high", "low"))
    tenth = np.float32(0.1)
    rows = pd.DataFrame({"rate": [tenth, *np.nextafter(tenth, np.float32([0, 1]))]})
    assert len(set(model.predict(rows))) == 2
    assert np.array_equal(pyrulex.extract(model, X, "exact").predict(rows), model.predict(rows))
    assert_claims_follow(model, X, rows)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_the_logarithm_of_small_integers(dtype):
    X = pd.DataFrame({"count": np.arange(100)}, dtype=dtype)
    steps = pre.FunctionTransformer(np.log1p), pre.StandardScaler()
    model = make_pipeline(*steps, network()).fit(X, np.where(X["count"] > 30, "high", "low"))
    assert_claims_follow(model, X, X.iloc[[0, 10, 29, 30, 31, 32, 70, 99]])


def test_steps_that_give_data_frames():
    X, y = days_table(0)
    _scaler_rounds_early.cache_clear()
    with config_context(transform_output="pandas"):
        model = make_pipeline(pre.StandardScaler(), network()).fit(X, y)
        assert_claims_follow(model, X, X.iloc[40::50])


def test_a_large_category_is_folded_through_a_sparse_table():
    X = pd.DataFrame({"town": [f"t{k}" for k in range(300)]})
    steps = OneHotEncoder(sparse_output=False), pre.StandardScaler()
    model = make_pipeline(*steps, network()).fit(X, ["a", "b", "b"] * 100)
    rules = pyrulex.extract(model, X, "exact")
    assert rules.view.basis == "model"
    assert np.array_equal(rules.predict(X), model.predict(X))


def keras_bins(edge, curve=None, dtype="float32"):
    """A model that answers "high" from the edge on."""
    keras = pytest.importorskip("keras")
    x, last = keras.Input((1,), dtype=dtype), keras.layers.Dense(1, activation="sigmoid")
    bins = keras.layers.Discretization([edge], output_mode="one_hot", dtype=dtype)
    model = keras.Model(x, last(bins(getattr(keras.ops, curve)(x) if curve else x)))
    last.set_weights([np.array([[-5.0], [5.0]]), np.zeros(1)])
    return model


def keras_answers(model, numbers):
    scores = model.predict(np.array(numbers, float)[:, None], verbose=0)
    return np.where(scores[:, 0] > 0.5, "high", "low")


NAMES = {"class_names": ["low", "high"]}


def test_only_the_model_decides_in_the_band_after_a_keras_logarithm():
    model = keras_bins(float(np.log1p(np.float32(40_000))), "log1p")
    X = pd.DataFrame({"income": np.r_[40_000, np.arange(1, 100_000, 997)]})
    checked = pyrulex.audit(model, X, **NAMES)
    assert checked.holds("income <= 39990 -> low") and checked.holds("income >= 40010 -> high")
    for label in ("low", "high"):  # its bin may depend on the batch
        assert not checked.holds(f"income = 40000 -> {label}")
    near = np.linspace(39_999.9, 40_000.1, 64)
    read = as_model(model, X + 0.5, **NAMES)
    assert not read.encoding.is_known(near[:, None]).any()
    assert np.array_equal(read.answers(read.decide(near[:, None])), keras_answers(model, near))
    with pytest.raises(pyrulex.InputError, match="exact rules need"):
        pyrulex.extract(model, X, "exact", **NAMES)


@pytest.mark.parametrize("curve", ["log", "log1p", "sqrt"])
def test_a_keras_curve_is_within_its_allowance(curve):
    keras = pytest.importorskip("keras")
    numbers = np.r_[np.geomspace(1e-30, 1e30, 200_000), np.linspace(0.5, 2, 200_000)]
    numbers = numbers.astype(np.float32)
    ours, theirs = getattr(np, curve)(numbers), np.asarray(getattr(keras.ops, curve)(numbers))
    assert (abs(ours - theirs) <= _CURVE_ERROR / 2 * abs(ours)).all()


@pytest.mark.parametrize("edge, dtype", [(0.0, "float32"), (0.1, "float32"), (0.1, "float64")])
def test_keras_bins_of_the_raw_number_are_exact(edge, dtype):
    model, X = keras_bins(edge, dtype=dtype), pd.DataFrame({"x": np.linspace(-1, 1, 50)})
    near = edge + np.outer([-1, 0, 1], [1e-40, 1e-37, 1e-9, 3e-9, 1e-8]).ravel()
    expected = keras_answers(model, near)
    rules = pyrulex.extract(model, X, "exact", **NAMES)
    assert np.array_equal(rules.predict(pd.DataFrame({"x": near})), expected)
    checked = pyrulex.audit(model, X, **NAMES)
    for number, label in zip(near.tolist(), expected, strict=True):
        assert checked.holds(f"x = {number!r} -> {label}")
