"""Stand-ins for testing without an API key."""
