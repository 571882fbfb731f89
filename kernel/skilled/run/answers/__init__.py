"""The answers on the host, which an agent with no sandbox could read: where they lie, and whether a trial read them."""
