"""Engines send a turn to an agent inside a sandbox and return what happened."""
