"""Renderers turn results and comparisons into text."""
