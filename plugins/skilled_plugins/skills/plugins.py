"""Reading a plugin once for all of its Skills."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skilled.contract.tree import File, Tree
from skilled.plugin import AgentPlugin, Skill
from skilled_plugins.skills.manifests import FORMAT, MANIFEST, DeclaredPlugin
from skilled_plugins.skills.plugin_files import PluginFiles, component_paths, is_at_or_below
from skilled_plugins.skills.plugin_reach import PluginReach
from skilled_plugins.skills.selection import SelectedSkill, SkillEntry, read_skill
from skilled_plugins.skills.shared_files import Linked, SharedFiles, is_document


@dataclass(frozen=True)
class ReadPlugin:
    """A plugin, with what its Skills need to know of it."""

    plugin: AgentPlugin
    reach: PluginReach
    looked_at: frozenset[Path]
    warnings: tuple[str, ...]
    members: Mapping[str, SelectedSkill]
    """By place: each Skill with its shared files, as far as can be told without loading its suite."""
    shared: SharedFiles
    """What they were read through."""

    @cached_property
    def files(self) -> Tree:
        """All that is installed, by its paths from the plugin's root."""
        files = Tree(self.plugin.files)
        for place, skill in self.plugin.skills.items():
            files.update(skill.files.under(place))
        return Tree(sorted({**self.plugin.shared, **files}.items()))


def read_plugin(declared: DeclaredPlugin, shared: SharedFiles) -> ReadPlugin:
    """Raises ValueError. Of a Skill in it that cannot be read, it only warns."""
    root = declared.root
    shared.bounds.real(root)
    suites = (shared.suite_of(folder).paths for folder in (root, *declared.places.values()))
    shared = replace(shared, withheld=shared.withheld.union(*suites))
    members, skills, warnings, looked_at = dict[str, SelectedSkill](), dict[str, Skill](), [], {root}
    withheld_in: dict[Path, list[Path]] = {folder: [] for folder in declared.places.values()}
    for path in shared.withheld:
        for folder in filter(withheld_in.__contains__, path.parents):
            withheld_in[folder].append(path)
    for place, folder in declared.places.items():
        try:
            suite = shared.suite_of(folder)
            entry = SkillEntry(path=place, include=suite.include, exclude=suite.exclude)
            skill = read_skill(entry, folder, withheld_in[folder], shared.through_link)
            members[place] = skill = with_links(skill, (declared, place), shared)
        except ValueError as error:
            warnings.append(f"the plugin '{declared.name}' is installed without {place}: {error}")
            continue
        skills[place] = Skill(skill.name, folder, skill.without_credentials().files, shared=skill.shared)
        looked_at |= {path for path in (folder, *skill.looked_at) if not path.is_relative_to(root)}
    reader, loaded = PluginFiles(declared, shared), {MANIFEST, *component_paths(declared)}
    files, of_skills = reader.read(), AgentPlugin(declared.name, FORMAT, Tree(), skills).shared
    components = Tree({path: file for path, file in files.items() if is_at_or_below(path, loaded)})
    linked = shared.follow(root, components, root, is_whole=False)
    places = set(declared.places)
    if "." not in places:
        components.update({path: file for path, file in linked.files.items() if not is_at_or_below(path, places)})
        # A document that only Skills link to comes and goes with them, so a baseline lacks it.
        kept = {path: file for path, file in files.items() if not (path in of_skills and is_document(path))}
        copies = _copies(files, skills.values())
        kept = {path: file for path, file in kept.items() if path not in copies}
        own = {path: file for place, each in skills.items() for path, file in each.files.under(place).items()}
        files = Tree(kept | components)
        files = Tree(sorted((reader.needed_by(Tree(components | of_skills), Tree(files | own)) | files).items()))
    plugin = AgentPlugin(declared.name, FORMAT, files, skills)
    looked_at |= {path for path in linked.looked_at if not path.is_relative_to(root)}
    reach = PluginReach(plugin, Tree(components | linked.files))
    return ReadPlugin(plugin, reach, frozenset(looked_at), tuple(warnings), members, shared)


def _copies(files: Tree, skills: Collection[Skill]) -> set[str]:
    """Those that are a Skill packaged or copied for other agents, in which its baseline would find it."""
    texts = {each.files.get("SKILL.md", File()).data for each in skills} - {b""}
    archives = {f"{each.name}.zip" for each in skills}
    return {
        path
        for path, file in files.items()
        if path.endswith(".skill") or path.rpartition("/")[2] in archives or (file.regular and file.data in texts)
    }


def with_links(skill: SelectedSkill, home: tuple[DeclaredPlugin, str] | None, shared: SharedFiles) -> SelectedSkill:
    """A Skill with its shared files. `home` is its plugin and its place there."""
    linked = _links_of(skill, *home, shared) if home else shared.follow(skill.folder, skill.files)
    lost = (f"{skill.name} links to {path}, which is not installed: {why}" for path, why in linked.left_out.items())
    return replace(skill, shared=linked.files, looked_at=skill.looked_at | linked.looked_at, warnings=tuple(lost))


def _links_of(skill: Skill, declared: DeclaredPlugin, place: str, shared: SharedFiles) -> Linked:
    """The shared files of a plugin's Skill. If its place there is a link, paths may start from either folder."""
    linked = shared.follow(declared.root / place, skill.files, declared.root)
    if declared.root / place == skill.folder:
        return linked
    real = shared.follow(skill.folder, skill.files)
    return Linked(Tree(real.files | linked.files), real.looked_at | linked.looked_at, real.left_out)
