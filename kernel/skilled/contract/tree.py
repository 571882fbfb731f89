"""Files as values, so that they can be hashed, compared and sent to another machine."""

import hashlib
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from skilled.contract.identity import digest

MAX_LINK_HOPS = 40


@dataclass(frozen=True, slots=True)
class File:
    """A link's `data` is its target. Of a `listed` entry only the name was kept."""

    data: bytes = b""
    kind: Literal["file", "executable", "link", "folder", "listed"] = "file"
    mode: int | None = field(default=None, compare=False)
    """The permissions that it was found with. It is always written with the usual ones."""

    @property
    def regular(self) -> bool:
        return self.kind in ("file", "executable")

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


FOLDER, LISTED = File(kind="folder"), File(kind="listed")


class Tree(dict[str, File]):
    """Relative POSIX paths and what is at them. Only empty folders need an entry. Never changed once used."""

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {path: file.sha256 for path, file in self.items()}

    @cached_property
    def digest(self) -> str:
        return digest({path: (self[path].kind, sha256) for path, sha256 in self.hashes.items()})

    @cached_property
    def folders(self) -> frozenset[str]:
        """Every folder that holds something."""
        return frozenset(folder for path in self for folder in parents(path))

    def under(self, folder: str) -> "Tree":
        return self if folder == "." else Tree({f"{folder}/{path}": file for path, file in self.items()})

    def without_implied_folders(self) -> "Tree":
        return Tree({path: file for path, file in self.items() if file != FOLDER or path not in self.folders})

    def has(self, path: str) -> bool:
        real = resolve(self, path)
        return real is not None and (real in self or real in self.folders or real == ".")


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def is_inside(path: str) -> bool:
    """Whether a path, read as text, stays inside the folder it is relative to."""
    return "\0" not in path and posixpath.normpath(path).partition("/")[0] not in ("", "..")


def resolve(files: Mapping[str, File], path: str) -> str | None:
    """Follow links as the operating system would. None if the way leaves the tree or loops."""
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
            hops += 1
            if hops > MAX_LINK_HOPS or file.data.startswith(b"/"):
                return None
            ahead += file.data.decode(errors="replace").split("/")[::-1]
    return "/".join(reached) or "."
