"""A tool call in one line."""

import json

from pydantic import JsonValue

from skilled.contract.evidence import ToolCall
from skilled_plugins.wording import one_line

_TELLING = ("command", "pattern", "file_path", "paths", "skill", "url", "query", "description")


def summary(call: ToolCall, limit: int) -> str:
    """The argument that says most about a call, or else all of them."""
    arguments = call.arguments
    if isinstance(arguments, dict):
        is_known = not call.name.startswith("mcp__")
        arguments = next((arguments[name] for name in _TELLING if is_known and name in arguments), arguments)
    return one_line(_text(arguments), limit) if arguments else ""


def _text(value: JsonValue) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={json.dumps(item, ensure_ascii=False)}" for name, item in value.items())
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
