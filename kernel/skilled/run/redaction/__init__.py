"""Taking credentials out of a trial's evidence before it is stored, and putting them back for its checks."""
