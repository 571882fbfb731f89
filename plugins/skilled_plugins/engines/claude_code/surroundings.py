"""Keeping Claude Code from picking things up in the folders above its workspace."""

import json
import re
from contextlib import suppress

from skilled.plugin import Command, Sandbox
from skilled_plugins.engines.agent_cli import upward_search

_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def memory_patterns(sandbox: Sandbox) -> list[str]:
    """Globs for the memory files that are not the workspace's own."""
    folders = [re.sub(r"[^\w/. -]", "?", folder) for folder in upward_search.folders_above(sandbox)]
    return [f"{folder}/{name}" for folder in folders for name in _MEMORY]


def project_servers(sandbox: Sandbox) -> list[str]:
    """The names of the MCP servers in each .mcp.json that it would read."""
    files = [f"{folder}/.mcp.json" for folder in (sandbox.workspace, *upward_search.folders_above(sandbox))]
    script = 'for file; do [ ! -f "$file" ] || cat "$file"; printf "\\0"; done'
    names: list[str] = []
    for text in sandbox.exec(Command(["sh", "-c", script, "sh", *files])).stdout.split(b"\0"):
        with suppress(ValueError, LookupError, TypeError):
            names += json.loads(text)["mcpServers"]
    return names


def limit_upward_search(sandbox: Sandbox) -> None:
    """It gathers Skills from each folder on the way."""
    upward_search.limit_upward_search(sandbox, ".claude")
