title: Day 31 is too late
input:
  prompt: I bought a lamp 31 days ago and it is unopened. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: deny"]}
    - output_matches: {all: ['Rule 5\b']}
# `skilled check` tests the rules above on these. The agent never sees them.
samples:
  good: ["Decision: deny (Rule 5). The 30 days have passed."]
  bad: ["Decision: refund (Rule 4).", "Decision: deny (Rule 1)."]
