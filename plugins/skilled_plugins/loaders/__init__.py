"""Loaders read a suite from the files of one format."""
