"""Running git on this machine."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from skilled.errors import SkilledError

# No hook or background process may run, and reading a repository must not write into it.
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
)


class GitError(SkilledError):
    """git could not be started, or it failed. The message has git's own words."""


def variables_outside_hook() -> dict[str, str]:
    """This process's variables, less those by which a git hook would point git away from a folder's own repository."""
    of_a_hook = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in of_a_hook}


def run_git(folder: Path, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> str:
    """What a git command prints, less its last newline. `env` is its whole environment, and paths are not globs."""
    command = ["git", "--literal-pathspecs", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=env, input=stdin, capture_output=True)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError) and error.filename == "git"
        raise GitError(f"git cannot be started: {'it is not installed' if is_missing else error.strerror}") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return os.fsdecode(done.stdout).removesuffix("\n")
