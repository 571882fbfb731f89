"""One trial, the loop over a plan, and the store of a run."""
