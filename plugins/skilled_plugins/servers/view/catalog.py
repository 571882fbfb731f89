"""The runs in the viewed folder. Each is read once, and again when its files change."""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skilled import api
from skilled.contract.folders import RESULT, SUMMARY
from skilled.contract.summary import RepositorySummary
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration
from skilled_plugins.history.folders import is_iteration, is_running, newest_first
from skilled_plugins.history.optimizations import holds_optimization
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import SkillHistory, by_skill
from skilled_plugins.servers.view.folder import Contents, Stamp, ViewedFolder, check_iteration, require_plain
from skilled_plugins.servers.view.optimizations import FoundOptimization, read_optimization

PAUSE_BETWEEN_SEARCHES = 20
"""As a multiple of the time that a search of the folder takes."""


class NotFound(SkilledError):
    """An address names something that is not there."""


@dataclass(frozen=True)
class FoundIteration:
    """An iteration's folder that has been checked, as it stood at some moment."""

    folder: Path
    stamps: tuple[Stamp, ...]
    is_running: bool
    stored: StoredIteration | None = field(repr=False)
    """None for a report without a manifest that can be read, such as another tool's."""
    problem: str = ""


@dataclass
class Listing:
    """All that the folder holds."""

    version: str = ""
    skills: list[SkillHistory] = field(default_factory=list)
    repositories: dict[str, RepositorySummary] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a folder is in no history, by its name."""
    reports: list[str] = field(default_factory=list)
    """The names of those that have a report all the same."""
    running: list[str] = field(default_factory=list)
    """The names of the iterations that a run is writing to."""
    is_whole: bool = True
    optimizations: dict[str, FoundOptimization] = field(default_factory=dict)
    """By name, newest first."""


def version_of(*states: object) -> str:
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:12]


class Catalog:
    """Finds runs by name. A name is only ever looked up among those that a search found, and never used as a path."""

    def __init__(self, folder: ViewedFolder) -> None:
        self.folder, self._lock = folder, threading.RLock()
        self._contents, self._next_search = Contents(), 0.0
        self._iterations: dict[Path, FoundIteration] = {}
        self._listing = Listing()

    def listing(self) -> Listing:
        with self._lock:
            contents, found = self._search(), list[FoundIteration]()
            problems = dict.fromkeys(contents.links, "It is a link. To see its runs, view the folder that it leads to.")
            for name, folder in contents.iterations.items():
                try:
                    found.append(self._iteration(folder))
                except (SkilledError, OSError) as error:
                    problems[name] = str(error)
            trials = [each for each in found if holds_optimization(each.folder.parent)]
            found = [each for each in found if each not in trials]
            optimizations = self._optimizations(trials, problems)
            repositories = {}
            for name in contents.repositories:
                try:
                    repositories[name] = self.repository(name)[1]
                except SkilledError as error:
                    problems[name] = str(error)
            if (version := version_of(found, problems, repositories, optimizations)) != self._listing.version:
                others = {self.folder.name_of(each.folder): each for each in found if each.problem}
                problems |= {name: each.problem for name, each in others.items()}
                reports = [name for name, each in others.items() if (each.folder / RESULT).is_file()]
                running = [self.folder.name_of(each.folder) for each in found if each.is_running]
                skills = self._skills(found)
                self._listing = Listing(
                    version, skills, repositories, problems, reports, running, contents.is_whole, optimizations
                )
            return self._listing

    def last_listing(self) -> Listing:
        """It may be out of date, and takes no time."""
        return self._listing if self._listing.version else self.listing()

    def repository(self, name: str) -> tuple[Path, RepositorySummary]:
        """A repository's output folder, and the summary of its newest run."""
        if not (folder := self._search().repositories.get(name)):
            raise NotFound(f"there is no run of a repository at '{name}' here")
        require_plain(folder / SUMMARY)
        return folder, api.read_summary(folder)

    def run(self, name: str) -> list[FoundIteration]:
        """The iterations of a run in order, by the name of any of them."""
        with self._lock:
            folders = self._search().iterations
            if name not in folders or not folders[name].exists():
                raise NotFound(f"there is no run '{name}' here. It may have been removed")
            named = self._iteration(folders[name])
            if not named.stored or (manifest := named.stored.manifest).iterations == 1:
                return [named]
            run: dict[int, FoundIteration] = {}
            for folder in (each for each in folders.values() if each.parent == named.folder.parent):
                with suppress(SkilledError, OSError):
                    if (other := self._iteration(folder)).stored and other.stored.manifest.run_id == manifest.run_id:
                        run[other.stored.manifest.index] = other
            return [each for _, each in sorted((run | {manifest.index: named}).items())]

    def _search(self) -> Contents:
        with self._lock:
            if time.monotonic() >= self._next_search:
                started, self._contents = time.thread_time(), self.folder.search()
                self._next_search = time.monotonic() + PAUSE_BETWEEN_SEARCHES * (time.thread_time() - started)
            return self._contents

    def _iteration(self, folder: Path) -> FoundIteration:
        stamps, known = check_iteration(folder), self._iterations.get(folder)
        # Asking whether a run is under way takes its lock for a moment, which a resume must not find taken.
        if not known or known.stamps != stamps or (known.is_running and not is_running(folder)):
            stored, problem = _read_manifest(folder)
            known = FoundIteration(folder, stamps, bool(stored) and is_running(folder), stored, problem)
            self._iterations[folder] = known
        return known

    def _optimizations(
        self, trials: Sequence[FoundIteration], problems: dict[str, str]
    ) -> dict[str, FoundOptimization]:
        """Those that cannot be read are added to the problems."""
        found = {}
        for each in trials:
            name = self.folder.name_of(folder := each.folder.parent)
            try:
                found[name] = read_optimization(folder, each.is_running)
            except (SkilledError, OSError) as error:
                problems[name] = "This optimization is only starting." if each.is_running else str(error)
        return dict(sorted(found.items(), key=lambda item: item[1].report.start_time or "", reverse=True))

    def _skills(self, found: Sequence[FoundIteration]) -> list[SkillHistory]:
        """A run that has not changed keeps what has been read of it."""
        known = {tuple(run.iterations): run for skill in self._listing.skills for run in skill.runs}
        skills = by_skill(newest_first(each.stored for each in found if each.stored))
        for skill in skills:
            skill.runs = [known.get(tuple(run.iterations), run) for run in skill.runs]
        return skills


def _read_manifest(folder: Path) -> tuple[StoredIteration | None, str]:
    """An iteration, or why it cannot be read. A folder in which a run is only starting has neither."""
    if not is_iteration(folder):
        return None, "It has a report, but no record of its run." * (folder / RESULT).exists()
    try:
        stored = api.stored_iteration(folder)
        # Whatever would fail in a list of all runs fails here, for this one alone.
        _ = stored.suite_file.resolve(), PastRun([stored]).arms
    except (SkilledError, ValueError, RuntimeError) as error:
        return None, str(error)
    return stored, ""
