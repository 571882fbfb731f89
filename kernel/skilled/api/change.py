"""Whether a run against an earlier Skill has anything to compare, so that CI need not spend to find out."""

from typing import Literal

from skilled.api.running import plan_for
from skilled.errors import SkilledError
from skilled.plugin.request import Request


class NewSkill(SkilledError):
    """The Skill has no earlier version where `against` says to look."""


def skill_change(request: Request) -> Literal["new", "changed", "unchanged"]:
    """How the Skill stands to `request.against`, by the files that a trial would get: those of other Skills too."""
    if not request.against:
        raise SkilledError("--show-change needs --against")
    try:
        plan, _ = plan_for(request)
    except NewSkill:
        return "new"
    return "changed" if len({arm.skills.files.digest for arm in plan.arms}) > 1 else "unchanged"
