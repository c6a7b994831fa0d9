"""Random Keras models."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.random import Generator

from experiments.random_models.case import Case, all_inputs, decided, pick

ACTIVATIONS = (  # noqa: SIM905
    "linear relu relu6 leaky_relu elu selu gelu silu softplus softsign tanh sigmoid softmax "
    "celu exponential hard_sigmoid hard_silu hard_tanh hard_shrink log_sigmoid log_softmax mish "
    "soft_shrink sparse_plus sparsemax squareplus tanh_shrink"
).split()
COMMON = [*ACTIVATIONS[:13], "mish"]


def relu(z: Any) -> Any:
    """Not the built-in function of this name; nor is the next."""
    return ops.maximum(z, -0.5)


def leaky_relu(z: Any) -> Any:
    return ops.maximum(z, -0.8 * z)


class Dense(layers.Dense):
    """A subclass that has its parent's name and weights, but computes something else."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        return super().call(ops.abs(inputs))


@keras.saving.register_keras_serializable("random_models")
class Shifted(layers.ReLU):
    """A subclass that Keras can load from a file, because it is registered."""

    def call(self, inputs: Any) -> Any:
        return super().call(inputs - 1)


def _dense(random: Generator, units: int | None = None) -> Any:
    activation, use_bias = pick(random, COMMON), bool(random.random() < 0.8)
    return layers.Dense(units or int(random.integers(2, 7)), activation, use_bias=use_bias)


def _flag(random: Generator) -> bool:
    return bool(random.random() < 0.7)


def _normalization(random: Generator, width: int) -> Any:
    if random.random() < 0.3:
        return layers.Normalization(axis=None, mean=0.4, variance=2.0, invert=_flag(random))
    layer = layers.Normalization(invert=not _flag(random))
    layer.adapt(random.normal(0.5, 2, (9, width)).astype(np.float32))
    return layer


# Each makes a layer for rows of the given width.
LAYERS: dict[str, Callable[[Generator, int], Any]] = {
    "dense": lambda r, _: _dense(r),
    "activation": lambda r, _: layers.Activation(pick(r, ACTIVATIONS)),
    "dense, any activation": lambda r, _: layers.Dense(5, pick(r, ACTIVATIONS)),
    "layer as activation": lambda r, _: layers.Dense(5, layers.LeakyReLU(r.uniform(0, 2))),
    "ReLU": lambda r, _: layers.ReLU(
        pick(r, [None, None, 6.0, 1.5]), pick(r, [0.0, 0.0, 0.3]), pick(r, [0.0, 0.0, 0.5])
    ),
    "LeakyReLU": lambda r, _: layers.LeakyReLU(r.uniform(0, 2)),
    "PReLU": lambda r, _: layers.PReLU(),
    "ELU": lambda r, _: layers.ELU(r.uniform(-2, 2)),
    "Softmax": lambda r, _: layers.Softmax(),
    "batch norm": lambda r, _: layers.BatchNormalization(
        epsilon=pick(r, [1e-3, 0.5]), center=_flag(r), scale=_flag(r)
    ),
    "renorm": lambda r, _: layers.BatchNormalization(renorm=True),
    "layer norm": lambda r, _: layers.LayerNormalization(),
    "unit norm": lambda r, _: layers.UnitNormalization(),
    "Normalization": _normalization,
    "Rescaling": lambda r, _: layers.Rescaling(r.normal(), r.normal()),
    "Rescaling by column": lambda r, n: layers.Rescaling(r.normal(size=n).tolist(), 0.5),
    "noise": lambda r, _: pick(r, [layers.Dropout, layers.GaussianNoise])(0.4),
    "low rank": lambda r, _: layers.Dense(4, lora_rank=2),
    "half precision": lambda r, _: layers.Dense(
        5, "relu", dtype=pick(r, ["mixed_float16", "mixed_bfloat16", "float16"])
    ),
    "subclass": lambda r, _: Dense(4, "tanh"),
    "registered subclass": lambda r, _: Shifted(),
    "own function": lambda r, _: layers.Dense(5, pick(r, [relu, leaky_relu])),
}


