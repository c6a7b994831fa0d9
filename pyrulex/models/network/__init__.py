"""Feed-forward networks as plain arrays: their forward pass, bounds and gradients."""

from pyrulex.models.network.network import Layer, Network

__all__ = ["Layer", "Network"]
