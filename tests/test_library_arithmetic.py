"""What docs/soundness.md assumes of each library's arithmetic, measured in the library itself."""

import itertools
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pyrulex
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.bounds import (
    SOFTMAX_TIE,
    activation_error,
    can_overflow,
    output_rounding,
)
from pyrulex.models.network.builder import Builder, Unsupported
from pyrulex.models.network.network import Network
from pyrulex.models.readers import devices
from pyrulex.models.readers.keras import keras_source
from pyrulex.models.readers.onnx import onnx_source, read_onnx
from pyrulex.models.readers.torch import torch_source

SAFETY = 4  # the allowance is at least so many times the largest error that is measured
WIDTH = 8
EACH_TYPE = pytest.mark.parametrize("dtype", ["float32", "float64"])
PARAMETERS = {"leaky_relu": 0.3, "elu": 1.7}
TRUE_VALUES = {
    "relu": lambda z: np.maximum(z, 0),
    "relu6": lambda z: np.clip(z, 0, 6),
    "leaky_relu": lambda z: np.maximum(z, 0.3 * z),
    "elu": lambda z: np.maximum(z, 0) + 1.7 * special.expm1(np.minimum(z, 0)),
    "selu": lambda z: (
        1.0507009873554805 * np.maximum(z, 0) + 1.7580993408473768 * special.expm1(np.minimum(z, 0))
    ),
    "gelu": lambda z: z * special.ndtr(z),
    "silu": lambda z: z * special.expit(z),
    "softplus": lambda z: -special.log_expit(-z),
    "mish": lambda z: z * np.tanh(-special.log_expit(-z)),
    "gelu_tanh": lambda z: z * special.expit((8 / np.pi) ** 0.5 * (z + 0.044715 * z**3)),
    "softsign": lambda z: z / (1 + abs(z)),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softmax": lambda z: special.softmax(z, axis=1),
}


def one_layer(name, precision, width=WIDTH):
    network = Network.from_layers([np.eye(width)], [np.zeros(width)], name, precision=precision)
    return replace(network, layers=(replace(network.layers[0], parameter=PARAMETERS.get(name)),))


