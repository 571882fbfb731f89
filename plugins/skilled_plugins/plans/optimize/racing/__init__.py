"""Which candidate to try next, and whether the last one is truly better. It runs nothing itself."""
