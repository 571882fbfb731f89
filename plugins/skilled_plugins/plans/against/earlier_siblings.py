"""The Skills among which a suite's trigger tests would have run at OLD."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from skilled.api import find_repository
from skilled.plugin import Skill, Suite
from skilled_plugins.plans.against.old_tree import OldTree
from skilled_plugins.skills.selection import SkillEntry
from skilled_plugins.skills.siblings import SkillReading, folders_matching, read_siblings


def earlier_siblings(tree: OldTree, suite: Suite, read: SkillReading) -> tuple[Skill, ...]:
    """They are looked for afresh, so one that was added since is absent, and one that was removed is back."""
    agent, repository = suite.agents[0], suite.repository
    present = {each.folder: each for each in agent.siblings}
    folders = set(_of_repository(tree, suite))
    for pattern in agent.sibling_globs:
        folders.update(_matching(tree, pattern))
    folders.update(folder for folder in present if not tree.covers(folder))
    tree.fetch(folders)
    entries = {}
    for folder in sorted(folders):
        place, now = tree.place(folder).resolve() if _was_kept(tree, folder) else folder, present.get(folder)
        if now and place != folder:
            tree.add_ignored(now.files, folder, folder)
        entries[place] = getattr(now, "entry", None) or SkillEntry()
    tests = [found.suite for found in repository.skills if found.suite] if repository else suite.own_paths
    return read_siblings(entries, [*tests, *map(tree.place, tests)], read).skills


def _was_kept(tree: OldTree, folder: Path) -> bool:
    """Whether OLD decides what a folder holds. One that it knows nothing of is the same on both sides."""
    return tree.covers(folder) or tree.has(folder / "SKILL.md")


def _of_repository(tree: OldTree, suite: Suite) -> Iterator[Path]:
    if not (repository := suite.repository):
        return
    yield from (found.folder.resolve() for found in repository.skills if found.folder)
    if gone := {folder for folder in tree.skills_then() if not os.path.isfile(folder / "SKILL.md")}:
        tree.fetch_instructions()
        places = [place for path in repository.paths if (place := tree.place(path)).is_dir()]
        found = find_repository(places) if places else None
        folders = [each.folder for each in found.skills if each.folder] if found else places
        yield from gone.intersection(tree.path_of(folder.resolve()) for folder in folders)


def _matching(tree: OldTree, pattern: str) -> list[Path]:
    if not pattern.startswith(top := os.path.join(glob.escape(str(tree.top)), "")):
        return folders_matching(pattern)
    tree.fetch_instructions()
    then = os.path.join(glob.escape(str(tree.root)), pattern.removeprefix(top))
    return [*map(tree.path_of, folders_matching(then))]
