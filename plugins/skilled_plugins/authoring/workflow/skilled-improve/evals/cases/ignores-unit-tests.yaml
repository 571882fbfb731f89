title: Unit tests are not a Skill's evals
input:
  prompt: How do I get pytest to rerun only the tests that failed last time?
should_trigger: false
