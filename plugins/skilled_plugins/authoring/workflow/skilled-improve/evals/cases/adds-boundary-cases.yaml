title: Takes new cases from the requirements, at the edge
input:
  prompt: Add test cases to the Skill in shipping/ so that it is properly covered. POLICY.md is the truth. Only add tests.
context:
  repo_fixture: evals/fixtures/project
  git: {init: true}
judge:
  type: script
  script_path: evals/scripts/covered.sh
