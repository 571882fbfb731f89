"""Stored runs over time: finding them and their trials, summing them up, following one, and removing old ones."""
