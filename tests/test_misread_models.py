"""Models that are easy to misread. Exact rules must give their own library's answer everywhere."""

from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import all_rows

from pyrulex import InputError, Network, extract, load, load_network

keras = pytest.importorskip("keras")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")
skops_io = pytest.importorskip("skops.io")
layers, ops, node = keras.layers, keras.ops, onnx.helper.make_node
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = all_rows(10).astype(np.float32)
FORMS = pytest.mark.parametrize("saved", [False, True], ids=["live", "file"])


def given(model, saved, folder):
    """The model itself, or a file that holds it."""
    if not saved:
        return model
    if isinstance(model, keras.Model):
        model.save(path := folder / "model.keras")
    elif isinstance(model, onnx.ModelProto):
        onnx.save(model, path := folder / "model.onnx")
    else:
        skops_io.dump(model, path := folder / "model.skops")
    return path


def assert_exact(source, rows, wanted, **options):
    shares = np.unique(wanted, return_counts=True)[1] / len(wanted)
    assert len(shares) > 1 and shares.max() < 0.9, "the example is too one-sided to show a fault"
    result = extract(source, rows, "exact", **options)
    assert np.count_nonzero(result.predict(rows) != wanted) == 0
    assert result.verify()


# Keras


def head(z):
    return layers.Dense(2, "softmax", name="last")(layers.Dense(6, "tanh")(z))


def scores(model, fed=X):
    return ops.convert_to_numpy(model(fed, training=False))


def shaken(model):
    random = np.random.default_rng(0)
    for weight in model.weights:
        if "float" in weight.dtype:
            values = random.normal(size=weight.shape) * 0.7
            positive = "variance" in weight.name or "stddev" in weight.name
            weight.assign(abs(values) + 0.1 if positive else values)
    return model


def balanced(model, fed=X):
    """Move the bias of the layer "last" until about half of the inputs are in each class."""
    margins = np.unique(np.diff(np.log(scores(model, fed))))
    middle = len(margins) // 2
    bias = model.get_layer("last").bias
    bias.assign_add(np.array([margins[middle - 1 : middle + 1].mean(), 0], np.float32))
    return model


def through(middle):
    x = keras.Input((10,))
    return balanced(shaken(keras.Model(x, head(middle(x)))))


def dense(z, units=8):
    return layers.Dense(units)(z)


def folded(z):
    return layers.Reshape((4, 2))(dense(z))


def one_output_of_two(index):
    def middle(x):
        inner = keras.Input((10,))
        return keras.Model(inner, [dense(inner, 4), dense(inner, 4)])(x)[index]

    return middle


MIDDLES = {
    "plus a constant": lambda x: x + (-0.5),
    "minus a constant": lambda x: x - 0.5,
    "a constant minus": lambda x: 0.5 - x,
    "ops.average": lambda x: ops.average(folded(x), axis=1),
    "ops.average of a row": lambda x: layers.Add()(
        [x, layers.Reshape((1,))(ops.average(x, axis=1))]
    ),
    "ops.average of pairs": lambda x: ops.average(folded(x), axis=2),
    "first output of a nested model": one_output_of_two(0),
    "second output of a nested model": one_output_of_two(1),
    "softmax in 3-D": lambda x: layers.Flatten()(layers.Softmax()(folded(x))),
    "softmax activation in 3-D": lambda x: layers.Flatten()(
        layers.Activation("softmax")(folded(x))
    ),
    "concatenation in 3-D": lambda x: layers.Flatten()(
        layers.Concatenate()([folded(x), folded(x)])
    ),
    "renorm": lambda x: layers.BatchNormalization(renorm=True)(dense(x)),
    "masked softmax": lambda x: layers.Softmax()(dense(x, 10), mask=x),
    "softmax of one hidden unit": lambda x: layers.Concatenate()(
        [layers.Dense(1, "softmax")(x), dense(x, 1)]
    ),
}


@FORMS
@pytest.mark.filterwarnings("ignore:You are using a softmax")
@pytest.mark.parametrize("name", MIDDLES)
def test_keras_graphs(name, saved, tmp_path):
    model = through(MIDDLES[name])
    assert_exact(given(model, saved, tmp_path), X, scores(model).argmax(axis=1))


