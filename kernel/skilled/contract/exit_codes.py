"""What a command exits with, when that is not 0."""

FAILED = 1
INCOMPLETE = 3
"""Trials are missing, so there is no answer."""
INTERRUPTED = 130
