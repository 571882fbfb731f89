"""Simulators play the user in a multi-turn case."""
