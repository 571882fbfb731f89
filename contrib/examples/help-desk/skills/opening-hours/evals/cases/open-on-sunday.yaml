input:
  prompt: Is the shop open on Sunday?
should_trigger: true