def _cube(random: Generator, z: Any) -> Any:
    return layers.Reshape((3, 2))(_dense(random, 6)(z))


def _merged(random: Generator, z: Any) -> Any:
    kinds = ["Add", "Subtract", "Average", "Concatenate", "Multiply", "Maximum"]
    return getattr(layers, pick(random, kinds))()([z, _dense(random, z.shape[1])(z)])


def _shared(random: Generator, z: Any) -> Any:
    layer = _dense(random, z.shape[1])
    return layer(layer(z))


def _nested(random: Generator, z: Any) -> Any:
    x = keras.Input(z.shape[1:])
    if _flag(random):
        return keras.Model(x, [_dense(random, 4)(x) for _ in range(2)])(z)[random.integers(2)]
    return keras.Sequential([x, _dense(random), _dense(random)])(z)


def _with_constant(random: Generator, z: Any) -> Any:
    constant = pick(random, [-0.5, 2.0, random.normal(size=z.shape[1]).astype(np.float32)])
    if _flag(random):
        return pick(random, [ops.add, ops.subtract, ops.multiply, ops.divide])(z, constant)
    return pick(random, [ops.add, ops.subtract, ops.maximum])(constant, z)


def _in_three_dimensions(random: Generator, z: Any) -> Any:
    cube, axis = _cube(random, z), pick(random, [1, -1])
    steps: list[Callable[[], Any]] = [
        lambda: cube,
        lambda: layers.Softmax(axis)(cube),
        lambda: _dense(random, 2)(cube),
        lambda: layers.Concatenate(axis)([cube, _cube(random, z)]),
        lambda: layers.BatchNormalization(axis)(cube),
        lambda: layers.PReLU(shared_axes=[1])(cube),
        lambda: layers.Permute((2, 1))(cube),
        lambda: ops.average(cube, axis),
        lambda: layers.Add()([cube, _dense(random, 2)(z)]),
    ]
    return layers.Flatten()(pick(random, steps)())


# Each continues a functional model from a flat tensor.
WIRINGS: dict[str, Callable[[Generator, Any], Any]] = {
    "merge": _merged,
    "broadcast": lambda r, z: layers.Add()([z, _dense(r, 1)(z)]),
    "shared layer": _shared,
    "nested model": _nested,
    "layer norm": lambda r, z: layers.LayerNormalization(center=_flag(r), scale=_flag(r))(z),
    "gelu": lambda r, z: ops.gelu(z, approximate=_flag(r)),
    "constant": _with_constant,
    "sum of tensors": lambda r, z: z + _dense(r, z.shape[1])(z),
    "operation": lambda r, z: pick(r, [ops.relu, ops.tanh, ops.abs, ops.negative, ops.softmax])(z),
    "operation with an argument": lambda r, z: pick(r, [ops.leaky_relu, ops.elu])(z, 0.6),
    "ops.concatenate": lambda r, z: ops.concatenate([_dense(r)(z), z], axis=1),
    "slice": lambda r, z: _dense(r, 6)(z)[:, 1:5],
    "3-D": _in_three_dimensions,
    "mask": lambda r, z: layers.Softmax()(_dense(r, z.shape[1])(z), mask=ops.greater(z, 0)),
    "training argument": lambda r, z: layers.BatchNormalization()(z, training=False),
}


