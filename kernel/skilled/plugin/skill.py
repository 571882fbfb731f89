"""A Skill that has been read, with what is installed around it."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from skilled.contract.fingerprints import file_parts
from skilled.contract.tree import Tree
from skilled.errors import SkilledError


def levels_up(paths: Iterable[str]) -> int:
    """How many folders the highest of some normalised paths climbs."""
    return max((path.split("/").count("..") for path in paths if path.startswith("..")), default=0)


@dataclass(frozen=True, eq=False)
class AgentPlugin:
    """A package in which an agent's users install Skills, together with such things as commands and hooks."""

    name: str
    format: str
    """An engine that does not know the format installs the Skills alone."""
    files: Tree
    """All but its Skills, by their paths from its root. Those of files that it links to may start with `../`."""
    skills: "Mapping[str, Skill]"
    """By their folders within it."""
    layouts: dict[str, Any] = field(default_factory=dict, repr=False)
    """For `lay_out`, so that the suites of all its Skills share one copy."""

    @cached_property
    def shared(self) -> Tree:
        """The shared files of its Skills, by their paths from its root."""
        found = ((f"{at}/{path}", file) for at, skill in self.skills.items() for path, file in skill.shared.items())
        return Tree({posixpath.normpath(path): file for path, file in found})

    @cached_property
    def levels_up(self) -> int:
        """How many folders above its root its files reach."""
        return levels_up([*self.files, *self.shared])


@dataclass(frozen=True, eq=False)
class Checkout:
    """Another version of a whole repository, whose files are written only when they are asked for."""

    root: Path
    """The resolved folder that stands for the top of the repository."""
    unpack: Callable[[Path], object]
    """Makes a file or folder below `root` what a checkout would have there, if anything. It may be asked twice."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """For loaders: what they have read once for all of its Skills."""


@dataclass(frozen=True)
class Skill:
    """The files of a Skill that are installed, read once from `folder`. It may stand for a whole plugin."""

    name: str
    folder: Path
    files: Tree
    target: str | None = None
    """Its folder in the workspace. By default, where the engine looks for Skills."""
    shared: Tree = field(default_factory=Tree)
    """The files outside its folder that it links to, by paths such as `../../tools/x.md`."""
    plugin: AgentPlugin | None = None
    place: str | None = None
    """Its key in `plugin.skills`. None if it stands for the whole plugin."""
    plugin_parts: Mapping[str, str] = field(default_factory=dict)
    """A fingerprint of what, in the rest of its plugin, can reach its trials."""
    looked_at: frozenset[Path] = frozenset()
    """The paths outside `folder` on which all this depends, whether or not they exist."""

    @property
    def is_plugin(self) -> bool:
        """Whether it stands for a whole plugin."""
        return self.plugin is not None and self.place is None

    @property
    def parts(self) -> dict[str, str]:
        """A fingerprint of its own and its shared files."""
        return file_parts(self.files) | file_parts(self.shared)

    def other_version(self, folder: Path) -> "Skill":
        """The same Skill from another folder, with its files chosen by the same rules. Raises ValueError."""
        raise SkilledError(f"the suite's loader cannot read another version of '{self.name}'")

    def version_in(self, checkout: Checkout, folder: Path) -> "Skill":
        """`other_version` for a folder of a checkout, which gives its shared files and its plugin too."""
        checkout.unpack(folder)
        return self.other_version(folder)
