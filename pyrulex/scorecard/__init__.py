"""Scorecards: results that add points."""
