input:
  prompt: Until when is the shop open?
expect:
  must_contain: ["9 to 5"]
