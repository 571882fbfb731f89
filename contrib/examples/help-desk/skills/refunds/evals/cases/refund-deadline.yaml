input:
  prompt: By when must I ask for a refund?
expect:
  must_contain: ["30 days"]
samples:
  good: [You have 30 days from delivery.]
  bad: [You have two weeks from delivery.]
