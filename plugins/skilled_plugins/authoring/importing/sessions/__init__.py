"""A case from the file in which Claude Code or Codex recorded a session."""
