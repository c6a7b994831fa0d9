"""What the extractors of trees share."""
