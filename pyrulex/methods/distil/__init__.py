"""Distillation: label many rows near the data, and search hard for the best small tree on them."""