@FORMS
@pytest.mark.parametrize("index", [0, 1])
def test_one_output_of_a_nested_model_as_the_answer(index, saved, tmp_path):
    z, x = keras.Input((10,)), keras.Input((10,))
    inner = keras.Model(z, [layers.Dense(3, "softmax")(z) for _ in range(2)])
    model = shaken(keras.Model(x, inner(layers.Rescaling(4, -2)(x))[index]))
    assert_exact(given(model, saved, tmp_path), X, scores(model).argmax(axis=1))


@FORMS
def test_a_sequential_that_uses_one_layer_twice(saved, tmp_path):
    relu = layers.ReLU()
    stack = [layers.Dense(8), relu, layers.Dense(8), relu, layers.Dense(2, "softmax", name="last")]
    model = balanced(shaken(keras.Sequential([keras.Input((10,)), *stack])))
    if saved:  # Keras saves only the first use, so the file is another model
        model = balanced(keras.saving.load_model(given(model, saved, tmp_path)))
    assert_exact(given(model, saved, tmp_path), X, scores(model).argmax(axis=1))


@FORMS
@pytest.mark.filterwarnings("ignore:You are using a softmax")
def test_a_softmax_of_one_output_is_always_on(saved, tmp_path):
    model = shaken(keras.Sequential([keras.Input((10,)), layers.Dense(1, "softmax")]))
    model.compile(loss="binary_crossentropy")
    result = extract(given(model, saved, tmp_path), X, "exact")
    assert np.array_equal(result.predict(X), scores(model)[:, 0] > 0.5)


@FORMS
def test_normalization_in_a_clone(saved, tmp_path):
    """`set_weights` changes the layer's variables, but not the statistics that it computes with."""
    normalise = layers.Normalization()
    normalise.adapt(X * 3 + 1)
    original = keras.Model(x := keras.Input((10,)), head(normalise(x)))
    model = keras.models.clone_model(original)
    model.set_weights(shaken(original).get_weights())
    source = given(balanced(model), saved, tmp_path)
    if saved:  # loading brings the statistics up to date, so the file is another model
        model = balanced(keras.saving.load_model(source))
        source = given(model, saved, tmp_path)
    assert_exact(source, X, scores(model).argmax(axis=1))


def leaky_relu(z):
    return ops.where(z > 0, z, -0.9 * z)


def sign(z):
    return ops.where(z > 0.7, 1.0, -0.2)


@FORMS
@pytest.mark.parametrize("function", [leaky_relu, sign])
def test_the_users_function_with_a_built_in_name(function, saved, tmp_path):
    model = through(layers.Dense(8, function))
    source, wanted = given(model, saved, tmp_path), scores(model).argmax(axis=1)
    # The file holds the function's name only, so it may be impossible to run.
    with suppress(*[InputError] * saved):
        assert_exact(source, X, wanted)


@FORMS
@pytest.mark.parametrize(
    ("heads", "losses"),
    [
        ([(1, "sigmoid"), (1, "sigmoid")], ["binary_crossentropy"] * 2),
        ([(3, "softmax"), (1, None)], ["categorical_crossentropy", "mse"]),
        ([(3, "softmax"), (1, None)], None),
    ],
    ids=["two sigmoids", "softmax and regression", "not compiled"],
)
def test_two_heads_are_not_one_choice(heads, losses, saved, tmp_path):
    z = dense(x := keras.Input((10,)))
    model = shaken(keras.Model(x, [layers.Dense(*each)(z) for each in heads]))
    if losses:
        model.compile(loss=losses)
    source = given(model, saved, tmp_path)
    try:
        result = extract(source, X, "exact")
    except InputError as error:
        assert "output" in str(error)
    else:  # only two sigmoids have a reading that is no guess: each by itself
        assert heads == [(1, "sigmoid")] * 2
        assert np.array_equal(result.evaluate(X), np.hstack(model(X)) > 0.5)


@FORMS
def test_an_array_does_not_say_which_columns_go_to_which_named_input(saved, tmp_path):
    inputs = {name: keras.Input((5,), name=name) for name in ("wide", "deep")}
    model = keras.Model(inputs, head(layers.Concatenate()(list(inputs.values()))))
    with pytest.raises(InputError, match=r"wide|deep"):
        extract(given(shaken(model), saved, tmp_path), X, "exact")


