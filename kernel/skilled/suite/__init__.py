"""eval.yaml, cases and SKILL.md as validated values."""
