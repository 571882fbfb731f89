"""Sandboxes give each trial a place of its own to run in."""
