"""The questions of an audit, its findings and its report."""