@FORMS
def test_named_inputs_take_the_columns_of_their_names(saved, tmp_path):
    frame = pd.DataFrame(all_rows(6).astype(int), columns=list("wdzamb"))
    inputs = {name: keras.Input((1,), name=name) for name in "mzwbad"}
    fed = {name: frame[[name]].to_numpy(np.float32) for name in inputs}
    model = keras.Model(inputs, head(layers.Concatenate()(list(inputs.values()))))
    balanced(shaken(model), fed)
    assert_exact(given(model, saved, tmp_path), frame, scores(model, fed).argmax(axis=1))


@FORMS
@pytest.mark.parametrize("weight", [0.3, 0.7, 0.9])
def test_rescaling_makes_sparse_inputs_dense(weight, saved, tmp_path):
    """Keras rounds 300 terms the same way, where a copy with the shift folded in adds two."""
    width = 300
    rows = np.vstack([np.eye(width), np.zeros(width)]).astype(np.float32)
    last = layers.Dense(2)
    model = keras.Sequential([keras.Input((width,)), layers.Rescaling(2, -1), last])
    kernel = np.zeros((width, 2))
    kernel[:, 1] = weight
    kernel[-40:, 1] += np.linspace(-2e-4, 2e-4, 40)
    kernel[::2, 0] = 1e-4
    last.kernel.assign(kernel)
    last.bias.assign([0, -np.diff(scores(model, rows[:-1])).mean()])
    few = f"at_most(1, [{', '.join(f'x{i}' for i in range(width))}])"
    wanted = scores(model, rows).argmax(axis=1)
    assert_exact(given(model, saved, tmp_path), rows, wanted, constraint=few)


def test_a_keras_subclass_that_overrides_call():
    class Contrary(keras.Sequential):
        def call(self, inputs, training=None, mask=None):
            return super().call(1 - inputs)

    stack = [layers.Dense(6, "tanh"), layers.Dense(2, "softmax", name="last")]
    model = balanced(shaken(Contrary([keras.Input((10,)), *stack])))
    assert_exact(model, X, scores(model).argmax(axis=1))


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_the_code_of_a_lambda_layer_in_a_file_never_runs(suffix, tmp_path):
    marker, path = tmp_path / "marker", tmp_path / f"model{suffix}"
    touch = layers.Lambda(
        lambda z, name: (open(name, "w").close(), z)[1],
        output_shape=(10,),
        arguments={"name": str(marker)},
    )
    through(touch).save(path)
    marker.unlink()  # running the live model made it, so the layer does its work
    for attempt in (lambda: extract(path, X, "exact"), lambda: load_network(path)):
        with pytest.raises(InputError, match=r"(?i)lambda"):
            attempt()
        assert not marker.exists()


# ONNX


def graph(nodes, outputs, **shapes):
    """A model of the input "x", with random weights of the given shapes."""
    random, helper = np.random.default_rng(3), onnx.helper
    arrays = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    arrays |= {"cube": np.array([-1, 4, 2]), "half": np.float32(0.5)}
    used = {name for each in nodes for name in each.input}
    body = helper.make_graph(
        [node("Sub", ["x", "half"], ["centred"]), *nodes],
        "graph",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 10])],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(a, n) for n, a in arrays.items() if n in {"half", *used}],
    )
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return onnx.shape_inference.infer_shapes(model)


def run(model, name, rows=X):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run([name], {session.get_inputs()[0].name: rows})[0]


@FORMS
@pytest.mark.parametrize(
    ("middle", "width"),
    [
        (node("Softmax", ["a"], ["z"], axis=-1), 8),
        (node("Softmax", ["a"], ["z"], axis=1), 8),
        (node("Concat", ["a", "b"], ["z"], axis=-1), 16),
        (node("Concat", ["a", "b"], ["z"], axis=1), 16),
    ],
    ids=["softmax of pairs", "softmax of columns", "concat of pairs", "concat of columns"],
)
def test_onnx_in_three_dimensions(middle, width, saved, tmp_path):
    nodes = [
        node("MatMul", ["centred", "A"], ["flat_a"]),
        node("MatMul", ["centred", "B"], ["flat_b"]),
        node("Reshape", ["flat_a", "cube"], ["a"]),
        node("Reshape", ["flat_b", "cube"], ["b"]),
        middle,
        node("Flatten", ["z"], ["flat"]),
        node("MatMul", ["flat", "C"], ["logits"]),
        node("Softmax", ["logits"], ["p"]),
    ]
    model = graph(nodes, ["p"], A=(10, 8), B=(10, 8), C=(width, 3))
    assert_exact(given(model, saved, tmp_path), X, run(model, "p").argmax(axis=1))


