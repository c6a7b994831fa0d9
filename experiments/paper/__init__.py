"""The statistics and figures of Bader's paper, and its open questions."""
