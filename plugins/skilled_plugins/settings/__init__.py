"""Reading the blocks of a suite that name a plugin, for loaders and for graders that have an engine."""
