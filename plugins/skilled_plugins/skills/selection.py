"""Choosing a Skill's files."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skilled.contract.tree import File, Tree, parents, resolve
from skilled.contract.workspace import matching
from skilled.plugin import Block, Engine, Skill
from skilled.plugin.block import Many, Text, WorkspacePath
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import MAX_BYTES, SkillMd, as_link, skill_name
from skilled.plugin.sources import naming_path, read_file, read_tree
from skilled_plugins.skills.excluded_files import is_never_installed, may_hold_credentials
from skilled_plugins.skills.other_tests import OtherTests, find_other_tests


class SkillEntry(Block):
    """An entry of `skills`: a folder, and which of its files to install where."""

    source: Literal["local_path"] = "local_path"
    path: Text = "."
    target: WorkspacePath | None = None
    include: Many[Text] = ()
    exclude: Many[Text] = ()


@dataclass(frozen=True, kw_only=True)
class SelectedSkill(Skill):
    """A Skill with the rules by which its files were chosen. `withheld` are the suite's own paths in it."""

    entry: SkillEntry
    withheld: frozenset[str]
    other_tests: OtherTests

    def other_version(self, folder: Path) -> "SelectedSkill":
        files, other_tests = _select(folder, self.entry, self.withheld)
        return replace(self, folder=folder, files=files, other_tests=other_tests)

    def as_called(self, engine: Engine, said: Iterable[str]) -> "SelectedSkill":
        """If a prompt calls it by its folder's name, as the author's own agent allows, it keeps that folder."""
        listing, own = engine.skill_listing, self.folder.name
        if not listing or self.target or own == self.name or not any(listing.is_called(own, text) for text in said):
            return self
        return replace(self, target=engine.skill_folder(own))


def read_skill(entry: SkillEntry, folder: Path, withhold: Iterable[Path] = ()) -> SelectedSkill:
    """The Skill in a folder. Raises ValueError if it cannot be read or the selection would break it."""
    prefix = os.path.join(folder, "")
    withheld = frozenset(path.removeprefix(prefix) for path in map(str, withhold) if path.startswith(prefix))
    files, tests = _select(folder, entry, withheld)
    return SelectedSkill(
        skill_name(folder), folder, files, entry.target, entry=entry, withheld=withheld, other_tests=tests
    )


def _select(folder: Path, entry: SkillEntry, withheld: Collection[str]) -> tuple[Tree, OtherTests]:
    def never(path: str) -> bool:
        return path in withheld or is_never_installed(folder, path)

    def unwanted(path: str) -> bool:
        if never(path) or _listed(path, entry.exclude):
            return True
        if path not in entry.include and may_hold_credentials(path):
            return True
        place = folder / path
        if place.is_symlink() and (real := Path(os.path.realpath(place))).is_relative_to(folder):
            return _or_a_parent(never, real.relative_to(folder).as_posix())
        return bool(entry.include) and not place.is_dir() and not _listed(path, entry.include)

    with naming_path(entry.path):
        linked = Tree() if unwanted("SKILL.md") else _linked_from_outside(folder)
        tree = Tree(read_tree(folder, lambda path: path in linked or unwanted(path)) | linked)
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


def _listed(path: str, patterns: Sequence[str]) -> bool:
    """A pattern that names a folder covers all that is in it."""
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    return bool(patterns and matching([path, *parents(path)], patterns))
