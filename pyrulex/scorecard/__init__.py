"""Scorecards: results that add up points.

A `Card` (card.py) is the table of points, with its arithmetic. A `Scorecard` (scorecard.py) is the
result that users get: a card, together with what was measured about it and the methods that all
results have. The other modules give its explanations, curves, exports, report and saved form.
`pyrulex.methods.scorecard` fits the card.
"""
