"""Choosing the files of a Skill that are installed, for loaders, plans and judges."""
