"""Bringing stored results along when their Skill has been renamed or moved."""

import json
import os
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from skilled.api.discovery import find_repository
from skilled.contract.folders import ITERATION, JOURNAL, MANIFEST, REPOSITORY_OUTPUT, default_output_dir
from skilled.contract.tree import File
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.files import write_atomically
from skilled.plugin.locks import locked
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import skill_root
from skilled.plugin.skill_md import (
    ALIKE,
    phrases,
    phrases_of_skill,
    repository_top,
    share_in_common,
    skill_around,
    skill_name,
)
from skilled.run.store import Iteration, numbered_folders

_START_OF_MANIFEST = 8 * 1024
_OUTPUT = "-workspace"


class _LeftBehind(NamedTuple):
    """An output folder whose Skill is no longer where its newest run found it."""

    folder: Path
    newest: Iteration


def follow_moves(skills: Sequence[FoundSkill] | Path, dry_run: bool = False) -> list[str]:
    """Give the Skills, or that of a suite's file, any results that they left behind. Returns what was done, in words.

    A folder goes to the one Skill without results that has most of its text. Doubt leaves it alone. With `dry_run`,
    nothing is changed, and the words say where the results are.
    """
    if isinstance(skills, Path):
        skills = [FoundSkill(skill_name(root := skill_root(skills)), root, skills)]
    folders = {each.folder for each in skills if each.folder and each.suite and not _has_results(each)}
    if not (left := list(_left_behind(folders))):
        return []
    with suppress(SkilledError):
        skills = found.skills if (top := repository_top(min(folders))) and (found := find_repository([top])) else skills
    heirs, notices = _Heirs(skills), list[str]()
    by_owner: dict[Path | None, list[_LeftBehind]] = {}
    for each in left:
        with suppress(SkilledError):
            by_owner.setdefault(heirs.owner_of(each), []).append(each)
    for owner in sorted(folders & by_owner.keys()):
        # Of two Skills that were merged, neither's runs are the history of the new one.
        is_merger = len({each.newest.manifest.header.skill_name for each in by_owner[owner]}) > 1
        for each in () if is_merger else by_owner[owner]:
            with suppress(OSError):  # The results may be read-only or in use, or their new place taken.
                new = each.folder if dry_run else _bring(each, owner, heirs.suites[owner])
                moved = f", and have moved to {display_path(new)}" * (new != each.folder)
                notices.append(
                    f"The results in {display_path(each.folder)} are those of the Skill that is now in the folder "
                    f"{owner.name}{'. Its next run takes them over' if dry_run else moved}"
                )
    return notices


class _Heirs:
    """The Skills that have a suite and no results."""

    def __init__(self, skills: Sequence[FoundSkill]) -> None:
        self.suites: dict[Path, list[Path]] = {}
        for each in skills:
            if each.folder and each.suite and not _has_results(each):
                self.suites.setdefault(each.folder, []).append(each.suite)
        self._others = {each.folder for each in skills if each.folder} - self.suites.keys()
        self._by_output = {default_output_dir(folder): folder for folder in self.suites}
        self._names = {folder: skill_name(folder) for folder in self.suites}

    def owner_of(self, left: _LeftBehind) -> Path | None:
        if owner := self._by_output.get(left.folder):
            return owner
        header = left.newest.manifest.header
        if not (arm := next((arm for arm in header.arms if arm.role == "candidate"), None)):
            return None
        then = phrases(left.newest.skills(arm.id).files_of(header.skill_name).get("SKILL.md", File()).data)
        namesakes = (folder for folder, name in self._names.items() if name == header.skill_name)
        if not (found := [folder for folder in namesakes if share_in_common(then, phrases_of_skill(folder)) >= ALIKE]):
            then -= self._common
            found = [folder for folder, now in self._phrases.items() if share_in_common(then, now) >= ALIKE]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _common(self) -> set[Hashable]:
        """The phrases that other Skills have too, as from a template."""
        return {phrase for folder in self._others for phrase in phrases_of_skill(folder)}

    @cached_property
    def _phrases(self) -> dict[Path, set[Hashable]]:
        return {folder: phrases_of_skill(folder) - self._common for folder in self.suites}


