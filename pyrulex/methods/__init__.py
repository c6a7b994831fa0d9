"""The ways to extract rules, one package each, and what the fitted ones share."""