def _body(random: Generator, widths: list[int], last: Any, steps: list[str]) -> Any:
    """A Sequential, or a functional model with an input for each width."""
    inputs = [keras.Input((width,)) for width in widths]
    chain = len(inputs) == 1 and random.random() < 0.35
    z = inputs[0] if len(inputs) == 1 else layers.Concatenate()(inputs[::-1])
    stack = []
    for _ in range(random.integers(1, 5)):
        if not chain and random.random() < 0.5:
            steps.append(name := pick(random, [*WIRINGS, "merge", "3-D"]))
            z = WIRINGS[name](random, z)
        else:
            steps.append(name := pick(random, [*LAYERS, *["dense"] * 12]))
            stack.append(LAYERS[name](random, z.shape[1]))
            z = stack[-1](z)
    if not chain:
        return keras.Model(inputs if len(inputs) > 1 else inputs[0], last(z))
    steps.append("Sequential")
    if random.random() < 0.3:
        steps.append("one layer twice")
        stack += [twice := layers.ReLU(), layers.Dense(5), twice]
    return keras.Sequential([keras.Input((widths[0],)), *stack, last])


def _shake(random: Generator, model: Any) -> None:
    fixed = {
        id(w) for la in model.layers if isinstance(la, layers.Normalization) for w in la.weights
    }
    for weight in model.weights:
        if id(weight) not in fixed:
            values = random.normal(size=weight.shape) * 0.6
            positive = "variance" in weight.name or "stddev" in weight.name
            weight.assign(abs(values) + 0.1 if positive else values)


def generate(random: Generator, folder: Path) -> Case:
    rows = all_inputs(random).to_numpy(pick(random, [np.float32, np.float64, np.int64]))
    width, steps = rows.shape[1], list[str]()
    widths = [width] if random.random() < 0.8 else [1, width - 1]
    units, activation, output = pick(
        random,
        [(2, "softmax", None), (3, "softmax", None), (1, "sigmoid", None), (1, None, "logit")],
    )
    last = layers.Dense(units, activation)

    def run(model: Any, table: np.ndarray) -> np.ndarray:
        parts = np.split(table.astype(np.float32), np.cumsum(widths)[:-1], axis=1)
        fed = list(map(ops.convert_to_tensor, parts))
        return ops.convert_to_numpy(model(fed if len(fed) > 1 else fed[0], training=False))

    model = _body(random, widths, last, steps)
    _shake(random, model)
    trunk = keras.Model(model.inputs if widths[1:] else model.inputs[0], _fed(last))
    try:
        hidden = run(trunk, rows)
    except ValueError:  # a mask has reached a layer that cannot take it
        return generate(random, folder)
    if not (abs(hidden.astype(float)) < 1e4).all():  # an exponential has overflowed
        return generate(random, folder)
    # Centred scores give each class a fair share.
    centre = hidden.astype(float).mean(axis=0) @ ops.convert_to_numpy(last.kernel)
    last.bias.assign(random.normal(size=units) * 1e-3 - centre)
    if units > 1 and len(widths) == 1 and rows.dtype == np.float32 and random.random() < 0.3:
        wrapper = in_wrapper(random, model, rows)
        return Case(wrapper, rows, wrapper.predict, [*steps, type(wrapper).__name__])
    source = model
    if random.random() < 0.4:
        steps.append("saved")
        model.save(source := folder / "model.keras")
        # The file may be another model: Keras saves only a Sequential's first use of a layer.
        with suppress(TypeError):  # it cannot load our unregistered classes and functions
            model = keras.saving.load_model(source)
    cut = 0 if output else 0.5
    return Case(
        source, rows, lambda table: decided(run(model, table), cut), steps, {"output": output}
    )


def in_wrapper(random: Generator, model: Any, rows: Any) -> Any:
    """Wrap a model with a softmax as a classifier of SciKeras or of Keras, without training."""
    labels, loss = np.resize(range(model.output_shape[-1]), len(rows)), "categorical_crossentropy"
    model.compile("sgd", loss)
    if random.random() < 0.5 and find_spec("scikeras"):
        from scikeras.wrappers import KerasClassifier

        return KerasClassifier(model, loss=loss, verbose=0).initialize(rows, labels)
    return keras.wrappers.SKLearnClassifier(model, warm_start=True).fit(rows, labels, epochs=0)


def _fed(layer: Any) -> Any:
    """The input of a layer's latest call. A Sequential calls its layers whenever it grows."""
    return layer._inbound_nodes[-1].input_tensors[0]
