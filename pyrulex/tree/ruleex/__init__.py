"""What ruleex's users expect of a tree: its operations, spellings and pickles."""
