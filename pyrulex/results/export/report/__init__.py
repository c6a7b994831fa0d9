"""Writes a report as one HTML file that needs no network. Each module makes some sections."""
