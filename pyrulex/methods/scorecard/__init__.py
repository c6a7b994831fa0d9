"""Fitting a scorecard, an additive table of points, to a model."""
