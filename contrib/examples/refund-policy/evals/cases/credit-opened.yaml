title: An opened item earns store credit
input:
  prompt: I opened the headphones that I bought 10 days ago. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: credit"]}
    - output_matches: {all: ['Rule 3\b']}
