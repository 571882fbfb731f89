input:
  prompt: My parcel arrived crushed, and I want my money back.
should_trigger: true
