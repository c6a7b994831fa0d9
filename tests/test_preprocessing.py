"""Preprocessing is read column by column, and the copy equals the model in its own library."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from support import case_file

from pyrulex import InputError, Network, extract, load_network
from pyrulex.constraints import MISSING, OTHER
from pyrulex.models import as_model
from pyrulex.models.network.columns import Column, tabulate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def table(seed, count=300, gaps=0.0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": random.integers(18, 80, count),
            "income": random.lognormal(10, 1, count),
            "region": random.choice(["north", "south", "NA"], count),
        }
    )
    return rows.mask(random.random(rows.shape) < gaps)


def labels(rows):
    return ((rows.age > 40) ^ (rows.region == "north") | (rows.income > 6e4)) * 1


def mlp():
    return MLPClassifier((8,), solver="lbfgs", max_iter=40, alpha=1, random_state=0)


def pipeline(rows, numeric, categorical=None, *later):
    columns = make_column_transformer(
        (make_pipeline(*numeric), ["age", "income"]),
        (categorical or pre.OneHotEncoder(handle_unknown="ignore"), ["region"]),
        sparse_threshold=0,
    )
    return make_pipeline(columns, *later, mlp()).fit(rows, labels(rows))


def assert_read(model, rows, fresh, wanted, **options):
    """The model is read as channels, whose network gives the model's own scores on fresh rows."""
    read = as_model(model, rows, wide=True, **options)
    assert read.additive, read.obstacle
    scores = read.network.forward(read.inputs(read.schema.encode(fresh)))
    assert np.allclose(scores[:, -1], wanted, atol=1e-5)
    return read


def log1p():
    return pre.FunctionTransformer(np.log1p)


NUMERIC = {
    "log1p": lambda: [log1p(), pre.StandardScaler()],
    "yeo-johnson": lambda: [pre.RobustScaler(), pre.PowerTransformer()],
    "box-cox": lambda: [pre.PowerTransformer("box-cox")],
    "quantile": lambda: [pre.QuantileTransformer(n_quantiles=20, output_distribution="normal")],
    "clip": lambda: [pre.MinMaxScaler(clip=True)],
    "bins": lambda: [pre.StandardScaler(), pre.KBinsDiscretizer(4, encode="onehot-dense")],
    "ordinal bins": lambda: [pre.KBinsDiscretizer(5, encode="ordinal"), pre.MaxAbsScaler()],
    "binarizer": lambda: [pre.StandardScaler(), pre.Binarizer(threshold=0.3)],
    "union": lambda: [make_union(log1p(), pre.StandardScaler(), pre.Binarizer(threshold=50))],
    "selection": lambda: [pre.StandardScaler(), SelectKBest(k=1)],
    "pca": lambda: [log1p(), PCA(2, whiten=True), pre.MinMaxScaler()],
}


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("name", NUMERIC)
def test_steps_on_numbers(name, gaps):
    rows, fresh = table(0, gaps=gaps), table(1, gaps=gaps if name == "selection" else 0.2)
    model = pipeline(rows, [SimpleImputer(strategy="median"), *NUMERIC[name]()])
    read = assert_read(model, rows, fresh, model.predict_proba(fresh)[:, 1])
    assert read.schema["age"].missing == bool(gaps)


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(handle_unknown="ignore", drop="first"),
        pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3),
        pre.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=7
        ),
        pre.TargetEncoder(),
        make_pipeline(
            SimpleImputer(strategy="most_frequent", add_indicator=True),
            pre.OneHotEncoder(handle_unknown="ignore"),
        ),
    ],
)
def test_steps_on_categories_with_gaps_and_new_values(encoder):
    rows, fresh = table(0, gaps=0.1), table(1, gaps=0.1).replace("south", "west")
    model = pipeline(rows, [SimpleImputer(add_indicator=True), pre.StandardScaler()], encoder)
    read = assert_read(model, rows, fresh, model.predict_proba(fresh)[:, 1])
    assert read.schema["region"].values == ("NA", "north", "south", OTHER, MISSING)


@pytest.mark.parametrize("gap", [None, ""])
@pytest.mark.parametrize("as_array", [False, True])
def test_the_model_gets_a_gap_as_x_spells_it(gap, as_array):
    rows = pd.DataFrame({"c": pd.Series(["a", "b", gap] * 9, dtype=object)})
    wanted, rows = np.array([0, 0, 1] * 9), rows.to_numpy() if as_array else rows
    model = make_pipeline(pre.OneHotEncoder(handle_unknown="ignore"), mlp()).fit(rows, wanted)
    rules = extract(model, rows, "exact")
    assert rules.view.basis == "model"
    assert np.array_equal(rules.predict(rows), wanted)


