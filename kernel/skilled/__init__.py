"""skilled tells you whether an Agent Skill helps, and whether an edit broke it."""

__version__ = "0.1.0"
