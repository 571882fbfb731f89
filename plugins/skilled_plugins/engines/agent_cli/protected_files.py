"""Noticing that a CLI's own sandbox refused a write inside the workspace, which its user could have approved."""

import re

from skilled.contract.evidence import ToolCall

_BY_FILE_TOOL = re.compile(
    r"Claude requested permissions to (?:write to|edit) (.+?)(?:, but you| which is a sensitive)"
)
_PROTECTED = re.compile(
    r"""(?<![^\s'"\u2018])(?:\./)?(\.(?:claude|agents|codex|vscode|idea|mcp\.json|gitmodules|git/config|git/hooks)"""
    r"(?![\w.-])[\w./-]*)"
)
# A protected file that does not exist is a device, which a plain reading fails to open too.
_REFUSAL = (
    r"Read-only file system|EROFS|resource busy|Operation not permitted|line \d+: \S+: Permission denied|Errno 13"
)
MOST_CHARACTERS = 10_000


def refused_path(call: ToolCall, output: str, workspace: str, confined: bool) -> str | None:
    """The protected path at which a call failed, from the workspace."""
    output = output[-MOST_CHARACTERS:].replace(f"{workspace}/", "")
    if call.name != "Bash":
        return found[1] if (found := _BY_FILE_TOOL.match(output)) else None
    command = str(call.arguments)
    # Git takes an author from its command line too, so that refusal stands in no agent's way.
    if not confined or re.search(r"user\.(name|email)", command):
        return None
    refusal = re.compile(_REFUSAL + "|File exists|Not a directory" * ("mkdir -p" in command))
    paths = (_PROTECTED.search(line) for line in output.splitlines() if refusal.search(line))
    return next((path[1] for path in paths if path), None)
