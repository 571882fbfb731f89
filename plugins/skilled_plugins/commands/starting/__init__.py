"""Getting a first suite going: what works on this machine, and writing new files."""
