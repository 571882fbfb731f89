"""Reading Skills as they were at OLD. The suites of a repository share one reader, so git is asked once."""

import os
import weakref
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin import AgentPlugin, Checkout, LoadOptions, Skill, Suite
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import skill_name
from skilled_plugins.plans.against.commit import Commit
from skilled_plugins.plans.against.earlier_siblings import earlier_siblings
from skilled_plugins.plans.against.old_tree import OldTree, copy_of
from skilled_plugins.plans.against.renames import Renames
from skilled_plugins.plans.against.revision import Revision
from skilled_plugins.skills.bounds import Bounds
from skilled_plugins.skills.manifests import is_plugin_root
from skilled_plugins.skills.selection import Installing, SkillEntry


class Uninstallable(SkilledError):
    """The earlier version of a Skill is broken, so that no trial could be given it."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class EarlierRepository:
    """The Skills of a revision, or of a folder that holds the repository as it was."""

    def __init__(self, tree: OldTree) -> None:
        self.tree, self.renames = tree, Renames(tree)
        self.close = weakref.finalize(self, tree.close)  # In a repository, that is when its cache is cleared.
        self._siblings: dict[Hashable, tuple[Skill, ...]] = {}
        self._plugins: set[AgentPlugin] = set()
        self._cache: dict[object, object] = {}

    def read(self, skill: Skill, origin: Path, suite: Suite) -> Skill:
        """The Skill as it was in the folder `origin`. As in a checkout, ignored files such as packages stay."""
        tree, top = self.tree, Bounds.around(skill.folder, LoadOptions(repository=suite.repository)).root
        tree.fetch([origin, origin / "evals"] if "evals" in skill.files.folders else [origin])
        place = tree.place(origin).resolve()
        self._add_ignored(skill, tree.path_of(place))
        tree.fetch(skill.looked_at)  # At once, which spares starting git for each.
        return read_version(tree.name, skill, place, self._checkout(top, place))

    def _checkout(self, top: Path, place: Path) -> Checkout | None:
        """OLD as far as `top`. None if it is a copy of less than that."""
        tree = self.tree
        if not (top.is_relative_to(tree.top) and place.is_relative_to(tree.root)):
            return None
        root = tree.place(top) if place.is_relative_to(tree.place(top)) else tree.root
        return Checkout(root, lambda path: tree.fetch([tree.path_of(path)]), self._cache)

    def _add_ignored(self, skill: Skill, origin: Path) -> None:
        for files in (skill.files, skill.shared):
            self.tree.add_ignored(files, skill.folder, origin)
        if not (plugin := skill.plugin) or plugin in self._plugins:
            return
        self._plugins.add(plugin)
        for member in plugin.skills.values():
            self._add_ignored(member, self.renames.origin(member.folder) or member.folder)
        if root := root_of(plugin, skill):
            self.tree.add_ignored(plugin.files, root, self.renames.origin(root) or root)

    def siblings(self, suite: Suite) -> tuple[Skill, ...]:
        """Suites that share their siblings share the earlier ones too, and so can share trials."""
        agent = suite.agents[0]
        for each in (each for each in agent.siblings if each.plugin and each.plugin not in self._plugins):
            self._add_ignored(each, each.folder)  # A plugin is read only once, so it must be whole by then.
        if (key := (agent.sibling_globs, *map(id, agent.siblings))) not in self._siblings:
            read = partial(self._read_sibling, suite)
            self._siblings[key] = earlier_siblings(self.tree, suite, read) if any(key) else ()
        return self._siblings[key]

    def _read_sibling(self, suite: Suite, entry: SkillEntry, place: Path, withhold: Iterable[Path]) -> Skill:
        """With its plugin and its shared files as they were."""
        folder, own = self.tree.path_of(place), getattr(suite.skill, "installing", None)
        options = own.options if own else LoadOptions(repository=suite.repository)
        installing = Installing(suite.engine, options, () if suite.repository else suite.own_paths)
        if checkout := self._checkout(Bounds.around(folder, options).root, place):
            installing = installing.in_checkout(checkout, folder)
        return installing.read_sibling(entry, place, withhold)


def root_of(plugin: AgentPlugin, skill: Skill) -> Path | None:
    """A plugin's folder, from any of its Skills that is not linked in."""
    if skill.is_plugin:
        return skill.folder
    places = ((member.folder, Path(place).parts) for place, member in plugin.skills.items())
    roots = ((Path(*folder.parts[: len(folder.parts) - len(parts)]), parts, folder) for folder, parts in places)
    return next((root for root, parts, folder in roots if root.joinpath(*parts) == folder), None)


