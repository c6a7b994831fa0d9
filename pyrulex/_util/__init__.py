"""Plumbing: options, files, parallel work and progress."""
