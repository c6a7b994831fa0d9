"""The compiled loops of the prover. They know only the arrays that arrays.py describes."""
