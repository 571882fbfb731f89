"""Keeping Claude Code from picking things up in the folders above its workspace."""

import json
import os
import re
from contextlib import suppress
from pathlib import PurePosixPath

from skilled.plugin import Command, Sandbox

_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def memory_patterns(sandbox: Sandbox) -> list[str]:
    """Globs for the memory files that are not the workspace's own."""
    folders = [re.sub(r"[^\w/. -]", "?", folder) for folder in _folders_above(sandbox)]
    return [f"{folder}/{name}" for folder in folders for name in _MEMORY]


def project_servers(sandbox: Sandbox) -> list[str]:
    """The names of the MCP servers in each .mcp.json that it would read."""
    files = [f"{folder}/.mcp.json" for folder in (sandbox.workspace, *_folders_above(sandbox))]
    script = 'for file; do [ ! -f "$file" ] || cat "$file"; printf "\\0"; done'
    names: list[str] = []
    for text in sandbox.exec(Command(["sh", "-c", script, "sh", *files])).stdout.split(b"\0"):
        with suppress(ValueError, LookupError, TypeError):
            names += json.loads(text)["mcpServers"]
    return names


def limit_upward_search(sandbox: Sandbox) -> None:
    """It gathers Skills and git's status as far up as the nearest `.git`. To git, an empty one means nothing."""
    found = (f"{folder}/{name}" for folder in _folders_above(sandbox) for name in (".claude", ".git"))
    if sandbox.on_host and any(map(os.path.exists, found)):
        sandbox.exec(Command(["mkdir", "-p", "../.git"]))


def _folders_above(sandbox: Sandbox) -> list[str]:
    spellings = {sandbox.workspace, os.path.realpath(sandbox.workspace) if sandbox.on_host else sandbox.workspace}
    return sorted({str(folder).rstrip("/") for path in spellings for folder in PurePosixPath(path).parents})
