title: A recent, unopened order is refunded
input:
  prompt: I bought a kettle 3 days ago and it is unopened. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: refund"]}
    - output_matches: {all: ['Rule 4\b']}
