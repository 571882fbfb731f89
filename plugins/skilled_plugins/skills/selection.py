"""Choosing a Skill's files."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from skilled.contract.tree import File, Tree, parents, resolve
from skilled.plugin import Block, Checkout, Engine, LoadOptions, Skill
from skilled.plugin.block import Many, PathGlob, Text, WorkspacePath
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import MAX_BYTES, SkillMd, as_link, skill_name
from skilled.plugin.sources import naming_path, read_file, read_tree
from skilled_plugins.skills.excluded_files import is_never_installed, is_secret, listed, may_hold_credentials
from skilled_plugins.skills.other_tests import OtherTests, find_other_tests

if TYPE_CHECKING:
    from skilled_plugins.skills.bounds import Bounds
    from skilled_plugins.skills.surroundings import Surroundings

MANIFESTS = ".claude-plugin"


class SkillEntry(Block):
    """An entry of `skills`: a folder, and which of its files to install where."""

    source: Literal["local_path"] = "local_path"
    path: Text = "."
    target: WorkspacePath | None = None
    include: Many[PathGlob] = ()
    exclude: Many[PathGlob] = ()
    plugin: bool = True
    """If false, a Skill that lies in a plugin is installed alone."""


@dataclass(frozen=True)
class Installing:
    """What decides, besides a Skill's own entry, what is installed around it."""

    engine: Engine
    options: LoadOptions
    withheld: Collection[Path] = ()
    """The suite's own files and folders."""
    said: Sequence[str] = ()
    """All that the user says in the suite's cases."""
    cache: dict[object, object] = field(default_factory=dict)
    """What has been read for this suite's Skills, if it is read outside a repository."""
    checkout: "Bounds | None" = None
    """Set while an earlier version of the repository is read."""

    def read(self, entry: SkillEntry, folder: Path, withhold: Iterable[Path] | None = None) -> "SelectedSkill":
        """The Skill or the whole plugin in a folder, with what its users have around it. Raises ValueError."""
        # Its evals/ is never installed in any case, and most of a suite's files lie there.
        tests = f"{folder}/evals/"
        own = replace(self, withheld=[path for path in self.withheld if not str(path).startswith(tests)])
        withhold = own.withheld if withhold is None else [path for path in withhold if not str(path).startswith(tests)]
        around = cache(lambda: own.around(folder))
        # Most Skills have nothing around them, and need none of the code that would read it.
        manifests = frozenset(above / MANIFESTS for above in folder.parents)
        may_be_in_plugin = self.checkout or any(map(os.path.isdir, (*manifests, folder / MANIFESTS)))
        if may_be_in_plugin and (whole := around().whole_plugin(entry, folder)):
            return whole
        if may_be_in_plugin and (member := around().member(entry, folder, withhold)):
            return replace(member, installing=own, looked_at=member.looked_at | manifests)
        skill = read_skill(entry, folder, withhold, lambda link: around().shared.through_link(link))
        skill = replace(skill, installing=own, looked_at=skill.looked_at | manifests)
        has_more = may_be_in_plugin or any(map(may_lead_out, skill.files.values()))
        return around().add_to(skill) if has_more and "SKILL.md" in skill.files else skill

    def read_sibling(self, entry: SkillEntry, folder: Path, withhold: Iterable[Path]) -> "SelectedSkill":
        """`read` for the trials of other Skills. They get no more of it than its own suite installs."""
        suite = self.around(folder).shared.suite_of(folder)
        rules = {"include": entry.include or suite.include, "exclude": (*dict.fromkeys(entry.exclude + suite.exclude),)}
        return self.read(entry.model_copy(update=rules), folder, [*withhold, *suite.paths]).without_credentials()

    def around(self, folder: Path) -> "Surroundings":
        from skilled_plugins.skills.bounds import Bounds
        from skilled_plugins.skills.surroundings import Surroundings

        if self.checkout and folder.is_relative_to(self.checkout.root):
            return Surroundings(self.checkout, self)
        repository = self.options.repository
        return Surroundings(Bounds.around(folder, self.options, repository.cache if repository else self.cache), self)

    def in_checkout(self, checkout: Checkout, folder: Path) -> "Installing":
        """For reading an earlier version of the repository that now holds a folder."""
        from skilled_plugins.skills.bounds import Bounds

        top = Bounds.around(folder, self.options).root
        return replace(self, checkout=Bounds(checkout.root, self.options, checkout.cache, checkout.unpack, top))

    def __reduce__(self) -> tuple[object, ...]:
        """A Skill that is sent to another machine is only installed there."""
        return Installing, (self.engine, LoadOptions())


