"""Reading Skills as they were at OLD. The suites of a repository share one reader, so git is asked once."""

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin import Skill, Suite
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import skill_name
from skilled_plugins.plans.against.commit import Commit
from skilled_plugins.plans.against.earlier_siblings import earlier_siblings
from skilled_plugins.plans.against.old_tree import OldTree, copy_of
from skilled_plugins.plans.against.renames import Renames
from skilled_plugins.plans.against.revision import Revision


class EarlierRepository:
    """The Skills of a revision, or of a folder that holds the repository as it was."""

    def __init__(self, tree: OldTree) -> None:
        self.tree, self.renames = tree, Renames(tree)
        self._siblings: dict[Hashable, tuple[Skill, ...]] = {}

    def read(self, skill: Skill, origin: Path) -> Skill:
        """The Skill as it was in the folder `origin`. As in a checkout, ignored files such as packages stay."""
        tree = self.tree
        tree.fetch([origin, origin / "evals"] if "evals" in skill.files.folders else [origin])
        place = tree.place(origin).resolve()
        tree.add_ignored(skill.files, skill.folder, tree.path_of(place))
        return read_version(tree.name, skill, place)

    def siblings(self, suite: Suite) -> tuple[Skill, ...]:
        """Suites that share their siblings share the earlier ones too, and so can share trials."""
        agent = suite.agents[0]
        if (key := (agent.sibling_globs, *map(id, agent.siblings))) not in self._siblings:
            self._siblings[key] = earlier_siblings(self.tree, suite) if agent.siblings or agent.sibling_globs else ()
        return self._siblings[key]


def read_version(old: str, skill: Skill, folder: Path) -> Skill:
    """The Skill in another folder, with its files chosen by the same rules as the current ones, and its name then."""
    try:
        before = skill.other_version(folder)
    except (ValueError, SkilledError) as error:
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
    tree = _tree(old, source, [folder.parent])
    try:
        yield EarlierRepository(tree)
    finally:
        tree.close()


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
    with suppress(SkilledError):  # It is raised again for the Skills that it is about.
        tree.fetch(folder for folder in folders if os.path.isfile(folder / "SKILL.md"))
    return EarlierRepository(tree)


def _tree(old: str, source: Path | Commit, folders: Sequence[Path]) -> OldTree:
    if isinstance(source, Commit):
        return Revision(old, source)
    if any(folder.is_relative_to(source) for folder in folders) or not (tree := copy_of(old, source, folders)):
        raise SkilledError(
            f"--against: '{old}' has no SKILL.md of an earlier version. "
            "It should be a copy of the Skill's own folder or of its repository, as it was"
        )
    return tree
