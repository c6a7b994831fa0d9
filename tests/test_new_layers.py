"""Audits through layer normalisation, gated activations, embeddings and ensembles.

Each verdict is compared with the model's own answers on every valid input.
"""

import itertools

import numpy as np
import pandas as pd
import pytest
from test_library_arithmetic import onnx_model, onnx_runner

import pyrulex
from pyrulex.models.network.gradient import input_gradient

ROWS = np.array(list(itertools.product(range(4), range(9), range(7))))
X = pd.DataFrame(ROWS, columns=["shop", "age", "debt"])
NUMBERS = ROWS.astype(np.float32)
LABELS = (ROWS[:, 1] - ROWS[:, 2] + 2 * (ROWS[:, 0] == 2) > 1).astype(int)


def assert_right_verdicts(model, answers):
    audit, seen = pyrulex.audit(model, X, class_names=["no", "yes"]), set()
    assert audit.can_prove
    for age, debt in itertools.product((1, 4, 7), (1, 3, 5)):
        for claim, premise, label in (
            (f"age >= {age} and debt <= {debt} -> yes", (X.age >= age) & (X.debt <= debt), 1),
            (f"age <= {age} and debt >= {debt} -> no", (X.age <= age) & (X.debt >= debt), 0),
        ):
            wanted = "proven" if (answers[premise] == label).all() else "refuted"
            assert audit.holds(claim).status == wanted, claim
            seen.add(wanted)
    assert seen == {"proven", "refuted"}


def torch_modules():
    torch = pytest.importorskip("torch")
    nn = torch.nn

    def small(*middle, inputs=3):
        return nn.Sequential(nn.Linear(inputs, 8), *middle, nn.Linear(8, 2))

    class TwoTensors(nn.Module):
        def __init__(self):
            super().__init__()
            self.shops, self.body = nn.Embedding(4, 3), small(nn.ReLU(), inputs=5)

        def forward(self, numbers, categories):
            return self.body(torch.cat([numbers, self.shops(categories[:, 0])], 1))

    class Joined(nn.Module):
        def __init__(self, join, *parts):
            super().__init__()
            self.join, self.parts = join, nn.ModuleList(parts)

        def forward(self, x):
            return self.join(x, *self.parts)

    def ensemble(join):
        return Joined(
            lambda x, *parts: join([p(x) for p in parts]), small(nn.ReLU()), small(nn.Tanh())
        )

    return {
        "layer norm": lambda: small(nn.LayerNorm(8), nn.ReLU(), nn.LayerNorm(8, bias=False)),
        "gated": lambda: small(nn.Mish(), nn.Softplus(), nn.GELU("tanh"), nn.Softplus(beta=2)),
        "softsign": lambda: small(nn.Softsign()),
        "embedding": lambda: Joined(lambda x, net: net(x[:, 1:], x[:, :1].long()), TwoTensors()),
        "index column": lambda: Joined(
            lambda x, shops, body: body(torch.cat([shops(x[:, 0].long()), x[:, 1:]], 1)),
            nn.Embedding(4, 3),
            small(nn.ReLU(), inputs=5),
        ),
        "stack": lambda: ensemble(lambda ys: torch.stack(ys).mean(0)),
        "last axis": lambda: ensemble(lambda ys: torch.stack(ys, -1).mean(-1)),
        "sum": lambda: ensemble(lambda ys: sum(y.softmax(1) for y in ys) / 2),
    }


def trained(name):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module, rows = torch_modules()[name](), torch.tensor(NUMBERS)
    optimiser = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(module(rows), torch.tensor(LABELS)).backward()
        optimiser.step()
    return module, module(rows).argmax(1).numpy()


@pytest.mark.parametrize(
    "name",
    ["layer norm", "gated", "softsign", "embedding", "index column", "stack", "last axis", "sum"],
)
def test_torch(name):
    assert_right_verdicts(*trained(name))


def test_keras():
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    layers, x = keras.layers, keras.Input((3,))
    z = layers.LayerNormalization()(layers.Dense(8, "mish")(x))
    z = layers.LayerNormalization(center=False)(z + layers.Dense(8, "softplus")(z))
    model = keras.Model(x, layers.Dense(2, "softmax")(keras.ops.gelu(z, approximate=True)))
    model.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy")
    for _ in range(60):
        model.train_on_batch(NUMBERS, LABELS)
    assert_right_verdicts(model, model.predict_on_batch(NUMBERS).argmax(1))


