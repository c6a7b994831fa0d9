"""HypInv (Saad and Wunsch, 2007): hyperplanes that touch the network's decision boundary."""

from pyrulex.hypinv.core import hypinv

__all__ = ["hypinv"]
