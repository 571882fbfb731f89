schema_version: v1alpha1

# The agent needs `skilled` on its PATH, which it has here. Add `--engine codex` for another agent.
environment:
  type: none

engine:
  name: claude_code

cases:
  parallelism: 2
  defaults:
    timeout_seconds: 600
    max_turns: 40
