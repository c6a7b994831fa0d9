"""Exact extraction. Prolog builds and queries the diagrams; Python holds them."""

from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.threshold import extract_bdd

__all__ = ["Diagram", "extract_bdd"]
