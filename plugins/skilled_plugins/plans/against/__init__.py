"""`run --against OLD`: did this edit make the Skill worse? docs/verdicts.md has the method."""
