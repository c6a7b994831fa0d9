"""Fitting a table of points to a model."""
