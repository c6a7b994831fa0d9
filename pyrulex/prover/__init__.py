"""Proofs about a network on raw features, by branch and bound over boxes of inputs."""
