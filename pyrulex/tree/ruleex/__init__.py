"""Compatibility with the ruleex package: its tree operations, spellings and pickles."""
