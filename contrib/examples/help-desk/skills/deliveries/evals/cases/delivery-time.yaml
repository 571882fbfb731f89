input:
  prompt: How long does delivery take?
expect:
  must_contain: ["5 working days"]