def onnx_model(nodes, constants, dtype="float32", width=WIDTH, opset=20, output=None):
    """A graph from x to y. A node is (operator, inputs, outputs, attributes), named by letters."""
    helper = pytest.importorskip("onnx").helper
    from onnx.numpy_helper import from_array

    def tensor(name, dtype):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, [None, width if name == "x" else None])

    graph = helper.make_graph(
        [helper.make_node(*node[:3], **dict(*node[3:])) for node in nodes],
        "graph",
        [tensor("x", dtype)],
        [tensor("y", output or dtype)],
        [from_array(np.asarray(v, output or dtype), name) for name, v in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def onnx_runner(model):
    session = pytest.importorskip("onnxruntime").InferenceSession(model.SerializeToString())
    return lambda x: session.run(None, {"x": x})[0]


# Each of these yields, for an activation, the ways in which a library computes it: a function,
# and the precision that our copy of it gets. A product with the identity matrix comes first,
# which is exact and lets the library fuse the two steps.


def in_sklearn(name, dtype):
    from sklearn.neural_network._base import ACTIVATIONS as own

    def run(z):
        own[name.replace("sigmoid", "logistic")](z := z.copy())
        return z

    if name in ("relu", "tanh", "sigmoid", "softmax"):
        yield run, 2.0**-24 if dtype == "float32" else Network.precision


def in_keras(name, dtype):
    keras = pytest.importorskip("keras")
    layers, before = keras.layers, keras.config.floatx()
    keras.config.set_floatx(dtype)
    try:
        special_layers = {"leaky_relu": layers.LeakyReLU, "elu": layers.ELU}
        special_layers["gelu_tanh"] = lambda *_, **__: partial(keras.ops.gelu, approximate=True)
        make = special_layers.get(name, layers.Activation)
        x = keras.Input((WIDTH,), dtype=dtype)
        z = layers.Dense(WIDTH, kernel_initializer="identity", dtype=dtype)(x)
        source = keras_source(keras.Model(x, make(PARAMETERS.get(name, name), dtype=dtype)(z)))
        yield source.call, source.network.precision
    finally:
        keras.config.set_floatx(before)


def in_onnxruntime(name, dtype):
    plain = {"relu6": "Clip", "leaky_relu": "LeakyRelu"}.get(name, name.title())
    options = {"alpha": PARAMETERS[name]} if name in PARAMETERS else {}
    last = [(plain, "zlh" if name == "relu6" else "z", "y", options)]
    if name == "silu":
        last = [("Sigmoid", "z", "s"), ("Mul", "zs", "y")]
    if name == "gelu_tanh":
        last = [("Gelu", "z", "y", {"approximate": "tanh"})]
    constants = {"w": np.eye(WIDTH), "b": np.zeros(WIDTH), "l": 0, "h": 6}
    product, gemm = ("MatMul", "xw", "p"), ("Gemm", "xwb", "z")
    for first in [("MatMul", "xw", "z")], [gemm], [product, ("Add", "pb", "z")]:
        model = onnx_model([*first, *last], constants, dtype)
        if not (source := onnx_source(model)).cannot_run:  # it lacks some operators for doubles
            yield source.call, source.network.precision


def in_torch(name, dtype):
    torch = pytest.importorskip("torch")
    function = getattr(torch.nn.functional, name.removesuffix("_tanh"))
    if name == "gelu_tanh":
        function = partial(function, approximate="tanh")
    arguments = [1] if name == "softmax" else [PARAMETERS[name]] if name in PARAMETERS else []
    # A module is read by way of ONNX, whose copies all have the precision of float32.
    yield lambda z: function(torch.from_numpy(z), *arguments).numpy(), 2.0**-24


LIBRARIES = [in_sklearn, in_keras, in_onnxruntime, in_torch]
EACH_LIBRARY = pytest.mark.parametrize("library", LIBRARIES, ids=lambda f: f.__name__)


@cache
def arguments(dtype):
    """Rows of neighbouring numbers, and the same numbers shuffled, from 1e-30 to 1e37 in size."""
    sizes = np.r_[np.linspace(0, 6, 120_000), np.linspace(6, 24, 60_000)]
    sizes = np.r_[sizes, np.linspace(24, 120, 8000), np.geomspace(1e-30, 1e37, 12_000)]
    z = np.r_[sizes, -sizes]
    return np.r_[z, np.random.default_rng(0).permutation(z)].reshape(-1, WIDTH).astype(dtype)


def in_batches_of_each_size(run, z):
    """Pairs of rows and results. Vectorised code treats the end of a batch in its own way."""
    yield z, run(z)
    random = np.random.default_rng(1)
    for size in (1, 3, 33) * 10:
        rows = z[random.integers(len(z), size=size)]
        yield rows, run(rows)


def test_each_activation_is_measured():
    assert {*TRUE_VALUES, "linear", "layer_norm"} == set(ACTIVATIONS)


@EACH_TYPE
@EACH_LIBRARY
def test_activations_are_well_within_their_allowance(library, dtype):
    shares = {}
    for name, true_value in TRUE_VALUES.items():
        for run, precision in library(name, dtype):
            network = one_layer(name, precision)
            for rows, found in in_batches_of_each_size(run, arguments(dtype)):
                z = rows.astype(float)
                true = true_value(z)
                allowed = activation_error(network, network.layers[0], abs(z), abs(true))
                assert np.isfinite(allowed).all() and np.isfinite(found).all(), name
                share = (abs(found - true) / np.maximum(allowed, 1e-300)).max()
                shares[name] = max(shares.get(name, 0), round(float(share), 3))
    print(library.__name__, dtype, shares)
    assert shares and max(shares.values()) <= 1 / SAFETY, shares


def layer_norm_in(library, width):
    """A layer normalisation with an epsilon of 1e-5, as a function of float32 rows."""
    if library == "keras":
        keras = pytest.importorskip("keras")
        layer = keras.layers.LayerNormalization(epsilon=1e-5)
        return keras.Sequential([keras.Input((width,)), layer]).predict_on_batch
    if library == "torch":
        torch = pytest.importorskip("torch")
        return lambda x: torch.nn.functional.layer_norm(torch.from_numpy(x), [width]).numpy()
    if library == "onnxruntime":
        nodes = [("LayerNormalization", "xg", "y")]
        return onnx_runner(onnx_model(nodes, {"g": np.ones(width)}, width=width))

    @np.errstate(all="ignore")
    def by_moments(x):
        mean, square = (np.cumsum(own, axis=1)[:, -1:] / width for own in (x, x * x))
        return (x - mean) / np.sqrt(square - mean * mean + 1e-5)

    return by_moments


@pytest.mark.parametrize("width", [2, 8, 129])
@pytest.mark.parametrize("library", ["keras", "torch", "onnxruntime", "moments"])
def test_a_layer_norm_is_well_within_its_allowance(library, width):
    random, builder = np.random.default_rng(0), Builder([[width]])
    network = builder.finish(builder.layer_norm(builder.inputs[0], 1e-5), precision=2.0**-24)
    means, scales = 10 ** random.uniform([[[-2]], [[-8]]], [[[4]], [[8]]], (2, 5000, 1))
    rows = ((random.normal(size=(5000, width)) + means) * scales).astype(np.float32)
    x, (layer,) = rows.astype(float), network.layers
    true = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    signals, error = network.signals(x), abs(layer_norm_in(library, width)(rows) - true)
    assert np.allclose(signals[:, network.output_signals], true)
    sums = x @ layer.weights + layer.bias
    own = activation_error(network, layer, abs(sums), abs(signals[:, width:]))[:, :width]
    for allowed in own, output_rounding(network, signals):
        is_bounded = np.isfinite(allowed)
        assert is_bounded.mean() > 0.5 and (error <= allowed / SAFETY)[is_bounded].all()


@pytest.mark.parametrize("name", TRUE_VALUES)
def test_our_own_activations_are_well_within_the_finest_allowance(name):
    network, z = one_layer(name, 2.0**-46), arguments("float64")
    true, (layer,) = TRUE_VALUES[name](z), network.layers
    allowed = activation_error(network, layer, abs(z), abs(true))
    assert (abs(layer.activate(z) - true) <= allowed / 16).all()


@EACH_TYPE
@EACH_LIBRARY
def test_scores_further_apart_than_a_tie_get_different_probabilities(library, dtype):
    z = (
        np.random.default_rng(2).normal(size=(20_000, WIDTH))
        * np.geomspace(1e-8, 1, 20_000)[:, None]
    )
    z, ways = z.astype(dtype), 0
    for run, precision in library("softmax", dtype):
        z[:, -1] = z[:, :-1].max(axis=1) + SOFTMAX_TIE * precision / 2
        apart = z[:, -1] - z[:, :-1].max(axis=1) >= SOFTMAX_TIE * precision / 3
        assert apart.mean() > 0.9 and (run(z).argmax(axis=1) == WIDTH - 1)[apart].all()
        ways += 1
    assert ways


@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
@EACH_LIBRARY
def test_the_margin_around_a_cut_covers_the_last_activation(library, name):
    """Beyond the margin, the library's answer is the one that the prover reads from the sum."""
    from pyrulex.prover.scores import Scores

    cuts = [0.001, 0.1, 0.3, 0.5, 0.8, 0.999] + [0, -0.9] * (name == "tanh")
    for run, precision in library(name, "float32"):
        network = one_layer(name, precision, 1)
        for cut in cuts:
            model = SimpleNamespace(
                scorer=network, network=network, task="classes", cut=cut, inner_cut=None
            )
            scores = Scores.of(model)
            offsets = np.linspace(-4, 4, 4000 * WIDTH).reshape(-1, WIDTH) * scores.margin
            z = (scores.cut + offsets).astype("float32")
            beyond = abs(z.astype(float) - scores.cut) > scores.margin / 2
            is_on = run(z).astype(float) > cut
            assert beyond.any() and (is_on == (z.astype(float) > scores.cut))[beyond].all()


def magnified(name):
    """-1e6 * activation(-x), with its library's own function, and the range where it errs most."""
    if name == "silu":
        nodes = [("MatMul", "xa", "z"), ("Sigmoid", "z", "s"), ("Mul", "zs", "h")]
        model = onnx_model([*nodes, ("MatMul", "hb", "y")], {"a": [[-1]], "b": [[-1e6]]}, width=1)
        return model, onnx_runner(model), (17.0, 17.5)
    torch = pytest.importorskip("torch")
    first, last = (torch.nn.Linear(1, 1, bias=False).requires_grad_(False) for _ in range(2))
    first.weight.fill_(-1), last.weight.fill_(-1e6)
    model = torch.nn.Sequential(first, torch.nn.GELU(), last)
    return model, lambda x: model(torch.from_numpy(x)).numpy(), (3.4954, 3.4955)


@pytest.mark.parametrize("name", ["silu", "gelu"])
def test_no_claim_is_proven_that_the_error_of_an_activation_breaks(name):
    model, run, ends = magnified(name)
    y = run(np.linspace(*ends, 100_000, dtype="float32")[:, None])
    audit = pyrulex.audit(model, pd.DataFrame({"x": np.linspace(*ends, 20)}), output="value")
    for claim in f"y0 <= {y.max() - 0.02:.3f}", f"y0 >= {y.min() + 0.02:.3f}":
        assert audit.holds(claim, timeout=1).status != "proven"
    assert audit.holds(f"y0 <= {y.max() + 100:.3f}").status == "proven"


# Keras is asked as `predict` answers.


def keras_model(*weights, activation="sigmoid", dtype="float32"):
    keras = pytest.importorskip("keras")
    layers = [keras.layers.Dense(np.shape(w)[1], activation, dtype=dtype) for w in weights]
    model = keras.Sequential([keras.Input((len(weights[0]),), dtype=dtype), *layers])
    for layer, w in zip(layers, weights, strict=True):
        layer.set_weights([np.array(w), np.zeros(np.shape(w)[1])])
    return model


def test_no_proof_contradicts_predict_on_tiny_logits():
    """Here the answer for a row even depends on whether it is alone, or where it is in a batch."""
    model, X = keras_model([[1e-8], [0]]), pd.DataFrame({"a": range(-20, 21), "b": 1})
    audit = pyrulex.audit(model, X.iloc[[0, 1, -1]], class_names=["no", "yes"])
    for batch_size in (1, 32):
        scores = model.predict(X.to_numpy(float), batch_size=batch_size, verbose=0)[:, 0]
        for a, score in zip(X.a, scores, strict=True):
            assert not audit.holds(f"a = {a} -> {'no' if score > 0.5 else 'yes'}")
    assert audit.holds("a <= 0 -> no").status == "proven"


@EACH_TYPE
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "gelu", "softmax"])
def test_keras_gives_the_very_floats_of_predict(activation, dtype):
    random = np.random.default_rng(3)
    weights = random.normal(size=(5, 16)), random.normal(size=(16, 3))
    model = keras_model(*weights, activation=activation, dtype=dtype)
    call = keras_source(model).call
    for rows in (1, 7, 32, 100):
        X = random.normal(size=(rows, 5))
        assert np.array_equal(call(X), model.predict(X, batch_size=rows, verbose=0))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_keras_does_not_compile_anew_for_each_size_of_batch(jit_compile):
    model = keras_model([[1.0], [2.0]])
    model.compile(jit_compile=jit_compile)
    model.make_predict_function()
    function, sizes = model.predict_function, set()
    model.predict_function = lambda data: sizes.add(len(data[0][0])) or function(data)
    call, X = keras_source(model).call, np.random.default_rng(4).normal(size=(60, 2))
    for rows in range(1, 60):
        assert np.allclose(call(X[:rows])[:, 0], special.expit(X[:rows] @ [1, 2]), atol=1e-6)
    assert function.experimental_get_tracing_count() <= 2
    assert not jit_compile or sizes == {32, 64}


