"""Asking git which commit a Skill stands at, and whether it has been edited since."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skilled_plugins.git import run_git

_STATUS = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignored=matching", "-z")
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Commit(NamedTuple):
    """Where a run's Skills and suite stood in git when it began."""

    id: str
    branch: str | None = None
    has_edits: bool = False
    """Whether their files differed from the commit's."""

    def __str__(self) -> str:
        return self.id[:7] + " + edits" * self.has_edits


def find_commit(top: Path, measured: Sequence[Path], unmeasured: Sequence[Path]) -> Commit | None:
    """The commit of the repository at `top`. Edits count in the folders `measured`, but not in `unmeasured`.

    None before the first commit, or if git ignores the first folder. Raises `GitError`.
    """
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | {"GIT_OPTIONAL_LOCKS": "0"}
    inside = [str(folder) for folder in measured if folder.is_relative_to(top)]
    facts, has_edits = dict[str, str](), False
    for line in filter(None, run_git(top, *_STATUS, "--untracked-files=normal", "--", *inside, env=env).split("\0")):
        if line[0] == "#":
            facts[line.split(" ")[1]] = line.split(" ", 2)[2]
            continue
        path = top / line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1]
        holds_the_skill = measured[0].is_relative_to(path)
        if line[0] == "!" and holds_the_skill:
            return None
        # git names a whole folder if all that is in it is new.
        is_unmeasured = any(path.is_relative_to(each) or each.is_relative_to(path) for each in unmeasured)
        has_edits |= line[0] != "!" and (not is_unmeasured or any(each.is_relative_to(path) for each in measured))
    if (commit := facts["branch.oid"]) == "(initial)":
        return None
    branch = facts["branch.head"].encode(errors="replace").decode()
    return Commit(id=commit, branch=None if branch == "(detached)" else branch, has_edits=has_edits)