@dataclass(frozen=True, kw_only=True)
class SelectedSkill(Skill):
    """A Skill with the rules by which its files were chosen. `withheld` are the suite's own paths in it."""

    entry: SkillEntry
    withheld: frozenset[str]
    other_tests: OtherTests
    installing: Installing | None = None
    """None for a Skill that is only its folder, as a judge's is."""
    warnings: tuple[str, ...] = ()
    """Of what its users have and its trials lack."""

    def without_credentials(self) -> "SelectedSkill":
        """For the trials of other Skills, which have no use for what even looks like one."""
        secrets = {path for path, file in self.files.items() if is_secret(path, file)}.difference(self.entry.include)
        kept = Tree({path: file for path, file in self.files.items() if path not in secrets})
        return replace(self, files=kept) if secrets else self

    def other_version(self, folder: Path) -> "SelectedSkill":
        """Unless the folder lies in a copy of the plugin or of the shared files, those are as they are now."""
        other = self._read_again(folder, self.installing)
        members = other.plugin.skills.values() if other.plugin else ()
        if not self.installing or other.is_plugin or (members and all(each.folder != self.folder for each in members)):
            return other
        here = self.installing.around(self.folder).add_to(replace(other, folder=self.folder, plugin=None))
        return replace(here, folder=folder, shared=Tree(sorted((here.shared | other.shared).items())))

    def version_in(self, checkout: Checkout, folder: Path) -> "SelectedSkill":
        checkout.unpack(folder)
        return self._read_again(folder, self.installing and self.installing.in_checkout(checkout, self.folder))

    def _read_again(self, folder: Path, installing: Installing | None) -> "SelectedSkill":
        read = installing.read if installing else read_skill
        other = read(self.entry, folder, [folder / path for path in self.withheld])
        if self.is_plugin and not other.is_plugin:
            raise ValueError("that folder is not the root of a plugin")
        return replace(other, name=self.name, target=self.target)

    def as_called(self, engine: Engine, said: Iterable[str]) -> "SelectedSkill":
        """If a prompt calls it by its folder's name, as the author's own agent allows, it keeps that folder."""
        listing, own = engine.skill_listing, self.folder.name
        may_move = not (self.target or self.plugin or own == self.name)
        if not (listing and may_move and any(listing.is_called(own, text) for text in said)):
            return self
        return replace(self, target=engine.skill_folder_with(own, self.shared))


def may_lead_out(file: File) -> bool:
    """A quick test for a path to a folder above, written out or joined by a script."""
    return any(sign in file.data for sign in (b"../", b"__file__", b"__dirname"))


def read_skill(
    entry: SkillEntry, folder: Path, withhold: Iterable[Path] = (), through_link: Callable[[Path], Tree] | None = None
) -> SelectedSkill:
    """The Skill in a folder. Raises ValueError if it cannot be read or the selection would break it.

    `through_link` gives the files that a symbolic link out of the folder stands for.
    """
    withheld = paths_within(folder, withhold)
    outside: set[Path] = set()

    def read_through(link: Path) -> Tree:
        outside.add(Path(os.path.realpath(link)))
        return through_link(link) if through_link and link != folder / "SKILL.md" else Tree()

    files, tests = _select(folder, entry, withheld, read_through)
    return SelectedSkill(
        *(skill_name(folder), folder, files, entry.target),
        looked_at=frozenset(outside),
        entry=entry,
        withheld=withheld,
        other_tests=tests,
    )


