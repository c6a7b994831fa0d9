"""`load_network`, which gives the user a Network for any readable model or file."""

from dataclasses import replace
from typing import Any

from pyrulex.models.network import Network
from pyrulex.models.network.encoding import fold
from pyrulex.models.readers.load import read_network


def load_network(source: Any, *, allow_pickle: bool = False) -> Network:
    """Read a network from a file, or from a live Keras, PyTorch, scikit-learn or ONNX model.

    Normalisation and other inference-time layers are folded into the weights. A layer that cannot
    be folded is refused by name; `extract` can still use such a model as a black box.

    Unlike `extract`, this does not check the network against the model, and so it reads a Keras
    file without importing Keras. Reading a PyTorch module needs the extra `torch`.

    Args:
        source: a model, or the path of a model file.
        allow_pickle: open a pickle too. Only for a file that you trust, since that runs its code.

    Returns:
        The network. Where the model preprocesses its rows, the network's `inputs` are named for
        what they are, such as `region=north`.

    Example:
        network = load_network("model.onnx")
        network.predict(X)
    """
    network = read_network(source, allow_pickle)
    if network.raw_schema is None:
        return network
    folded, _ = fold(network, network.columns, network.raw_schema)
    return replace(folded, origin=network.origin)
