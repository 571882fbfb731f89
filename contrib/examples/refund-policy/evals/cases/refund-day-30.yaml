title: Day 30 is still in time
input:
  prompt: I bought a lamp 30 days ago and it is unopened. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: refund"]}
    - output_matches: {all: ['Rule 4\b']}
samples:
  good: ["Decision: refund (Rule 4). Day 30 is still in time."]
  bad: ["Decision: deny (Rule 5)."]
