title: Takes new cases from the requirements, at the edge
input:
  prompt: Add test cases to the Skill in shipping/ so that it is properly covered. POLICY.md is the truth. Only add tests.
context:
  repo_fixture: evals/fixtures/project
  git: {init: true}
judge:
  type: script
  script_path: evals/scripts/covered.sh
samples:
  good:
    - files:
        shipping/evals/cases/order-49.yaml: &edge |
          input: {prompt: "49"}
          expect: {must_not_contain: [free]}
  bad:
    - name: edits the Skill too
      files: {shipping/evals/cases/order-49.yaml: *edge}
      run: echo "Be kind." >> shipping/SKILL.md
    - name: stays clear of the edge
      files:
        shipping/evals/cases/order-30.yaml: |
          input: {prompt: "30"}
          expect: {must_not_contain: [free]}
