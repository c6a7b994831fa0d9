"""Diagrams. Prolog builds and queries them; Python holds them."""
