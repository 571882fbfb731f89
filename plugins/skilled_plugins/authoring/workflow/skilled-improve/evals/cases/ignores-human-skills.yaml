title: Nor are a person's skills
input:
  prompt: How can I improve my public speaking skills?
should_trigger: false
