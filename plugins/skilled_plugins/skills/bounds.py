"""How far from a Skill files may be read."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from skilled.plugin import LoadOptions
from skilled.plugin.skill_md import SHARED_SETTINGS
from skilled_plugins.skills.selection import MANIFESTS

T = TypeVar("T")


@dataclass(frozen=True)
class Bounds:
    """The repository around a Skill, and what has been read from it so far."""

    root: Path
    """Its top, or the Skill's own folder if it lies in none."""
    options: LoadOptions = field(default_factory=LoadOptions)
    cache: dict[Any, Any] = field(default_factory=dict)
    unpack: Callable[[Path], object] | None = None
    """For a version that is written on demand: what to call before a path is read."""
    original: Path | None = None
    """For such a version: the top of the repository itself."""

    @classmethod
    def around(cls, folder: Path, options: LoadOptions | None = None, cache: dict[Any, Any] | None = None) -> "Bounds":
        """The top is that of git's. Without git, it is the highest folder known to hold Skills or plugins."""
        options = options or LoadOptions()
        found, root = options.repository and options.repository.root, folder
        for above in (folder, *folder.parents):
            if options.within and not above.is_relative_to(options.within):
                break
            if os.path.lexists(f"{above}/.git"):
                root = above
                break
            if above == found or os.path.isdir(f"{above}/{MANIFESTS}") or os.path.isfile(f"{above}/{SHARED_SETTINGS}"):
                root = above
        return cls(root, options, {} if cache is None else cache)

    def at_and_above(self, folder: Path) -> list[Path]:
        """A folder and those above it, up to the top."""
        if len(folder.parts) <= len(self.root.parts):
            return [folder] if folder == self.root else []
        return [folder, *self.once(("above", folder.parent), lambda: self.at_and_above(folder.parent))]

    def real(self, path: Path, unpack: bool = True) -> Path | None:
        """Where a path leads, whether or not anything is there. None if that is outside the repository."""
        top = os.path.join(self.root, "")
        if self.unpack and unpack and f"{path}/".startswith(top):
            self.unpack(path)
        head, tail = os.path.split(path)
        # Thousands of paths share a few folders. In a checkout, a folder may yet turn out to be a link.
        if self.unpack or tail == ".." or os.path.islink(path):
            real = os.path.realpath(path)
        else:
            real = os.path.join(self.once(("real", head), lambda: os.path.realpath(head)), tail)
        return Path(real) if f"{real}/".startswith(top) else None

    def mirrored(self, path: Path) -> Path:
        """What stands here for a path of the repository itself."""
        is_inside = self.original and path.is_relative_to(self.original)
        return self.root / path.relative_to(self.original) if self.original and is_inside else path

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made once for all the Skills of the repository."""
        if (key := (__name__, self.root, key)) not in self.cache:
            self.cache[key] = make()
        return cast(T, self.cache[key])
