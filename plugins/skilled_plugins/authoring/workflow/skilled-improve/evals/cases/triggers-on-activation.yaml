title: A Skill that is not picked up
input:
  prompt: My invoice skill never gets picked up when I ask about billing. Can you find out why?
should_trigger: true
