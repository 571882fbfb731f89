"""Handing Gemini CLI a message so that it stays text.

A prompt would run as a command if it began with a slash, and each `@word` in it would bring in a file with that word in
its name. The body of a custom command is spared both, so the message becomes one.
"""

import json
from collections.abc import Mapping

from skilled.contract.tree import File

PROMPT = "/skilled-message"
COMMAND_PATH = f".gemini/commands{PROMPT}.toml"


def kept_on_resume(message: str) -> str:
    """When it resumes, the CLI forgets each message that starts like a command. A word joiner hides that start."""
    return f"\u2060{message}" if message.lstrip().startswith(("/", "?")) else message


def command_file(message: str, pictures: Mapping[str, str]) -> File:
    """`pictures` are the captions, by the paths of the pictures' files."""
    body = _literal(message) + "".join(f"\n\n{_literal(caption)}\n@{{{path}}}" for path, caption in pictures.items())
    # A JSON string is a TOML string too, if it has no surrogates and no bare DEL.
    quoted = json.dumps(body, ensure_ascii=False).replace("\x7f", r"\u007f")
    return File(f"prompt = {quoted}\n".encode())


def _literal(text: str) -> str:
    """Each of a body's marks, `!{`, `@{` and `{{args}}`, has a brace. An empty command before it breaks the mark."""
    return text.replace("{", "!{}{")
