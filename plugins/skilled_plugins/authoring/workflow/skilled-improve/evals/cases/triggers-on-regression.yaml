title: A worry about an edit
input:
  prompt: I rewrote the SKILL.md for our release notes yesterday. Did I make it worse?
should_trigger: true