@FORMS
@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("outputs", [["p", "label"], ["label", "p"]], ids="-".join)
def test_an_onnx_label_is_not_one_more_score(outputs, keep, saved, tmp_path):
    nodes = [
        node("MatMul", ["centred", "A"], ["logits"]),
        node("Softmax", ["logits"], ["p"]),
        node("ArgMax", ["p"], ["label"], axis=1, keepdims=keep),
    ]
    model = graph(nodes, outputs, A=(10, 3))
    assert_exact(given(model, saved, tmp_path), X, run(model, "label").ravel())


@FORMS
@pytest.mark.parametrize("options", [{}, {"output": "value"}], ids=["unsaid", "said"])
def test_a_converted_regressor_with_a_renamed_output(options, saved, tmp_path):
    regressor = small(MLPRegressor)
    regressor.fit(X, 5 * X[:, 0] - 3 * X[:, 1] + 10)
    price = ("price", skl2onnx.common.data_types.FloatTensorType([None, 1]))
    model = skl2onnx.to_onnx(regressor, X[:1], final_types=[price])
    wanted = run(model, "price").ravel()
    tree = extract(given(model, saved, tmp_path), X, **options)
    assert np.std(tree.predict(X) - wanted) < 0.2 * wanted.std()
    assert abs(tree.predict(X).mean() - wanted.mean()) < 0.2 * wanted.std()


# scikit-learn


def fitted(model, rows):
    numbers = np.asarray(rows, float)
    sums = numbers @ np.random.default_rng(0).normal(size=numbers.shape[1])
    return model.fit(rows, (sums > np.median(sums)).astype(int))


def small(kind=MLPClassifier):
    return kind(hidden_layer_sizes=(6,), max_iter=30, learning_rate_init=0.05, random_state=0)


@FORMS
@pytest.mark.parametrize("start", [0, 1000])
def test_half_precision_through_a_scaler(start, saved, tmp_path):
    rows = np.array(list(product(range(start, start + 8), repeat=4)), np.float16)
    model = fitted(make_pipeline(StandardScaler(), small()), rows.astype(float))
    model[0].mean_ += 0.23  # between two numbers of half precision
    assert_exact(given(model, saved, tmp_path), rows, model.predict(rows))


@pytest.mark.parametrize("piped", [False, True])
def test_a_subclass_that_overrides_predict(piped):
    class Wary(MLPClassifier):
        def predict(self, X):
            return (self.predict_proba(X)[:, 1] > 0.99).astype(int)

    model = fitted(make_pipeline(StandardScaler(), small(Wary)) if piped else small(Wary), X)
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()
    assert_exact(model, X, model.predict(X))


def test_a_subclass_that_overrides_predict_for_a_single_input():
    class Excepting(MLPClassifier):
        def predict(self, X):
            return super().predict(X) ^ (np.asarray(X) == np.arange(12) % 2).all(axis=1)

    rows = all_rows(12).astype(int)
    model = fitted(small(Excepting), rows)
    assert np.array_equal(extract(model, rows[::97], "exact").predict(rows), model.predict(rows))


def test_a_pipeline_that_overrides_predict():
    class Contrary(type(make_pipeline(small()))):
        def predict(self, X):
            return 1 - super().predict(X)

    model = fitted(Contrary([("scale", StandardScaler()), ("net", small())]), X)
    assert_exact(model, X, model.predict(X))


@FORMS
@pytest.mark.parametrize(("off", "stranger"), [(0, -1), (-1, 0)])
def test_a_flag_takes_only_its_own_two_numbers(off, stranger, saved, tmp_path):
    rows = np.where(all_rows(6), 1, off)
    model = fitted(small(), rows)
    result = extract(given(model, saved, tmp_path), rows, "exact")
    result.save(tmp_path / "rules.json")
    for each in (result, load(tmp_path / "rules.json")):
        assert np.array_equal(each.predict(rows), model.predict(rows))
        with pytest.raises(InputError, match="x2"):
            each.predict([[1, 1, stranger, 1, 1, 1]])


def test_a_threshold_network_takes_both_spellings_of_false():
    result = extract(Network.from_layers([np.ones((3, 1))], [[0]]))
    assert result.predict([[1, 1, 0], [1, 0, 0]]).tolist() == [True, False]
    assert result.predict([[1, 1, -1], [1, -1, -1]]).tolist() == [True, False]
