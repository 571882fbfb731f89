"""The bundled Skill that leads an agent through improving another, for `skilled setup` and the MCP prompt."""

from pathlib import Path

WORKFLOW = Path(__file__).with_name("skilled-improve")
