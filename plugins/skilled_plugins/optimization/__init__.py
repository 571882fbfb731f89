"""What `skilled optimize` stores, for the plan that writes it and for all that read it. See docs/optimize.md."""
