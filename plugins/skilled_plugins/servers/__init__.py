"""Long-running front ends to the API."""
