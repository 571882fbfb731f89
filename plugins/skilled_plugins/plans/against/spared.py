"""Whether a trial met anything that differs between two versions of a Skill. A wrong yes would hide a regression."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from skilled.contract.file import has_any
from skilled.contract.report import Row
from skilled.contract.tree import File, Tree, display_name
from skilled.plugin import Arm, Case, Suite
from skilled.plugin.frontmatter import Frontmatter, split_frontmatter
from skilled.plugin.listing import listing_digest

_RUNS_AT_LOADING = re.compile(rb"(?<![^\s])!`|```!")
"""A command in the instructions, whose failure keeps them from loading."""


class SkillEdit:
    """What differs between two arms of one agent, in either order."""

    def __init__(self, suite: Suite, one: Arm, other: Arm) -> None:
        self._suite, self._one, self._other = suite, one, other
        self._listing = one.engine.skill_listing
        ours, theirs = one.skills.files, other.skills.files
        self._edited = {path: (file, theirs[path]) for path, file in ours.items() if theirs.get(path, file) != file}
        self._graded_with_the_skill: dict[str, bool] = {}

    def can_spare(self, case: Case) -> bool:
        """Whether `spared` can be True for a case. If not, its trials need no `observe_reads`."""
        one, other = self._one, self._other
        if not self._is_met_only_by_reading:
            return False
        if one.tested_skill != other.tested_skill and self._is_graded_with_the_skill(case):
            return False
        if case.checks.should_trigger is None:
            return True
        # The siblings' files are not watched. Only an agent that lists Skills is known to leave the unchosen alone.
        is_listed_alike = one.fingerprints.siblings == other.fingerprints.siblings
        return is_listed_alike and not self._may_load_otherwise and bool(self._listing or not self._edited_siblings)

    def spared(self, case: Case, row: Row) -> bool | None:
        """For a trial on either arm: True if it met nothing that differs, False if it did, and None if in doubt.

        True means that it would have gone the same way on the other arm. Another trial of the case may read more.
        """
        # The score is the first attempt's, and the files are the last one's.
        is_retried = any(attempt.error_kind == "agent" for attempt in row.attempts)
        # A trial that was cut short may not have come to the file yet.
        if row.skill_files_read is None or row.status in ("ERROR", "SKIP") or is_retried:
            return None
        if not {*map(display_name, self._edited)}.isdisjoint(row.skill_files_read):
            return False
        siblings = self._edited_siblings if case.checks.should_trigger is not None else set()
        if siblings and (row.skills_chosen is None or not siblings.isdisjoint(row.skills_chosen)):
            return None
        return self.can_spare(case) or None

    def _is_graded_with_the_skill(self, case: Case) -> bool:
        """A check may also run one of the case's own files, such as a Makefile, which then has its variables."""
        if case.id not in self._graded_with_the_skill:
            judges = case.checks.judges
            runnable = case.inputs.values() if any(judge.executes for judge in judges) else ()
            is_named = any(has_any(file.chunks(), [b"EVAL_SKILL_DIR"]) for file in runnable)
            self._graded_with_the_skill[case.id] = is_named or any(judge.reads_skill for judge in judges)
        return self._graded_with_the_skill[case.id]

    @cached_property
    def _is_met_only_by_reading(self) -> bool:
        """A name, a mode, a link or an empty file can be met by listing a folder or by failing to open something."""
        one, other = self._one, self._other
        if not one.engine.capabilities.in_sandbox or _places(one) != _places(other):
            return False
        if not all(ours.regular and ours.size and theirs.size for ours, theirs in self._edited.values()):
            return False
        if self._listing and any(ours != theirs for ours, theirs in self._listings()):
            return False
        environment, skill = self._suite.environment, self._suite.skill
        set_ups = [environment.for_version(skill.files, arm.tested_skill) for arm in (one, other)] if skill else []
        return all(each.setup_steps == set_ups[0].setup_steps for each in set_ups)

    @cached_property
    def _instructions(self) -> list[tuple[File, File]]:
        return [files for path, files in self._edited.items() if posixpath.basename(path) == "SKILL.md"]

    def _listings(self) -> Iterator[tuple[object, object]]:
        """All that an agent takes from each SKILL.md at its start. Without a description, that is the body too."""
        for files in self._instructions:
            trees = [Tree({"SKILL.md": file}) for file in files]
            ours, theirs = (
                (_frontmatter(tree["SKILL.md"]), listing_digest(tree, self._listing))
                if Frontmatter(tree).description
                else tree
                for tree in trees
            )
            yield ours, theirs

    @cached_property
    def _may_load_otherwise(self) -> bool:
        return any(_RUNS_AT_LOADING.search(file.data) for files in self._instructions for file in files)

    @cached_property
    def _edited_siblings(self) -> set[str]:
        ours, theirs = (
            {(skill.name, skill.files.digest, skill.shared.digest) for skill in arm.trigger_skills}
            for arm in (self._one, self._other)
        )
        return {name for name, *_ in ours ^ theirs} - self._one.skills.folders.keys()


def _places(arm: Arm) -> object:
    layout = arm.skills
    kinds = {path: (file.kind, file.mode) for path, file in layout.files.items()}
    return arm.skill_name, layout.folders, layout.plugins, kinds


def _frontmatter(file: File) -> str | None:
    return split_frontmatter(file.data.decode("utf-8-sig", errors="replace"))[0]
