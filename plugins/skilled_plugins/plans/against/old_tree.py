"""The repository as it was, and the plainest kind of that: a folder that holds a copy."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from skilled.contract.tree import Tree
from skilled_plugins.skills.bounds import moved
from skilled_plugins.skills.excluded_files import is_never_installed


class OldTree:
    """The earlier files of the folder `top`, which lie in `root`. Paths are given as they would be below `top`."""

    def __init__(self, name: str, lasting_name: str, top: Path, root: Path) -> None:
        self.name, self.lasting_name, self.top, self.root = name, lasting_name, top, root
        """`name` is what the user called it, and `lasting_name` is a commit or a full path."""

    def close(self) -> None:
        """Remove whatever was made to hold the files."""

    def place(self, path: Path) -> Path:
        """Where the earlier file lies, once it has been fetched. What is not below `top` has no earlier version."""
        return moved(path, self.top, self.root)

    def path_of(self, place: Path) -> Path:
        """The reverse of `place`."""
        return moved(place, self.root, self.top)

    def fetch(self, paths: Iterable[Path]) -> None:
        """Put these files and folders in their places, with what their links lead to."""

    def fetch_instructions(self) -> None:
        """Fetch enough to search for Skills: every SKILL.md, and the links that may lead to one."""

    def has(self, path: Path) -> bool:
        return path.is_relative_to(self.top) and self.place(path).exists()

    def covers(self, folder: Path) -> bool:
        """Whether it would hold this folder, had the folder been there."""
        return folder.is_relative_to(self.top)

    def add_ignored(self, files: Tree, folder: Path, origin: Path) -> None:
        """Put in those of a folder's present files that are kept out of the repository. It was at `origin` then."""

    def skills_then(self) -> Collection[Path]:
        """The folders that had a SKILL.md."""
        return [self.path_of(place) for place in skills_below(self.root)]

    def skills_now(self) -> Collection[Path]:
        return [folder for folder in skills_below(self.top) if not folder.is_relative_to(self.root)]

    def links_to_folders(self) -> Collection[Path]:
        """The paths that were links, and now are links to folders."""
        links = (Path(folder, name) for folder, names, _ in _walk(self.top) for name in names)
        return [link for link in links if link.is_symlink() and self.place(link).is_symlink()]


def copy_of(name: str, root: Path, folders: Sequence[Path]) -> OldTree | None:
    """`root` as an earlier copy of one of `folders` or their parents: the one with most Skills in the same places.

    None if it holds no Skill.
    """
    if not (places := [place.relative_to(root) for place in skills_below(root)]):
        return None

    def fit(top: Path) -> tuple[int, bool]:
        return sum(os.path.isfile(top / place / "SKILL.md") for place in places), os.path.exists(top / ".git")

    tops = dict.fromkeys(top for folder in folders for top in (folder, *folder.parents))
    return OldTree(name, str(root), max(tops, key=fit), root)


def skills_below(top: Path) -> Iterator[Path]:
    return (Path(folder) for folder, _, files in _walk(top) if "SKILL.md" in files)


def is_own_folder(above: str, name: str) -> bool:
    """Whether it holds something other than tests, results or installed packages."""
    return name != "node_modules" and not is_never_installed(Path(above), name)


def _walk(top: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    for folder, names, files in os.walk(top):
        names[:] = [name for name in names if is_own_folder(folder, name)]
        yield folder, names, files
