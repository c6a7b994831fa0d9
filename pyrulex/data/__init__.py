"""Features, tables and CSV files."""
