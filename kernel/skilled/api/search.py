"""Searching folders for Skills, and pairing each with its suites."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skilled.api.loaders import Loaders
from skilled.api.result_names import with_distinct_names
from skilled.errors import SkilledError
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import as_folder, is_public_folder, repository_top
from skilled.plugin.walk import Folder, is_results_folder, is_test_folder, walk

MAX_LEVELS_ABOVE = 4
"""Where nothing marks the top of a repository, as from `plugins/PLUGIN/skills/SKILL`."""


def search(paths: Sequence[Path], loaders: Loaders) -> Repository:
    """The Skills at and below the paths, and the suites that lie there or are theirs."""
    places = [as_folder(path) for path in paths]
    resolved = tuple(Path(os.path.realpath(place)) for place in places)
    root = Path(os.path.commonpath([each if os.path.isdir(each) else each.parent for each in resolved]))
    loaders.finder = SkillFinder(loaders.finder.within, root)
    found = _Search(loaders)
    for place, real in zip(places, resolved, strict=True):
        if len(paths) > 1 and (file := loaders.one_suite(place)):
            found.add_named(file)
        elif not found.add_below(real) and len(paths) > 1 and not is_results_folder(real, os.listdir(real)):
            found.add_named(place)  # It is then reported as having no suite.
    found.add_suites_elsewhere()
    cache = {(SkillFinder.__name__, loaders.finder.within): loaders.finder}  # For `LoadOptions.skills`.
    return Repository(root, with_distinct_names(found.entries(), root), cache, resolved)


def lone_suite(repository: Repository) -> Path | None:
    """The suite, if one folder was searched and the only suite found is that folder's own."""
    tested, root = [each for each in repository.skills if each.suite], repository.root
    if len(repository.paths) > 1 or len(tested) != 1 or not (file := tested[0].suite):
        return None
    is_all_there_is = len(repository.skills) == 1 and file.parent in (root, root / "evals")
    return file if tested[0].folder == root or is_all_there_is else None


class _Search:
    """What has been found so far."""

    def __init__(self, loaders: Loaders) -> None:
        self._loaders, self._finder = loaders, loaders.finder
        self._skills: dict[Path, None] = {}
        self._suites: list[FoundSkill] = []
        self._searched: list[Path] = []

    def add_named(self, path: Path) -> None:
        """A suite that the user named. If it is none, loading it will say so."""
        try:
            loader, file = self._loaders.find(path)
        except SkilledError:
            self._suites.append(FoundSkill(path.stem, None, path.absolute()))
        else:
            self._suites.append(loader.tested_by(file.absolute(), self._finder))

    def add_below(self, start: Path) -> bool:
        """Returns whether the folder holds any Skill or suite."""
        folders = list(walk(start, self._finder.within))
        skills = self._finder.note(start, folders)
        is_listed = folders and not folders[0].depth
        suites = list(self._suites_among(folders if is_listed else [Folder(str(start)), *folders]))
        self._skills |= dict.fromkeys(skills)
        self._suites += suites
        self._searched.append(start)
        return bool(skills or suites)

    def add_suites_elsewhere(self) -> None:
        """Those that lie outside the folders searched, as `evals/NAME` does when `skills` is named."""
        places = dict.fromkeys(
            place for start in self._searched if self._skills for place in _places_above(start, self._finder)
        )
        for tests in (tests for place in places for tests in _subfolders(place) if is_test_folder(tests)):
            if not any(map(tests.is_relative_to, self._searched)):
                suites = self._suites_among(walk(tests, self._finder.within))
                self._suites += (each for each in suites if each.folder in self._skills)

    def _suites_among(self, folders: Iterable[Folder]) -> Iterator[FoundSkill]:
        """What lies below a suite is its data, but for the suites of other Skills."""
        closed: set[str] = set()
        owners: set[Path | None] = set()
        for folder in folders:
            if folder.test_depth and os.path.dirname(folder.path) in closed:
                closed.add(folder.path)
                continue
            for loader, file in self._loaders.suites_in(Path(folder.path)):
                found = loader.tested_by(file, self._finder)
                if folder.has_loose_tests and not (found.folder or folder.is_in_collection):
                    continue  # Any program may have such a file.
                if not folder.test_depth:
                    owners.add(found.folder)
                else:
                    closed.add(folder.path)
                    if found.folder and found.folder in owners and file.is_relative_to(found.folder):
                        continue
                yield found

    def entries(self) -> list[FoundSkill]:
        """Each suite once for each Skill, however many links lead to it, and then the Skills that have none."""
        suites: dict[tuple[Path, Path | None], FoundSkill] = {}
        for each in self._suites:
            assert each.suite
            suites.setdefault((each.suite.parent.resolve() / each.suite.name, each.folder), each)
        owned = {file for file, folder in suites if folder}
        tested = {folder for _, folder in suites}
        return [
            *(each for (file, folder), each in suites.items() if folder or file not in owned),
            *(
                FoundSkill(self._finder.name_of(folder), folder, None)
                for folder in self._skills
                if folder not in tested
            ),
        ]


def _places_above(start: Path, finder: SkillFinder) -> Iterator[Path]:
    """The folders whose test folders may hold the suites of the Skills in `start`."""
    top = repository_top(start)
    for above in start.parents[: len(start.relative_to(top).parts) if top else MAX_LEVELS_ABOVE]:
        if is_public_folder(above) or not finder.may_read(above):
            return
        yield above
    if top and top != start and finder.may_read(top):  # As in `misc/evals`.
        yield from (each for each in _subfolders(top) if not os.path.lexists(each / "SKILL.md"))


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False))
    except OSError:
        return []
