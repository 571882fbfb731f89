"""Skills that load only when they are called by name, and what that takes on each agent."""

from collections.abc import Sequence
from pathlib import Path

from skilled.contract.tree import File, Tree
from skilled.plugin import Engine
from skilled.plugin.listing import Obstacle, SkillListing
from skilled.plugin.obstacles import installed_listings, not_offered, obstacles
from skilled.plugin.skill_md import SkillMd


def is_manual(skill: Path) -> bool:
    """Whether the Skill is only ever called by name, so that a trigger test could not pass."""
    return any(each.loads_by_name for each in _settings(skill, installed_listings()))


def call_sign(skill: Path, engine: Engine) -> str | None:
    """What a prompt puts before the Skill's name, if the engine loads it in no other way."""
    listing = engine.skill_listing
    return listing.call_sign if listing and any(each.loads_by_name for each in _settings(skill, [listing])) else None


def why_not_callable(skill: Path, engine: Engine) -> str | None:
    """Why the engine neither offers the Skill nor loads it by name, if that is so."""
    found = _settings(skill, [engine.skill_listing] if engine.skill_listing else [])
    reasons = (not_offered(skill.resolve().name, each) for each in found if not each.loads_by_name)
    return next((f"{reason}, or choose another agent with --engine" for reason in reasons), None)


def _settings(skill: Path, listings: Sequence[SkillListing]) -> list[Obstacle]:
    """Those by which its author keeps it from the model."""
    if not (skill / "SKILL.md").is_file():
        return []
    files = Tree({"SKILL.md": File(SkillMd.read(skill).text.encode())})
    return [each for each in obstacles(files, listings) if each.intended and not each.until_touched]
