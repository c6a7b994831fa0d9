"""A policy: named checks that guard a model. It is read, then run, and its results are written."""
