"""The folder that is viewed: what lies in it, and the checks that keep every read and write inside it."""

import os
import stat
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from skilled.contract.dependencies import DEPENDENCY_FOLDERS
from skilled.contract.folders import (
    COMMIT,
    ITERATION,
    JOURNAL,
    MANIFEST,
    REPOSITORY_OUTPUT,
    RESULT,
    STORE,
    SUMMARY,
    VERDICT,
    default_output_dir,
)
from skilled.contract.tree import display_name
from skilled.errors import SkilledError, printable
from skilled.plugin import StoredIteration
from skilled.plugin.documents import refuse
from skilled_plugins.history.folders import find_runs, is_iteration
from skilled_plugins.history.skills import by_skill
from skilled_plugins.labels import labels_path

MOST_FOLDERS = 10_000
_NEVER_SEARCHED = {*DEPENDENCY_FOLDERS, STORE}
_NOT_PLAIN = "is a link or a special file, which the app does not open"
_CHANGE_WITH_A_RUN = (RESULT, VERDICT, MANIFEST, JOURNAL, f"{STORE}/{COMMIT}")

Stamp = tuple[int, int] | None
"""A file's size and time, or None if it is not there."""


@dataclass
class Contents:
    """What a search of the folder found, by name."""

    iterations: dict[str, Path] = field(default_factory=dict)
    repositories: dict[str, Path] = field(default_factory=dict)
    """The output folders of repositories."""
    links: list[str] = field(default_factory=list)
    """Those that are named as if they led to runs."""
    is_whole: bool = True


@dataclass(frozen=True)
class ViewedFolder:
    """A folder, by its real path. A Skill and the usual output folders of its runs count as one."""

    root: Path

    @cached_property
    def places(self) -> list[Path]:
        """The folders whose runs are shown."""
        is_skill = (self.root / "SKILL.md").is_file() or (self.root / "evals").is_dir()
        return [self.root, default_output_dir(self.root), *self._in_repositories()] if is_skill else [self.root]

    def _in_repositories(self) -> list[Path]:
        """The Skill's own folders in the output of the repositories around it. One behind a link is left out."""
        around = {above / REPOSITORY_OUTPUT for above in self.root.parents}
        if not any(folder.is_dir() for folder in around):
            return []
        folders = {each.folder.parent for each in find_runs(self.root).iterations}
        return sorted(folder for folder in folders if folder.parent in around)

    def name_of(self, path: Path) -> str:
        """What a folder is called, in pages and in addresses."""
        top, text = os.path.join(self.root.parent, ""), str(path)
        return printable(display_name(text[len(top) :] if text.startswith(top) else os.path.relpath(text, top)))

    def skill_name(self, iteration: StoredIteration) -> str:
        """What the Skill of a run is called in addresses."""
        return self.name_of(by_skill([iteration])[0].folder)

    def search(self) -> Contents:
        """The nearest folders come first, and no link is followed."""
        found, pending = Contents(), deque(self.places)
        for _ in range(MOST_FOLDERS):
            if not pending:
                break
            if (folder := pending.popleft()).is_symlink():
                found.links.append(self.name_of(folder))
            elif ITERATION.fullmatch(folder.name):
                found.iterations[self.name_of(folder)] = folder
            else:
                pending += self._look_into(folder, found)
        found.is_whole = not pending
        return found

    def _look_into(self, folder: Path, found: Contents) -> list[Path]:
        """Note the runs that a folder holds, or is. Returns the folders in it that may hold more."""
        try:
            with os.scandir(folder) as listed:
                entries = {entry.name: entry for entry in listed}
        except OSError:
            return []
        if STORE in entries and is_iteration(folder):  # Someone has renamed it.
            found.iterations[self.name_of(folder)] = folder
            return []
        if STORE in entries and SUMMARY in entries:
            found.repositories[self.name_of(folder)] = folder
        inside = []
        for name, entry in entries.items() if "pyvenv.cfg" not in entries else ():
            if entry.is_symlink():
                if ITERATION.fullmatch(name) or name.endswith("-workspace"):
                    found.links.append(self.name_of(folder / name))
            elif entry.is_dir() and ITERATION.fullmatch(name):
                found.iterations[self.name_of(folder / name)] = folder / name
            elif entry.is_dir() and name not in _NEVER_SEARCHED:
                inside.append(folder / name)
        return inside

    def labels_file(self, suite_file: Path) -> Path:
        """The labels of a suite that a stored run names. Raises `SkilledError` unless they may be read and written."""
        file = labels_path(suite_file)
        if not any(map(file.parent.resolve().is_relative_to, self._homes_of_labels)):
            raise SkilledError(
                "labels are kept beside the suite, which is outside the folder that you are viewing. "
                "View a folder that holds both the Skill and these results"
            )
        require_plain(file)
        return file

    @cached_property
    def _homes_of_labels(self) -> list[Path]:
        """A usual output folder leads to its Skill or repository by its own name, whatever its runs say."""
        output = self.root.parent if ITERATION.fullmatch(self.root.name) else self.root
        skill = output.parent / output.name.removesuffix("-workspace")
        repositories = [each.parent for each in (output, output.parent) if each.name == REPOSITORY_OUTPUT]
        return [self.root, *[skill] * (default_output_dir(skill) == output), *repositories]


def require_plain(path: str | Path) -> Stamp:
    """Refuse a link, and a pipe or a device. Only the last part of the path is looked at."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise refuse(Path(path), _NOT_PLAIN)
    return status.st_size, status.st_mtime_ns


def require_below(folder: Path, *paths: str) -> None:
    """Refuse a path from a stored run that leaves a folder, or that is not plain at every step."""
    steps: dict[str, None] = {}
    for path in paths:
        if "\0" in path or not {"", ".."}.isdisjoint(parts := path.split("/")):
            raise refuse(folder, "names a file outside itself")
        steps |= dict.fromkeys("/".join(parts[: end + 1]) for end in range(len(parts)))
    for step in steps:
        require_plain(f"{folder}/{step}")


def check_iteration(folder: Path) -> tuple[Stamp, ...]:
    """Check all that is opened to read an iteration's report. What it returns changes whenever that report does."""
    require_plain(folder)
    if require_plain(folder / STORE):
        with os.scandir(folder / STORE) as entries:
            for entry in entries:
                if not entry.is_file(follow_symlinks=False):
                    require_plain(entry.path)
    return tuple(require_plain(f"{folder}/{name}") for name in _CHANGE_WITH_A_RUN)
