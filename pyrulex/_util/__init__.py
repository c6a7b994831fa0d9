"""General utilities, such as checks of options, file access, parallel work and progress."""
