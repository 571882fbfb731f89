"""Observers hear about a run as it goes. Every run imports them all, so they must import quickly."""
