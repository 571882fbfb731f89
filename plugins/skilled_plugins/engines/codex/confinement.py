"""Codex's own sandbox, which on the bare host keeps its writes in the workspace and the answers out of sight."""

import glob
from collections.abc import Sequence
from typing import Any

from skilled_plugins.engines.agent_cli.program import paths_to_hide


def permissions(confined: bool, read_only: bool = False, hidden_paths: Sequence[str] = ()) -> dict[str, Any]:
    if not confined:
        return {"sandbox_mode": "danger-full-access"}
    # The stock profile opens all of /tmp and closes .git, so that no Skill could commit.
    workspace = dict.fromkeys([".", ".git"], "read" if read_only else "write")
    paths = {":root": "read", ":workspace_roots": workspace, ":tmpdir": "write"}
    # It would take a path with a wildcard character for a glob, and mask each file of it anew for every command.
    paths |= {path: "none" for path in paths_to_hide(hidden_paths) if not glob.has_magic(path)}
    profile = {"filesystem": paths, "network": {"enabled": not read_only}}
    return {"default_permissions": "skilled", "permissions": {"skilled": profile}}
