"""Adding to a Skill what its users have around it: its plugin, and the files that it links to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skilled.contract.fingerprints import first_few
from skilled.contract.tree import Tree
from skilled.plugin import AgentPlugin
from skilled.plugin.documents import display_path
from skilled_plugins.skills.bounds import Bounds
from skilled_plugins.skills.excluded_files import listed
from skilled_plugins.skills.manifests import FORMAT, DeclaredPlugin, plugin_at, plugin_of
from skilled_plugins.skills.other_tests import OtherTests
from skilled_plugins.skills.plugin_files import COMPONENTS
from skilled_plugins.skills.plugins import ReadPlugin, read_plugin, with_links
from skilled_plugins.skills.selection import MANIFESTS, Installing, SelectedSkill, SkillEntry, paths_within
from skilled_plugins.skills.shared_files import SharedFiles

_ALONE = "To install the Skill without its plugin, give it `plugin: false` under `skills`"


@dataclass(frozen=True)
class Surroundings:
    """The repository around the Skills of one suite."""

    bounds: Bounds
    installing: Installing

    @cached_property
    def shared(self) -> SharedFiles:
        return SharedFiles(self.bounds, frozenset(map(self.bounds.mirrored, self.installing.withheld)))

    def whole_plugin(self, entry: SkillEntry, folder: Path) -> SelectedSkill | None:
        """The plugin whose root is a folder, as one Skill."""
        if not (entry.plugin and (declared := plugin_at(folder, self.bounds))):
            return None
        if entry.include:
            raise ValueError("'include' cannot choose among the files of a whole plugin. Use 'exclude'")
        read = self._plugin(declared, None)
        paths = {path for path in (*read.files, *read.files.folders) if entry.exclude and listed(path, entry.exclude)}
        if paths:
            places = {place: real for place, real in declared.places.items() if place not in paths}
            read = self._plugin(replace(declared, places=places), None, frozenset(folder / path for path in paths))
        warnings = [*read.warnings]
        if not self._takes(entry, declared):
            if not read.plugin.skills:
                raise ValueError(f"the plugin '{declared.name}' has no Skill, and {self._why_not(entry)}")
            warnings.append(self._lost(entry, declared, read.files, None))
        inside = Tree({path: file for path, file in read.files.items() if not path.startswith("../")})
        return SelectedSkill(
            *(declared.name, folder, inside, entry.target),
            shared=Tree({path: file for path, file in read.files.items() if path not in inside}),
            plugin=read.plugin,
            looked_at=read.looked_at - {folder} | {above / MANIFESTS for above in folder.parents},
            entry=entry,
            withheld=frozenset(),
            other_tests=OtherTests(),
            installing=self.installing,
            warnings=tuple(filter(None, warnings)),
        )

    def member(self, entry: SkillEntry, folder: Path, withhold: Iterable[Path]) -> SelectedSkill | None:
        """A Skill in its plugin, if that has read it by the same rules. This spares reading each Skill twice."""
        with suppress(ValueError):  # `add_to` says what is wrong.
            if not (entry.plugin and (found := plugin_of(folder, self.bounds)) and self._takes(entry, found[0])):
                return None
            read, rules = self._plugin(found[0], folder), (entry.include, entry.exclude, paths_within(folder, withhold))
            skill = read.members.get(found[1])
            is_same = skill and (skill.entry.include, skill.entry.exclude, skill.withheld) == rules
            if skill and is_same and not any(map(read.shared.is_allowed, self.shared.withheld - read.shared.withheld)):
                return self._in_plugin(replace(skill, entry=entry), *found)
        return None

    def add_to(self, skill: SelectedSkill) -> SelectedSkill:
        """A Skill with its shared files and its plugin. Raises ValueError."""
        entry = skill.entry
        try:
            found = plugin_of(skill.folder, self.bounds)
        except ValueError as error:
            if entry.plugin and self._takes(entry, None):
                raise ValueError(f"{error}. {_ALONE}") from None
            found = None
        skill = with_links(skill, found, self.shared)
        warnings = [*self._unread_plugin(skill), *skill.warnings]
        if found and entry.plugin:
            if self._takes(entry, found[0]):
                return self._in_plugin(skill, *found)
            warnings.append(self._lost(entry, found[0], Tree(skill.files | skill.shared), skill.name))
        return replace(skill, warnings=tuple(filter(None, warnings)))

    def _in_plugin(self, skill: SelectedSkill, declared: DeclaredPlugin, place: str) -> SelectedSkill:
        try:
            read = self._plugin(declared, skill.folder)
        except ValueError as error:
            raise ValueError(f"the plugin in {display_path(declared.root)} {error}. {_ALONE}") from None
        inside = os.path.join(declared.root, "")
        outside = (path for path in skill.looked_at if not f"{path}/".startswith(inside))
        return replace(
            skill,
            plugin=read.plugin,
            place=place,
            plugin_parts=read.reach.parts(place, skill, self.installing.said),
            looked_at=read.looked_at.union(outside),
            warnings=skill.warnings + read.warnings,
        )

    def _plugin(self, declared: DeclaredPlugin, skill: Path | None, more: frozenset[Path] = frozenset()) -> ReadPlugin:
        """It is read again only for a suite with files in it that the first reading did not know as a suite's."""

        def read(withheld: frozenset[Path]) -> ReadPlugin:
            shared = SharedFiles(self.bounds, withheld | outputs)
            return self.bounds.once(("plugin", declared, shared.withheld), lambda: read_plugin(declared, shared))

        given = self.bounds.options.outputs
        outputs = self.bounds.once(("outputs", given), lambda: {self.bounds.mirrored(each.resolve()) for each in given})
        usual = read(more)
        others = (path for path in self.shared.withheld - outputs if not (skill and path.is_relative_to(skill)))
        names = {os.path.relpath(path, declared.root): path for path in others}
        seen = {path for name, path in names.items() if name in usual.files or name in usual.files.folders}
        return read(more | seen) if seen else usual

    def _takes(self, entry: SkillEntry, declared: DeclaredPlugin | None) -> bool:
        empty = AgentPlugin(declared.name if declared else "any", FORMAT, Tree(), {})
        return not entry.target and self.installing.engine.plugin_folder(empty) is not None

    def _why_not(self, entry: SkillEntry) -> str:
        return "it has a 'target'" if entry.target else f"the engine '{self.installing.engine.name}' has no plugins"

    def _lost(self, entry: SkillEntry, declared: DeclaredPlugin, files: Tree, skill: str | None) -> str:
        """Empty if nothing is."""
        root, manifest = declared.root, declared.manifest
        lost = [f"its {name}" for name, (path, key) in COMPONENTS.items() if key in manifest or (root / path).exists()]
        if skill and len(declared.places) > 1:  # Trigger tests may have them as siblings.
            lost.append("its other Skills in tasks")
        if users := [
            path for path, file in files.items() if path.endswith(".md") and b"CLAUDE_PLUGIN_ROOT" in file.data
        ]:
            lost.append(f"the value of ${{CLAUDE_PLUGIN_ROOT}} in {first_few(users)}")
        if any(f"/{declared.name}:" in text for text in self.installing.said):
            lost.append(f"calls such as /{declared.name}:{skill or 'name'}")
        what = f"{skill} is installed without its plugin" if skill else "only Skills are installed from the plugin"
        return f"{what} '{declared.name}', since {self._why_not(entry)}. This loses {', '.join(lost)}" if lost else ""

    def _unread_plugin(self, skill: SelectedSkill) -> list[str]:
        within, plugin = self.bounds.options.within, skill.folder.parent.parent
        if within and skill.entry.plugin and not plugin.is_relative_to(within) and (plugin / MANIFESTS).is_dir():
            return [f"{skill.name} is installed without its plugin, which is outside {within}"]
        return []
