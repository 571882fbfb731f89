"""The work behind `run` and `regrade`: their plans, and what they print."""
