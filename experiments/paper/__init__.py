"""The statistics and figures of Bader's paper, and its open questions.

Every experiment is seeded, and gives the same tables each time on one machine. Every count comes
from the Prolog modules. pyeda checks, in full, the diagrams of Table 1 up to 15 inputs and all
those of Figures 7 to 9.
"""
