"""A report in one HTML file that needs no network. Each module writes some of its sections."""
