"""Exact rules on few inputs that are close to each other, such as a Hamming ball."""
