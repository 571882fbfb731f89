input:
  prompt: By when must I ask for a refund?
expect:
  must_contain: ["30 days"]
