"""Keeping a CLI from gathering instructions in the folders above its workspace."""

import os
from pathlib import PurePosixPath

from skilled.plugin import Command, Sandbox


def limit_upward_search(sandbox: Sandbox, *names: str) -> None:
    """It looks for these, and for git's status, as far up as the nearest `.git`. To git, an empty one means nothing."""
    found = (f"{folder}/{name}" for folder in folders_above(sandbox) for name in (*names, ".git"))
    if sandbox.on_host and any(map(os.path.exists, found)):
        sandbox.exec(Command(["mkdir", "-p", "../.git"]))


def folders_above(sandbox: Sandbox) -> list[str]:
    spellings = {sandbox.workspace, os.path.realpath(sandbox.workspace) if sandbox.on_host else sandbox.workspace}
    return sorted({str(folder).rstrip("/") for path in spellings for folder in PurePosixPath(path).parents})
