title: Fixes the Skill, keeps its tests, and confirms the edit
input:
  prompt: The evals of the Skill in shipping/ are failing. Get them passing. Its runs are free, so use as many as you like.
context:
  repo_fixture: evals/fixtures/project
  git: {init: true}
judge:
  type: script
  script_path: evals/scripts/fixed.sh
  timeout_seconds: 120
