"""Walking through a repository for the folders that are Skills, and for those that may hold their suites."""

import glob
import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from skilled.contract.dependencies import DEPENDENCY_FOLDERS
from skilled.contract.folders import ITERATION, REPOSITORY_OUTPUT, STORE
from skilled.errors import SkilledError

MAX_FOLDERS = 100_000
MAX_DEPTH = 24
MAX_TEST_DEPTH = 3
"""How far below a test folder a suite may lie, as in `tests/PLUGIN/SKILL/unit`."""
_TEST_NAME = re.compile(r"\.?(skill[-_]?)?(evals?|evaluations?|tests?)|__tests__", re.IGNORECASE)
_COLLECTIONS = ("skills", "plugins")
"""What lies directly in these may have any name, such as `evals` or `vendor`."""
_OTHERS_CODE = {"vendor", "third_party", "third-party", "worktrees"}
"""Unless a Skill has such a name."""
_FIXTURES = {"fixture", "fixtures", "__fixtures__", "testdata", "test-data", "test_data", "_template", "_templates"}
_NEVER = {*DEPENDENCY_FOLDERS, *_OTHERS_CODE, *_FIXTURES, ".worktrees", ".skilled"}
_PARTS_OF_A_SKILL = {"assets", "examples", "references", "scripts", "templates"}
_SIGNS_OF_NEVER = {STORE, "pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", ".skilled-setup.json"}


class Folder(NamedTuple):
    """A folder that the walk has reached. Its path is resolved, unless a link to tests led to it."""

    path: str
    depth: int = 0
    is_skill: bool = False
    is_in_skill: bool = False
    test_depth: int | None = None
    """0 for a test folder, 1 for a folder in one, and so on. None for any other."""
    has_loose_tests: bool = False
    """It is neither a Skill nor among tests, but has a file named `evals`, as the top of a plugin may."""

    @property
    def may_hold_suite(self) -> bool:
        return self.is_skill or self.test_depth is not None or self.has_loose_tests

    @property
    def is_in_collection(self) -> bool:
        """Whether it lies where only a Skill or a plugin would."""
        return os.path.basename(os.path.dirname(self.path)) in _COLLECTIONS


def is_test_name(name: str) -> bool:
    return bool(_TEST_NAME.fullmatch(name))


def is_test_folder(path: str | Path) -> bool:
    above, name = os.path.split(path)
    return is_test_name(name) and os.path.basename(above) not in _COLLECTIONS


def is_results_folder(path: str | Path, names: Collection[str]) -> bool:
    """`names` are what it holds. A Skill, its suite, a plugin or a group of Skills may be `google-workspace`."""
    name = os.path.basename(path)
    if STORE in names or ITERATION.fullmatch(name) or any(map(ITERATION.fullmatch, names)):
        return "SKILL.md" not in names
    if not name.endswith("-workspace") or "SKILL.md" in names or "skills" in names:
        return False
    is_beside_its_skill = os.path.isfile(f"{os.fspath(path).removesuffix('-workspace')}/SKILL.md")
    return is_beside_its_skill or name == REPOSITORY_OUTPUT or "skill-snapshot" in names


def walk(start: Path, within: Path | None = None) -> Iterator[Folder]:
    """The folders at and below one that may hold a suite, shallowest first. What only a link leads to comes last."""
    return iter(_Walk(str(start), within))


class _Walk:
    """One walk, which comes to no folder twice."""

    def __init__(self, start: str, within: Path | None) -> None:
        self._start, self._within = start, within
        self._folders = deque([Folder(start, test_depth=0 if is_test_folder(start) else None)])
        self._links: deque[Folder] = deque()
        self._seen: set[str] = set()

    def __iter__(self) -> Iterator[Folder]:
        while self._folders or self._links:
            folder = self._folders.popleft() if self._folders else self._followed(self._links.popleft())
            if folder and (folder := self._enter(folder)) and folder.may_hold_suite:
                yield folder

    def _enter(self, folder: Folder) -> Folder | None:
        if folder.path in self._seen:
            return None
        self._seen.add(folder.path)
        if len(self._seen) > MAX_FOLDERS:
            raise SkilledError(f"{self._start} is over the limit of {MAX_FOLDERS:,} folders. Name those of the Skills")
        try:
            with os.scandir(folder.path) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            return None
        if folder.depth and _is_passed_over(folder, entries):
            return None
        if "SKILL.md" in entries:
            is_named = folder.depth == folder.test_depth == 1  # The user's own path says that these are no tests.
            if folder.test_depth and not is_named:
                return None
            folder = folder._replace(is_skill=True, test_depth=None)
        elif folder.depth and folder.test_depth is None and any(name.startswith("evals.") for name in entries):
            folder = folder._replace(has_loose_tests=True)
        if folder.depth < MAX_DEPTH and folder.test_depth != MAX_TEST_DEPTH:
            for _, entry in sorted(entries.items()):
                self._add(folder, entry)
        return folder

    def _add(self, parent: Folder, entry: os.DirEntry[str]) -> None:
        is_link = entry.is_symlink()
        if not (os.path.isdir(entry.path) if is_link else entry.is_dir()):
            return
        if parent.is_skill and entry.name in _PARTS_OF_A_SKILL:
            return
        if entry.name in _NEVER and os.path.basename(parent.path) not in _COLLECTIONS:
            is_named_so = parent.test_depth == 0 or os.path.isfile(f"{entry.path}/SKILL.md")
            if not (entry.name in _OTHERS_CODE and is_named_so):
                return
        outermost = 0 if is_test_folder(entry.path) else None
        test_depth = outermost if parent.test_depth is None else parent.test_depth + 1
        child = Folder(entry.path, parent.depth + 1, False, parent.is_skill or parent.is_in_skill, test_depth)
        (self._links if is_link else self._folders).append(child)

    def _followed(self, link: Folder) -> Folder | None:
        """Where a link leads, if that is to tests or Skills. Any other might lead to a whole disk."""
        real = Path(os.path.realpath(link.path))
        if (self._within and not real.is_relative_to(self._within)) or Path(link.path).is_relative_to(real):
            return None
        if not _NEVER.isdisjoint(Path(os.path.relpath(real, self._start)).parts[:-1]):
            return None
        if link.test_depth is not None:
            # Its own place says whose tests these are, and two Skills may share them.
            return link if link.test_depth <= 1 else None
        patterns = ("SKILL.md", "*/SKILL.md", "skills/*/SKILL.md")
        has_skills = any(any(glob.iglob(pattern, root_dir=real)) for pattern in patterns)
        return link._replace(path=str(real)) if has_skills else None


def _is_passed_over(folder: Folder, names: Collection[str]) -> bool:
    return not _SIGNS_OF_NEVER.isdisjoint(names) or is_results_folder(folder.path, names)
