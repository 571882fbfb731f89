"""`run --against OLD --bisect`: which edit made the Skill worse? docs/bisect.md has the method."""
