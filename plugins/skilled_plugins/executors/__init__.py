"""Executors decide on which machine trials run."""
