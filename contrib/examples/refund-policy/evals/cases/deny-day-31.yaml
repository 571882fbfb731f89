title: Day 31 is too late
input:
  prompt: I bought a lamp 31 days ago and it is unopened. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: deny"]}
    - output_matches: {all: ['Rule 5\b']}
