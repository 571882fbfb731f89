"""The siblings of a suite: the Skills of its repository, and those that the globs in `skills` match."""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from skilled.plugin import Agent, Case, Engine, LoadOptions
from skilled.plugin.documents import Place
from skilled.plugin.sources import Sources
from skilled_plugins.skills.selection import Installing, SkillEntry
from skilled_plugins.skills.siblings import Siblings, folders_matching, read_siblings


@dataclass(frozen=True)
class SiblingReader:
    """Reads the siblings of one suite. The suites of a repository share what was read."""

    listed: Sequence[SkillEntry]
    sources: Sources
    options: LoadOptions
    problems_at: Callable[[Place], AbstractContextManager[None]]

    def add_to(self, agent: Agent, cases: Sequence[Case | None]) -> Agent:
        """The agent with its siblings. Without a trigger test the globs are checked, and nothing is read."""
        globs = {index: entry for index, entry in enumerate(self.listed) if "*" in entry.path}
        matched: dict[Path, SkillEntry] = {}
        for index, entry in globs.items():
            with self.problems_at(["skills", index]):
                matched = dict.fromkeys(self._matches(entry), entry) | matched
        if all(not case or case.checks.should_trigger is None for case in cases):
            return agent
        rules = frozenset((folder, entry.include, entry.exclude, entry.plugin) for folder, entry in matched.items())
        siblings = self.options.once(("siblings", type(agent.engine), rules), lambda: self._read(matched, agent.engine))
        patterns = tuple(map(self._pattern, globs.values()))
        return replace(agent, siblings=siblings.skills, sibling_globs=patterns, sibling_warnings=siblings.warnings)

    def _pattern(self, entry: SkillEntry) -> str:
        return os.path.normpath(os.path.join(glob.escape(str(self.sources.start_of(_fixed_part(entry)))), entry.path))

    def _matches(self, entry: SkillEntry) -> list[Path]:
        if entry.target:
            raise ValueError("a glob cannot have a 'target', since each Skill needs a folder of its own")
        self.sources.locate(_fixed_part(entry))
        pattern = self._pattern(entry)
        folders = self.options.once(("sibling folders", pattern), lambda: folders_matching(pattern))
        if not folders:
            raise ValueError(f"'{entry.path}' matches no folder with a SKILL.md, starting from {self.sources.root}")
        return [self.sources.locate(str(folder)) for folder in folders] if self.sources.within else folders

    def _read(self, matched: dict[Path, SkillEntry], engine: Engine) -> Siblings:
        found = self.options.repository.skills if self.options.repository else ()
        folders = (each.folder for each in found if each.folder and os.path.isfile(each.folder / "SKILL.md"))
        entries = dict.fromkeys(folders, SkillEntry()) | matched
        withhold = [path.resolve() for path in (*self.options.outputs, *(each.suite for each in found if each.suite))]
        installing = Installing(engine, self.options, () if found else self.sources.owned)
        return read_siblings(dict(sorted(entries.items())), installing.withheld or withhold, installing.read_sibling)


def _fixed_part(entry: SkillEntry) -> str:
    """The folders of a glob that come before its first `*`."""
    return entry.path[: entry.path.find("*")].rpartition("/")[0] or "."
