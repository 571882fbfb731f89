"""An agent's Skills in two versions, as changed files, and those Skills with some of the changes undone.

A file is known by its path from the folder of the Skill under test. So one that several Skills share, or that a Skill
has both as a sibling and in its plugin, is undone everywhere at once.
"""

import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from skilled.contract.identity import digest
from skilled.contract.tree import File, Tree
from skilled.plugin import Agent, AgentPlugin, Skill
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import listing_digest
from skilled_plugins.plans.against.earlier_repository import root_of
from skilled_plugins.plans.bisect.parts import Part, split
from skilled_plugins.plans.bisect.pieces import FileChange

_Files = Mapping[str, File | None]
"""What the files that are undone are to be. None takes one away."""


class _Versions(NamedTuple):
    """One Skill as it was and as it is, and the path of its folder. It may have been added or removed."""

    old: Skill | None
    new: Skill | None
    at: str


class Mixtures:
    """The parts of the change from one agent's Skills to another's. Both have a Skill under test."""

    def __init__(self, old: Agent, new: Agent) -> None:
        assert old.skill
        assert new.skill
        self._agent, self._old_folder, self._folder = new, old.skill.folder, new.skill.folder
        self._tested = _Versions(old.skill, new.skill, ".")
        self._others = self._matched(old.other_skills, new.other_skills)
        self._siblings = self._matched(old.siblings, new.siblings)
        self.changes: dict[str, FileChange] = {}
        self._unlinked: dict[str, File] = {}
        """Shared files that nothing links to any more. They were not edited, so every mixture has them."""
        self._together: list[list[str]] = []
        for versions in (self._tested, *self._others):
            self._compare(versions)
            self._compare_plugins(versions)
        self._in_tasks = set(self.changes)
        for versions in self._siblings:
            before, now = (each and listing_digest(each.files, new.engine.skill_listing) for each in versions[:2])
            if before != now:
                self._compare(versions)
        self.parts = split(self.changes, self._together)

    def reaching(self, is_trigger_test: bool) -> list[int]:
        """The parts that can matter to a case. Only a trigger test has siblings."""
        return [
            n for n, part in enumerate(self.parts) if is_trigger_test or any(path in self._in_tasks for path, _ in part)
        ]

    def files_undoing(self, parts: Iterable[Part]) -> dict[str, File | None]:
        pieces: dict[str, set[int]] = {}
        for path, piece in (each for part in parts for each in part):
            pieces.setdefault(path, set()).add(piece)
        return {path: self.changes[path].undoing(own) for path, own in pieces.items()}

    def agent(self, undone: Iterable[int]) -> Agent:
        """The new agent, with the parts that have these numbers as they were."""
        files, plugins = self._unlinked | self.files_undoing(self.parts[n] for n in undone), dict[object, AgentPlugin]()
        others, siblings = (
            tuple(skill for versions in each if (skill := self._skill(versions, files, plugins)))
            for each in (self._others, self._siblings)
        )
        return replace(
            self._agent, skill=self._skill(self._tested, files, plugins), other_skills=others, siblings=siblings
        )

    def _matched(self, old: Iterable[Skill], new: Iterable[Skill]) -> list[_Versions]:
        """By name, or else by the name of the folder. The Skill under test may be among its own siblings."""
        left, now = {each.name: each for each in old}, list(new)
        found = [left.pop(each.name, None) for each in now]
        by_folder = {each.folder.name: each for each in left.values()}
        found = [before or by_folder.pop(each.folder.name, None) for before, each in zip(found, now, strict=True)]
        gone = (each for each in left.values() if not any(each is before for before in found))
        return [
            *(
                _Versions(before, each, os.path.relpath(each.folder, self._folder))
                for before, each in zip(found, now, strict=True)
            ),
            *(_Versions(each, None, os.path.relpath(each.folder, self._old_folder)) for each in gone),
        ]

    def _path(self, at: str, path: str) -> str:
        joined = posixpath.normpath(f"{at}/{path}")
        return os.path.relpath(self._folder / joined, self._folder) if joined.startswith("..") else joined

    def _compare(self, versions: _Versions) -> None:
        old, new, at = versions
        for path, file in old.shared.items() if old and new else ():
            if new and path not in new.shared and os.path.lexists(self._folder / at / path):
                self._unlinked[self._path(at, path)] = file
        changed = self._compare_files(at, *(each.files if each else Tree() for each in (old, new)))
        if old and new:
            self._compare_files(at, old.shared, new.shared)
        else:
            self._together.append(changed)

    def _compare_plugins(self, versions: _Versions) -> None:
        old, new, _ = versions
        if old and new and old.plugin and new.plugin and (new.is_plugin or old.plugin_parts != new.plugin_parts):
            root = self._root(versions)
            self._compare_files(root, old.plugin.files, new.plugin.files)
            for place, member in self._members(old.plugin, new.plugin, root).items():
                if place not in (old.place, new.place):
                    self._compare(member)

    def _compare_files(self, at: str, old: Tree, new: Tree) -> list[str]:
        changed = {self._path(at, path): path for path in old | new if old.get(path) != new.get(path)}
        for key, path in changed.items():
            if key not in self.changes and key not in self._unlinked:
                self.changes[key] = FileChange(path, old.get(path), new.get(path))
        return [*changed]

    def _root(self, versions: _Versions) -> str:
        """The path of a Skill's plugin."""
        skill = versions.new or versions.old
        assert skill
        root = skill.plugin and versions.new and root_of(skill.plugin, skill)
        return (
            os.path.relpath(root, self._folder)
            if root
            else self._path(versions.at, os.path.relpath(".", skill.place or "."))
        )

    def _members(self, old: AgentPlugin, new: AgentPlugin, root: str) -> dict[str, _Versions]:
        return {
            place: _Versions(
                old.skills.get(place),
                now := new.skills.get(place),
                os.path.relpath(now.folder, self._folder) if now else self._path(root, place),
            )
            for place in {**new.skills, **old.skills}
        }

    def _skill(self, versions: _Versions, files: _Files, plugins: dict[object, AgentPlugin]) -> Skill | None:
        """None for a Skill that the mixture lacks."""
        old, new, at = versions
        own = self._tree(at, old.files if old else Tree(), new.files if new else Tree(), files)
        if not (old and new):
            return (old or new) if own else None
        skill = replace(new, files=own, shared=self._tree(at, old.shared, new.shared, files))
        if old.name != new.name and Frontmatter(own).value("name") != Frontmatter(new.files).value("name"):
            skill = replace(skill, name=old.name)
        if not (old.plugin and new.plugin):
            return skill
        if (key := (old.plugin, new.plugin)) not in plugins:
            plugins[key] = self._plugin(old.plugin, new.plugin, self._root(versions), files)
        mixed = plugins[key]
        # The fingerprint of the rest of the plugin must tell this one from the new version's.
        rest = digest([mixed.files.digest, {place: each.files.digest for place, each in mixed.skills.items()}])
        return replace(skill, plugin=mixed, plugin_parts={**new.plugin_parts, "(mixture)": rest})

    def _plugin(self, old: AgentPlugin, new: AgentPlugin, root: str, files: _Files) -> AgentPlugin:
        members = ((place, self._skill(each, files, {})) for place, each in self._members(old, new, root).items())
        skills = {place: skill for place, skill in members if skill}
        return replace(new, files=self._tree(root, old.files, new.files, files), skills=skills, layouts={})

    def _tree(self, at: str, old: Tree, new: Tree, files: _Files) -> Tree:
        if old.digest == new.digest:
            return new
        mixed = ((path, files.get(self._path(at, path), new.get(path))) for path in new | old)
        return Tree({path: file for path, file in mixed if file})
