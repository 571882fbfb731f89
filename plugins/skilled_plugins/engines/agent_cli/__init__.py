"""What the Claude Code and Codex engines have in common."""
