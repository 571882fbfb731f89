"""Reading folders as a git commit had them, without touching the repository."""

import os
from contextlib import suppress
from pathlib import Path

from skilled.errors import SkilledError
from skilled_plugins.git import GitError, run_git

# A git hook exports these, and they would point git away from the repository that holds the Skill.
INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
LINK_MODE, SUBMODULE_MODE = "120000", "160000"


class Revision:
    """A commit of the repository at `top`. `name` is what the user called it."""

    def __init__(self, name: str, top: Path, commit: str) -> None:
        self.name, self.top, self.commit = name, top, commit

    @classmethod
    def find(cls, name: str, folder: Path) -> "Revision":
        """The revision of that name in the repository that holds `folder`."""
        top = _top_of(folder)
        with suppress(SkilledError):
            commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
            if commit.isalnum():  # git also verifies ^HEAD, which excludes a commit.
                return cls(name, top, commit)
        shallow = _git(folder, "rev-parse", "--is-shallow-repository") == "true"
        hint = ". The clone is shallow: fetch the revision first" if shallow else ""
        raise SkilledError(f"{top} has no such git revision{hint}")

    def covering(self, folder: Path) -> "Revision | None":
        """This revision, or the commit that it pins for the submodule that holds `folder`. None if neither has it."""
        if not folder.is_relative_to(self.top):
            return None
        if (inner := _top_of(folder)) == self.top:
            return self
        if (outer := self.covering(inner.parent)) is None:
            return None
        for mode, commit, path in outer._entries(inner):
            if mode == SUBMODULE_MODE and outer.top / path == inner:
                return Revision(self.name, inner, commit)
        # It is a submodule that came later or that was a plain folder then, or a clone of its own.
        return outer if _git(outer.top, "ls-files", "--", str(inner)) else None

    def has(self, folder: Path) -> bool:
        return bool(self._entries(folder))

    def unpack(self, folder: Path, scratch: Path) -> Path:
        """Write `folder` as it was, with what its links led to, into the empty `scratch`. Returns its place there.

        It goes through an index of its own, so that line endings and filters come out as in a checkout.
        """
        index, files = scratch / "index", scratch / "files"
        _git(self.top, "read-tree", "--no-sparse-checkout", self.commit, index=index)
        waiting, written = [folder], set[str]()
        while waiting:
            modes = {path: mode for mode, _, path in self._entries(waiting.pop()) if path not in written}
            if submodule := next((path for path, mode in modes.items() if mode == SUBMODULE_MODE), None):
                raise SkilledError(
                    f"--against: in revision '{self.name}', {submodule} is a git submodule. "
                    "Check the revision out elsewhere and name that folder"
                )
            paths = "".join(f"{path}\0" for path in modes)
            _git(self.top, "checkout-index", f"--prefix={files}/", "-z", "--stdin", index=index, given=paths)
            written |= modes.keys()
            links = (path for path, mode in modes.items() if mode == LINK_MODE and (files / path).is_symlink())
            waiting += filter(None, (self._repoint(link, folder, files) for link in links))
        return files / folder.relative_to(self.top)

    def _repoint(self, link: str, folder: Path, files: Path) -> Path | None:
        """Make an unpacked link lead where it would in a checkout. Returns its target, if that needs unpacking."""
        target = Path(os.path.normpath((self.top / link).parent / os.readlink(files / link)))
        is_own = target.is_relative_to(folder)
        is_committed = not is_own and target.is_relative_to(self.top) and self.has(target)
        (files / link).unlink()
        (files / link).symlink_to(files / target.relative_to(self.top) if is_own or is_committed else target)
        return target if is_committed else None

    def _entries(self, path: Path) -> list[tuple[str, str, str]]:
        """The mode, the object and the path from the top of each file at or below `path`."""
        listing = _git(self.top, "ls-tree", "-r", "-z", self.commit, "--", str(path.relative_to(self.top)))
        entries = (entry.partition("\t") for entry in listing.split("\0") if entry)
        return [(about.split()[0], about.split()[2], name) for about, _, name in entries]


def ignored_paths(folder: Path) -> set[str]:
    """The files and folders below `folder` that git ignores and does not track. '.' stands for all of it."""
    top = _top_of(folder)
    listing = _git(top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
    paths = [top / path for path in listing.split("\0") if path]
    if any(map(folder.is_relative_to, paths)):
        return {"."}
    return {str(path.relative_to(folder)) for path in paths if path.is_relative_to(folder)}


def _top_of(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()


def _git(folder: Path, *arguments: str, index: Path | None = None, given: str = "") -> str:
    env = {name: value for name, value in os.environ.items() if name not in INHERITED}
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        return run_git(folder, *arguments, env=env, stdin=os.fsencode(given))
    except GitError as error:
        raise SkilledError(f"git cannot read {folder}: {error}") from None
