# What all the suites of this repository share.
environment:
  type: none

# A stand-in for a real agent, so that the suites run with no API key.
# `skilled run --engine claude_code` runs the same cases through Claude Code.
engine:
  name: stand-in
  custom:
    transport: local
    local:
      command: python3
      args: [evals/stand_in.py, "${input_file}", "${skill_dir}"]

cases:
  parallelism: 4
  defaults:
    timeout_seconds: 120