def test_a_value_that_the_model_rejects_is_bad_input():
    rows, holed = table(0), table(0)
    holed.loc[7, "income"] = np.nan
    model = pipeline(rows, [pre.StandardScaler()], pre.OneHotEncoder())
    with pytest.raises(InputError, match="row 7, column 'income': the value is missing"):
        extract(model, holed)
    with pytest.raises(InputError, match=r"row \d+, column 'region': 'west' is not one of"):
        extract(model, rows.replace("south", "west"))
    linear = LogisticRegression().fit(rows[["age", "income"]], labels(rows))
    with pytest.raises(InputError, match="row 7, column 'income': the value is missing"):
        extract(linear, holed[["age", "income"]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("first", [pre.StandardScaler, log1p])
def test_a_model_that_sees_only_bins_has_exact_rules(first, dtype):
    rows = table(0).astype({"age": dtype, "income": dtype})
    model = pipeline(rows, [first(), pre.KBinsDiscretizer(4, encode="onehot-dense")])
    rules = extract(model, rows)
    assert rules.exact
    assert rules.view.basis == "model"
    sides = [
        [dtype(x) for cut in rules.schema[name].cuts for x in (cut, np.nextafter(cut, np.inf))]
        for name in ("age", "income")
    ]
    edges = pd.DataFrame(product(*sides, ["north", "NA"]), columns=rows.columns)
    assert len(edges) == 72
    for own in (rows, edges.astype(rows.dtypes)):
        assert np.array_equal(rules.predict(own), model.predict(own))


def test_bins_that_were_misread_give_no_exact_rules(monkeypatch):
    binned = Column.binned
    monkeypatch.setattr(Column, "binned", lambda self, edges: binned(self, edges + 0.5))
    model = pipeline(table(0), [pre.KBinsDiscretizer(4, encode="onehot-dense")])
    with pytest.raises(InputError, match="exact rules need"):
        extract(model, table(0), "exact")


def test_a_pipeline_may_start_with_a_step_that_needs_no_fitting():
    rows = table(0)[["age", "income"]]
    fitted = make_pipeline(pre.StandardScaler(), mlp()).fit(np.log1p(rows), labels(table(0)))
    model = make_pipeline(log1p(), *fitted)
    assert_read(model, rows, rows, model.predict_proba(rows)[:, 1])


def test_adult_with_real_gaps_is_read_as_a_network():
    rows = pd.read_csv(case_file("mixed/adult.train.csv.gz"), na_values="?")[:3000]
    wanted, numbers = rows.pop("income"), list(rows.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), log1p(), pre.StandardScaler()), numbers),
        remainder=make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()),
    )
    model = make_pipeline(columns, mlp()).fit(rows, wanted)
    assert rows.isna().any(axis=None)
    assert_read(model, rows, rows, model.predict_proba(rows)[:, 1])
    assert np.array_equal(load_network(model).predict(rows), model.predict(rows))


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_follow_the_models_column_names(drop_first):
    rows = table(0).assign(income=lambda own: own.income / 1e4)
    coded = pd.get_dummies(rows, drop_first=drop_first)
    model = make_pipeline(pre.StandardScaler(), mlp()).fit(coded, labels(table(0)))
    assert_read(model, rows, rows, model.predict_proba(coded)[:, 1], encoder="dummies")


def test_dummies_and_functions_before_a_network_without_names():
    rows = table(0)[["region", "age"]]
    rows.loc[3, "region"] = np.nan
    weights = np.random.default_rng(0).normal(size=(4, 1)) * [[0.02], [1], [1], [1]]
    network = Network.from_layers([weights], [[0]], ["sigmoid"])
    wanted = network.forward(pd.get_dummies(rows).to_numpy(float))[:, 0]
    assert_read(network, rows, rows, wanted, encoder="dummies")
    read = as_model(network, rows, encoder=pd.get_dummies)
    assert read.itself().decide(read.rows[5:6]) == (wanted[5] > 0.5)
    assert np.array_equal(read.decide(read.rows), wanted > 0.5)
    with pytest.raises(InputError, match="depends on the other rows"):
        extract(network, rows, encoder=lambda own: pd.get_dummies(own).rank())
    with pytest.raises(InputError, match='encoder="dummies"'):
        extract(network, rows, encoder="one-hot")
    rows.loc[9, "region"] = "n/a"
    with pytest.raises(InputError, match="row 9, column 'region', which holds the rare 'n/a'"):
        extract(network, rows, encoder="dummies")


GRID = np.array(list(product(range(5), repeat=3)))


