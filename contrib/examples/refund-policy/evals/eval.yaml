schema_version: v1alpha1

environment:
  type: none

# A stand-in for a real agent, so that this suite runs with no API key.
# `skilled run --engine claude_code` runs the same cases through Claude Code.
engine:
  name: stand-in
  kwargs:
    slip: 0 # The chance of a wrong answer. Try --engine-kwarg slip=0.1 for a flaky agent.
  custom:
    transport: local
    local:
      command: python3
      args: [evals/stand_in.py, "${input_file}", "${skill_dir}", "${kwargs.slip}"]

cases:
  parallelism: 4
  defaults:
    timeout_seconds: 120
    expect:
      must_contain: ["Decision:"]
