"""Rules, guarantees and decision graphs, as plain data."""
