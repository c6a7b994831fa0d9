"""Writes the files in keras_2/, with Keras's own scores for every input beside them.

Run it with tensorflow 2.13, and with a later one that has tf_keras: their archives differ.
"""

from itertools import product
from pathlib import Path

import numpy as np
import tensorflow as tf

ROWS = np.array(list(product([0, 1], repeat=6)), np.float32)
keras, layers = tf.keras, tf.keras.layers  # TF_USE_LEGACY_KERAS=1 makes this tf_keras


def sequential():
    return keras.Sequential(
        [
            layers.Dense(4, layers.LeakyReLU(0.1), input_shape=(6,)),
            layers.BatchNormalization(),
            layers.Dropout(0.2),
            layers.Dense(4, tf.nn.relu),
            layers.Dense(2, "softmax"),
        ]
    )


def functional():
    x = keras.Input((6,))
    left, right = layers.Dense(4, "tanh")(x), layers.PReLU()(layers.Dense(4)(x))
    both = layers.Concatenate()([layers.Add()([left, right]), x])
    return keras.Model(x, layers.Dense(2, "softmax")(both))


def nested():
    x, z = keras.Input((6,)), keras.Input((4,))
    first = keras.Sequential([layers.Dense(4, "elu"), layers.BatchNormalization(), layers.Dense(4)])
    second = keras.Model(z, layers.Dense(4)(layers.Dense(4, "tanh")(z)))
    return keras.Model(x, layers.Dense(2, "softmax")(second(first(x))))


folder = Path(__file__).with_name("keras_2")
folder.mkdir(exist_ok=True)
version = "2.13" if tf.__version__.startswith("2.13") else "tf_keras"
random = np.random.default_rng(0)
for make in (sequential, functional, nested):
    model = make()
    for weight in model.weights:
        values = random.normal(size=weight.shape)
        weight.assign(abs(values) if "variance" in weight.name else values)
    scores = model(ROWS).numpy()  # centred, so that each class has about half of the inputs
    model.layers[-1].bias.assign_add([np.quantile(np.diff(np.log(scores)), 0.45), 0])
    stem = folder / f"{make.__name__}_{version}"
    model.save(f"{stem}.keras")
    if version == "2.13":
        model.save(f"{stem}.h5")
    np.savetxt(f"{stem}.txt", model(ROWS).numpy()[:, 1], "%.7f")
