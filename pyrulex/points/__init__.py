"""Scorecards: results that add points."""

from pyrulex.points.scorecard import Scorecard

__all__ = ["Scorecard"]
