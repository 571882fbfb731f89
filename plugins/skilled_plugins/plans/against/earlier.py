"""The old side of a suite's run: its Skills as they were, and what has changed since."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from skilled.api import NewSkill
from skilled.contract.fingerprints import changed_parts, first_few
from skilled.contract.identity import digest
from skilled.contract.tree import display_name
from skilled.errors import SkilledError
from skilled.plugin import Skill, Suite
from skilled.plugin.skill_md import skill_name
from skilled_plugins.plans.against.earlier_repository import EarlierRepository, Uninstallable, open_old, read_version


@dataclass(frozen=True)
class EarlierSkills:
    """The old side of a run, beside the current Skills."""

    name: str
    """A lasting name for OLD: a commit or a full path."""
    skill: Skill | None
    other_skills: tuple[Skill, ...]
    siblings: tuple[Skill, ...]
    edits: str
    """The files of the Skill under test that have changed since."""
    other_edits: str = ""
    """The other Skills that have changed since."""
    outside: tuple[str, ...] = ()
    """The other Skills that OLD knows nothing of, which are the same on both sides."""
    plugin_edits: str = ""
    """What has changed in the rest of the Skill's plugin, and can reach its trials."""
    moved_from: str = ""
    """The Skill's folder in OLD, if that was another."""

    def notes(self, sibling_edits: str) -> Iterator[str]:
        if self.moved_from:
            yield f"The Skill is compared with the one that was in {self.moved_from}."
        if self.edits or self.other_edits or self.plugin_edits or sibling_edits:
            yield f"What changed in the Skill: {self.edits or 'nothing'}."
        else:
            yield "The two versions have the same files."
        if self.plugin_edits:
            yield f"What changed in its plugin: {self.plugin_edits}."
        if self.other_edits:
            yield f"Other Skills changed too, and may be the cause of a difference: {self.other_edits}."
        if sibling_edits:
            yield f"Siblings with another name or description, which can affect which Skill is chosen: {sibling_edits}."
        if self.outside:
            yield f"Outside the Skill's repository, and so the same on both sides: {first_few(self.outside)}."


def earlier_skills(old: str, suite: Suite) -> EarlierSkills:
    """The suite's Skills as they were at `old`. The Skill's own folder holds only that; a repository has them all."""
    if not (skill := suite.skill):
        with open_old(old, suite, suite.root) if suite.repository else nullcontext() as source:
            if isinstance(source, EarlierRepository):  # No edit can reach it, which must not fail every run.
                return EarlierSkills(source.tree.lasting_name, None, (), suite.agents[0].siblings, "")
        raise SkilledError("--against needs a Skill to compare, and the suite's `skills` is empty")
    with open_old(old, suite, skill.folder) as source:
        _refuse_if_installed(old, source if isinstance(source, Path) else source.tree.root, skill)
        if isinstance(source, Path):
            before = read_version(old, skill, source)
            siblings = tuple(each for each in suite.agents[0].siblings if each.folder != skill.folder)
            edits, plugin_edits = _edits(before, skill), _plugin_edits(before, skill)
            return EarlierSkills(str(source), before, suite.other_skills, siblings, edits, plugin_edits=plugin_edits)
        return _in_repository(source, skill, suite)


def _refuse_if_installed(old: str, source: Path, skill: Skill) -> None:
    if source.is_relative_to(skill.folder) and source.relative_to(skill.folder).as_posix() in skill.files.folders:
        raise SkilledError(f"--against: '{old}' is inside the Skill and would be installed with it. Move it out")


def _in_repository(old: EarlierRepository, skill: Skill, suite: Suite) -> EarlierSkills:
    origin = _origin(old, skill.folder)
    try:
        before = old.read(skill, origin, suite)
    except Uninstallable as error:  # An error would fail the very change that mends it.
        reason = f"its version in '{old.tree.name}' cannot be installed: {error.cause}"
        raise NewSkill(str(error), reason=reason, against=old.tree.lasting_name) from None
    others = tuple(filter(None, (_other_skill(old, other, suite) for other in suite.other_skills)))
    digests = (
        {each.name: digest([each.parts, each.plugin_parts]) for each in side} for side in (others, suite.other_skills)
    )
    return EarlierSkills(
        old.tree.lasting_name,
        before,
        others,
        old.siblings(suite),
        _edits(before, skill),
        changed_parts(*digests),
        tuple(other.name for other in suite.other_skills if not old.tree.covers(other.folder)),
        _plugin_edits(before, skill),
        "" if origin == skill.folder else _shown(old, origin),
    )


def _origin(old: EarlierRepository, folder: Path) -> Path:
    """Where the Skill under test was. Raises `NewSkill`."""
    tree, renames = old.tree, old.renames
    if (linked := renames.behind_link(folder)) and skill_name(tree.place(linked)) == skill_name(folder):
        return linked
    if origin := renames.origin(folder):
        return origin
    if doubts := renames.doubts(folder):
        places = " or ".join(_shown(old, each) for each in doubts)
        reason = f"it may have come from {places} in '{tree.name}', but the match is not the only one"
        cure = "Give --against a folder that holds its earlier version, or use --baseline"
    else:
        kind = "revision " if tree.lasting_name.isalnum() else ""
        reason = f"{kind}'{tree.name}' has nothing at {_shown(old, folder)}"
        if not tree.covers(folder):
            reason = f"the Skill is not kept in the repository, so {kind}'{tree.name}' has no version of it"
        elif tree.has(folder):
            reason = f"{kind}'{tree.name}' has no earlier version of the Skill at {_shown(old, folder)}"
        cure = "To test a new Skill, use --baseline"
    raise NewSkill(f"--against: {reason}. {cure}", reason=reason, against=tree.lasting_name)


def _other_skill(old: EarlierRepository, skill: Skill, suite: Suite) -> Skill | None:
    """Another Skill as it was. None if it is new."""
    if origin := old.renames.behind_link(skill.folder) or old.renames.origin(skill.folder):
        return old.read(skill, origin, suite)
    return None if old.tree.covers(skill.folder) else skill


def _edits(before: Skill, now: Skill) -> str:
    return changed_parts(before.parts, now.parts)


def _plugin_edits(before: Skill, now: Skill) -> str:
    return changed_parts(dict(before.plugin_parts), dict(now.plugin_parts))


def _shown(old: EarlierRepository, folder: Path) -> str:
    return "its top" if folder == old.tree.top else f"{display_name(os.path.relpath(folder, old.tree.top))}/"