def test_a_changed_predict_on_batch_is_not_taken_for_predict():
    model, X = keras_model([[1.0], [2.0]]), np.array([[1.0, 2.0], [-3.0, 0.0]])
    model.predict_on_batch = lambda x: np.zeros((len(x), 1))
    assert np.array_equal(keras_source(model).call(X), model.predict(X, verbose=0))


@pytest.mark.parametrize("activation", ["leaky_relu", "gelu", "tanh"])
def test_a_keras_model_of_doubles_can_be_audited(activation):
    model = keras_model([[1.0, -0.7], [0.3, 2]], [[1], [1]], activation=activation, dtype="float64")
    X = pd.DataFrame(np.random.default_rng(5).normal(size=(50, 2)), columns=["a", "b"])
    assert pyrulex.audit(model, X, output="value").holds("y0 < 100").status == "proven"


# ONNX operators


def test_batch_normalization_with_training_outputs_is_not_read():
    constants = {name: np.ones(WIDTH) for name in "sbmv"}
    plain, training = (
        onnx_model([("BatchNormalization", "xsbmv", outputs)], constants, opset=9)
        for outputs in ("y", "ypqrt")
    )
    X = np.random.default_rng(6).normal(size=(9, WIDTH)).astype("float32")
    assert np.allclose(read_onnx(plain).forward(X), onnx_runner(plain)(X), atol=1e-5)
    with pytest.raises(Unsupported, match="training mode"):
        read_onnx(training)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("casts", [[7], [1, 7], [11, 7], [1, 11, 7], [7, 1, 7]], ids=str)
