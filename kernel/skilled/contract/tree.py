"""Files as values, so that they can be hashed, compared and sent to another machine."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property

from skilled.contract.file import FOLDER as FOLDER
from skilled.contract.file import LISTED as LISTED
from skilled.contract.file import USUAL
from skilled.contract.file import File as File
from skilled.contract.identity import digest

MAX_LINK_HOPS = 40


class Tree(dict[str, File]):
    """Relative POSIX paths and what is at them. Only empty folders need an entry. Never changed once used.

    A byte of a name that is not UTF-8 is a lone surrogate, as in `os.listdir`. `display_name` makes it printable.
    """

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {path: file.sha256 for path, file in self.items()}

    @cached_property
    def digest(self) -> str:
        return digest({path: (self[path].kind, sha256) for path, sha256 in self.hashes.items()})

    @cached_property
    def folders(self) -> frozenset[str]:
        """Every folder that holds something."""
        nearest = frozenset(path.rpartition("/")[0] for path in self) - {""}
        return nearest.union(*map(parents, nearest))

    def under(self, folder: str) -> "Tree":
        """The same files, moved into a folder."""
        return self if folder == "." else Tree({f"{folder}/{path}": file for path, file in self.items()})

    def without_implied_folders(self) -> "Tree":
        return Tree({path: file for path, file in self.items() if file != FOLDER or path not in self.folders})

    def without_attributes(self) -> "Tree":
        return Tree({path: file.with_attributes(USUAL) for path, file in self.items()})

    def has(self, path: str, root: str | None = None) -> bool:
        """Whether a file or folder is at a path, through links. `root` is as for `resolve`."""
        real = resolve(self, path, root)
        return real is not None and (real in self or real in self.folders or real == ".")


def display_name(path: str) -> str:
    """A path as valid text, in which two different paths stay different."""
    return path if path.isascii() else path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def is_inside(path: str) -> bool:
    """Whether a path, read as text, stays inside the folder it is relative to."""
    return "\0" not in path and posixpath.normpath(path).partition("/")[0] not in ("", "..")


def resolve(files: Mapping[str, File], path: str, root: str | None = None) -> str | None:
    """Follow links as the operating system would, had the tree lain at `root`. None if the way leaves it or loops."""
    reached: list[str] = []
    ahead, hops = path.split("/")[::-1], 0
    while ahead:
        part = ahead.pop()
        if part == "..":
            if not reached:
                return None
            reached.pop()
        elif part not in ("", "."):
            file = files.get("/".join([*reached, part]), FOLDER)
            if file.kind != "link":
                reached.append(part)
                continue
            hops, target = hops + 1, os.fsdecode(file.data)
            if root and f"{target}/".startswith(f"{root}/"):
                reached, target = [], f".{target.removeprefix(root)}"
            if hops > MAX_LINK_HOPS or target.startswith("/"):
                return None
            ahead += target.split("/")[::-1]
    return "/".join(reached) or "."
