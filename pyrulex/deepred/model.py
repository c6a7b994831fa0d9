"""A multi-layer perceptron in Keras that gives the activations of all its layers."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from pyrulex.data.values import Array


@keras.saving.register_keras_serializable("pyrulex")
class DeepRedFCNet(keras.Sequential):
    """A network of dense layers with these sizes, inputs first, compiled to fit class indices.

    The last layer is a softmax, or a sigmoid if it has one unit.
    """

    def __init__(self, layer_sizes: Sequence[int], activation: str = "sigmoid", **options: Any):
        inputs, *hidden, outputs = self.layer_sizes = list(map(int, layer_sizes))
        super().__init__(**options)
        self.hidden_activation = activation
        self.add(keras.Input((inputs,)))
        for size in hidden:
            self.add(keras.layers.Dense(size, activation))
        self.add(keras.layers.Dense(outputs, "softmax" if outputs > 1 else "sigmoid"))
        loss = "sparse_categorical_crossentropy" if outputs > 1 else "binary_crossentropy"
        self.compile(keras.optimizers.Adam(0.01), loss, metrics=["accuracy"])

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that Keras saves to rebuild this network."""
        return {"layer_sizes": list(self.layer_sizes), "activation": self.hidden_activation}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "DeepRedFCNet":
        """Rebuild an untrained network from the result of `get_config`."""
        return cls(**config)

    def init_eval_weights(self, weights: Sequence[Sequence[Any]]) -> None:
        """Set the weights from [matrices, biases]."""
        self.set_weights([np.asarray(part) for pair in zip(*weights, strict=True) for part in pair])

    def eval(self, x: Any) -> Array:
        """Return the output layer's activations for the samples `x`."""
        return self.eval_layers(x)[-1]

    def eval_layers(self, x: Any) -> list[Array]:
        """List the samples `x` and then each layer's activations, as `deepred` takes them."""
        activations = [np.asarray(x, float)]
        for layer in self.layers:
            activations.append(keras.ops.convert_to_numpy(layer(activations[-1])))
        return activations
