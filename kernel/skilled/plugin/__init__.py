"""The interfaces that plugins implement, and the helpers that they share."""
