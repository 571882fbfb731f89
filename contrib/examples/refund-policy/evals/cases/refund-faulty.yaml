title: A faulty item is refunded at any age
input:
  prompt: The toaster that I bought 200 days ago is faulty. Can I have my money back?
judge:
  type: rule_based
  success:
    - output_contains: {all: ["Decision: refund"]}
    - output_matches: {all: ['Rule 2\b']}
