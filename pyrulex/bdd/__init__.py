"""Diagrams. Prolog builds and queries them; Python holds them."""

from pyrulex.bdd.diagram import Diagram

__all__ = ["Diagram"]
