"""Exact extraction. Prolog builds and queries the diagrams; Python holds them."""

from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.perceptron import Perceptron
from pyrulex.bdd.threshold import extract_bdd

__all__ = ["Diagram", "Perceptron", "extract_bdd"]