def _newest(folder: Path) -> tuple[Iteration, Path] | None:
    """The newest iteration in an output folder, and its suite. Only the start of the manifest is read."""
    for path in numbered_folders(folder).values() if os.access(folder, os.R_OK) else ():
        with suppress(OSError, ValueError, LookupError, TypeError), open(path / MANIFEST, "rb") as file:
            suite = from_json(file.read(_START_OF_MANIFEST), allow_partial=True)["suite"]
            return Iteration(path), Path(os.path.normpath(path / suite))
    return None


def _is_there(suite: Path) -> bool:
    """Under shared settings a suite needs only its cases."""
    return os.path.lexists(suite) or os.path.isdir(suite.with_name("cases"))


def _has_results(skill: FoundSkill) -> bool:
    """Whether it has been run where it stands, alone or with its repository. Nothing is searched for if so."""
    assert skill.folder
    if (own := _newest(default_output_dir(skill.folder))) is not None:
        return _is_there(own[1])
    around = (_newest(above / REPOSITORY_OUTPUT / skill.name) for above in skill.folder.parents)
    return any(suite == skill.suite or suite.is_relative_to(skill.folder) for _, suite in filter(None, around))


def _left_behind(skills: Collection[Path]) -> Iterator[_LeftBehind]:
    """Only beside the Skills and in their repository's output. The user may have put a folder anywhere else."""
    own = {default_output_dir(skill) for skill in skills}
    beside = (each for parent in {skill.parent for skill in skills} for each in _subfolders(parent))
    around = {above / REPOSITORY_OUTPUT for skill in skills for above in skill.parents}
    for folder in sorted({*(each for each in beside if each.name.endswith(_OUTPUT)), *around}):
        for each in _subfolders(folder) if folder in around else [folder]:
            if found := _newest(each):
                newest, suite = found
                is_ours = folder in around or each in own
                if not _is_there(suite) if is_ours else _has_lost_its_skill(each, suite):
                    yield _LeftBehind(each, newest)


def _has_lost_its_skill(folder: Path, suite: Path) -> bool:
    """Whether skilled named it after a Skill's folder that is gone. A suite outside its Skill may have stayed."""
    skill = Path(str(folder).removesuffix(_OUTPUT))
    was_named_after_it = suite.is_relative_to(skill) or skill.name in (suite.parent.name, suite.stem)
    return was_named_after_it and not (os.path.lexists(skill) or (_is_there(suite) and skill_around(suite.parent)))


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []


def _bring(left: _LeftBehind, skill: Path, suites: Sequence[Path]) -> Path:
    """Returns the folder's new place. One in a repository's output stays there, since its summary names it."""
    old = new = left.folder
    with locked(left.newest.folder / JOURNAL, wait=False):
        if old.parent.name != REPOSITORY_OUTPUT and (usual := default_output_dir(skill)) != old:
            old.rename(new := usual)
        # The newest comes last, so that a command which is killed here is finished by the next.
        for iteration in _iterations_below(new):
            with suppress(ValueError, LookupError, TypeError):
                _point_to(suites, iteration, old / iteration.relative_to(new))
    return new


def _iterations_below(folder: Path) -> Iterator[Path]:
    """Those of its optimizations and draftings, and then its own from the oldest."""
    for each in _subfolders(folder):
        yield from () if ITERATION.fullmatch(each.name) else _iterations_below(each)
    yield from (each for each in reversed(numbered_folders(folder).values()) if (each / MANIFEST).is_file())


def _point_to(suites: Sequence[Path], iteration: Path, was: Path) -> None:
    """Rewrite the paths in a manifest, and nothing else, whatever its format. `was` is where its folder lay."""
    manifest = json.loads((iteration / MANIFEST).read_bytes())
    if not _is_there(suite := Path(os.path.normpath(was / manifest["suite"]))):
        ends = suite.parts[::-1]
        nearest = max(suites, key=lambda each: sum(map(str.__eq__, each.parts[::-1], ends))).resolve()
        suite = beside if (beside := nearest.with_name(suite.name)).exists() else nearest
    manifest["suite"] = os.path.relpath(suite, iteration)
    if paths := manifest.get("repository"):
        manifest["repository"] = [os.path.relpath(was / path, iteration) for path in paths]
    write_atomically(iteration / MANIFEST, json.dumps(manifest).encode())
