"""Asking git about one commit, without touching the repository."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from skilled.errors import SkilledError
from skilled_plugins.git import GitError, run_git, variables_outside_hook

FILE_MODES, LINK_MODE, SUBMODULE_MODE = "100", "120000", "160000"
SHORTEST_FULL_ID = 40


class Commit:
    """A commit of the repository at `top`. Paths are relative to that."""

    def __init__(self, top: Path, id: str) -> None:
        self.top, self.id = top, id

    @classmethod
    def find(cls, name: str, folder: Path) -> "Commit":
        """The revision of that name in the repository that holds `folder`."""
        top = Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()
        with suppress(SkilledError):
            found = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
            if found.isalnum():  # git also verifies ^HEAD, which excludes a commit.
                return cls(top, found)
        # A Skill in a submodule is resumed against the commit of the repository that was run.
        if len(name) >= SHORTEST_FULL_ID and (outer := _git(top, "rev-parse", "--show-superproject-working-tree")):
            return cls.find(name, Path(outer))
        shallow = _git(folder, "rev-parse", "--is-shallow-repository") == "true"
        hint = ". The clone is shallow: fetch the revision first" if shallow else ""
        raise SkilledError(f"{top} has no such git revision{hint}")

    def entries(self) -> dict[str, str]:
        """The mode, type and object of each file, as git prints them, by path."""
        entries = (entry.partition("\t") for entry in self._list("ls-tree", "-r", "-z", self.id))
        return {path: about for about, _, path in entries}

    def write(self, paths: Iterable[str], folder: Path, index: Path) -> None:
        """Write files through an index of our own, so that line endings and filters come out as in a checkout."""
        if not index.exists():
            _git(self.top, "read-tree", "--no-sparse-checkout", self.id, index=index)
        given = "".join(f"{path}\0" for path in paths)
        _git(self.top, "checkout-index", "--force", f"--prefix={folder}/", "-z", "--stdin", index=index, given=given)

    def ignored_now(self) -> list[str]:
        """The files and folders of the working tree that git ignores and does not track."""
        listed = self._list("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [path.removesuffix("/") for path in listed]

    def files_now(self) -> list[str]:
        """All that git tracks or would add. Some of it may have been deleted."""
        return self._list("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def tracks_now(self, path: str) -> bool:
        return bool(self._list("ls-files", "-z", "--", path))

    def _list(self, *arguments: str) -> list[str]:
        return _git(self.top, *arguments).split("\0")[:-1]


def _git(folder: Path, *arguments: str, index: Path | None = None, given: str = "") -> str:
    env = variables_outside_hook()
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        return run_git(folder, *arguments, env=env, stdin=os.fsencode(given))
    except GitError as error:
        raise SkilledError(f"git cannot read {folder}: {error}") from None
