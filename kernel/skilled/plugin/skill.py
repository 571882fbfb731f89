"""A Skill that has been read."""

from dataclasses import dataclass
from pathlib import Path

from skilled.contract.tree import Tree
from skilled.errors import SkilledError


@dataclass(frozen=True)
class Skill:
    """The files of a Skill that are installed, read once from `folder`."""

    name: str
    folder: Path
    files: Tree
    target: str | None = None
    """Its folder in the workspace. By default, where the engine looks for Skills."""

    def other_version(self, folder: Path) -> "Skill":
        """The same Skill from another folder, with its files chosen by the same rules. Raises ValueError."""
        raise SkilledError(f"the suite's loader cannot read another version of '{self.name}'")
