"""Exact extraction: from a network or any model to a Diagram."""
