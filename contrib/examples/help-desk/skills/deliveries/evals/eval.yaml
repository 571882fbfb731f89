# The agent and the sandbox are in skilled.yaml, at the top of the repository.
schema_version: v1alpha1
