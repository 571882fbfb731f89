"""Asking git which commit a Skill stands at, and whether it has been edited since."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skilled_plugins.git import run_git, variables_outside_hook

_STATUS = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignored=matching", "-z")
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}


class RecordedCommit(NamedTuple):
    """Where a run's Skills and suite stood in git when it began."""

    id: str
    branch: str | None = None
    has_edits: bool = False
    """Whether their files differed from the commit's."""

    def __str__(self) -> str:
        return self.id[:7] + " + edits" * self.has_edits


class GitStatus(NamedTuple):
    """What git says of some folders in a repository."""

    commit: RecordedCommit | None
    """None before the first commit."""
    edited: list[str]
    ignored: set[str]
    """Full paths, as text: each Skill of a repository asks, and its stored results make these many."""

    def commit_of(self, measured: Sequence[Path], unmeasured: Sequence[Path]) -> RecordedCommit | None:
        """Edits count in the folders `measured`, but not in `unmeasured`. None if git ignores the first folder."""
        if not self.commit or not self.ignored.isdisjoint(map(str, (measured[0], *measured[0].parents))):
            return None
        inside, outside = (tuple(os.path.join(each, "") for each in paths) for paths in (measured, unmeasured))
        has_edits = any(
            # git names a whole folder if all that is in it is new.
            _holds_any(path, inside) or (path.startswith(inside) and not _meets(path, outside))
            for path in (f"{each}/" for each in self.edited)
        )
        return self.commit._replace(has_edits=has_edits)


def _holds_any(path: str, others: tuple[str, ...]) -> bool:
    return any(other.startswith(path) for other in others)


def _meets(path: str, others: tuple[str, ...]) -> bool:
    return path.startswith(others) or _holds_any(path, others)


def read_status(top: Path, folders: Sequence[Path]) -> GitStatus:
    """The status of those of the folders that lie in the repository at `top`. Raises `GitError`."""
    env = variables_outside_hook() | {"GIT_OPTIONAL_LOCKS": "0"}
    inside = [str(folder) for folder in folders if folder.is_relative_to(top)]
    facts, edited, ignored = dict[str, str](), list[str](), list[str]()
    for line in filter(None, run_git(top, *_STATUS, "--untracked-files=normal", "--", *inside, env=env).split("\0")):
        if line[0] == "#":
            facts[line.split(" ")[1]] = line.split(" ", 2)[2]
        else:
            path = os.path.join(top, line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1]).rstrip("/")
            (ignored if line[0] == "!" else edited).append(path)
    branch = facts["branch.head"].encode(errors="replace").decode()
    commit = RecordedCommit(id=facts["branch.oid"], branch=None if branch == "(detached)" else branch)
    return GitStatus(None if commit.id == "(initial)" else commit, edited, {*ignored})
