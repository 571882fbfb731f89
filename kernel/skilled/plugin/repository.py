"""The Skills and suites that were found in a repository, or in any folders of Skills."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class FoundSkill:
    """A Skill or a plugin, with its suite. Neither has been read yet. A Skill with two suites is found twice."""

    name: str
    """It is unique in its repository, letter case aside, and names the folder of its results."""
    folder: Path | None
    """Resolved. None for a suite whose Skill was not found. Loading such a suite says so."""
    suite: Path | None
    """None if it has no suite."""


@dataclass(frozen=True, eq=False)
class Repository:
    """All that was found below the paths of a request, and the suites that those Skills have elsewhere."""

    root: Path
    """The folder that holds the paths."""
    skills: tuple[FoundSkill, ...]
    cache: dict[Any, Any] = field(default_factory=dict)
    """For loaders and plans: what they have worked out once for all of these suites."""
    paths: tuple[Path, ...] = ()
    """Those of the request, resolved."""