def test_a_cast_to_whole_numbers_follows_the_types_before_it(casts, dtype):
    names = ["x", *"abcd"[: len(casts)], "y"]
    nodes = [("Cast", names[i], names[i + 1], {"to": to}) for i, to in enumerate([*casts, 11])]
    model = onnx_model(nodes, {}, dtype, width=1, output="float64")
    X = np.array([[2.99999999], [-2.99999999], [2.5], [3], [2**24 + 1], [-0.5]])
    X = X.astype(dtype) if dtype == "int64" else X
    source = onnx_source(model).from_weights("so that our copy answers")
    assert np.array_equal(source.call(X), onnx_runner(model)(X.astype(dtype)))


# Devices that multiply in fewer bits


def shortened(values, bits):
    """As float32 with only so many bits after the leading one."""
    whole = np.array(values, "float32").view("uint32")
    return (whole >> (23 - bits) << (23 - bits)).view("float32")


def covers(network, bits):
    """Whether the allowance of a network with the weight WEIGHT covers products in so many bits."""
    signals = network.signals([[WEIGHT]])
    error = abs(shortened([WEIGHT], bits) ** 2 - signals[:, -1])
    return bool(error <= output_rounding(network, signals)[:, 0])


WEIGHT = 1 + 2.0**-7 - 2.0**-23  # it loses the most when bits are cut off


