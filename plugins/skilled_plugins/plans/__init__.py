"""Plans choose the trials of a run."""
