input:
  prompt: How long do I have to ask for a refund?
expect:
  must_contain: ["30 days"]
