"""`run --against OLD`: did this edit make the Skill worse? docs/verdict-method.md has the method."""