def read_version(old: str, skill: Skill, folder: Path, checkout: Checkout | None = None) -> Skill:
    """The Skill in another folder, with its files chosen by the same rules as the current ones, and its name then."""
    try:
        before = skill.version_in(checkout, folder) if checkout else skill.other_version(folder)
    except ValueError as error:
        raise Uninstallable(f"--against: in '{old}', {error}", str(error)) from None
    except SkilledError as error:
        raise SkilledError(f"--against: in '{old}', {error}") from None
    if before.files.get("SKILL.md") == skill.files.get("SKILL.md") or (name := skill_name(folder)) == skill.name:
        return before
    return replace(before, name=name) if Frontmatter(before.files).value("name") == name else before


@contextmanager
def open_old(old: str, suite: Suite, folder: Path) -> Iterator[EarlierRepository | Path]:
    """What OLD names, for the Skill in `folder`. A path is the Skill's own folder, as it was."""
    if repository := suite.repository:
        if (key := (EarlierRepository, old)) not in repository.cache:
            repository.cache[key] = _for_all(old, suite)
        if isinstance(found := repository.cache[key], str):
            raise SkilledError(found)
        yield found
        return
    source = locate(old, folder)
    if isinstance(source, Path) and _is_own_folder(source, suite):
        yield source
        return
    with closing(EarlierRepository(_tree(old, source, [folder.parent]))) as earlier:
        yield earlier


def locate(old: str, within: Path) -> Path | Commit:
    """What OLD names: a folder, or a revision of the repository that holds the folder `within`."""
    folder = Path(os.path.realpath(os.path.expanduser(old)))
    try:
        commit = Commit.find(old, within)
    except SkilledError as error:
        if not (old and os.path.isdir(folder)):
            raise SkilledError(f"--against: '{old}' is not a folder, and {error}") from None
        return folder
    if os.path.isfile(folder / "SKILL.md"):
        raise SkilledError(f"--against: '{old}' is both a folder and a git revision. Write ./{old} or {old}~0")
    return commit


def _is_own_folder(source: Path, suite: Suite) -> bool:
    if suite.skill and suite.skill.is_plugin:
        return is_plugin_root(source)
    return os.path.exists(source / "SKILL.md") or not (suite.skill and "SKILL.md" in suite.skill.files)


def _for_all(old: str, suite: Suite) -> EarlierRepository | str:
    """The reader with every Skill unpacked at once, or else what is wrong with OLD."""
    assert suite.repository
    root = suite.repository.root
    folders = [found.folder for found in suite.repository.skills if found.folder]
    try:
        tree = _tree(old, locate(old, root), [root, *(folder.parent for folder in folders)])
    except SkilledError as error:
        return str(error)
    earlier = EarlierRepository(tree)
    with suppress(SkilledError):  # It is raised again for the Skills that it is about.
        tree.fetch(folder for folder in folders if os.path.isfile(folder / "SKILL.md"))
    return earlier


def _tree(old: str, source: Path | Commit, folders: Sequence[Path]) -> OldTree:
    if isinstance(source, Commit):
        return Revision(old, source)
    if any(folder.is_relative_to(source) for folder in folders) or not (tree := copy_of(old, source, folders)):
        raise SkilledError(
            f"--against: '{old}' has no SKILL.md of an earlier version. "
            "It should be a copy of the Skill's own folder or of its repository, as it was"
        )
    return tree
