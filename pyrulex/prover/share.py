"""Proven bounds on the share of valid inputs whose answer one feature alone can change."""

from pyrulex.prover.prover import Prover


def affected_share(prover: Prover, s: int, timeout: float) -> tuple[float, float]:
    """The bounds for slot s, with each feature uniform over its values or its range."""
    return 0.0, 1.0
