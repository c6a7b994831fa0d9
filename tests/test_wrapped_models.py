"""Networks inside wrappers and ensembles, judged by their own `predict` on every input."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

import pyrulex
from pyrulex.models import as_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = pd.DataFrame(product(range(8), range(6), (0, 1), "pqr"), columns=["a", "b", "flag", "kind"])
NUMBERS = pd.DataFrame(product(range(8), range(6), (0, 1), range(3)), columns=ROWS.columns)
SUM = NUMBERS @ [0.6, -0.5, 0.8, 0.4] - 1.6 + np.random.default_rng(0).normal(0, 0.7, len(ROWS))
TWO, THREE = (
    np.where(SUM > 0, "yes", "no"),
    np.array(["lo", "mid", "top"])[np.digitize(SUM, [-1, 1])],
)
PRICE = 100 * np.exp(SUM.to_numpy() / 2)
SEEN = [*range(0, len(ROWS), 7), -1]  # the audit gets only these rows
PREMISES = ["a >= 6 and b <= 1", "a <= 1 and b >= 4", "a == 3 and b == 2", "a >= 4 and flag == 1"]


def mlp(seed=0, kind=MLPClassifier):
    return kind(hidden_layer_sizes=(5,), solver="lbfgs", alpha=1, max_iter=40, random_state=seed)


def piped(last, scaler=StandardScaler):
    columns = make_column_transformer((scaler(), ["a", "b", "flag"]), (OneHotEncoder(), ["kind"]))
    return make_pipeline(columns, last)


def voting(weights=(2, 5, 1)):
    members = [("x", piped(mlp())), ("gone", "drop"), ("y", piped(mlp(1), MinMaxScaler))]
    return VotingClassifier(members, voting="soft", weights=weights)


def regressor(seed=0):
    return mlp(seed, MLPRegressor)


def target(inner, **options):
    return TransformedTargetRegressor(inner, **options)


def bagging(kind, member):
    return kind(member, 3, max_features=0.8, bootstrap_features=True, random_state=1)


def frozen():
    return FrozenEstimator(piped(mlp()).fit(ROWS, TWO))


CLASSIFIERS = {
    "sigmoid folds": lambda: Calibrated(piped(mlp()), cv=3),
    "isotonic folds": lambda: piped(Calibrated(mlp(), method="isotonic", cv=3)),
    "sigmoid frozen": lambda: Calibrated(frozen()),
    "isotonic frozen": lambda: Calibrated(frozen(), method="isotonic"),
    "fixed": lambda: Fixed(piped(mlp()), threshold=0.8),
    "fixed on the first class": lambda: piped(Fixed(mlp(), threshold=0.8, pos_label="no")),
    "tuned": lambda: Tuned(piped(mlp()), cv=2, thresholds=9),
    "tuned calibrated": lambda: Tuned(Calibrated(piped(mlp()), cv=2), cv=2, thresholds=9),
    "voting": voting,
    "calibrated voting": lambda: Calibrated(voting(), method="isotonic", ensemble=False, cv=2),
    "bagging": lambda: piped(bagging(BaggingClassifier, mlp())),
    "bagged pipelines": lambda: piped(
        bagging(BaggingClassifier, make_pipeline(MinMaxScaler(), mlp()))
    ),
}
LOG = {"func": np.log, "inverse_func": np.exp}
REGRESSORS = {
    "scaled": lambda: target(piped(regressor()), transformer=StandardScaler()),
    "log": lambda: piped(target(regressor(), **LOG)),
    "scaled log1p": lambda: target(
        piped(regressor()),
        transformer=make_pipeline(FunctionTransformer(np.log1p, np.expm1), MinMaxScaler()),
    ),
    "scaler around log": lambda: target(
        piped(target(regressor(), **LOG)), transformer=StandardScaler(with_mean=False)
    ),
    "voting": lambda: VotingRegressor(
        [("x", piped(regressor())), ("y", target(piped(regressor(1)), transformer=MinMaxScaler()))],
        weights=[1, 3],
    ),
    "log of bagging": lambda: target(piped(bagging(BaggingRegressor, regressor())), **LOG),
}


def audited(model, rows):
    seen = rows.iloc[SEEN] if isinstance(rows, pd.DataFrame) else rows[SEEN]
    copy = as_model(model, seen)
    assert copy.additive, copy.obstacle
    return pyrulex.audit(model, seen)


def verdicts(audit, conclusions, names=ROWS.columns):
    """Put each conclusion, given as its text and where it is true, under several premises."""
    statuses = set()
    for premise, (conclusion, is_true) in product(PREMISES, conclusions):
        wanted = "proven" if is_true[NUMBERS.eval(premise)].all() else "refuted"
        words = [dict(zip(ROWS.columns, names, strict=True)).get(w, w) for w in premise.split()]
        claim = f"{' '.join(words).replace('==', '=')} -> {conclusion}"
        assert audit.holds(claim).status == wanted, claim
        statuses.add(wanted)
    return statuses


def check_claims(audit, conclusions, names):
    assert verdicts(audit, conclusions, names) == {"proven", "refuted"}


def check_classifier(model, rows, names=ROWS.columns):
    audit, labels = audited(model, rows), model.predict(rows)
    check_claims(audit, [(f'"{own}"', labels == own) for own in np.unique(labels)], names)
    return audit, labels


def check_regressor(model, rows, names=ROWS.columns):
    audit, values = audited(model, rows), model.predict(rows).ravel().astype(float)
    conclusions = []
    for premise in PREMISES[:3]:  # just inside and just outside of the true extremes
        own = values[NUMBERS.eval(premise)]
        for shift in np.array([-1e-3, 1e-3]) * abs(values).max():
            low, high = float(own.min() + shift), float(own.max() + shift)
            conclusions += [(f"y0 >= {low}", values >= low), (f"y0 < {high}", values < high)]
    check_claims(audit, conclusions, names)
    return audit, values


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name):
    model = CLASSIFIERS[name]().fit(ROWS, TWO)
    audit, labels = check_classifier(model, ROWS)
    p, statuses = model.predict_proba(ROWS)[:, 1], set()
    least = p[NUMBERS.eval(PREMISES[0])].min()
    for bound in (float(least) - 0.0013, float(least) + 0.0013):
        conclusions = [(f"p(yes) >= {bound}", p >= bound), ("p(no) >= 0.99", 1 - p >= 0.99)]
        statuses |= verdicts(audit, conclusions)
    assert statuses == {"proven", "refuted"}
    by_a = (labels == "yes").reshape(8, -1)
    assert bool(audit.monotone("a", "yes")) == (by_a[1:] >= by_a[:-1]).all()
    assert (pyrulex.extract(model, ROWS, "exact").predict(ROWS) == labels).all()


def test_voting_among_three_classes():
    check_classifier(voting().fit(ROWS, THREE), ROWS)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor(name):
    model = REGRESSORS[name]().fit(ROWS, PRICE)
    audit, values = check_regressor(model, ROWS)
    rises = (np.diff(values.reshape(8, -1), axis=0) >= 0).all()
    assert audit.monotone("a").status == ("proven" if rises else "refuted")
    copy = as_model(model, ROWS)
    assert copy.decide(copy.rows) == pytest.approx(values)


def test_a_log_target_beside_a_feature_is_not_read_as_its_logarithm():
    model = REGRESSORS["log"]().fit(ROWS, PRICE)
    limit = float((model.predict(ROWS) - ROWS.a).max()) - 0.01
    assert audited(model, ROWS).holds(f"y0 <= a + {limit}", timeout=2).status != "proven"


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_flat_part_on_the_threshold_has_a_class(positive):
    """The numbers are real, so the inputs on the flat part are too many to ask the model about."""
    x = np.random.default_rng(0).uniform(0, 1, (400, 1))
    inner = mlp().fit(x, x[:, 0] > 0.5)
    inner.classes_ = inner._label_binarizer.classes_ = np.array(["no", "yes"])
    x = np.sort(x, axis=0)
    y = np.array(["no"] * 150 + ["yes", "no"] * 50 + ["yes"] * 150)
    calibrated = Calibrated(FrozenEstimator(inner), method="isotonic").fit(x, y)
    assert (calibrated.predict_proba(x[160:240]) == 0.5).all()
    for model in (calibrated, Fixed(calibrated, threshold=0.5, pos_label=positive)):
        label = model.predict(x[200:201])[0]
        claim = f'x0 >= {x[160, 0]} and x0 <= {x[240, 0]} -> "{label}"'
        assert pyrulex.audit(model, x).holds(claim).status == "proven"


def test_folds_that_know_different_categories():
    rows = ROWS.assign(kind=["rare", *ROWS.kind[1:-1], "odd"])
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder="passthrough"
    )
    model = Calibrated(make_pipeline(columns, mlp()), cv=2).fit(rows, TWO)
    copy = as_model(model, ROWS)
    assert copy.additive and {"rare", "odd"} <= set(copy.schema["kind"].values)


@pytest.mark.parametrize(
    ("model", "y", "reason"),
    [
        (VotingClassifier([("x", mlp()), ("y", mlp(1))]), TWO, "counts votes"),
        (Calibrated(mlp(), cv=2), THREE, "more than two classes"),
        (Fixed(LogisticRegression()), TWO, "LogisticRegression"),
        (BaggingRegressor(target(regressor(), **LOG), 2), PRICE, "transformed by a curve"),
        (target(regressor(), func=np.sqrt, inverse_func=np.square), PRICE, "neither a scaler"),
    ],
)
def test_what_cannot_be_read_is_a_black_box(model, y, reason):
    copy = as_model(model.fit(NUMBERS, y), NUMBERS)
    assert copy.network is None and reason in copy.obstacle


FLOATS, NAMES = NUMBERS.to_numpy(np.float32), ["x0", "x1", "x2", "x3"]
BITS = (TWO == "yes").astype(np.int64)


@pytest.mark.parametrize("kind", ["softmax", "logits", "binary", "calibrated", "regressor"])
def test_skorch(kind):
    skorch, torch = pytest.importorskip("skorch"), pytest.importorskip("torch")
    torch.manual_seed(0)
    nn, width = torch.nn, 1 if kind in ("binary", "regressor") else 2
    last = [nn.Softmax(-1)] if kind in ("softmax", "calibrated") else []
    module = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, width), *last)
    options = {"max_epochs": 15, "lr": 0.05, "optimizer": torch.optim.Adam, "verbose": 0}
    if kind == "regressor":
        net = skorch.NeuralNetRegressor(module, **options)
        check_regressor(net.fit(FLOATS, SUM.to_numpy(np.float32)[:, None]), FLOATS, NAMES)
        return
    if kind == "binary":
        net = skorch.NeuralNetBinaryClassifier(module, threshold=0.7, **options)
    else:
        criterion = nn.CrossEntropyLoss if kind == "logits" else nn.NLLLoss
        net = skorch.NeuralNetClassifier(module, criterion=criterion, **options)
    model = make_pipeline(StandardScaler(), net)
    model.fit(FLOATS, BITS.astype(np.float32) if kind == "binary" else BITS)
    if kind == "calibrated":
        model = Calibrated(FrozenEstimator(model), cv=2).fit(FLOATS, BITS)
    check_classifier(model, FLOATS, NAMES)


@pytest.mark.parametrize("library", ["scikeras.wrappers", "keras.wrappers"])
@pytest.mark.parametrize("is_classifier", [True, False])
def test_keras_wrappers(library, is_classifier, capsys):
    keras, wrappers = pytest.importorskip("keras"), pytest.importorskip(library)
    keras.utils.set_random_seed(0)
    is_own = library.startswith("keras")
    width, activation, loss = 1, "linear", "mse"
    if is_classifier:
        width, activation = (2, "softmax") if is_own else (1, "sigmoid")
        loss = "categorical_crossentropy" if is_own else "binary_crossentropy"
    layers = [keras.layers.Dense(6, "relu"), keras.layers.Dense(width, activation)]
    inner = keras.Sequential([keras.Input((4,)), *layers])
    inner.compile(keras.optimizers.Adam(0.05), loss)
    name = ("SKLearn" if is_own else "Keras") + ("Classifier" if is_classifier else "Regressor")
    options = {"warm_start": True} if is_own else {"verbose": 0}
    model = getattr(wrappers, name)(inner, **options)
    model.fit(FLOATS, TWO if is_classifier else SUM.to_numpy(), epochs=8, verbose=0)
    capsys.readouterr()
    pyrulex.audit(model, FLOATS)
    assert capsys.readouterr().out == "" and keras.utils.is_interactive_logging_enabled()
    (check_classifier if is_classifier else check_regressor)(model, FLOATS, NAMES)
