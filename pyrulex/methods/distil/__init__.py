"""Distillation: label many rows near the data, and fit a small tree to them by local search."""