@pytest.mark.parametrize(
    ("device", "tf32", "fewest_bits"),
    [("CPU", True, 23), ("GPU", False, 23), ("GPU", True, 10), ("TPU", False, 7)],
)
def test_the_allowance_follows_the_device_of_tensorflow(device, tf32, fewest_bits, monkeypatch):
    config = pytest.importorskip("tensorflow").config
    model = keras_model([[WEIGHT]], activation="linear")
    visible = [SimpleNamespace(device_type=kind) for kind in ("CPU", device)]
    monkeypatch.setattr(config, "get_visible_devices", lambda: visible)
    monkeypatch.setattr(config.experimental, "tensor_float_32_execution_enabled", lambda: tf32)
    network = keras_source(model).network
    assert covers(network, fewest_bits)
    assert covers(network, 10) == (fewest_bits <= 10) and covers(network, 7) == (fewest_bits == 7)


@pytest.mark.parametrize("through", ["model", "network", "encoder"])
def test_a_claim_within_the_error_of_tf32_is_not_proven(through, monkeypatch):
    model = keras_model([[1.0]], activation="linear")
    X = pd.DataFrame({"x": [1.0005, 1.2, 1.5]})

    def status():
        from sklearn.preprocessing import MaxAbsScaler

        given = pyrulex.load_network(model) if through == "network" else model
        options = {"encoder": MaxAbsScaler().fit(X / 1.5)} if through == "encoder" else {}
        audit = pyrulex.audit(given, X, output="value", **options)
        return audit.holds("y0 > 1.0001", timeout=0.5).status

    assert status() == "proven"
    monkeypatch.setattr(devices, "_tensorflow_operand_precision", lambda: devices.TF32)
    assert status() == "undecided"


def test_the_allowance_follows_the_settings_of_torch(monkeypatch):
    torch = pytest.importorskip("torch")
    assert devices.torch_operand_precision("cuda") == devices.torch_operand_precision("cpu") == 0
    module = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    module.weight.fill_(WEIGHT)
    with monkeypatch.context() as patch:
        patch.setattr(torch.backends.cuda, "matmul", SimpleNamespace(fp32_precision="tf32"))
        assert devices.torch_operand_precision("cuda") == devices.TF32
    assert not covers(torch_source(module).network, 10)
    before = torch.backends.mkldnn.matmul.fp32_precision
    try:
        torch.backends.mkldnn.matmul.fp32_precision = "bf16"
        assert covers(torch_source(module).network, 7)
    finally:
        torch.backends.mkldnn.matmul.fp32_precision = before
    with torch.autocast("cpu"):
        assert "mixed precision" in torch_source(module).obstacle
    with pytest.raises(Unsupported, match="'xla' is not known"):
        devices.torch_operand_precision("xla")
    monkeypatch.setenv("ONEDNN_DEFAULT_FPMATH_MODE", "BF16")
    assert devices.torch_operand_precision("cpu") == devices.BFLOAT16


