"""What works on this machine, and what to choose for someone who has named no agent or sandbox."""