# Nodes from z to a, with the opset that they need.
SPELLINGS = {
    "gelu": (
        13,
        [
            ("Div", "zr", "p"),
            ("Erf", "p", "q"),
            ("Add", "q1", "s"),
            ("Mul", "zs", "t"),
            ("Mul", "th", "a"),
        ],
    ),
    "gelu by tanh": (
        13,
        [
            ("Pow", "z3", "p"),
            ("Mul", "kp", "q"),
            ("Add", "zq", "s"),
            ("Mul", "sl", "t"),
            ("Tanh", "t", "u"),
            ("Add", "1u", "m"),
            ("Mul", "hz", "n"),
            ("Mul", "nm", "a"),
        ],
    ),
    "mish": (13, [("Softplus", "z", "p"), ("Tanh", "p", "q"), ("Mul", "zq", "a")]),
    "layer norm": (17, [("LayerNormalization", "zg", "a")]),
    "layer norm in steps": (
        13,
        [
            ("ReduceMean", "z", "m", {"axes": [-1]}),
            ("Sub", "zm", "d"),
            ("Pow", "d2", "p"),
            ("ReduceMean", "p", "q", {"axes": [-1]}),
            ("Add", "qe", "s"),
            ("Sqrt", "s", "t"),
            ("Div", "dt", "a"),
        ],
    ),
    "layer norm as Keras exports it": (
        13,
        [
            ("ReduceMean", "z", "m", {"axes": [-1]}),
            ("Sub", "zm", "d"),
            ("Mul", "dd", "p"),
            ("ReduceMean", "p", "q", {"axes": [-1]}),
            ("ReduceMean", "d", "n", {"axes": [-1]}),
            ("Mul", "nn", "o"),
            ("Sub", "qo", "u"),
            ("Max", "u0", "f"),
            ("Add", "fe", "s"),
            ("Sqrt", "s", "t"),
            ("Reciprocal", "t", "i"),
            ("Mul", "ig", "j"),
            ("Mul", "dj", "a"),
        ],
    ),
}


def spelt_out(name, **changes):
    """A graph with a random hidden layer, and a last layer that is fitted by least squares."""
    (opset, nodes), random = SPELLINGS[name], np.random.default_rng(0)
    constants = {"0": 0, "1": 1, "2": 2, "3": 3, "h": 0.5, "r": 2**0.5, "e": 1e-5, "k": 0.044715}
    constants |= {"l": (2 / np.pi) ** 0.5, "g": random.uniform(0.5, 2, 8), **changes}
    constants |= {"w": random.normal(size=(3, 8)) / 3, "b": random.normal(size=8)}
    nodes = [("Gemm", "xwb", "z"), *nodes]
    hidden = onnx_model([*nodes, ("Identity", "a", "y")], constants, width=3, opset=opset)
    units = np.c_[onnx_runner(hidden)(NUMBERS), np.ones(len(X))]
    fit = np.linalg.lstsq(units, 4 * np.eye(2)[LABELS] - 2, rcond=1e-3)[0]
    constants |= {"v": fit[:-1], "c": fit[-1]}
    return onnx_model([*nodes, ("Gemm", "avc", "y")], constants, width=3, opset=opset)


@pytest.mark.parametrize("name", SPELLINGS)
def test_onnx(name):
    model = spelt_out(name)
    assert_right_verdicts(model, onnx_runner(model)(NUMBERS).argmax(1))


def test_a_gelu_with_another_constant_is_not_taken_for_one():
    with pytest.raises(pyrulex.InputError, match="Erf"):
        pyrulex.load_network(spelt_out("gelu", r=1.4142))


def test_exact_rules_and_the_gradient_through_a_layer_norm():
    model = spelt_out("layer norm")
    rules = pyrulex.extract(model, X, "exact")
    assert np.array_equal(rules.predict(X), onnx_runner(model)(NUMBERS).argmax(1))
    network, weights = pyrulex.load_network(model), np.tile([1.0, -2.0], (len(X), 1))
    changes = [network.forward(ROWS + h) - network.forward(ROWS - h) for h in 1e-6 * np.eye(3)]
    wanted = (np.array(changes) @ weights[0]).T / 2e-6
    assert np.allclose(input_gradient(network, ROWS * 1.0, weights), wanted, atol=1e-5)