def paths_within(folder: Path, paths: Iterable[Path]) -> frozenset[str]:
    """Those that lie in a folder, relative to it."""
    prefix = os.path.join(folder, "")
    return frozenset(path.removeprefix(prefix) for path in map(str, paths) if path.startswith(prefix))


def _select(
    folder: Path, entry: SkillEntry, withheld: Collection[str], read_through: Callable[[Path], Tree]
) -> tuple[Tree, OtherTests]:
    def never(path: str) -> bool:
        return path in withheld or is_never_installed(folder, path)

    def unwanted(path: str) -> bool:
        if never(path) or listed(path, entry.exclude):
            return True
        if path not in entry.include and may_hold_credentials(path):
            return True
        place = folder / path
        if place.is_symlink() and (real := Path(os.path.realpath(place))).is_relative_to(folder):
            return _or_a_parent(never, real.relative_to(folder).as_posix())
        return bool(entry.include) and not place.is_dir() and not listed(path, entry.include)

    with naming_path(entry.path):
        tree = _read(folder, unwanted, read_through)
    # Empty folders are mostly what is left of something withheld, and git would not keep them either.
    tree = Tree({path: file for path, file in tree.items() if file.kind != "folder"})
    may_lack = entry.include or entry.exclude or any(not path.startswith("evals/") for path in withheld)
    for path in _needed(folder) if may_lack and (folder / "SKILL.md").is_file() else ():
        if tree.has(path) or _or_a_parent(lambda each: is_never_installed(folder, each), path):
            continue
        if not _or_a_parent(withheld.__contains__, path):
            raise ValueError(f"include and exclude leave out {path}, which the Skill needs")
        if not path.endswith(("eval.yaml", "eval.yml")):
            raise ValueError(f"SKILL.md needs {path}, but the suite's own files are never installed. Copy it to evals/")
    tests = find_other_tests(tree)
    tests = OtherTests(*(paths.difference(entry.include) for paths in tests))
    return Tree({path: file for path, file in tree.items() if path not in tests.withheld}), tests


def _read(folder: Path, unwanted: Callable[[str], bool], read_through: Callable[[Path], Tree]) -> Tree:
    linked = Tree() if unwanted("SKILL.md") else _linked_from_outside(folder)

    def skip(path: str) -> bool:
        if path not in linked and unwanted(path):
            return True
        place = folder / path
        if not place.is_symlink() or Path(os.path.realpath(place)).is_relative_to(folder):
            return path in linked
        copies = {os.path.normpath(f"{path}/{name}"): file for name, file in read_through(place).items()}
        linked.update({name: file for name, file in copies.items() if not unwanted(name)})
        return bool(copies) or path in linked

    return Tree(read_tree(folder, skip) | linked)


def _linked_from_outside(folder: Path) -> Tree:
    """A SKILL.md that is a link out of the Skill. It stays a link, since agents differ in whether they list one."""
    path = folder / "SKILL.md"
    if not (path.is_symlink() and path.is_file()) or path.resolve().is_relative_to(folder.resolve()):
        return Tree()
    files = Tree({"SKILL.md": File(read_file(path, MAX_BYTES))})
    # Nothing but a Skill's instructions may be brought in this way.
    return as_link(files) if Frontmatter(files).description else Tree()


def _needed(folder: Path) -> list[str]:
    paths = ["SKILL.md", *(resolve({}, target) for target, _ in SkillMd.read(folder).references())]
    return [
        path
        for path in paths
        if path and Path(os.path.realpath(folder / path)).is_relative_to(folder) and _has_files(folder / path)
    ]


def _has_files(path: Path) -> bool:
    return os.path.isfile(path) or any(files for _, _, files in os.walk(path))


def _or_a_parent(test: Callable[[str], bool], path: str) -> bool:
    return any(map(test, (path, *parents(path))))
