"""What the fitted methods share: sampling rows, measuring fidelity and finishing a result."""
