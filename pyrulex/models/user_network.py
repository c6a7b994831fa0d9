"""The Network that users hold: the weights, and a `predict` that reads rows as `extract` does."""

from dataclasses import fields, replace
from typing import Any

from pyrulex.data.values import Array
from pyrulex.models.adapt import as_model
from pyrulex.models.network import network as plain
from pyrulex.models.network.encoding import fold
from pyrulex.models.readers.load import read_network


class Network(plain.Network):
    """A feed-forward network. Make one with `from_layers`, `from_units` or `load_network`."""

    def predict(self, X: Any, **options: Any) -> Array:
        """The network's decision on raw rows. The options are those of `extract`."""
        model = as_model(self, X, **options)
        return model.answers(model.decide(model.schema.encode(X)))


def load_network(source: Any, *, allow_pickle: bool = False) -> Network:
    """Read a network from a file, or from a live Keras, scikit-learn or ONNX model.

    Normalisation and other inference-time layers are folded in. A layer that cannot be is refused
    by name; `extract` can still use such a model as a black box. Where the model preprocesses its
    rows, the network's `inputs` are named for what they are, such as `region=north`.
    """
    network = read_network(source, allow_pickle)
    if network.raw_schema is not None:
        folded, _ = fold(network, network.columns, network.raw_schema)
        network = replace(folded, origin=network.origin)
    if isinstance(network, Network):
        return network
    return Network(**{field.name: getattr(network, field.name) for field in fields(network)})