@pytest.mark.parametrize("kind", ["mlp", "linear", "softmax", "logits", "logit", "function"])
def test_a_threshold_moves_the_answer(kind):
    wanted = GRID @ [1, -1, 0.5] + np.random.default_rng(0).normal(size=len(GRID)) * 2 > 1
    weights, options = np.array([[0, 0.5], [0.3, -0.4], [0, 0.1]]), {}
    chances = 1 / (1 + np.exp(GRID @ weights @ [1, -1]))
    if kind in ("mlp", "linear"):
        model = (mlp() if kind == "mlp" else LogisticRegression()).fit(GRID, wanted)
        chances = model.predict_proba(GRID)[:, 1]
    elif kind == "logit":
        model = Network.from_layers([np.diff(weights)], [[0]], ["linear"])
        options = {"output": "logit"}
    else:
        model = Network.from_layers(
            [weights], [[0, 0]], ["linear" if kind == "logits" else "softmax"]
        )
        model = model.forward if kind == "function" else model
    rules = extract(model, GRID, threshold=0.7, **options)
    assert rules.view.basis == "model"
    assert 0 < (chances >= 0.7).sum() < (chances >= 0.5).sum()
    assert np.array_equal(rules.predict(GRID), chances >= 0.7)
    assert rules.fidelity(model, GRID) == 1


def test_a_threshold_needs_scores_for_two_classes():
    with pytest.raises(InputError, match="two classes"):
        extract(lambda rows: rows[:, 0] > 2, GRID, threshold=0.3)
    with pytest.raises(InputError, match="between 0 and 1"):
        extract(LogisticRegression().fit(GRID, GRID[:, 0] > 2), GRID, threshold=30)


@pytest.mark.parametrize("saved", [False, True])
def test_keras_lookups_embeddings_and_bins(saved, tmp_path):
    keras = pytest.importorskip("keras")
    layers, rows = keras.layers, table(0).assign(shop=lambda own: own.age % 3 * 5)
    types = {"age": "float32", "income": "float32", "region": "string", "shop": "int64"}
    given = {name: keras.Input((1,), name=name, dtype=dtype) for name, dtype in types.items()}
    regions = layers.StringLookup()
    regions.adapt(rows.region.tolist())
    parts = [
        layers.Flatten()(layers.Embedding(4, 3)(regions(given["region"]))),
        layers.IntegerLookup(vocabulary=[0, 5, 10], output_mode="one_hot")(given["shop"]),
        layers.CategoryEncoding(3, "one_hot")(layers.Discretization([30, 50.1])(given["age"])),
        keras.ops.log1p(given["income"]) / 10,
    ]
    joined = layers.Concatenate()([keras.ops.cast(part, "float32") for part in parts])
    model = keras.Model(given, layers.Dense(1, "sigmoid")(layers.Dense(5, "relu")(joined)))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=weight.shape) for weight in model.get_weights()])
    fresh = table(1).assign(shop=lambda own: own.age % 4 * 5).replace("south", "west")
    fed = {
        name: keras.ops.convert_to_tensor([[v] for v in fresh[name]], types[name]) for name in types
    }
    if saved:
        model.save(tmp_path / "m.keras")
    read = assert_read(tmp_path / "m.keras" if saved else model, rows, fresh, model(fed)[:, 0])
    assert read.schema["shop"].values == (0, 5, 10, OTHER)


def test_keras_embeddings_of_columns_of_one_input():
    keras = pytest.importorskip("keras")
    x = keras.Input((3,))
    first = keras.layers.Flatten()(keras.layers.Embedding(5, 2)(x[:, :2]))
    model = keras.Model(x, keras.layers.Dense(3)(keras.layers.Concatenate()([first, x[:, 2:]])))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=weight.shape) for weight in model.get_weights()])
    assert_read(model, GRID, GRID, model(GRID)[:, -1])
    assert np.array_equal(extract(model, GRID).predict(GRID), np.argmax(model(GRID), axis=1))


def test_the_columns_of_one_encoder_follow_an_array_that_changes():
    first, second = Column(0).one_hot(["a", "b"], other=0)
    values = np.array(["a", "b", "c", None], object)
    np.testing.assert_array_equal(first.function(values), [1, 0, 0, np.nan])
    values[0] = "b"
    np.testing.assert_array_equal(second.function(values), [1, 1, 0, np.nan])
    table = tabulate([first, second], values)
    np.testing.assert_array_equal(table, [[0, 1], [0, 1], [0, 0], [np.nan, np.nan]])


def test_an_encoder_may_give_half_floats():
    rows = pd.DataFrame(product("abc", "uv"), columns=["p", "q"])
    steps = pre.OrdinalEncoder(dtype=np.float16), MLPClassifier((4,), random_state=0)
    model = make_pipeline(*steps).fit(rows, [0, 1, 0, 1, 1, 0])
    assert np.array_equal(extract(model, rows).predict(rows), model.predict(rows))
