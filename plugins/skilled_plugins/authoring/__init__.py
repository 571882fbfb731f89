"""Help for the author of a suite: starting one, importing one, and finding out what is wrong."""
