input:
  prompt: Where is my parcel?
should_trigger: true
