"""Conformance suites for plugin authors. Subclass one in a test module and run it with pytest."""
