"""Skills as they lie in a workspace."""

import posixpath
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from skilled.contract.tree import Tree, is_inside, parents
from skilled.plugin.engine import Engine
from skilled.plugin.skill import AgentPlugin, Skill
from skilled.plugin.skill import levels_up as levels_up


@dataclass(frozen=True)
class SkillLayout:
    """Skills as they lie in a workspace: their files, and each one's folder by name."""

    files: Tree = field(default_factory=Tree)
    folders: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, str] = field(default_factory=dict)
    """The folder of each plugin that is installed as one, by name."""
    members: dict[str, list[str]] = field(default_factory=dict)
    """For a Skill that stands for a whole plugin: the names of the Skills in it."""
    shared: set[str] = field(default_factory=set)
    """The files that are here only because something links to them."""

    @cached_property
    def outermost(self) -> list[str]:
        """The few folders and files that hold all of it."""
        folders = {*self.folders.values(), *self.plugins.values()}
        paths = [*folders, *(self.files if self.shared or self.plugins else ())]
        return sorted(path for path in paths if folders.isdisjoint(parents(path)))

    def files_of(self, name: str | None) -> Tree:
        """One Skill's files, relative to its own folder. Empty if it is not there."""
        if (folder := self.folders.get(name or "")) is None:
            return Tree()
        prefix = "" if folder == "." else f"{folder}/"
        others = self.folders.values() if folder == "." or f"{prefix}SKILL.md" in self.files else ()
        nested = tuple(f"{other}/" for other in others if other != folder and other.startswith(prefix))
        inside = (path for path in self.files if path.startswith(prefix) and not path.startswith(nested))
        return Tree({path.removeprefix(prefix): self.files[path] for path in inside})


def lay_out(skills: Sequence[Skill], engine: Engine, without: Skill | None = None) -> SkillLayout:
    """Where an engine's agent needs each Skill to be. Raises ValueError if two would overlap.

    `without` is the Skill that a baseline lacks. The rest of its plugin stays.
    """
    # A plugin lies the same whichever of its Skills is tested, so its hundred suites need not hold a hundred copies.
    if len(skills) == 1 and not without and (root := _root(skill := skills[0], engine)) and skill.plugin:
        member = skill.plugin.skills.get(skill.place or "")
        if member and (member.name, member.files, member.shared) == (skill.name, skill.files, skill.shared):
            if root not in skill.plugin.layouts:
                skill.plugin.layouts[root] = _Placing(engine, None).place(skills)
            whole: SkillLayout = skill.plugin.layouts[root]
            if whole.folders.get(skill.name) == _joined(root, skill.place or "."):
                return whole
    return _Placing(engine, without).place(skills)


def folder_of(skill: Skill, engine: Engine) -> str:
    """A Skill's folder in the workspace."""
    if root := _root(skill, engine):
        return _joined(root, skill.place or ".")
    if skill.target:
        return skill.target
    return engine.skill_folder_with(skill.name, skill.shared) if skill.shared else engine.skill_folder(skill.name)


def _root(skill: Skill, engine: Engine) -> str | None:
    """Its plugin's folder in the workspace, if it is installed as that plugin."""
    return engine.plugin_folder(skill.plugin) if skill.plugin and not skill.target else None


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(f"{folder}/{path}")


@dataclass
class _Placing:
    """The making of one layout."""

    engine: Engine
    without: Skill | None
    layout: SkillLayout = field(default_factory=SkillLayout)
    placed: list[tuple[Skill, str]] = field(default_factory=list)
    plugins: dict[str, AgentPlugin] = field(default_factory=dict)
    """By folder. Where two versions of one are given, the first holds."""

    def place(self, skills: Sequence[Skill]) -> SkillLayout:
        gone = self.without
        for skill in [*([gone] if gone and gone.place not in (None, ".") else []), *skills]:
            if skill.plugin and (root := _root(skill, self.engine)):
                self.plugins.setdefault(self.layout.plugins.setdefault(skill.plugin.name, root), skill.plugin)
        for skill in (skill for skill in skills if not skill.is_plugin):
            self._add(skill, skill.name, self._folder(skill))
        for skill in (skill for skill in skills if skill.is_plugin):
            self._add_whole(skill)
        for root, plugin in self.plugins.items():
            self._add_members(plugin.name, ((each, _joined(root, place)) for place, each in plugin.skills.items()))
            self._fill(root, plugin.files, set())
        own = {folder for _, folder in self.placed} | ({self._folder(gone)} if gone else set())
        for skill, folder in self.placed:
            self.layout.shared.update(self._fill(folder, self._shared(skill), own))
        return self.layout

    def _folder(self, skill: Skill) -> str:
        root = self.layout.plugins.get(skill.plugin.name) if skill.plugin and not skill.target else None
        return _joined(root, skill.place or ".") if root else folder_of(skill, self.engine)

    def _add(self, skill: Skill, name: str, folder: str) -> None:
        files = skill.files.under(folder)
        if name in self.layout.folders:
            raise ValueError(f"two Skills are named '{name}'")
        if shared := sorted(files.keys() & self.layout.files.keys()):
            raise ValueError(f"two Skills would both install {shared[0]}; give each its own 'target'")
        self.layout.files.update(files)
        self.layout.folders[name] = folder
        self.placed.append((skill, folder))

    def _add_whole(self, skill: Skill) -> None:
        """Without plugins, its Skills go where the agent looks, or else where they lie in the plugin."""
        assert skill.plugin
        if root := None if skill.target else self.layout.plugins.get(skill.plugin.name):
            self.layout.folders[skill.name] = root
        elif skill.target or self.engine.skill_folder(skill.name) == ".":
            self.layout.folders[skill.name] = root = skill.target or "."
        members = [
            (each, _joined(root, place) if root else folder_of(each, self.engine))
            for place, each in skill.plugin.skills.items()
        ]
        self._add_members(skill.plugin.name, members)
        folders = {folder for _, folder in members}
        self.layout.members[skill.name] = [name for name, folder in self.layout.folders.items() if folder in folders]

    def _add_members(self, plugin: str, members: Iterable[tuple[Skill, str]]) -> None:
        """Less those that are installed already, here or alone, and the one that a baseline lacks."""
        gone = [(self.without, self._folder(self.without))] if self.without else []
        taken = {each for skill, folder in (*self.placed, *gone) for each in (skill.folder, folder)}
        for skill, folder in members:
            if taken.isdisjoint((skill.folder, folder)):
                is_free = skill.name not in self.layout.folders and all(skill.name != each.name for each, _ in gone)
                self._add(skill, skill.name if is_free else f"{plugin}:{skill.name}", folder)

    def _shared(self, skill: Skill) -> Tree:
        """A baseline must not get the Skill's files through another's links."""
        if not (self.without and skill.shared):
            return skill.shared
        gone = f"{self.without.folder}/"
        kept = (path for path in skill.shared if not _joined(str(skill.folder), path).startswith(gone))
        return Tree({path: skill.shared[path] for path in kept})

    def _fill(self, folder: str, files: Tree, closed: Set[str]) -> list[str]:
        """Add the files that have room: in the workspace, where nothing is yet, and not in a folder that is closed."""
        added = []
        for path, file in files.items():
            place = _joined(folder, path)
            if is_inside(place) and place not in self.layout.files and closed.isdisjoint(parents(place)):
                self.layout.files[place] = file
                added.append(place)
        return added
