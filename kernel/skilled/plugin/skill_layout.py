"""Skills as they lie in a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skilled.contract.tree import Tree
from skilled.plugin.engine import Engine
from skilled.plugin.skill import Skill


@dataclass(frozen=True)
class SkillLayout:
    """Skills as they lie in a workspace: their files, and each one's folder by name."""

    files: Tree = field(default_factory=Tree)
    folders: dict[str, str] = field(default_factory=dict)

    def files_of(self, name: str | None) -> Tree:
        """One Skill's files, relative to its own folder. Empty if it is not there."""
        if (folder := self.folders.get(name or "")) is None:
            return Tree()
        prefix = "" if folder == "." else f"{folder}/"
        nested = tuple(f"{other}/" for other in self.folders.values() if other != folder and other.startswith(prefix))
        inside = (path for path in self.files if path.startswith(prefix) and not path.startswith(nested))
        return Tree({path.removeprefix(prefix): self.files[path] for path in inside})


def lay_out(skills: Sequence[Skill], engine: Engine) -> SkillLayout:
    """Where an engine's agent needs each Skill to be. Raises ValueError if two would overlap."""
    layout = SkillLayout()
    for skill in skills:
        folder = skill.target or engine.skill_folder(skill.name)
        files = skill.files.under(folder)
        if skill.name in layout.folders:
            raise ValueError(f"two Skills are named '{skill.name}'")
        if shared := sorted(files.keys() & layout.files.keys()):
            raise ValueError(f"two Skills would both install {shared[0]}; give each its own 'target'")
        layout.files.update(files)
        layout.folders[skill.name] = folder
    return layout
