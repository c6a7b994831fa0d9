"""Exact rules where the valid inputs are few and close together, as in a Hamming ball."""
