"""Finding the Skills as they were, in a folder or in git."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from skilled.api import NewSkill
from skilled.contract.fingerprints import changed_parts, file_parts, first_few
from skilled.contract.tree import Tree, parents
from skilled.errors import SkilledError
from skilled.plugin import Skill, Suite
from skilled_plugins.plans.against.revision import Revision, ignored_paths


@dataclass(frozen=True)
class EarlierSkills:
    """The old side of a run, beside the current Skills."""

    name: str
    """A lasting name for OLD: a commit or a full path."""
    skill: Skill
    other_skills: tuple[Skill, ...]
    edits: str
    """The files of the Skill under test that have changed since."""
    other_edits: str
    """The other Skills that have changed since."""
    outside: tuple[str, ...] = ()
    """The other Skills that the revision knows nothing of, which are the same on both sides."""

    @property
    def is_unchanged(self) -> bool:
        return not (self.edits or self.other_edits)

    def notes(self) -> Iterator[str]:
        if self.is_unchanged:
            yield "The two versions have the same files."
        else:
            yield f"What changed in the Skill: {self.edits or 'nothing'}."
        if self.other_edits:
            yield f"Other Skills changed too, and may be the cause of a difference: {self.other_edits}."
        if self.outside:
            yield f"Outside the Skill's repository, and so the same on both sides: {first_few(self.outside)}."


def earlier_skills(old: str, suite: Suite) -> EarlierSkills:
    """The suite's Skills as they were at `old`. A folder holds only the one under test; a revision gives them all."""
    if not (skill := suite.skill):
        raise SkilledError("--against needs a Skill to compare, and the suite's `skills` is empty")
    source, others = locate(old, skill.folder), suite.other_skills
    outside: list[str] = []
    if isinstance(source, Path):
        if source.is_relative_to(skill.folder) and source.relative_to(skill.folder).as_posix() in skill.files.folders:
            raise SkilledError(f"--against: '{old}' is inside the Skill and would be installed with it. Move it out")
        name, before = str(source), _in_folder(old, source, skill)
    elif source.has(skill.folder):
        name, before = source.commit, _in_revision(source, skill)
        revisions = [(other, source.covering(other.folder)) for other in others]
        outside = [other.name for other, revision in revisions if not revision]
        others = tuple(filter(None, (_other_skill(revision, other) for other, revision in revisions)))
    else:
        place = "its top" if skill.folder == source.top else f"{skill.folder.relative_to(source.top)}/"
        raise NewSkill(f"--against: revision '{old}' has nothing at {place}. To test a new Skill, use --baseline")
    digests = ({each.name: each.files.digest for each in side} for side in (others, suite.other_skills))
    edits = changed_parts(file_parts(before.files), file_parts(skill.files))
    return EarlierSkills(name, before, others, edits, changed_parts(*digests), tuple(outside))


def locate(old: str, skill: Path) -> Path | Revision:
    """What OLD names: a folder, or a revision of the repository that holds the folder `skill`."""
    folder = Path(os.path.realpath(os.path.expanduser(old)))
    try:
        revision = Revision.find(old, skill)
    except SkilledError as error:
        if not (old and os.path.isdir(folder)):
            raise SkilledError(f"--against: '{old}' is not a folder, and {error}") from None
        return folder
    if os.path.isfile(folder / "SKILL.md"):
        raise SkilledError(f"--against: '{old}' is both a folder and a git revision. Write ./{old} or {old}~0")
    return revision


def _in_folder(old: str, folder: Path, skill: Skill) -> Skill:
    """The Skill in a folder, with its files chosen by the same rules as the current ones."""
    if "SKILL.md" in skill.files and not os.path.exists(folder / "SKILL.md"):
        raise SkilledError(f"--against: '{old}' has no SKILL.md. It should be the Skill's own folder, as it was")
    try:
        return skill.other_version(folder)
    except (ValueError, SkilledError) as error:
        raise SkilledError(f"--against: in '{old}', {error}") from None


def _other_skill(revision: Revision | None, skill: Skill) -> Skill | None:
    """Another Skill as it was. None if it is new since the revision."""
    if revision is None:
        return skill
    if revision.has(skill.folder / "SKILL.md" if "SKILL.md" in skill.files else skill.folder):
        return _in_revision(revision, skill)
    return skill if {".", "SKILL.md"} & ignored_paths(skill.folder) else None


def _in_revision(revision: Revision, skill: Skill) -> Skill:
    """The Skill in a revision. As in a checkout, ignored files such as installed packages stay in place."""
    with tempfile.TemporaryDirectory(prefix="skilled-against-") as scratch:
        before = _in_folder(revision.name, revision.unpack(skill.folder, Path(scratch).resolve()), skill)
    ignored, committed = ignored_paths(skill.folder), before.files
    kept = {
        path: file
        for path, file in skill.files.items()
        if not ignored.isdisjoint(above := [path, *parents(path), "."])
        and committed.keys().isdisjoint(above)
        and path not in committed.folders
    }
    return replace(before, files=Tree(sorted({**committed, **kept}.items())))
