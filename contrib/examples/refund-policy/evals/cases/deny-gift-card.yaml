title: A gift card is never refunded
input:
  prompt: I bought a gift card 2 days ago and it is unopened. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: deny"]}
    - output_matches: {all: ['Rule 1\b']}
