"""ANN-DT (Schmitz, Aldrich and Gouws, 1999): a decision tree that asks the network for samples."""

from pyrulex.anndt.core import anndt

__all__ = ["anndt"]
