"""Codex's own sandbox, which keeps its writes in the workspace on the bare host."""

from collections.abc import Sequence
from typing import Any


def permissions(confined: bool, read_only: bool = False, hidden_paths: Sequence[str] = ()) -> dict[str, Any]:
    if not confined:
        return {"sandbox_mode": "danger-full-access"}
    # The stock profile opens all of /tmp and closes .git, so that no Skill could commit.
    workspace = dict.fromkeys([".", ".git"], "read" if read_only else "write")
    paths = {":root": "read", ":workspace_roots": workspace, ":tmpdir": "write"}
    profile = {"filesystem": paths, "network": {"enabled": not read_only}}
    return {"default_permissions": "skilled", "permissions": {"skilled": profile}}