def test_onnx_graphs_run_on_the_cpu(monkeypatch):
    runtime, asked = pytest.importorskip("onnxruntime"), []
    monkeypatch.setattr(runtime, "InferenceSession", lambda *_, providers: asked.append(providers))
    onnx_source(onnx_model([("Relu", "x", "y")], {}))
    assert asked == [["CPUExecutionProvider"]]


# Overflow


@pytest.mark.parametrize(
    ("weights", "top", "expected"),
    [
        ([[[1], [1]]], 1e37, False),
        ([[[0], [0]]], 1e39, True),  # the input itself
        ([[[1e10], [-1e10]]], 1e30, True),  # partial sums, though they cancel
        ([[[1e20], [0]], [[1e20]], [[1e-30]]], 1, True),  # a hidden unit
        ([[[-1e20], [0]], [[1e20]]], 1, False),  # a ReLU that is never active
    ],
)
def test_can_overflow_is_true_where_float32_does(weights, top, expected):
    biases = [[0]] * len(weights)
    network = Network.from_layers(weights, biases, "relu", precision=2.0**-24)
    with np.errstate(all="ignore"):
        x = np.full((1, 2), top).astype("float32")
        for matrix in weights:
            x = np.maximum(x @ np.array(matrix, "float32"), 0)
    assert can_overflow(network, np.full(2, top / 2), np.full(2, top)) == expected
    assert np.isfinite(x).all() != expected
    assert not can_overflow(replace(network, precision=2.0**-44), np.zeros(2), np.full(2, top))


def test_an_overflow_between_steps_that_our_copy_folds_is_found():
    nodes = [("MatMul", "xa", "p"), ("Add", "pb", "z"), ("Mul", "zc", "y")]
    model = onnx_model(nodes, {"a": [[1e30]], "b": [1], "c": [1e-30]}, width=1)
    assert np.isinf(onnx_runner(model)(np.full((1, 1), 1e10, "float32")))
    assert can_overflow(read_onnx(model), np.zeros(1), np.full(1, 1e10))
    assert not can_overflow(read_onnx(model), np.zeros(1), np.ones(1))


@pytest.mark.parametrize("activation", ["sigmoid", "softmax", "threshold"])
def test_a_bounded_activation_does_not_hide_an_overflow(activation):
    network = Network.from_layers([[[0.5]], [[1]]], [[0], [5]], [activation, "linear"])
    assert can_overflow(network, np.array([-1e308]), np.array([1e308]))
    assert not can_overflow(network, np.array([-1e100]), np.array([1e100]))
    rounding = output_rounding(network, network.signals([[1e308], [1]]))[:, 0]
    assert rounding[0] == np.inf and rounding[1] < 1e-9


@pytest.mark.parametrize(
    ("width", "constraint"), [(3, None), (16, None), (40, "at_most(3, inputs)")]
)
def test_exact_rules_follow_the_library_where_it_overflows(width, constraint):
    """In real numbers the score is always below -0.3. With x0 and x1 on, float32 makes it inf."""
    first = np.zeros((width, 1))
    first[:2] = 2e38
    nodes = [("MatMul", "xa", "z"), ("Relu", "z", "h"), ("Gemm", "hbc", "s"), ("Sigmoid", "s", "y")]
    model = onnx_model(nodes, {"a": first, "b": [[2e-38]], "c": [-20]}, width=width)
    X = np.zeros((8, width))
    X[:, :3] = list(itertools.product([0, 1], repeat=3))
    X = np.vstack([X, np.eye(width)])
    expected = onnx_runner(model)(X.astype("float32"))[:, 0] > 0.5
    assert expected.any()
    assert np.array_equal(
        pyrulex.extract(model, X, "exact", constraint=constraint).predict(X), expected
    )
