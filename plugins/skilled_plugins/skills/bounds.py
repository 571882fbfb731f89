"""How far from a Skill files may be read."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from skilled.plugin import LoadOptions
from skilled.plugin.skill_md import is_shared_with_others, shared_settings_in
from skilled_plugins.skills.selection import MANIFESTS

T = TypeVar("T")


def moved(path: Path, source: Path, target: Path) -> Path:
    """Where a path would be if the folder `source` were at `target`. As text, which is several times faster."""
    prefix = os.path.join(source, "")
    return target / str(path)[len(prefix) :] if f"{path}/".startswith(prefix) else path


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
        return cls(_top(folder, options) or folder, options, {} if cache is None else cache)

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
        return moved(path, self.original, self.root) if self.original else path

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made once for all the Skills of the repository."""
        if (key := (__name__, str(self.root), key)) not in self.cache:
            self.cache[key] = make()
        return cast(T, self.cache[key])


def _top(folder: Path, options: LoadOptions) -> Path | None:
    def look() -> Path | None:
        if options.within and not folder.is_relative_to(options.within):
            return None
        if os.path.lexists(f"{folder}/.git"):
            return folder
        if higher := folder != folder.parent and _top(folder.parent, options):
            return higher
        is_named = options.repository and folder == options.repository.root
        is_marked = os.path.isdir(f"{folder}/{MANIFESTS}") or shared_settings_in(folder)
        return folder if is_named or (is_marked and not is_shared_with_others(folder)) else None

    return options.once((__name__, options.within, folder), look)
