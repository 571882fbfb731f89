"""One call to a model's HTTP API. The `chat` engine and the simulated users share it."""
