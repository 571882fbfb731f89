- id: skilled-validate
  name: skilled validate
  description: Check each Agent Skill that a commit reaches, and its suite. No agent is called.
  entry: python -P -m skilled_plugins.commands.pre_commit
  language: python
  # A deleted file can break a Skill, and pre-commit would skip a commit that holds nothing else.
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: skilled-against
  name: skilled run --against
  description: Test whether a push made any Agent Skill worse. It calls the agent for each changed Skill, which costs money.
  entry: python -P -m skilled_plugins.commands.pre_push
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
