"""Feed-forward networks, and reading them."""

from pyrulex.network.load import load_network
from pyrulex.network.network import Layer, Network

__all__ = ["Layer", "Network", "load_network"]
