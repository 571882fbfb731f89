"""Finding and reading the Skills that lie beside the one under test. A broken one never stops another's suite."""

import glob
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilled.contract.fingerprints import first_few
from skilled.contract.tree import File, Tree, display_name
from skilled.errors import SkilledError
from skilled.plugin import Skill
from skilled.plugin.documents import display_path
from skilled.plugin.files import MAX_TREE_BYTES, MAX_TREE_FILES
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import MAX_BYTES, skill_name
from skilled.plugin.sources import read_file
from skilled_plugins.skills.selection import SkillEntry

_LISTED_BY = ("SKILL.md", "agents/openai.yaml")
"""The files from which agents make their list of Skills."""
_NOT_SEARCHED = frozenset({"evals", "node_modules"})
SkillReading = Callable[[SkillEntry, Path, Iterable[Path]], Skill]
"""Reads the Skill in a folder, less some paths, with whatever is installed around it."""


class Siblings(NamedTuple):
    """Skills with different names, and what the user should know of those that are not installed whole."""

    skills: tuple[Skill, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _PartOfSkill(Skill):
    """Just enough of a Skill for an agent to list and choose it."""


def folders_matching(pattern: str) -> list[Path]:
    """The resolved folders of the Skills that an absolute glob matches, less those among tests and packages."""
    start = pattern[: pattern.find("*")].rpartition("/")[0]
    files = sorted(glob.iglob(os.path.join(pattern.removesuffix("/SKILL.md"), "SKILL.md"), recursive=True))
    folders = (Path(file).parent for file in files if _NOT_SEARCHED.isdisjoint(file[len(start) :].split("/")))
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _read(folder: Path, entry: SkillEntry, withhold: Iterable[Path], read: SkillReading) -> Skill | None:
    """The Skill in a folder. One that cannot be installed whole still competes for prompts, so a part of it is read.

    None if there is no Skill there that an agent would list.
    """
    if not os.path.isfile(folder / "SKILL.md") or display_name(folder.name) != folder.name:
        return None
    for plugin in dict.fromkeys([entry.plugin, False]):  # It may be its plugin that is broken.
        with suppress(ValueError, SkilledError):
            return read(entry.model_copy(update={"plugin": plugin}), folder, withhold)
    return _read_part(folder)


def _read_part(folder: Path) -> Skill | None:
    files = Tree()
    for path in _LISTED_BY:
        with suppress(ValueError):
            if path == "SKILL.md" or Path(os.path.realpath(folder / path)) == folder / path:
                files[path] = File(read_file(folder / path, MAX_BYTES))
    return _PartOfSkill(skill_name(folder), folder, files) if Frontmatter(files).description else None


def read_siblings(entries: dict[Path, SkillEntry], withhold: Collection[Path], read: SkillReading) -> Siblings:
    """Read each folder's Skill. Together they keep within the limits of one Skill, since each trial installs them."""
    skills: dict[str, Skill] = {}
    unread, namesakes = list[Path](), list[Path]()
    inside = _by_parent([*entries, *withhold])
    files = size = 0
    for folder, entry in entries.items():
        skill = _read(folder, entry, inside.get(folder, ()), read)
        if skill and (files + len(skill.files) > MAX_TREE_FILES or size + _size(skill) > MAX_TREE_BYTES):
            skill = _read_part(folder)
        if not skill:
            unread.append(folder)
        elif (first := skills.setdefault(skill.name.casefold(), skill)) is skill:
            files, size = files + len(skill.files), size + _size(skill)
        elif Frontmatter(first.files).description != Frontmatter(skill.files).description:
            namesakes.append(folder)
    parts = [skill.folder for skill in skills.values() if isinstance(skill, _PartOfSkill)]
    return Siblings(tuple(skills.values()), tuple(_warnings(unread, namesakes, parts)))


def _by_parent(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """The paths below each folder. A Skill that holds other Skills, or their tests, is installed without them."""
    below: dict[Path, list[Path]] = {}
    for path in paths:
        for parent in path.parents:
            below.setdefault(parent, []).append(path)
    return below


def _size(skill: Skill) -> int:
    return sum(file.size for file in skill.files.values())


def _warnings(unread: list[Path], namesakes: list[Path], parts: list[Path]) -> Iterator[str]:
    for folders, message in (
        (unread, "trigger tests run without the Skills that cannot be read"),
        (namesakes, "only one Skill of each name can be installed, so other Skills' trigger tests run without"),
        (parts, "other Skills' trigger tests get only the SKILL.md of those that are too large or cannot be installed"),
    ):
        if folders:
            yield f"{message}: {first_few([display_name(display_path(folder)) for folder in folders])}"
