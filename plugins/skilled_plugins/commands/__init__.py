"""Commands parse, call and print. `--help` imports them all, so each imports its work when called."""
