"""`for_each`: one case for each row of a table."""
