"""Graders turn evidence into assertions."""
